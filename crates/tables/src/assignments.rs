//! Writes which segment each user is in.

use std::path::Path;

use crate::error::Result;
use crate::write::{Field, Kind, TableWriter};

/// Streams `id,segment` to a file, which appears only once [`AssignmentWriter::finish`] succeeds.
pub struct AssignmentWriter(TableWriter);

impl AssignmentWriter {
    pub fn create(path: &Path) -> Result<AssignmentWriter> {
        TableWriter::create(path, &[("id".into(), Kind::Text), ("segment".into(), Kind::Integer)]).map(AssignmentWriter)
    }

    pub fn write(&mut self, id: &str, segment: u16) -> Result<()> {
        self.0.put(Some(Field::Id(id)));
        self.0.put(Some(Field::Integer(segment.into())));
        self.0.end_row()
    }

    /// Puts the file in place, and returns the number of rows.
    pub fn finish(self) -> Result<u64> {
        self.0.finish()
    }
}
