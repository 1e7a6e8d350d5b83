use std::ops::Range;
use std::path::PathBuf;
use std::{fmt, io};

use crate::Unavailable;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{0}. Restore the folder from a backup, or run `masthead verify --repair` to go on without what is lost")]
    Damaged(Damage),
    #[error("{}: {what}. Restore the folder from a backup", path.display())]
    Lost { path: PathBuf, what: &'static str },
    #[error("{} has format version {version}, which needs a newer Masthead", path.display())]
    NewerFormat { path: PathBuf, version: u32 },
    #[error("{} is in use by another Masthead server", .0.display())]
    InUse(PathBuf),
    #[error("{} is not a Masthead data folder: it has no journal", .0.display())]
    NoJournal(PathBuf),
    #[error("cannot use NATS: {0}")]
    Nats(String),
    /// The folder and the cluster do not go together.
    #[error("{0}")]
    Cluster(String),
    #[error("{url}: {cause}")]
    Remote { url: String, cause: String },
}

/// Bytes that were once safely stored, and no longer read as they were written.
#[derive(Clone, Debug, PartialEq)]
pub struct Damage {
    pub path: PathBuf,
    /// None if the file can only be judged as a whole.
    pub bytes: Option<Range<usize>>,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is damaged", self.path.display())?;
        self.bytes.as_ref().map_or(Ok(()), |bytes| write!(f, " from byte {} to byte {}", bytes.start, bytes.end))
    }
}

impl Error {
    /// Callers learn why a write failed, but not where this server keeps its files.
    pub(crate) fn for_callers(&self) -> Unavailable {
        Unavailable(match self {
            Error::Io { cause, .. } => format!("the journal cannot be written: {cause}"),
            Error::Nats(_) => "NATS is not storing the journal, so this node is stale".into(),
            Error::Cluster(_) => "this node cannot follow its cluster, and is stale; see its log".into(),
            _ => "the data folder is damaged; see the server's log".into(),
        })
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Error::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }
}
