//! Bucket tests: how much more one bucket is clicked than another, and whether the traffic was split as meant.
//!
//! Visits come in groups, each holding all the visits of its users. Groups are independent though a user's visits are
//! not, so the spread between groups gives a variance that allows for repeat visitors with nothing kept about any one.

use serde::{Deserialize, Serialize};

pub const GROUPS: usize = 256;

/// With fewer clicks than this on either side, the normal approximation fails.
const FEWEST_CLICKS: u64 = 10;
/// The chance that an interval ever misses the truth, however often it is looked at.
const MISS: f64 = 0.05;
/// Weights and standard deviations of the true differences, in logarithms, that intervals are quickest to tell: the
/// few percent between two good policies, and the tens of percent over a baseline. Any choice here is valid.
const EXPECTED_DIFFERENCES: [(f64, f64); 2] = [(0.8, 0.07), (0.2, 0.4)];
/// A split is skewed at this many standard deviations, which chance does not reach in a lifetime of looking.
const SKEW: f64 = 6.0;
/// And once the bucket is off by this many visits, as small counts are not normal.
const FEWEST_STRAY_VISITS: f64 = 50.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub visits: u64,
    pub clicks: u64,
}

impl std::ops::AddAssign for Count {
    fn add_assign(&mut self, other: Count) {
        self.visits += other.visits;
        self.clicks += other.clicks;
    }
}

/// One bucket's traffic, by group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    groups: Vec<Count>,
}

/// A relative gain with its 95% interval: 0.25 is a quarter more clicks a visit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Lift {
    pub lift: f64,
    pub low: f64,
    pub high: f64,
}

impl Default for Sample {
    fn default() -> Sample {
        Sample { groups: vec![Count::default(); GROUPS] }
    }
}

impl<'a> std::iter::Sum<&'a Sample> for Sample {
    fn sum<I: Iterator<Item = &'a Sample>>(samples: I) -> Sample {
        let mut sum = Sample::default();
        samples.flat_map(|sample| sample.groups.iter().enumerate()).for_each(|(group, count)| sum.add(group, *count));
        sum
    }
}

impl Sample {
    pub fn add(&mut self, group: usize, count: Count) {
        self.groups[group] += count;
    }

    pub fn total(&self) -> Count {
        let mut total = Count::default();
        self.groups.iter().for_each(|count| total += *count);
        total
    }

    /// The lift over `baseline`, or none while there are too few clicks to say.
    ///
    /// The interval is a confidence sequence: it holds the differences that a mixture likelihood ratio has not ruled
    /// out. That ratio is a martingale at the truth, so by Ville's inequality it ever reaches 20 with chance under 5%.
    pub fn lift_over(&self, baseline: &Sample) -> Option<Lift> {
        let (own, base) = (self.log_rate()?, baseline.log_rate()?);
        let (ratio, variance) = ((own.0 - base.0).exp(), own.1 + base.1);
        let evidence = |distance: f64| -> f64 {
            let ratio = |(weight, spread): (f64, f64)| {
                let kept = variance / (variance + spread * spread);
                weight * kept.sqrt() * (0.5 * (1.0 - kept) * distance * distance / variance).exp()
            };
            EXPECTED_DIFFERENCES.into_iter().map(ratio).sum()
        };
        let (_, reach) = (0..50).fold((0.0_f64, 50.0), |(inside, outside), _| {
            let middle = inside.midpoint(outside);
            if evidence(middle) < MISS.recip() { (middle, outside) } else { (inside, middle) }
        });
        Some(Lift { lift: ratio - 1.0, low: ratio / reach.exp() - 1.0, high: ratio * reach.exp() - 1.0 })
    }

    /// Whether this bucket has too many or too few of `all` the visits to have been given `share` of the visitors.
    pub fn is_skewed(&self, share: f64, all: &Sample) -> bool {
        let fair = share * all.total().visits as f64;
        let stray = (self.total().visits as f64 - fair).abs();
        // Under a fair split the variance follows from how unequal visitors are. But a crawler that happens to fall in
        // a small bucket is far out by that measure, so the bucket's own spread must agree.
        let expected = share * (1.0 - share) * all.squared_visits();
        stray > FEWEST_STRAY_VISITS && stray > SKEW * expected.max((1.0 - share).powi(2) * self.squared_visits()).sqrt()
    }

    /// The sum over visitors of their visits squared, which is what makes the groups' sizes vary.
    fn squared_visits(&self) -> f64 {
        let visits = self.total().visits as f64;
        let squares = self.groups.iter().map(|group| (group.visits as f64 - visits / GROUPS as f64).powi(2));
        squares.sum::<f64>().max(visits)
    }

