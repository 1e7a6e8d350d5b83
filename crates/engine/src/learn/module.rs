//! All that is learnt about one module.

use std::collections::BTreeMap;
use std::ops::Range;

use masthead_models::exposure::Delay;
use masthead_models::popularity::Standings;
use serde::{Deserialize, Serialize};

use super::bucket_test::BucketTest;
use super::delta::{Amendment, Occasion};
use super::interpreter::{Interpreter, Showing};
use super::model::{Beliefs, ModelLearner, Subject};
use super::tracking::Tracking;
use crate::catalog::Module;
use crate::installed::{Installed, Models};
use crate::keys::{BucketKey, ItemKey, ModelKey};
use crate::record::Spot;
use crate::report::{Gap, Showings, Totals};
use crate::{Config, Policy, Time};

/// The longest, in seconds, that exposure is held unsettled while it waits for any click at all.
const PATIENCE: i64 = 86_400;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModuleLearner {
    pub totals: BTreeMap<BucketKey, Totals>,
    pub test: BucketTest,
    pub item_totals: BTreeMap<ItemKey, Showings>,
    pub interpreter: Interpreter,
    pub delay: Delay,
    tracking: Tracking,
    random_buckets: Vec<BucketKey>,
    pub(super) models: Vec<ModelLearner>,
}

impl ModuleLearner {
    /// Keeps the models that `config` still uses, and starts the new ones from nothing.
    pub(super) fn configure(&mut self, module: &str, config: &Config, installed: &Models, now: Time) {
        self.test.configure(module, config, now);
        self.test.keep_segments_of(installed);
        let mut before = std::mem::take(&mut self.models);
        self.random_buckets.clear();
        for bucket in &config.buckets {
            match &config.policy_in(bucket, module).policy {
                Policy::Random => self.random_buckets.push(bucket.key()),
                Policy::Editorial => {}
                Policy::Learning(learning) => {
                    let subject = Subject::of(learning, bucket);
                    if self.models.iter().all(|other| other.subject != subject) {
                        let kept = before.extract_if(.., |other| other.subject == subject).next();
                        let segments = subject.segments.and_then(|key| installed.get(&key)).map(|model| &**model);
                        self.models.push(kept.unwrap_or_else(|| ModelLearner::new(subject, segments, now.second())));
                    }
                }
            }
        }
    }

    /// Moves the policies that use the model `key` to its new version. Any that was not warmed starts from nothing.
    pub(super) fn install(&mut self, key: ModelKey, installed: &Models, warmed: &[&ModelLearner], now: Time) {
        self.test.keep_segments_of(installed);
        for model in self.models.iter_mut().filter(|model| model.subject.segments == Some(key)) {
            let cold = ModelLearner::new(model.subject, Some(&installed[&key]), now.second());
            model.adopt(warmed.iter().find(|other| other.subject == model.subject).map_or(&cold, |found| found));
        }
    }

    /// A copy with only the policies that use the model `key`.
    pub(super) fn only(&self, key: ModelKey) -> ModuleLearner {
        ModuleLearner {
            interpreter: self.interpreter.clone(),
            tracking: self.tracking.clone(),
            delay: self.delay.clone(),
            random_buckets: self.random_buckets.clone(),
            models: self.models.iter().filter(|model| model.subject.segments == Some(key)).cloned().collect(),
            ..ModuleLearner::default()
        }
    }

    /// Makes ready to go through the traffic from `since` again, with a new model.
    pub(super) fn start_over(&mut self, installed: &Installed, since: Time) {
        self.tracking = self.tracking.gaps_alone();
        for model in &mut self.models {
            *model = ModelLearner::new(model.subject, Some(installed), since.second());
        }
    }

    pub(super) fn learns_from(&self, bucket: BucketKey) -> bool {
        self.models.iter().any(|model| model.subject.learns_from(bucket, self.random_buckets.contains(&bucket)))
    }

