//! The embedded store: a journal, checkpoints of the state that it adds up to, and the ledger that drops duplicates.
//!
//! In a [`cluster`] the journal is a stream on NATS, of which each node's folder is a copy.
//!
//! The contract: what has been acknowledged is on disk, after the visit that it belongs to. A write that a crash tore
//! is dropped, as nobody was told of it. Any other damage is an error, until [`repair`] has marked it as a hole.

mod archive;
pub mod backup;
mod checkpoints;
pub mod cluster;
pub mod disk;
pub mod envelope;
mod erasure;
mod error;
mod intake;
mod journal;
mod ledger;
mod recovery;
mod remote;
mod secrets;
mod seeding;
mod tls;
mod verify;
mod writer;

pub use archive::Archive;
pub use checkpoints::Keeper;
pub use erasure::Erasure;
pub use error::{Damage, Error};
pub use intake::{Intake, Receipt, Unavailable};
pub use recovery::{Recovered, recover};
pub use remote::Remote;
pub use secrets::{Secrets, UserHasher, random};
pub use seeding::Seeding;
pub use tls::set_up_tls;
pub use verify::{repair, verify};
pub use writer::{Batch, Progress, Writer};

/// A byte of the journal, counted from its very beginning, across segments.
pub type Position = u64;
