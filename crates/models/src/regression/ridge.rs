//! Ridge regression: minimises `Σ weight × (target − intercept − row · b)² + penalty × |b|²`.

use std::sync::OnceLock;

use super::Linear;
use super::dense::{Cholesky, Effort, conjugate_gradients, divided};
use crate::folds::{Fitted, Folds, weighted_mean};
use crate::segments::Sparse;
use crate::segments::sparse::{add_row, add_scaled, dot, inner};

/// Up to this width the normal equations are factored once. Wider ones are solved by iteration, for each target.
const WIDEST_FACTORED: usize = 600;
const EFFORT: Effort = Effort { most_steps: 200, tolerance: 1e-12 };
const FOLDS: usize = 5;

pub struct Ridge<'a> {
    rows: &'a Sparse,
    weights: Vec<f64>,
    penalty: f64,
    means: Vec<f64>,
    solver: Solver,
    folds: OnceLock<(Folds, Vec<Ridge<'a>>)>,
}

enum Solver {
    Factored(Cholesky),
    Iterative { diagonal: Vec<f64> },
}

impl<'a> Ridge<'a> {
    /// There is a weight for each row, and `penalty` is above zero.
    pub fn new(rows: &'a Sparse, weights: &[f64], penalty: f64) -> Ridge<'a> {
        let (width, total) = (rows.width(), weights.iter().sum::<f64>());
        let means = column_means(rows, weights);
        let solver = if width <= WIDEST_FACTORED {
            let mut gram = vec![0.0; width * width];
            for (row, &weight) in rows.rows().zip(weights) {
                for (at, &(column, value)) in row.iter().enumerate() {
                    add_row(&mut gram[column as usize * width..], weight * f64::from(value), &row[..=at]);
                }
            }
            for (column, mean) in means.iter().enumerate() {
                add_scaled(&mut gram[column * width..], -total * mean, &means);
                gram[column * width + column] += penalty;
            }
            Solver::Factored(Cholesky::new(width, gram))
        } else {
            Solver::Iterative { diagonal: spreads(rows, weights, &means).iter().map(|each| each + penalty).collect() }
        };
        Ridge { rows, weights: weights.to_vec(), penalty, means, solver, folds: OnceLock::new() }
    }

    pub fn fit(&self, targets: &[f64]) -> Linear {
        let mean = weighted_mean(targets, &self.weights);
        let right = covariances(self.rows, &self.weights, |row| targets[row] - mean);
        let coefficients = match &self.solver {
            Solver::Factored(gram) => gram.solve(right),
            Solver::Iterative { diagonal } => conjugate_gradients(
                vec![0.0; right.len()],
                &right,
                EFFORT,
                |left| divided(left, diagonal),
                |point| {
                    let centre = inner(point, &self.means);
                    let mut image =
                        covariances(self.rows, &self.weights, |row| dot(self.rows.row(row), point) - centre);
                    add_scaled(&mut image, self.penalty, point);
                    image
                },
            ),
        };
        Linear { intercept: mean - inner(&coefficients, &self.means), coefficients }
    }

    /// [`fit`](Ridge::fit), and five more fits that each leave out a fifth of the rows.
    pub fn cross_fit(&self, targets: &[f64]) -> Fitted<Linear> {
        let (folds, ridges) = self.folds.get_or_init(|| {
            let folds = Folds::new(self.rows.height(), FOLDS);
            let ridge = |fold| Ridge::new(self.rows, &folds.without(fold, &self.weights), self.penalty);
            let ridges = (0..FOLDS).map(ridge).collect();
            (folds, ridges)
        });
        let models: Vec<_> = ridges.iter().map(|ridge| ridge.fit(targets)).collect();
        let held_out = self.rows.rows().zip(&folds.of_row).map(|(row, &fold)| models[fold].predict(row)).collect();
        Fitted { model: self.fit(targets), held_out }
    }
}

/// For each column, `Σ weight × value × of_row(row)`.
pub(super) fn covariances(rows: &Sparse, weights: &[f64], of_row: impl Fn(usize) -> f64) -> Vec<f64> {
    let mut sums = vec![0.0; rows.width()];
    for (index, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
        add_row(&mut sums, weight * of_row(index), rows.row(index));
    }
    sums
}

pub(super) fn column_means(rows: &Sparse, weights: &[f64]) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    covariances(rows, weights, |_| 1.0 / total)
}

/// For each column, `Σ weight × (value − mean)²`. That of a constant column is exactly zero.
pub(super) fn spreads(rows: &Sparse, weights: &[f64], means: &[f64]) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    let mut squares = vec![0.0; rows.width()];
    for (row, weight) in rows.rows().zip(weights) {
        row.iter().for_each(|&(column, value)| squares[column as usize] += weight * f64::from(value).powi(2));
    }
    let spread =
        |(square, mean): (&f64, &f64)| Some(square - total * mean * mean).filter(|left| *left > 1e-10 * square);
    squares.iter().zip(means).map(|pair| spread(pair).unwrap_or(0.0)).collect()
}