    /// The logarithm of the clicks a visit, and its variance by the delta method.
    fn log_rate(&self) -> Option<(f64, f64)> {
        let total = Some(self.total()).filter(|total| total.clicks >= FEWEST_CLICKS && total.visits > 0)?;
        let (visits, clicks) = (total.visits as f64, total.clicks as f64);
        let influences = self.groups.iter().map(|group| group.clicks as f64 / clicks - group.visits as f64 / visits);
        // A handful of users fill a handful of groups, whose spread may be nil; clicks are at least this uncertain.
        let least = (1.0 - clicks / visits).max(0.1) / clicks;
        Some(((clicks / visits).ln(), influences.map(|influence| influence * influence).sum::<f64>().max(least)))
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_distr::{Distribution, Gamma, LogNormal, Poisson};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    /// The clicks that a fixed-size test needs on each side to find a 6% lift 80% of the time, if they are Poisson.
    fn clicks_needed() -> f64 {
        2.0 * ((1.959964 + 0.841621) / 1.06f64.ln()).powi(2)
    }

    /// Runs a test, looking 200 times, and gives the first verdict. A group's users keep their own click rate, which
    /// by the end makes the variance `inflation` times that of independent visits.
    fn verdict(lift: f64, clicks: f64, inflation: f64, rng: &mut Xoshiro256PlusPlus) -> Option<Lift> {
        const LOOKS: u64 = 200;
        let a_group = clicks / GROUPS as f64;
        let habits = Gamma::new(a_group / (inflation - 1.0), (inflation - 1.0) / a_group).unwrap();
        let mut arrivals: Vec<(u64, usize, usize)> = Vec::new();
        for (side, factor) in [1.0 + lift, 1.0].into_iter().enumerate() {
            for group in 0..GROUPS {
                let count = Poisson::new(a_group * factor * habits.sample(rng)).unwrap().sample(rng) as usize;
                arrivals.extend((0..count).map(|_| (rng.random_range(0..LOOKS), side, group)));
            }
        }
        let mut by_look = vec![Vec::new(); LOOKS as usize];
        arrivals.into_iter().for_each(|(look, side, group)| by_look[look as usize].push((side, group)));
        let mut sides = [Sample::default(), Sample::default()];
        by_look.into_iter().find_map(|clicks| {
            sides.iter_mut().flat_map(|side| &mut side.groups).for_each(|group| group.visits += 100);
            clicks.into_iter().for_each(|(side, group)| sides[side].groups[group].clicks += 1);
            sides[0].lift_over(&sides[1]).filter(|lift| lift.low > 0.0 || lift.high < 0.0)
        })
    }

    #[test]
    fn constant_looking_seldom_calls_a_winner_between_equals_even_with_repeat_visitors() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let called = (0..2_000).filter_map(|_| verdict(0.0, 2.0 * clicks_needed(), 3.0, &mut rng)).count();
        println!("{called} of 2,000 tests between equals called a winner");
        assert!(called <= 120);
    }

    #[test]
    fn a_six_percent_lift_is_found_within_twice_the_traffic_of_a_fixed_size_test() {
        let (mut rng, inflation) = (Xoshiro256PlusPlus::seed_from_u64(1), 1.5);
        // Twice the traffic is twice the users, so the fixed-size test's variance has the same inflation.
        let verdicts = (0..2_000).filter_map(|_| verdict(0.06, 2.0 * inflation * clicks_needed(), inflation, &mut rng));
        let found = verdicts.filter(|lift| lift.low > 0.0).count();
        println!("{found} of 2,000 tests found the lift");
        assert!(found >= 1_600);
    }

    #[test]
    fn a_lost_tenth_of_a_bucket_is_skew_and_busy_visitors_are_not() {
        let (mut rng, activity) = (Xoshiro256PlusPlus::seed_from_u64(1), LogNormal::new(1.0, 1.0).unwrap());
        let mut skewed = |users: usize, share: f64, kept: f64, crawler: u64| {
            let mut sides = [Sample::default(), Sample::default()];
            sides[0].add(0, Count { visits: crawler, clicks: 0 });
            for _ in 0..users {
                let (side, visits) = (usize::from(!rng.random_bool(share)), 1 + activity.sample(&mut rng) as u64);
                if side == 1 || rng.random_bool(kept) {
                    sides[side].add(rng.random_range(0..GROUPS), Count { visits, clicks: 0 });
                }
            }
            sides[0].is_skewed(share, &sides.iter().sum())
        };
        for (users, share, crawler) in [(30, 0.02, 0), (3_000, 0.02, 0), (3_000, 0.5, 0), (3_000, 0.02, 50_000)] {
            assert!((0..300).all(|_| !skewed(users, share, 1.0, crawler)), "{users} {share} {crawler}");
        }
        assert!(skewed(100_000, 0.5, 0.9, 0) && skewed(100_000, 0.02, 0.5, 0));
    }
}
