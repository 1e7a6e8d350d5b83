use std::ops::Range;
use std::path::PathBuf;
use std::{fmt, io};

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
    pub fn is_not_found(&self) -> bool {
        matches!(self, Error::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }
}
