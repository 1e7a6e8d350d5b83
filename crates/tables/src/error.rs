//! What went wrong with a table, and where.

use std::fmt;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

/// Prints as `log.csv, line 7, column click: "maybe" is not 0 or 1`.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    file: PathBuf,
    place: Option<Place>,
    column: Option<String>,
    cause: String,
}

/// Counted from 1. Text files have lines, and Parquet files have rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Line(u64),
    Row(u64),
}

impl Error {
    pub fn new(file: &Path, cause: impl fmt::Display) -> Error {
        Error(Box::new(Details { file: file.into(), place: None, column: None, cause: cause.to_string() }))
    }

    pub fn at(mut self, place: Place) -> Error {
        self.0.place = Some(place);
        self
    }

    pub fn in_column(mut self, column: &str) -> Error {
        self.0.column = Some(column.into());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.file.display())?;
        match self.0.place {
            Some(Place::Line(line)) => write!(f, ", line {line}")?,
            Some(Place::Row(row)) => write!(f, ", row {row}")?,
            None => {}
        }
        if let Some(column) = &self.0.column {
            write!(f, ", column {column}")?;
        }
        write!(f, ": {}", self.0.cause)
    }
}

impl std::error::Error for Error {}

/// Names the file in another library's error.
pub(crate) trait InFile<T> {
    fn in_file(self, file: &Path) -> Result<T>;
}

impl<T, E: fmt::Display> InFile<T> for std::result::Result<T, E> {
    fn in_file(self, file: &Path) -> Result<T> {
        self.map_err(|cause| Error::new(file, cause))
    }
}

/// A user's text for a message: in quotes, cut short, and with control characters made visible.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
