//! What an exploration scheme decides for an epoch, in a form that can still be fitted to each visitor.

use smallvec::SmallVec;

use super::{Orderings, Slots};

/// A few equally likely draws of a score for each item, on the scale of click rates, and a share of uniform slates.
#[derive(Clone, Debug)]
pub struct Scores {
    items: usize,
    /// One draw after another.
    scores: Vec<f32>,
    uniform_share: f64,
}

/// The items of a pool in the order of one draw, for one visitor. It is sorted only as far as it is read.
pub struct Ranking<'a> {
    draw: &'a [f32],
    factors: &'a [f32],
    pool: &'a [u16],
    sorted: SmallVec<u64, 16>,
}

impl Scores {
    /// `score` is asked about each item of each draw in turn.
    pub fn new(items: usize, draws: usize, mut score: impl FnMut(usize, usize) -> f64) -> Scores {
        assert!((1..=Orderings::MOST_DRAWS).contains(&draws) && items <= usize::from(u16::MAX));
        let mut scores = Vec::with_capacity(items * draws);
        (0..draws).for_each(|draw| scores.extend((0..items).map(|item| score(draw, item) as f32)));
        Scores { items, scores, uniform_share: 0.0 }
    }

    pub fn with_uniform_share(self, uniform_share: f64) -> Scores {
        Scores { uniform_share, ..self }
    }

    pub fn uniform_share(&self) -> f64 {
        self.uniform_share
    }

    /// Whether any of the first `draws` draws puts one item above another, each with its factor.
    pub fn ever_prefers(&self, (one, by): (u16, f32), (other, other_by): (u16, f32), draws: usize) -> bool {
        self.draws().take(draws).any(|draw| draw[usize::from(one)] * by > draw[usize::from(other)] * other_by)
    }

    /// One for each draw. Each is quick to read as far as `depth`.
    pub fn rankings<'a>(
        &'a self,
        factors: &'a [f32],
        pool: &'a [u16],
        depth: usize,
    ) -> impl Iterator<Item = Ranking<'a>> {
        self.draws().map(move |draw| {
            let mut best = Best::new(depth.min(pool.len()));
            pool.iter().for_each(|&item| best.offer(draw[item as usize] * factors[item as usize], item));
            Ranking { draw, factors, pool, sorted: best.keys }
        })
    }

    /// Each draw's whole order, by descending score.
    pub fn orderings(&self) -> Orderings {
        let (mut orders, mut keys) = (Vec::with_capacity(self.scores.len()), Vec::with_capacity(self.items));
        for draw in self.draws() {
            keys.extend(draw.iter().zip(0..).map(|(&score, item)| key(score, item)));
            keys.sort_unstable();
            orders.extend(keys.drain(..).map(|key| key as u16));
        }
        Orderings::new(self.items, orders, self.uniform_share)
    }

    /// The first `count` slots, under up to `draws` draws, for a visitor who multiplies each item's score by a factor.
    pub fn slots_for<'a>(&self, factors: &[f32], draws: usize, count: usize, eligible: Option<&'a [u16]>) -> Slots<'a> {
        let choices = eligible.map_or(self.items, <[u16]>::len);
        let count = count.min(choices);
        let (mut orders, mut best) = (Vec::with_capacity(count * draws), Best::new(count));
        for draw in self.draws().take(if count == 0 { 0 } else { draws }) {
            match eligible {
                None => draw.iter().zip(factors).zip(0..).for_each(|((score, by), item)| best.offer(score * by, item)),
                Some(eligible) => {
                    eligible.iter().for_each(|&item| best.offer(draw[item as usize] * factors[item as usize], item));
                }
            }
            orders.extend(best.take());
        }
        Slots::of_tops(orders, count, eligible, choices, self.uniform_share)
    }

    fn draws(&self) -> impl Iterator<Item = &[f32]> {
        self.scores.chunks_exact(self.items.max(1))
    }
}

impl Ranking<'_> {
    #[inline]
    pub fn get(&mut self, at: usize) -> Option<u16> {
        if (self.sorted.len()..self.pool.len()).contains(&at) {
            self.sorted = self.pool.iter().map(|&item| self.key(item)).collect();
            self.sorted.sort_unstable();
        }
        self.sorted.get(at).map(|&key| key as u16)
    }

    #[inline]
    pub fn score(&self, item: u16) -> f32 {
        self.draw[usize::from(item)] * self.factors[usize::from(item)]
    }

    /// Items sort by this into their order.
    pub fn key(&self, item: u16) -> u64 {
        key(self.score(item), item)
    }
}

/// Plain words sort fastest, and with these bits flipped they sort as the floats do. The least key is the best.
#[inline]
fn key(score: f32, item: u16) -> u64 {
    let bits = score.to_bits();
    u64::from(bits ^ (!(bits as i32 >> 31) as u32 >> 1)) << 16 | u64::from(item)
}

/// The best few of the items offered. Most are turned away by one comparison.
struct Best {
    keys: SmallVec<u64, 16>,
    worst: u64,
}

impl Best {
    fn new(count: usize) -> Best {
        Best { keys: smallvec::from_elem(u64::MAX, count), worst: u64::MAX }
    }

    #[inline]
    fn offer(&mut self, score: f32, item: u16) {
        let mut key = key(score, item);
        if key < self.worst {
            for kept in &mut self.keys {
                (*kept, key) = (key.min(*kept), key.max(*kept));
                self.worst = *kept;
            }
        }
    }

    fn take(&mut self) -> impl Iterator<Item = u16> {
        self.worst = u64::MAX;
        self.keys.iter_mut().map(|key| std::mem::replace(key, u64::MAX) as u16)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn a_visitors_slots_are_those_of_sorting_their_own_scores() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let factors: Vec<f32> = (0..30).map(|_| rng.random()).collect();
        let shared = Scores::new(30, 5, |_, _| rng.random()).with_uniform_share(0.1);
        let own = Scores::new(30, 5, |draw, item| (shared.scores[30 * draw + item] * factors[item]).into());
        let (own, some) = (own.with_uniform_share(0.1).orderings(), [7, 3, 29, 0, 12, 20]);
        for (eligible, sorted) in [(None, own.slots(4)), (Some(&some[..]), own.slots_among(4, &some))] {
            let picked = shared.slots_for(&factors, 5, 4, eligible);
            assert!(some.iter().all(|&item| (0..4).all(|slot| picked.chance(item, slot) == sorted.chance(item, slot))));
        }
    }
}
