//! Offline work with Masthead: evaluate, simulate and export.

pub mod export;
pub mod simulate;
