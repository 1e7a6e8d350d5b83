//! An analyst's own numbers for items, as a policy or as a model of rewards.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use masthead_engine::Time;
use masthead_engine::keys::{ItemKey, UserKey};
use masthead_engine::trained::user_key;
use masthead_tables::{Error, ReadOptions, Result, ScoreColumns, read_scores};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::log::Log;
use super::row::Row;
use super::scores::Choice;
use super::visits::{Detail, Visits, page_named};

pub struct Sheet {
    columns: ScoreColumns,
    /// By a hash of whom they are for, the item, and the slot or else 0.
    values: HashMap<(u64, ItemKey, u8), f64>,
}

/// What a sheet makes of one visit.
pub struct Ranking<'a> {
    sheet: &'a Sheet,
    context: u64,
    /// The pool, with the best first. An item with no score is last.
    pub items: Vec<(f64, ItemKey)>,
}

impl Sheet {
    pub fn read(path: &Path, options: &ReadOptions) -> Result<Sheet> {
        let mut values = HashMap::default();
        let columns = read_scores(path, options, |row| {
            let context = hash(row.visit.map(page_named), row.user.map(user_key), row.module, row.time);
            match values.insert((context, ItemKey::of(row.item), row.slot.unwrap_or(0) as u8), row.value) {
                Some(earlier) if earlier != row.value => Err("an earlier row gives this item another number"),
                _ => Ok(()),
            }
        })?;
        if values.is_empty() { Err(Error::new(path, "the table has no rows")) } else { Ok(Sheet { columns, values }) }
    }

    pub fn detail(&self) -> Detail {
        if self.columns.visit || self.columns.user { Detail::Visits } else { Detail::Rows }
    }

    /// Why it cannot be joined to the log, if it cannot.
    fn mismatch(&self, log: &Log) -> Option<String> {
        let (own, logs) = (self.columns, &log.columns);
        let pairs =
            [("visit", own.visit, logs.visit), ("user", own.user, logs.user), ("module", own.module, logs.module)];
        let (name, ..) = pairs.into_iter().find(|&(_, own, logs)| own && !logs)?;
        Some(format!("has a {name} column, and the log has none"))
    }

    /// Likewise for a model of rewards.
    pub fn unfit_as_rewards(&self, log: &Log) -> Option<String> {
        let impossible = self.values.values().filter(|value| log.outcome.is_none() && !(0.0..=1.0).contains(*value));
        match (impossible.copied().reduce(f64::max), self.items_outside(log)) {
            (Some(value), _) => Some(format!("has {value}, and a chance of a click is from 0 to 1")),
            (_, (outside, all)) if outside == all => {
                Some("has none of the log's items; check that the ids agree".into())
            }
            _ => self.mismatch(log),
        }
    }

    /// How many of its items are in none of the log's pools, and how many it has.
    pub fn items_outside(&self, log: &Log) -> (usize, usize) {
        let own: HashSet<_> = self.values.keys().map(|(_, item, _)| *item).collect();
        let logs: HashSet<_> = log.listings.values.iter().map(|listing| listing.key).collect();
        (own.difference(&logs).count(), own.len())
    }

    /// Why it cannot be a policy for the log, if it cannot.
    pub fn unfit_as_policy(&self, log: &Log) -> Option<String> {
        let reason = match (self.columns.chance, self.columns.slot) {
            (false, true) => "has a score for each slot; give one for each item, or a `chance` for each slot",
            (true, _) if log.is_joint => {
                "has chances for single slots, and this log's propensities are for slates; give scores"
            }
            _ => return self.mismatch(log),
        };
        Some(reason.into())
    }

    pub fn context(&self, log: &Log, visits: &Visits, row: &Row) -> u64 {
        let ScoreColumns { visit, user, module, time, .. } = self.columns;
        let module = module.then(|| log.modules.values[log.listing(row).module as usize].as_str());
        hash(
            visit.then(|| visits.of(row).page),
            user.then(|| visits.of(row).user).flatten(),
            module,
            time.then_some(row.time),
        )
    }

    #[inline]
    pub fn get(&self, context: u64, item: ItemKey, slot: u8) -> Option<f64> {
        self.values.get(&(context, item, if self.columns.slot { slot } else { 0 })).copied()
    }

    pub fn rank(&self, context: u64, pool: &[ItemKey]) -> Ranking<'_> {
        let score = |&item| (self.get(context, item, 1).unwrap_or(f64::NEG_INFINITY), item);
        let mut items: Vec<_> = pool.iter().map(score).collect();
        items.sort_unstable_by(|one, other| other.partial_cmp(one).expect("scores are numbers"));
        Ranking { sheet: self, context, items }
    }
}

fn hash(page: Option<u64>, user: Option<UserKey>, module: Option<&str>, time: Option<Time>) -> u64 {
    let parts =
        [page, user.map(|user| user.0), module.map(|id| xxh3_64(id.as_bytes())), time.map(|time| time.0 as u64)];
    parts.into_iter().flatten().fold(0, |hash, part| xxh3_64_with_seed(&part.to_le_bytes(), hash))
}

impl Ranking<'_> {
    /// Those that share the slot at random, and how many of them are not yet placed above it.
    fn tied(&self, slot: u8) -> (&[(f64, ItemKey)], usize) {
        let at = usize::from(slot) - 1;
        let Some(&(score, _)) = self.items.get(at) else { return (&[], 0) };
        let [start, end] =
            [self.items.partition_point(|own| own.0 > score), self.items.partition_point(|own| own.0 >= score)];
        (&self.items[start..end], end - at)
    }

    pub fn has_any_number(&self) -> bool {
        self.items.first().is_some_and(|(score, _)| score.is_finite())
    }
}

impl Choice for Ranking<'_> {
    fn chance(&self, item: ItemKey, slot: u8) -> f64 {
        if self.sheet.columns.chance {
            return self.sheet.get(self.context, item, slot).unwrap_or(0.0);
        }
        let (tied, _) = self.tied(slot);
        if tied.iter().any(|own| own.1 == item) { (tied.len() as f64).recip() } else { 0.0 }
    }

    fn chance_of_top(&self, items: impl Iterator<Item = ItemKey>) -> f64 {
        let given_above =
            |(slot, item)| if self.chance(item, slot) > 0.0 { (self.tied(slot).1 as f64).recip() } else { 0.0 };
        (1..).zip(items).map(given_above).product()
    }

    fn for_each_in(&self, slot: u8, mut tell: impl FnMut(ItemKey, f64)) {
        if self.sheet.columns.chance {
            return self.items.iter().for_each(|&(_, item)| tell(item, self.chance(item, slot)));
        }
        let (tied, _) = self.tied(slot);
        tied.iter().for_each(|&(_, item)| tell(item, (tied.len() as f64).recip()));
    }
}
