//! A model's settings, and the contest that picks those which were left out.

use serde::{Deserialize, Serialize};

use super::INTERVAL;
use super::forgetting::{Evidence, Forgetting};
use crate::{Gamma, Tally};

const INTERVALS_AN_HOUR: f64 = 3_600.0 / INTERVAL as f64;
const HALF_LIVES: [f64; 5] = [0.5, 1.5, 4.0, 12.0, 36.0];
const DRIFTS: [f64; 5] = [0.0005, 0.002, 0.008, 0.032, 0.128];
const FADES: [f64; 5] = [0.0, 0.01, 0.03, 0.09, 0.27];
/// Fading stops here, so that an item which lives for months is judged by its own clicks.
const LEAST_FRESHNESS: f64 = 0.05;
const LONGEST_HORIZON: f64 = 7.0 * 24.0 * INTERVALS_AN_HOUR;
/// The contest has a half-life of about a week.
const SCORE_KEPT_AN_INTERVAL: f64 = 0.9997;

/// A setting left out is chosen from a few candidates, by how well each has predicted the next interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub kind: ModelKind,
    /// Whether all items are taken to lose appeal as they age, at a rate that is learnt.
    pub fading: bool,
    /// Whether an item's prior follows its standing with the editors, as far as that has foretold clicks.
    pub heed_editors: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ModelKind {
    /// Discounted clicks over discounted exposure or, if `literal`, the paper's equations as printed.
    Emp { half_life_hours: Option<f64>, literal: bool },
    /// `drift` is the variance that an hour adds to a click rate, relative to its square.
    GammaPoisson { drift: Option<f64> },
}

/// One way in which click rates might change over time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Candidate {
    pub forgetting: Forgetting,
    /// The fall in the logarithm of every item's click rate, each interval.
    pub fade: f64,
    /// Middling settings have a head start, so that the first few clicks do not pick an extreme.
    handicap: f64,
    log_likelihood: f64,
}

impl Model {
    pub(super) fn candidates(self) -> Vec<Candidate> {
        let forgettings: Vec<_> = match self.kind {
            ModelKind::Emp { half_life_hours, literal } => choices(half_life_hours, HALF_LIVES)
                .map(|(hours, handicap)| (0.5f64.powf((hours * INTERVALS_AN_HOUR).recip()), handicap))
                .map(|(keep, handicap)| {
                    (if literal { Forgetting::Literal { keep } } else { Forgetting::Discounted { keep } }, handicap)
                })
                .collect(),
            ModelKind::GammaPoisson { drift } => choices(drift, DRIFTS)
                .map(|(drift, handicap)| ((1.0 + drift).powf(INTERVALS_AN_HOUR.recip()) - 1.0, handicap))
                .map(|(variance, handicap)| (Forgetting::Drift { variance }, handicap))
                .collect(),
        };
        let with_fade = |(fade, extra): (f64, f64)| {
            forgettings.iter().map(move |&(forgetting, handicap)| Candidate {
                forgetting,
                fade: fade / INTERVALS_AN_HOUR,
                handicap: handicap + extra,
                log_likelihood: 0.0,
            })
        };
        choices((!self.fading).then_some(0.0), FADES).flat_map(with_fade).collect()
    }
}

/// The setting if it was given and otherwise the grid, each with its distance from the middle.
fn choices(given: Option<f64>, grid: [f64; 5]) -> impl Iterator<Item = (f64, f64)> {
    let grid = grid.into_iter().zip([2.0, 1.0, 0.0, 1.0, 2.0]).filter(move |_| given.is_none());
    given.map(|value| (value, 0.0)).into_iter().chain(grid)
}

impl Candidate {
    pub fn best(candidates: &[Candidate]) -> usize {
        let score = |at: usize| candidates[at].log_likelihood - candidates[at].handicap;
        (0..candidates.len()).max_by(|&a, &b| score(a).total_cmp(&score(b))).expect("a model has a candidate")
    }

    /// The share of its first appeal that an item has left after `age` intervals.
    pub fn freshness(&self, age: i64) -> f64 {
        if self.fade == 0.0 { 1.0 } else { (-self.fade * age.max(0) as f64).exp().max(LEAST_FRESHNESS) }
    }

    /// In intervals: about how long until an item has faded by a third, or drifted by as much as items differ.
    pub fn horizon(&self) -> f64 {
        let lost = match self.forgetting {
            Forgetting::Discounted { keep } | Forgetting::Literal { keep } => -keep.ln(),
            Forgetting::Drift { variance } => variance / 0.25,
        };
        (lost + self.fade / 0.4).recip().min(LONGEST_HORIZON)
    }

    /// What was seen of an item at `age`, as evidence about its first appeal.
    pub fn as_new(&self, seen: Tally, age: i64) -> Tally {
        Tally { exposure: seen.exposure * self.freshness(age), ..seen }
    }

    /// Scores this candidate's prediction of `seen`, from evidence that has been aged to its interval.
    pub fn score(&mut self, aged: Evidence, prior: Gamma, seen: Tally, age: i64) {
        self.log_likelihood += aged.belief(prior).times(self.freshness(age)).log_likelihood(seen);
    }

    pub fn forget_scores(&mut self, intervals: i64) {
        self.log_likelihood *= SCORE_KEPT_AN_INTERVAL.powf(intervals as f64);
    }
}
