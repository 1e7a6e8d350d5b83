//! Turns a log into the records that warm a new server.

use std::path::Path;

use foldhash::HashMap;
use masthead_engine::keys::{ItemKey, UserKey};
use masthead_engine::record::{Control, Spot};
use masthead_engine::{Lesson, Policy, Record, Span, Time, limits};
use masthead_tables::Error as TableError;
use serde::Serialize;

use super::log::Log;
use super::pools::Pools;
use super::reading::{Reading, no_room};
use super::stretch::Stretch;
use super::visits::Detail;
use super::{Error, Progress, Settings, Stage, propensities, recall};

/// For a log that names none.
const USUAL_MODULE: &str = "front";
const FADED: Span = Span::days(7);
const RECORDS_A_BATCH: usize = 8_192;

pub struct Import<'s> {
    log: Log,
    pools: Pools,
    settings: &'s Settings,
    pub summary: Imported,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Imported {
    pub rows: usize,
    pub clicks: usize,
    pub from: Time,
    pub to: Time,
    pub modules: Vec<String>,
    /// Those that were live at the log's end, and stay so.
    pub live_items: usize,
    pub warnings: Vec<String>,
}

impl<'s> Import<'s> {
    /// Of `settings` it takes the items, the config and how to read tables. `module` names that of rows which have none.
    pub fn read(
        path: &Path,
        settings: &'s Settings,
        module: Option<&str>,
        user_key: &(dyn Fn(&str) -> UserKey + Sync),
        progress: Progress<'_>,
    ) -> Result<Import<'s>, Error> {
        let (items, mut warnings) = (settings.read_items()?.unwrap_or_default(), Vec::new());
        let refuse = |cause: String| TableError::new(path, cause);
        for item in &items {
            item.check().map_err(|refusal| Error::Settings(format!("--items: item `{:.64}`, {refusal}", item.id)))?;
        }
        let stated_ends: HashMap<_, _> = items.iter().map(|item| (ItemKey::of(&item.id), item.ends)).collect();
        let mut log = Reading { path, settings, detail: Detail::Features, keeps_all: true, user_key, progress }
            .read(&mut warnings)?;
        if log.span[1] > Time::from(jiff::Timestamp::now()) + Span::minutes(1) {
            return Err(refuse(format!(
                "the last row is at {}, in the future, and a server's time never moves back",
                log.span[1]
            ))
            .into());
        }
        if log.span[1] < Time::from(jiff::Timestamp::now()) - FADED {
            warnings.push(format!("the log ends at {}, so its items' click rates will have faded", log.span[1]));
        }
        match log.names.modules.values.iter_mut().find(|id| id.is_empty()) {
            Some(unnamed) => *unnamed = module.unwrap_or(USUAL_MODULE).into(),
            None if module.is_some() => {
                return Err(refuse("--module is for rows that name none, and these all do".into()).into());
            }
            None => {}
        }
        log.modules
            .values
            .iter()
            .try_for_each(|id| limits::check_id(id).map_err(|cause| Error::Settings(format!("--module {cause}"))))?;
        let mut pools = Pools::new(&mut log, items, &mut warnings).map_err(refuse)?;
        recall::fill_in(&mut log, &pools, &settings.config, Detail::Features).map_err(|cause| no_room(path, cause))?;

        let (mut last_times, mut clicks, mut live_items) = (vec![Time::MAX; log.modules.values.len()], 0, 0);
        log.for_each_row(|row| {
            (last_times[log.listing(row).module as usize], clicks) = (row.time, clicks + usize::from(row.click))
        });
        for (listing, item) in log.listings.values.iter().zip(&mut pools.items) {
            if item.is_live(last_times[listing.module as usize]) {
                item.ends = stated_ends
                    .get(&listing.key)
                    .copied()
                    .flatten()
                    .map(|stated| item.ends.map_or(stated, |own| own.max(stated)));
                live_items += 1;
            }
        }
        let ([from, to], modules) = (log.span, log.modules.values.clone());
        Ok(Import {
            summary: Imported { rows: log.len, clicks, from, to, modules, live_items, warnings },
            log,
            pools,
            settings,
        })
    }

    /// Hands over the records in order of time, a batch at a time.
    pub fn records<E>(
        &self,
        progress: Progress<'_>,
        mut take: impl FnMut(&[Record]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (Import { log, pools, .. }, config) = (self, &self.settings.config);
        // Slot weights are learnt from the random bucket alone.
        let random = config.buckets.iter().find(|bucket| bucket.policy.policy == Policy::Random);
        let bucket_of = |is_random: bool| random.filter(|_| is_random).unwrap_or(&config.buckets[0]).key();
        let buckets: Vec<_> = propensities::random_buckets(log, pools, config).into_iter().map(bucket_of).collect();
        let (mut calendar, modules, mut records, mut done) = (pools.calendar(log), log.module_keys(), Vec::new(), 0);
        for stretch in log.stretches() {
            let Stretch { rows, visits } = &*stretch;
            for slate in
                rows.chunk_by(|a, b| (a.time, a.visit) == (b.time, b.visit)).flat_map(|own| own.chunks(limits::SLOTS))
            {
                let (first, visit, time) = (&slate[0], visits.of(&slate[0]), slate[0].time);
                pools.uploads(log, calendar.advance(time), time, |change| {
                    records.push(Record::Control(time, Control::Items(change)))
                });
                records.push(Record::Lesson(Lesson {
                    time,
                    module: modules[log.listing(first).module as usize],
                    bucket: buckets[usize::from(first.bucket)],
                    user: visit.user,
                    features: visits.features(visit).clone(),
                    past_clicks: visit.past_clicks,
                    conduct: visit.conduct(),
                    showings: slate.iter().map(|row| (Spot::new(row.slot, log.listing(row).key), row.click)).collect(),
                }));
                done += slate.len();
                if records.len() >= RECORDS_A_BATCH || done == log.len {
                    take(&std::mem::take(&mut records))?;
                    progress(Stage::Replaying, done as u64, log.len as u64);
                }
            }
        }
        Ok(())
    }
}
