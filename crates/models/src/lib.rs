//! The mathematics of Masthead, a folder a family.
//!
//! Nothing here knows of modules, visits or buckets. Items are opaque numbers and time is in whole seconds.

pub mod bandits;
pub mod exposure;
mod gamma;
pub mod lift;
pub mod popularity;
pub mod segments;

pub use gamma::{Gamma, Tally};
