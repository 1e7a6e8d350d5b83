//! All that is learnt about one module.

use std::collections::BTreeMap;
use std::ops::Range;

use masthead_models::Tally;
use masthead_models::exposure::Delay;
use masthead_models::lift::Count;
use masthead_models::personal::Vector;
use masthead_models::popularity::INTERVAL;
use masthead_models::rivalry::Rivalry;
use serde::{Deserialize, Serialize};

use super::beliefs::ModuleBeliefs;
use super::bucket_test::{BucketTest, TestedBucket};
use super::course::Course;
use super::interpreter::{Interpreter, Showing};
use super::model::{Context, ModelLearner, Subject};
use super::note::Note;
use super::outcomes::{MOST_NAMES, OutcomeLearner};
use super::panel::Panel;
use super::tracking::Tracking;
use crate::catalog::Module;
use crate::installed::Models;
use crate::keys::{BucketKey, ItemKey, ModelKey};
use crate::record::{Chooser, Spot};
use crate::report::{Gap, Totals};
use crate::users::{Click, Users};
use crate::{Config, Policy, Time};

/// The longest, in seconds, that exposure is held unsettled while it waits for any click at all.
const PATIENCE: i64 = 86_400;
/// What is left of the traffic after an interval: a half-life of half a day, which smooths out the nights.
const TRAFFIC_KEPT: f64 = 0.9952;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModuleLearner {
    pub totals: BTreeMap<BucketKey, Totals>,
    pub test: BucketTest,
    pub courses: BTreeMap<ItemKey, Course>,
    pub interpreter: Interpreter,
    pub delay: Delay,
    pub outcomes: OutcomeLearner,
    pub rivalry: Rivalry,
    pub panel: Panel,
    tracking: Tracking,
    /// Recent visits as its clicks, and as its exposure the seconds that they took.
    traffic: Tally,
    /// The showings of those visits.
    recent_showings: f64,
    random_buckets: Vec<BucketKey>,
    pub(super) models: Vec<ModelLearner>,
}

impl ModuleLearner {
    /// Keeps the models that `config` still uses, starts the new ones from nothing, and tells all of the items.
    pub(super) fn configure(&mut self, module: &Module, config: &Config, installed: &Models, now: Time) {
        self.test.configure(&module.id, config, now);
        self.test.keep_segments_of(installed);
        self.outcomes.configure(config.shapings_in(&module.id).map(|(.., shaping)| &shaping.measure));
        let mut before = std::mem::take(&mut self.models);
        self.random_buckets.clear();
        for bucket in &config.buckets {
            match &config.policy_in(bucket, &module.id).policy {
                Policy::Random => self.random_buckets.push(bucket.key()),
                Policy::Editorial | Policy::Related => {}
                Policy::Learning(learning) => {
                    let subject = Subject::of(learning, bucket);
                    if self.models.iter().all(|other| other.subject != subject) {
                        let kept = before.extract_if(.., |other| other.subject == subject).next();
                        self.models.push(kept.unwrap_or_else(|| ModelLearner::new(subject, installed, now.second())));
                    }
                }
            }
        }
        self.models.iter_mut().for_each(|model| model.enlist(module, installed));
    }

    /// Moves the policies that use the model `key` to its new version. Any that was not warmed starts from nothing.
    pub(super) fn install(
        &mut self,
        key: ModelKey,
        module: &Module,
        installed: &Models,
        warmed: &[&ModelLearner],
        now: Time,
    ) {
        self.test.keep_segments_of(installed);
        for model in self.models.iter_mut().filter(|model| model.subject.uses(key)) {
            let cold = ModelLearner::new(model.subject, installed, now.second());
            model.adopt(warmed.iter().find(|other| other.subject == model.subject).map_or(&cold, |found| found));
            model.enlist(module, installed);
        }
    }

