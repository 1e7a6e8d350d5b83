//! What each policy would have got on a log.
//!
//! The log is read into compact rows in order of time. Each policy then runs through them in the engine, which says
//! how likely the policy was to show each row's item in its slot; the estimators weigh the rows' clicks by that.

mod breakdown;
mod calendar;
mod doubts;
mod estimate;
mod log;
mod needs;
mod numbered;
mod page;
mod periods;
mod pools;
mod precision;
mod propensities;
mod recall;
mod replay;
mod report;
mod scores;
mod segments;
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

use masthead_engine::{Config, Time};
use masthead_tables::{Error as TableError, ReadOptions, read_items};
use rayon::prelude::*;
use serde::Serialize;

pub use self::breakdown::{Breakdown, Part, SlotBias};
use self::doubts::doubts;
pub use self::estimate::{Estimate, Lift};
use self::estimate::{Ratio, Sums};
use self::log::Log;
use self::periods::Periods;
use self::pools::Pools;
pub use self::precision::{PeriodHits, PrecisionResult};
use self::replay::{Replay, Run};
use self::report::Report;
pub use self::report::ReportSettings;
use self::scores::Measures;
pub use self::tastes::{Taste, Tastes};
use self::visits::Detail;

/// The name of whatever policy served the log.
pub const LOGGED: &str = "logged";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Estimator {
    /// The click rate of the rows on which a draw from the policy agrees with the log.
    Replay,
    /// Inverse propensity scoring: the mean of click × the policy's chance ÷ the propensity.
    Ips,
    /// The same sum, divided by the sum of the weights.
    Snips,
}

impl Estimator {
    pub const ALL: [Estimator; 3] = [Estimator::Replay, Estimator::Ips, Estimator::Snips];

