//! The buckets' results since they last changed.
//!
//! Totals from under other shares or policies would mix unlike times, and could show a lift where there is none.

use std::collections::BTreeMap;

use masthead_models::lift::{Count, GROUPS, Sample};
use serde::{Deserialize, Serialize};

use crate::installed::{Models, Profile, SegmentKey};
use crate::keys::BucketKey;
use crate::report::Showings;
use crate::{Config, Policy, Span, Time};

const HOUR: Span = Span::hours(1);
const HOURS_KEPT: usize = 14 * 24;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct BucketTest {
    pub since: Time,
    /// In the config's order.
    pub tested: Vec<TestedBucket>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TestedBucket {
    bucket: BucketKey,
    share: f64,
    pub policy: Policy,
    pub sample: Sample,
    /// From the top slot down.
    pub slots: Vec<Showings>,
    /// The total of each outcome, by name.
    pub outcomes: BTreeMap<String, f64>,
    /// By the start of the visit's hour.
    pub hours: BTreeMap<Time, Count>,
    /// Since each model was last swapped.
    pub segments: BTreeMap<SegmentKey, Sample>,
}

impl BucketTest {
    /// Starts again at `now`, unless `config` serves the module just as before.
    pub fn configure(&mut self, module: &str, config: &Config, now: Time) {
        let settings =
            config.buckets.iter().map(|bucket| (bucket.key(), bucket.share, config.policy_in(bucket, module).policy));
        if !settings.clone().eq(self.tested.iter().map(|own| (own.bucket, own.share, own.policy))) {
            let own = |(bucket, share, policy)| TestedBucket {
                bucket,
                share,
                policy,
                sample: Sample::default(),
                slots: Vec::new(),
                outcomes: BTreeMap::new(),
                hours: BTreeMap::new(),
                segments: BTreeMap::new(),
            };
            *self = BucketTest { since: now, tested: settings.map(own).collect() };
        }
    }

    /// Forgets the segments of models that have been swapped out.
    pub fn keep_segments_of(&mut self, installed: &Models) {
        let is_current = |key: &SegmentKey| installed.get(&key.model).is_some_and(|model| model.version == key.version);
        self.tested.iter_mut().for_each(|own| own.segments.retain(|key, _| is_current(key)));
    }

    /// `visited` is in seconds. A click for a visit from before the test is no part of it.
    pub fn bucket(&mut self, bucket: BucketKey, visited: i64) -> Option<&mut TestedBucket> {
        self.tested.iter_mut().find(|own| own.bucket == bucket).filter(|_| visited >= self.since.second())
    }

    /// The buckets, by their places in the config, whose visits are not the share that they were given.
    pub fn skewed(&self) -> Vec<usize> {
        let all: Sample = self.tested.iter().map(|own| &own.sample).sum();
        (0..self.tested.len()).filter(|&at| self.tested[at].sample.is_skewed(self.tested[at].share, &all)).collect()
    }
}

impl TestedBucket {
    /// `visitor` is a hash.
    pub fn add(&mut self, visitor: u64, profile: &Profile, visited: Time, count: Count) {
        let group = (visitor % GROUPS as u64) as usize;
        self.sample.add(group, count);
        profile.segments().iter().for_each(|&segment| self.segments.entry(segment).or_default().add(group, count));
        *self.hours.entry(visited.floor(HOUR)).or_default() += count;
        if self.hours.len() > HOURS_KEPT {
            self.hours.pop_first();
        }
    }

    /// `slot` counts from 0.
    pub fn slot(&mut self, slot: usize) -> &mut Showings {
        self.slots.resize(self.slots.len().max(slot + 1), Showings::default());
        &mut self.slots[slot]
    }
}
