//! Reads a [`Log`]: the rows that can be used, in an order that owes nothing to the file's.

use std::io;
use std::path::Path;

use masthead_engine::keys::UserKey;
use masthead_engine::{Time, limits};
use masthead_tables::{Error, Foreign, ImpressionColumns, ImpressionReader, Result};
use rayon::prelude::*;

use super::gather::{Counts, Gathered, NO_GROUP, Propensity, Selection, group_of};
use super::log::{Log, Stretches};
use super::propensities::named_random;
use super::row::{Listing, Row};
use super::sorter::Sorter;
use super::stretch::{Shelf, Stretch};
use super::visits::Detail;
use super::{Progress, Settings, Stage};

const MOST_BUCKETS: usize = 1 << u16::BITS;
const USUAL_MEGABYTES: usize = 300;
/// A stretch has a row for this many bytes of the memory, since each thread holds one, with its visits.
const MEMORY_A_ROW: usize = 1_000;

pub struct Reading<'a> {
    pub path: &'a Path,
    pub settings: &'a Settings,
    pub detail: Detail,
    /// Whether rows that cannot be scored for want of a propensity are kept.
    pub keeps_all: bool,
    pub user_key: &'a (dyn Fn(&str) -> UserKey + Sync),
    pub progress: Progress<'a>,
}

