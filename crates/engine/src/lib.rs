//! The loop of Masthead: catalog, rank, join and learn, with no I/O.

pub mod features;
pub mod item;
pub mod limits;
pub mod time;

pub use features::Features;
pub use item::Item;
pub use time::{Span, Time};
