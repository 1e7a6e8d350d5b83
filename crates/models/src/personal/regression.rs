//! Bayesian Poisson regression from sums that exposure and clicks add to apart.
//!
//! The likelihood is that of who clicked, given how many did. So no intercept is needed, and neither a wrong level nor
//! clicks that are still on their way can mislead it. Each exposure is linearised at the coefficients of its time.

use std::array;

use serde::{Deserialize, Serialize};

use super::{Change, DIMENSIONS, Normal, Vector, dot};
use crate::sparse::add_scaled;

type Sums = [f64; DIMENSIONS];
type Matrix = [Sums; DIMENSIONS];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Regression {
    pub coefficients: Vector,
    clicks: f64,
    clicked: Sums,
    /// The clicks that were expected, and the sums that they weight: of `x`, `x x'`, the score, and the score times `x`.
    expected: f64,
    shown: Sums,
    /// Only the lower triangle is whole.
    squares: Matrix,
    scores: f64,
    scored: Sums,
}

impl Regression {
    pub fn at(coefficients: Vector) -> Regression {
        Regression { coefficients, ..Regression::default() }
    }

    pub fn clicks(&self) -> f64 {
        self.clicks
    }

    /// `expected` is the clicks that the whole model foretold, at the present coefficients. It is negative to take back.
    #[inline]
    pub fn observe_exposure(&mut self, x: &Vector, expected: f64) {
        self.expected += expected;
        if x == &[0.0; DIMENSIONS] {
            return;
        }
        let (score, x) = (f64::from(dot(&self.coefficients, x)), x.map(f64::from));
        self.scores += expected * score;
        add_scaled(&mut self.shown, expected, &x);
        add_scaled(&mut self.scored, expected * score, &x);
        const HALF: usize = DIMENSIONS / 2;
        let (upper, lower) = self.squares.split_at_mut(HALF);
        upper.iter_mut().zip(&x).for_each(|(row, own)| add_scaled(&mut row[..HALF], expected * own, &x));
        lower.iter_mut().zip(&x[HALF..]).for_each(|(row, own)| add_scaled(row, expected * own, &x));
    }

    pub fn observe_clicks(&mut self, x: &Vector, clicks: f64) {
        self.clicks += clicks;
        add_scaled(&mut self.clicked, clicks, &x.map(f64::from));
    }

    /// Moves the coefficients toward the posterior mean by `sweeps` of Gauss-Seidel, and gives what the data alone
    /// say of each when the others are known. A prior of no variance fixes its coefficient.
    pub fn solve(&mut self, prior: &[Normal], sweeps: usize) -> [Normal; DIMENSIONS] {
        let (curvature, shift) = self.quadratic();
        let mut coefficients = self.coefficients.map(f64::from);
        let own_shift = |at: usize, coefficients: &Sums| {
            let pull: f64 = curvature[at].iter().zip(coefficients).map(|(entry, other)| entry * other).sum();
            shift[at] - pull + curvature[at][at] * coefficients[at]
        };
        for at in (0..sweeps).flat_map(|_| 0..prior.len()) {
            let Normal { mean, variance } = prior[at];
            let solved = (mean + variance * own_shift(at, &coefficients)) / (1.0 + variance * curvature[at][at]);
            coefficients[at] = solved.clamp(-MOST, MOST);
        }
        self.coefficients = coefficients.map(|coefficient| coefficient as f32);
        array::from_fn(|at| Normal::from_information(curvature[at][at], own_shift(at, &coefficients)))
    }

    /// Multiplies all the evidence by `kept`.
    pub fn forget(&mut self, kept: f64) {
        let vectors = [&mut self.clicked, &mut self.shown, &mut self.scored].into_iter().chain(&mut self.squares);
        let totals = [&mut self.clicks, &mut self.expected, &mut self.scores];
        vectors.flatten().chain(totals).for_each(|sum| *sum *= kept);
    }

    /// Carries what has been learnt over to new coordinates.
    pub fn rebase(&mut self, change: &Change) {
        self.coefficients = change.apply(&self.coefficients.map(f64::from)).map(|value| value as f32);
        [&mut self.clicked, &mut self.shown, &mut self.scored].into_iter().for_each(|sums| *sums = change.apply(sums));
        let half: Matrix = array::from_fn(|row| change.apply(&array::from_fn(|column| self.square(row, column))));
        self.squares = array::from_fn(|column| change.apply(&array::from_fn(|row| half[row][column])));
    }

    fn square(&self, row: usize, column: usize) -> f64 {
        self.squares[row.max(column)][row.min(column)]
    }

    /// The log-likelihood is about `shift · w - w' curvature w / 2`.
    fn quadratic(&self) -> (Matrix, Sums) {
        if self.expected <= 0.0 || self.clicks <= 0.0 {
            return Default::default();
        }
        let (mean, scale) = (self.shown.map(|sum| sum / self.expected), self.clicks / self.expected);
        let mut curvature: Matrix =
            array::from_fn(|row| array::from_fn(|at| scale * (self.square(row, at) - self.shown[row] * mean[at])));
        // Exposure that is taken back at other weights than it was added with can leave a variance below 0.
        (0..DIMENSIONS).for_each(|at| curvature[at][at] = curvature[at][at].max(0.0));
        let shift =
            |at: usize| self.clicked[at] - self.clicks * mean[at] + scale * (self.scored[at] - self.scores * mean[at]);
        (curvature, array::from_fn(shift))
    }
}

/// No coefficient goes past this, whatever the data.
const MOST: f64 = 5.0;

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn planted_coefficients_are_recovered_under_a_wrong_level_and_with_half_the_clicks_missing() {
        let (mut regression, mut rng) = (Regression::default(), Xoshiro256PlusPlus::seed_from_u64(1));
        let truth: Vector = array::from_fn(|at| [0.5, -0.4, 0.0, 0.2][at % 4]);
        for showing in 1..=400_000 {
            let shared = rng.random_range(-0.5..0.5);
            let x: Vector = array::from_fn(|_| shared + rng.random_range(-0.5..1.0));
            regression.observe_exposure(&x, 0.3 * f64::from(dot(&regression.coefficients, &x)).exp());
            if rng.random::<f32>() < 0.5 * 0.04 * dot(&truth, &x).exp() {
                regression.observe_clicks(&x, 1.0);
            }
            if showing % 1_000 == 0 {
                regression.solve(&[Normal { mean: 0.0, variance: 0.1 }; DIMENSIONS], 10);
            }
        }
        let found = regression.coefficients;
        assert!(found.iter().zip(truth).all(|(found, truth)| (found - truth).abs() < 0.07), "{found:?}");
    }
}
