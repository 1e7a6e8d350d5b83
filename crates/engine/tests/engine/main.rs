//! The engine's promises, checked through its public interface.

mod bucket_tests;
mod join;
mod learning;
mod policies;
mod tracking;
mod traffic;
