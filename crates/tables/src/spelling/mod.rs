//! How values are spelt in text.

pub(crate) mod number;
pub(crate) mod text;
pub(crate) mod time;

use self::number::Decimal;
use self::time::TimeFormat;

/// A file's conventions, from the user's options or else from the values in it that can be read only one way.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spelling {
    pub decimal: Option<Decimal>,
    /// Whether `1.234` is in doubt while `decimal` is unknown, as it is between semicolons.
    pub doubts_points: bool,
    pub time: Option<TimeFormat>,
}

/// The one convention that all the evidence shows, if there is one.
pub(crate) fn unanimous<T: PartialEq>(mut evidence: impl Iterator<Item = T>) -> Option<T> {
    let first = evidence.next()?;
    evidence.all(|other| other == first).then_some(first)
}
