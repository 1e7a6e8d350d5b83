use masthead_engine::Time;

use super::*;
use crate::train::Predicted;

/// Each is a prediction, a response, a weight and a user.
fn clicks(rows: impl IntoIterator<Item = (f64, f64, f64, Option<u32>)>) -> Predictions {
    let row = |((prediction, response, weight, user), second)| Predicted {
        time: Time::from_second(second),
        user,
        prediction,
        response: Some(response),
        weight,
    };
    Predictions {
        link: Link::Clicks,
        rows: rows.into_iter().zip(0..).map(row).collect(),
        has_times: true,
        warnings: Vec::new(),
    }
}

fn example() -> Predictions {
    let predictions = [0.1, 0.4, 0.35, 0.8, 0.4, 0.1, 0.7, 0.2, 0.55, 0.4];
    let responses = [0.0, 0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0];
    let weights = [1.0, 2.0, 1.0, 0.5, 3.0, 1.0, 1.0, 4.0, 1.0, 2.0];
    let users = [0, 0, 0, 1, 1, 1, 1, 2];
    clicks((0..10).map(|at| (predictions[at], responses[at], weights[at], users.get(at).copied())))
}

fn figures(metrics: &Metrics) -> [f64; 4] {
    [metrics.rmse, metrics.log_loss, metrics.auc, metrics.auc_per_user].map(Option::unwrap)
}

fn are_close(ours: &[f64], theirs: &[f64]) -> bool {
    ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| (ours - theirs).abs() < 1e-8)
}

/// From `root_mean_squared_error`, `log_loss` and `roc_auc_score`, each with `sample_weight`.
#[test]
fn figures_agree_with_scikit_learn_under_weights_and_ties() {
    let metrics = Metrics::of(&example());
    assert!(are_close(&figures(&metrics), &[0.428881562, 0.536889311, 0.752066116, 0.452380952]), "{metrics:?}");
    assert_eq!(metrics.auc_users, 2);
}

#[test]
fn a_row_of_many_showings_counts_as_those_showings_do() {
    let user = Some(0);
    let apart = clicks([(0.3, 1.0, 1.0, user), (0.3, 0.0, 3.0, user), (0.1, 0.0, 2.0, user)]);
    let together = clicks([(0.3, 0.25, 4.0, user), (0.1, 0.0, 2.0, user)]);
    assert!(are_close(&figures(&Metrics::of(&apart)), &figures(&Metrics::of(&together))));
}

#[test]
fn knowing_only_who_clicks_a_lot_earns_nothing_per_user() {
    let metrics = Metrics::of(&clicks([(0.5, 0.5, 10.0, Some(0)), (0.1, 0.1, 10.0, Some(1))]));
    assert!(metrics.auc.unwrap() > 0.7 && metrics.auc_per_user == Some(0.5));
}

#[test]
fn calibration_finds_errors_that_cancel_in_the_mean() {
    let metrics = Metrics::of(&clicks([(0.1, 0.2, 100.0, None), (0.3, 0.2, 100.0, None)]));
    let found = [metrics.mean_prediction, metrics.mean_response, metrics.calibration_error].map(Option::unwrap);
    assert!(are_close(&found, &[0.2, 0.2, 0.1]));
    assert!(are_close(&metrics.calibration.iter().map(|group| group.standard_error).collect::<Vec<_>>(), &[0.04; 2]));
}

#[test]
fn the_area_under_the_drawn_curve_is_the_auc() {
    let curve = ranking::roc(&Judged::all(&example()), 200);
    let area: f64 = curve.windows(2).map(|pair| (pair[1].0 - pair[0].0) * (pair[0].1 + pair[1].1) / 2.0).sum();
    assert!(are_close(&[area], &[Metrics::of(&example()).auc.unwrap()]));
}

#[test]
fn lift_rises_when_the_model_starts_to_know() {
    // A coin's toss, and then 3 to 1 on the right side.
    let row = |at: u32| (if at < 200 { 0.5 } else { 0.25 + 0.5 * f64::from(at % 2) }, f64::from(at % 2), 1.0, None);
    let chart = report::lift(&clicks((0..400).map(row)), 0.5);
    let lifts: Vec<_> = chart.series[0].points.iter().map(|point| point.1.figure).collect();
    assert!(are_close(&lifts, &[0.0, 1.0 - 0.75_f64.ln() / 0.5_f64.ln()]), "{lifts:?}");
}

#[test]
fn rows_that_give_no_figure_still_give_a_page() {
    for predictions in [clicks([]), clicks([(0.1, 0.0, 1.0, Some(0))])] {
        let metrics = Metrics::of(&predictions);
        assert_eq!((metrics.auc, metrics.auc_per_user), (None, None));
        let html = report::page("<b>", "", &predictions, &metrics).to_html();
        assert!(!html.contains("NaN") && !html.contains("<b>"));
    }
}
