//! Whole evaluations, against sums done by hand and against simulated sites whose click rates are known.

mod checkups;
mod own_tables;
mod parts;
mod reports;

use std::fmt::Write;

use masthead_engine::rank::seeded;
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

use super::*;

const START: usize = 1_767_225_600;
const RATES: [f64; 5] = [0.02, 0.04, 0.20, 0.06, 0.03];
const MEAN_RATE: f64 = 0.07;

fn try_evaluate(log: &str, items: Option<&str>, settings: Settings) -> Result<Evaluation, String> {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let settings = Settings { items: items.map(|items| write("items.csv", items)), ..settings };
    evaluate(&write("log.csv", log), &settings, &|_, _, _| {}).map_err(|error| error.to_string())
}

fn of(policies: &[&str]) -> Settings {
    Settings { policies: policies.iter().map(|name| name.to_string()).collect(), ..Settings::default() }
}

fn run(log: &str, policies: &[&str]) -> Evaluation {
    try_evaluate(log, None, of(policies)).unwrap()
}

impl Evaluation {
    fn result(&self, policy: &str, estimator: Estimator) -> &PolicyResult {
        self.results.iter().find(|result| result.policy == policy && result.estimator == estimator).unwrap()
    }

    fn ctr(&self, policy: &str, estimator: Estimator) -> f64 {
        self.result(policy, estimator).estimate.ctr.unwrap()
    }

    fn warns(&self, text: &str) -> bool {
        self.warnings.iter().any(|warning| warning.contains(text))
    }

    /// Within half as much again as each interval allows, and with intervals narrow enough to mean something.
    #[track_caller]
    fn assert_finds(&self, policy: &str, truth: f64) {
        for PolicyResult { estimate, .. } in self.results.iter().filter(|result| result.policy == policy) {
            let width = estimate.high - estimate.low;
            assert!((estimate.ctr.unwrap() - truth).abs() < 0.75 * width && width < 0.6 * truth, "{truth}: {self:#?}");
        }
    }
}

/// One row a second, each `line` after its time.
fn log(header: &str, rows: usize, mut line: impl FnMut(usize) -> String) -> String {
    (0..rows).fold(format!("time,{header}\n"), |mut log, row| {
        writeln!(log, "{},{}", START + row, line(row)).unwrap();
        log
    })
}

fn draw(chances: &[f64], rng: &mut impl Rng) -> usize {
    rng.sample(rand_distr::weighted::WeightedIndex::new(chances).unwrap())
}

fn skewed_log(rows: usize) -> String {
    let (chances, mut rng) = ([0.5, 0.2, 0.1, 0.1, 0.1], seeded(1, []));
    log("item,click,propensity,pool", rows, |_| {
        let item = draw(&chances, &mut rng);
        format!("{item},{},{},2|0|1|3|4", rng.random_bool(RATES[item]), chances[item])
    })
}

#[test]
fn estimates_equal_the_sums_done_by_hand() {
    let log = "time,module,slot,item,click,propensity,weight,pool\n\
               1,a,1,x,1,0.25,1,x|y\n\
               2,a,2,y,1,0.5,2,x|y\n\
               2,a,1,z,0,0.1,1,z|x|y|w\n\
               3,b,1,x,1,0.8,1,y|x\n\
               4,a,1,y,0,0.5,4,x|y\n";
    let evaluation = run(log, &["random", "editorial"]);
    // Random's weights are 2, 2, 2.5, 0.625 and 4; editorial's are 4, 4, 10, 0 and 0; the rows' own sum to 9.
    for (found, expected) in [
        (evaluation.ctr("random", Estimator::Ips), 4.625 / 9.0),
        (evaluation.ctr("random", Estimator::Snips), 4.625 / 11.125),
        (evaluation.result("random", Estimator::Ips).estimate.effective_rows, 11.125_f64.powi(2) / 30.640_625),
        (evaluation.ctr("editorial", Estimator::Ips), 8.0 / 9.0),
        (evaluation.ctr("editorial", Estimator::Replay), 8.0 / 18.0),
        (evaluation.result("editorial", Estimator::Ips).lift.lift.unwrap(), 8.0 / 4.0 - 1.0),
    ] {
        assert!((found - expected).abs() < 1e-12, "{found} against {expected}");
    }
    assert_eq!((evaluation.rows, evaluation.clicks), (5, 3));
    assert!(evaluation.warns("effective rows"));

    let only_b = try_evaluate(log, None, Settings { module: Some("b".into()), ..of(&["random"]) }).unwrap();
    assert_eq!((only_b.rows, only_b.ctr("random", Estimator::Ips)), (1, 0.625));
}

