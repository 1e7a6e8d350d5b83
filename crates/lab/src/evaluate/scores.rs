//! What a policy has earned on the rows so far.

use super::Estimator;
use super::estimate::{Ratio, Sums};
use super::log::Row;
use super::periods::Periods;
use super::precision::Hits;

/// What to measure besides the estimators' sums.
#[derive(Clone, Copy)]
pub struct Measures<'a> {
    pub precision_at: &'a [u8],
    pub periods: Periods,
    /// Keeps each row's weight under this estimator, so that the results can be broken down.
    pub weights_under: Option<Estimator>,
}

pub struct Scores {
    /// Every row, weighted by the policy's chance over the propensity.
    pub weighted: Sums,
    /// The rows on which a draw from the policy agreed with the log, weighted by one over the propensity.
    kept: Sums,
    pub hits: Hits,
    weights_under: Option<Estimator>,
    pub weights: Vec<f32>,
}

impl Scores {
    pub fn new(Measures { precision_at, periods, weights_under }: Measures<'_>, rows: usize) -> Scores {
        Scores {
            weighted: Sums::default(),
            kept: Sums::default(),
            hits: Hits::new(precision_at, periods),
            weights_under,
            weights: Vec::with_capacity(weights_under.map_or(0, |_| rows)),
        }
    }

    /// `chance` is the policy's of showing the row's item in its slot, and `chance_in` gives it for any slot.
    #[inline]
    pub fn add(&mut self, row: &Row, chance: f64, kept: bool, chance_in: impl Fn(u8) -> f64) {
        let weight = f64::from(row.weight) / row.propensity;
        self.hits.add(row, chance_in);
        self.weighted.add(row.group, chance * weight, row.click);
        if kept {
            self.kept.add(row.group, weight, row.click);
        }
        if let Some(estimator) = self.weights_under {
            self.weights.push((weight * if estimator == Estimator::Replay { kept.into() } else { chance }) as f32);
        }
    }

    pub fn ratio<'a>(&'a self, estimator: Estimator, logged: &'a Sums) -> Ratio<'a> {
        match estimator {
            Estimator::Replay => Ratio::of(&self.kept),
            Estimator::Ips => Ratio { clicks: &self.weighted, rows: logged },
            Estimator::Snips => Ratio::of(&self.weighted),
        }
    }
}
