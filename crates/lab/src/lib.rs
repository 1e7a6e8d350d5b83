//! Offline work with Masthead: train, evaluate, simulate and export.

pub mod charts;
mod columns;
pub mod config_file;
pub mod evaluate;
pub mod export;
pub mod model_file;
pub mod place;
pub mod segment;
pub mod shape;
pub mod simulate;
pub mod train;
pub mod workshop;
