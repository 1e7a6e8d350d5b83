//! A distribution over slates that were composed one by one, as rules demand.

use rand::Rng;
use rand::seq::SliceRandom;
use smallvec::SmallVec;

/// A weighted list of slates, in each of which some slots may be shuffled among themselves.
///
/// Rules about what goes together do not depend on the order. So shuffling a few hands that cover the pool keeps the rules,
/// gives every item a chance of every slot, and leaves those chances a sum. Slots count from 0 here.
#[derive(Clone, Debug, Default)]
pub struct Hands {
    items: Vec<u16>,
    hands: Vec<Hand>,
}

#[derive(Clone, Copy, Debug)]
struct Hand {
    weight: f64,
    start: u32,
    length: u8,
    /// How many slots are shuffled, and a bit for each.
    loose: (u8, u128),
}

impl Hands {
    pub fn with_room(hands: usize, slots: usize) -> Hands {
        Hands { items: Vec::with_capacity(hands * slots), hands: Vec::with_capacity(hands) }
    }

    /// Lays `free` items around those that are `fixed`, which come in order of slot. A slate that is too short for
    /// one's slot has it last. Weights must be given afterwards, and sum to 1.
    #[inline]
    pub fn push(&mut self, free: &[u16], are_shuffled: bool, fixed: impl Iterator<Item = (usize, u16)>) {
        let (start, mut fixed, mut loose) = (self.items.len(), fixed.peekable(), 0);
        for &item in free {
            while let Some((_, item)) = fixed.next_if(|(slot, _)| *slot <= self.items.len() - start) {
                self.items.push(item);
            }
            loose |= u128::from(are_shuffled) << (self.items.len() - start);
            self.items.push(item);
        }
        self.items.extend(fixed.map(|(_, item)| item));
        let (length, loose) =
            ((self.items.len() - start) as u8, (if are_shuffled { free.len() as u8 } else { 0 }, loose));
        self.hands.push(Hand { weight: 1.0, start: start as u32, length, loose });
    }

    pub fn weigh(&mut self, weights: &[f64]) {
        self.hands.iter_mut().zip(weights).for_each(|(hand, &weight)| hand.weight = weight);
    }

    /// The hand on which `lot`, from 0 to 1, falls.
    pub fn pick(&self, mut lot: f64) -> usize {
        let is_reached = |hand: &Hand| {
            lot -= hand.weight;
            lot < 0.0
        };
        self.hands.iter().position(is_reached).unwrap_or(self.hands.len() - 1)
    }

    /// A slate of the hand at `at`.
    pub fn deal(&self, at: usize, rng: &mut impl Rng) -> SmallVec<u16, 16> {
        let hand = self.hands[at];
        let mut slate = SmallVec::<u16, 16>::from(self.items(hand));
        let slots = || (0..usize::from(hand.length)).filter(|&slot| hand.is_loose(slot));
        let mut loose: SmallVec<u16, 16> = slots().map(|slot| slate[slot]).collect();
        loose.shuffle(rng);
        slots().zip(loose).for_each(|(slot, item)| slate[slot] = item);
        slate
    }

    /// P(`item` in `slot`).
    pub fn chance(&self, item: u16, slot: usize) -> f64 {
        let mut chance = 0.0;
        for (at, _) in self.items.iter().enumerate().filter(|(_, other)| **other == item) {
            let hand = self.hands[self.hands.partition_point(|hand| hand.start as usize <= at) - 1];
            chance += hand.weight * hand.chance(at - hand.start as usize, slot, 0);
        }
        chance.min(1.0)
    }

    /// For each slot of a slate that can be drawn, P(its item, given the slots above).
    pub fn chances_given_above(&self, slate: &[u16]) -> SmallVec<f64, 16> {
        let mut weights: SmallVec<f64, 32> = self.hands.iter().map(|hand| hand.weight).collect();
        let step = |(slot, item): (usize, &u16)| {
            for (weight, &hand) in weights.iter_mut().zip(&self.hands).filter(|(weight, _)| **weight > 0.0) {
                let dealt = (hand.loose.1 & ((1 << slot) - 1)).count_ones() as u8;
                let place = self.items(hand).iter().position(|other| other == item);
                *weight *= place.map_or(0.0, |place| hand.chance(place, slot, dealt));
            }
            let chance: f64 = weights.iter().sum();
            weights.iter_mut().for_each(|weight| *weight /= chance);
            chance.min(1.0)
        };
        slate.iter().enumerate().map(step).collect()
    }

    /// Tells each item and slot that go together in some hand, with the chance that this hand gives them.
    pub fn for_each_chance(&self, mut tell: impl FnMut(u16, usize, f64)) {
        for &hand in &self.hands {
            for (place, &item) in self.items(hand).iter().enumerate() {
                let chance = hand.weight * hand.chance(place, place, 0);
                match hand.is_loose(place) {
                    true => (0..hand.length.into())
                        .filter(|&slot| hand.is_loose(slot))
                        .for_each(|slot| tell(item, slot, chance)),
                    false => tell(item, place, chance),
                }
            }
        }
    }

    fn items(&self, hand: Hand) -> &[u16] {
        &self.items[hand.start as usize..][..hand.length.into()]
    }
}

impl Hand {
    fn is_loose(self, slot: usize) -> bool {
        self.loose.1 >> slot & 1 == 1
    }

    /// That the item at `place` lands in `slot`, once `dealt` of the shuffled slots have gone to others.
    fn chance(self, place: usize, slot: usize, dealt: u8) -> f64 {
        match self.is_loose(place) {
            true if self.is_loose(slot) => f64::from(self.loose.0 - dealt).recip(),
            true => 0.0,
            false => f64::from(place == slot),
        }
    }
}
