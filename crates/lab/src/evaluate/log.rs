//! A log in memory: compact rows, with names replaced by numbers.

use std::path::Path;
use std::sync::Mutex;

use foldhash::HashMap;
use masthead_engine::keys::{ItemKey, ModuleKey};
use masthead_engine::limits;
use masthead_engine::policy::LearnFrom;
use masthead_engine::{Policy, Time};
use masthead_tables::{Error, Impression, ImpressionColumns, ImpressionReader, Pool, Progress, ReadOptions, Result};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::estimate::GROUPS;
use super::numbered::Numbered;
use super::visits::{Detail, Visits};

pub const NO_POOL: u32 = u32::MAX;
const MOST_BUCKETS: usize = 1 << u16::BITS;
const NO_GROUP: u16 = u16::MAX;
/// With fewer users or visits than this, their ids are taken for placeholders.
const FEWEST_GROUPS: usize = 30;

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub time: Time,
    /// What the estimators divide by, or NaN.
    pub propensity: f64,
    pub weight: f32,
    pub listing: u32,
    pub pool: u32,
    /// An index into the log's visits, if it keeps them.
    pub visit: u32,
    pub bucket: u16,
    /// Only tells whether the row's bucket is uniform: see [`Row::choices`].
    quarter_choices: u16,
    /// Shared by the rows of a user, or else of a visit, as their clicks are not independent.
    pub group: u16,
    pub slot: u8,
    pub click: bool,
}

// A plain run's memory is little but its rows.
const _: () = assert!(size_of::<Row>() == 40);

impl Row {
    /// How many equally likely items would give the row's propensity within its bucket, to the nearest quarter.
    pub fn choices(&self) -> f32 {
        f32::from(self.quarter_choices) / 4.0
    }
}

/// An item in a module.
#[derive(Clone, Debug)]
pub struct Listing {
    pub module: u32,
    pub key: ItemKey,
    pub id: String,
}

/// A whole log, or one chunk of it on its way there.
#[derive(Default)]
pub struct Log {
    pub rows: Vec<Row>,
    pub modules: Numbered<u64, String>,
    pub buckets: Numbered<u64, String>,
    pub listings: Numbered<(u32, ItemKey), Listing>,
    /// The listings of each, in the order given.
    pub pools: Numbered<u64, Vec<u32>>,
    pub visits: Visits,
    pub columns: ImpressionColumns,
    /// How many of the sorted rows come too early to be scored, and only teach.
    pub unscored: usize,
    pub has_propensities: bool,
    pub is_open_bandit: bool,
    /// One for each row, if the log has that column.
    across_buckets: Vec<f64>,
    gap_rows: usize,
    ruled_rows: usize,
    /// By address and module. Holding a pool keeps its address from being reused.
    recent_pools: HashMap<(usize, u32), (Pool, u32)>,
}

