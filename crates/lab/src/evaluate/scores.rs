//! What a policy has earned on the rows so far.

use masthead_engine::keys::ItemKey;
use masthead_engine::rank::{Forecast, seeded};
use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::Estimator;
use super::estimate::{GROUPS, Ratio, Sums};
use super::log::{Log, Scope};
use super::periods::Periods;
use super::precision::Hits;
use super::rewards::Rewards;
use super::row::Row;
use super::visits::Visits;

/// What a policy would do for one visit. Slots count from 1.
pub trait Choice {
    fn chance(&self, item: ItemKey, slot: u8) -> f64;
    /// That the slate begins with these items.
    fn chance_of_top(&self, items: impl Iterator<Item = ItemKey>) -> f64;
    /// Tells the items that can be in a slot, with their chances. An item's may come in several parts.
    fn for_each_in(&self, slot: u8, tell: impl FnMut(ItemKey, f64));
}

/// There is none for a module that has no items yet.
impl Choice for Option<&Forecast<'_>> {
    #[inline]
    fn chance(&self, item: ItemKey, slot: u8) -> f64 {
        self.map_or(0.0, |forecast| forecast.chance(item, slot))
    }

    fn chance_of_top(&self, items: impl Iterator<Item = ItemKey>) -> f64 {
        self.map_or(0.0, |forecast| forecast.chance_of_top(items))
    }

    fn for_each_in(&self, slot: u8, tell: impl FnMut(ItemKey, f64)) {
        self.map_or((), |forecast| forecast.for_each_in(slot, tell))
    }
}

/// What to measure, and on which rows.
#[derive(Clone, Copy)]
pub struct Measures<'a> {
    pub scope: Scope<'a>,
    pub precision_at: &'a [u8],
    pub periods: Periods,
    /// For the estimators that need a model.
    pub rewards: Option<&'a Rewards>,
    /// Keeps each row's weight under this estimator, so that the results can be broken down.
    pub weights_under: Option<Estimator>,
    pub seed: u64,
}

pub struct Scores<'a> {
    measures: Measures<'a>,
    coins: Xoshiro256PlusPlus,
    pub totals: Totals,
    pub hits: Hits,
    pub weights: Vec<f32>,
}

/// All that the estimators need. Those of several parts of a log add up.
#[derive(Default, Serialize, Deserialize)]
pub struct Totals {
    /// Every row, weighted by the policy's chance over the propensity.
    pub weighted: Sums,
    /// The rows on which a draw from the policy agreed with the log, weighted by one over the propensity.
    kept: Sums,
    /// The sum of what the model expects of the policy.
    pub expected: f64,
    /// For each group, that less what it expects of the weighted rows.
    corrections: Vec<f64>,
}

impl<'a> Scores<'a> {
    pub fn new(measures: Measures<'a>) -> Scores<'a> {
        Scores {
            // Every policy tosses the same coins, which sharpens their comparison.
            coins: seeded(measures.seed, [u64::MAX]),
            totals: Totals { corrections: vec![0.0; measures.rewards.map_or(0, |_| GROUPS)], ..Totals::default() },
            hits: Hits::new(measures.precision_at, measures.periods),
            weights: Vec::new(),
            measures,
        }
    }

    /// Scores the last row of `slate`, whose others are those above it. Tells whether a draw from the policy agreed.
    #[inline]
    pub fn add(&mut self, log: &Log, visits: &Visits, slate: &[Row], choice: &impl Choice) -> bool {
        let row = &slate[slate.len() - 1];
        let item = log.listing(row).key;
        let chance = match log.is_joint {
            true => choice.chance_of_top(slate.iter().map(|row| log.listing(row).key)),
            false => choice.chance(item, row.slot),
        };
        let kept = self.coins.random::<f64>() < chance;
        if !self.measures.scope.has(row) {
            return kept;
        }
        let weight = f64::from(row.weight) / row.propensity;
        self.hits.add(row, |slot| choice.chance(item, slot));
        self.totals.weighted.add(row.group, chance * weight, row.value);
        if kept {
            self.totals.kept.add(row.group, weight, row.value);
        }
        if let Some(rewards) = self.measures.rewards {
            let (reward, mut expected) = (rewards.at(log, visits, row), 0.0);
            choice.for_each_in(row.slot, |other, chance| expected += chance * reward(other));
            self.totals.expected += f64::from(row.weight) * expected;
            self.totals.corrections[usize::from(row.group)] +=
                f64::from(row.weight) * expected - chance * weight * reward(item);
        }
        if let Some(estimator) = self.measures.weights_under {
            self.weights.push((weight * if estimator == Estimator::Replay { kept.into() } else { chance }) as f32);
        }
        kept
    }
}

impl Totals {
    pub fn merge(&mut self, other: &Totals) {
        self.weighted.merge(&other.weighted);
        self.kept.merge(&other.kept);
        self.expected += other.expected;
        self.corrections.iter_mut().zip(&other.corrections).for_each(|(own, more)| *own += more);
    }

    /// For `direct` it is that of `dr`, which says how far the model may be wrong.
    pub fn ratio<'s>(&'s self, estimator: Estimator, logged: &'s Sums) -> Ratio<'s> {
        match estimator {
            Estimator::Replay => Ratio::of(&self.kept),
            Estimator::Snips => Ratio::of(&self.weighted),
            Estimator::Ips => Ratio { rows: logged, ..Ratio::of(&self.weighted) },
            Estimator::Dr | Estimator::Direct => {
                Ratio { clicks: &self.weighted, rows: logged, corrections: &self.corrections }
            }
        }
    }
}
