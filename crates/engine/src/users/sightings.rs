//! Which items a user has been shown, and has read.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::generations::Kept;
use crate::Span;
use crate::keys::ItemKey;

/// A user's latest so many items are remembered.
const MOST_ITEMS: usize = 256;
const READ: u8 = 0x80;
const LIKING_STEP: f32 = 1.0 / 64.0;

/// What a user had made of an item and its topics before a visit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Familiarity {
    /// How many times they were shown it, and in the top bit whether they clicked it.
    pub(crate) history: u8,
    liking: i8,
}

/// Oldest first. Each is an item's tag above a byte of history.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Sightings(SmallVec<u32, 4>);

impl Familiarity {
    /// With no liking. Up to 127, a history is that of so many showings and no click.
    pub(crate) fn after(history: u8) -> Familiarity {
        Familiarity { history, liking: 0 }
    }

    /// Up to 127.
    pub fn times(self) -> u8 {
        self.history & !READ
    }

    pub fn is_read(self) -> bool {
        self.history & READ != 0
    }

    /// How far their clicks on its topics were above their usual: 0.5 is half as many again.
    pub fn liking(self) -> f32 {
        f32::from(self.liking) * LIKING_STEP
    }

    pub(crate) fn with_liking(self, liking: f32) -> Familiarity {
        Familiarity { liking: (liking / LIKING_STEP) as i8, ..self }
    }

    /// Its times shown, whether it was read, and its liking, each without the others.
    pub(crate) fn parts(self) -> [Familiarity; 3] {
        let of_history = |history| Familiarity { history, liking: 0 };
        [of_history(self.times()), of_history(self.history & READ), Familiarity { history: 0, ..self }]
    }
}

/// 24 bits, so that with a full memory and a pool of 100, about one visit in 700 mistakes one item for another.
pub(crate) fn tag(item: ItemKey) -> u32 {
    item.0 as u32 >> 8
}

impl Sightings {
    /// Each item's tag and history.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u8)> {
        self.0.iter().map(|&entry| (entry >> 8, entry as u8))
    }

    pub fn add_showing(&mut self, item: ItemKey) {
        let entry = self.entry(item);
        *entry += u32::from(*entry as u8 & !READ < !READ);
    }

    pub fn add_click(&mut self, item: ItemKey) {
        *self.entry(item) |= u32::from(READ);
    }

    fn entry(&mut self, item: ItemKey) -> &mut u32 {
        let at = self.0.iter().rposition(|entry| entry >> 8 == tag(item)).unwrap_or_else(|| {
            self.0.drain(..(self.0.len() + 1).saturating_sub(MOST_ITEMS));
            self.0.push(tag(item) << 8);
            self.0.len() - 1
        });
        &mut self.0[at]
    }
}

impl Kept for Sightings {
    const GENERATION: Span = Span::days(7);

    fn heap(&self) -> usize {
        if self.0.spilled() { size_of::<u32>() * self.0.len().next_power_of_two() } else { 0 }
    }
}
