//! Beliefs about a click rate, when clicks are Poisson with mean `rate × exposure`.

use std::ops::{Add, AddAssign, Mul};

use libm::lgamma;
use serde::{Deserialize, Serialize};

/// Clicks, and the exposure that produced them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub clicks: f64,
    pub exposure: f64,
}

impl Add for Tally {
    type Output = Tally;
    fn add(self, other: Tally) -> Tally {
        Tally { clicks: self.clicks + other.clicks, exposure: self.exposure + other.exposure }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        *self = *self + other;
    }
}

impl Mul<f64> for Tally {
    type Output = Tally;
    fn mul(self, factor: f64) -> Tally {
        Tally { clicks: self.clicks * factor, exposure: self.exposure * factor }
    }
}

/// A Gamma distribution over a click rate. `shape` is in clicks and `rate` in exposure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gamma {
    pub shape: f64,
    pub rate: f64,
}

impl Gamma {
    pub fn mean(self) -> f64 {
        self.shape / self.rate
    }

    pub fn standard_deviation(self) -> f64 {
        self.shape.sqrt() / self.rate
    }

    /// The belief about a rate that is `factor` times this one.
    pub fn times(self, factor: f64) -> Gamma {
        Gamma { rate: self.rate / factor, ..self }
    }

    /// The posterior after seeing `tally`.
    pub fn given(self, tally: Tally) -> Gamma {
        Gamma { shape: self.shape + tally.clicks, rate: self.rate + tally.exposure }
    }

    /// The negative-binomial log-probability of `tally`, less `ln(exposure^clicks / clicks!)`, which no belief changes.
    pub fn log_likelihood(self, tally: Tally) -> f64 {
        let of_none = -self.shape * (tally.exposure / self.rate).ln_1p();
        if tally.clicks == 0.0 {
            return of_none;
        }
        let posterior = self.given(tally);
        of_none + lgamma(posterior.shape) - lgamma(self.shape) - tally.clicks * posterior.rate.ln()
    }
}

/// The mean of a grid's values, each weighted by the exponential of its log-density.
pub(crate) fn posterior_mean(grid: impl Iterator<Item = f64>, log_density: impl Fn(f64) -> f64) -> f64 {
    let points: Vec<(f64, f64)> = grid.map(|value| (value, log_density(value))).collect();
    let peak = points.iter().map(|point| point.1).fold(f64::NEG_INFINITY, f64::max);
    let (sum, mass) = points.iter().fold((0.0, 0.0), |(sum, mass), (value, density)| {
        let weight = (density - peak).exp();
        (sum + value * weight, mass + weight)
    });
    sum / mass
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_likelihood_is_the_poisson_integrated_over_the_belief() {
        let (belief, tally) = (Gamma { shape: 3.0, rate: 100.0 }, Tally { clicks: 4.0, exposure: 80.0 });
        let step = 1e-5;
        let integral: f64 = (0..100_000)
            .map(|index| (f64::from(index) + 0.5) * step)
            .map(|p| 100f64.powi(3) * p * p * (-100.0 * p).exp() / 2.0 * p.powi(4) * (-80.0 * p).exp() * step)
            .sum();
        assert!((belief.log_likelihood(tally) - integral.ln()).abs() < 1e-6);
    }
}
