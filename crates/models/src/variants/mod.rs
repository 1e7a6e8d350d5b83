//! Headline and image variants: which of an item's forms gets the most clicks, and how to share its showings meanwhile.
//!
//! A variant's log click rate is its item's level plus a constant of its own. Traffic moves between variants while the
//! level fades, so totals would favour whichever was shown early. The level is therefore tracked as a random walk.
//! How far variants differ and how fast the level moves are unknown: each item is followed under sixteen hypotheses,
//! and the site learns how often each holds.

mod best;
mod comparison;
mod filter;
mod prior;
#[cfg(test)]
mod tests;
mod trial;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::bandits::index;
use crate::link::Score;
use crate::{Gamma, Tally};
use comparison::Comparison;
use prior::Prior;
pub use trial::MOST_VARIANTS;
use trial::Trial;

/// Traffic goes to the variant with the highest Gittins index, blurred by this share of its standard deviation. The blur
/// keeps close rivals running side by side, which alone tells a better variant from a better hour.
const SPREAD: f64 = 0.18;

/// The blur explores too, and the rivals are not sure ones, so the index looks only this share of the way ahead.
const HORIZON: f64 = 0.06;

/// Gives an item a click rate and a future before it has been shown.
const HEAD_START: Tally = Tally { clicks: 10.0, exposure: 500.0 };

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variants {
    trials: BTreeMap<u64, Trial>,
    prior: Prior,
}

impl Variants {
    /// A showing's exposure and its click may come in separate calls.
    pub fn observe(&mut self, item: u64, variant: u64, tally: Tally) {
        self.trials.entry(item).or_insert_with(Trial::new).observe(variant, tally);
    }

    /// Drops the items that are no longer listed, whose results go on shaping the prior.
    ///
    /// Call it every few minutes or more often: an item's level is taken to be steady from one call to the next.
    pub fn settle(&mut self, is_listed: impl Fn(u64) -> bool) {
        let mut changed = false;
        self.trials.retain(|&item, trial| {
            let stays = is_listed(item);
            if !stays || trial.period_is_full() {
                trial.close_period(&self.prior.weights);
                changed = true;
            }
            if !stays && trial.total().clicks > 0.0 {
                self.prior.remember(trial.likelihoods(), trial.total().exposure);
            }
            stays
        });
        if changed {
            self.prior.refit(&self.trials.values().map(Trial::likelihoods).collect::<Vec<_>>());
        }
    }

    /// For each of `variants`, which are distinct, the chance that it has the highest click rate among them.
    pub fn chances_of_being_best(&self, item: u64, variants: &[u64]) -> Vec<f64> {
        let mut chances = vec![0.0; variants.len()];
        for (weight, comparison) in self.trial(item).into_comparisons(variants, &self.prior.weights) {
            chances
                .iter_mut()
                .zip(best::chances(&comparison.scores()))
                .for_each(|(sum, chance)| *sum += weight * chance);
        }
        chances
    }

    /// The share of the item's next showings for each of `variants`, which are distinct. Shares sum to 1.
    ///
    /// `exposure_to_come` is the item's, over all variants. It is heeded only as far as other items' lives bear it out.
    pub fn shares(&self, item: u64, variants: &[u64], exposure_to_come: f64) -> Vec<f64> {
        let trial = self.trial(item);
        let so_far = trial.total() + HEAD_START;
        let (least, most) = self.prior.usual_exposure_to_come(so_far.exposure);
        let clicks_to_come = exposure_to_come.max(least).min(most) * so_far.clicks / so_far.exposure;
        let comparison = Comparison::of_mixture(&trial.into_comparisons(variants, &self.prior.weights));
        let priority = |(at, score): (usize, Score)| {
            let shape = comparison.learnable_variance(at).recip();
            let bonus = index(Gamma { shape, rate: shape }, HORIZON * clicks_to_come).ln();
            Score { mean: score.mean + 0.5 / shape + bonus, variance: score.variance * SPREAD * SPREAD }
        };
        best::chances(&comparison.scores().into_iter().enumerate().map(priority).collect::<Vec<_>>())
    }

    /// A copy, in which the open period can be read.
    fn trial(&self, item: u64) -> Trial {
        self.trials.get(&item).cloned().unwrap_or_else(Trial::new)
    }
}
