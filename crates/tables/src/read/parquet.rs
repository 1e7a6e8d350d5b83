//! Parquet.

use std::fs::File;
use std::ops::{ControlFlow, Range};
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float16Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType, TimestampSecondType, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_schema::{DataType, TimeUnit};
use masthead_engine::{Span, Time};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ArrowStringType, ProjectionMask};

use super::Column;
use super::row::{Cell, Origin, Row, Rows};
use crate::error::{InFile, Result};

const BATCH_ROWS: usize = 4_096;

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

    pub(super) fn group_sizes(&self) -> impl Iterator<Item = u64> + Send {
        self.metadata.metadata().row_groups().iter().map(|group| group.compressed_size() as u64)
    }

    pub(super) fn visit_rows(
        &self,
        group: usize,
        rows: &Rows<'_>,
        visit: &mut dyn FnMut(&Row<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let path = &rows.part.path;
        let roots = rows.targets.iter().enumerate().filter_map(|(root, target)| target.map(|_| root));
        let batches =
            ParquetRecordBatchReaderBuilder::new_with_metadata(File::open(path).in_file(path)?, self.metadata.clone())
                .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), roots))
                .with_row_groups(vec![group])
                .with_batch_size(BATCH_ROWS)
                .build();
        let mut number = self.first_rows[group];
        let of_folders = (0..rows.blank.len()).filter(|&index| !matches!(rows.blank[index], Cell::Empty)).map(Column);
        // For each row of a batch, its cells in the columns whose zeros are skipped.
        let mut scattered = vec![Vec::new(); BATCH_ROWS];
        for batch in batches.in_file(path)? {
            let batch = batch.in_file(path)?;
            let mut columns = Vec::new();
            for (&column, array) in rows.targets.iter().flatten().zip(batch.columns()) {
                let values = Values::new(array);
                if !(rows.part.skips_zeros && values.scatter(|index, cell| scattered[index].push((column, cell)))) {
                    columns.push((column, values));
                }
            }
            let mut filled: Vec<_> = of_folders.clone().chain(columns.iter().map(|(column, _)| *column)).collect();
            let (mut cells, always_filled) = (rows.blank.to_vec(), filled.len());
            for (index, scattered) in scattered.iter_mut().enumerate().take(batch.num_rows()) {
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
                if visit(&rows.row(&cells, Origin::Row(number)).with_filled(&filled))?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                filled[always_filled..].iter().for_each(|column| cells[column.0].set(Cell::Empty));
                filled.truncate(always_filled);
                number += 1;
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// An Arrow array, narrowed once to one of the few types that cells have.
pub(crate) struct Values<'a> {
    /// Empty if there are no nulls.
    present: Vec<bool>,
    typed: Typed<'a>,
}

/// A cell that borrows nothing, and is small.
#[derive(Clone, Copy)]
enum Plain {
    Integer(i64),
    Number(f64),
    Boolean(bool),
}

enum Typed<'a> {
    Integers(Vec<i64>),
    Numbers(Vec<f64>),
    Booleans(Vec<bool>),
    Times(Vec<Time>),
    Texts(&'a arrow_array::StringViewArray),
    Lists(&'a [i32], Box<Values<'a>>),
    /// The rarer types.
    Cells(Vec<Cell<'a>>),
}

impl<'a> Values<'a> {
    fn new(array: &'a dyn Array) -> Values<'a> {
        fn each<T: ArrowPrimitiveType, V>(array: &dyn Array, convert: impl Fn(T::Native) -> V) -> Vec<V> {
            array.as_primitive::<T>().values().iter().map(|value| convert(*value)).collect()
        }
        let whole =
            |value: i128| value.try_into().map_or_else(|_| Cell::Untyped(value.to_string().into()), Cell::Integer);
        let typed = match array.data_type() {
            DataType::Int8 => Typed::Integers(each::<Int8Type, _>(array, i64::from)),
            DataType::Int16 => Typed::Integers(each::<Int16Type, _>(array, i64::from)),
            DataType::Int32 => Typed::Integers(each::<Int32Type, _>(array, i64::from)),
            DataType::Int64 => Typed::Integers(each::<Int64Type, _>(array, i64::from)),
            DataType::UInt8 => Typed::Integers(each::<UInt8Type, _>(array, i64::from)),
            DataType::UInt16 => Typed::Integers(each::<UInt16Type, _>(array, i64::from)),
            DataType::UInt32 => Typed::Integers(each::<UInt32Type, _>(array, i64::from)),
            DataType::UInt64 => Typed::Cells(each::<UInt64Type, _>(array, |value| whole(value.into()))),
            DataType::Float16 => Typed::Numbers(each::<Float16Type, _>(array, f64::from)),
            DataType::Float32 => Typed::Numbers(each::<Float32Type, _>(array, f64::from)),
            DataType::Float64 => Typed::Numbers(each::<Float64Type, _>(array, f64::from)),
            DataType::Decimal128(_, 0) => Typed::Cells(each::<Decimal128Type, _>(array, whole)),
            DataType::Decimal128(_, scale) => {
                Typed::Numbers(each::<Decimal128Type, _>(array, |value| value as f64 / 10_f64.powi((*scale).into())))
            }
            DataType::Date32 => Typed::Times(each::<Date32Type, _>(array, |days| Time(0) + Span::days(days.into()))),
            DataType::Timestamp(unit, _) => Typed::Times(match unit {
                TimeUnit::Second => each::<TimestampSecondType, _>(array, |s| Time(s.saturating_mul(1_000))),
                TimeUnit::Millisecond => each::<TimestampMillisecondType, _>(array, Time),
                TimeUnit::Microsecond => each::<TimestampMicrosecondType, _>(array, |us| Time(us.div_euclid(1_000))),
                TimeUnit::Nanosecond => each::<TimestampNanosecondType, _>(array, |ns| Time(ns.div_euclid(1_000_000))),
            }),
            DataType::Utf8View => Typed::Texts(array.as_string_view()),
            DataType::Boolean => Typed::Booleans(array.as_boolean().values().iter().collect()),
            DataType::Binary => Typed::Cells(array.as_binary::<i32>().iter().map(from_bytes).collect()),
            DataType::FixedSizeBinary(_) => Typed::Cells(array.as_fixed_size_binary().iter().map(from_bytes).collect()),
            DataType::List(_) => {
                let lists = array.as_list::<i32>();
                Typed::Lists(lists.value_offsets(), Values::new(lists.values()).into())
            }
            _ => Typed::Cells(vec![Cell::Unsupported("a Parquet struct, map or time of day"); array.len()]),
        };
        let present = array.logical_nulls().map_or_else(Vec::new, |nulls| nulls.iter().collect());
        Values { present, typed }
    }

    #[inline(always)]
    fn cell(&self, index: usize) -> Cell<'_> {
        if self.present.get(index) == Some(&false) {
            return Cell::Empty;
        }
        match &self.typed {
            Typed::Integers(integers) => Cell::Integer(integers[index]),
            Typed::Numbers(numbers) if numbers[index].is_nan() => Cell::Empty,
            Typed::Numbers(numbers) => Cell::Number(numbers[index]),
            Typed::Booleans(booleans) => Cell::Boolean(booleans[index]),
            Typed::Times(times) => Cell::Time(times[index]),
            Typed::Texts(texts) => Cell::Text(texts.value(index).into()),
            Typed::Lists(offsets, values) => Cell::ArrowList(values, offsets[index]..offsets[index + 1]),
            Typed::Cells(cells) => cells[index].clone(),
        }
    }

    /// For a column of numbers or booleans, gives `accept` its first zero and all that is not zero, and returns true.
    fn scatter(&self, mut accept: impl FnMut(usize, Plain)) -> bool {
        match &self.typed {
            Typed::Integers(all) => self.pick(all, |index, integer| accept(index, Plain::Integer(integer))),
            Typed::Numbers(all) => self.pick(all, |index, number| accept(index, Plain::Number(number))),
            Typed::Booleans(all) => self.pick(all, |index, boolean| accept(index, Plain::Boolean(boolean))),
            _ => return false,
        }
        true
    }

    fn pick<T: Copy + Default + PartialEq>(&self, all: &[T], mut accept: impl FnMut(usize, T)) {
        let is_present = |index: usize| self.present.get(index) != Some(&false);
        if let Some(index) = (0..all.len()).find(|&index| all[index] == T::default() && is_present(index)) {
            accept(index, all[index]);
        }
        // A mask for each run takes no branch for the zeros.
        for (run, values) in all.chunks(64).enumerate() {
            let mut mask = values.iter().rfold(0_u64, |mask, value| mask << 1 | u64::from(*value != T::default()));
            while mask != 0 {
                let index = run * 64 + mask.trailing_zeros() as usize;
                if is_present(index) {
                    accept(index, all[index]);
                }
                mask &= mask - 1;
            }
        }
    }

    /// The members of a list, if they are all text.
    pub(super) fn texts(&self, range: &Range<i32>) -> Option<Vec<&str>> {
        let Typed::Texts(texts) = &self.typed else { return None };
        self.present.is_empty().then(|| range.clone().map(|index| texts.value(index as usize)).collect())
    }

    pub(super) fn members(&self, range: &Range<i32>) -> Vec<Cell<'_>> {
        range.clone().map(|index| self.cell(index as usize)).collect()
    }
}

/// Old writers store text as bare bytes. Other bytes, such as a UUID, are spelt in hexadecimal.
fn from_bytes(bytes: Option<&[u8]>) -> Cell<'_> {
    let bytes = bytes.unwrap_or_default();
    let hexadecimal = |_| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into();
    Cell::Text(str::from_utf8(bytes).map_or_else(hexadecimal, Into::into))
}
