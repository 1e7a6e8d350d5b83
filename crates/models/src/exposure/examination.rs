//! Whether a slot was examined, given where the visit's deepest click fell (future work in Bian et al., section 5.4).
//!
//! A visitor reads down to some depth, which may be 0, and clicks what they read with one chance. So every slot above a
//! click was examined, and the clicks there tell that chance apart from how many visitors look at all.

use serde::{Deserialize, Serialize};

use crate::Tally;

/// Before any data, half of all visits look at the module, as firmly as if this many clicks said so.
const PRIOR: (f64, f64) = (0.5, 5.0);
const LEAST_ATTENTION: f64 = 0.02;
/// The estimate follows about this many of the latest clicks.
const MEMORY: f64 = 20_000.0;

/// Slots count from 0 here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Examination {
    /// Clicks, and showings times their slots' weights.
    all: Tally,
    /// Clicks and plain showings above the deepest click.
    above: Tally,
    slots: Vec<Slot>,
    /// The chance of a visit with no click.
    unclicked: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Slot {
    /// Up to a factor, the chance of reading at least this far with no click.
    reached: f64,
    /// The exposure of a showing that was examined.
    if_examined: f64,
}

impl Examination {
    /// A negative count takes showings back, to count them again under a deeper click.
    pub fn observe_showings(&mut self, slot: usize, deepest_click: Option<usize>, slot_weight: f64, count: f64) {
        self.all.exposure += count * slot_weight;
        match deepest_click {
            Some(deepest) if slot < deepest => self.above.exposure += count,
            Some(deepest) if slot == deepest => self.above.clicks -= count,
            _ => {}
        }
    }

    pub fn observe_click(&mut self) {
        self.all.clicks += 1.0;
        self.above.clicks += 1.0;
    }

    /// The share of visits that examine the top slot.
    pub fn attention(&self) -> f64 {
        let rate = self.rate();
        let if_examined = (self.above.clicks.max(0.0) + PRIOR.1) / (self.above.exposure + PRIOR.1 * PRIOR.0 / rate);
        (rate / if_examined).clamp(LEAST_ATTENTION, 1.0)
    }

    /// Brings the exposures up to date, for a module with these slots.
    pub fn fit(&mut self, slot_weights: &[f64]) {
        let attention = self.attention();
        let passed = (1.0 - self.rate() / attention).max(0.5);
        // Where a lower slot does better than one above, depth cannot be the cause, so it is left in `if_examined`.
        let reach = slot_weights.iter().scan(1.0_f64, |least, &weight| {
            *least = least.min(weight);
            Some(attention * *least)
        });
        let reach: Vec<f64> = reach.chain([0.0]).collect();
        let mut reached = 0.0;
        let from_the_bottom = (0..slot_weights.len()).rev().map(|slot| {
            reached += (reach[slot] - reach[slot + 1]) * passed.powi(slot as i32 + 1);
            Slot { reached, if_examined: slot_weights[slot] / reach[slot] }
        });
        self.slots = from_the_bottom.collect();
        self.slots.reverse();
        self.unclicked = 1.0 - reach[0] + reached;
        let keep = (MEMORY / self.all.clicks).min(1.0);
        (self.all, self.above) = (self.all * keep, self.above * keep);
    }

    /// The exposure of a showing, whose mean over visits is its slot's weight. None for a slot that was not fitted.
    pub fn exposure(&self, slot: usize, deepest_click: Option<usize>) -> Option<f64> {
        let Slot { reached, if_examined } = *self.slots.get(slot)?;
        Some(match deepest_click {
            Some(deepest) if slot <= deepest => if_examined,
            Some(deepest) => if_examined * reached / self.slots[deepest].reached,
            None => if_examined * reached / self.unclicked,
        })
    }

    fn rate(&self) -> f64 {
        (self.all.clicks + 1.0) / (self.all.exposure + 50.0)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn exposures_are_the_frequencies_of_examination_among_visits_with_the_same_deepest_click() {
        let (weights, attention, mut rng) = ([1.0, 0.7, 0.5, 0.2], 0.3, Xoshiro256PlusPlus::seed_from_u64(1));
        let (mut examination, mut visits) = (Examination::default(), Vec::new());
        for _ in 0..300_000 {
            let draw: f64 = rng.random();
            let depth = weights.partition_point(|weight| draw < attention * weight);
            let clicks: Vec<usize> = (0..depth).filter(|_| rng.random_bool(0.15)).collect();
            clicks.iter().for_each(|_| examination.observe_click());
            (0..4).for_each(|slot| examination.observe_showings(slot, clicks.last().copied(), weights[slot], 1.0));
            visits.push((depth, clicks.last().copied()));
        }
        examination.fit(&weights);
        assert!((examination.attention() - attention).abs() < 0.015, "{}", examination.attention());
        for (slot, deepest) in [(0, None), (3, None), (0, Some(2)), (1, Some(0)), (3, Some(1))] {
            let alike = visits.iter().filter(|visit| visit.1 == deepest);
            let examined = alike.clone().filter(|visit| slot < visit.0).count() as f64 / alike.count() as f64;
            let modelled = examination.exposure(slot, deepest).unwrap() * examination.attention();
            assert!((modelled - examined).abs() < 0.02, "{slot} {deepest:?}: {modelled} against {examined}");
        }
    }
}
