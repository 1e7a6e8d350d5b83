//! What the main bucket would do for a visitor, for judging a policy on a log.

use masthead_models::bandits::Slots;

use super::Ranker;
use super::lineup::Lineup;
use super::viewer::Viewer;
use crate::keys::{ItemKey, ModuleKey, UserKey};
use crate::users::Familiarity;
use crate::{Features, Time};

pub struct Forecast<'a> {
    lineup: &'a Lineup,
    viewer: &'a Viewer,
    eligible: Option<&'a [u16]>,
    slots: Slots<'a>,
}

impl Ranker {
    /// Lends a forecast of the first `count` slots, or none if there is no such module. This adds no interests.
    pub fn forecast<T>(
        &self,
        module: ModuleKey,
        (user, features): (Option<UserKey>, &Features),
        (candidates, count): (Option<&[ItemKey]>, usize),
        now: Time,
        read: impl FnOnce(Option<&Forecast<'_>>) -> T,
    ) -> T {
        let Some(board) = self.boards.get(&module) else { return read(None) };
        let (profile, viewer) = (self.profile(features), board.viewer(user, features, &self.basis.users, now));
        let eligible = candidates.map(|candidates| board.lineup.eligible(candidates));
        let (eligible, viewer) = (eligible.as_deref(), &viewer);
        let slots = board.slots(0, (&profile, viewer), count, eligible);
        read(Some(&Forecast { lineup: &board.lineup, viewer, eligible, slots }))
    }
}

impl Forecast<'_> {
    /// `slot` counts from 1. It is 0 for an item that is not eligible.
    pub fn chance(&self, item: ItemKey, slot: u8) -> f64 {
        self.eligible_index(item).map_or(0.0, |index| self.slots.chance(index, usize::from(slot) - 1))
    }

    /// The chance that a slate begins with these items, which are all different.
    pub fn chance_of_top(&self, items: impl Iterator<Item = ItemKey>) -> f64 {
        let mut above = self.slots.nothing_above();
        let next = |so_far: f64, (slot, item)| {
            let index = self.eligible_index(item).filter(|_| so_far > 0.0 && slot < self.slots.count())?;
            Some(so_far * self.slots.chance_given(index, &mut above))
        };
        items.enumerate().try_fold(1.0, next).unwrap_or(0.0)
    }

    /// Tells the items that can be in `slot`, with their chances. An item's may come in several parts.
    pub fn for_each_in(&self, slot: u8, mut tell: impl FnMut(ItemKey, f64)) {
        self.slots.for_each_in(usize::from(slot) - 1, |index, chance| tell(self.lineup.key(index), chance));
    }

    fn eligible_index(&self, item: ItemKey) -> Option<u16> {
        self.lineup.index(item).filter(|index| self.eligible.is_none_or(|all| all.contains(index)))
    }

    pub fn familiarity(&self, item: ItemKey) -> Familiarity {
        self.lineup.index(item).map(|index| self.viewer.familiarity(index)).unwrap_or_default()
    }
}