    /// A copy with only the policies that use the model `key`, to go through past traffic again.
    pub(super) fn only(&self, key: ModelKey) -> ModuleLearner {
        ModuleLearner {
            interpreter: self.interpreter.clone(),
            tracking: self.tracking.clone(),
            random_buckets: self.random_buckets.clone(),
            models: self.models.iter().filter(|model| model.subject.uses(key)).cloned().collect(),
            delay: Delay::none(),
            ..ModuleLearner::default()
        }
    }

    /// Makes ready for the traffic from `since`, with a new model.
    pub(super) fn start_over(&mut self, module: &Module, installed: &Models, since: Time) {
        self.tracking = self.tracking.gaps_alone();
        for model in &mut self.models {
            *model = ModelLearner::new(model.subject, installed, since.second());
            model.enlist(module, installed);
        }
    }

    pub(super) fn learns_from(&self, bucket: BucketKey) -> bool {
        self.models.iter().any(|model| model.subject.learns_from(bucket, self.random_buckets.contains(&bucket)))
    }

    /// `place` is the visitor's, in the site's projection.
    pub(super) fn take(
        &mut self,
        note: &Note<'_>,
        place: Option<Vector>,
        module: &Module,
        installed: &Models,
        users: &mut Users,
    ) {
        let (visited, random) = (note.visited.second(), self.random_buckets.contains(&note.bucket));
        self.count(note);
        self.panel.take(note, module);
        if self.tracking.in_gap(visited) {
            return;
        }
        // A slot that a rule filled is no part of the random bucket's experiment.
        let is_random = |spot: Spot| random && spot.chooser == Chooser::Policy;
        note.appeal.filter(|_| note.is_first).into_iter().for_each(|appeal| self.rivalry.observe_slate(appeal));
        note.click.and(note.appeal).into_iter().for_each(|appeal| self.rivalry.observe_click(appeal));
        for &spot in note.newly_shown {
            let so_far = || self.courses[&spot.item].totals;
            self.tracking.observe_exposure(spot.item, so_far, visited, self.interpreter.slot_weight(spot.slot));
            self.interpreter.observe_showing(note.showing(spot), is_random(spot));
        }
        for &spot in note.miscounted() {
            self.interpreter
                .observe_change(Showing { conduct: note.shown.1, ..note.showing(spot) }, note.showing(spot));
        }
        if let Some(spot) = note.click {
            if let Some(gap) = self.tracking.observe_clicks(visited, note.arrived.second(), 1.0, &self.delay) {
                self.add_gap(gap);
            }
            self.delay.observe(note.arrived.second() - visited, 1.0);
            self.interpreter.observe_click(note.showing(spot), is_random(spot));
        }
        let is_tracked = !self.tracking.is_known_broken();
        let context = Context { module, interpreter: &self.interpreter, delay: &self.delay, installed, is_tracked };
        for model in self.models.iter_mut().filter(|model| model.subject.learns_from(note.bucket, random)) {
            model.take(note, place, &context, users);
        }
    }

    pub(super) fn take_outcome(&mut self, click: &Click, name: &str, value: f64, arrived: Time) {
        self.totals.entry(click.bucket).or_default().outcomes += 1;
        let is_tested = self.outcomes.observe(click, name, value, arrived) && click.spot.chooser != Chooser::Switch;
        if let Some(TestedBucket { outcomes, .. }) =
            self.test.bucket(click.bucket, click.visit.time.second()).filter(|_| is_tested)
            && (outcomes.len() < 4 * MOST_NAMES || outcomes.contains_key(name))
        {
            let total = outcomes.entry(name.into()).or_default();
            *total = (*total + value).clamp(f64::MIN, f64::MAX);
        }
    }

    /// For items whose headlines have changed.
    pub(super) fn doubt(&mut self, items: &[ItemKey], now: Time) {
        self.models.iter_mut().for_each(|model| items.iter().for_each(|&item| model.doubt(item, now)));
    }

