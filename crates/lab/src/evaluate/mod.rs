//! What each policy would have got on a log.
//!
//! The log is read into compact rows in order of time. Each policy then runs through them in the engine, which says
//! how likely the policy was to show each row's item in its slot; the estimators weigh the rows' clicks by that.

mod breakdown;
mod calendar;
mod check;
mod doubts;
mod entrants;
mod estimate;
mod gather;
mod import;
mod log;
mod needs;
mod numbered;
mod page;
mod periods;
mod pools;
mod portion;
mod precision;
mod propensities;
mod reading;
mod recall;
mod replay;
mod report;
mod results;
mod rewards;
mod row;
mod scores;
mod segments;
mod sheet;
mod sorter;
mod stretch;
mod tastes;
mod teacher;
#[cfg(test)]
mod tests;
mod topics;
mod visits;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};

use masthead_engine::trained::user_key;
use masthead_engine::{Config, Item, Time};
use masthead_tables::{Error as TableError, ReadOptions, read_items};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::breakdown::{Breakdown, Part, SlotBias};
pub use self::check::{Checkup, Finding, Severity, check};
use self::entrants::Entrants;
pub use self::estimate::{Difference, Estimate, Lift};
pub use self::import::{Import, Imported};
use self::log::{Log, Scope};
use self::periods::Periods;
use self::pools::Pools;
pub use self::portion::Portion;
pub use self::precision::{PeriodHits, PrecisionResult};
use self::reading::{Reading, no_room};
use self::replay::Replay;
use self::report::Report;
pub use self::report::ReportSettings;
use self::results::{Logged, Runs};
pub use self::results::{PolicyResult, Traffic};
use self::rewards::Rewards;
use self::scores::Measures;
use self::sheet::Sheet;
pub use self::tastes::{Taste, Tastes};
use self::visits::Detail;

const USUAL_LIFT: f64 = 0.05;

/// The name of whatever policy served the log.
pub const LOGGED: &str = "logged";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Estimator {
    /// The click rate of the rows on which a draw from the policy agrees with the log.
    Replay,
    /// Inverse propensity scoring: the mean of click × the policy's chance ÷ the propensity.
    Ips,
    /// The same sum, divided by the sum of the weights.
    Snips,
    /// What a model of rewards expects of the policy.
    Direct,
    /// Doubly robust: that, corrected by the model's weighted errors.
    Dr,
}

impl Estimator {
    pub const ALL: [Estimator; 5] =
        [Estimator::Replay, Estimator::Ips, Estimator::Snips, Estimator::Direct, Estimator::Dr];

    /// Of those that only weigh rows.
    fn steadiest(among: &[Estimator]) -> Estimator {
        let asked = [Estimator::Snips, Estimator::Replay, Estimator::Ips].into_iter().find(|each| among.contains(each));
        asked.unwrap_or(Estimator::Snips)
    }

    fn needs_a_model(&self) -> bool {
        matches!(self, Estimator::Direct | Estimator::Dr)
    }
}

