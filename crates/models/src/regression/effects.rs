//! A Gaussian belief about one item's coefficients, which are met a few at a time.

use fearless_simd::{Level, dispatch};
use serde::{Deserialize, Serialize};

use crate::link::{Score, Step};
use crate::sparse::Entry;
use crate::vector::add_scaled;

/// Coefficient 0 is the item's bias. A direction is in order of column, and its columns past the width are ignored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Effects {
    means: Vec<f32>,
    /// Square, by rows, or else its diagonal alone.
    covariance: Vec<f32>,
}

/// A direction that is put to many items' effects, with its part of the work done once.
pub struct Probe<'d> {
    direction: &'d [Entry],
    /// The size of the covariance that `cells` are for.
    size: usize,
    /// What each of its cells counts for in the variance, in fours that can be added up side by side.
    cells: Vec<Entry>,
}

impl<'d> Probe<'d> {
    pub fn new(direction: &'d [Entry]) -> Probe<'d> {
        Probe { direction, size: 0, cells: Vec::new() }
    }

    /// As [`Effects::along`].
    #[inline]
    pub fn along(&mut self, effects: &Effects) -> Score {
        if effects.is_diagonal() {
            return effects.along(self.direction);
        }
        let (direction, covariance) = (effects.within(self.direction), effects.covariance.as_slice());
        if self.size != covariance.len() {
            self.lay_out(direction, effects.means.len() as u32);
        }
        let mut sums = [0.0; 4];
        for four in self.cells.as_chunks::<4>().0 {
            sums = std::array::from_fn(|at| sums[at] + four[at].1 * covariance[four[at].0 as usize]);
        }
        Score { mean: along(&effects.means, direction).into(), variance: sums.iter().sum::<f32>().max(0.0).into() }
    }

    fn lay_out(&mut self, direction: &[Entry], width: u32) {
        (self.size, self.cells) = ((width * width) as usize, Vec::with_capacity((direction.len() + 2).pow(2) / 2 + 2));
        for (at, &(row, value)) in direction.iter().enumerate() {
            self.cells.extend(direction[..at].iter().map(|&(column, own)| (row * width + column, 2.0 * value * own)));
            self.cells.push((row * width + row, value * value));
        }
        self.cells.resize(self.cells.len().next_multiple_of(4), (0, 0.0));
    }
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

    #[cfg(test)]
    pub(super) fn means(&self) -> &[f32] {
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
        // The widest vectors that the processor has.
        dispatch!(Level::new(), _simd => {
            let spread = &mut [0.0; Effects::MOST_CORRELATED][..width];
            for &(column, value) in direction {
                add_scaled(spread, value, &self.covariance[column as usize * width..]);
            }
            add_scaled(&mut self.means, shift, spread);
            for (row, down) in self.covariance.chunks_exact_mut(width).zip(&*spread) {
                for (cell, across) in row.iter_mut().zip(&*spread) {
                    *cell -= shrink * (down * across);
                }
            }
        });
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_finds_what_the_effects_themselves_do_at_any_width() {
        let direction = [(0, 1.0), (2, -0.5), (3, 2.0), (6, 1.0)];
        let mut probe = Probe::new(&direction);
        for (width, keeps_correlations) in [(8, true), (4, true), (8, false), (8, true)] {
            let mut effects = Effects::new(width, Score { mean: 0.3, variance: 1.0 }, 0.5, keeps_correlations);
            effects.learn(&[(0, 1.0), (3, 1.0), (6, -1.0)], Step { shift: 0.4, shrink: 0.3 });
            let (found, expected) = (probe.along(&effects), effects.along(&direction));
            assert!(found.mean == expected.mean && (found.variance - expected.variance).abs() < 1e-6);
        }
    }
}
