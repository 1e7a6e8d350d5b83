//! A joint belief about some variants, reduced to what bears on their differences.

use crate::link::Score;

const LEAST_VARIANCE: f64 = 1e-9;

/// A normal belief about log click rates.
pub(super) struct Comparison {
    pub means: Vec<f64>,
    /// Row by row.
    pub covariances: Vec<f64>,
}

impl Comparison {
    /// The one with the means and covariances of a mixture, whose weights sum to 1.
    pub fn of_mixture(parts: &[(f64, Comparison)]) -> Comparison {
        let count = parts[0].1.means.len();
        let means: Vec<f64> =
            (0..count).map(|at| parts.iter().map(|(weight, part)| weight * part.means[at]).sum()).collect();
        let covariance = |one: usize, other: usize| {
            let about_means = |part: &Comparison| {
                part.row(one)[other] + (part.means[one] - means[one]) * (part.means[other] - means[other])
            };
            parts.iter().map(|(weight, part)| weight * about_means(part)).sum()
        };
        let covariances = (0..count * count).map(|cell| covariance(cell / count, cell % count)).collect();
        Comparison { means, covariances }
    }

    fn row(&self, at: usize) -> &[f64] {
        &self.covariances[at * self.means.len()..][..self.means.len()]
    }

    /// Independent beliefs in which the differences that matter most are as uncertain as in the joint one: those among
    /// the top three, and those between the leader and the rest.
    pub fn scores(&self) -> Vec<Score> {
        let Some(first) = self.leader_without(&[]) else { return Vec::new() };
        let apart = |one: usize, other: usize| self.row(one)[one] + self.row(other)[other] - 2.0 * self.row(one)[other];
        let second = self.leader_without(&[first]).unwrap_or(first);
        let own = match self.leader_without(&[first, second]) {
            Some(third) => (apart(first, second) + apart(first, third) - apart(second, third)) / 2.0,
            None => self.learnable_variance(first),
        };
        let own = own.min(apart(first, second)).max(0.0);
        let variance = |at: usize| if at == first { own } else { apart(first, at) - own }.max(LEAST_VARIANCE);
        self.means.iter().enumerate().map(|(at, &mean)| Score { mean, variance: variance(at) }).collect()
    }

    /// The part of the doubt between a variant and its strongest rival that showing this variant would remove.
    pub fn learnable_variance(&self, at: usize) -> f64 {
        let rival = self.leader_without(&[at]).unwrap_or(at);
        (self.row(at)[at] - self.row(at)[rival]).max(LEAST_VARIANCE)
    }

    fn leader_without(&self, some: &[usize]) -> Option<usize> {
        let rest = (0..self.means.len()).filter(|at| !some.contains(at));
        rest.max_by(|&one, &other| self.means[one].total_cmp(&self.means[other]))
    }
}
