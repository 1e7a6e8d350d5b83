//! An item's clicks by their age, and how long outcomes lag behind their visits.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

const BINS_AN_OCTAVE: f64 = 4.0;
/// They reach 97 days.
const BINS: usize = 92;
/// The curve follows about this many of the latest outcomes.
const MEMORY: f64 = 20_000.0;
/// A cohort spans at most this share of its age.
const COARSENESS: i64 = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Clicks {
    /// In order of time, the first and last second of some visits, and their clicks.
    cohorts: Vec<(i64, i64, f64)>,
    segments: BTreeMap<u64, f64>,
}

/// Outcomes in each bin of lag or an earlier one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Lags(Vec<f64>);

impl Clicks {
    pub fn add(&mut self, segments: &[u64], visited: i64) {
        let at = self.cohorts.partition_point(|&(_, last, _)| last < visited);
        match self.cohorts.get_mut(at) {
            Some((first, _, clicks)) if *first <= visited => *clicks += 1.0,
            _ => self.cohorts.insert(at, (visited, visited, 1.0)),
        }
        segments.iter().for_each(|&segment| *self.segments.entry(segment).or_default() += 1.0);
    }

    pub fn latest(&self) -> i64 {
        self.cohorts.last().map_or(i64::MIN / 2, |&(_, last, _)| last)
    }

    /// Merges cohorts that have come to be alike in age, and multiplies the evidence by `kept`. None is merged across one
    /// of the `starts` of measures, as only the clicks from then on count for it.
    pub fn age(&mut self, now: i64, kept: f64, starts: &[i64]) {
        self.cohorts.dedup_by(|later, earlier| {
            let together = (later.1 - earlier.0) * COARSENESS <= now - later.1
                && !starts.iter().any(|start| (earlier.1 + 1..=later.0).contains(start));
            if together {
                *earlier = (earlier.0, later.1, earlier.2 + later.2);
            }
            together
        });
        self.cohorts.iter_mut().for_each(|(.., clicks)| *clicks *= kept);
        self.segments.values_mut().for_each(|clicks| *clicks *= kept);
        // A segmentation that was swapped out gets no more clicks.
        self.segments.retain(|_, clicks| *clicks > 0.25);
    }

    /// Those from the second `since` on, as far as their outcomes are due: of all visitors, and of each segment.
    pub fn matured(&self, since: i64, now: i64, lags: &Lags) -> impl Iterator<Item = (Option<u64>, f64)> {
        let due = |&(first, last, clicks): &(i64, i64, f64)| {
            let counted = ((last + 1 - since) as f64 / (last + 1 - first) as f64).clamp(0.0, 1.0);
            clicks * counted * lags.maturity(now - first.midpoint(last))
        };
        let matured: f64 = self.cohorts.iter().map(due).sum();
        let share = matured / self.cohorts.iter().map(|(.., clicks)| clicks).sum::<f64>();
        self.segments.iter().map(move |(&segment, clicks)| (Some(segment), share * clicks)).chain([(None, matured)])
    }
}

impl Default for Lags {
    fn default() -> Lags {
        Lags(vec![0.0; BINS])
    }
}

impl Lags {
    pub fn add(&mut self, seconds: i64) {
        let first = bin(seconds);
        self.0.iter_mut().enumerate().for_each(|(at, count)| *count += f64::from(at >= first) - *count / MEMORY);
    }

    /// The seconds within which 99% arrive.
    pub fn longest(&self) -> i64 {
        let bins = self.0.partition_point(|&count| count < 0.99 * self.0[BINS - 1]) + 1;
        (bins as f64 / BINS_AN_OCTAVE).exp2() as i64
    }

    fn maturity(&self, seconds: i64) -> f64 {
        self.0[bin(seconds)] / self.0[BINS - 1]
    }
}

fn bin(seconds: i64) -> usize {
    ((((seconds.max(0) + 1) as f64).log2() * BINS_AN_OCTAVE) as usize).min(BINS - 1)
}
