//! Linear models over the rows of a [`Sparse`](crate::sparse::Sparse) matrix.
//!
//! A [`Lasso`] is prepared once for a matrix and its row weights, and then fits any number of targets.
//!
//! The rest is for regression on users and items together. A [`Bilinear`] model scores an item from its features, and
//! a [`Correction`] learns online how each item departs from that, in all the user's terms or along a [`Basis`].

mod basis;
pub mod bilinear;
mod cells;
mod correction;
mod dense;
mod effects;
pub mod lasso;
mod moments;
mod reduced_rank;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use basis::Basis;
pub use bilinear::Bilinear;
pub use cells::{Cell, Table};
pub use correction::{Corrected, Correction, Noise};
pub use effects::{Effects, Probe};
pub use lasso::Lasso;

use crate::sparse::{Entry, dot};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Linear {
    pub intercept: f64,
    /// One for each column.
    pub coefficients: Vec<f64>,
}

impl Linear {
    pub fn predict(&self, row: &[Entry]) -> f64 {
        self.intercept + dot(row, &self.coefficients)
    }
}
