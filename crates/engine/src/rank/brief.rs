//! One module's part in one visit: what it may show, and what is settled before any policy has a say.

use std::hash::{Hash, Hasher};

use rand::{Rng, RngExt};
use smallvec::SmallVec;

use super::board::Board;
use super::ruling::{Admission, Ruling};
use super::viewer::Viewer;
use super::{Ask, seeded};
use crate::installed::Profile;
use crate::keys::ItemKey;
use crate::record::{Chooser, Placement, Propensity, Slate};
use crate::{Features, Time};

pub(super) struct Brief<'a> {
    pub board: &'a Board,
    pub ruling: &'a Ruling,
    pub ask: Ask<'a>,
    pub viewer: Viewer,
    /// In the editors' order, with the fixed items. None for the whole pool.
    pub eligible: Option<Vec<u16>>,
    /// Each with its slot, counted from 0, in order of slot.
    pub fixed: SmallVec<(u8, u16, Chooser), 4>,
}

/// A slate as indices into the lineup.
pub(super) type Picks = SmallVec<(u16, Propensity), 8>;

impl<'a> Brief<'a> {
    pub fn new(
        board: &'a Board,
        ruling: &'a Ruling,
        ask: Ask<'a>,
        mut viewer: Viewer,
        features: &Features,
        now: Time,
    ) -> Self {
        ruling.refresh(&mut viewer);
        let Admission { eligible, pins } = ruling.admit(&board.lineup, &ask, &viewer, features, now);
        let fixed = pins.into_iter().map(|(slot, item)| (slot, item, Chooser::Pin)).collect();
        Brief { board, ruling, ask, viewer, eligible, fixed }
    }

    pub fn pool(&self) -> &[u16] {
        self.eligible.as_deref().unwrap_or(&self.board.lineup.all)
    }

    /// Whether its slate takes more than a policy's first choices among the eligible.
    pub fn needs_composing(&self) -> bool {
        self.ruling.composes() || !self.viewer.held.is_empty() || self.board.has_composed_policy()
    }

    /// The slots that are left to the policy, counted from 0.
    pub fn free_slots(&self) -> impl Iterator<Item = usize> {
        (0..self.ask.slots).filter(|&slot| self.fixed.iter().all(|(other, ..)| usize::from(*other) != slot))
    }

    /// Hashes all on which the slates of a bucket that ignores the visitor depend, under the board's own rules.
    pub fn fingerprint(&self, hasher: &mut impl Hasher) {
        let Ask { slots, candidates, related_to, .. } = self.ask;
        (self.board.seed, self.board.key, slots, candidates.is_some(), related_to, &self.eligible).hash(hasher);
        self.fixed.iter().for_each(|(slot, item, _)| (slot, item).hash(hasher));
        self.fixed.len().hash(hasher);
    }

    /// How far down a ranking its slate is likely to reach.
    pub fn depth(&self) -> usize {
        self.ask.slots - self.fixed.len() + if self.ruling.caps.room.is_empty() { 1 } else { 3 }
    }

    pub fn is_fixed(&self, item: u16) -> bool {
        self.fixed.iter().any(|(_, other, _)| *other == item)
    }

    /// How many more of each capped group the slate has room for, after the fixed items.
    pub fn room(&self) -> Vec<u8> {
        let mut room = self.ruling.caps.room.clone();
        for &group in self.fixed.iter().flat_map(|(_, item, _)| self.ruling.caps.groups_of(*item)) {
            room[group as usize] = room[group as usize].saturating_sub(1);
        }
        room
    }

