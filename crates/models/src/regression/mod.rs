//! Linear models over the rows of a [`Sparse`](crate::segments::Sparse) matrix.
//!
//! [`Ridge`] and [`Lasso`] are prepared once for a matrix and its row weights, and then fit any number of targets.

mod dense;
pub mod lasso;
pub mod ridge;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use lasso::Lasso;
pub use ridge::Ridge;

use crate::segments::Entry;
use crate::segments::sparse::dot;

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
