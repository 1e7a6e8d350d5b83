//! Reads a log.

use std::borrow::Cow;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use masthead_engine::{Time, limits};

use super::{Impression, ImpressionColumns, LAYOUT, Pool, leaks};
use crate::error::{Result, quoted};
use crate::read::{Cell, Column, FeatureColumns, Foreign, Progress, ReadOptions, Row, Table};

/// Streams a log's rows. Features are left unread unless [`ImpressionReader::with_features`] asks for them.
pub struct ImpressionReader {
    table: Table,
    reserved: Reserved,
    outcomes: Vec<(Column, String)>,
    features: Option<FeatureColumns>,
}

struct Reserved {
    time: Option<Column>,
    visit: Option<Column>,
    user: Option<Column>,
    module: Option<Column>,
    slot: Option<Column>,
    item: Option<Column>,
    click: Option<Column>,
    propensity: Option<Column>,
    propensity_given_above: Option<Column>,
    propensity_across_buckets: Option<Column>,
    pool: Option<Column>,
    bucket: Option<Column>,
    weight: Option<Column>,
    click_other: Option<Column>,
    past_clicks: Option<Column>,
    gap: Option<Column>,
    ruled: Option<Column>,
}

/// What one chunk reuses from row to row.
#[derive(Default)]
struct Scratch {
    ids: [String; 5],
    outcomes: Vec<Option<f64>>,
    pools: Pools,
    time_range: Option<[Time; 2]>,
}

