//! What each policy would have got on a log.
//!
//! The log is read into compact rows in order of time. Each policy then runs through them in the engine, which says
//! how likely the policy was to show each row's item in its slot; the estimators weigh the rows' clicks by that.

mod calendar;
mod estimate;
mod log;
mod pools;
mod precision;
mod propensities;
mod replay;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};

use masthead_engine::policy::LearnFrom;
use masthead_engine::{Config, Policy};
use masthead_tables::{Error as TableError, ReadOptions, read_items};
use rayon::prelude::*;
use serde::Serialize;

pub use self::estimate::{Estimate, Lift};
use self::estimate::{Ratio, Sums};
use self::log::Log;
use self::pools::Pools;
pub use self::precision::PrecisionResult;
use self::replay::{Replay, Run};

/// The name of whatever policy served the log.
pub const LOGGED: &str = "logged";

/// Below this, one click more or less moves an estimate by a percentage point.
const FEWEST_EFFECTIVE_ROWS: f64 = 100.0;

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
    /// The rows that were used, and their clicks. Warnings count those that were left out.
    pub rows: usize,
    pub clicks: usize,
    /// The log's own click rate.
    pub logged: Estimate,
    pub baseline: String,
    pub warnings: Vec<String>,
    pub results: Vec<PolicyResult>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub precision: Vec<PrecisionResult>,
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

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Table(#[from] TableError),
    #[error("{0}")]
    Policy(String),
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
    for name in settings.policies.iter().map(String::as_str).chain([baseline]).filter(|name| *name != LOGGED) {
        config.policy(name).map_err(Error::Policy)?;
    }
    let refuse = |cause: String| TableError::new(path, cause);
    let mut warnings = Vec::new();

    let (log_options, item_options) = settings.tables.split_for_items();
    let items = settings.items.as_deref().map(|items| read_items(items, &item_options)).transpose()?;
    let reading = |done, total| progress(Stage::Reading, done, total);
    let mut log = Log::read(path, &log_options, settings.module.as_deref(), &reading, &mut warnings)?;
    let estimators = estimators(settings, &log).map_err(refuse)?;
    propensities::keep_usable_rows(&mut log, config, &mut warnings);
    log.sort();
    let pools = Pools::new(&mut log, items.unwrap_or_default(), &mut warnings).map_err(refuse)?;
    let random_buckets = propensities::settle(&mut log, &pools, config, &mut warnings).map_err(refuse)?;

    let names = policy_names(settings, &pools);
    let to_run = distinct(names.iter().copied().chain([baseline]).filter(|name| *name != LOGGED));
    let (done, total) = (AtomicU64::new(0), (to_run.len() * log.rows.len()) as u64);
    let replaying = |rows| progress(Stage::Replaying, done.fetch_add(rows, Ordering::Relaxed) + rows, total);
    let (seed, precision_at) = (settings.seed, &settings.precision_at);
    let replay = Replay { log: &log, pools: &pools, random_buckets: &random_buckets, config, seed, precision_at };
    let runs: Vec<_> = to_run.par_iter().map(|name| replay.run(config.policies[*name], &replaying)).collect();

    let logged = replay.logged();
    let run_of = |name: &str| to_run.iter().position(|other| *other == name).map(|index| &runs[index]);
    let ratio = |name: &str, estimator| run_of(name).map_or(Ratio::of(&logged), |run| run.ratio(estimator, &logged));
    let hits = |name: &str| run_of(name).map(|run| &run.hits);
    let precision = names.iter().filter_map(|name| Some(hits(name)?.results(name, hits(baseline)))).flatten().collect();
    for (name, run) in to_run.iter().zip(&runs) {
        let weakest =
            estimators.iter().map(|estimator| (*estimator, ratio(name, *estimator).estimate().effective_rows));
        let weakest = weakest.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is an estimator");
        let doubts = doubts(config.policies[*name], run, &logged, weakest, &log, &pools);
        warnings.extend(doubts.into_iter().map(|doubt| format!("`{name}` {doubt}")));
    }
    let result = |name: &str, estimator| PolicyResult {
        policy: name.into(),
        estimator,
        estimate: ratio(name, estimator).estimate(),
        lift: ratio(name, estimator).lift_over(&ratio(baseline, estimator)),
    };
    Ok(Evaluation {
        rows: log.rows.len(),
        clicks: log.rows.iter().filter(|row| row.click).count(),
        logged: Ratio::of(&logged).estimate(),
        baseline: baseline.into(),
        warnings,
        precision,
        results: names.iter().flat_map(|name| estimators.iter().map(|estimator| result(name, *estimator))).collect(),
    })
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

fn policy_names<'s>(settings: &'s Settings, pools: &Pools) -> Vec<&'s str> {
    if settings.policies.is_empty() {
        let config = &settings.config;
        let main = config.policy_in(&config.buckets[0], settings.module.as_deref().unwrap_or_default());
        distinct([main.name.as_str(), "random"].into_iter().chain(pools.know_editors_order.then_some("editorial")))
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

/// Reasons to distrust a policy's results, each to follow its name.
fn doubts(
    policy: Policy,
    run: &Run,
    logged: &Sums,
    weakest: (Estimator, f64),
    log: &Log,
    pools: &Pools,
) -> Vec<String> {
    let mut doubts = Vec::new();
    let (mean, error) = run.weighted.mean_weight(logged);
    if (mean - 1.0).abs() > (4.0 * error).clamp(0.05, 0.25) {
        doubts.push(format!(
            "has a mean importance weight of {mean:.2}, where 1 is expected: it picks items that the log seldom or \
             never shows, or the propensities or pools are wrong. Its estimates may be biased, ips most of all"
        ));
    }
    if let (estimator, effective_rows @ ..FEWEST_EFFECTIVE_ROWS) = weakest {
        doubts.push(format!("has only {effective_rows:.0} effective rows under {estimator}, too few to judge it by"));
    }
    let (learnt, rows) = (run.learnt_rows, log.rows.len());
    match policy {
        Policy::Editorial if !pools.know_editors_order => doubts.push(
            "takes the newest item first, since neither a pool column nor --items gives the editors' order".into(),
        ),
        Policy::Learning(_) if log.rows[0].time == log.rows[rows - 1].time => {
            doubts.push("learnt nothing in time to use it, since all rows have the same time".into());
        }
        Policy::Learning(learning) if learning.learn_from == LearnFrom::Random => doubts.push(match learnt {
            0 => "learns only from rows served uniformly at random, and the log has none".into(),
            _ => format!("learnt from all {learnt} uniformly random rows, as if they were the site's random bucket"),
        }),
        Policy::Learning(_) if log.is_shared_with(policy) => doubts.push(
            "learnt from every row, as it would in a test bucket beside the logged ones. Serving alone, it would have \
             to pay for its own exploration"
                .into(),
        ),
        Policy::Learning(_) if 2 * learnt < rows => doubts.push(format!(
            "learnt only from the {learnt} of {rows} rows that replay kept, and least about the items that the log \
             seldom shows. Live it would learn faster, so these figures likely understate it"
        )),
        _ => {}
    }
    doubts
}
