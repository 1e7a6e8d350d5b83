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
        let index = self.lineup.index(item).filter(|index| self.eligible.is_none_or(|all| all.contains(index)));
        index.map_or(0.0, |index| self.slots.chance(index, usize::from(slot) - 1))
    }

    pub fn familiarity(&self, item: ItemKey) -> Familiarity {
        self.lineup.index(item).map(|index| self.viewer.familiarity(index)).unwrap_or_default()
    }
}
