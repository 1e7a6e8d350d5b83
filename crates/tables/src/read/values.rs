//! The cells of an Arrow array.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Date64Type, Decimal128Type, Float16Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType, TimestampSecondType,
    UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{Array, ArrowPrimitiveType, GenericListArray, OffsetSizeTrait};
use arrow_schema::{DataType, TimeUnit};
use masthead_engine::{Span, Time};

use super::row::Cell;

/// A run of an Arrow array, narrowed once to one of the few types that cells have.
pub(crate) struct Values<'a> {
    /// Empty if there are no nulls.
    present: Vec<bool>,
    typed: Typed<'a>,
}

/// A cell that borrows nothing, and is small.
#[derive(Clone, Copy)]
pub(super) enum Plain {
    Integer(i64),
    Number(f64),
    Boolean(bool),
}

enum Typed<'a> {
    Integers(Vec<i64>),
    Numbers(Vec<f64>),
    Booleans(Vec<bool>),
    Times(Vec<Time>),
    /// With the index at which the run starts.
    Texts(Texts<'a>, usize),
    Lists(Vec<usize>, Box<Values<'a>>),
    Keyed(Vec<i64>, Box<Values<'a>>),
    /// The rarer types.
    Cells(Vec<Cell<'a>>),
}

enum Texts<'a> {
    Views(&'a arrow_array::StringViewArray),
    Small(&'a arrow_array::StringArray),
    Large(&'a arrow_array::LargeStringArray),
}

impl Texts<'_> {
    #[inline(always)]
    fn value(&self, index: usize) -> &str {
        match self {
            Texts::Views(texts) => texts.value(index),
            Texts::Small(texts) => texts.value(index),
            Texts::Large(texts) => texts.value(index),
        }
    }
}

impl<'a> Values<'a> {
    pub(super) fn new(array: &'a dyn Array, run: Range<usize>) -> Values<'a> {
        fn each<T: ArrowPrimitiveType, V>(array: &dyn Array, convert: impl Fn(T::Native) -> V) -> Vec<V> {
            array.as_primitive::<T>().values().iter().map(|value| convert(*value)).collect()
        }
        fn lists<O: OffsetSizeTrait>(lists: &GenericListArray<O>, run: Range<usize>) -> Typed<'_> {
            let offsets = &lists.value_offsets()[run.start..=run.end];
            let [first, last] = [offsets[0], offsets[run.len()]].map(|offset| offset.as_usize());
            let offsets = offsets.iter().map(|offset| offset.as_usize() - first).collect();
            Typed::Lists(offsets, Values::new(lists.values(), first..last).into())
        }
        // What is borrowed comes from the whole array, and what is converted from its slice.
        let (all, start, slice) = (array, run.start, array.slice(run.start, run.len()));
        let array = &*slice;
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
            DataType::Date64 => Typed::Times(each::<Date64Type, _>(array, Time)),
            DataType::Utf8View => Typed::Texts(Texts::Views(all.as_string_view()), start),
            DataType::Utf8 => Typed::Texts(Texts::Small(all.as_string()), start),
            DataType::LargeUtf8 => Typed::Texts(Texts::Large(all.as_string()), start),
            DataType::Dictionary(..) => {
                let (keys, values) = (array.as_any_dictionary().keys(), all.as_any_dictionary().values());
                let Values { typed: Typed::Integers(keys), .. } = Values::new(keys, 0..run.len()) else {
                    return Values {
                        present: Vec::new(),
                        typed: unsupported("a dictionary with 64-bit keys", run.len()),
                    };
                };
                Typed::Keyed(keys, Values::new(values, 0..values.len()).into())
            }
            DataType::Boolean => Typed::Booleans(array.as_boolean().values().iter().collect()),
            DataType::Binary => Typed::Cells(run.map(|at| from_bytes(all.as_binary::<i32>().value(at))).collect()),
            DataType::LargeBinary => Typed::Cells(run.map(|at| from_bytes(all.as_binary::<i64>().value(at))).collect()),
            DataType::BinaryView => Typed::Cells(run.map(|at| from_bytes(all.as_binary_view().value(at))).collect()),
            DataType::FixedSizeBinary(_) => {
                Typed::Cells(run.map(|at| from_bytes(all.as_fixed_size_binary().value(at))).collect())
            }
            DataType::List(_) => lists(all.as_list::<i32>(), run),
            DataType::LargeList(_) => lists(all.as_list::<i64>(), run),
            _ => unsupported("a struct, map, duration or time of day", run.len()),
        };
        let present = array.logical_nulls().map_or_else(Vec::new, |nulls| nulls.iter().collect());
        Values { present, typed }
    }

    #[inline(always)]
    pub(super) fn cell(&self, index: usize) -> Cell<'_> {
        if self.present.get(index) == Some(&false) {
            return Cell::Empty;
        }
        match &self.typed {
            Typed::Integers(integers) => Cell::Integer(integers[index]),
            Typed::Numbers(numbers) if numbers[index].is_nan() => Cell::Empty,
            Typed::Numbers(numbers) => Cell::Number(numbers[index]),
            Typed::Booleans(booleans) => Cell::Boolean(booleans[index]),
            Typed::Times(times) => Cell::Time(times[index]),
            Typed::Texts(texts, start) => Cell::Text(texts.value(start + index).into()),
            Typed::Keyed(keys, values) => values.entry(keys[index] as usize),
            Typed::Lists(offsets, values) => Cell::ArrowList(values, offsets[index]..offsets[index + 1]),
            Typed::Cells(cells) => cells[index].clone(),
        }
    }

    /// Apart from [`Values::cell`], which could not be inlined if it called itself.
    #[inline(never)]
    fn entry(&self, key: usize) -> Cell<'_> {
        self.cell(key)
    }

    /// For a column of numbers or booleans, gives `accept` its first zero and all that is not zero, and returns true.
    pub(super) fn scatter(&self, mut accept: impl FnMut(usize, Plain)) -> bool {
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
    pub(super) fn texts(&self, range: &Range<usize>) -> Option<Vec<&str>> {
        let Typed::Texts(texts, start) = &self.typed else { return None };
        self.present.is_empty().then(|| range.clone().map(|index| texts.value(start + index)).collect())
    }

    pub(super) fn members(&self, range: &Range<usize>) -> Vec<Cell<'_>> {
        range.clone().map(|index| self.cell(index)).collect()
    }
}

/// Old writers store text as bare bytes. Other bytes, such as a UUID, are spelt in hexadecimal.
fn from_bytes(bytes: &[u8]) -> Cell<'_> {
    let hexadecimal = |_| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into();
    Cell::Text(str::from_utf8(bytes).map_or_else(hexadecimal, Into::into))
}

fn unsupported(what: &'static str, rows: usize) -> Typed<'static> {
    Typed::Cells(vec![Cell::Unsupported(what); rows])
}