impl Log {
    /// The rows of `module`, or of all, without those from when tracking was broken. There is at least one.
    pub fn read(
        path: &Path,
        options: &ReadOptions,
        module: Option<&str>,
        detail: Detail,
        progress: Progress<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Log> {
        let reader = ImpressionReader::open(path, options)?;
        // Without visit ids, features help to tell visits apart, and a policy's visits must not depend on its rivals.
        let wants_features = detail == Detail::Features || detail == Detail::Visits && !reader.columns().visit;
        let reader = if wants_features { reader.with_features()? } else { reader };
        let columns = reader.columns();
        let mut log = Log { columns: columns.clone(), is_open_bandit: reader.is_open_bandit(), ..Log::default() };
        let add =
            |chunk: &mut Log, row: &Impression<'_>| chunk.add(row, module, detail, columns.propensity_across_buckets);
        let share_read = Mutex::new(1.0);
        let report = |done, total| {
            *share_read.lock().expect("nothing panics under this lock") = done as f64 / total as f64;
            progress(done, total);
        };
        reader.fold(&report, Log::default, add, |chunk| {
            log.make_room(chunk.rows.len(), *share_read.lock().expect("nothing panics under this lock"));
            log.append(chunk);
        })?;

        if let Some(cause) = log.fault(module) {
            return Err(Error::new(path, cause));
        }
        if log.gap_rows > 0 {
            warnings.push(format!("left out {} rows from gaps, when click tracking was broken", log.gap_rows));
        }
        if log.ruled_rows > 0 {
            warnings.push(format!(
                "left out {} rows whose slots a rule filled, as it would under any policy",
                log.ruled_rows
            ));
        }
        // A log that is cut down to one bucket was served by that bucket alone.
        let across_buckets = std::mem::take(&mut log.across_buckets);
        if log.buckets.values.len() > 1 || !columns.propensity {
            log.rows.iter_mut().zip(across_buckets).for_each(|(row, across)| row.propensity = across);
        }
        log.has_propensities = log.rows.iter().any(|row| !row.propensity.is_nan());
        Ok(log)
    }

    pub fn scored(&self) -> &[Row] {
        &self.rows[self.unscored..]
    }

    /// Leaves the rows before `from` unscored. The rows are sorted.
    pub fn score_from(&mut self, from: Time) -> std::result::Result<(), String> {
        self.unscored = self.rows.partition_point(|row| row.time < from);
        match self.scored() {
            [] => Err(format!(
                "--from {from} leaves no row to score: the last is at {}",
                self.rows[self.unscored - 1].time
            )),
            _ => Ok(()),
        }
    }

    pub fn listing(&self, row: &Row) -> &Listing {
        &self.listings.values[row.listing as usize]
    }

    pub fn pool(&self, row: &Row) -> Option<&[u32]> {
        self.pools.values.get(row.pool as usize).map(Vec::as_slice)
    }

    pub fn module_keys(&self) -> Vec<ModuleKey> {
        self.modules.values.iter().map(|id| ModuleKey::of(id)).collect()
    }

    pub fn number_listing(&mut self, module: u32, id: &str) -> u32 {
        let key = ItemKey::of(id);
        self.listings.number((module, key), || Listing { module, key, id: id.into() })
    }

    /// By time, with ties in an order that owes nothing to the file's. Rows without a user or visit get a group.
    pub fn sort(&mut self) {
        let (listings, module_keys) = (&self.listings.values, self.module_keys());
        let rest = |row: &Row| {
            let Listing { module, key, .. } = listings[row.listing as usize];
            let numbers = (row.propensity.to_bits(), row.quarter_choices, row.weight.to_bits());
            // The visit comes last, so that keeping visits changes no result.
            (module_keys[module as usize], key, row.click, numbers, self.visits.key_of(row))
        };
        self.rows.par_sort_unstable_by_key(|row| row.time);
        self.rows.par_chunk_by_mut(|a, b| a.time == b.time).for_each(|tied| {
            tied.sort_unstable_by(|a, b| (a.group, a.slot).cmp(&(b.group, b.slot)).then_with(|| rest(a).cmp(&rest(b))));
        });
        self.visits.finish(&mut self.rows);
        let mut used = vec![false; GROUPS];
        let named = self.rows.iter().filter(|row| row.group != NO_GROUP);
        let new = named.filter(|row| !std::mem::replace(&mut used[usize::from(row.group)], true));
        let too_few = new.take(FEWEST_GROUPS).count() < FEWEST_GROUPS;
        for (index, row) in self.rows.iter_mut().enumerate().filter(|(_, row)| too_few || row.group == NO_GROUP) {
            // Dealing tied rows out in turn would spread their clicks too evenly.
            row.group = group_of(&(index as u64).to_le_bytes());
        }
    }

    /// Why the log cannot be evaluated, if it cannot.
    fn fault(&self, only_module: Option<&str>) -> Option<String> {
        let modules = &self.modules.values;
        Some(match only_module {
            _ if modules.len() > limits::MODULES => {
                format!("the log has {} modules, and the limit is {}", modules.len(), limits::MODULES)
            }
            _ if self.buckets.values.len() > MOST_BUCKETS => format!("the log has more than {MOST_BUCKETS} buckets"),
            _ if self.rows.iter().any(|row| row.weight.is_infinite()) => "a row's weight is too large".into(),
            _ if !self.rows.is_empty() => return None,
            _ if self.gap_rows > 0 => "every row is from a gap, when click tracking was broken".into(),
            _ if self.ruled_rows > 0 => "a rule filled every slot, so the log says nothing of policies".into(),
            Some(_) if !self.columns.module => "--module needs a module column, and the log has none".into(),
            Some(module) if !modules.is_empty() => {
                format!("no row has the module {module:?}; the log has {:?}", &modules[..modules.len().min(20)])
            }
            _ => "the log has no rows".into(),
        })
    }

    /// A site that ran several buckets could have run one more, and a policy that learns from all would see them all.
    pub fn is_shared_with(&self, policy: Policy) -> bool {
        self.buckets.values.len() > 1
            && matches!(policy, Policy::Learning(learning) if learning.learn_from == LearnFrom::All)
    }

    fn add(&mut self, row: &Impression<'_>, only_module: Option<&str>, detail: Detail, with_across_buckets: bool) {
        let module = self.modules.name(row.module.unwrap_or_default());
        if row.click && detail >= Detail::Visits {
            self.visits.add_click(row);
        }
        if only_module.is_some_and(|only| row.module != Some(only)) || row.weight == 0.0 {
            return;
        }
        if row.gap || row.ruled {
            *(if row.gap { &mut self.gap_rows } else { &mut self.ruled_rows }) += 1;
            return;
        }
        let propensity = row.propensity.unwrap_or(f64::NAN);
        let compact = Row {
            time: row.time,
            propensity,
            quarter_choices: (4.0 / propensity + 0.5) as u16,
            visit: if detail == Detail::Rows { 0 } else { self.visits.add(row) },
            weight: row.weight as f32,
            listing: self.number_listing(module, row.item),
            pool: row.pool.map_or(NO_POOL, |pool| self.number_pool(module, pool)),
            bucket: self.buckets.name(row.bucket.unwrap_or_default()) as u16,
            group: row.user.or(row.visit).map_or(NO_GROUP, |id| group_of(id.as_bytes())),
            slot: row.slot as u8,
            click: row.click,
        };
        self.rows.push(compact);
        if with_across_buckets {
            self.across_buckets.push(row.propensity_across_buckets.unwrap_or(f64::NAN));
        }
    }

    fn number_pool(&mut self, module: u32, pool: &Pool) -> u32 {
        const RECENT_POOLS: usize = 1_024;
        if let Some((_, number)) = self.recent_pools.get(&(pool.address(), module)) {
            return *number;
        }
        if self.recent_pools.len() == RECENT_POOLS {
            self.recent_pools.clear();
        }
        let members = pool.ids().iter().map(|id| self.number_listing(module, id)).collect();
        let number = self.number_members(members);
        self.recent_pools.insert((pool.address(), module), (pool.clone(), number));
        number
    }

    fn number_members(&mut self, members: Vec<u32>) -> u32 {
        let bytes: Vec<_> = members.iter().flat_map(|member| member.to_le_bytes()).collect();
        self.pools.number(xxh3_64(&bytes), || members)
    }

    /// Reserves for the whole log at once. Room that goes unused costs nothing, while doubling copies every row.
    fn make_room(&mut self, rows: usize, share_read: f64) {
        if self.rows.len() + rows > self.rows.capacity() {
            let to_come = (self.rows.len() as f64 * (1.25 / share_read - 1.0)) as usize;
            // If the guess is too large to be granted, the rows grow as usual.
            let _ = self.rows.try_reserve(to_come);
        }
    }

    fn append(&mut self, chunk: Log) {
        let modules: Vec<_> = chunk.modules.values.iter().map(|id| self.modules.name(id)).collect();
        let buckets: Vec<_> = chunk.buckets.values.iter().map(|name| self.buckets.name(name)).collect();
        let renumber = |listing: &Listing| self.number_listing(modules[listing.module as usize], &listing.id);
        let listings: Vec<_> = chunk.listings.values.iter().map(renumber).collect();
        let renumber = |pool: &Vec<u32>| self.number_members(pool.iter().map(|at| listings[*at as usize]).collect());
        let pools: Vec<_> = chunk.pools.values.iter().map(renumber).collect();
        let visits = self.visits.append(chunk.visits);
        self.rows.extend(chunk.rows.iter().map(|row| Row {
            listing: listings[row.listing as usize],
            pool: pools.get(row.pool as usize).copied().unwrap_or(NO_POOL),
            visit: visits.get(row.visit as usize).copied().unwrap_or(0),
            bucket: buckets[usize::from(row.bucket)] as u16,
            ..*row
        }));
        self.across_buckets.extend(chunk.across_buckets);
        self.gap_rows += chunk.gap_rows;
        self.ruled_rows += chunk.ruled_rows;
    }
}

fn group_of(id: &[u8]) -> u16 {
    (xxh3_64(id) % GROUPS as u64) as u16
}
