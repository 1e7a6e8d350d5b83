//! Which listings are live, as time moves on.

use std::collections::BTreeSet;

use masthead_engine::Time;

use super::log::Log;
use super::row::Row;

/// A listing starts or ends.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub time: Time,
    pub starts: bool,
    pub module: u32,
    pub listing: u32,
}

pub struct Calendar<'a> {
    upcoming: &'a [Change],
    /// For each module.
    live: Vec<BTreeSet<u32>>,
}

impl<'a> Calendar<'a> {
    /// `changes` are in order of time.
    pub fn new(changes: &'a [Change], log: &Log) -> Calendar<'a> {
        Calendar { upcoming: changes, live: vec![BTreeSet::new(); log.modules.values.len()] }
    }

    /// Moves on to `now`, and returns what changed on the way.
    #[inline]
    pub fn advance(&mut self, now: Time) -> &'a [Change] {
        let due = self.upcoming.iter().take_while(|change| change.time <= now).count();
        let passed = self.upcoming.split_off(..due).expect("these were just counted");
        for change in passed {
            let live = &mut self.live[change.module as usize];
            if change.starts {
                live.insert(change.listing);
            } else {
                live.remove(&change.listing);
            }
        }
        passed
    }

    pub fn live(&self, module: u32) -> &BTreeSet<u32> {
        &self.live[module as usize]
    }

    /// Tells the listings that the row could have shown. Moves on to the row's time.
    pub fn for_each_choice(&mut self, log: &Log, row: &Row, tell: impl FnMut(u32)) {
        self.advance(row.time);
        match log.pool(row) {
            Some(pool) => pool.iter().copied().for_each(tell),
            None => self.live(log.listing(row).module).iter().copied().for_each(tell),
        }
    }

    /// The number of items that the row could have shown. Moves on to the row's time.
    pub fn pool_size(&mut self, log: &Log, row: &Row) -> usize {
        self.advance(row.time);
        log.pool(row).map_or_else(|| self.live(log.listing(row).module).len(), <[u32]>::len)
    }
}