impl ImpressionReader {
    /// Refuses a log with a feature that gives the click away.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<ImpressionReader> {
        let table = Table::open(path, LAYOUT, options)?;
        let reserved = Reserved {
            time: table.column("time"),
            visit: table.column("visit"),
            user: table.column("user"),
            module: table.column("module"),
            slot: table.column("slot"),
            item: table.column("item"),
            click: table.column("click"),
            propensity: table.column("propensity"),
            propensity_given_above: table.column("propensity_given_above"),
            propensity_across_buckets: table.column("propensity_across_buckets"),
            pool: table.column("pool"),
            bucket: table.column("bucket"),
            weight: table.column("weight"),
            click_other: table.column("click_other"),
            past_clicks: table.column("past_clicks"),
            gap: table.column("gap"),
            ruled: table.column("ruled"),
        };
        leaks::check(&table, reserved.click)?;
        let outcomes =
            table.columns().filter_map(|(column, name)| Some((column, LAYOUT.member_of_family(name)?.into())));
        Ok(ImpressionReader { outcomes: outcomes.collect(), table, reserved, features: None })
    }

    /// Gives rows their features, at the price of one more pass to find the features' kinds.
    pub fn with_features(mut self) -> Result<ImpressionReader> {
        self.features = Some(self.table.features()?);
        Ok(self)
    }

    pub(crate) fn table(&self) -> &Table {
        &self.table
    }

    /// The columns that rows will have.
    pub fn columns(&self) -> ImpressionColumns {
        let reserved = &self.reserved;
        let features = self.features.iter().flat_map(FeatureColumns::kinds);
        ImpressionColumns {
            visit: reserved.visit.is_some(),
            user: reserved.user.is_some(),
            module: reserved.module.is_some(),
            slot: reserved.slot.is_some(),
            propensity: reserved.propensity.is_some(),
            propensity_given_above: reserved.propensity_given_above.is_some(),
            propensity_across_buckets: reserved.propensity_across_buckets.is_some(),
            pool: reserved.pool.is_some(),
            bucket: reserved.bucket.is_some(),
            weight: reserved.weight.is_some(),
            click_other: reserved.click_other.is_some(),
            past_clicks: reserved.past_clicks.is_some(),
            gap: reserved.gap.is_some(),
            ruled: reserved.ruled.is_some(),
            outcomes: self.outcomes.iter().map(|(_, name)| name.clone()).collect(),
            features: features.map(|(name, kind)| (name.into(), kind)).collect(),
        }
    }

    /// Whether the log is in the Open Bandit Dataset's format, where every item is live throughout.
    pub fn is_open_bandit(&self) -> bool {
        ["timestamp", "item_id", "position", "propensity_score"].iter().all(|name| self.table.spells_a_column(name))
    }

    pub fn foreign(&self) -> Option<Foreign> {
        self.table.foreign()
    }

    /// Folds runs of rows into new states on any thread, and hands the states to `merge` in the order of the file.
    ///
    /// Within a run, equal pools mostly share their [`Pool::address`]. A row's pool always holds its item.
    pub fn fold<S: Send>(
        &self,
        progress: Progress<'_>,
        start: impl Fn() -> S + Sync,
        step: impl Fn(&mut S, &Impression<'_>) + Sync,
        mut merge: impl FnMut(S) + Send,
    ) -> Result<()> {
        let wanted: Vec<_> = (LAYOUT.reserved().filter_map(|name| self.table.column(name)))
            .chain(self.outcomes.iter().map(|(column, _)| *column))
            .chain(self.features.iter().flat_map(FeatureColumns::columns))
            .collect();
        let mut time_range = None;
        self.table.fold(
            &wanted,
            progress,
            || (start(), Scratch::default()),
            |(state, scratch), row| self.read(row, scratch, |impression| step(state, impression)),
            |(state, scratch)| {
                scratch.time_range.into_iter().flatten().for_each(|time| widen(&mut time_range, time));
                merge(state);
            },
        )?;
        time_range.map_or(Ok(()), |range| self.table.check_times("time", range))
    }

    fn read(&self, row: &Row<'_>, scratch: &mut Scratch, accept: impl FnOnce(&Impression<'_>)) -> Result<()> {
        let columns = &self.reserved;
        let Scratch { ids: [visit, user, module, item, bucket], outcomes, pools, time_range } = scratch;
        let time = row.required(columns.time, row.time(columns.time)?)?;
        widen(time_range, time);
        let item = row.id(columns.item, item)?;
        outcomes.clear();
        for (column, _) in &self.outcomes {
            outcomes.push(row.number(Some(*column))?);
        }
        let features = self.features.as_ref().map(|features| features.read(row)).transpose()?;
        accept(&Impression {
            time,
            visit: row.optional_id(columns.visit, visit)?,
            user: row.optional_id(columns.user, user)?,
            module: row.optional_id(columns.module, module)?,
            slot: slot(row, columns.slot)?,
            item,
            click: row.required(columns.click, row.flag(columns.click)?)?,
            propensity: propensity(row, columns.propensity)?,
            propensity_given_above: propensity(row, columns.propensity_given_above)?,
            propensity_across_buckets: propensity(row, columns.propensity_across_buckets)?,
            pool: pools.read(row, columns.pool, item)?,
            bucket: row.optional_id(columns.bucket, bucket)?,
            weight: weight(row, columns.weight)?,
            click_other: row.flag(columns.click_other)?.unwrap_or(false),
            past_clicks: past_clicks(row, columns.past_clicks)?,
            gap: row.flag(columns.gap)?.unwrap_or(false),
            ruled: row.flag(columns.ruled)?.unwrap_or(false),
            outcomes,
            features: features.as_ref(),
        });
        Ok(())
    }
}

pub(crate) fn widen(range: &mut Option<[Time; 2]>, time: Time) {
    *range = Some(range.map_or([time; 2], |[first, last]| [first.min(time), last.max(time)]));
}

pub(crate) fn slot(row: &Row<'_>, column: Option<Column>) -> Result<u16> {
    if column.is_none() {
        return Ok(1);
    }
    let number = row.required(column, row.number(column)?)?;
    let slot = number as u16;
    if f64::from(slot) == number && (1..=limits::SLOTS).contains(&slot.into()) {
        return Ok(slot);
    }
    Err(row.error(column, format_args!("{number} is not a slot: slots are counted from 1, up to {}", limits::SLOTS)))
}