impl Reading<'_> {
    /// The log has at least one row.
    pub fn read(&self, warnings: &mut Vec<String>) -> Result<Log> {
        let (mut reader, settings) =
            (ImpressionReader::open(self.path, &self.settings.tables.split_for_items().0)?, self.settings);
        let columns = reader.columns();
        let propensity = match (columns.propensity_across_buckets, columns.propensity) {
            (true, false) => Propensity::AcrossBuckets,
            (true, true) if columns.bucket => Propensity::AcrossBuckets,
            (false, false) if columns.propensity_given_above => Propensity::GivenAbove,
            _ => Propensity::InSlot,
        };
        let detail = if propensity == Propensity::GivenAbove { self.detail.max(Detail::Visits) } else { self.detail };
        // Without visit ids, features help to tell visits apart, and a policy's visits must not depend on its rivals.
        if detail == Detail::Features || detail == Detail::Visits && !columns.visit {
            reader = reader.with_features()?;
        }
        let outcome = settings.outcome.clone().or((reader.foreign() == Some(Foreign::DsJson)).then(|| "reward".into()));
        let mut selection = Selection {
            module: settings.module.as_deref(),
            to: settings.to.unwrap_or(Time::MAX),
            outcome: outcome.as_deref().map(|name| self.find_outcome(name, &columns)).transpose()?,
            user_key: self.user_key,
            detail,
            propensity,
        };
        let (mut all, mut sorter) = self.gather(&reader, &selection)?;
        // A log that is cut down to one bucket was served by that bucket alone.
        if propensity == Propensity::AcrossBuckets && columns.propensity && all.names.buckets.values.len() == 1 {
            selection.propensity = Propensity::InSlot;
            drop((all, sorter));
            (all, sorter) = self.gather(&reader, &selection)?;
        }
        if let Some(cause) = self.fault(&all, &columns) {
            return Err(Error::new(self.path, cause));
        }
        let Counts { kept, gaps, ruled, chosen, below_the_top, with_propensity, .. } = all.counts;
        let is_conditional = propensity == Propensity::GivenAbove && below_the_top > 0;
        let mut log = Log {
            names: std::mem::take(&mut all.names),
            columns: reader.columns(),
            foreign: reader.foreign(),
            is_open_bandit: reader.is_open_bandit(),
            has_propensities: with_propensity > 0,
            is_joint: is_conditional && chosen > 0,
            outcome,
            len: 0,
            span: [Time::MAX, Time(i64::MIN)],
            deepest_slot: 1,
            stretches: Stretches::Held(Stretch::default()),
        };
        self.arrange(&mut log, all, sorter, is_conditional).map_err(|cause| no_room(self.path, cause))?;
        let unusable = match log.has_propensities {
            true => "that have no propensity",
            false => "that are outside the random bucket, since the log has no propensities",
        };
        let left_out = [
            (gaps, "from gaps, when click tracking was broken"),
            (ruled, "whose slots a rule filled, as it would under any policy"),
            (kept - log.len, unusable),
        ];
        warnings.extend(
            left_out.iter().filter(|(rows, _)| *rows > 0).map(|(rows, which)| format!("left out {rows} rows {which}")),
        );
        if log.len == 0 {
            return Err(Error::new(self.path, "no visit has its top slot, so no propensity can be told"));
        }
        Ok(log)
    }

    fn find_outcome(&self, name: &str, columns: &ImpressionColumns) -> Result<usize> {
        let found =
            columns.outcomes.iter().position(|own| own.eq_ignore_ascii_case(name.trim_start_matches("outcome_")));
        found.ok_or_else(|| {
            Error::new(self.path, format!("there is no column outcome_{name}; the outcomes are {:?}", columns.outcomes))
        })
    }

    fn memory(&self) -> usize {
        let megabytes = self.settings.megabytes.unwrap_or(USUAL_MEGABYTES);
        if self.settings.report.is_some() { usize::MAX } else { megabytes.saturating_mul(1_000_000) }
    }

    fn gather(&self, reader: &ImpressionReader, selection: &Selection<'_>) -> Result<(Gathered, Option<Sorter>)> {
        let (mut all, mut sorter, mut stored, memory) = (Gathered::default(), None, Ok(()), self.memory());
        // Room that goes unused costs nothing, while doubling copies every row. If it is not granted, they grow as usual.
        all.stretch.rows.try_reserve(memory.min(1 << 32) / size_of::<Row>() + (1 << 19)).ok();
        let reading = |done, total| (self.progress)(Stage::Reading, done, total);
        reader.fold(
            &reading,
            Gathered::default,
            |chunk, row| chunk.add(row, selection),
            |chunk| {
                if stored.is_ok() {
                    stored = all.append(chunk, memory, &mut sorter);
                }
            },
        )?;
        stored.map(|()| (all, sorter)).map_err(|cause| no_room(self.path, cause))
    }

    /// Why the log cannot be evaluated, if it cannot.
    fn fault(&self, Gathered { names, counts, .. }: &Gathered, columns: &ImpressionColumns) -> Option<String> {
        let modules = &names.modules.values;
        Some(match self.settings.module.as_deref() {
            _ if modules.len() > limits::MODULES => {
                format!("the log has {} modules, and the limit is {}", modules.len(), limits::MODULES)
            }
            _ if names.buckets.values.len() > MOST_BUCKETS => format!("the log has more than {MOST_BUCKETS} buckets"),
            _ if counts.too_heavy > 0 => "a row's weight is too large".into(),
            _ if counts.kept > 0 => return None,
            _ if counts.gaps > 0 => "every row is from a gap, when click tracking was broken".into(),
            _ if counts.ruled > 0 => "a rule filled every slot, so the log says nothing of policies".into(),
            _ if counts.too_late > 0 => "--to leaves no row: they are all from then or later".into(),
            Some(_) if !columns.module => "--module needs a module column, and the log has none".into(),
            Some(module) if !modules.is_empty() => {
                format!("no row has the module {module:?}; the log has {:?}", &modules[..modules.len().min(20)])
            }
            _ if modules.is_empty() => "the log has no rows".into(),
            _ => "every row's weight is 0".into(),
        })
    }

    fn arrange(
        &self,
        log: &mut Log,
        mut all: Gathered,
        sorter: Option<Sorter>,
        is_conditional: bool,
    ) -> io::Result<()> {
        // Without any propensities, a random bucket's can still be told.
        let (named_random, mut last) = (named_random(log, &self.settings.config), std::mem::take(&mut all.stretch));
        let by_bucket = !log.has_propensities && named_random.contains(&true);
        let finish = |log: &mut Log, mut stretch: Stretch| {
            sort(&mut stretch, log);
            if is_conditional {
                settle_conditionals(&mut stretch, log);
            }
            if !self.keeps_all
                && (by_bucket || log.is_joint || !all.counts.with_propensity.is_multiple_of(all.counts.kept))
            {
                stretch.rows.retain(|row| {
                    if by_bucket { named_random[usize::from(row.bucket)] } else { !row.propensity.is_nan() }
                });
            }
            stretch.visits.finish(&mut stretch.rows, &all.clicked_pages);
            for (index, row) in (log.len as u64..).zip(&mut stretch.rows) {
                if row.group == NO_GROUP || !all.has_groups() {
                    // Dealing tied rows out in turn would spread their clicks too evenly.
                    row.group = group_of(&index.to_le_bytes());
                }
                (log.span, log.deepest_slot) = ([log.span[0].min(row.time), row.time], log.deepest_slot.max(row.slot));
            }
            log.len += stretch.rows.len();
            stretch
        };
        let Some(mut sorter) = sorter else {
            log.stretches = Stretches::Held(finish(log, last));
            return Ok(());
        };
        sorter.add(&mut last)?;
        drop(last);
        let (mut shelf, mut done) = (Shelf::new()?, 0);
        for stretch in sorter.stretches((self.memory() / MEMORY_A_ROW).max(1)) {
            done += stretch.rows.len() as u64;
            Some(finish(log, stretch)).filter(|own| !own.rows.is_empty()).map_or(Ok(()), |own| shelf.push(&own))?;
            (self.progress)(Stage::Sorting, done, all.counts.kept as u64);
        }
        log.stretches = Stretches::Shelved(shelf);
        Ok(())
    }
}