    /// Settles the fixed items of modules that share a page: first the pins, in the order asked, and then what is held.
    pub fn fix_together(briefs: &mut [&mut Brief<'_>]) {
        if let [alone] = briefs {
            return alone.hold();
        }
        for at in 0..briefs.len() {
            Brief::claim_fixed(briefs, at);
        }
        for at in 0..briefs.len() {
            briefs[at].hold();
            Brief::claim_fixed(briefs, at);
        }
    }

    /// Takes the items that are fixed in the module at `at` away from all others.
    fn claim_fixed(briefs: &mut [&mut Brief<'_>], at: usize) {
        let claimed: SmallVec<ItemKey, 4> =
            briefs[at].fixed.iter().map(|&(_, item, _)| briefs[at].board.lineup.key(item)).collect();
        for (_, other) in briefs.iter_mut().enumerate().filter(|(other, _)| *other != at) {
            let lineup = &other.board.lineup;
            for lost in claimed.iter().filter_map(|&key| lineup.index(key)) {
                other.fixed.retain(|(_, item, _)| *item != lost);
                other.eligible.get_or_insert_with(|| lineup.all.clone()).retain(|item| *item != lost);
            }
        }
    }

    /// Keeps in its slot each item of the user's steady slate that the rules still allow there.
    fn hold(&mut self) {
        if self.viewer.held.is_empty() {
            return;
        }
        let held = std::mem::take(&mut self.viewer.held);
        for (slot, key) in held.into_iter().enumerate().filter(|_| !self.ruling.is_switched) {
            let Some(item) = self.board.lineup.index(key) else { continue };
            let (room, groups) = (self.room(), self.ruling.caps.groups_of(item));
            let fits =
                self.free_slots().any(|free| free == slot) && groups.iter().all(|&group| room[group as usize] > 0);
            if fits && !self.is_fixed(item) && self.pool().contains(&item) {
                self.fixed.push((slot as u8, item, Chooser::Hold));
            }
        }
        self.fixed.sort_unstable_by_key(|(slot, ..)| *slot);
    }

    /// The clicks that are expected of these picks, and of a random slate.
    pub fn appeal(&self, picks: &Picks, profile: &Profile) -> Option<(f64, f64)> {
        let rates = self.board.planner_of_click_rates()?.rates(profile, &self.viewer);
        let (rate, free) = (|item: u16| rates[usize::from(item)].mean(), self.pool().len() - self.fixed.len());
        let usual =
            self.pool().iter().filter(|&&item| !self.is_fixed(item)).map(|&item| rate(item) / free as f64).sum();
        let slots = picks.iter().enumerate().map(|(slot, &(item, _))| {
            let weight = self.board.slot_weight(slot);
            (weight * rate(item), weight * if self.is_fixed(item) { rate(item) } else { usual })
        });
        slots.reduce(|sum, slot| (sum.0 + slot.0, sum.1 + slot.1))
    }

    /// It takes the eligible items with it. `user_lot` is none for an anonymous visit.
    pub fn slate(&mut self, picks: &Picks, user_lot: Option<u64>, rng: &mut impl Rng) -> Slate {
        let Brief { board, ruling, viewer, fixed, .. } = &*self;
        let place = |&(index, propensity): &(u16, Propensity)| {
            let item = board.lineup.key(index);
            // A user's lot is the same at each visit, so their headline changes only as far as the shares do.
            let mut lot = || user_lot.map_or_else(|| rng.random(), |lot| seeded(lot, [item.0]).random());
            let by = fixed.iter().find(|(_, other, _)| *other == index).map_or(Chooser::Policy, |(.., by)| *by);
            Placement {
                item,
                variant: board.lineup.has_variants.then(|| board.variant(index, lot())).flatten(),
                familiarity: viewer.familiarity(index),
                chooser: if ruling.is_switched { Chooser::Switch } else { by },
                // Shares that sum to 1 can round to a little more.
                propensity: Some(Propensity { across_buckets: propensity.across_buckets.min(1.0), ..propensity }),
            }
        };
        let placements = picks.iter().map(place).collect();
        Slate {
            placements,
            module: self.board.key,
            wait_for_views: self.board.wait_for_views || self.ask.wait_for_views,
            past_clicks: self.viewer.past_clicks,
            slots: self.ask.slots as u8,
            appeal: None,
            pool: Some(self.board.lineup.pool.key),
            eligible: self.eligible.take(),
            candidates: self.ask.candidates.map(|candidates| self.board.lineup.eligible(candidates)),
        }
    }
}
