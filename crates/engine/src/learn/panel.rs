//! Some of a module's latest visits, and how busy it is, for asking what other rules or prices would do.

use std::collections::VecDeque;
use std::sync::Arc;

use masthead_models::popularity::INTERVAL;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::note::Note;
use crate::catalog::Module;
use crate::keys::{ItemKey, PoolKey, UserKey};
use crate::record::{Slate, Spot};
use crate::{Features, Time};

const PANELISTS: usize = 256;
/// An item is a candidate while one of this many of the latest panelists' requests named it.
const CANDIDATE_LISTS: u8 = 16;
/// What is left of the traffic after an interval: a half-life of a quarter of an hour.
const KEPT: f64 = 0.8;
/// The slots of a module that has had no visit.
const USUAL_SLOTS: u8 = 4;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Panel {
    /// Oldest first.
    visitors: Arc<VecDeque<Arc<Panelist>>>,
    /// The latest request's first, and for each how many lists have come since it was in one.
    candidates: Arc<(Vec<ItemKey>, Vec<u8>)>,
    /// All that there have been.
    visits: u64,
    /// Recent slates, the items placed in them, and those of them that were shown.
    counts: [f64; 3],
    /// The seconds that those took, up to a time.
    seconds: Option<(f64, Time)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Panelist {
    pub user: Option<UserKey>,
    pub features: Features,
    pub slots: u8,
    pub had_candidates: bool,
    pub slate: SmallVec<Spot, 4>,
}

impl Panelist {
    pub fn stranger() -> Panelist {
        Panelist { slots: USUAL_SLOTS, ..Panelist::default() }
    }
}

impl Panel {
    pub fn is_empty(&self) -> bool {
        self.visitors.is_empty()
    }

    pub fn visitors(&self) -> impl Iterator<Item = &Panelist> {
        self.visitors.iter().map(|panelist| &**panelist)
    }

    /// What requests with candidates offer now.
    pub fn candidates(&self) -> &[ItemKey] {
        &self.candidates.0
    }

    /// In a module that waits for views, a slate counts as far as it was shown.
    pub fn slates_seen_an_hour(&self, now: Time) -> f64 {
        let [_, placed, shown] = self.counts;
        self.slates_an_hour(now) * if placed > 0.0 { shown / placed } else { 1.0 }
    }

    pub fn slates_an_hour(&self, now: Time) -> f64 {
        let (seconds, until) = self.seconds.unwrap_or_default();
        3_600.0 * self.counts[0] / (seconds + (now - until).as_seconds()).max(1.0)
    }

    pub(super) fn take(&mut self, note: &Note<'_>, module: &Module) {
        self.counts[2] += note.newly_shown.len() as f64;
        let Some(((slate, spots), features)) = note.placed.zip(note.features) else { return };
        self.seconds.get_or_insert((0.0, note.visited));
        self.counts[0] += 1.0;
        self.counts[1] += spots.len() as f64;
        self.visits += 1;
        // Renews the panel about every ten minutes, however busy the module. Taking turns could fall in with the traffic.
        let one_in = 1 + self.counts[0] as u64 / (2 * PANELISTS as u64);
        if xxh3_64(&self.visits.to_le_bytes()).is_multiple_of(one_in) {
            self.take_candidates(slate, module, note.visited);
            let (slots, had_candidates) = (slate.slots, slate.candidates.is_some());
            let panelist =
                Panelist { user: note.user, features: features.clone(), slots, had_candidates, slate: spots.into() };
            let visitors = Arc::make_mut(&mut self.visitors);
            visitors.drain(..(visitors.len() + 1).saturating_sub(PANELISTS));
            visitors.push_back(panelist.into());
        }
    }

    fn take_candidates(&mut self, slate: &Slate, module: &Module, visited: Time) {
        let Some(indices) = &slate.candidates else { return };
        let pool: Vec<_> = module.pool(visited).into_iter().map(|(key, _)| key).collect();
        // The items may have changed between the visit and its record.
        if slate.pool == Some(PoolKey::of(slate.module, pool.iter().copied())) {
            let latest = indices.iter().map(|&index| (pool[usize::from(index)], 0));
            let earlier = self.candidates.0.iter().zip(&self.candidates.1).map(|(&key, lists)| (key, lists + 1));
            let mut listed = foldhash::HashSet::default();
            let kept = latest.chain(earlier).filter(|&(key, lists)| lists < CANDIDATE_LISTS && listed.insert(key));
            self.candidates = Arc::new(kept.unzip());
        }
    }

    pub(super) fn forget(&mut self, user: UserKey) {
        Arc::make_mut(&mut self.visitors).retain(|panelist| panelist.user != Some(user));
    }

    /// Call once `intervals` more have begun.
    pub(super) fn settle(&mut self, intervals: i64, now: Time) {
        let (Some((seconds, until)), kept) = (self.seconds, KEPT.powf(intervals as f64)) else { return };
        let first = ((now - until).as_seconds() - ((intervals - 1) * INTERVAL) as f64).max(0.0);
        let idle = INTERVAL as f64 * (KEPT - kept) / (1.0 - KEPT);
        self.counts = self.counts.map(|count| count * kept);
        self.seconds = Some(((seconds + first) * kept + idle, now));
    }
}