#[test]
fn a_skewed_log_gives_each_policy_its_true_rate() {
    let settings = Settings { baseline: Some("random".into()), ..of(&["random", "editorial", "thompson", "emp"]) };
    let evaluation = try_evaluate(&skewed_log(60_000), None, settings).unwrap();
    evaluation.assert_finds("random", MEAN_RATE);
    evaluation.assert_finds("editorial", RATES[2]);
    assert!(evaluation.ctr("thompson", Estimator::Snips) > 0.17, "{evaluation:#?}");
    let Lift { lift_low, lift_high, .. } = evaluation.result("editorial", Estimator::Snips).lift;
    assert!((lift_low.unwrap()..lift_high.unwrap()).contains(&(RATES[2] / MEAN_RATE - 1.0)));
    assert!(evaluation.warns("`emp` learns only from rows served uniformly") && !evaluation.warns("importance weight"));
}

#[test]
fn a_learner_is_scored_before_it_sees_a_click() {
    // Each instant has its own lucky item, so only a policy that peeks can beat chance.
    let mut rng = seeded(2, []);
    let mut log = String::from("time,item,click,propensity\n");
    for instant in 0..400 {
        let lucky = rng.random_range(0..4);
        (0..100).for_each(|row| {
            writeln!(log, "{},{},{},0.25", START + 3_600 * instant, row % 4, row % 4 == lucky).unwrap()
        });
    }
    let evaluation = run(&log, &["thompson", "emp"]);
    for policy in ["thompson", "emp"] {
        assert!((evaluation.ctr(policy, Estimator::Ips) - 0.25).abs() < 0.07, "{evaluation:#?}");
    }
}

#[test]
fn a_log_that_mixes_buckets_needs_no_other_step() {
    // The main bucket always shows item 2, and the editors item 0.
    let (shares, mut rng) = ([0.7, 0.1, 0.2], seeded(3, []));
    let header = "bucket,item,click,propensity,propensity_across_buckets,pool,gap";
    let mixed = log(header, 100_000, |row| {
        let (bucket, item, own) = match draw(&shares, &mut rng) {
            0 => ("main", 2, 1.0),
            1 => ("editorial", 0, 1.0),
            _ => ("random", rng.random_range(0..5), 0.2),
        };
        let across = 0.04 + [0.1, 0.0, 0.7, 0.0, 0.0][item];
        match row {
            ..5_000 => format!("{bucket},{item},0,{own},{across},0|1|2|3|4,1"),
            5_000..5_007 => format!("{bucket},{item},1,,,,0"),
            _ => format!("{bucket},{item},{},{own},{across},0|1|2|3|4,0", rng.random_bool(RATES[item])),
        }
    });
    let evaluation = run(&mixed, &["random", "editorial", "emp"]);
    evaluation.assert_finds("random", MEAN_RATE);
    evaluation.assert_finds("editorial", RATES[0]);
    assert!(evaluation.ctr("emp", Estimator::Snips) > 0.19, "{evaluation:#?}");
    assert!(evaluation.warns("5000 rows from gaps") && evaluation.warns("7 rows that have no propensity"));

    let only = |bucket: &str| -> String {
        mixed.split_inclusive('\n').filter(|line| line.starts_with("time") || line.contains(bucket)).collect()
    };
    let random = run(&only("random"), &["random"]);
    assert_eq!(random.result("random", Estimator::Ips).lift.lift, Some(0.0));
    assert!(run(&only("main"), &["random"]).warns("mean importance weight of 0.20"));
}

