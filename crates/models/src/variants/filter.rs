//! A Kalman filter over the log click rates of one item's variants, under one hypothesis.

use serde::{Deserialize, Serialize};

/// How an item behaves, on the scale of log click rates.
#[derive(Clone, Copy)]
pub(super) struct Hypothesis {
    /// The standard deviation of a variant about the item's level.
    pub difference: f64,
    /// How far the level, which carries every variant with it, is expected to fall from one period to the next.
    fade: f64,
    /// The standard deviation of that step.
    drift: f64,
}

const DIFFERENCES: [f64; 4] = [0.07, 0.15, 0.3, 0.6];
/// Fade and drift: steady, fading slowly, fading fast, and erratic.
const MOTIONS: [(f64, f64); 4] = [(0.0, 0.0), (0.04, 0.05), (0.13, 0.1), (0.0, 0.25)];
pub(super) const HYPOTHESES: usize = DIFFERENCES.len() * MOTIONS.len();

pub(super) fn hypotheses() -> impl Iterator<Item = Hypothesis> {
    MOTIONS.into_iter().flat_map(|(fade, drift)| DIFFERENCES.map(|difference| Hypothesis { difference, fade, drift }))
}

/// A variant's Poisson log-likelihood, expanded to second order about the log rate `about`.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub variant: usize,
    pub about: f64,
    pub clicks: f64,
    /// The clicks expected at `about`.
    pub expected: f64,
}

/// A joint normal belief about the item's level, which comes first, and its variants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Filter {
    means: Vec<f64>,
    /// Row by row.
    covariances: Vec<f64>,
    /// Of all readings so far, less a term that every hypothesis shares.
    pub log_likelihood: f64,
}

impl Filter {
    /// The level starts vague, anywhere from a tenth of a percent to a third. Only differences from it matter.
    pub fn new() -> Filter {
        Filter { means: vec![0.02f64.ln()], covariances: vec![2.0], log_likelihood: 0.0 }
    }

    pub fn mean(&self, variant: usize) -> f64 {
        self.means[variant + 1]
    }

    pub fn covariance(&self, one: usize, other: usize) -> f64 {
        self.covariances[(one + 1) * self.means.len() + other + 1]
    }

    pub fn add_variant(&mut self, hypothesis: Hypothesis) {
        self.rearrange(&(0..self.means.len()).chain([0]).collect::<Vec<_>>());
        let last = self.covariances.len() - 1;
        self.covariances[last] += hypothesis.difference.powi(2);
    }

    pub fn remove_variant(&mut self, variant: usize) {
        self.rearrange(&(0..self.means.len()).filter(|&at| at != variant + 1).collect::<Vec<_>>());
    }

    fn rearrange(&mut self, sources: &[usize]) {
        let rows = sources.iter().map(|row| &self.covariances[row * self.means.len()..]);
        self.covariances = rows.flat_map(|row| sources.iter().map(|&column| row[column])).collect();
        self.means = sources.iter().map(|&at| self.means[at]).collect();
    }

    pub fn next_period(&mut self, hypothesis: Hypothesis) {
        self.means.iter_mut().for_each(|mean| *mean -= hypothesis.fade);
        self.covariances.iter_mut().for_each(|covariance| *covariance += hypothesis.drift.powi(2));
    }

    pub fn read(&mut self, readings: &[Reading]) {
        let size = self.means.len();
        let mut column = vec![0.0; size];
        for &Reading { variant, about, clicks, expected } in readings {
            column.copy_from_slice(&self.covariances[(variant + 1) * size..][..size]);
            let (offset, variance) = (self.mean(variant) - about, column[variant + 1]);
            let (slope, narrowing) = (clicks - expected * (1.0 + offset), 1.0 + expected * variance);
            self.log_likelihood += offset * (clicks - expected * (1.0 + offset / 2.0))
                + (slope * slope * variance / narrowing - narrowing.ln()) / 2.0;
            for ((mean, row), along) in self.means.iter_mut().zip(self.covariances.chunks_exact_mut(size)).zip(&column)
            {
                *mean += along * (slope / narrowing);
                row.iter_mut().zip(&column).for_each(|(cell, across)| *cell -= along * across * (expected / narrowing));
            }
        }
    }
}
