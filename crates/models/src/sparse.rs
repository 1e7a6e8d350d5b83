//! A matrix that stores only what is not zero.

use std::hash::Hash;

use foldhash::HashMap;
use rayon::prelude::*;

/// A column and its value.
pub type Entry = (u32, f32);

/// Each row's entries are in order of column, with no column twice.
#[derive(Clone, Debug, PartialEq)]
pub struct Sparse {
    width: usize,
    /// Where each row starts, and then where the last one ends.
    starts: Vec<usize>,
    entries: Vec<Entry>,
}

/// Which rows are equal. Users who are known by a few categories share a few patterns, and are fitted once for each.
pub struct Patterns {
    /// For each pattern, the first row that has it.
    pub first_rows: Vec<u32>,
    pub of_row: Vec<u32>,
}

impl Patterns {
    pub(crate) fn of<Row: Hash + Eq>(rows: impl Iterator<Item = Row>) -> Patterns {
        let (mut numbers, mut first_rows) = (HashMap::default(), Vec::new());
        let number = |(row, index)| {
            *numbers.entry(row).or_insert_with(|| {
                first_rows.push(index);
                first_rows.len() as u32 - 1
            })
        };
        Patterns { of_row: rows.zip(0..).map(number).collect(), first_rows }
    }
}

impl Sparse {
    /// Row `i` is `entries[starts[i]..starts[i + 1]]`, in any order.
    pub fn new(width: usize, starts: Vec<usize>, mut entries: Vec<Entry>) -> Sparse {
        sort_rows(&starts, &mut entries);
        Sparse { width, starts, entries }
    }

    pub fn from_rows(width: usize, rows: impl IntoIterator<Item = impl IntoIterator<Item = Entry>>) -> Sparse {
        let (mut starts, mut entries) = (vec![0], Vec::new());
        for row in rows {
            entries.extend(row);
            starts.push(entries.len());
        }
        Sparse::new(width, starts, entries)
    }

    pub fn patterns(&self) -> Patterns {
        Patterns::of(
            self.rows().map(|row| Vec::from_iter(row.iter().map(|(column, value)| (*column, value.to_bits())))),
        )
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn row(&self, index: usize) -> &[Entry] {
        &self.entries[self.starts[index]..self.starts[index + 1]]
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[Entry]> {
        (0..self.height()).map(|index| self.row(index))
    }

    pub fn par_rows(&self) -> impl IndexedParallelIterator<Item = &[Entry]> {
        (0..self.height()).into_par_iter().with_min_len(1_024).map(|index| self.row(index))
    }

    pub fn transposed(&self) -> Sparse {
        let mut columns = vec![Vec::new(); self.width];
        for (index, row) in (0..).zip(self.rows()) {
            row.iter().for_each(|&(column, value)| columns[column as usize].push((index, value)));
        }
        Sparse::from_rows(self.height(), columns)
    }

    /// Only the columns in `kept`, which is in order, numbered afresh.
    pub fn with_columns(&self, kept: &[u32]) -> Sparse {
        let renumbered = |&(column, value): &Entry| Some((kept.binary_search(&column).ok()? as u32, value));
        Sparse::from_rows(kept.len(), self.rows().map(|row| row.iter().filter_map(renumbered)))
    }
}

fn sort_rows(starts: &[usize], entries: &mut [Entry]) {
    if starts.len() > 4_096 {
        let middle = starts.len() / 2;
        let (first, second) = entries.split_at_mut(starts[middle] - starts[0]);
        rayon::join(|| sort_rows(&starts[..=middle], first), || sort_rows(&starts[middle..], second));
        return;
    }
    for bounds in starts.windows(2) {
        entries[bounds[0] - starts[0]..bounds[1] - starts[0]].sort_unstable_by_key(|entry| entry.0);
    }
}

pub(crate) fn squared_length(row: &[Entry]) -> f64 {
    row.iter().map(|&(_, value)| f64::from(value).powi(2)).sum()
}

#[inline]
pub(crate) fn dot(row: &[Entry], dense: &[f64]) -> f64 {
    row.iter().map(|&(column, value)| f64::from(value) * dense[column as usize]).sum()
}

/// `dense += factor × row`
#[inline]
pub(crate) fn add_row(dense: &mut [f64], factor: f64, row: &[Entry]) {
    row.iter().for_each(|&(column, value)| dense[column as usize] += factor * f64::from(value));
}

#[inline]
pub(crate) fn inner(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

/// `sum += factor × term`
#[inline]
pub(crate) fn add_scaled(sum: &mut [f64], factor: f64, term: &[f64]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += factor * term);
}
