//! Fits RLFM by dividing the users, for data that no one machine holds.
//!
//! Each part of the users is fitted alone. [`Consensus::of`] aligns and averages those fits. The E-step is then redone
//! under the averaged regressions: each part's [`Findings`] say what its users make of the items, and
//! [`Consensus::update`] adds them up. The consensuses of several divisions can be averaged in their turn.

mod combine;
mod findings;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

pub use self::findings::Findings;
use super::habits::audiences_of;
use super::population::{Description, Population, Roots};
use super::{Factors, Problem};
use crate::gaussian::Gaussian;
use crate::link::Link;

type Matrix = DMatrix<f64>;
type Vector = DVector<f64>;

/// A model without its users. It is of one module, with linear regressions and no graph, contexts or topics.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Consensus {
    /// It knows no ids.
    prior: Factors,
    /// By keys that all parts share.
    items: BTreeMap<u64, Gaussian>,
    /// What it counts for in an average: the observations that it was fitted to.
    weight: f64,
}

impl Consensus {
    /// `keys` are those of the items that `factors` were fitted to, in their order.
    pub fn of_part(mut factors: Factors, keys: &[u64], observations: usize) -> Consensus {
        let Population { means, roots, width, .. } = &factors.items;
        let belief =
            |(id, mean): (usize, &[f32])| Gaussian { mean: mean.into(), covariance: roots.covariance(id, *width) };
        let items = keys.iter().copied().zip(means.chunks_exact(*width).enumerate().map(belief)).collect();
        for side in [&mut factors.users, &mut factors.items] {
            (side.means, side.roots, side.idle) = Default::default();
        }
        factors.audience.clear();
        Consensus { prior: factors, items, weight: observations as f64 }
    }

    /// Gives each item its prior, once, and what all the parts found.
    pub fn update(&mut self, findings: &Findings) {
        let prior = inverse(square(&self.prior.items.covariance));
        for (key, found) in &findings.items {
            let covariance = inverse(&prior + square(&found.curvature));
            let mean = &covariance * (&prior * vector(&found.expected) + vector(&found.pull));
            self.items.insert(*key, Gaussian { mean: packed(mean.iter()), covariance: packed(covariance.iter()) });
        }
    }

    /// The whole model, and the keys of its items. The findings must have kept their users, who stay in their order.
    pub fn finish(self, findings: Findings) -> (Factors, Vec<u64>) {
        let (mut factors, last) =
            (self.prior, findings.items.values().map(|found| found.last).fold(f64::MIN, f64::max));
        let known = || findings.items.iter().filter_map(|(key, found)| Some((*key, found, self.items.get(key)?)));
        factors.typical_squares.fill(0.0);
        for (_, found, belief) in known() {
            factors.items.means.extend(&belief.mean);
            push_root(&mut factors.items.roots, inverse(square(&belief.covariance)));
            factors.items.idle.push((last - found.last) as f32);
            let squares = factors.typical_squares.iter_mut().zip(&belief.mean);
            squares.for_each(|(sum, factor)| *sum += factor * factor / findings.items.len() as f32);
        }
        factors.typical_squares[0] = 1.0;
        if factors.link != Link::Clicks {
            let sums: Vec<_> = known().map(|(_, found, _)| found.surplus).collect();
            factors.audience = audiences_of(&sums, findings.squared_surplus);
        }
        let keys = known().map(|(key, ..)| key).collect();
        factors.users.idle = findings.users.last.iter().map(|own| (last - own) as f32).collect();
        (factors.users.means, factors.users.roots) = (findings.users.means, findings.users.roots);
        (factors, keys)
    }

    /// Its belief about each of the problem's items, beside what their features suggest.
    fn beliefs(&self, problem: &Problem<'_>, keys: &[u64]) -> Vec<(Gaussian, Vec<f32>)> {
        let belief = |(id, key)| {
            let words = problem.items.words.map_or(&[][..], |words| words.row(id));
            let what = Description { features: problem.items.features.row(id), words, ..Description::default() };
            let prior = self.prior.items.belief(what);
            (self.items.get(key).unwrap_or(&prior).clone(), prior.mean)
        };
        keys.iter().enumerate().map(belief).collect()
    }
}

fn vector(numbers: &[f32]) -> Vector {
    Vector::from_iterator(numbers.len(), numbers.iter().copied().map(f64::from))
}

/// Of a symmetric matrix.
fn square(cells: &[f32]) -> Matrix {
    Matrix::from_iterator(cells.len().isqrt(), cells.len().isqrt(), cells.iter().copied().map(f64::from))
}

fn packed<'n>(numbers: impl Iterator<Item = &'n f64>) -> Vec<f32> {
    numbers.map(|number| *number as f32).collect()
}

/// The lower root of a covariance or a precision, which rounding may have left a hair short of positive.
fn root(matrix: Matrix) -> nalgebra::Cholesky<f64, nalgebra::Dyn> {
    let floor = 1e-7 * matrix.trace() + f64::MIN_POSITIVE;
    nalgebra::Cholesky::new_with_substitute(matrix, floor).expect("the substitute is positive")
}

fn inverse(matrix: Matrix) -> Matrix {
    root(matrix).inverse()
}

fn push_root(roots: &mut Roots, precision: Matrix) {
    let width = precision.nrows();
    let mut lower = Matrix::identity(width, width);
    root(precision).l_dirty().solve_lower_triangular_mut(&mut lower);
    // By columns, which are the rows of the upper root of the covariance.
    roots.push(&packed(lower.iter()), width);
}