#[test]
fn results_owe_nothing_to_the_order_of_rows_or_the_number_of_threads() {
    let mut rng = seeded(4, []);
    let mut lines: Vec<_> = (0..60_000)
        .map(|row| {
            let (module, item) = (row % 2, rng.random_range(0..5));
            format!("{},m{module},{},{item},{},0.2\n", START + row / 30, 1 + row / 2 % 3, rng.random_bool(RATES[item]))
        })
        .collect();
    let mut on_threads = |threads: usize, seed: u64| {
        lines.shuffle(&mut rng);
        let log = format!("time,module,slot,item,click,propensity\n{}", lines.concat());
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| try_evaluate(&log, None, Settings { seed, ..of(&["auto", "emp", "editorial"]) }).unwrap())
    };
    let first = on_threads(1, 7);
    assert_eq!(first, on_threads(3, 7));
    assert_ne!(first, on_threads(3, 8));
}

/// Twenty items are live at a time, each for 400 rows, and later ones are better. Returns the log and the items.
fn churning_site(with_propensities: bool) -> (String, String) {
    let mut rng = seeded(5, []);
    let log = log("item,click,propensity", 40_000, |row| {
        let item = row / 20 + rng.random_range(0..20);
        format!("{item},{},{}", rng.random_bool(0.1), if with_propensities { "0.05" } else { "" })
    });
    let items = (0..2_019).map(|item| format!("{item},{},{}\n", START + 20 * item - 380, START + 20 * item + 20));
    (log, format!("id,starts,ends\n{}", items.collect::<String>()))
}

#[test]
fn pools_are_exact_from_an_items_table_and_unbiased_when_guessed() {
    let (log, items) = churning_site(true);
    let exact = try_evaluate(&log, Some(&items), of(&["random"])).unwrap();
    assert_eq!(exact.result("random", Estimator::Ips).lift.lift, Some(0.0));
    assert_eq!(exact.warnings, [""; 0]);

    // From first to last showing, pools would be a tenth too small.
    let guessed = run(&log, &["random"]);
    assert!(guessed.result("random", Estimator::Ips).lift.lift.unwrap().abs() < 0.02, "{guessed:#?}");
    assert!(guessed.warns("guessed when"));
    assert!(try_evaluate(&log, Some("id\nother\n"), of(&["random"])).unwrap_err().contains("no item is among --items"));
}

#[test]
fn a_rarely_shown_item_is_live_throughout() {
    let log = log("item,click,propensity", 2_000, |row| match row {
        900 | 1_000 => "rare,0,0.001".into(),
        _ => format!("usual,{},0.999", row % 10 == 1),
    });
    let evaluation = run(&log, &["random"]);
    assert!((evaluation.ctr("random", Estimator::Ips) - 0.1 * 0.5 / 0.999).abs() < 1e-12, "{evaluation:#?}");
}

#[test]
fn the_items_table_gives_the_editors_order() {
    let items = "id,priority\n0,0\n1,0\n2,0\n3,9\n4,0\n";
    try_evaluate(&skewed_log(60_000), Some(items), of(&["editorial"])).unwrap().assert_finds("editorial", RATES[3]);
}

