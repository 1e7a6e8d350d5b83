//! The parts of a personal model that needs no training: each learns online, and sets its own hyperparameters.
//!
//! The logarithm of a click rate is the item's level, plus `x · w`, where `x` is the visitor's [`Projection`] and `w`
//! the item's [`Tastes`], plus a [`Regression`] on what all items share. An item's level and tastes start from what
//! [`Pooling`] expects of its features.

mod pooling;
mod projection;
mod regression;
mod tastes;

pub use pooling::{Normal, Pooling, Term};
pub use projection::{Change, Projection, Trait};
pub use regression::Regression;
pub use tastes::Tastes;

use crate::vector::add_scaled;

/// Of a visitor's projection, and of any regression here.
pub const DIMENSIONS: usize = 16;

pub type Vector = [f32; DIMENSIONS];

#[inline]
pub fn dot(one: &Vector, other: &Vector) -> f32 {
    // Four running sums, which the compiler keeps in one register.
    let mut sums = [0.0; 4];
    for (one, other) in one.as_chunks::<4>().0.iter().zip(other.as_chunks::<4>().0) {
        (0..4).for_each(|lane| sums[lane] += one[lane] * other[lane]);
    }
    sums.iter().sum()
}
