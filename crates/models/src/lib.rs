//! The mathematics of Masthead, a folder a family.
//!
//! Nothing here knows of modules, visits or buckets. Items are opaque numbers and time is in whole seconds.

pub mod bandits;
pub mod exposure;
pub mod factors;
mod folds;
mod gamma;
pub mod gaussian;
pub mod graphical_lasso;
pub mod lift;
pub mod link;
mod loss;
pub mod neighbours;
pub mod outcomes;
pub mod personal;
pub mod popularity;
pub mod regression;
pub mod rivalry;
pub mod segments;
pub mod shaping;
pub mod sparse;
pub mod text;
pub mod topics;
pub mod trees;
pub mod variants;
mod vector;

pub use folds::Fitted;
pub use gamma::{Gamma, Tally};
pub use loss::Loss;

/// Standard errors to each end of a 95% interval.
pub const Z_95: f64 = 1.959_963_984_540_054;