impl fmt::Display for Estimator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Estimator {
    type Err = String;
    fn from_str(name: &str) -> Result<Estimator, String> {
        let found = Estimator::ALL.into_iter().find(|estimator| estimator.to_string().eq_ignore_ascii_case(name));
        found.ok_or_else(|| format!("the estimators are {}", Estimator::ALL.map(|each| each.to_string()).join(", ")))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// By default the config's main policy, `random`, and `editorial` if the editors' order is known.
    pub policies: Vec<String>,
    /// More policies: see [`Config::add_grid`].
    pub grid: Vec<String>,
    /// More policies, each a name and a table of scores or chances.
    pub scores: Vec<(String, PathBuf)>,
    /// A table of expected rewards, in place of the model that `direct` and `dr` would fit.
    pub rewards: Option<PathBuf>,
    /// The time of the last row that those tables were made from.
    pub trained_until: Option<Time>,
    /// By default, all that the log allows but `direct`.
    pub estimators: Vec<Estimator>,
    /// By default, [`LOGGED`].
    pub baseline: Option<String>,
    /// The depths at which to measure precision, if any.
    pub precision_at: Vec<u8>,
    pub items: Option<PathBuf>,
    /// Only this module's rows.
    pub module: Option<String>,
    /// Earlier rows only teach, and are not scored.
    pub from: Option<Time>,
    /// Rows from then on are left out.
    pub to: Option<Time>,
    /// If there are any, rows in other slots only teach.
    pub slots: Vec<u8>,
    /// To add up in place of clicks.
    pub outcome: Option<String>,
    /// The lift that the traffic needed is given for.
    pub detect: Option<f64>,
    /// Past this much memory, the log's rows go to disk.
    pub megabytes: Option<usize>,
    pub report: Option<ReportSettings>,
    pub config: Config,
    pub tables: ReadOptions,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Counted in bytes.
    Reading,
    /// Counted in rows. Only a log that does not fit in memory has it.
    Sorting,
    /// Counted in rows, over all policies.
    Replaying,
}

/// Told the work done and the total of each stage.
pub type Progress<'a> = &'a (dyn Fn(Stage, u64, u64) + Sync);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Evaluation {
    /// The rows that were scored, and their clicks. Warnings count those that were left out.
    pub rows: usize,
    pub clicks: usize,
    /// What the rates are of, if not of clicks.
    pub outcome: Option<String>,
    /// The log's own click rate.
    pub logged: Estimate,
    pub baseline: String,
    pub warnings: Vec<String>,
    pub results: Vec<PolicyResult>,
    pub traffic: Traffic,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub precision: Vec<PrecisionResult>,
    /// What the report shows, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub breakdown: Option<Breakdown>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Table(#[from] TableError),
    #[error(transparent)]
    Model(#[from] crate::workshop::Error),
    #[error("{0}")]
    Settings(String),
}

/// Equal seeds give equal results on any number of threads, and in any order of the rows.
pub fn evaluate(path: &Path, settings: &Settings, progress: Progress<'_>) -> Result<Evaluation, Error> {
    run(path, settings, progress).map(|(evaluation, _)| evaluation)
}

fn run(path: &Path, settings: &Settings, progress: Progress<'_>) -> Result<(Evaluation, Portion), Error> {
    settings.check().map_err(Error::Settings)?;
    let entrants = Entrants::new(settings)?;
    let (config, baseline) = (&entrants.config, settings.baseline.as_deref().unwrap_or(LOGGED));
    let given_rewards = settings.rewards.as_deref().map(|path| Sheet::read(path, &settings.tables)).transpose()?;
    let mut detail = given_rewards.as_ref().map_or(Detail::Rows, Sheet::detail);
    for name in entrants.names(false).into_iter().chain([baseline]).filter(|name| *name != LOGGED) {
        detail = detail.max(entrants.detail(name)?);
    }
    let (refuse, mut warnings) = (|cause: String| TableError::new(path, cause), Vec::new());

    let items = settings.read_items()?;
    let report = settings.report.as_ref().map(|report| Report::begin(report, config, items.as_deref())).transpose()?;
    let detail = if report.is_some() { Detail::Features } else { detail };
    let mut log =
        Reading { path, settings, detail, keeps_all: false, user_key: &user_key, progress }.read(&mut warnings)?;
    let estimators = estimators(settings, &log).map_err(refuse)?;
    let scope = Scope { from: settings.from.unwrap_or(log.span[0]), slots: &settings.slots };
    let pools = Pools::new(&mut log, items.unwrap_or_default(), &mut warnings).map_err(refuse)?;
    let logged = Logged::of(&log, scope);
    if logged.rows == 0 {
        return Err(refuse(nothing_to_score(&log, scope)).into());
    }
    propensities::obstacle(&log, &pools, config).map_or(Ok(()), |cause| Err(refuse(cause)))?;
    let random_buckets =
        propensities::settle(&mut log, &pools, config, &mut warnings).map_err(|cause| no_room(path, cause))?;

    let names = entrants.names(pools.know_editors_order);
    let to_run = distinct(names.iter().copied().chain([baseline]).filter(|name| *name != LOGGED));
    entrants.check_against(&log, scope, &to_run, given_rewards.as_ref(), &mut warnings).map_err(refuse)?;
    recall::fill_in(&mut log, &pools, config, detail).map_err(|cause| no_room(path, cause))?;
    let rewards = (estimators.iter().any(Estimator::needs_a_model))
        .then(|| given_rewards.map_or_else(|| Rewards::fit(&log, scope), Rewards::Given));
    let measures = Measures {
        scope,
        precision_at: if settings.precision_at.is_empty() && report.is_some() {
            &Report::DEPTHS
        } else {
            &settings.precision_at
        },
        periods: Periods::of(logged.span, logged.clicks),
        rewards: rewards.as_ref(),
        weights_under: report.as_ref().map(|_| Estimator::steadiest(&estimators)),
        seed: settings.seed,
    };
    let replay = Replay { log: &log, pools: &pools, random_buckets: &random_buckets, config, measures };
    let (done, total) = (AtomicU64::new(0), (to_run.len() * log.len) as u64);
    let replaying = |rows| progress(Stage::Replaying, done.fetch_add(rows, Ordering::Relaxed) + rows, total);
    let runs = to_run.par_iter().with_max_len(1).map(|&name| Ok((name, entrants.run(name, &replay, &replaying)?)));
    let detect = settings.detect.unwrap_or(USUAL_LIFT);
    let runs = Runs { runs: runs.collect::<Result<_, Error>>()?, logged, baseline, detect };

    warnings.extend(entrants.doubts(&runs, &replay, &estimators));
    let hits = |name: &str| runs.of(name).map(|run| &run.scores.hits);
    let mut evaluation = runs.evaluation(&names, &estimators, log.outcome.clone());
    evaluation.warnings.extend_from_slice(&warnings);
    evaluation.precision =
        names.iter().filter_map(|name| Some(hits(name)?.results(name, hits(baseline)))).flatten().collect();
    if let Some(report) = report {
        report.finish(path, &replay, &runs, &names, &mut evaluation)?;
    }
    Ok((evaluation, Portion::new(runs, &names, estimators, log.outcome.clone(), warnings)))
}

impl Settings {
    fn check(&self) -> Result<(), String> {
        Err(match self {
            Settings { detect: Some(lift), .. } if !(*lift > 0.0 && *lift <= 10.0) => {
                "--detect is a lift above 0, such as 0.05 for 5%"
            }
            Settings { from: Some(from), to: Some(to), .. } if to <= from => "--to must be after --from",
            Settings { report: Some(_), .. } if !self.slots.is_empty() => {
                "a report shows each slot, so it takes no --slot"
            }
            Settings { report: Some(_), outcome: Some(_), .. } => "a report is of clicks, so it takes no --outcome",
            _ if self.slots.iter().chain(&self.precision_at).any(|slot| !(1..=100).contains(slot)) => {
                "slots count from 1 to 100"
            }
            _ => return Ok(()),
        }
        .into())
    }

    fn read_items(&self) -> Result<Option<Vec<Item>>, TableError> {
        self.items.as_deref().map(|items| read_items(items, &self.tables.split_for_items().1)).transpose()
    }
}

fn nothing_to_score(log: &Log, Scope { from, slots }: Scope<'_>) -> String {
    match from > log.span[1] {
        true => format!("--from {from} leaves no row to score: the last is at {}", log.span[1]),
        false => format!("--slot {slots:?} leaves no row to score: the deepest is slot {}", log.deepest_slot),
    }
}

fn estimators(settings: &Settings, log: &Log) -> Result<Vec<Estimator>, String> {
    let allowed = |estimator: &Estimator| log.has_propensities || *estimator == Estimator::Replay;
    match settings.estimators.iter().find(|estimator| !allowed(estimator)) {
        Some(estimator) => Err(format!(
            "{estimator} divides by each row's propensity, and the log has none; name their column with \
             --column propensity=NAME, or use --estimator replay if the log was served at random"
        )),
        None if settings.estimators.is_empty() => {
            Ok(Estimator::ALL.into_iter().filter(|each| allowed(each) && *each != Estimator::Direct).collect())
        }
        None => Ok(distinct(settings.estimators.iter().copied())),
    }
}

fn distinct<T: PartialEq>(values: impl Iterator<Item = T>) -> Vec<T> {
    values.fold(Vec::new(), |mut seen, value| {
        if !seen.contains(&value) {
            seen.push(value);
        }
        seen
    })
}
