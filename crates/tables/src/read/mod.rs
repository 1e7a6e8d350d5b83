//! Streams the rows of a table, in any format, from a file or a folder of parts.
//!
//! A table is cut into chunks: blocks of whole lines, or runs of rows. Threads parse chunks side by side, and
//! their results are merged in the order of the file, so the outcome never depends on the number of threads.

mod arrow;
mod blocks;
mod delimited;
mod features;
mod foreign;
mod header;
mod json;
mod parquet;
mod part;
mod row;
mod values;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use rayon::iter::{ParallelBridge, ParallelIterator};

pub use self::arrow::Frame;
pub(crate) use self::features::check_count;
pub use self::features::{FeatureColumns, FeatureKind};
pub use self::foreign::Foreign;
use self::header::Naming;
use self::part::{Chunk, Part};
pub(crate) use self::row::Cell;
pub use self::row::Row;
use crate::error::{Error, Result};
use crate::names::Layout;
use crate::spelling::number::Decimal;
use crate::spelling::time::{self, TimeFormat};

/// What the user says about a table. The default suits most.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Pairs of a reserved name and the user's column for it, as in `--column item=article_id`.
    pub columns: Vec<(String, String)>,
    /// The columns to take as features. By default, all that are not reserved.
    pub features: Option<Vec<String>>,
    pub decimal: Option<Decimal>,
    pub time_format: Option<TimeFormat>,
    /// Tables in memory, each under a name that stands for it wherever a path is asked for.
    pub frames: Vec<(PathBuf, Frame)>,
}

/// Told the work done and the total, which for a file are its bytes. It may stop the work by unwinding.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// A column of one [`Table`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column(pub(crate) usize);

pub struct Table {
    path: PathBuf,
    layout: Layout,
    options: ReadOptions,
    /// Of all parts together, with reserved columns under their reserved names.
    names: Vec<String>,
    parts: Vec<Part>,
}

impl Table {
    /// Reads the headers, and checks that every part has the layout's required columns.
    pub fn open(path: &Path, layout: Layout, options: &ReadOptions) -> Result<Table> {
        let naming = Naming::new(layout, options).map_err(|cause| Error::new(path, cause))?;
        let mut parts = part::open_all(path, (&naming, layout), options)?;
        let mut names = Vec::new();
        let mut columns = HashMap::default();
        for part in &mut parts {
            let resolved = naming.resolve(&part.header).map_err(|cause| Error::new(&part.path, cause))?;
            let mut column_named = |name: String| {
                *columns.entry(name).or_insert_with_key(|name| {
                    names.push(name.clone());
                    Column(names.len() - 1)
                })
            };
            part.columns = resolved.into_iter().map(|name| name.map(&mut column_named)).collect();
        }
        Ok(Table { path: path.into(), layout, options: options.clone(), names, parts })
    }

    /// Lets rows leave out cells of 0 and `false`, which makes a wide Parquet table far quicker to read: see
    /// [`Row::filled`]. A column that has such cells still shows at least one.
    pub(crate) fn skipping_zeros(mut self) -> Table {
        self.parts.iter_mut().for_each(|part| part.skips_zeros = true);
        self
    }

    /// How many rows there are, if the files say so. It is only a hint, as a damaged file may say anything.
    pub(crate) fn stated_rows(&self) -> Option<usize> {
        self.parts.iter().try_fold(0_usize, |rows, part| rows.checked_add(part.stated_rows()?))
    }

