//! What a report shows, against logs whose parts are known.

use masthead_engine::Item;
use masthead_engine::features::Value;

use super::super::topics::Topics;
use super::*;

fn report(log: &str, items: Option<&str>, segments: Option<&str>, settings: Settings) -> (Evaluation, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.html");
    let report = ReportSettings { path: path.clone(), segments: segments.map(String::from), topic: None };
    let evaluation = try_evaluate(log, items, Settings { report: Some(report), ..settings }).unwrap();
    (evaluation, std::fs::read_to_string(path).unwrap())
}

/// Women click twice as often as men, opera thrice as often as sport, and slot 2 gets a quarter of slot 1's clicks.
/// Women mostly have sport in slot 1, and men opera. Beyond all that, women click opera `taste` times as often.
fn steered_log(taste: f64) -> String {
    let mut rng = seeded(9, []);
    log("slot,item,click,propensity,age,gender", 80_000, |row| {
        let (slot, woman) = (row % 2, row / 2 % 2);
        let usual = rng.random_bool(0.8);
        let opera = usize::from((slot == woman) == usual);
        let rate =
            0.03 * [1.0, 2.0][woman] * [1.0, 3.0][opera] * [1.0, 0.25][slot] * taste.powi((woman * opera) as i32);
        let (click, propensity) = (rng.random_bool(rate), if usual { 0.8 } else { 0.2 });
        format!("{},{opera},{click},{propensity},30,{}", slot + 1, ["male", "female"][woman])
    })
}

#[test]
fn the_heat_map_shows_tastes_and_not_slots_or_keenness() {
    let odds_ratio = |taste| {
        let (evaluation, _) = report(&steered_log(taste), None, Some("age-gender"), of(&["random"]));
        let Breakdown { segments, tastes, .. } = evaluation.breakdown.unwrap();
        let Tastes { topics, cells, .. } = tastes.unwrap();
        let women = segments.iter().position(|segment| segment.name.starts_with(['f', 'w'])).unwrap();
        let opera = topics.iter().position(|topic| topic == "1").unwrap();
        assert!(cells.iter().flatten().all(|cell| !cell.thin));
        let ratio = |segment: usize, topic: usize| cells[segment][topic].ratio.unwrap();
        ratio(women, opera) * ratio(1 - women, 1 - opera) / ratio(women, 1 - opera) / ratio(1 - women, opera)
    };
    let [none, strong] = [1.0, 3.0].map(odds_ratio);
    assert!((none - 1.0).abs() < 0.1 && (1.6..3.3).contains(&strong), "{none} {strong}");
}

#[test]
fn each_part_has_the_results_of_its_rows_alone_and_a_report_changes_none() {
    let (log, settings) = (steered_log(2.0), Settings { baseline: Some("random".into()), ..of(&["editorial"]) });
    let items = Some("id,priority\n0,0\n1,1\n");
    let (whole, _) = report(&log, items, Some("age-gender"), settings.clone());
    assert_eq!(whole.results, try_evaluate(&log, items, settings.clone()).unwrap().results);

    let Breakdown { periods, slots, segments, period, .. } = whole.breakdown.unwrap();
    let agrees = |rows: usize, found: &PolicyResult, keep: &dyn Fn(&[&str]) -> bool| {
        let kept = |line: &&str| line.starts_with("time") || keep(&Vec::from_iter(line.trim().split(',')));
        let alone = try_evaluate(&log.split_inclusive('\n').filter(kept).collect::<String>(), items, settings.clone());
        let alone = alone.unwrap();
        let expected = alone.result("editorial", Estimator::Snips);
        assert_eq!(rows, alone.rows);
        assert!((found.estimate.ctr.unwrap() / expected.estimate.ctr.unwrap() - 1.0).abs() < 1e-6);
        assert!((found.lift.lift.unwrap() - expected.lift.lift.unwrap()).abs() < 1e-6);
    };
    agrees(slots[1].rows, &slots[1].results[0], &|cells| cells[1] == "2");
    let women = segments.iter().find(|segment| segment.name.starts_with(['f', 'w'])).unwrap();
    agrees(women.rows, &women.results[0], &|cells| cells[6] == "female");
    let third = periods[2].name..periods[2].name + period;
    agrees(periods[2].rows, &periods[2].results[0], &|cells| {
        third.contains(&Time::from_second(cells[0].parse().unwrap()))
    });
}

#[test]
fn slot_bias_is_measured_on_random_rows_only() {
    let mut rng = seeded(10, []);
    let log = log("bucket,slot,item,click,propensity", 60_000, |row| {
        let (slot, is_random) = (row % 2, row / 2 % 2 == 0);
        let item = if is_random { rng.random_range(0..5) } else { [2, 3][slot] };
        let (bucket, propensity) = if is_random { ("random", 0.2) } else { ("main", 1.0) };
        format!("{bucket},{},{item},{},{propensity}", slot + 1, rng.random_bool(RATES[item] / [1.0, 2.0][slot]))
    });
    let (evaluation, page) = report(&log, None, None, of(&["random"]));
    let Breakdown { slot_bias, segmentation, .. } = evaluation.breakdown.unwrap();
    let Lift { lift_low, lift_high, .. } = slot_bias[0].slots[1];
    assert!((lift_low.unwrap()..lift_high.unwrap()).contains(&-0.5) && lift_low.unwrap() > -0.65, "{slot_bias:?}");
    assert!(segmentation.is_none() && page.contains("What a slot is worth") && !page.contains("Who likes what"));
}

#[test]
fn any_log_makes_a_page_and_its_text_stays_text() {
    let (_, page) = report("time,item,click,propensity\n1767225600,a,0,1\n", None, None, Settings::default());
    assert!(page.contains("The log cannot tell") && !page.contains("NaN"));

    let log = log("module,item,click,propensity,city", 200, |row| {
        format!("<m>,<i{}>,{},0.5,<c{}>", row % 2, row % 7 == 0, row % 3)
    });
    let (evaluation, page) = report(&log, None, None, Settings::default());
    let Breakdown { segmentation, tastes, .. } = evaluation.breakdown.unwrap();
    assert!(segmentation.unwrap() == "kmeans" && tastes.unwrap().cells.iter().flatten().all(|cell| cell.thin));
    assert!(
        page.contains("city=&lt;c1&gt;")
            && page.contains("&lt;i0&gt;")
            && !page.contains("<c1")
            && !page.contains("<i0")
    );
}

#[test]
fn topics_come_from_the_feature_that_groups_items_best() {
    let item = |number: usize| {
        let labels = [("code", number), ("desk", number % 4), ("urgent", number / 19), ("genre", number % 2)];
        let labels = labels.map(|(name, label)| (name, format!("x{label}")));
        let features = labels.iter().map(|(name, label)| (*name, Value::Category(label))).collect();
        Item { features, ..Item::new(number.to_string()) }
    };
    let mut items: Vec<_> = (0..20).map(item).collect();
    let mut chosen_without = |dropped: &str| {
        for item in &mut items {
            item.features = item.features.iter().filter(|(name, _)| *name != dropped).collect();
        }
        Topics::new(None, &items, &[1; 20]).feature
    };
    assert_eq!(
        ["", "genre", "desk", "urgent"].map(&mut chosen_without).each_ref().map(Option::as_deref),
        [Some("genre"), Some("desk"), Some("urgent"), None]
    );
}
