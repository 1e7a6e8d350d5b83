//! A Gaussian belief about one item's coefficients, which are met a few at a time.

use serde::{Deserialize, Serialize};

use crate::link::{Score, Step};
use crate::segments::Entry;

/// Coefficient 0 is the item's bias. A direction is in order of column, and its columns past the width are ignored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Effects {
    means: Vec<f32>,
    /// Square, by rows, or else its diagonal alone.
    covariance: Vec<f32>,
}

impl Effects {
    /// The most coefficients whose correlations can be kept.
    pub const MOST_CORRELATED: usize = 128;

    /// Independent, with slopes about zero. Correlations cost the square of the width in memory and for each step.
    pub fn new(width: usize, bias: Score, slope_variance: f64, keeps_correlations: bool) -> Effects {
        assert!(!keeps_correlations || width <= Effects::MOST_CORRELATED);
        let (cells, stride) = if keeps_correlations { (width * width, width + 1) } else { (width, 1) };
        let mut covariance = vec![0.0; cells];
        covariance.iter_mut().step_by(stride).for_each(|variance| *variance = slope_variance as f32);
        let mut means = vec![0.0; width];
        (means[0], covariance[0]) = (bias.mean as f32, bias.variance as f32);
        Effects { means, covariance }
    }

    pub fn means(&self) -> &[f32] {
        &self.means
    }

    /// Bytes held.
    pub fn size(&self) -> usize {
        size_of::<Effects>() + size_of::<f32>() * (self.means.len() + self.covariance.len())
    }

    #[inline]
    pub fn mean_along(&self, direction: &[Entry]) -> f64 {
        along(&self.means, self.within(direction)).into()
    }

    #[inline]
    pub fn along(&self, direction: &[Entry]) -> Score {
        let (direction, width) = (self.within(direction), self.means.len());
        let mut variance = 0.0;
        for (at, &(column, value)) in direction.iter().enumerate() {
            let column = column as usize;
            variance += if self.is_diagonal() {
                value * value * self.covariance[column]
            } else {
                let row = &self.covariance[column * width..];
                value * (value * row[column] + 2.0 * along(row, &direction[..at]))
            };
        }
        Score { mean: along(&self.means, direction).into(), variance: variance.max(0.0).into() }
    }

    pub fn learn(&mut self, direction: &[Entry], step: Step) {
        let (direction, width) = (self.within(direction), self.means.len());
        let (shift, shrink) = (step.shift as f32, step.shrink as f32);
        if self.is_diagonal() {
            for &(column, value) in direction {
                let spread = self.covariance[column as usize] * value;
                self.means[column as usize] += shift * spread;
                self.covariance[column as usize] -= shrink * spread * spread;
            }
            return;
        }
        let spread = &mut [0.0; Effects::MOST_CORRELATED][..width];
        for &(column, value) in direction {
            let row = &self.covariance[column as usize * width..];
            spread.iter_mut().zip(row).for_each(|(sum, cell)| *sum += value * cell);
        }
        for ((mean, row), down) in self.means.iter_mut().zip(self.covariance.chunks_exact_mut(width)).zip(&*spread) {
            *mean += shift * down;
            row.iter_mut().zip(&*spread).for_each(|(cell, across)| *cell -= shrink * (down * across));
        }
    }

    /// Lets the bias take a random step, until its variance reaches `most`.
    pub fn drift(&mut self, variance: f64, most: f64) {
        self.covariance[0] = self.covariance[0].max((f64::from(self.covariance[0]) + variance).min(most) as f32);
    }

    fn is_diagonal(&self) -> bool {
        self.covariance.len() == self.means.len()
    }

    #[inline]
    fn within<'d>(&self, direction: &'d [Entry]) -> &'d [Entry] {
        &direction[..direction.iter().rposition(|entry| (entry.0 as usize) < self.means.len()).map_or(0, |at| at + 1)]
    }
}

#[inline]
fn along(dense: &[f32], direction: &[Entry]) -> f32 {
    direction.iter().map(|&(column, value)| value * dense[column as usize]).sum()
}
