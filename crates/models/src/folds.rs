//! Predictions for training rows by models that never saw them.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

/// A model, and for each training row a prediction that was made without that row.
///
/// A flexible model's own residuals are too small: take a prior's mean and variance from `held_out`.
#[derive(Clone, Debug, PartialEq)]
pub struct Fitted<M> {
    pub model: M,
    pub held_out: Vec<f64>,
}

/// Rows dealt at random, but always alike, into folds of equal size.
#[derive(Clone, Debug)]
pub(crate) struct Folds {
    pub of_row: Vec<usize>,
}

impl Folds {
    pub fn new(rows: usize, count: usize) -> Folds {
        let mut of_row: Vec<_> = (0..rows).map(|row| row % count).collect();
        of_row.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
        Folds { of_row }
    }

    /// `weights`, with none on the rows of `fold`.
    pub fn without(&self, fold: usize, weights: &[f64]) -> Vec<f64> {
        weights.iter().zip(&self.of_row).map(|(&weight, &own)| if own == fold { 0.0 } else { weight }).collect()
    }
}

/// Zero if nothing has weight.
pub(crate) fn weighted_mean(values: &[f64], weights: &[f64]) -> f64 {
    let total: f64 = weights.iter().sum();
    values.iter().zip(weights).map(|(value, weight)| value * weight).sum::<f64>() / total.max(f64::MIN_POSITIVE)
}
