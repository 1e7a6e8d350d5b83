//! `evaluate` and `check`.

use std::path::PathBuf;

use masthead_engine::Time;
use masthead_lab::evaluate::{self as lab, ReportSettings, Settings};
use pyo3::prelude::*;

use crate::call::run_for_document;
use crate::inputs::{Reading, Setup, parse};

/// Times are in milliseconds.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Arguments {
    policies: Vec<String>,
    grid: Vec<String>,
    scores: Vec<(String, PathBuf)>,
    rewards: Option<PathBuf>,
    trained_until: Option<i64>,
    estimators: Vec<String>,
    baseline: Option<String>,
    precision: Vec<u8>,
    items: Option<PathBuf>,
    module: Option<String>,
    start: Option<i64>,
    end: Option<i64>,
    slots: Vec<u8>,
    outcome: Option<String>,
    detect: Option<f64>,
    megabytes: Option<usize>,
    report: Option<PathBuf>,
    segments: Option<String>,
    topic: Option<String>,
    seed: u64,
}

#[pyfunction]
pub fn evaluate<'py>(
    log: PathBuf,
    arguments: Arguments,
    setup: Setup<'py>,
    reading: Reading,
    progress: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let settings = settings(arguments, &setup, reading)?;
    run_for_document(progress, move |watch| Ok(lab::evaluate(&log, &settings, &watch.teller())?))
}

pub fn settings(arguments: Arguments, setup: &Setup<'_>, reading: Reading) -> PyResult<Settings> {
    let Arguments { segments, topic, grid, scores, .. } = arguments;
    Ok(Settings {
        policies: setup.policies(&arguments.policies, !(grid.is_empty() && scores.is_empty())),
        grid,
        scores,
        rewards: arguments.rewards,
        trained_until: arguments.trained_until.map(Time),
        estimators: arguments.estimators.iter().map(|name| parse("estimators", name)).collect::<PyResult<_>>()?,
        baseline: arguments.baseline,
        precision_at: arguments.precision,
        items: arguments.items,
        module: arguments.module,
        from: arguments.start.map(Time),
        to: arguments.end.map(Time),
        slots: arguments.slots,
        outcome: arguments.outcome,
        detect: arguments.detect,
        megabytes: arguments.megabytes,
        report: arguments.report.map(|path| ReportSettings { path, segments, topic }),
        config: setup.config()?,
        tables: reading.options()?,
        seed: arguments.seed,
    })
}

#[pyfunction]
pub fn check<'py>(
    log: PathBuf,
    items: Option<PathBuf>,
    module: Option<String>,
    reading: Reading,
    progress: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let settings = Settings { items, module, tables: reading.options()?, ..Settings::default() };
    run_for_document(progress, move |watch| Ok(lab::check(&log, &settings, &watch.teller())?))
}
