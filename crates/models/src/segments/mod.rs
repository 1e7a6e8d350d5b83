//! Ways to put users into groups that share estimates.
//!
//! Users are rows of a [`Sparse`](crate::sparse::Sparse) matrix, and what they did is in [`Responses`]. A fit gives a [`Nearest`] or a
//! [`Tree`], which places any row. Sums run in an order that the data fixes, so the number of threads changes nothing.

pub mod held_out;
pub mod hierarchy;
pub mod kmeans;
mod minimise;
mod nearest;
mod responses;
pub mod selection;
pub mod tensor;
#[cfg(test)]
mod tests;
mod tree;

pub use nearest::Nearest;
pub use responses::{Response, Responses};
pub use tree::{Split, Tree};
