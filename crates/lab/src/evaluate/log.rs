//! A log in memory: compact rows, with names replaced by numbers.

use std::hash::Hash;
use std::path::Path;
use std::sync::Mutex;

use foldhash::HashMap;
use masthead_engine::keys::{ItemKey, ModuleKey};
use masthead_engine::limits;
use masthead_engine::policy::LearnFrom;
use masthead_engine::{Policy, Time};
use masthead_tables::{Error, Impression, ImpressionReader, Pool, Progress, ReadOptions, Result};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::estimate::GROUPS;

pub const NO_POOL: u32 = u32::MAX;
const NO_GROUP: u16 = u16::MAX;
/// With fewer users or visits than this, their ids are taken for placeholders.
const FEWEST_GROUPS: usize = 30;

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub time: Time,
    /// What the estimators divide by, or NaN.
    pub propensity: f64,
    /// Only tells whether the row's bucket is uniform.
    pub propensity_in_bucket: f32,
    pub weight: f32,
    pub listing: u32,
    pub pool: u32,
    pub bucket: u32,
    /// Shared by the rows of a user, or else of a visit, as their clicks are not independent.
    pub group: u16,
    pub slot: u8,
    pub click: bool,
}

/// An item in a module.
#[derive(Clone, Debug)]
pub struct Listing {
    pub module: u32,
    pub key: ItemKey,
    pub id: String,
}

/// Values numbered in the order of their first appearance.
pub struct Numbered<K, V> {
    numbers: HashMap<K, u32>,
    pub values: Vec<V>,
}

impl<K, V> Default for Numbered<K, V> {
    fn default() -> Self {
        Numbered { numbers: HashMap::default(), values: Vec::new() }
    }
}

impl<K: Hash + Eq, V> Numbered<K, V> {
    fn number(&mut self, key: K, value: impl FnOnce() -> V) -> u32 {
        self.numbers.get(&key).copied().unwrap_or_else(|| {
            let number = self.values.len() as u32;
            self.numbers.insert(key, number);
            self.values.push(value());
            number
        })
    }
}

impl Numbered<u64, String> {
    #[inline]
    fn name(&mut self, name: &str) -> u32 {
        match self.values.first() {
            // Comparing empty strings calls memcmp on a dangling pointer, which stalls processors with AVX-512.
            Some(first) if first.len() == name.len() && (name.is_empty() || first == name) => 0,
            _ => self.number(xxh3_64(name.as_bytes()), || name.into()),
        }
    }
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
    pub has_propensities: bool,
    pub is_open_bandit: bool,
    /// One for each row, if the log has that column.
    across_buckets: Vec<f64>,
    gap_rows: usize,
    /// By address and module. Holding a pool keeps its address from being reused.
    recent_pools: HashMap<(usize, u32), (Pool, u32)>,
}

impl Log {
    /// The rows of `module`, or of all, without those from when tracking was broken. There is at least one.
    pub fn read(
        path: &Path,
        options: &ReadOptions,
        module: Option<&str>,
        progress: Progress<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Log> {
        let reader = ImpressionReader::open(path, options)?;
        let columns = reader.columns();
        let mut log = Log { is_open_bandit: reader.is_open_bandit(), ..Log::default() };
        let add = |chunk: &mut Log, row: &Impression<'_>| chunk.add(row, module, columns.propensity_across_buckets);
        let share_read = Mutex::new(1.0);
        let report = |done, total| {
            *share_read.lock().expect("nothing panics under this lock") = done as f64 / total as f64;
            progress(done, total);
        };
        reader.fold(&report, Log::default, add, |chunk| {
            log.make_room(chunk.rows.len(), *share_read.lock().expect("nothing panics under this lock"));
            log.append(chunk);
        })?;

        if let Some(cause) = log.fault(module, columns.module) {
            return Err(Error::new(path, cause));
        }
        if log.gap_rows > 0 {
            warnings.push(format!("left out {} rows from gaps, when click tracking was broken", log.gap_rows));
        }
        // A log that is cut down to one bucket was served by that bucket alone.
        let across_buckets = std::mem::take(&mut log.across_buckets);
        if log.buckets.values.len() > 1 || !columns.propensity {
            log.rows.iter_mut().zip(across_buckets).for_each(|(row, across)| row.propensity = across);
        }
        log.has_propensities = log.rows.iter().any(|row| !row.propensity.is_nan());
        Ok(log)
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
            let numbers = [row.propensity_in_bucket, row.weight].map(f32::to_bits);
            (module_keys[module as usize], key, row.click, row.propensity.to_bits(), numbers)
        };
        self.rows.par_sort_unstable_by_key(|row| row.time);
        self.rows.par_chunk_by_mut(|a, b| a.time == b.time).for_each(|tied| {
            tied.sort_unstable_by(|a, b| (a.group, a.slot).cmp(&(b.group, b.slot)).then_with(|| rest(a).cmp(&rest(b))));
        });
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
    fn fault(&self, only_module: Option<&str>, has_module_column: bool) -> Option<String> {
        let modules = &self.modules.values;
        Some(match only_module {
            _ if modules.len() > limits::MODULES => {
                format!("the log has {} modules, and the limit is {}", modules.len(), limits::MODULES)
            }
            _ if self.rows.iter().any(|row| row.weight.is_infinite()) => "a row's weight is too large".into(),
            _ if !self.rows.is_empty() => return None,
            _ if self.gap_rows > 0 => "every row is from a gap, when click tracking was broken".into(),
            Some(_) if !has_module_column => "--module needs a module column, and the log has none".into(),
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

    fn add(&mut self, row: &Impression<'_>, only_module: Option<&str>, with_across_buckets: bool) {
        let module = self.modules.name(row.module.unwrap_or_default());
        if only_module.is_some_and(|only| row.module != Some(only)) || row.weight == 0.0 {
            return;
        }
        if row.gap {
            self.gap_rows += 1;
            return;
        }
        let propensity = row.propensity.unwrap_or(f64::NAN);
        let compact = Row {
            time: row.time,
            propensity,
            propensity_in_bucket: propensity as f32,
            weight: row.weight as f32,
            listing: self.number_listing(module, row.item),
            pool: row.pool.map_or(NO_POOL, |pool| self.number_pool(module, pool)),
            bucket: self.buckets.name(row.bucket.unwrap_or_default()),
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
        self.rows.extend(chunk.rows.iter().map(|row| Row {
            listing: listings[row.listing as usize],
            pool: pools.get(row.pool as usize).copied().unwrap_or(NO_POOL),
            bucket: buckets[row.bucket as usize],
            ..*row
        }));
        self.across_buckets.extend(chunk.across_buckets);
        self.gap_rows += chunk.gap_rows;
    }
}

fn group_of(id: &[u8]) -> u16 {
    (xxh3_64(id) % GROUPS as u64) as u16
}
