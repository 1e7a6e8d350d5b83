//! A distribution over slates whose propensities have a closed form.

use std::borrow::Cow;

use rand::{Rng, RngExt};

/// A mixture of a few equally likely orders of the items and, with some share, a uniformly random order.
///
/// Items are indices. Thompson sampling's own propensities are intractable, but those of its drawn orders are counts.
#[derive(Clone, Debug)]
pub struct Orderings {
    items: usize,
    /// One order after another.
    orders: Vec<u16>,
    uniform_share: f64,
}

impl Orderings {
    /// The most orders in a mixture: one bit of a word for each.
    pub const MOST_DRAWS: usize = 64;

    pub fn uniform(items: usize) -> Orderings {
        Orderings { items, orders: Vec::new(), uniform_share: 1.0 }
    }

    /// Always the items' own order.
    pub fn in_order(items: usize) -> Orderings {
        Orderings { items, orders: (0..items as u16).collect(), uniform_share: 0.0 }
    }

    pub(super) fn new(items: usize, orders: Vec<u16>, uniform_share: f64) -> Orderings {
        Orderings { items, orders, uniform_share }
    }

    /// The distribution over the first `count` slots.
    pub fn slots(&self, count: usize) -> Slots<'_> {
        Slots {
            orders: Cow::Borrowed(&self.orders),
            stride: self.items.max(1),
            count: count.min(self.items),
            eligible: None,
            choices: self.items,
            uniform_share: self.uniform_share,
        }
    }

    /// The distribution over the first `count` slots once items outside `eligible`, a list without repeats, are struck out.
    pub fn slots_among<'a>(&self, count: usize, eligible: &'a [u16]) -> Slots<'a> {
        let count = count.min(eligible.len());
        let mut allowed = vec![false; self.items];
        eligible.iter().for_each(|&item| allowed[usize::from(item)] = true);
        let orders = self
            .orders
            .chunks_exact(self.items.max(1))
            .flat_map(|order| order.iter().copied().filter(|&item| allowed[usize::from(item)]).take(count))
            .collect();
        Slots {
            orders: Cow::Owned(orders),
            stride: count.max(1),
            count,
            eligible: Some(eligible),
            choices: eligible.len(),
            uniform_share: self.uniform_share,
        }
    }
}

/// A distribution over the slates of one request. Slots count from 0 here.
pub struct Slots<'a> {
    orders: Cow<'a, [u16]>,
    stride: usize,
    count: usize,
    eligible: Option<&'a [u16]>,
    choices: usize,
    uniform_share: f64,
}

/// What the slots filled so far reveal about which part of the mixture is being served.
pub struct Above {
    slot: usize,
    /// A bit for each order that agrees with them.
    agreeing: u64,
    uniform_share: f64,
}

impl<'a> Slots<'a> {
    /// Always the first `count` of `order`.
    pub fn in_order(count: usize, order: &'a [u16]) -> Slots<'a> {
        Slots {
            orders: Cow::Borrowed(order),
            stride: order.len().max(1),
            count: count.min(order.len()),
            eligible: Some(order),
            choices: order.len(),
            uniform_share: 0.0,
        }
    }

    /// `orders` holds only the first `count` items of each order, out of `choices`.
    pub(super) fn of_tops(
        orders: Vec<u16>,
        count: usize,
        eligible: Option<&'a [u16]>,
        choices: usize,
        uniform_share: f64,
    ) -> Slots<'a> {
        Slots { orders: Cow::Owned(orders), stride: count.max(1), count, eligible, choices, uniform_share }
    }

    /// How many slots a slate fills.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Draws a slate and hands its items to `place`, from the top.
    pub fn sample(&self, rng: &mut impl Rng, mut place: impl FnMut(u16)) {
        if self.count == 0 {
            return;
        }
        if rng.random_bool(self.uniform_share) {
            for choice in rand::seq::index::sample(rng, self.choices, self.count) {
                place(self.eligible.map_or(choice as u16, |eligible| eligible[choice]));
            }
        } else {
            let start = rng.random_range(0..self.draws()) * self.stride;
            self.orders[start..start + self.count].iter().copied().for_each(place);
        }
    }