#[inline(always)]
fn past_clicks(row: &Row<'_>, column: Option<Column>) -> Result<Option<u8>> {
    match row.number(column)? {
        Some(clicks) if clicks < 0.0 || clicks.fract() != 0.0 => {
            Err(row.error(column, format_args!("{clicks} is not a count of clicks")))
        }
        clicks => Ok(clicks.map(|clicks| clicks as u8)),
    }
}

#[inline(always)]
fn propensity(row: &Row<'_>, column: Option<Column>) -> Result<Option<f64>> {
    /// A sum of chances may pass 1 by rounding, also in single precision.
    const ROUNDING: f64 = 1e-6;
    match row.number(column)? {
        Some(chance) if chance <= 0.0 || chance > 1.0 + ROUNDING => {
            Err(row.error(column, format_args!("{chance} is not a propensity, which is above 0 and at most 1")))
        }
        chance => Ok(chance.map(|chance| chance.min(1.0))),
    }
}

#[inline(always)]
pub(crate) fn weight(row: &Row<'_>, column: Option<Column>) -> Result<f64> {
    match row.number(column)? {
        Some(weight) if weight < 0.0 => Err(row.error(column, format_args!("the weight {weight} is negative"))),
        weight => Ok(weight.unwrap_or(1.0)),
    }
}

/// The pools of one chunk, so that a cell is split only the first time that it is seen.
#[derive(Default)]
struct Pools {
    known: Vec<KnownPool>,
    by_spelling: HashMap<String, usize>,
    last: usize,
}

struct KnownPool {
    /// Empty for a Parquet list.
    spelling: String,
    pool: Pool,
    members: HashSet<Box<str>>,
}

impl Pools {
    /// Bounds the memory of a chunk whose every row has a pool of its own.
    const KEPT: usize = 1_024;

    fn read(&mut self, row: &Row<'_>, column: Option<Column>, item: &str) -> Result<Option<&Pool>> {
        if row.is_missing(column) {
            return Ok(None);
        }
        let spelling = match row.cell(column) {
            Cell::Untyped(text) | Cell::Text(text) => Some(text.as_ref()),
            Cell::JsonList(json) => Some(*json),
            _ => None,
        };
        let last = self.known.get(self.last);
        if spelling.is_none() || last.map(|last| last.spelling.as_str()) != spelling {
            self.last = match spelling.and_then(|spelling| self.by_spelling.get(spelling)) {
                Some(index) => *index,
                None => match row.required(column, row.set(column)?)? {
                    ids if spelling.is_none() && last.is_some_and(|last| last.pool.ids() == ids) => self.last,
                    ids => self.add(spelling, ids).map_err(|cause| row.error(column, cause))?,
                },
            };
        }
        match &self.known[self.last] {
            known if known.members.contains(item) => Ok(Some(&known.pool)),
            known if known.members.is_empty() => Ok(None),
            _ => {
                Err(row
                    .error(column, format_args!("the pool lacks the row's item {}; write it as a|b|c", quoted(item))))
            }
        }
    }

    fn add(&mut self, spelling: Option<&str>, mut ids: Vec<Cow<'_, str>>) -> std::result::Result<usize, String> {
        let mut members = HashSet::default();
        ids.retain(|id| members.insert(id.as_ref().into()));
        if ids.len() > limits::LIVE_ITEMS {
            return Err(format!("the pool has {} items, and the limit is {}", ids.len(), limits::LIVE_ITEMS));
        }
        if self.known.len() == Pools::KEPT {
            *self = Pools::default();
        }
        self.by_spelling.extend(spelling.map(|spelling| (spelling.into(), self.known.len())));
        self.known.push(KnownPool { spelling: spelling.unwrap_or_default().into(), pool: Pool::new(ids), members });
        Ok(self.known.len() - 1)
    }
}
