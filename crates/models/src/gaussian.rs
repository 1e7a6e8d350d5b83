//! A Gaussian belief about a short vector, learnt one rank-one step at a time.

use serde::{Deserialize, Serialize};

use crate::link::Step;

/// The longest vector.
pub const MOST_DIMENSIONS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gaussian {
    pub mean: Vec<f32>,
    /// Square, by rows. It is empty if the belief is frozen: certain, and deaf to evidence.
    pub covariance: Vec<f32>,
}

impl Gaussian {
    pub fn frozen(mean: Vec<f32>) -> Gaussian {
        Gaussian { mean, covariance: Vec::new() }
    }

    pub fn is_frozen(&self) -> bool {
        self.covariance.is_empty()
    }

    /// Bytes on the heap.
    pub fn size(&self) -> usize {
        size_of::<f32>() * (self.mean.capacity() + self.covariance.capacity())
    }

    #[cfg(test)]
    fn mean_along(&self, direction: &[f32]) -> f32 {
        dot(&self.mean, direction)
    }

    #[inline]
    pub fn variance_along(&self, direction: &[f32]) -> f32 {
        if self.is_frozen() { 0.0 } else { dot(&self.spread(direction), direction).max(0.0) }
    }

    #[inline]
    pub fn variances(&self) -> impl Iterator<Item = f32> {
        self.covariance.iter().step_by(self.mean.len() + 1).copied()
    }

    /// Adds an independent coordinate with a mean of zero.
    pub fn push(&mut self, variance: f32) {
        let (width, old) = (self.mean.len(), std::mem::take(&mut self.covariance));
        self.mean.reserve_exact(1);
        self.mean.push(0.0);
        self.covariance = vec![0.0; (width + 1) * (width + 1)];
        self.covariance
            .chunks_exact_mut(width + 1)
            .zip(old.chunks_exact(width))
            .for_each(|(new, old)| new[..width].copy_from_slice(old));
        self.covariance[width * (width + 2)] = variance;
    }

    /// Multiplies one coordinate by `factor`.
    pub fn scale(&mut self, at: usize, factor: f32) {
        let width = self.mean.len();
        self.mean[at] *= factor;
        self.covariance.iter_mut().skip(at * width).take(width).for_each(|cell| *cell *= factor);
        self.covariance.iter_mut().skip(at).step_by(width).for_each(|cell| *cell *= factor);
    }

    /// Takes `step`, for a score in which this vector is multiplied by `direction`.
    pub fn learn(&mut self, direction: &[f32], step: Step) {
        if self.is_frozen() {
            return;
        }
        let (spread, shift, shrink) = (self.spread(direction), step.shift as f32, step.shrink as f32);
        let width = self.mean.len();
        for ((mean, row), along) in self.mean.iter_mut().zip(self.covariance.chunks_exact_mut(width)).zip(spread) {
            *mean += shift * along;
            row.iter_mut().zip(&spread).for_each(|(cell, across)| *cell -= shrink * (along * across));
        }
    }

    /// The covariance times `direction`.
    #[inline]
    fn spread(&self, direction: &[f32]) -> [f32; MOST_DIMENSIONS] {
        let mut spread = [0.0; MOST_DIMENSIONS];
        for (row, weight) in self.covariance.chunks_exact(self.mean.len()).zip(direction) {
            spread.iter_mut().zip(row).for_each(|(sum, cell)| *sum += weight * cell);
        }
        spread
    }
}

/// Over the shorter of the two.
#[inline]
pub fn dot(one: &[f32], other: &[f32]) -> f32 {
    let length = one.len().min(other.len());
    let ((ones, one_rest), (others, other_rest)) = (one[..length].as_chunks::<4>(), other[..length].as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (one, other) in ones.iter().zip(others) {
        (0..4).for_each(|lane| sums[lane] += one[lane] * other[lane]);
    }
    sums.iter().sum::<f32>() + one_rest.iter().zip(other_rest).map(|(a, b)| a * b).sum::<f32>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::link::{Evidence, Link, Score};

    #[test]
    fn steps_reach_the_posterior_of_a_linear_regression() {
        let link = Link::Ratings { noise: 1.0, low: 0.0, high: 9.0 };
        let mut belief = Gaussian { mean: vec![0.0; 2], covariance: vec![1.0, 0.0, 0.0, 1.0] };
        for (direction, value) in [([1.0, 0.0], 1.0), ([1.0, 1.0], 3.0), ([1.0, 2.0], 4.0)] {
            let (mean, variance) = (belief.mean_along(&direction).into(), belief.variance_along(&direction).into());
            belief.learn(&direction, link.step(Score { mean, variance }, Evidence::Rating { value, weight: 1.0 }));
        }
        // The precision is [[4, 3], [3, 6]], and X'y is [8, 11].
        let exact = [1.0, 20.0 / 15.0, 6.0 / 15.0, -3.0 / 15.0, -3.0 / 15.0, 4.0 / 15.0];
        assert!(
            belief.mean.iter().chain(&belief.covariance).zip(exact).all(|(ours, exact)| (ours - exact).abs() < 1e-6)
        );
    }
}
