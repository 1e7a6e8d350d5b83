//! All that is learnt about one module.

use std::collections::BTreeMap;
use std::ops::Range;

use masthead_models::Tally;
use masthead_models::exposure::{Delay, SlotWeights};
use masthead_models::popularity::{Estimates, Model, Popularity, Standings};
use serde::{Deserialize, Serialize};

use super::bucket_test::BucketTest;
use super::delta::{Cell, Counted};
use super::tracking::Tracking;
use crate::catalog::Module;
use crate::config::Bucket;
use crate::keys::{BucketKey, ItemKey};
use crate::policy::{LearnFrom, Learning};
use crate::report::{Gap, Showings, Totals};
use crate::{Config, Policy, Time, limits};

/// The longest, in seconds, that exposure is held unsettled while it waits for any click at all.
const PATIENCE: i64 = 86_400;

/// A model and the traffic that teaches it. Policies that differ only in how they explore share one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    model: Model,
    source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Source {
    RandomBuckets,
    Bucket(BucketKey),
    All,
}

impl Subject {
    pub fn of(learning: &Learning, bucket: &Bucket) -> Subject {
        let source = match learning.learn_from {
            LearnFrom::Random => Source::RandomBuckets,
            LearnFrom::Own => Source::Bucket(bucket.key()),
            LearnFrom::All => Source::All,
        };
        Subject { model: learning.model, source }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModuleLearner {
    pub totals: BTreeMap<BucketKey, Totals>,
    pub test: BucketTest,
    pub item_totals: BTreeMap<ItemKey, Showings>,
    pub slot_weights: SlotWeights,
    pub deepest_slot: u8,
    pub delay: Delay,
    tracking: Tracking,
    random_buckets: Vec<BucketKey>,
    models: Vec<(Subject, Popularity)>,
}

impl Default for ModuleLearner {
    fn default() -> ModuleLearner {
        ModuleLearner {
            totals: BTreeMap::new(),
            test: BucketTest::default(),
            item_totals: BTreeMap::new(),
            slot_weights: SlotWeights::new(limits::SLOTS),
            deepest_slot: 0,
            delay: Delay::default(),
            tracking: Tracking::default(),
            random_buckets: Vec::new(),
            models: Vec::new(),
        }
    }
}

impl ModuleLearner {
    /// Keeps the models that `config` still uses, and starts the new ones from nothing.
    pub(super) fn configure(&mut self, module: &str, config: &Config, now: Time) {
        self.test.configure(module, config, now);
        let mut before = std::mem::take(&mut self.models);
        self.random_buckets.clear();
        for bucket in &config.buckets {
            match &config.policy_in(bucket, module).policy {
                Policy::Random => self.random_buckets.push(bucket.key()),
                Policy::Editorial => {}
                Policy::Learning(learning) => {
                    let subject = Subject::of(learning, bucket);
                    if self.models.iter().all(|(other, _)| *other != subject) {
                        let kept = before.extract_if(.., |(other, _)| *other == subject).next();
                        self.models.push(kept.unwrap_or_else(|| (subject, Popularity::new(subject.model))));
                    }
                }
            }
        }
    }

    pub(super) fn observe(&mut self, cell: &Cell, count: u64) {
        let slot = usize::from(cell.slot) - 1;
        let added = match cell.counted {
            Counted::Showings => Showings { showings: count, clicks: 0 },
            Counted::Clicks => Showings { showings: 0, clicks: count },
        };
        *self.item_totals.entry(cell.item).or_default() += added;
        if let Some(arm) = self.test.arm(cell.bucket, cell.visited) {
            *arm.slot(slot) += added;
        }
        let (showings, clicks) = (added.showings as f64, added.clicks as f64);
        self.deepest_slot = self.deepest_slot.max(cell.slot);
        if self.tracking.in_gap(cell.visited) {
            return;
        }
        // Discounting showings is the exact Poisson update; weighting clicks instead would overstate the evidence.
        let seen = Tally { clicks, exposure: showings * self.slot_weights.weights()[slot] };
        if cell.counted == Counted::Showings {
            self.tracking.observe_exposure(cell.item, cell.visited, seen.exposure);
        } else {
            if let Some(gap) = self.tracking.observe_clicks(cell.visited, cell.arrived, clicks, &self.delay) {
                self.add_gap(gap);
            }
            self.delay.observe(cell.arrived - cell.visited, clicks);
        }
        let random = self.random_buckets.contains(&cell.bucket);
        if random {
            self.slot_weights.observe(slot, showings, clicks);
        }
        for (subject, model) in &mut self.models {
            let teaches = match subject.source {
                Source::RandomBuckets => random,
                Source::Bucket(bucket) => bucket == cell.bucket,
                Source::All => true,
            };
            if teaches {
                model.observe(cell.item.0, cell.visited, seen);
            }
        }
    }

    pub(super) fn add_gap(&mut self, seconds: Range<i64>) {
        self.models.iter_mut().for_each(|(_, model)| model.discard(&seconds));
        self.tracking.add_gap(seconds);
    }

    /// The work done as each interval begins, at the second `now`.
    pub(super) fn settle(&mut self, now: i64, module: &Module) {
        self.tracking.settle(&self.delay);
        if let Some(since) = self.tracking.broken_since(&self.delay).filter(|&since| since < now - PATIENCE) {
            self.add_gap(since..now - PATIENCE);
        }
        let unsettled = self.tracking.silent_since().unwrap_or(now).clamp(now - PATIENCE, now - Delay::LONGEST);
        let known_until = self.known_until(now);
        for (_, model) in &mut self.models {
            model.settle(unsettled, known_until, &self.delay, standings(module));
        }
        self.item_totals.retain(|item, _| module.listings.contains_key(item));
        self.slot_weights.fit();
    }

    pub fn estimates(&self, now: Time, module: &Module) -> Vec<(Subject, Estimates)> {
        let known_until = self.known_until(now.second());
        let estimates = |model: &Popularity| model.estimates(known_until, &self.delay, standings(module));
        self.models.iter().map(|(subject, model)| (*subject, estimates(model))).collect()
    }

    /// The times whose visits lack their clicks. The last has no end if tracking is still broken.
    pub fn gaps(&self) -> Vec<Gap> {
        let closed = self.tracking.gaps().iter();
        let closed = closed.map(|gap| Gap { from: Time::from_second(gap.start), to: Some(Time::from_second(gap.end)) });
        closed.chain(self.broken_since().map(|from| Gap { from, to: None })).collect()
    }

    pub fn broken_since(&self) -> Option<Time> {
        self.tracking.broken_since(&self.delay).map(Time::from_second)
    }

    /// While tracking is broken, learning is frozen at the moment before it broke.
    fn known_until(&self, now: i64) -> i64 {
        self.tracking.broken_since(&self.delay).map_or(now, |since| since - 1)
    }
}

fn standings(module: &Module) -> impl Standings {
    |item| module.listings.get(&ItemKey(item)).map(|listing| module.standing(&listing.item))
}
