//! The loop of Masthead: catalog, rank, join and learn.
//!
//! The engine does no I/O, and is handed its clock and its random numbers. [`State`] is a fold over the journal's
//! [`Record`]s, and a [`Ranker`] is an immutable view of it that decides visits. The server runs the two on separate
//! threads; [`Site`] runs them on one, for offline work.

pub mod access;
mod cached;
pub mod catalog;
pub mod condition;
pub mod config;
pub mod features;
pub mod forgetting;
pub mod installed;
pub mod interpretation;
pub mod item;
pub mod join;
pub mod keys;
pub mod learn;
mod lesson;
pub mod limits;
pub mod link;
pub mod policy;
pub mod rank;
pub mod record;
mod related;
pub mod report;
pub mod rules;
pub mod segmentation;
pub mod settings;
pub mod shaping;
mod site;
mod state;
pub mod supply;
pub mod time;
pub mod trained;
pub mod users;
pub mod variant;

pub use config::Config;
pub use features::Features;
pub use item::Item;
pub use lesson::Lesson;
pub use policy::Policy;
pub use rank::Ranker;
pub use record::Record;
pub use site::{OpenVisit, Site};
pub use state::{Journaled, Pulse, State};
pub use time::{Span, Time};

/// A request that cannot be carried out, and the part of it that is at fault.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {reason}")]
pub struct Refusal {
    pub field: String,
    pub reason: String,
}

impl Refusal {
    pub fn new(field: impl Into<String>, reason: impl Into<String>) -> Refusal {
        Refusal { field: field.into(), reason: reason.into() }
    }
}
