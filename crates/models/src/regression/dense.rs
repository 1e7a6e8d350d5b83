//! Systems and eigenvectors of symmetric positive definite matrices.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use crate::sparse::{add_scaled, inner};

const EIGEN_ROUNDS: usize = 50;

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

#[derive(Clone, Copy)]
pub(crate) struct Effort {
    pub most_steps: usize,
    /// The search ends when the squared residual is this share of what it was at first.
    pub tolerance: f64,
}

/// Solves `times(x) = right` by conjugate gradients from `point`. `scaled` solves a system that is roughly the same.
pub(crate) fn conjugate_gradients(
    mut point: Vec<f64>,
    right: &[f64],
    Effort { most_steps, tolerance }: Effort,
    scaled: impl Fn(&[f64]) -> Vec<f64>,
    times: impl Fn(&[f64]) -> Vec<f64>,
) -> Vec<f64> {
    let mut residual = right.to_vec();
    add_scaled(&mut residual, -1.0, &times(&point));
    let mut direction = scaled(&residual);
    let mut size = inner(&residual, &direction);
    let small = tolerance * size;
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

pub(crate) fn divided(vector: &[f64], diagonal: &[f64]) -> Vec<f64> {
    vector.iter().zip(diagonal).map(|(each, scale)| each / scale).collect()
}

/// The `count` leading eigenvalues and unit eigenvectors of a covariance matrix, by orthogonal iteration. Past the
/// matrix's rank, both are zero.
pub(crate) fn principal_components(
    size: usize,
    count: usize,
    times: impl Fn(&[f64]) -> Vec<f64> + Sync,
) -> Vec<(f64, Vec<f64>)> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut start = || (0..size).map(|_| random.random_range(-1.0..1.0)).collect::<Vec<f64>>();
    let mut components: Vec<_> = (0..count).map(|_| (0.0, start())).collect();
    for _ in 0..EIGEN_ROUNDS {
        components.par_iter_mut().for_each(|(_, vector)| *vector = times(vector));
        for at in 0..count {
            let (earlier, [(value, vector), ..]) = components.split_at_mut(at) else { continue };
            earlier.iter().for_each(|(_, other)| {
                let shared = inner(vector, other);
                add_scaled(vector, -shared, other);
            });
            let least = 1e-9 * earlier.first().map_or(0.0, |first| first.0);
            *value = Some(inner(vector, vector).sqrt()).filter(|length| *length > least).unwrap_or(0.0);
            vector.iter_mut().for_each(|each| *each = if *value > 0.0 { *each / *value } else { 0.0 });
        }
    }
    components
}
