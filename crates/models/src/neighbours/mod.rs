//! Who is like whom, from responses alone.

mod plsi;
mod similar;

pub use plsi::memberships;
pub use similar::{Similarity, most_similar};
