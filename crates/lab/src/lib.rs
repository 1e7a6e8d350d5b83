//! Offline work with Masthead: evaluate, simulate and export.

pub mod charts;
pub mod evaluate;
pub mod export;
pub mod segment;
pub mod simulate;
pub mod workshop;
