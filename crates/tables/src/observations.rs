//! A table of observations: how users responded to items. A log serves as one.

use std::path::Path;

use masthead_engine::{Features, Time};

use crate::error::Result;
use crate::impressions::{self, Impression, ImpressionReader};
use crate::names::Layout;
use crate::predictions::PredictionWriter;
use crate::read::{FeatureColumns, Progress, ReadOptions, Table};

pub(crate) const LAYOUT: Layout = Layout {
    required: &["user", "item", "response"],
    optional: &["time", "module", "slot", "weight", "gap"],
    aliases: &[
        ("click", "response"),
        ("rating", "response"),
        ("user_id", "user"),
        ("item_id", "item"),
        ("timestamp", "time"),
        ("position", "slot"),
    ],
    family: None,
};

const TO_PREDICT: Layout = Layout {
    required: &["user", "item"],
    optional: &["response", "time", "module", "slot", "weight", "gap"],
    ..LAYOUT
};

/// Start from [`Observation::new`], or from an [`Impression`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observation<'a> {
    pub time: Option<Time>,
    /// There is none for an anonymous visit.
    pub user: Option<&'a str>,
    pub item: &'a str,
    pub module: Option<&'a str>,
    /// Counted from 1.
    pub slot: u16,
    /// A rating, a click, or the share of `weight` that was clicked. Only a row to predict may lack it.
    pub response: Option<f64>,
    /// How many showings or ratings the row stands for.
    pub weight: f64,
    /// Click tracking was broken at the time.
    pub gap: bool,
    /// The row is from the bucket named `random`.
    pub is_random: bool,
    /// The other columns of a log.
    pub user_features: Option<&'a Features>,
    /// The other columns of a table of observations.
    pub features: Option<&'a Features>,
}

impl<'a> Observation<'a> {
    pub fn new(user: Option<&'a str>, item: &'a str, response: f64) -> Observation<'a> {
        Observation {
            time: None,
            user,
            item,
            module: None,
            slot: 1,
            response: Some(response),
            weight: 1.0,
            gap: false,
            is_random: false,
            user_features: None,
            features: None,
        }
    }
}

impl<'a> From<&Impression<'a>> for Observation<'a> {
    fn from(row: &Impression<'a>) -> Observation<'a> {
        Observation {
            time: Some(row.time),
            module: row.module,
            slot: row.slot,
            weight: row.weight,
            gap: row.gap,
            is_random: row.bucket == Some("random"),
            user_features: row.features,
            ..Observation::new(row.user, row.item, row.click.into())
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Only who clicked what: responses are from 0 to 1, and times, modules, slots and features are left unread.
    Clicks,
    Train,
    /// Responses may be missing.
    Predict,
}

pub struct ObservationReader(Source);

enum Source {
    Log(Box<ImpressionReader>),
    Table(Box<Table>, FeatureColumns, Purpose),
}

impl ObservationReader {
    /// A table with `time`, `item` and `click`, and no `response`, is a log. `options` may map the columns of either.
    pub fn open(path: &Path, options: &ReadOptions, purpose: Purpose) -> Result<ObservationReader> {
        let (of_log, maps) =
            (options.for_layout(impressions::LAYOUT), |name: &str, to| name.trim().eq_ignore_ascii_case(to));
        let is_log = purpose != Purpose::Clicks
            && !options.columns.iter().any(|(name, _)| maps(name, "response"))
            && Table::open(path, impressions::LAYOUT, &of_log).is_ok_and(|log| !log.spells_a_column("response"));
        if is_log {
            return Ok(ObservationReader(Source::Log(ImpressionReader::open(path, &of_log)?.with_features()?.into())));
        }
        let mut options = options.clone();
        for (name, _) in options.columns.iter_mut().filter(|(name, _)| maps(name, "click")) {
            *name = "response".into();
        }
        let layout = if purpose == Purpose::Predict { TO_PREDICT } else { LAYOUT };
        let table = Table::open(path, layout, &options.for_layout(layout))?;
        let features = if purpose == Purpose::Clicks { FeatureColumns::default() } else { table.features()? };
        Ok(ObservationReader(Source::Table(table.into(), features, purpose)))
    }

    /// A writer of these rows, each with a prediction.
    pub fn predictions_to(&self, path: &Path) -> Result<PredictionWriter<'_>> {
        match &self.0 {
            Source::Log(log) => PredictionWriter::create(path, log.table()),
            Source::Table(table, ..) => PredictionWriter::create(path, table),
        }
    }

    /// Folds runs of rows into new states on any thread, and hands the states to `merge` in the order of the file.
    pub fn fold<S: Send>(
        &self,
        progress: Progress<'_>,
        start: impl Fn() -> S + Sync,
        step: impl Fn(&mut S, &Observation<'_>) + Sync,
        mut merge: impl FnMut(S) + Send,
    ) -> Result<()> {
        let (table, features, purpose) = match &self.0 {
            Source::Log(log) => return log.fold(progress, start, |state, row| step(state, &row.into()), merge),
            Source::Table(table, features, purpose) => (table, features, *purpose),
        };
        let core = ["user", "item", "response", "weight", "gap"].map(|name| table.column(name));
        let more = ["time", "module", "slot"].map(|name| table.column(name).filter(|_| purpose != Purpose::Clicks));
        let ([user, item, response, weight, gap], [time, module, slot]) = (core, more);
        let (has_features, mut time_range) = (features.columns().next().is_some(), None);
        table.fold(
            &core.into_iter().chain(more).flatten().chain(features.columns()).collect::<Vec<_>>(),
            progress,
            || (start(), <[String; 3]>::default(), None),
            |(state, [user_id, item_id, module_id], time_range), row| {
                let is_word = !row.is_missing(response) && row.is_label(response);
                let value = if is_word {
                    row.flag(response).map(|flag| flag.map(f64::from)).or_else(|_| row.number(response))?
                } else {
                    row.number(response)?
                };
                match if purpose == Purpose::Predict { value } else { Some(row.required(response, value)?) } {
                    Some(share) if purpose == Purpose::Clicks && !(0.0..=1.0).contains(&share) => {
                        return Err(
                            row.error(response, format_args!("{share} is not a response, which is from 0 to 1"))
                        );
                    }
                    Some(huge) if huge.abs() > MOST_RESPONSE => {
                        return Err(
                            row.error(response, format_args!("{huge:e} is past the limit of {MOST_RESPONSE:e}"))
                        );
                    }
                    _ => {}
                }
                let features = has_features.then(|| features.read(row)).transpose()?;
                let observation = Observation {
                    time: time.map(|_| row.required(time, row.time(time)?)).transpose()?,
                    module: row.optional_id(module, module_id)?,
                    slot: impressions::slot(row, slot)?,
                    response: value,
                    weight: impressions::weight(row, weight)?,
                    gap: row.flag(gap)?.unwrap_or(false),
                    features: features.as_ref(),
                    ..Observation::new(row.optional_id(user, user_id)?, row.id(item, item_id)?, 0.0)
                };
                observation.time.into_iter().for_each(|time| impressions::widen(time_range, time));
                step(state, &observation);
                Ok(())
            },
            |(state, _, range)| {
                range.into_iter().flatten().for_each(|time| impressions::widen(&mut time_range, time));
                merge(state);
            },
        )?;
        time_range.map_or(Ok(()), |range| table.check_times("time", range))
    }
}

/// Models are fitted in single precision, in which the squares of responses must stay finite.
const MOST_RESPONSE: f64 = 1e12;
