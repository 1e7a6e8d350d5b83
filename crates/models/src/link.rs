//! How a score bears on a response, and what one response says about the score.

use serde::{Deserialize, Serialize};

use crate::Tally;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Link {
    /// A rating is the score plus Gaussian noise of variance `noise`. Predictions stay within `low..=high`.
    Ratings { noise: f64, low: f64, high: f64 },
    /// The score is the log-odds of a click for one unit of exposure.
    Clicks,
}

/// A Gaussian belief about a score.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub mean: f64,
    pub variance: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    Rating {
        value: f64,
        weight: f64,
    },
    /// A showing and its click may come apart: exposure with no click, and later a click with no exposure.
    Clicks(Tally),
}

/// What evidence does to any Gaussian part `x ~ N(m, V)` that enters the score as `h'x`:
/// `m += shift × Vh` and `V -= shrink × Vh h'V`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Step {
    pub shift: f64,
    pub shrink: f64,
}

impl Link {
    /// The expected rating, or the expected clicks for one unit of exposure.
    #[inline]
    pub fn response(self, score: Score) -> f64 {
        match self {
            Link::Ratings { low, high, .. } => score.mean.clamp(low, high),
            Link::Clicks => {
                // The mean of the Beta distribution that `step` takes the belief for.
                let rate = sigmoid(score.mean);
                let doubt = score.variance * rate * (1.0 - rate);
                (rate + 0.5 * doubt) / (1.0 + doubt)
            }
        }
    }

    /// Ratings take the Kalman step. For clicks, the belief is matched to a Beta distribution, which counts them
    /// exactly, and back. So a tally teaches the same in any pieces and any order, and no burst can overshoot.
    ///
    /// Evidence of the other link teaches nothing.
    #[inline]
    pub fn step(self, Score { mean, variance }: Score, evidence: Evidence) -> Step {
        match (self, evidence) {
            (Link::Ratings { noise, .. }, Evidence::Rating { value, weight }) => {
                let shrink = weight / (noise + weight * variance);
                Step { shift: (value - mean) * shrink, shrink }
            }
            (Link::Clicks, Evidence::Clicks(Tally { clicks, exposure })) => {
                let (variance, hit) = (variance.max(1e-12), sigmoid(mean));
                let miss = 1.0 - hit;
                let more_hits = (clicks * variance * miss).max(-MOST_UNDONE);
                let more_misses = ((exposure - clicks) * variance * hit).max(-MOST_UNDONE);
                Step {
                    shift: (more_hits.ln_1p() - more_misses.ln_1p()) / variance,
                    shrink: (miss * more_hits / (1.0 + more_hits) + hit * more_misses / (1.0 + more_misses)) / variance,
                }
            }
            _ => Step::default(),
        }
    }
}

/// A late click takes back a miss. If its showing was never counted, it may take only this share of the misses.
const MOST_UNDONE: f64 = 0.9;

impl Score {
    pub fn after(self, Step { shift, shrink }: Step) -> Score {
        let Score { mean, variance } = self;
        Score { mean: mean + shift * variance, variance: variance - shrink * variance * variance }
    }
}

#[inline]
pub fn sigmoid(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

pub fn logit(rate: f64) -> f64 {
    (rate / (1.0 - rate)).ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(score: Score, clicks: f64, exposure: f64) -> Score {
        score.after(Link::Clicks.step(score, Evidence::Clicks(Tally { clicks, exposure })))
    }

    #[test]
    fn a_tally_teaches_the_same_in_pieces() {
        for (mean, clicks, exposure) in [(-5.0, 200.0, 10_000.0), (-4.0, 1.0, 0.3), (0.5, 7.0, 10.0)] {
            let prior = Score { mean, variance: 0.5 };
            let (whole, apart) = (after(prior, clicks, exposure), after(after(prior, 0.0, exposure), clicks, 0.0));
            assert!((whole.mean - apart.mean).abs() < 1e-9 && (whole.variance - apart.variance).abs() < 1e-9);
        }
    }

    #[test]
    fn clicks_give_nearly_the_posterior_that_quadrature_does() {
        let prior = Score { mean: -5.0, variance: 0.2 };
        for (clicks, exposure) in [(0.0, 0.0), (0.0, 30.0), (1.0, 30.0), (12.0, 1_000.0)] {
            let density = |score: f64| {
                (clicks * score - exposure * score.exp().ln_1p() - (score - prior.mean).powi(2) / 0.4).exp()
            };
            let grid = || (-1_000..0).map(|step| f64::from(step) * 0.01);
            let exact = grid().map(|at| density(at) * sigmoid(at)).sum::<f64>() / grid().map(density).sum::<f64>();
            let ours = Link::Clicks.response(after(prior, clicks, exposure));
            assert!((ours / exact - 1.0).abs() < 0.03, "{ours} against {exact}");
        }
    }
}
