//! Weighted moments of the columns of a sparse matrix.

use crate::sparse::{Sparse, add_row};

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
