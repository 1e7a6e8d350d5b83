//! Per-item online regression: `score = offset + direction · the item's effects`.
//!
//! Several widths can run side by side. Each is scored on evidence before it learns from it, and the one with the
//! greatest predictive log-likelihood serves.

use serde::{Deserialize, Serialize};

use super::Effects;
use crate::Tally;
use crate::link::{Evidence, Link, Score, Step};
use crate::sparse::Entry;

/// How responses scatter about the score.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Noise {
    /// The score is the log-odds of a click.
    Logistic,
    /// The score is the mean rating or, as in LinUCB, the click rate itself. This is the variance about it.
    Gaussian(f64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Correction {
    pub noise: Noise,
    /// How many of a direction's columns each contender uses, and the log-likelihood that it starts with.
    pub contenders: Vec<(usize, f64)>,
    pub keeps_correlations: bool,
    /// Where a new item's bias starts.
    pub bias_mean: f64,
    pub bias_variance: f64,
    pub slope_variance: f64,
    /// The variance that a bias gains in a second, as a share of `bias_variance`.
    pub drift: f64,
}

/// What is known of one item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Corrected {
    /// Each with its log-likelihood, less a term common to all. The best comes first.
    contenders: Vec<(Effects, f64)>,
}

impl Corrected {
    pub fn best(&self) -> &Effects {
        &self.contenders[0].0
    }

    /// Bytes on the heap.
    pub fn size(&self) -> usize {
        self.contenders.iter().map(|(effects, _)| effects.size()).sum()
    }

    fn put_best_first(&mut self) {
        self.contenders.sort_by(|one, other| other.1.total_cmp(&one.1));
    }
}

impl Correction {
    pub fn new_item(&self) -> Corrected {
        let bias = Score { mean: self.bias_mean, variance: self.bias_variance };
        let effects = |width| Effects::new(width, bias, self.slope_variance, self.keeps_correlations);
        let mut item =
            Corrected { contenders: self.contenders.iter().map(|&(width, start)| (effects(width), start)).collect() };
        item.put_best_first();
        item
    }

    #[inline]
    pub fn score(&self, item: &Corrected, offset: f64, direction: &[Entry]) -> Score {
        with_offset(item.best(), offset, direction)
    }

    pub fn learn(&self, item: &mut Corrected, offset: f64, direction: &[Entry], evidence: Evidence) {
        let has_rivals = item.contenders.len() > 1;
        for (effects, likelihood) in &mut item.contenders {
            let score = with_offset(effects, offset, direction);
            if has_rivals {
                *likelihood += self.noise.log_likelihood(score, evidence);
            }
            effects.learn(direction, self.noise.step(score, evidence));
        }
        item.put_best_first();
    }

    pub fn age(&self, item: &mut Corrected, seconds: f64) {
        let (gained, most) = (self.bias_variance * self.drift * seconds, 2.0 * self.bias_variance);
        item.contenders.iter_mut().for_each(|(effects, _)| effects.drift(gained, most));
    }
}

#[inline]
fn with_offset(effects: &Effects, offset: f64, direction: &[Entry]) -> Score {
    let Score { mean, variance } = effects.along(direction);
    Score { mean: offset + mean, variance }
}

impl Noise {
    fn step(self, score: Score, evidence: Evidence) -> Step {
        let Noise::Gaussian(noise) = self else { return Link::Clicks.step(score, evidence) };
        let (total, weight) = sums(evidence);
        let spread = noise + weight * score.variance;
        Step { shift: (total - weight * score.mean) / spread, shrink: weight / spread }
    }

    /// Less a constant. Under logistic noise, a showing and its click add up to what they would give together.
    pub fn log_likelihood(self, score: Score, evidence: Evidence) -> f64 {
        let (total, weight) = sums(evidence);
        match self {
            Noise::Logistic => {
                let rate = Link::Clicks.response(score).clamp(1e-12, 1.0 - 1e-12);
                (if total == 0.0 { 0.0 } else { total * rate.ln() }) + (weight - total) * (1.0 - rate).ln()
            }
            Noise::Gaussian(noise) if weight > 0.0 => {
                let variance = score.variance + noise / weight;
                -0.5 * ((total / weight - score.mean).powi(2) / variance + variance.ln())
            }
            Noise::Gaussian(_) => 0.0,
        }
    }
}

/// Of weight × response, and of weight.
fn sums(evidence: Evidence) -> (f64, f64) {
    match evidence {
        Evidence::Rating { value, weight } => (value * weight, weight),
        Evidence::Clicks(Tally { clicks, exposure }) => (clicks, exposure),
    }
}
