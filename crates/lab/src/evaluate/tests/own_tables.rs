//! An analyst's own scores and rewards, and the estimators that use a model.

use super::*;

const LOG: &str = "time,user,item,click,propensity,pool\n1,u,x,1,0.5,x|y\n2,v,x,0,0.25,x|y\n3,v,y,1,0.75,x|y\n";

fn with_tables(log: &str, scores: &str, rewards: Option<&str>, settings: Settings) -> Result<Evaluation, String> {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let (scores, rewards) =
        (vec![("own".into(), write("own.csv", scores))], rewards.map(|text| write("rewards.csv", text)));
    try_evaluate(log, None, Settings { scores, rewards, estimators: Estimator::ALL.into(), ..settings })
}

#[test]
fn direct_and_doubly_robust_equal_the_sums_done_by_hand() {
    let (chances, rewards) = ("item,chance\nx,0.75\ny,0.25\n", "user,item,score\nu,x,0.5\nu,y,0.1\nv,x,0.2\nv,y,0.6\n");
    let evaluation = with_tables(LOG, chances, Some(rewards), of(&[])).unwrap();
    let (direct, errors) = ((0.4 + 0.3 + 0.3) / 3.0, (1.5 * 0.5 - 3.0 * 0.2 + 0.4 / 3.0) / 3.0);
    assert!((evaluation.ctr("own", Estimator::Direct) - direct).abs() < 1e-12, "{evaluation:#?}");
    assert!((evaluation.ctr("own", Estimator::Dr) - direct - errors).abs() < 1e-12, "{evaluation:#?}");
}

#[test]
fn the_best_score_takes_the_slot_and_ties_share_it() {
    let evaluation = with_tables(LOG, "user,item,score\nu,x,2\nu,y,1\nv,x,5\nv,y,5\n", None, of(&[])).unwrap();
    assert!((evaluation.ctr("own", Estimator::Ips) - (1.0 / 0.5 + 0.5 / 0.75) / 3.0).abs() < 1e-12);
    let refusal = with_tables(LOG, "item,score\nX,1\n", None, of(&[])).unwrap_err();
    assert!(refusal.contains("check that the ids agree"), "{refusal}");
}

#[test]
fn every_estimator_finds_the_true_rate_of_a_table() {
    let scores = "item,score\n0,0\n1,0\n2,1\n3,1\n4,0\n";
    with_tables(&skewed_log(60_000), scores, None, of(&[])).unwrap().assert_finds("own", (RATES[2] + RATES[3]) / 2.0);
}

#[test]
fn a_row_is_never_judged_by_a_model_that_saw_it() {
    // Each item is shown once, so only a model that peeks can tell the clicked ones.
    let log = log("item,click,propensity,pool", 2_000, |row| format!("i{row},{},0.5,i{row}|other", row % 10 == 0));
    let scores = (0..2_000).map(|row| format!("i{row},{}\n", if row % 10 == 0 { 1 } else { -1 }));
    let evaluation = with_tables(&log, &format!("item,score\nother,0\n{}", scores.collect::<String>()), None, of(&[]));
    assert!((evaluation.unwrap().ctr("own", Estimator::Direct) - 0.1).abs() < 0.003);
}

#[test]
fn scores_are_refused_on_the_rows_that_they_were_fitted_to() {
    let settings = |from: i64| Settings {
        trained_until: Some(Time::from_second(2)),
        from: Some(Time::from_second(from)),
        ..of(&[])
    };
    let refusal = with_tables(LOG, "item,score\nx,1\n", None, settings(2)).unwrap_err();
    assert!(refusal.contains("--from 1970-01-01T00:00:03Z"), "{refusal}");
    assert_eq!(with_tables(LOG, "item,score\nx,1\n", None, settings(3)).unwrap().rows, 1);
}

#[test]
fn rewards_that_are_no_chances_or_of_other_items_are_refused() {
    for (rewards, cause) in [("item,score\nx,15\n", "has 15, and a chance"), ("item,score\nX,0.1\n", "the ids agree")] {
        assert!(with_tables(LOG, "item,score\nx,1\n", Some(rewards), of(&[])).unwrap_err().contains(cause));
    }
}

#[test]
fn items_that_the_log_never_had_are_not_passed_over_in_silence() {
    let scores = "item,score\n0,0\n2,1\nnew,9\n";
    assert!(with_tables(&skewed_log(500), scores, None, of(&[])).unwrap().warns("without 1 of its 3 items"));
    let no_choice = log("item,click,propensity", 5_000, |row| format!("0,{},1", row % 9 == 0));
    assert!(with_tables(&no_choice, scores, None, of(&[])).unwrap().results.iter().all(|result| !result.reliable));
}
