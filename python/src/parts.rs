//! The steps that `masthead.spark` runs on executors and on the driver. They pass each other bytes, within one job.

use std::path::PathBuf;

use masthead_lab::evaluate::Portion;
use masthead_lab::train::parts::{Blueprint, Consensus, Report};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::call::{document, refuse, run};
use crate::inputs::{Reading, Setup};
use crate::train::{Paths, Trained, job};
use crate::{evaluate, train};

/// Also gives its warnings.
#[pyfunction]
pub fn blueprint(
    paths: Paths,
    arguments: train::Arguments,
    reading: Reading,
    progress: &Bound<'_, PyAny>,
) -> PyResult<(Vec<u8>, Vec<String>)> {
    let (tables, settings) = job(paths, arguments, reading)?;
    run(progress, move |watch| {
        let blueprint = Blueprint::new(&tables, &settings, &watch.teller())?;
        Ok((encode(&blueprint), blueprint.warnings))
    })
}

#[pyfunction]
pub fn fit_part(
    blueprint: &[u8],
    paths: Paths,
    arguments: train::Arguments,
    reading: Reading,
    progress: &Bound<'_, PyAny>,
) -> PyResult<Vec<u8>> {
    let (blueprint, (tables, settings)) = (decode::<Blueprint>(blueprint)?, job(paths, arguments, reading)?);
    run(progress, move |watch| Ok(encode(&blueprint.fit(&tables, &settings, &watch.teller())?)))
}

#[pyfunction]
pub fn examine_part(
    blueprint: &[u8],
    consensus: &[u8],
    keeps_users: bool,
    paths: Paths,
    arguments: train::Arguments,
    reading: Reading,
    progress: &Bound<'_, PyAny>,
) -> PyResult<Vec<u8>> {
    let (blueprint, consensus) = (decode::<Blueprint>(blueprint)?, decode(consensus)?);
    let (tables, settings) = job(paths, arguments, reading)?;
    run(progress, move |watch| {
        let tell = watch.teller();
        Ok(encode(&blueprint.examine((&consensus, keeps_users), &tables, &settings, &tell)?))
    })
}

#[pyfunction]
pub fn combine(py: Python<'_>, fits: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    py.detach(|| Ok(encode(&Consensus::of(fits.iter().map(|fit| decode(fit)).collect::<PyResult<_>>()?))))
}

#[pyfunction]
pub fn update(py: Python<'_>, consensus: &[u8], reports: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    py.detach(|| {
        let mut consensus = decode(consensus)?;
        sum(&reports)?.update(&mut consensus);
        Ok(encode(&consensus))
    })
}

#[pyfunction]
pub fn assemble(py: Python<'_>, blueprint: &[u8], consensus: &[u8], reports: Vec<PyBackedBytes>) -> PyResult<Trained> {
    py.detach(|| Ok(Trained(decode::<Blueprint>(blueprint)?.finish(decode(consensus)?, sum(&reports)?).into())))
}

#[pyfunction]
pub fn evaluate_part(
    log: PathBuf,
    arguments: evaluate::Arguments,
    setup: Setup<'_>,
    reading: Reading,
    progress: &Bound<'_, PyAny>,
) -> PyResult<Vec<u8>> {
    let settings = evaluate::settings(arguments, &setup, reading)?;
    run(progress, move |watch| Ok(encode(&Portion::of(&log, &settings, &watch.teller())?)))
}

/// There must be at least one part.
#[pyfunction]
pub fn conclude(py: Python<'_>, parts: Vec<PyBackedBytes>) -> PyResult<Bound<'_, PyAny>> {
    let mut all: Portion = decode(&parts[0])?;
    parts[1..].iter().try_for_each(|part| all.merge(&decode(part)?).map_err(refuse))?;
    document(py, &all.evaluation())
}

fn sum(reports: &[PyBackedBytes]) -> PyResult<Report> {
    reports.iter().try_fold(Report::default(), |mut sum, report| decode(report).map(|own| sum.add(own)).map(|()| sum))
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(value).expect("results serialise")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> PyResult<T> {
    postcard::from_bytes(bytes).map_err(|_| refuse("the driver and the executors have different versions of masthead"))
}