    fn steadiest(among: &[Estimator]) -> Estimator {
        [Estimator::Snips, Estimator::Replay].into_iter().find(|each| among.contains(each)).unwrap_or(Estimator::Ips)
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
    /// By default, all that the log allows.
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
    pub report: Option<ReportSettings>,
    pub config: Config,
    pub tables: ReadOptions,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Counted in bytes.
    Reading,
    /// Counted in rows, over all policies.
    Replaying,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Evaluation {
    /// The rows that were scored, and their clicks. Warnings count those that were left out.
    pub rows: usize,
    pub clicks: usize,
    /// The log's own click rate.
    pub logged: Estimate,
    pub baseline: String,
    pub warnings: Vec<String>,
    pub results: Vec<PolicyResult>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub precision: Vec<PrecisionResult>,
    /// What the report shows, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub breakdown: Option<Breakdown>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PolicyResult {
    pub policy: String,
    pub estimator: Estimator,
    #[serde(flatten)]
    pub estimate: Estimate,
    #[serde(flatten)]
    pub lift: Lift,
}

impl PolicyResult {
    fn new(policy: &str, estimator: Estimator, own: &Ratio<'_>, baseline: &Ratio<'_>) -> PolicyResult {
        PolicyResult { policy: policy.into(), estimator, estimate: own.estimate(), lift: own.lift_over(baseline) }
    }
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

/// `progress` is told the work done and the total of each stage. Equal seeds give equal results on any number of
/// threads, and in any order of the rows.
pub fn evaluate(
    path: &Path,
    settings: &Settings,
    progress: &(dyn Fn(Stage, u64, u64) + Sync),
) -> Result<Evaluation, Error> {
    let config = &settings.config;
    let baseline = settings.baseline.as_deref().unwrap_or(LOGGED);
    let mut detail = Detail::Rows;
    for name in policy_names(settings, false).into_iter().chain([baseline]).filter(|name| *name != LOGGED) {
        detail = detail.max(needs::detail(config.policy(name).map_err(Error::Settings)?.policy));
    }
    let refuse = |cause: String| TableError::new(path, cause);
    let mut warnings = Vec::new();

    let (log_options, item_options) = settings.tables.split_for_items();
    let items = settings.items.as_deref().map(|items| read_items(items, &item_options)).transpose()?;
    let report = settings.report.as_ref().map(|report| Report::begin(report, config, items.as_deref())).transpose()?;
    let detail = if report.is_some() { Detail::Features } else { detail };
    let reading = |done, total| progress(Stage::Reading, done, total);
    let mut log = Log::read(path, &log_options, settings.module.as_deref(), detail, &reading, &mut warnings)?;
    let estimators = estimators(settings, &log).map_err(refuse)?;
    propensities::keep_usable_rows(&mut log, config, &mut warnings);
    log.sort();
    settings.from.map_or(Ok(()), |from| log.score_from(from)).map_err(refuse)?;
    let pools = Pools::new(&mut log, items.unwrap_or_default(), &mut warnings).map_err(refuse)?;
    let random_buckets = propensities::settle(&mut log, &pools, config, &mut warnings).map_err(refuse)?;

    let names = policy_names(settings, pools.know_editors_order);
    let to_run = distinct(names.iter().copied().chain([baseline]).filter(|name| *name != LOGGED));
    for name in &to_run {
        needs::unmet(config.policies[*name], &log).map_or(Ok(()), |why| Err(refuse(format!("`{name}` {why}"))))?;
    }
    recall::fill_in(&mut log, &pools, config, detail);
    let clicks = log.scored().iter().filter(|row| row.click).count();
    let precision_at = match &settings.precision_at[..] {
        [] if report.is_some() => &Report::DEPTHS,
        depths => depths,
    };
    let weights_under = report.as_ref().map(|_| Estimator::steadiest(&estimators));
    let measures = Measures { precision_at, periods: Periods::of(log.scored(), clicks), weights_under };
    let replay =
        Replay { log: &log, pools: &pools, random_buckets: &random_buckets, config, seed: settings.seed, measures };
    let (done, total) = (AtomicU64::new(0), (to_run.len() * log.rows.len()) as u64);
    let replaying = |rows| progress(Stage::Replaying, done.fetch_add(rows, Ordering::Relaxed) + rows, total);
    let runs =
        to_run.par_iter().with_max_len(1).map(|name| Ok((*name, replay.run(config.policies[*name], &replaying)?)));
    let runs = Runs { runs: runs.collect::<Result<_, Error>>()?, logged: Sums::of(log.scored()), baseline };

    for (name, run) in &runs.runs {
        let effective_rows = |estimator| runs.ratio(name, estimator).estimate().effective_rows;
        let weakest = estimators.iter().map(|estimator| (*estimator, effective_rows(*estimator)));
        let weakest = weakest.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is an estimator");
        let doubts = doubts(config.policies[*name], run, &runs.logged, weakest, &log, &pools);
        warnings.extend(doubts.into_iter().map(|doubt| format!("`{name}` {doubt}")));
    }
    let hits = |name: &str| runs.of(name).map(|run| &run.scores.hits);
    let mut evaluation = Evaluation {
        rows: log.scored().len(),
        clicks,
        logged: Ratio::of(&runs.logged).estimate(),
        baseline: baseline.into(),
        warnings,
        precision: names.iter().filter_map(|name| Some(hits(name)?.results(name, hits(baseline)))).flatten().collect(),
        results: names.iter().flat_map(|name| estimators.iter().map(|each| runs.result(name, *each))).collect(),
        breakdown: None,
    };
    if let Some(report) = report {
        report.finish(path, &replay, &runs, &names, &mut evaluation)?;
    }
    Ok(evaluation)
}

/// The policies that were run, by name.
struct Runs<'a> {
    runs: Vec<(&'a str, Run)>,
    logged: Sums,
    baseline: &'a str,
}

impl Runs<'_> {
    /// None for [`LOGGED`].
    fn of(&self, name: &str) -> Option<&Run> {
        self.runs.iter().find(|(own, _)| *own == name).map(|(_, run)| run)
    }

    fn ratio(&self, name: &str, estimator: Estimator) -> Ratio<'_> {
        self.of(name).map_or(Ratio::of(&self.logged), |run| run.scores.ratio(estimator, &self.logged))
    }

    fn result(&self, name: &str, estimator: Estimator) -> PolicyResult {
        PolicyResult::new(name, estimator, &self.ratio(name, estimator), &self.ratio(self.baseline, estimator))
    }
}

fn estimators(settings: &Settings, log: &Log) -> Result<Vec<Estimator>, String> {
    let allowed = |estimator: &Estimator| log.has_propensities || *estimator == Estimator::Replay;
    match settings.estimators.iter().find(|estimator| !allowed(estimator)) {
        Some(estimator) => Err(format!(
            "{estimator} divides by each row's propensity, and the log has none; name their column with \
             --column propensity=NAME, or use --estimator replay if the log was served at random"
        )),
        None if settings.estimators.is_empty() => Ok(Estimator::ALL.into_iter().filter(allowed).collect()),
        None => Ok(distinct(settings.estimators.iter().copied())),
    }
}

fn policy_names(settings: &Settings, know_editors_order: bool) -> Vec<&str> {
    if settings.policies.is_empty() {
        let config = &settings.config;
        let main = config.policy_in(&config.buckets[0], settings.module.as_deref().unwrap_or_default());
        distinct([main.name.as_str(), "random"].into_iter().chain(know_editors_order.then_some("editorial")))
    } else {
        distinct(settings.policies.iter().map(String::as_str))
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
