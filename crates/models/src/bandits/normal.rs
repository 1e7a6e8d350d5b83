//! The value of an option on a normal quantity.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

pub(crate) fn density(z: f64) -> f64 {
    (-0.5 * z * z).exp() / TAU.sqrt()
}

pub(crate) fn chance_below(z: f64) -> f64 {
    0.5 * libm::erfc(-z * FRAC_1_SQRT_2)
}

/// `E max(X, 0)` for a normal `X`.
pub(crate) fn positive_part(mean: f64, deviation: f64) -> f64 {
    if deviation == 0.0 {
        return mean.max(0.0);
    }
    deviation * density(mean / deviation) + mean * chance_below(mean / deviation)
}