#[test]
fn without_propensities_only_a_uniform_log_is_replayed() {
    let (uniform, _) = churning_site(false);
    let evaluation = run(&uniform, &["random"]);
    evaluation.assert_finds("random", 0.1);
    assert!(evaluation.results.len() == 1 && evaluation.warns("taken to be served uniformly"));
    let ips = Settings { estimators: vec![Estimator::Ips], ..of(&["random"]) };
    assert!(try_evaluate(&uniform, None, ips).unwrap_err().contains("the log has none"));

    let skewed = skewed_log(2_000).replace("propensity", "outcome_unused");
    let refusal = try_evaluate(&skewed, None, of(&["random"])).unwrap_err();
    assert!(refusal.contains(r#"not served uniformly at random (item "0" is in slot 1 2."#), "{refusal}");

    let buckets =
        log("item,click,bucket", 1_000, |row| format!("{},0,{}", row % 4 * (row % 2), ["main", "random"][row % 2]));
    assert!(run(&buckets, &["random"]).warns("left out 500 rows that are outside the random bucket"));
}

#[test]
fn repeated_rows_of_a_user_add_no_certainty() {
    let width = |copies: usize| {
        let log =
            log("user,item,click,propensity", 1_000 * copies, |row| format!("u{0},a,{1},1", row % 1_000, row % 5 == 0));
        let Estimate { low, high, .. } = run(&log, &["random"]).logged;
        high - low
    };
    assert!((width(10) / width(1) - 1.0).abs() < 0.05);
}

fn precisions(log: &str, depths: &[u8]) -> Vec<PrecisionResult> {
    let settings = Settings { precision_at: depths.into(), baseline: Some("random".into()), ..of(&["editorial"]) };
    try_evaluate(log, None, settings).unwrap().precision
}

#[test]
fn precision_gives_the_papers_worked_example() {
    // Table 2 of Bian et al.: item 1 was clicked in slot 1. The editors' order stands in for each model's.
    for (order, expected) in [("1|5|4|3|2", [1.0; 5]), ("2|3|1|5|4", [0.0, 0.0, 1.0, 1.0, 1.0])] {
        let log =
            log("item,slot,click,propensity,pool", 5, |row| format!("{0},{0},{1},0.2,{order}", row + 1, row == 0));
        let found: Vec<_> = precisions(&log, &[1, 2, 3, 4, 5]).iter().map(|result| result.precision.unwrap()).collect();
        assert_eq!(found, expected);
    }
}

#[test]
fn precision_weights_clicks_by_their_pools_and_ignores_lower_slots() {
    let rows = ["a,1,1,0.5,a|b", "c,1,1,0.25,a|b|c|d", "b,2,1,0.5,a|b"];
    let [at_one] = &precisions(&log("item,slot,click,propensity,pool", 3, |row| rows[row].into()), &[1])[..] else {
        panic!()
    };
    // A hit of weight 2 and a miss of weight 4. A random order hits half of the first and a quarter of the second.
    assert!((at_one.precision.unwrap() - 1.0 / 3.0).abs() < 1e-12 && at_one.lift.lift.unwrap().abs() < 1e-12);
}

#[test]
fn rows_before_a_time_teach_and_are_not_scored() {
    // After the first 5,000 rows the clicks are too few to learn from.
    let log = log("item,click,propensity", 5_005, |row| format!("{},{},0.2", row % 5, row % 5 == 3));
    let from = |row: usize| Settings { from: Some(Time::from_second((START + row) as i64)), ..of(&["emp"]) };
    let evaluation = try_evaluate(&log, None, from(5_000)).unwrap();
    assert_eq!((evaluation.rows, evaluation.clicks, evaluation.logged.ctr), (5, 1, Some(0.2)));
    assert_eq!(evaluation.ctr("emp", Estimator::Ips), 1.0);
    assert!(try_evaluate(&log, None, from(5_005)).unwrap_err().contains("leaves no row to score"));
}

#[test]
fn a_period_and_slots_choose_the_rows_that_are_scored() {
    let log = log("slot,item,click,propensity", 100, |row| format!("{},a,{},1", 1 + row % 2, row % 4 == 1));
    let settings = Settings { to: Some(Time::from_second(START as i64 + 40)), slots: vec![2], ..of(&["random"]) };
    let evaluation = try_evaluate(&log, None, settings).unwrap();
    assert_eq!((evaluation.rows, evaluation.clicks), (20, 10));
}

#[test]
fn a_log_that_is_sorted_on_disk_gives_what_it_gives_in_memory() {
    let mut rng = seeded(6, []);
    let mut lines: Vec<_> = (0..90_000)
        .map(|row| {
            let (visit, item) = (row / 2, rng.random_range(0..5));
            let (time, user, click) = (START + visit / 3, visit % 700, rng.random_bool(RATES[item]));
            format!("{time},v{visit},u{user},{},{item},{click},0.2,{}\n", 1 + row % 2, ["north", "south"][user % 2])
        })
        .collect();
    lines.shuffle(&mut rng);
    let log = format!("time,visit,user,slot,item,click,propensity,region\n{}", lines.concat());
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("log.csv"), log).unwrap();
    let [(in_memory, false), (on_disk, true)] = [None, Some(1)].map(|megabytes| {
        let (settings, is_sorted) = (Settings { megabytes, ..of(&["auto", "emp", "random"]) }, AtomicU64::new(0));
        let progress = |stage, _, _| _ = is_sorted.fetch_or((stage == Stage::Sorting).into(), Ordering::Relaxed);
        (evaluate(&folder.path().join("log.csv"), &settings, &progress).unwrap(), is_sorted.into_inner() == 1)
    }) else {
        panic!("only the second is sorted on disk")
    };
    assert_eq!(in_memory, on_disk);
}

#[test]
fn chances_given_the_slots_above_are_multiplied_down_the_slate() {
    let log = "time,visit,slot,item,click,propensity_given_above,pool\n\
               1,v,1,x,0,0.5,x|y|z\n1,v,2,y,1,0.25,x|y|z\n\
               2,w,1,z,1,0.25,x|y|z\n2,w,2,y,1,0.5,x|y|z\n";
    let evaluation = run(log, &["editorial", "random"]);
    // The editors agree with all of the first slate. The second has their item in slot 2, under another.
    assert_eq!(evaluation.ctr("editorial", Estimator::Ips), 8.0 / 4.0);
    let expected = (1.0 / 6.0 / 0.125 + 1.0 / 3.0 / 0.25 + 1.0 / 6.0 / 0.125) / 4.0;
    assert!((evaluation.ctr("random", Estimator::Ips) - expected).abs() < 1e-12);
}

#[test]
fn a_log_that_never_shows_a_policys_items_gives_no_answer() {
    let log =
        log("item,click,propensity,pool", 5_000, |row| format!("{},{},0.5,c|a|b", ["a", "b"][row % 2], row % 9 == 0));
    let evaluation = run(&log, &["editorial", "random"]);
    for PolicyResult { reliable, estimate, lift, .. } in &evaluation.results {
        assert!(!reliable && estimate.high > 0.4 && lift.lift_low.is_none(), "{evaluation:#?}");
    }
}

#[test]
fn each_point_of_a_grid_is_the_policy_that_a_config_would_give() {
    let (log, grid) = (skewed_log(5_000), vec!["ucb.optimism=0.5,8".into(), "ucb.fatigue=true,false".into()]);
    let all = try_evaluate(&log, None, Settings { grid, ..of(&[]) }).unwrap();
    let config = Config::from_toml("[policies.own]\npreset = \"ucb\"\noptimism = 8\nfatigue = false\n").unwrap();
    let own = try_evaluate(&log, None, Settings { config, ..of(&["own"]) }).unwrap();
    let of_point = |name| all.result(name, Estimator::Ips).estimate;
    assert_eq!(all.results.len(), 4 * own.results.len());
    assert_eq!(of_point("ucb optimism=8 fatigue=false"), own.result("own", Estimator::Ips).estimate);
    assert_ne!(of_point("ucb optimism=8 fatigue=false"), of_point("ucb optimism=0.5 fatigue=false"));
}

#[test]
fn the_traffic_needed_is_that_of_a_test_of_two_proportions() {
    let log = log("item,click,propensity", 100_000, |row| format!("a,{},1", row % 50 == 0));
    let traffic = try_evaluate(&log, None, Settings { detect: Some(0.1), ..of(&["random"]) }).unwrap().traffic;
    // The usual formula gives 80,682 a group for 2% against 2.2%.
    assert!((traffic.rows_a_bucket.unwrap() / 80_682.0 - 1.0).abs() < 0.08, "{traffic:?}");
}