    /// P(`item` in `slot`), for an eligible item.
    pub fn chance(&self, item: u16, slot: usize) -> f64 {
        if slot >= self.count {
            return 0.0;
        }
        let holding = f64::from(self.orders_with(item, slot).count_ones());
        self.uniform_share / self.choices as f64 + (1.0 - self.uniform_share) * holding / self.draws().max(1) as f64
    }

    /// Tells the items that can be in `slot`, with their chances. An item's may come in several parts.
    pub fn for_each_in(&self, slot: usize, mut tell: impl FnMut(u16, f64)) {
        if slot < self.count && self.uniform_share > 0.0 {
            let chance = self.uniform_share / self.choices as f64;
            (0..self.choices).for_each(|at| tell(self.eligible.map_or(at as u16, |eligible| eligible[at]), chance));
        }
        if slot < self.count && self.uniform_share < 1.0 {
            let chance = (1.0 - self.uniform_share) / self.draws().max(1) as f64;
            self.orders.chunks_exact(self.stride).for_each(|order| tell(order[slot], chance));
        }
    }

    /// The state in which to ask [`Slots::chance_given`] about the top slot.
    pub fn nothing_above(&self) -> Above {
        let agreeing = u64::MAX.checked_shr(64 - self.draws() as u32).unwrap_or(0);
        Above { slot: 0, agreeing, uniform_share: self.uniform_share }
    }

    /// P(`item` in the next slot, given the slots above), for a slate that can be drawn. Moves `above` down a slot.
    pub fn chance_given(&self, item: u16, above: &mut Above) -> f64 {
        let agreeing = above.agreeing & self.orders_with(item, above.slot);
        let by_uniform = above.uniform_share / (self.choices - above.slot) as f64;
        let share = f64::from(agreeing.count_ones()) / f64::from(above.agreeing.count_ones().max(1));
        let chance = by_uniform + (1.0 - above.uniform_share) * share;
        *above = Above { slot: above.slot + 1, agreeing, uniform_share: by_uniform / chance };
        chance
    }

    fn draws(&self) -> usize {
        self.orders.len() / self.stride
    }

    fn orders_with(&self, item: u16, slot: usize) -> u64 {
        self.orders.chunks_exact(self.stride).fold(0, |bits, order| bits << 1 | u64::from(order[slot] == item))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use rand::SeedableRng;
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn both_propensities_match_the_frequencies_of_sampled_slates() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let mixture = crate::bandits::Scores::new(5, 6, |_, _| rng.random()).with_uniform_share(0.3).orderings();
        let (uniform, eligible) = (Orderings::uniform(5), [4, 0, 3, 1]);
        for slots in [mixture.slots(3), mixture.slots_among(3, &eligible), uniform.slots_among(9, &eligible)] {
            let mut frequencies = HashMap::<Vec<u16>, f64>::new();
            for _ in 0..200_000 {
                let mut slate = Vec::new();
                slots.sample(&mut rng, |item| slate.push(item));
                *frequencies.entry(slate).or_default() += 1.0 / 200_000.0;
            }
            for (slate, frequency) in &frequencies {
                let mut above = slots.nothing_above();
                let whole: f64 = slate.iter().map(|&item| slots.chance_given(item, &mut above)).product();
                assert!((whole - frequency).abs() < 0.004, "{slate:?}: {whole} against {frequency}");
                for (slot, &item) in slate.iter().enumerate() {
                    let seen: f64 = frequencies.iter().filter(|(other, _)| other[slot] == item).map(|(_, f)| f).sum();
                    assert!((slots.chance(item, slot) - seen).abs() < 0.004);
                }
            }
        }
    }

    #[test]
    fn the_longest_slate_of_the_largest_pool_has_positive_propensities() {
        let mixture = Orderings::new(10_000, (0..10_000).collect(), 0.5);
        let slots = mixture.slots(100);
        let mut above = slots.nothing_above();
        let last = (0..100).map(|slot| slots.chance_given(9_999 - slot, &mut above)).last();
        assert_eq!(last, Some(1.0 / 9_901.0));
    }
}
