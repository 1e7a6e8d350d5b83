//! Some of a module's latest visits, and how busy it is, for asking what other rules or prices would do.

use std::collections::VecDeque;
use std::sync::Arc;

use masthead_models::popularity::INTERVAL;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::note::Note;
use crate::keys::UserKey;
use crate::record::Spot;
use crate::{Features, Time};

const PANELISTS: usize = 256;
/// What is left of the traffic after an interval: a half-life of a quarter of an hour.
const KEPT: f64 = 0.8;
/// The slots of a module that has had no visit.
const USUAL_SLOTS: u8 = 4;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Panel {
    /// Oldest first.
    visitors: Arc<VecDeque<Arc<Panelist>>>,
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
    pub slate: SmallVec<[Spot; 4]>,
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

    /// In a module that waits for views, a slate counts as far as it was shown.
    pub fn slates_seen_an_hour(&self, now: Time) -> f64 {
        let ([slates, placed, shown], (seconds, until)) = (self.counts, self.seconds.unwrap_or_default());
        let seen = if placed > 0.0 { shown / placed } else { 1.0 };
        3_600.0 * slates * seen / (seconds + (now - until).as_seconds()).max(1.0)
    }

    pub(super) fn take(&mut self, note: &Note<'_>) {
        self.counts[2] += note.newly_shown.len() as f64;
        let Some(((slots, slate), features)) = note.placed.zip(note.features) else { return };
        self.seconds.get_or_insert((0.0, note.visited));
        self.counts[0] += 1.0;
        self.counts[1] += slate.len() as f64;
        self.visits += 1;
        // Renews the panel about every ten minutes, however busy the module. Taking turns could fall in with the traffic.
        let one_in = 1 + self.counts[0] as u64 / (2 * PANELISTS as u64);
        if xxh3_64(&self.visits.to_le_bytes()).is_multiple_of(one_in) {
            let visitors = Arc::make_mut(&mut self.visitors);
            visitors.drain(..(visitors.len() + 1).saturating_sub(PANELISTS));
            visitors
                .push_back(Panelist { user: note.user, features: features.clone(), slots, slate: slate.into() }.into());
        }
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
