//! Policies with segments and interpretations, on logs where only the right reading finds the best item.

use super::*;

fn with_policy(table: &str, others: &[&str]) -> Settings {
    let config = Config::from_toml(&format!("[policies.own]\npreset = 'emp'\nhalf_life = '30d'\n{table}")).unwrap();
    Settings { config, ..of(&[&["own"], others].concat()) }
}

/// Each of two kinds of reader clicks their own item 30% of the time, and the other one 2%.
fn two_tastes(header: &str, describe: impl Fn(usize) -> String) -> String {
    let mut rng = seeded(6, []);
    log(&format!("item,click,propensity,{header}"), 30_000, |_| {
        let (item, user) = (rng.random_range(0..2), rng.random_range(0..400));
        format!("{item},{},0.5,{}", rng.random_bool(if item == user % 2 { 0.3 } else { 0.02 }), describe(user))
    })
}

fn in_the_second_half(settings: Settings) -> Settings {
    Settings { from: Some(Time::from_second((START + 15_000) as i64)), ..settings }
}

#[test]
fn segments_find_tastes_by_rules_or_by_a_fit_on_earlier_rows() {
    let log = two_tastes("age,gender", |user| format!("{},{}", 25 + user % 7, ["female", "male"][user % 2]));
    let evaluation = try_evaluate(&log, None, in_the_second_half(of(&["emp", "emp-agegender", "emp-kmeans"]))).unwrap();
    evaluation.assert_finds("emp", 0.16);
    evaluation.assert_finds("emp-agegender", 0.3);
    evaluation.assert_finds("emp-kmeans", 0.3);
    assert!(!evaluation.warns("segment"), "{:?}", evaluation.warnings);

    let featureless = run(&two_tastes("outcome_none", |_| String::new()), &["emp-agegender", "emp-kmeans"]);
    assert!(
        featureless.warns("`emp-agegender` put every visit in one") && featureless.warns("`emp-kmeans` had no seg")
    );
}

#[test]
fn without_features_users_are_told_apart_by_their_earlier_clicks_and_never_by_later_ones() {
    let (items, settings) = (Some("id,category\n0,sport\n1,opera\n"), in_the_second_half(of(&["emp-kmeans"])));
    let regulars = try_evaluate(&two_tastes("user", |user| user.to_string()), items, settings.clone()).unwrap();
    assert!(regulars.ctr("emp-kmeans", Estimator::Snips) > 0.26, "{regulars:#?}");

    let visits = std::cell::Cell::new(0);
    let strangers = two_tastes("user", |_| visits.replace(visits.get() + 1).to_string());
    try_evaluate(&strangers, items, settings).unwrap().assert_finds("emp-kmeans", 0.16);
}

/// `good` is the best of three items, but most visits that show it pay no attention. `columns` gets whether a visit
/// is such a one. The rows of a visit are a second apart.
fn distracted_site(header: &str, columns: impl Fn(usize, bool) -> String) -> String {
    let mut rng = seeded(7, []);
    let mut slate = [("good", 0.3), ("fair", 0.15), ("poor", 0.02)];
    log(&format!("visit,module,bucket,slot,item,click,propensity,{header}"), 24_000, |row| {
        let (visit, slot) = (row / 2, row % 2);
        let idle = visit % 4 > 0;
        if slot == 0 {
            slate.shuffle(&mut rng);
        }
        let (item, rate) = if idle { [("good", 0.0), ("poor", 0.0)][slot] } else { slate[slot] };
        format!("{visit},top,random,{},{item},{},0.3333,{}", slot + 1, rng.random_bool(rate), columns(visit, idle))
    })
}

/// Whether the policy ranks `good` first, which has about 64% of the clicks, and not `fair`, which has 32%.
fn finds_the_best(log: &str, table: &str) -> bool {
    let settings = Settings { precision_at: vec![1], module: Some("top".into()), ..with_policy(table, &[]) };
    try_evaluate(log, None, in_the_second_half(settings)).unwrap().precision[0].precision.unwrap() > 0.5
}

#[test]
fn visits_that_clicked_elsewhere_can_be_left_out() {
    let table = "engagement = 'without-click-other'";
    let marked = distracted_site("click_other", |_, idle| idle.to_string());
    assert!(finds_the_best(&marked, table) && !finds_the_best(&marked, ""));

    let mut unmarked = distracted_site("outcome_none", |_, _| String::new());
    assert!(!finds_the_best(&unmarked, table));
    assert!(try_evaluate(&unmarked, None, with_policy(table, &[])).unwrap().warns("left out no visit"));
    for visit in (0..12_000).filter(|visit| visit % 4 > 0) {
        writeln!(unmarked, "{},{visit},side,random,1,advert,1,1,", START + 2 * visit).unwrap();
    }
    assert!(finds_the_best(&unmarked, table));
}

#[test]
fn click_visits_are_whole_even_if_their_rows_differ_in_time() {
    let log = distracted_site("outcome_none", |_, _| String::new());
    assert!(finds_the_best(&log, "engagement = 'clicks-only'") && finds_the_best(&log, "position = 'choice'"));
}

#[test]
fn past_clicks_come_from_their_column_or_else_from_the_log() {
    let stated = distracted_site("past_clicks", |_, idle| if idle { "0" } else { "5" }.into());
    let implied = distracted_site("user", |visit, _| (visit % 200).to_string());
    for table in ["engagement = 'history'", "engagement = 'soft-history'"] {
        assert!(finds_the_best(&stated, table) && finds_the_best(&implied, table), "{table}");
        let refusal = try_evaluate(&skewed_log(10), None, with_policy(table, &[])).unwrap_err();
        assert!(refusal.contains("no past_clicks or user column"), "{refusal}");
    }
}

#[test]
fn learning_from_click_visits_needs_visits_of_several_rows() {
    let sessions =
        log("visit,slot,item,click,propensity", 100, |row| format!("{},{1},{1},0,0.5", row / 10, 1 + row % 2));
    for table in ["engagement = 'clicks-only'", "position = 'choice'"] {
        let refusal = |log: &str| try_evaluate(log, None, with_policy(table, &[])).unwrap_err();
        assert!(refusal(&skewed_log(100)).contains("every item would look perfect, and the log mostly has one row"));
        assert!(refusal(&sessions).contains("show a slot twice"));
    }
}

#[test]
fn a_policy_gets_the_same_result_in_any_company_and_any_order_of_rows() {
    let mut rng = seeded(8, []);
    let mut lines: Vec<_> = (0..30_000)
        .map(|row| {
            let (user, item) = (row / 3 % 700, rng.random_range(0..5));
            let id = if user % 2 == 0 { user.to_string() } else { String::new() };
            let click = rng.random_bool(RATES[(item + user % 2) % 5]);
            format!("{},{id},{},{item},{click},0.2,c{}\n", START + row / 12 * 9, 1 + row % 3, user % 6)
        })
        .collect();
    let mut results = |policies: &[&str]| {
        lines.shuffle(&mut rng);
        let log = format!("time,user,slot,item,click,propensity,city\n{}", lines.concat());
        let settings = Settings { policies: of(policies).policies, ..with_policy("engagement = 'history'", &[]) };
        try_evaluate(&log, None, settings).unwrap().results
    };
    let policies = ["auto", "thompson", "own", "emp-kmeans"];
    assert_eq!(results(&policies), policies.map(|policy| results(&[policy])).concat());
}