pub fn no_room(log: &Path, cause: io::Error) -> Error {
    let folder = std::env::temp_dir();
    Error::new(
        log,
        format_args!("the log is sorted on disk, and {} did not take it: {cause}; set TMPDIR", folder.display()),
    )
}

fn sort(Stretch { rows, visits }: &mut Stretch, log: &Log) {
    let module_keys = log.module_keys();
    let rest = |row: &Row| {
        let Listing { module, key, .. } = *log.listing(row);
        let numbers = (row.propensity.to_bits(), row.quarter_choices, row.weight.to_bits(), row.value.to_bits());
        // The visit comes last, so that keeping visits changes no result.
        (module_keys[module as usize], key, row.click, numbers, visits.key_of(row))
    };
    let first = |row: &Row| (row.group, log.is_joint.then(|| visits.key_of(row)), row.slot);
    rows.par_sort_unstable_by_key(|row| row.time);
    rows.par_chunk_by_mut(|a, b| a.time == b.time)
        .for_each(|tied| tied.sort_unstable_by(|a, b| first(a).cmp(&first(b)).then_with(|| rest(a).cmp(&rest(b)))));
}

/// Turns chances given the slots above into those that the estimators divide by. A row below one that is missing has none.
fn settle_conditionals(Stretch { rows, visits }: &mut Stretch, log: &Log) {
    if !log.is_joint {
        for (row, size) in rows.iter_mut().filter_map(|row| log.pool(row).map(|pool| (row, pool.len()))) {
            (row.propensity, row.quarter_choices) = ((size as f64).recip(), (4 * size) as u16);
        }
        return;
    }
    for slate in rows.chunk_by_mut(|a, b| a.time == b.time && visits.key_of(a) == visits.key_of(b)) {
        let mut chance = 1.0;
        for (slot, row) in (1..).zip(slate) {
            chance *= if usize::from(row.slot) == slot { row.propensity } else { f64::NAN };
            row.propensity = chance;
        }
    }
}
