//! A file for each command: its arguments, and a `run` that calls the library and prints.

pub mod backup;
pub mod check;
pub mod demo;
pub mod evaluate;
pub mod export;
pub mod import;
pub mod items;
pub mod predict;
pub mod segment;
pub mod serve;
pub mod shape;
pub mod simulate;
pub mod train;
pub mod verify;
