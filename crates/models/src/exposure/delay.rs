//! How long clicks take to arrive.

use serde::{Deserialize, Serialize};

/// Bins of one second up to 16, and then eight an octave up to 4,096: fine enough to follow a fixed lag.
const BINS: usize = 80;
/// Before any click, delays are taken to spread over the bins of the first minute, with this many clicks' weight in each.
const PRIOR: (usize, f64) = (32, 0.075);
/// The curve follows about this many of the latest clicks.
const MEMORY: f64 = 20_000.0;

/// A learnt curve of the share of clicks that arrive within each number of seconds of their visit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delay {
    /// Clicks in each bin or an earlier one.
    cumulative: Vec<f64>,
}

impl Default for Delay {
    fn default() -> Delay {
        Delay { cumulative: (1..=BINS).map(|bins| bins.min(PRIOR.0) as f64 * PRIOR.1).collect() }
    }
}

impl Delay {
    /// Slower clicks still count, but exposure does not wait for them.
    pub const LONGEST: i64 = 3_600;

    /// For exposure that is counted only once its click has come.
    pub fn none() -> Delay {
        Delay { cumulative: vec![1.0; BINS] }
    }

    pub fn observe(&mut self, seconds: i64, clicks: f64) {
        let (keep, first) = ((-clicks / MEMORY).exp(), bin(seconds.clamp(0, Self::LONGEST)));
        for (bin, count) in self.cumulative.iter_mut().enumerate() {
            *count = *count * keep + if bin >= first { clicks } else { 0.0 };
        }
    }

    /// The share of its clicks that a showing has had after `seconds`.
    pub fn maturity(&self, seconds: i64) -> f64 {
        if seconds >= Self::LONGEST {
            return 1.0;
        }
        let seconds = seconds.max(0);
        let bin = bin(seconds);
        let before = if bin == 0 { 0.0 } else { self.cumulative[bin - 1] };
        let within = (seconds + 1 - start(bin)) as f64 / (start(bin + 1) - start(bin)) as f64;
        (before + within * (self.cumulative[bin] - before)) / self.cumulative[BINS - 1]
    }

    /// A number of seconds within which at least `share` of clicks arrive.
    pub fn seconds_for(&self, share: f64) -> i64 {
        let bin = self.cumulative.partition_point(|&count| count < share * self.cumulative[BINS - 1]);
        (start(bin + 1) - 1).min(Self::LONGEST)
    }
}

fn bin(seconds: i64) -> usize {
    let shift = seconds.max(8).ilog2() - 3;
    8 * shift as usize + (seconds >> shift) as usize
}

fn start(bin: usize) -> i64 {
    let shift = (bin / 8).saturating_sub(1);
    ((bin - 8 * shift) << shift) as i64
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_distr::{Distribution, Exp};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn the_curve_recovers_an_exponential_delay() {
        let (mut delay, mut rng) = (Delay::default(), Xoshiro256PlusPlus::seed_from_u64(1));
        Exp::new(1.0 / 90.0)
            .unwrap()
            .sample_iter(&mut rng)
            .take(20_000)
            .for_each(|s: f64| delay.observe(s as i64, 1.0));
        for seconds in [0, 3, 10, 50, 100, 300, 4_000] {
            let truth = 1.0 - (-(seconds + 1) as f64 / 90.0).exp();
            assert!((delay.maturity(seconds) - truth).abs() < 0.015, "{seconds}");
        }
        assert!((270..400).contains(&delay.seconds_for(0.95)));
    }

    #[test]
    fn nothing_matures_before_a_fixed_lag() {
        let mut delay = Delay::default();
        delay.observe(300, 1_000.0);
        assert!(delay.maturity(240) < 0.01 && delay.maturity(400) == 1.0);
    }
}
