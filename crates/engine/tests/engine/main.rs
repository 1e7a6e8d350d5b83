//! The engine's promises, checked through its public interface.

mod bucket_tests;
mod interpretation;
mod join;
mod learning;
mod pages;
mod personal;
mod policies;
mod rules;
mod segments;
mod shaping;
mod tracking;
mod traffic;
mod variants;
