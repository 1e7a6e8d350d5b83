//! What is known of one item's variants.

use std::array;

use serde::{Deserialize, Serialize};

use super::comparison::Comparison;
use super::filter::{Filter, HYPOTHESES, Reading, hypotheses};
use super::prior::{Weights, posterior};
use crate::{Gamma, Tally};

/// Past this many, the variant that has gone longest without a showing is forgotten.
pub const MOST_VARIANTS: usize = 32;

/// The item's level counts as steady within a period. One ends when it has this share of the clicks before it, within
/// these bounds, so that periods suit the item's traffic without a clock.
const PERIOD_GROWTH: f64 = 0.15;
const PERIOD_CLICKS: (f64, f64) = (8.0, 200.0);

/// Keeps the exponential of a log rate in range, however wild a tally is.
const LEAST_LOG_RATE: f64 = -20.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Trial {
    arms: Vec<Arm>,
    /// One for each hypothesis, as of the start of the open period.
    filters: Vec<Filter>,
    closed: Tally,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Arm {
    variant: u64,
    open: Tally,
    /// The item's exposure when this was last observed.
    last_seen: f64,
}

impl Trial {
    pub fn new() -> Trial {
        Trial { arms: Vec::new(), filters: vec![Filter::new(); HYPOTHESES], closed: Tally::default() }
    }

    pub fn total(&self) -> Tally {
        self.closed + self.open()
    }

    fn open(&self) -> Tally {
        self.arms.iter().fold(Tally::default(), |sum, arm| sum + arm.tally())
    }

    pub fn observe(&mut self, variant: u64, tally: Tally) {
        let at = self.place(variant);
        self.arms[at].open += tally;
        self.arms[at].last_seen = self.total().exposure;
        if self.arms.len() > MOST_VARIANTS {
            let stalest = (0..MOST_VARIANTS).min_by(|&a, &b| self.arms[a].last_seen.total_cmp(&self.arms[b].last_seen));
            let stalest = stalest.unwrap_or_default();
            self.closed += self.arms.remove(stalest).tally();
            self.filters.iter_mut().for_each(|filter| filter.remove_variant(stalest));
        }
    }

    fn place(&mut self, variant: u64) -> usize {
        self.arms.iter().position(|arm| arm.variant == variant).unwrap_or_else(|| {
            self.filters.iter_mut().zip(hypotheses()).for_each(|(filter, hypothesis)| filter.add_variant(hypothesis));
            self.arms.push(Arm { variant, open: Tally::default(), last_seen: 0.0 });
            self.arms.len() - 1
        })
    }

    pub fn period_is_full(&self) -> bool {
        self.open().clicks >= (PERIOD_GROWTH * self.closed.clicks).clamp(PERIOD_CLICKS.0, PERIOD_CLICKS.1)
    }

    pub fn close_period(&mut self, prior: &Weights) {
        self.read_open(prior);
        self.filters.iter_mut().zip(hypotheses()).for_each(|(filter, hypothesis)| filter.next_period(hypothesis));
        self.closed = self.total();
        self.arms.iter_mut().for_each(|arm| arm.open = Tally::default());
    }

    /// Every filter gets the same readings, which makes their likelihoods comparable. They are expanded about the mode
    /// under the likeliest hypothesis, which Newton's method finds from each variant's own conjugate estimate.
    fn read_open(&mut self, prior: &Weights) {
        let weights = posterior(prior, &self.likelihoods());
        let guide = &self.filters[(0..HYPOTHESES).max_by(|&a, &b| weights[a].total_cmp(&weights[b])).unwrap_or(0)];
        let reading = |variant: usize, about: f64| {
            let Tally { clicks, exposure } = self.arms[variant].tally();
            let about = about.clamp(LEAST_LOG_RATE, 0.0);
            Reading { variant, about, clicks, expected: exposure * about.exp() }
        };
        let first = |variant: usize| {
            let shape = guide.covariance(variant, variant).recip().min(PERIOD_CLICKS.0);
            let belief = Gamma { shape, rate: shape / guide.mean(variant).clamp(LEAST_LOG_RATE, 0.0).exp() };
            reading(variant, belief.given(self.arms[variant].tally()).mean().ln())
        };
        let shown = (0..self.arms.len()).filter(|&variant| self.arms[variant].tally().exposure > 0.0);
        let mut readings: Vec<Reading> = shown.map(first).collect();
        for _ in 0..2 {
            let mut fitted = guide.clone();
            fitted.read(&readings);
            for old in &mut readings {
                *old = reading(old.variant, fitted.mean(old.variant).clamp(old.about - 1.0, old.about + 1.0));
            }
        }
        self.filters.iter_mut().for_each(|filter| filter.read(&readings));
    }

    /// Of the closed periods under each hypothesis, relative to the greatest.
    pub fn likelihoods(&self) -> Weights {
        let peak = self.filters.iter().map(|filter| filter.log_likelihood).fold(f64::NEG_INFINITY, f64::max);
        array::from_fn(|at| (self.filters[at].log_likelihood - peak).exp())
    }

    /// Each hypothesis's chance, and its belief about `variants`.
    pub fn into_comparisons(mut self, variants: &[u64], prior: &Weights) -> Vec<(f64, Comparison)> {
        let places: Vec<usize> = variants.iter().map(|&variant| self.place(variant)).collect();
        self.read_open(prior);
        let comparison = |filter: &Filter| Comparison {
            means: places.iter().map(|&at| filter.mean(at)).collect(),
            covariances: places
                .iter()
                .flat_map(|&one| places.iter().map(move |&other| filter.covariance(one, other)))
                .collect(),
        };
        posterior(prior, &self.likelihoods()).into_iter().zip(self.filters.iter().map(comparison)).collect()
    }
}

impl Arm {
    /// A late click may come with no exposure, and a correction may take back what an earlier period was given.
    fn tally(&self) -> Tally {
        let clicks = self.open.clicks.max(0.0);
        Tally { clicks, exposure: self.open.exposure.max(clicks) }
    }
}
