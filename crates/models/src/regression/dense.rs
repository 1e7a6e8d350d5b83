//! Solves symmetric positive definite systems.

use crate::segments::sparse::{add_scaled, inner};

/// The lower triangle L of a matrix L Lᵀ.
#[derive(Clone, Debug)]
pub(crate) struct Cholesky {
    size: usize,
    lower: Vec<f64>,
}

impl Cholesky {
    /// `matrix` is square, by rows. Only its lower triangle is read.
    pub fn new(size: usize, mut matrix: Vec<f64>) -> Cholesky {
        for i in 0..size {
            let (above, row) = matrix.split_at_mut(i * size);
            for (j, other) in above.chunks_exact(size).enumerate() {
                row[j] = (row[j] - inner(&row[..j], &other[..j])) / other[j];
            }
            // Rounding can take the pivot of a nearly singular matrix below zero.
            row[i] = (row[i] - inner(&row[..i], &row[..i])).max(row[i] * 1e-12).max(1e-100).sqrt();
        }
        Cholesky { size, lower: matrix }
    }

    pub fn solve(&self, mut vector: Vec<f64>) -> Vec<f64> {
        let row = |i: usize| &self.lower[i * self.size..][..=i];
        for i in 0..self.size {
            vector[i] = (vector[i] - inner(&row(i)[..i], &vector[..i])) / row(i)[i];
        }
        for i in (0..self.size).rev() {
            vector[i] /= row(i)[i];
            let solved = vector[i];
            add_scaled(&mut vector[..i], -solved, row(i));
        }
        vector
    }
}

/// Solves `times(x) = right` by conjugate gradients from `point`. `diagonal` is roughly the matrix's, above zero.
pub(crate) fn conjugate_gradients(
    mut point: Vec<f64>,
    right: &[f64],
    diagonal: &[f64],
    most_steps: usize,
    times: impl Fn(&[f64]) -> Vec<f64>,
) -> Vec<f64> {
    let scaled = |vector: &[f64]| vector.iter().zip(diagonal).map(|(each, scale)| each / scale).collect::<Vec<_>>();
    let mut residual = right.to_vec();
    add_scaled(&mut residual, -1.0, &times(&point));
    let mut direction = scaled(&residual);
    let mut size = inner(&residual, &direction);
    let small = 1e-14 * inner(right, &scaled(right));
    for _ in 0..most_steps {
        if size <= small {
            break;
        }
        let image = times(&direction);
        let length = size / inner(&direction, &image);
        add_scaled(&mut point, length, &direction);
        add_scaled(&mut residual, -length, &image);
        let mut next = scaled(&residual);
        let next_size = inner(&residual, &next);
        add_scaled(&mut next, next_size / size, &direction);
        (direction, size) = (next, next_size);
    }
    point
}
