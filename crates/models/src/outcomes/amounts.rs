//! Values, summed by their size so that the largest can be capped afterwards.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The share of values that may be capped. A lone value far above the rest is capped too, once there are a few.
const CAPPED_SHARE: f64 = 0.01;
const FEWEST_TO_CAP: f64 = 5.0;
/// Keeps sums of squares finite.
const LARGEST: f64 = 1e100;

/// By octave. Zeros add nothing, and are left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Amounts(BTreeMap<i16, Bin>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Bin {
    count: f64,
    total: f64,
    squares: f64,
}

impl Bin {
    fn add(&mut self, other: Bin, times: f64) {
        self.count += times * other.count;
        self.total += times * other.total;
        self.squares += times * other.squares;
    }
}

impl<'a> std::iter::Sum<&'a Amounts> for Amounts {
    fn sum<I: Iterator<Item = &'a Amounts>>(all: I) -> Amounts {
        let mut sum = Amounts::default();
        all.flat_map(|amounts| &amounts.0).for_each(|(&octave, &bin)| sum.0.entry(octave).or_default().add(bin, 1.0));
        sum
    }
}

impl Amounts {
    pub fn add(&mut self, value: f64) {
        if value != 0.0 {
            let total = value.clamp(-LARGEST, LARGEST);
            let octave = total.abs().log2().ceil().max(-64.0) as i16;
            self.0.entry(octave).or_default().add(Bin { count: 1.0, total, squares: total * total }, 1.0);
        }
    }

    pub fn forget(&mut self, kept: f64) {
        self.0.values_mut().for_each(|bin| bin.add(*bin, kept - 1.0));
    }

    /// Twice the least power of two that all but the largest few values are within.
    pub fn cap(&self) -> f64 {
        let count: f64 = self.0.values().map(|bin| bin.count).sum();
        let mut spare = if count < FEWEST_TO_CAP { 0.0 } else { (CAPPED_SHARE * count).max(1.0) };
        let highest_kept = self.0.iter().rev().find(|(_, bin)| {
            spare -= bin.count;
            spare < 0.0
        });
        highest_kept.map_or(0.0, |(&octave, _)| f64::from(octave + 1).exp2())
    }

    pub fn total(&self, cap: f64) -> f64 {
        self.0.values().map(|bin| bin.total.clamp(-cap * bin.count, cap * bin.count)).sum()
    }

    pub fn squares(&self, cap: f64) -> f64 {
        self.0.values().map(|bin| bin.squares.min(cap * cap * bin.count)).sum()
    }
}
