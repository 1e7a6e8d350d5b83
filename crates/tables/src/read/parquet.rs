//! Parquet.

use std::fs::File;
use std::ops::{ControlFlow, Range};
use std::path::Path;

use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ArrowStringType, ProjectionMask};

use super::arrow::{BATCH_ROWS, BatchReader, runs};
use super::row::{Row, Rows};
use crate::error::{InFile, Result};

pub(super) struct Parquet {
    metadata: ArrowReaderMetadata,
    first_rows: Vec<u64>,
}

impl Parquet {
    pub(super) fn open(path: &Path) -> Result<(Parquet, Vec<String>)> {
        // Without the writer's Arrow schema, dictionaries and large types arrive as their plain kinds. As views,
        // repeated strings are not copied.
        let options = ArrowReaderOptions::new()
            .with_skip_arrow_metadata(true)
            .with_arrow_string_type(Some(ArrowStringType::Utf8View));
        let metadata = ArrowReaderMetadata::load(&File::open(path).in_file(path)?, options).in_file(path)?;
        let names = metadata.schema().fields().iter().map(|field| field.name().clone()).collect();
        let sizes = metadata.metadata().row_groups().iter().map(|group| group.num_rows() as u64);
        let first_rows = sizes.scan(1, |next, size| Some(std::mem::replace(next, *next + size))).collect();
        Ok((Parquet { metadata, first_rows }, names))
    }

    pub(super) fn stated_rows(&self) -> Option<usize> {
        self.metadata.metadata().file_metadata().num_rows().try_into().ok()
    }

    /// Each with its row group, and its share of the file. A group may hold more rows than fit in memory.
    pub(super) fn runs(&self) -> impl Iterator<Item = (usize, Range<usize>, u64)> + Send {
        self.metadata.metadata().row_groups().iter().enumerate().flat_map(|(at, group)| {
            let (rows, bytes) = (group.num_rows() as usize, group.compressed_size() as f64);
            runs(rows).map(move |run| (at, run.clone(), (bytes * run.len() as f64 / rows as f64) as u64))
        })
    }

    pub(super) fn visit_rows(
        &self,
        (group, run): (usize, &Range<usize>),
        rows: &Rows<'_>,
        visit: &mut dyn FnMut(&Row<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let path = &rows.part.path;
        let roots = rows.targets.iter().enumerate().filter_map(|(root, target)| target.map(|_| root));
        let mut batches =
            ParquetRecordBatchReaderBuilder::new_with_metadata(File::open(path).in_file(path)?, self.metadata.clone())
                .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), roots))
                .with_row_groups(vec![group])
                .with_batch_size(BATCH_ROWS);
        if (run.len() as i64) < self.metadata.metadata().row_group(group).num_rows() {
            batches = batches.with_offset(run.start).with_limit(run.len());
        }
        let mut reader = BatchReader::new(rows, self.first_rows[group] + run.start as u64);
        for batch in batches.build().in_file(path)? {
            let batch = batch.in_file(path)?;
            if reader.visit_rows(batch.columns().iter(), 0..batch.num_rows(), visit)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
