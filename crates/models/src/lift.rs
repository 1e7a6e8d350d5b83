//! How much more one bucket is clicked than another.

use serde::Serialize;

/// Clicks a visit, summed over independent visits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub visits: f64,
    pub clicks: f64,
    pub squared_clicks: f64,
}

/// A relative gain with its 95% interval: 0.25 is a quarter more clicks a visit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Lift {
    pub lift: f64,
    pub low: f64,
    pub high: f64,
}

/// With fewer clicks than this on either side, the interval's normal approximation fails.
const FEWEST_CLICKS: f64 = 10.0;

impl Sample {
    /// The delta-method variance of the logarithm of the mean.
    fn log_variance(self) -> f64 {
        (self.squared_clicks / self.clicks.powi(2) - 1.0 / self.visits).max(0.0)
    }

    /// The lift over `baseline`, or none while there are too few clicks to say.
    pub fn lift_over(self, baseline: Sample) -> Option<Lift> {
        if self.clicks.min(baseline.clicks) < FEWEST_CLICKS {
            return None;
        }
        let ratio = (self.clicks / self.visits) / (baseline.clicks / baseline.visits);
        let factor = (1.96 * (self.log_variance() + baseline.log_variance()).sqrt()).exp();
        Some(Lift { lift: ratio - 1.0, low: ratio / factor - 1.0, high: ratio * factor - 1.0 })
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn intervals_cover_the_true_lift_when_clicks_come_in_pairs() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut sample = |visits: u32, chance: f64| {
            let clickers = (0..visits).filter(|_| rng.random_bool(chance)).count() as f64;
            Sample { visits: visits.into(), clicks: 2.0 * clickers, squared_clicks: 4.0 * clickers }
        };
        let covered = (0..1_000)
            .map(|_| sample(4_000, 0.06).lift_over(sample(1_000, 0.04)).unwrap())
            .filter(|lift| (lift.low..lift.high).contains(&0.5))
            .count();
        assert!((930..=970).contains(&covered), "{covered}");
    }
}