    fn count(&mut self, note: &Note<'_>) {
        let count = Count { visits: note.is_first.into(), clicks: note.click.is_some().into() };
        let totals = self.totals.entry(note.bucket).or_default();
        totals.visits += count.visits;
        totals.clicks += count.clicks;
        totals.showings += note.newly_shown.len() as u64;
        self.traffic.clicks += count.visits as f64;
        self.recent_showings += note.newly_shown.len() as f64;
        let mut own = note.visitor.zip(self.test.bucket(note.bucket, note.visited.second()));
        if let Some((visitor, own)) = own.as_mut().filter(|_| count != Count::default()) {
            own.add(*visitor, note.profile, note.visited, count);
        }
        for (spot, added) in note.counts() {
            let slot_weight = self.interpreter.slot_weight(spot.slot);
            self.courses.entry(spot.item).or_default().add(added, slot_weight, note.visited.second());
            own.iter_mut().for_each(|(_, own)| *own.slot(usize::from(spot.slot) - 1) += added);
        }
    }

    pub(super) fn add_gap(&mut self, seconds: Range<i64>) {
        self.models.iter_mut().for_each(|model| model.discard(&seconds));
        self.tracking.add_gap(seconds);
    }

    /// The work done once `intervals` more have begun, at the second `now`.
    pub(super) fn settle(&mut self, intervals: i64, now: i64, module: &Module, installed: &Models, users: &mut Users) {
        self.tracking.settle(&self.delay);
        if let Some(since) = self.tracking.broken_since(&self.delay).filter(|&since| since < now - PATIENCE) {
            self.add_gap(since..now - PATIENCE);
        }
        let unsettled = self.tracking.silent_since().unwrap_or(now).clamp(now - PATIENCE, now - Delay::LONGEST);
        let (times, is_tracked) = ((unsettled, self.known_until(now)), !self.tracking.is_known_broken());
        let context = Context { module, interpreter: &self.interpreter, delay: &self.delay, installed, is_tracked };
        self.models.iter_mut().for_each(|model| model.settle(intervals, times, &context, users));
        // The time before a module's first visit says nothing of its traffic.
        if self.traffic.clicks > 0.0 {
            let kept = TRAFFIC_KEPT.powf(intervals as f64);
            self.recent_showings *= kept;
            self.traffic = self.traffic * kept
                + Tally { clicks: 0.0, exposure: INTERVAL as f64 * (1.0 - kept) / (1.0 - TRAFFIC_KEPT) };
        }
        self.courses.retain(|item, _| module.listings.contains_key(item));
        self.interpreter.fit();
        self.panel.settle(intervals, Time::from_second(now));
        self.outcomes.settle(intervals, now, module);
    }

    pub fn beliefs(&self, now: Time, module: &Module, installed: &Models) -> ModuleBeliefs {
        let known_until = self.known_until(now.second());
        let beliefs = |model: &ModelLearner| model.beliefs(known_until, &self.delay, module, installed).into();
        let usual_slots = (self.recent_showings / self.traffic.clicks.max(1e-9)).round() as usize;
        ModuleBeliefs {
            models: self.models.iter().map(|model| (model.subject, beliefs(model))).collect(),
            visits_a_second: self.traffic.clicks
                / (self.traffic.exposure + 1.0 + now.second().rem_euclid(INTERVAL) as f64),
            median_delay_seconds: self.delay.seconds_for(0.5),
            slot_weights: self.interpreter.slot_weights().into(),
            usual_slots,
            panel: self.panel.clone(),
            values: self.outcomes.used.iter().filter_map(|(own, values)| Some((own.key(), values.clone()?))).collect(),
        }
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
        !(self.tracking.in_gap(visited) || silent && self.tracking.is_known_broken())
    }

    /// While tracking is broken, learning is frozen at the moment before it broke.
    fn known_until(&self, now: i64) -> i64 {
        self.tracking.broken_since(&self.delay).map_or(now, |since| since - 1)
    }
}
