//! The lasso: minimises `½ mean of weight × (target − intercept − row · b)² + penalty × Σ |b|`.
//!
//! It descends one coordinate at a time on the columns' covariances, as in Friedman, Hastie and Tibshirani (2010).
//! Those of a column are worked out when it first enters a fit, and kept for later targets.

use std::sync::OnceLock;

use rayon::prelude::*;

use super::Linear;
use super::moments::{column_means, covariances, spreads};
use crate::folds::{Fitted, Folds, weighted_mean};
use crate::sparse::{Sparse, add_row, inner};

const FOLDS: usize = 5;
/// The penalties tried fall by this ratio, from the least that keeps every coefficient at zero.
const RATIO: f64 = 0.75;
const MOST_PENALTIES: i32 = 30;
/// The search ends after this many penalties in a row bring no gain on held-out rows.
const PATIENCE: i32 = 3;
const MOST_PASSES: usize = 1_000;
/// A descent ends when no step changes the squared error by this share of the targets' variance.
const TOLERANCE: f64 = 1e-9;

pub struct Lasso<'a> {
    rows: &'a Sparse,
    columns: Sparse,
    folds: Folds,
    whole: Part,
    /// The rows outside each fold.
    parts: Vec<Part>,
}

/// What is known of the matrix under one set of weights, which sum to 1.
struct Part {
    weights: Vec<f64>,
    means: Vec<f64>,
    variances: Vec<f64>,
    /// For each column, its mean product with those that it shares a row with.
    products: Vec<OnceLock<Vec<(u32, f64)>>>,
}

impl<'a> Lasso<'a> {
    /// There is a weight for each row. Only their ratios matter.
    pub fn new(rows: &'a Sparse, weights: &[f64]) -> Lasso<'a> {
        let part = |mut weights: Vec<f64>| {
            let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            weights.iter_mut().for_each(|weight| *weight /= total);
            let means = column_means(rows, &weights);
            let variances = spreads(rows, &weights, &means);
            Part { weights, means, variances, products: vec![OnceLock::new(); rows.width()] }
        };
        let folds = Folds::new(rows.height(), FOLDS);
        let parts = (0..FOLDS).map(|fold| part(folds.without(fold, weights))).collect();
        Lasso { rows, columns: rows.transposed(), whole: part(weights.to_vec()), parts, folds }
    }

    #[cfg(test)]
    pub(super) fn fit_with(&self, targets: &[f64], penalty: f64) -> Linear {
        let mut descent = Descent::new(self, &self.whole, targets);
        descent.settle(penalty);
        descent.model
    }

    /// Takes the penalty with the least error in five-fold cross-validation.
    pub fn fit(&self, targets: &[f64]) -> Fitted<Linear> {
        let mut whole = Descent::new(self, &self.whole, targets);
        let mut descents: Vec<_> = self.parts.iter().map(|part| Descent::new(self, part, targets)).collect();
        let greatest = whole.slopes.iter().fold(0.0, |most: f64, slope| most.max(slope.abs()));
        let (mut best_step, mut least_error, mut best) = (0, f64::INFINITY, Vec::new());
        for step in 0..MOST_PENALTIES {
            descents.par_iter_mut().for_each(|descent| descent.settle(greatest * RATIO.powi(step)));
            let rows = self.rows.rows().zip(&self.folds.of_row);
            let held_out: Vec<_> = rows.map(|(row, &fold)| descents[fold].model.predict(row)).collect();
            let errors = held_out.iter().zip(targets).map(|(guess, target)| (guess - target).powi(2));
            let error: f64 = errors.zip(&self.whole.weights).map(|(error, weight)| error * weight).sum();
            if step == 0 || error < least_error {
                (best_step, least_error, best) = (step, error, held_out);
            } else if step >= best_step + PATIENCE {
                break;
            }
        }
        (0..=best_step).for_each(|step| whole.settle(greatest * RATIO.powi(step)));
        Fitted { model: whole.model, held_out: best }
    }
}

struct Descent<'a> {
    lasso: &'a Lasso<'a>,
    part: &'a Part,
    mean: f64,
    variance: f64,
    /// Each column's mean product with `target − mean − row · b`. Leaving the columns uncentred keeps updates sparse.
    slopes: Vec<f64>,
    model: Linear,
}

impl<'a> Descent<'a> {
    fn new(lasso: &'a Lasso<'a>, part: &'a Part, targets: &[f64]) -> Descent<'a> {
        let mean = weighted_mean(targets, &part.weights);
        let variance = targets.iter().zip(&part.weights).map(|(target, weight)| weight * (target - mean).powi(2)).sum();
        let slopes = covariances(lasso.rows, &part.weights, |row| targets[row] - mean);
        let model = Linear { intercept: mean, coefficients: vec![0.0; slopes.len()] };
        Descent { lasso, part, mean, variance, slopes, model }
    }

    fn settle(&mut self, penalty: f64) {
        let Part { means, variances, .. } = self.part;
        let mut centre = inner(&self.model.coefficients, means);
        for _ in 0..MOST_PASSES {
            let mut greatest_change: f64 = 0.0;
            for (column, &variance) in variances.iter().enumerate().filter(|(_, variance)| **variance > 0.0) {
                let before = self.model.coefficients[column];
                let pull = self.slopes[column] + means[column] * centre + variance * before;
                let after = (pull - pull.clamp(-penalty, penalty)) / variance;
                let step = after - before;
                if step != 0.0 {
                    self.model.coefficients[column] = after;
                    centre += step * means[column];
                    for &(other, product) in self.products(column) {
                        self.slopes[other as usize] -= step * product;
                    }
                    greatest_change = greatest_change.max(variance * step * step);
                }
            }
            if greatest_change <= TOLERANCE * self.variance {
                break;
            }
        }
        self.model.intercept = self.mean - centre;
    }

    fn products(&self, column: usize) -> &'a [(u32, f64)] {
        self.part.products[column].get_or_init(|| {
            let mut sums = vec![0.0; self.slopes.len()];
            for &(row, value) in self.lasso.columns.row(column) {
                add_row(
                    &mut sums,
                    self.part.weights[row as usize] * f64::from(value),
                    self.lasso.rows.row(row as usize),
                );
            }
            (0..).zip(sums).filter(|(_, sum)| *sum != 0.0).collect()
        })
    }
}
