//! A partition's half of learning: visits and events in, counts that simply add up out.

use foldhash::HashMap;
use masthead_models::lift::{Count, GROUPS};
use xxhash_rust::xxh3::xxh3_64;

use crate::Time;
use crate::keys::{BucketKey, ItemKey, ModuleKey, UserKey};
use crate::record::{Action, Event, Spot, Visit, VisitId};
use crate::report::Totals;

/// What some traffic adds. Deltas can be merged in any order and grouping, so threads and nodes combine alike.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Delta {
    pub(super) counts: HashMap<Cell, u64>,
    pub(super) totals: HashMap<(ModuleKey, BucketKey), Totals>,
    /// By the visit's second and its user's group, for bucket tests.
    pub(super) groups: HashMap<(ModuleKey, BucketKey, i64, u8), Count>,
}

/// The order of the fields is the order in which the reducer takes cells. Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Cell {
    pub arrived: i64,
    pub counted: Counted,
    pub module: ModuleKey,
    pub visited: i64,
    pub item: ItemKey,
    pub bucket: BucketKey,
    pub slot: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Counted {
    Showings,
    Clicks,
}

/// The visit and module that an observation belongs to, and when it became known.
#[derive(Clone, Copy, Debug)]
pub struct Occasion {
    pub module: ModuleKey,
    pub bucket: BucketKey,
    pub visited: Time,
    pub arrived: Time,
}

impl Delta {
    pub fn add_visit(&mut self, visit: &Visit) {
        for slate in &visit.slates {
            let time = visit.id.time;
            let occasion = Occasion { module: slate.module, bucket: visit.bucket, visited: time, arrived: time };
            self.totals_of(occasion).visits += 1;
            self.group_of(occasion, visit.user, visit.id).visits += 1;
            if !slate.wait_for_views {
                self.add_showings(occasion, slate.spots());
            }
        }
    }

    pub fn add_event(&mut self, event: &Event) {
        let within =
            |&module| Occasion { module, bucket: event.bucket, visited: event.visit.time, arrived: event.arrived };
        match &event.action {
            Action::View { module, newly_shown } => self.add_showings(within(module), newly_shown.iter().copied()),
            Action::Click { module, spot, newly_shown } => {
                self.add_showings(within(module), newly_shown.then_some(*spot));
                self.add_click(within(module), *spot);
                self.group_of(within(module), event.user, event.visit).clicks += 1;
            }
            Action::ClickOther { modules } => {
                modules.iter().for_each(|module| self.totals_of(within(module)).clicks_other += 1);
            }
            Action::Outcome { module, .. } => self.totals_of(within(module)).outcomes += 1,
        }
    }

    pub fn add_showings(&mut self, occasion: Occasion, spots: impl IntoIterator<Item = Spot>) {
        let mut showings = 0;
        for spot in spots {
            self.count(occasion, spot, Counted::Showings);
            showings += 1;
        }
        self.totals_of(occasion).showings += showings;
    }

    pub fn add_click(&mut self, occasion: Occasion, spot: Spot) {
        self.count(occasion, spot, Counted::Clicks);
        self.totals_of(occasion).clicks += 1;
    }

    pub fn merge(&mut self, other: Delta) {
        other.counts.into_iter().for_each(|(cell, count)| *self.counts.entry(cell).or_default() += count);
        other.totals.into_iter().for_each(|(key, totals)| *self.totals.entry(key).or_default() += totals);
        other.groups.into_iter().for_each(|(key, count)| *self.groups.entry(key).or_default() += count);
    }

    fn count(&mut self, occasion: Occasion, Spot { slot, item }: Spot, counted: Counted) {
        let Occasion { module, bucket, visited, arrived } = occasion;
        let cell = Cell { arrived: arrived.second(), counted, module, visited: visited.second(), item, bucket, slot };
        *self.counts.entry(cell).or_default() += 1;
    }

    /// An anonymous visit is a user of its own. Its number is hashed, as dealing visits out in turn would hide chance.
    fn group_of(&mut self, occasion: Occasion, user: Option<UserKey>, visit: VisitId) -> &mut Count {
        let hash = user.map_or_else(|| xxh3_64(&visit.number.to_le_bytes()), |user| user.0);
        let group = (hash % GROUPS as u64) as u8;
        self.groups.entry((occasion.module, occasion.bucket, occasion.visited.second(), group)).or_default()
    }

    fn totals_of(&mut self, occasion: Occasion) -> &mut Totals {
        self.totals.entry((occasion.module, occasion.bucket)).or_default()
    }
}
