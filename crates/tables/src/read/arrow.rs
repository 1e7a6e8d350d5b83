//! Rows from Arrow's batches, whether Parquet decoded them or a caller has them in memory.

use std::ops::{ControlFlow, Range};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;

use super::Column;
use super::row::{Cell, Origin, Row, Rows};
use super::values::{Plain, Values};
use crate::error::Result;

pub(super) const BATCH_ROWS: usize = 4_096;
const ROWS_A_CHUNK: usize = 1 << 18;

/// A table in memory. It is read where it lies.
#[derive(Clone, Debug)]
pub struct Frame {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

/// Cuts so many rows into chunks.
pub(super) fn runs(rows: usize) -> impl Iterator<Item = Range<usize>> + Send {
    (0..rows).step_by(ROWS_A_CHUNK).map(move |start| start..rows.min(start + ROWS_A_CHUNK))
}

impl Frame {
    pub(super) fn rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    /// `run` counts rows over all batches.
    pub(super) fn visit_rows(
        &self,
        run: &Range<usize>,
        rows: &Rows<'_>,
        visit: &mut dyn FnMut(&Row<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let (mut reader, mut first) = (BatchReader::new(rows, run.start as u64 + 1), 0);
        for batch in &self.batches {
            let [start, end] = [run.start, run.end].map(|row| row.saturating_sub(first).min(batch.num_rows()));
            for start in (start..end).step_by(BATCH_ROWS) {
                let wanted =
                    batch.columns().iter().zip(rows.targets).filter_map(|(array, target)| target.map(|_| array));
                if reader.visit_rows(wanted, start..end.min(start + BATCH_ROWS), visit)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            first += batch.num_rows();
        }
        Ok(ControlFlow::Continue(()))
    }
}

pub(super) struct BatchReader<'r> {
    rows: &'r Rows<'r>,
    /// Of the next row.
    number: u64,
    /// For each row of a batch, its cells in the columns whose zeros are skipped.
    scattered: Vec<Vec<(Column, Plain)>>,
}

impl<'r> BatchReader<'r> {
    pub fn new(rows: &'r Rows<'r>, first_row: u64) -> BatchReader<'r> {
        BatchReader { rows, number: first_row, scattered: vec![Vec::new(); BATCH_ROWS] }
    }

    /// `arrays` are those of the wanted columns, and `run` has at most [`BATCH_ROWS`].
    pub fn visit_rows<'a>(
        &mut self,
        arrays: impl Iterator<Item = &'a ArrayRef>,
        run: Range<usize>,
        visit: &mut dyn FnMut(&Row<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let BatchReader { rows, number, scattered } = self;
        let of_folders = (0..rows.blank.len()).filter(|&index| !matches!(rows.blank[index], Cell::Empty)).map(Column);
        let mut columns = Vec::new();
        for (&column, array) in rows.targets.iter().flatten().zip(arrays) {
            let values = Values::new(array, run.clone());
            if !(rows.part.skips_zeros && values.scatter(|index, cell| scattered[index].push((column, cell)))) {
                columns.push((column, values));
            }
        }
        let mut filled: Vec<_> = of_folders.chain(columns.iter().map(|(column, _)| *column)).collect();
        let (mut cells, always_filled) = (rows.blank.to_vec(), filled.len());
        for (index, scattered) in scattered.iter_mut().enumerate().take(run.len()) {
            for (column, values) in &columns {
                cells[column.0].set(values.cell(index));
            }
            while let Some((column, cell)) = scattered.pop() {
                cells[column.0].set(match cell {
                    Plain::Integer(integer) => Cell::Integer(integer),
                    Plain::Number(number) if number.is_nan() => Cell::Empty,
                    Plain::Number(number) => Cell::Number(number),
                    Plain::Boolean(boolean) => Cell::Boolean(boolean),
                });
                filled.push(column);
            }
            if visit(&rows.row(&cells, Origin::Row(*number)).with_filled(&filled))?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
            filled[always_filled..].iter().for_each(|column| cells[column.0].set(Cell::Empty));
            filled.truncate(always_filled);
            *number += 1;
        }
        Ok(ControlFlow::Continue(()))
    }
}
