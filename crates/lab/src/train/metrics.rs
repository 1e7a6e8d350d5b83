//! How good predictions were.

use serde::Serialize;

use super::Predictions;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Metrics {
    pub rows: usize,
    /// `None` if no row has a response.
    pub rmse: Option<f64>,
    pub warnings: Vec<String>,
}

impl Metrics {
    pub fn of(predictions: &Predictions) -> Metrics {
        let errors = || predictions.rows.iter().filter_map(|row| Some((row.response? - row.prediction, row.weight)));
        let weight: f64 = errors().map(|(_, weight)| weight).sum();
        let squares: f64 = errors().map(|(error, weight)| weight * error * error).sum();
        let rmse = (weight > 0.0).then(|| (squares / weight).sqrt());
        Metrics { rows: predictions.rows.len(), rmse, warnings: predictions.warnings.clone() }
    }
}
