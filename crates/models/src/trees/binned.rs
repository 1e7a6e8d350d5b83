//! A matrix whose values are replaced by their bins, which is all that a tree needs of them.

use std::ops::Range;

use rayon::prelude::*;

use super::Node;
use crate::sparse::Sparse;

/// About how many bins a column has, at most.
const BINS: usize = 64;
/// Thresholds come from about this many of a column's values.
const SAMPLE: usize = 20_000;
/// A column is also stored in full if that takes no more than this many bytes for each of its entries.
const BYTES_AN_ENTRY: usize = 64;

#[derive(Clone, Debug)]
pub struct Binned {
    pub(super) columns: Vec<Column>,
    /// Bins are numbered through all the columns. A row lists its own in order, but for those that hold zero.
    bins: Vec<u32>,
    starts: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Column {
    first_bin: u32,
    /// A value's bin is the count of these that are below it.
    pub thresholds: Vec<f32>,
    pub bin_of_zero: u8,
    /// Each row's bin, unless the column is rare.
    in_full: Vec<u8>,
}

impl Column {
    pub fn bins(&self) -> Range<usize> {
        self.first_bin as usize..self.first_bin as usize + self.thresholds.len() + 1
    }
}

/// Parts the rows up to `bin` of `column` from those above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cut {
    pub column: u32,
    pub bin: u8,
}

impl Binned {
    pub fn new(rows: &Sparse) -> Binned {
        let height = rows.height();
        let mut counts = vec![0; rows.width()];
        rows.rows().flatten().for_each(|entry| counts[entry.0 as usize] += 1);
        let mut samples = vec![Vec::new(); rows.width()];
        let mut skips = vec![0; rows.width()];
        for (column, value) in rows.rows().flatten().map(|&(column, value)| (column as usize, value)) {
            if skips[column] == 0 {
                samples[column].push(value);
                skips[column] = counts[column] / SAMPLE + 1;
            }
            skips[column] -= 1;
        }
        let column = |(sample, &count): (Vec<f32>, &usize)| {
            let thresholds = thresholds(sample, count < height);
            let bin_of_zero = bin_of(&thresholds, 0.0);
            let in_full = vec![bin_of_zero; if count * BYTES_AN_ENTRY >= height { height } else { 0 }];
            Column { first_bin: 0, thresholds, bin_of_zero, in_full }
        };
        let mut columns: Vec<_> = samples.into_par_iter().zip(&counts).map(column).collect();
        for at in 1..columns.len() {
            columns[at].first_bin = columns[at - 1].bins().end as u32;
        }
        let (mut bins, mut starts) = (Vec::with_capacity(counts.iter().sum()), vec![0]);
        for (index, row) in rows.rows().enumerate() {
            for &(column, value) in row {
                let column = &mut columns[column as usize];
                let bin = bin_of(&column.thresholds, value);
                if bin != column.bin_of_zero {
                    bins.push(column.first_bin + u32::from(bin));
                    column.in_full.get_mut(index).into_iter().for_each(|each| *each = bin);
                }
            }
            starts.push(bins.len());
        }
        Binned { columns, bins, starts }
    }

    pub fn height(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn bin_count(&self) -> usize {
        self.columns.last().map_or(0, |column| column.bins().end)
    }

    /// Those that a cut can part.
    pub(super) fn varied_columns(&self) -> Vec<u32> {
        (0..).zip(&self.columns).filter(|(_, column)| !column.thresholds.is_empty()).map(|(at, _)| at).collect()
    }

    #[inline]
    pub(super) fn row(&self, index: usize) -> &[u32] {
        &self.bins[self.starts[index]..self.starts[index + 1]]
    }

    /// Tells whether a row is above the cut.
    #[inline]
    pub(super) fn above(&self, cut: Cut) -> impl Fn(usize) -> bool + Copy + Sync {
        let column = &self.columns[cut.column as usize];
        let in_full = column.in_full.as_slice();
        move |row| in_full.get(row).copied().unwrap_or_else(|| self.search(column, row)) > cut.bin
    }

    #[inline(never)]
    fn search(&self, column: &Column, row: usize) -> u8 {
        let bins = self.row(row);
        let found = bins.get(bins.partition_point(|&bin| bin < column.first_bin));
        let own = found.filter(|bin| column.bins().contains(&(**bin as usize)));
        own.map_or(column.bin_of_zero, |bin| (bin - column.first_bin) as u8)
    }

    pub(super) fn node(&self, cut: Cut, low: usize) -> Node {
        let threshold = self.columns[cut.column as usize].thresholds[usize::from(cut.bin)];
        Node::Split { column: cut.column, threshold, low: low as u32 }
    }
}

fn bin_of(thresholds: &[f32], value: f32) -> u8 {
    thresholds.partition_point(|&threshold| threshold < value) as u8
}

/// Midpoints between the distinct values, or between quantiles if those are many. Zero keeps a bin to itself.
fn thresholds(mut values: Vec<f32>, with_zero: bool) -> Vec<f32> {
    values.extend(with_zero.then_some(0.0));
    values.sort_unstable_by(f32::total_cmp);
    let gaps: Vec<_> = (1..values.len()).filter(|&at| values[at - 1] < values[at]).collect();
    let stride = if gaps.len() < BINS { 1 } else { values.len().div_ceil(BINS) };
    let (mut thresholds, mut last) = (Vec::new(), 0);
    for at in gaps {
        let (below, above) = (values[at - 1], values[at]);
        if at >= last + stride || below == 0.0 || above == 0.0 {
            thresholds.push(Some(below.midpoint(above)).filter(|middle| *middle < above).unwrap_or(below));
            last = at;
        }
    }
    thresholds
}