    pub(super) fn show(&mut self, at: &Occasion, spots: &[(Spot, u64)]) {
        for &(spot, count) in spots {
            self.count(at, spot, Showings { showings: count, clicks: 0 });
        }
        if self.tracking.in_gap(at.visited) {
            return;
        }
        let random = self.random_buckets.contains(&at.bucket);
        // The whole can take back what it learns while clicks are missing, and segments cannot.
        let by_segment = !self.tracking.is_known_broken();
        for &(spot, count) in spots {
            let count = count as f64;
            self.tracking.observe_exposure(
                spot.item,
                self.item_totals[&spot.item],
                at.visited,
                count * self.interpreter.slot_weight(spot.slot),
            );
            self.interpreter.observe_showings(at.showing(spot), count, random);
            for model in self.models.iter_mut().filter(|model| model.subject.learns_from(at.bucket, random)) {
                model.show(at, spot, count, &self.interpreter, by_segment);
            }
        }
    }

    pub(super) fn amend(&mut self, amendment: &Amendment) {
        let Amendment { occasion: at, before, shown, click } = amendment;
        click.iter().for_each(|&spot| self.count(at, spot, Showings { showings: 0, clicks: 1 }));
        if self.tracking.in_gap(at.visited) {
            return;
        }
        let random = self.random_buckets.contains(&at.bucket);
        for &spot in shown {
            self.interpreter.observe_change(Showing { conduct: *before, ..at.showing(spot) }, at.showing(spot));
        }
        if let Some(spot) = *click {
            if let Some(gap) = self.tracking.observe_clicks(at.visited, at.arrived, 1.0, &self.delay) {
                self.add_gap(gap);
            }
            self.delay.observe(at.arrived - at.visited, 1.0);
            self.interpreter.observe_click(at.showing(spot), random);
        }
        for model in self.models.iter_mut().filter(|model| model.subject.learns_from(at.bucket, random)) {
            model.amend(amendment, &self.interpreter);
        }
    }

    fn count(&mut self, at: &Occasion, spot: Spot, added: Showings) {
        *self.item_totals.entry(spot.item).or_default() += added;
        if let Some(arm) = self.test.arm(at.bucket, at.visited) {
            *arm.slot(usize::from(spot.slot) - 1) += added;
        }
    }

    pub(super) fn add_gap(&mut self, seconds: Range<i64>) {
        self.models.iter_mut().for_each(|model| model.discard(&seconds));
        self.tracking.add_gap(seconds);
    }

    /// The work done once `intervals` more have begun, at the second `now`.
    pub(super) fn settle(&mut self, intervals: i64, now: i64, module: &Module) {
        self.tracking.settle(&self.delay);
        if let Some(since) = self.tracking.broken_since(&self.delay).filter(|&since| since < now - PATIENCE) {
            self.add_gap(since..now - PATIENCE);
        }
        let unsettled = self.tracking.silent_since().unwrap_or(now).clamp(now - PATIENCE, now - Delay::LONGEST);
        let known_until = self.known_until(now);
        for model in &mut self.models {
            model.settle(intervals, unsettled, known_until, &self.delay, standings(module));
        }
        self.item_totals.retain(|item, _| module.listings.contains_key(item));
        self.interpreter.fit();
    }

    pub fn beliefs(&self, now: Time, module: &Module) -> Vec<(Subject, Beliefs)> {
        let known_until = self.known_until(now.second());
        let beliefs =
            |model: &ModelLearner| (model.subject, model.beliefs(known_until, &self.delay, standings(module)));
        self.models.iter().map(beliefs).collect()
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

    pub(super) fn is_tracked(&self, visited: i64) -> bool {
        let silent = self.tracking.silent_since().is_some_and(|since| since <= visited);
        !self.tracking.in_gap(visited) && !(silent && self.tracking.is_known_broken())
    }

    /// While tracking is broken, learning is frozen at the moment before it broke.
    fn known_until(&self, now: i64) -> i64 {
        self.tracking.broken_since(&self.delay).map_or(now, |since| since - 1)
    }
}

fn standings(module: &Module) -> impl Standings {
    |item| module.listings.get(&ItemKey(item)).map(|listing| module.standing(&listing.item))
}
