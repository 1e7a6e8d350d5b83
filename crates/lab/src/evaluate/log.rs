//! A log in order of time: in memory if it fits, and otherwise on disk, a stretch at a time.

use std::borrow::Cow;
use std::io;
use std::ops::Deref;

use masthead_engine::policy::LearnFrom;
use masthead_engine::{Policy, Time};
use masthead_tables::{Foreign, ImpressionColumns};

use super::row::{Names, Row};
use super::stretch::{Shelf, Stretch};

pub struct Log {
    pub names: Names,
    pub columns: ImpressionColumns,
    pub foreign: Option<Foreign>,
    pub is_open_bandit: bool,
    pub has_propensities: bool,
    /// Each propensity is that of the row's item together with all those above it, as the log knows no other.
    pub is_joint: bool,
    /// The outcome that takes the place of clicks.
    pub outcome: Option<String>,
    pub len: usize,
    /// The times of the first row and the last.
    pub span: [Time; 2],
    pub deepest_slot: u8,
    pub stretches: Stretches,
}

/// None is empty, and none parts an instant.
pub enum Stretches {
    Held(Stretch),
    Shelved(Shelf),
}

/// The rows that are scored. The others only teach.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub from: Time,
    /// All, if it is empty.
    pub slots: &'a [u8],
}

impl Scope<'_> {
    #[inline]
    pub fn has(&self, row: &Row) -> bool {
        row.time >= self.from && (self.slots.is_empty() || self.slots.contains(&row.slot))
    }
}

impl Deref for Log {
    type Target = Names;
    fn deref(&self) -> &Names {
        &self.names
    }
}

impl Log {
    pub fn stretches(&self) -> impl Iterator<Item = Cow<'_, Stretch>> {
        (0..self.stretch_count()).map(|index| match &self.stretches {
            Stretches::Held(stretch) => Cow::Borrowed(stretch),
            Stretches::Shelved(shelf) => Cow::Owned(shelf.get(index)),
        })
    }

    pub fn for_each_row(&self, mut visit: impl FnMut(&Row)) {
        match &self.stretches {
            Stretches::Held(stretch) => stretch.rows.iter().for_each(visit),
            Stretches::Shelved(shelf) => {
                (0..shelf.len()).for_each(|index| shelf.rows(index).iter().for_each(&mut visit))
            }
        }
    }

    /// # Panics
    /// If it was not read to be held in memory.
    pub fn held(&self) -> &Stretch {
        let Stretches::Held(stretch) = &self.stretches else { panic!("the log is on disk") };
        stretch
    }

    /// Changes each stretch in turn. `change` is also lent the log, without its rows.
    pub fn amend(&mut self, mut change: impl FnMut(&Log, &mut Stretch)) -> io::Result<()> {
        self.stretches = match std::mem::replace(&mut self.stretches, Stretches::Held(Stretch::default())) {
            Stretches::Held(mut stretch) => {
                change(self, &mut stretch);
                Stretches::Held(stretch)
            }
            Stretches::Shelved(before) => {
                let mut after = Shelf::new()?;
                for mut stretch in (0..before.len()).map(|index| before.get(index)) {
                    change(self, &mut stretch);
                    after.push(&stretch)?;
                }
                Stretches::Shelved(after)
            }
        };
        Ok(())
    }

    /// A site that ran several buckets could have run one more, and a policy that learns from all would see them all.
    pub fn is_shared_with(&self, policy: Policy) -> bool {
        self.buckets.values.len() > 1
            && matches!(policy, Policy::Learning(learning) if learning.learn_from == LearnFrom::All)
    }

    fn stretch_count(&self) -> usize {
        if let Stretches::Shelved(shelf) = &self.stretches { shelf.len() } else { 1 }
    }
}
