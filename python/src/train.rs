//! `train`, and the model that it makes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::Float64Array;
use masthead_lab::model_file;
use masthead_lab::train::metrics::Metrics;
use masthead_lab::train::{self as lab, FORMAT, Settings, Tables, predict_tables, train_tables};
use masthead_tables::read_graph;
use pyo3::prelude::*;
use pyo3_arrow::PyArray;

use crate::call::{document, refuse, run};
use crate::inputs::{Reading, parse};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Arguments {
    kind: String,
    rank: Option<usize>,
    sweeps: Option<usize>,
    prior: Option<String>,
    words: Option<usize>,
    graph: Option<PathBuf>,
    contexts: Vec<String>,
    seed: u64,
}

/// The observations, the users and the items.
pub type Paths = (PathBuf, Option<PathBuf>, Option<PathBuf>);

#[pyclass(frozen, module = "masthead._native")]
pub struct Trained(pub Arc<masthead_engine::trained::Trained>);

/// The model, and a summary.
#[pyfunction]
pub fn train<'py>(
    paths: Paths,
    arguments: Arguments,
    reading: Reading,
    progress: &Bound<'py, PyAny>,
) -> PyResult<(Trained, Bound<'py, PyAny>)> {
    let (tables, settings) = job(paths, arguments, reading)?;
    let (model, summary) = run(progress, move |watch| Ok(train_tables(&tables, &settings, &watch.teller())?))?;
    Ok((Trained(model.into()), document(progress.py(), &summary)?))
}

#[pymethods]
impl Trained {
    /// From a file's contents.
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<Trained> {
        let model = py.detach(|| model_file::decode(bytes, Path::new("<pickle>"), &FORMAT, "a trained model"));
        Ok(Trained(Arc::new(model.map_err(refuse)?)))
    }

    fn __getnewargs__(&self, py: Python<'_>) -> (Vec<u8>,) {
        (py.detach(|| FORMAT.wrap(&*self.0)),)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Trained> {
        Ok(Trained(py.detach(|| lab::load(&path)).map_err(refuse)?.into()))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| lab::save(&self.0, &path)).map_err(refuse)
    }

    #[getter]
    fn kind(&self) -> &str {
        &self.0.kind
    }

    /// A prediction for each row, and the metrics.
    fn predict<'py>(
        &self,
        paths: Paths,
        learn_every: Option<&str>,
        reading: Reading,
        progress: &Bound<'py, PyAny>,
    ) -> PyResult<(PyArray, Bound<'py, PyAny>)> {
        let (model, tables) = (self.0.clone(), tables(paths, reading)?);
        let learn_every = learn_every.map(|text| parse("learn_every", text)).transpose()?;
        let (column, metrics) = run(progress, move |watch| {
            let made = predict_tables(&model, &tables, learn_every, &watch.teller())?;
            Ok((Float64Array::from_iter_values(made.rows.iter().map(|row| row.prediction)), Metrics::of(&made)))
        })?;
        Ok((PyArray::from_array_ref(Arc::new(column)), document(progress.py(), &metrics)?))
    }
}

pub fn job(paths: Paths, arguments: Arguments, reading: Reading) -> PyResult<(Tables, Settings)> {
    let (Arguments { kind, rank, sweeps, prior, words, graph, contexts, seed }, tables) =
        (arguments, tables(paths, reading)?);
    let (kind, prior) = (parse("kind", &kind)?, prior.map(|name| parse("prior", &name)).transpose()?);
    let graph = graph.map(|path| read_graph(&path, &tables.options)).transpose().map_err(refuse)?;
    Ok((tables, Settings { kind, rank, sweeps, seed, prior, words, graph, contexts }))
}

fn tables((observations, users, items): Paths, reading: Reading) -> PyResult<Tables> {
    Ok(Tables { observations, users, items, options: reading.options()? })
}
