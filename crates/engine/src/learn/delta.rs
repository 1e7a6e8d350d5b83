//! A partition's half of learning: visits and events in, counts that simply add up out.

use foldhash::HashMap;

use crate::Time;
use crate::keys::{BucketKey, ItemKey, ModuleKey};
use crate::record::{Action, Event, Spot, Visit};
use crate::report::Totals;

/// What some traffic adds. Deltas can be merged in any order and grouping, so threads and nodes combine alike.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Delta {
    pub(super) counts: HashMap<Cell, u64>,
    pub(super) totals: HashMap<(ModuleKey, BucketKey), Totals>,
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
            Action::Click { module, spot, newly_shown, earlier_clicks } => {
                self.add_showings(within(module), newly_shown.then_some(*spot));
                self.add_click(within(module), *spot, *earlier_clicks);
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

    pub fn add_click(&mut self, occasion: Occasion, spot: Spot, earlier_clicks: u8) {
        self.count(occasion, spot, Counted::Clicks);
        let totals = self.totals_of(occasion);
        totals.clicks += 1;
        totals.squared_clicks += 2 * u64::from(earlier_clicks) + 1;
    }

    pub fn merge(&mut self, other: Delta) {
        other.counts.into_iter().for_each(|(cell, count)| *self.counts.entry(cell).or_default() += count);
        other.totals.into_iter().for_each(|(key, totals)| *self.totals.entry(key).or_default() += totals);
    }

    fn count(&mut self, occasion: Occasion, Spot { slot, item }: Spot, counted: Counted) {
        let Occasion { module, bucket, visited, arrived } = occasion;
        let cell = Cell { arrived: arrived.second(), counted, module, visited: visited.second(), item, bucket, slot };
        *self.counts.entry(cell).or_default() += 1;
    }

    fn totals_of(&mut self, occasion: Occasion) -> &mut Totals {
        self.totals.entry((occasion.module, occasion.bucket)).or_default()
    }
}