    /// The other system whose log this is, if it is one's.
    pub fn foreign(&self) -> Option<Foreign> {
        self.parts[0].foreign()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn columns(&self) -> impl Iterator<Item = (Column, &str)> {
        self.names.iter().enumerate().map(|(index, name)| (Column(index), name.as_str()))
    }

    pub fn column(&self, name: &str) -> Option<Column> {
        self.names.iter().position(|known| known == name).map(Column)
    }

    /// Whether the files themselves use this name, whatever the column has come to be called.
    pub(crate) fn spells_a_column(&self, name: &str) -> bool {
        self.parts.iter().all(|part| part.header.iter().any(|spelt| spelt.trim().eq_ignore_ascii_case(name)))
    }

    /// The column's name in the first file that has it.
    pub(crate) fn spelling_of(&self, column: Column) -> &str {
        let mut spellings = self.parts.iter().flat_map(|part| part.columns.iter().zip(&part.header));
        spellings.find(|(own, _)| **own == Some(column)).map_or(&self.names[column.0], |(_, name)| name)
    }

    /// Visits rows in order on this thread, until `visit` breaks. Columns that are not `wanted` read as empty.
    pub fn for_each(
        &self,
        wanted: &[Column],
        mut visit: impl FnMut(&Row<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        for chunk in self.chunks() {
            if chunk?.visit_rows(&self.names, wanted, &mut visit)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Folds each chunk's rows into a new state on any thread, and hands the states to `merge` in order.
    ///
    /// Of several errors, the one nearest the start of the table is returned.
    pub fn fold<S: Send>(
        &self,
        wanted: &[Column],
        progress: Progress<'_>,
        start: impl Fn() -> S + Sync,
        step: impl Fn(&mut S, &Row<'_>) -> Result<()> + Sync,
        mut merge: impl FnMut(S) + Send,
    ) -> Result<()> {
        let total = self.parts.iter().map(|part| part.bytes).sum();
        let fold_chunk = |chunk: Chunk<'_>| {
            let mut state = start();
            let mut visit = |row: &Row<'_>| step(&mut state, row).map(ControlFlow::Continue);
            let _ = chunk.visit_rows(&self.names, wanted, &mut visit)?;
            Ok((state, chunk.bytes))
        };
        let mut done = 0;
        let in_order = Mutex::new(InOrder::new(|(state, bytes)| {
            merge(state);
            done += bytes;
            progress(done.min(total), total);
        }));
        self.chunks().enumerate().par_bridge().try_for_each(|(index, chunk)| {
            let folded = chunk.and_then(fold_chunk);
            in_order.lock().unwrap_or_else(PoisonError::into_inner).offer(index, folded)
        })?;
        progress(total, total);
        Ok(())
    }

    /// Refuses a column of numbers that look like dates in disguise, given the range that they were read as.
    pub(crate) fn check_times(&self, column: &str, range: [masthead_engine::Time; 2]) -> Result<()> {
        if self.options.time_format.is_some() || self.foreign().is_some() {
            return Ok(());
        }
        let as_read = |unit: f64| time::suspect_format(range[0].0 as f64 / unit, range[1].0 as f64 / unit);
        let in_milliseconds = as_read(1.0).filter(|_| range[0].0 > 100_000_000_000).map(|to| (to, "milliseconds"));
        match as_read(1e3).map(|to| (to, "seconds")).or(in_milliseconds) {
            None => Ok(()),
            Some((format, unit)) => {
                let fix = format!("say which with --time-format {format} or --time-format {unit}");
                Err(Error::new(&self.path, format!("these numbers could be dates or {unit} since 1970; {fix}"))
                    .in_column(column))
            }
        }
    }

    fn chunks(&self) -> impl Iterator<Item = Result<Chunk<'_>>> + Send {
        self.parts.iter().flat_map(Part::chunks)
    }
}

/// Passes on numbered results in their order, up to the first error.
struct InOrder<T, F> {
    waiting: BTreeMap<usize, Result<T>>,
    next: usize,
    accept: F,
}

impl<T, F: FnMut(T)> InOrder<T, F> {
    fn new(accept: F) -> Self {
        InOrder { waiting: BTreeMap::new(), next: 0, accept }
    }

    fn offer(&mut self, index: usize, result: Result<T>) -> Result<()> {
        self.waiting.insert(index, result);
        while let Some(result) = self.waiting.remove(&self.next) {
            (self.accept)(result?);
            self.next += 1;
        }
        Ok(())
    }
}
