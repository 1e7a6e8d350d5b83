//! An item's latest observations, kept by the time of their visits until their clicks have had time to arrive.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::INTERVAL;
use crate::Tally;
use crate::exposure::Delay;

/// The width of a cohort once it has reached each age, in seconds. Each width divides the next, and the interval.
const WIDTHS: [(i64, i64); 5] = [(0, 1), (15, 5), (60, 20), (300, 100), (900, INTERVAL)];
const COMPACT_EVERY: usize = 32;

/// Observations of the visits from `first` to `last`, in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Cohort {
    first: i64,
    last: i64,
    seen: Tally,
}

impl Cohort {
    fn middle(&self) -> i64 {
        self.first.midpoint(self.last)
    }
}

/// Cohorts in order of time: by the second where the delay curve is steep, and coarser as they age.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Recent {
    cohorts: Vec<Cohort>,
}

impl Recent {
    pub fn is_empty(&self) -> bool {
        self.cohorts.is_empty()
    }

    pub fn add(&mut self, second: i64, seen: Tally) {
        let at = match self.cohorts.last() {
            Some(newest) if newest.last >= second => self.cohorts.partition_point(|cohort| cohort.last < second),
            _ => self.cohorts.len(),
        };
        match self.cohorts.get_mut(at) {
            Some(cohort) if cohort.first <= second => cohort.seen += seen,
            _ => {
                self.cohorts.insert(at, Cohort { first: second, last: second, seen });
                if self.cohorts.len().is_multiple_of(COMPACT_EVERY) {
                    self.compact();
                }
            }
        }
    }

    /// Each interval's number and what was seen in it up to `now`, counting exposure only as far as it has matured.
    pub fn intervals(&self, now: i64, delay: &Delay) -> impl Iterator<Item = (i64, Tally)> {
        let known = &self.cohorts[..self.cohorts.partition_point(|cohort| cohort.first <= now)];
        known.chunk_by(|a, b| a.first.div_euclid(INTERVAL) == b.first.div_euclid(INTERVAL)).map(move |cohorts| {
            let matured = cohorts.iter().fold(Tally::default(), |total, cohort| {
                total + Tally { exposure: cohort.seen.exposure * delay.maturity(now - cohort.middle()), ..cohort.seen }
            });
            // Exposure may be taken back at other weights than it was added with.
            (cohorts[0].first.div_euclid(INTERVAL), Tally { exposure: matured.exposure.max(0.0), ..matured })
        })
    }

    pub fn discard(&mut self, seconds: &Range<i64>) {
        self.cohorts.retain(|cohort| !seconds.contains(&cohort.middle()));
    }

    fn compact(&mut self) {
        let newest = self.cohorts[self.cohorts.len() - 1].last;
        self.cohorts.dedup_by(|later, earlier| {
            let width = WIDTHS.iter().rfind(|(age, _)| newest - later.last >= *age).map_or(1, |(_, width)| *width);
            let together = earlier.first.div_euclid(width) == later.last.div_euclid(width);
            if together {
                *earlier = Cohort { first: earlier.first, last: later.last, seen: earlier.seen + later.seen };
            }
            together
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_of_seconds_stays_small_and_matures_as_if_each_were_kept() {
        let (mut recent, mut delay) = (Recent::default(), Delay::default());
        (1..600).for_each(|seconds| delay.observe(seconds, 100.0 / seconds as f64));
        (0..3_600).for_each(|second| recent.add(second, Tally { clicks: 0.0, exposure: 1.0 }));
        let matured: f64 = recent.intervals(3_600, &delay).map(|(_, seen)| seen.exposure).sum();
        let exact: f64 = (0..3_600).map(|second| delay.maturity(3_600 - second)).sum();
        assert!(
            recent.cohorts.len() <= 2 * COMPACT_EVERY && (matured - exact).abs() < 1.0,
            "{matured} against {exact}"
        );
    }
}
