//! The engine's promises, checked through its public interface.

mod bucket_tests;
mod interpretation;
mod join;
mod learning;
mod personal;
mod policies;
mod segments;
mod tracking;
mod traffic;
mod variants;
