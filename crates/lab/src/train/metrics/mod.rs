//! How good predictions were. Every figure weighs rows by their weights, and leaves out those with no response.

mod ranking;
mod report;
#[cfg(test)]
mod tests;

use masthead_engine::trained::Link;
use rayon::prelude::*;
use serde::Serialize;

pub use self::report::Report;
use super::Predictions;

const GROUPS: usize = 10;
/// Keeps the log loss of a certain mistake finite.
const LEAST_CHANCE: f64 = 1e-12;

/// A figure is `None` if the rows cannot give it. Log loss and AUC are for clicks alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Metrics {
    pub rows: usize,
    pub rmse: Option<f64>,
    /// In nats.
    pub log_loss: Option<f64>,
    pub mean_prediction: Option<f64>,
    pub mean_response: Option<f64>,
    /// The mean over `calibration` of the gap between prediction and response.
    pub calibration_error: Option<f64>,
    /// Up to ten groups of about equal weight, from the lowest predictions. Equal predictions stay together.
    pub calibration: Vec<Group>,
    /// The chance that a click has a higher prediction than a showing without one. A tie counts half.
    pub auc: Option<f64>,
    /// The mean AUC of the `auc_users` who have both. Knowing who clicks a lot is of no help here.
    pub auc_per_user: Option<f64>,
    pub auc_users: usize,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Group {
    pub weight: f64,
    pub prediction: f64,
    pub response: f64,
    /// Of `response`, were rows independent.
    pub standard_error: f64,
}

/// A row that has a response.
#[derive(Clone, Copy, Debug)]
struct Judged {
    prediction: f64,
    response: f64,
    weight: f64,
    user: Option<u32>,
}

impl Judged {
    /// From the lowest prediction.
    fn all(predictions: &Predictions) -> Vec<Judged> {
        let judged = |row: &super::Predicted| {
            Some(Judged { prediction: row.prediction, response: row.response?, weight: row.weight, user: row.user })
        };
        let mut rows: Vec<_> = predictions.rows.iter().filter_map(judged).collect();
        rows.par_sort_by(|one, other| one.prediction.total_cmp(&other.prediction));
        rows
    }
}

impl Metrics {
    pub fn of(predictions: &Predictions) -> Metrics {
        let mut rows = Judged::all(predictions);
        let calibration = calibration(&rows, predictions.link);
        let gaps = calibration.iter().map(|group| (group.weight, (group.prediction - group.response).abs()));
        let mut metrics = Metrics {
            rows: predictions.rows.len(),
            rmse: mean(&rows, |row| squared_error(predictions.link, row.prediction, row.response)).map(f64::sqrt),
            mean_prediction: mean(&rows, |row| row.prediction),
            mean_response: mean(&rows, |row| row.response),
            calibration_error: weighted_mean(gaps),
            calibration,
            warnings: predictions.warnings.clone(),
            ..Metrics::default()
        };
        if predictions.link == Link::Clicks {
            metrics.log_loss = mean(&rows, |row| log_loss(row.prediction, row.response));
            metrics.auc = ranking::auc(&rows);
            rows.retain(|row| row.user.is_some());
            rows.par_sort_by_key(|row| row.user);
            let each: Vec<_> = rows.chunk_by(|one, other| one.user == other.user).filter_map(ranking::auc).collect();
            (metrics.auc_per_user, metrics.auc_users) = (weighted_mean(each.iter().map(|&auc| (1.0, auc))), each.len());
        }
        metrics
    }
}

/// A row of many showings has the error that they would have as rows of their own.
fn squared_error(link: Link, prediction: f64, response: f64) -> f64 {
    (prediction - response).powi(2) + if link == Link::Clicks { response * (1.0 - response) } else { 0.0 }
}

fn log_loss(prediction: f64, response: f64) -> f64 {
    let chance = prediction.clamp(LEAST_CHANCE, 1.0 - LEAST_CHANCE);
    -response * chance.ln() - (1.0 - response) * (-chance).ln_1p()
}

fn mean(rows: &[Judged], of: impl Fn(&Judged) -> f64) -> Option<f64> {
    weighted_mean(rows.iter().map(|row| (row.weight, of(row))))
}

fn weighted_mean(pairs: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let (weight, total) = pairs.fold((0.0, 0.0), |sums, (weight, value)| (sums.0 + weight, sums.1 + weight * value));
    (weight > 0.0).then(|| total / weight)
}

/// `rows` are in order of prediction.
fn calibration(rows: &[Judged], link: Link) -> Vec<Group> {
    let total: f64 = rows.iter().map(|row| row.weight).sum();
    let (mut below, mut groups) = (0.0, [const { None::<std::ops::Range<usize>> }; GROUPS]);
    let mut start = 0;
    for tied in rows.chunk_by(|one, other| one.prediction == other.prediction) {
        let weight: f64 = tied.iter().map(|row| row.weight).sum();
        let group = (((below + weight / 2.0) / total * GROUPS as f64) as usize).min(GROUPS - 1);
        groups[group].get_or_insert(start..start).end += tied.len();
        (below, start) = (below + weight, start + tied.len());
    }
    let describe = |rows: &[Judged]| {
        let (weight, response) = (rows.iter().map(|row| row.weight).sum::<f64>(), mean(rows, |row| row.response)?);
        let variance = mean(rows, |row| squared_error(link, response, row.response))?;
        Some(Group {
            weight,
            prediction: mean(rows, |row| row.prediction)?,
            response,
            standard_error: (variance / weight).sqrt(),
        })
    };
    groups.into_iter().flatten().filter_map(|group| describe(&rows[group])).collect()
}
