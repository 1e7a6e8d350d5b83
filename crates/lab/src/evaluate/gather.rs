//! Gathers a file's rows, in its own order, a chunk on each thread.

use std::io;

use foldhash::{HashMap, HashSet};
use masthead_engine::Time;
use masthead_engine::keys::UserKey;
use masthead_tables::{Impression, Pool};
use xxhash_rust::xxh3::xxh3_64;

use super::estimate::GROUPS;
use super::row::{NO_POOL, Names, Row};
use super::sorter::Sorter;
use super::stretch::Stretch;
use super::visits::{Detail, page_of};

pub const NO_GROUP: u16 = u16::MAX;
/// With fewer users or visits than this, their ids are taken for placeholders.
const FEWEST_GROUPS: usize = 30;
const RECENT_POOLS: usize = 1_024;

/// Which of a row's propensities the estimators go by.
#[derive(Clone, Copy, PartialEq)]
pub enum Propensity {
    AcrossBuckets,
    InSlot,
    GivenAbove,
}

/// What is taken of each row.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub module: Option<&'a str>,
    pub to: Time,
    pub detail: Detail,
    pub propensity: Propensity,
    /// Among the log's outcomes.
    pub outcome: Option<usize>,
    pub user_key: &'a (dyn Fn(&str) -> UserKey + Sync),
}

/// One chunk, or all so far.
#[derive(Default)]
pub struct Gathered {
    pub names: Names,
    pub stretch: Stretch,
    /// Of every click, also in a module that is left out: to the other modules it is a click elsewhere.
    pub clicked_pages: HashSet<u64>,
    pub counts: Counts,
    /// The first few that there are.
    groups: Vec<u16>,
    /// By address and module. Holding a pool keeps its address from being reused.
    recent_pools: HashMap<(usize, u32), (Pool, u32)>,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub kept: usize,
    pub gaps: usize,
    pub ruled: usize,
    pub too_late: usize,
    pub with_propensity: usize,
    pub too_heavy: usize,
    /// Those whose chance, given the slots above, is not that of a uniformly random slate.
    pub chosen: usize,
    pub below_the_top: usize,
}

impl Gathered {
    pub fn has_groups(&self) -> bool {
        self.groups.len() >= FEWEST_GROUPS
    }

    pub fn add(&mut self, row: &Impression<'_>, selection: &Selection<'_>) {
        let module = self.names.modules.name(row.module.unwrap_or_default());
        if row.click && selection.detail >= Detail::Visits {
            self.clicked_pages.insert(page_of(row));
        }
        if selection.module.is_some_and(|only| row.module != Some(only)) || row.weight == 0.0 {
            return;
        }
        let counts = &mut self.counts;
        if row.time >= selection.to || row.gap || row.ruled {
            let Counts { too_late, gaps, ruled, .. } = counts;
            *(if row.time >= selection.to {
                too_late
            } else if row.gap {
                gaps
            } else {
                ruled
            }) += 1;
            return;
        }
        let (propensity, in_bucket) = match selection.propensity {
            Propensity::AcrossBuckets => (row.propensity_across_buckets, row.propensity),
            Propensity::InSlot => (row.propensity, row.propensity),
            Propensity::GivenAbove => {
                let left = row.pool.map(|pool| pool.ids().len() as f64 + 1.0 - f64::from(row.slot));
                let is_uniform =
                    row.propensity_given_above.zip(left).is_some_and(|(own, left)| (own * left - 1.0).abs() < 1e-4);
                counts.chosen += usize::from(!is_uniform);
                (row.propensity_given_above, row.propensity_given_above)
            }
        };
        counts.kept += 1;
        counts.with_propensity += usize::from(propensity.is_some());
        counts.too_heavy += usize::from((row.weight as f32).is_infinite());
        counts.below_the_top += usize::from(row.slot > 1);
        let compact = Row {
            time: row.time,
            propensity: propensity.unwrap_or(f64::NAN),
            value: selection
                .outcome
                .map_or(row.click.into(), |at| row.outcomes.get(at).copied().flatten().unwrap_or(0.0)),
            quarter_choices: in_bucket.map_or(0, |own| (4.0 / own + 0.5) as u16),
            visit: if selection.detail == Detail::Rows { 0 } else { self.stretch.visits.add(row, selection.user_key) },
            weight: row.weight as f32,
            listing: self.names.number_listing(module, row.item),
            pool: row.pool.map_or(NO_POOL, |pool| self.number_pool(module, pool)),
            bucket: self.names.buckets.name(row.bucket.unwrap_or_default()) as u16,
            group: row.user.or(row.visit).map_or(NO_GROUP, |id| group_of(id.as_bytes())),
            slot: row.slot as u8,
            click: row.click,
        };
        self.note_group(compact.group);
        self.stretch.rows.push(compact);
    }

    /// Past `memory` bytes, the rows so far go to `sorter`.
    pub fn append(&mut self, chunk: Gathered, memory: usize, sorter: &mut Option<Sorter>) -> io::Result<()> {
        let (renumber, first_visit) =
            (self.names.adopt(&chunk.names), self.stretch.visits.append(chunk.stretch.visits));
        self.stretch
            .rows
            .extend(chunk.stretch.rows.iter().map(|row| Row { visit: first_visit + row.visit, ..renumber(row) }));
        self.clicked_pages.extend(chunk.clicked_pages);
        chunk.groups.into_iter().for_each(|group| self.note_group(group));
        let (all, own) = (&mut self.counts, chunk.counts);
        all.kept += own.kept;
        all.gaps += own.gaps;
        all.ruled += own.ruled;
        all.too_late += own.too_late;
        all.with_propensity += own.with_propensity;
        all.too_heavy += own.too_heavy;
        all.chosen += own.chosen;
        all.below_the_top += own.below_the_top;
        if self.stretch.bytes() <= memory {
            return Ok(());
        }
        match sorter {
            Some(sorter) => sorter,
            None => sorter.insert(Sorter::new()?),
        }
        .add(&mut self.stretch)
    }

    #[inline]
    fn note_group(&mut self, group: u16) {
        if group != NO_GROUP && !self.has_groups() && !self.groups.contains(&group) {
            self.groups.push(group);
        }
    }

    fn number_pool(&mut self, module: u32, pool: &Pool) -> u32 {
        if let Some((_, number)) = self.recent_pools.get(&(pool.address(), module)) {
            return *number;
        }
        if self.recent_pools.len() == RECENT_POOLS {
            self.recent_pools.clear();
        }
        let members = pool.ids().iter().map(|id| self.names.number_listing(module, id)).collect();
        let number = self.names.number_pool(members);
        self.recent_pools.insert((pool.address(), module), (pool.clone(), number));
        number
    }
}

pub fn group_of(id: &[u8]) -> u16 {
    (xxh3_64(id) % GROUPS as u64) as u16
}
