//! How often each slot is examined, relative to the first (Bian et al., equations 3 and 4).

use serde::{Deserialize, Serialize};

use crate::Tally;
use crate::gamma::posterior_mean;

/// The mean and standard deviation of the exponent, before any data. At 1, slot 2 is half as good as slot 1.
const EXPONENT: (f64, f64) = (0.8, 0.4);
/// The clicks at which a slot's own rate counts as much as the curve.
const CURVE_CLICKS: f64 = 25.0;
/// The weights follow about this many of the latest clicks, and so outlive a redesign of the page.
const MEMORY: f64 = 20_000.0;

/// Weights shrunk toward a power law `slot^-exponent`, whose one parameter a small random bucket learns quickly.
///
/// Feed it uniformly random slates only: elsewhere the best items sit on top, which would pass for a slot effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlotWeights {
    /// Clicks and plain showings, from the top slot.
    seen: Vec<Tally>,
    clicks_since_fit: f64,
    weights: Vec<f64>,
}

impl SlotWeights {
    pub fn new(slots: usize) -> SlotWeights {
        let weights = (0..slots).map(SlotWeights::unlearnt).collect();
        SlotWeights { seen: Vec::new(), clicks_since_fit: 0.0, weights }
    }

    /// A slot's weight before any data.
    pub fn unlearnt(slot: usize) -> f64 {
        curve(slot, EXPONENT.0)
    }

    /// Slots count from 0 here.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    pub fn observe(&mut self, slot: usize, showings: f64, clicks: f64) {
        if self.seen.len() <= slot {
            self.seen.resize(slot + 1, Tally::default());
        }
        self.seen[slot] += Tally { clicks, exposure: showings };
        self.clicks_since_fit += clicks;
    }

    /// Brings the weights up to date with what has been observed.
    pub fn fit(&mut self) {
        if self.clicks_since_fit == 0.0 {
            return;
        }
        let clicks: f64 = self.seen.iter().map(|slot| slot.clicks).sum();
        let exposure = |exponent: f64| -> f64 {
            self.seen.iter().enumerate().map(|(slot, seen)| seen.exposure * curve(slot, exponent)).sum()
        };
        if exposure(0.0) == 0.0 {
            return;
        }
        let log_slots: f64 = self.seen.iter().enumerate().map(|(slot, seen)| seen.clicks * (slot as f64).ln_1p()).sum();
        // Given their number, clicks fall on slots as a multinomial, in which the overall rate cancels.
        let exponent = posterior_mean((-10..=60).map(|step| f64::from(step) * 0.05), |exponent| {
            -exponent * log_slots
                - clicks * exposure(exponent).ln()
                - 0.5 * ((exponent - EXPONENT.0) / EXPONENT.1).powi(2)
        });
        let rate = clicks / exposure(exponent);
        let shrunk = |slot: usize| {
            let (seen, curve) = (self.seen.get(slot).copied().unwrap_or_default(), curve(slot, exponent));
            curve * (CURVE_CLICKS + seen.clicks) / (CURVE_CLICKS + rate * curve * seen.exposure)
        };
        self.weights = (0..self.weights.len()).map(|slot| shrunk(slot) / shrunk(0)).collect();
        let keep = (MEMORY / clicks).min(1.0);
        self.seen.iter_mut().for_each(|seen| *seen = *seen * keep);
        self.clicks_since_fit = 0.0;
    }
}

fn curve(slot: usize, exponent: f64) -> f64 {
    (slot as f64 + 1.0).powf(-exponent)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(truth: &[f64], showings: f64) -> Vec<f64> {
        let mut weights = SlotWeights::new(truth.len());
        truth.iter().enumerate().for_each(|(slot, weight)| weights.observe(slot, showings, showings * 0.02 * weight));
        weights.fit();
        weights.weights().to_vec()
    }

    #[test]
    fn much_traffic_recovers_weights_that_follow_no_curve() {
        let truth = [1.0, 0.3, 0.9, 0.25];
        assert!(fitted(&truth, 1e6).iter().zip(truth).all(|(weight, truth)| (weight - truth).abs() < 0.01));
    }

    #[test]
    fn a_few_hundred_clicks_find_the_slope() {
        let truth: Vec<f64> = (0..10).map(|slot| curve(slot, 0.3)).collect();
        assert!(fitted(&truth, 3_000.0).iter().zip(truth).all(|(weight, truth)| (weight - truth).abs() < 0.03));
    }

    #[test]
    fn one_click_in_a_low_slot_does_not_turn_the_page_over() {
        let mut weights = SlotWeights::new(3);
        (0..3).for_each(|slot| weights.observe(slot, 10.0, f64::from(slot == 2)));
        weights.fit();
        assert!(weights.weights().is_sorted_by(|above, below| above > below));
    }
}
