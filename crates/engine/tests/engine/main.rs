//! The engine's promises, checked through its public interface.

mod join;
mod learning;
mod policies;
mod tracking;
mod traffic;
