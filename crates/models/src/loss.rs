//! How a model's score stands to a response.

use serde::{Deserialize, Serialize};

use crate::link::{logit, sigmoid};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Loss {
    /// For ratings: the score is the mean.
    Squared,
    /// For clicks: the score is the log of the odds.
    Logistic,
}

impl Loss {
    #[inline]
    pub fn mean(self, score: f64) -> f64 {
        match self {
            Loss::Squared => score,
            Loss::Logistic => sigmoid(score),
        }
    }

    /// The inverse of [`mean`](Loss::mean), kept finite.
    pub fn score(self, mean: f64) -> f64 {
        match self {
            Loss::Squared => mean,
            Loss::Logistic => logit(mean.clamp(1e-6, 1.0 - 1e-6)),
        }
    }

    /// The loss's second derivative in the score. Its first is `mean − target`.
    #[inline]
    pub fn curvature(self, mean: f64) -> f64 {
        match self {
            Loss::Squared => 1.0,
            Loss::Logistic => mean * (1.0 - mean),
        }
    }

    #[inline]
    pub fn of(self, score: f64, target: f64) -> f64 {
        match self {
            Loss::Squared => 0.5 * (score - target).powi(2),
            Loss::Logistic => score.max(0.0) + (1.0 + (-score.abs()).exp()).ln() - target * score,
        }
    }
}
