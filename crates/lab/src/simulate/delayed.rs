//! Events on their way from readers to the site.

use std::collections::BTreeMap;

use masthead_engine::Time;

/// Gives back what it holds in order of time, and in the order of adding where times are equal.
#[derive(Debug)]
pub struct Delayed<T> {
    waiting: BTreeMap<(Time, u64), T>,
    added: u64,
}

impl<T> Default for Delayed<T> {
    fn default() -> Delayed<T> {
        Delayed { waiting: BTreeMap::new(), added: 0 }
    }
}

impl<T> Delayed<T> {
    pub fn add(&mut self, due: Time, event: T) {
        self.added += 1;
        self.waiting.insert((due, self.added), event);
    }

    /// The earliest event, if it is due by `now`.
    pub fn take(&mut self, now: Time) -> Option<(Time, T)> {
        let entry = self.waiting.first_entry().filter(|entry| entry.key().0 <= now)?;
        Some((entry.key().0, entry.remove()))
    }
}
