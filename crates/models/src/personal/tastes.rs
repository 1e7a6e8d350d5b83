//! Which visitors each item appeals to: a regression on their projections, which starts from the item's features.
//!
//! This is the talk's reduced-rank regression, with the projection and the prior's variances found online.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Change, DIMENSIONS, Pooling, Regression, Term, Vector, dot};
use crate::Tally;

/// The first guesses at a coefficient's variance: between items with the same features, and from one feature.
const VARIANCES: (f64, f64) = (0.004, 0.004);
/// What is left of an item's evidence after an interval: a half-life of three days.
const KEPT: f64 = 0.9992;
const MOST_SCORE: f32 = 4.0;
const SWEEPS: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tastes {
    pooling: Pooling,
    /// Those that have been shown.
    items: BTreeMap<u64, Box<Regression>>,
}

impl Default for Tastes {
    fn default() -> Tastes {
        Tastes { pooling: Pooling::new(DIMENSIONS, VARIANCES.0, VARIANCES.1), items: BTreeMap::new() }
    }
}

impl Tastes {
    pub fn enlist(&mut self, item: u64, terms: &[Term]) {
        self.pooling.enlist(item, terms);
    }

    pub fn coefficients(&self, item: u64) -> Vector {
        self.items.get(&item).map_or_else(|| expected(&self.pooling, item), |own| own.coefficients)
    }

    /// The logarithm of what a visitor multiplies an item's level by, from `x · w`, their knownness and `w · w`.
    ///
    /// The second term keeps its mean over visitors near 1. Without it, an item that divides readers would seem duller
    /// than it is to those of whom nothing is known.
    #[inline]
    pub fn score(product: f32, knownness: f32, squared_length: f32) -> f32 {
        (product - knownness * squared_length).clamp(-MOST_SCORE, MOST_SCORE)
    }

    #[inline]
    pub fn knownness(x: &Vector) -> f32 {
        0.5 * (dot(x, x) / DIMENSIONS as f32).min(1.0)
    }

    /// The exposure in `seen` is the clicks that the rest of the model foretold. Gives what this multiplies that by.
    #[inline]
    pub fn observe(&mut self, item: u64, x: &Vector, seen: Tally) -> f64 {
        let own = self.items.entry(item).or_insert_with(|| Regression::at(expected(&self.pooling, item)).into());
        let (product, length) = (dot(&own.coefficients, x), dot(&own.coefficients, &own.coefficients));
        let factor = f64::from(Tastes::score(product, Tastes::knownness(x), length).exp());
        if seen.exposure != 0.0 {
            own.observe_exposure(x, seen.exposure * factor);
        }
        if seen.clicks > 0.0 {
            own.observe_clicks(x, seen.clicks);
            own.solve(self.pooling.expected(item), SWEEPS);
        }
        factor
    }

    /// Call once `intervals` more have begun. Items teach each other, and those that are not listed go.
    pub fn settle(&mut self, intervals: i64, is_listed: impl Fn(u64) -> bool) {
        self.items.retain(|&item, _| is_listed(item));
        self.pooling.settle(intervals, is_listed);
        for item in self.pooling.items() {
            let own = self.items.get_mut(&item);
            let seen = own.filter(|own| own.clicks() > 0.0).map(|own| own.solve(self.pooling.expected(item), 0));
            self.pooling.update(item, seen.as_ref().map(|seen| &seen[..]));
            if let Some(own) = self.items.get_mut(&item) {
                own.forget(KEPT.powf(intervals as f64));
                own.solve(self.pooling.expected(item), SWEEPS);
            }
        }
    }

    pub fn rebase(&mut self, change: &Change) {
        self.pooling.rebase(&change.0);
        self.items.values_mut().for_each(|own| own.rebase(change));
    }
}

fn expected(pooling: &Pooling, item: u64) -> Vector {
    let expected = pooling.expected(item);
    std::array::from_fn(|at| expected.get(at).map_or(0.0, |normal| normal.mean as f32))
}
