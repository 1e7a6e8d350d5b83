//! `segment`, and the segmentation that it makes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{Int32Array, LargeStringArray};
use masthead_engine::config::Segmenting;
use masthead_lab::model_file;
use masthead_lab::segment::{self as lab, Assignments, FORMAT, Settings, Stage};
use pyo3::prelude::*;
use pyo3_arrow::PyArray;

use crate::call::{document, refuse, run};
use crate::inputs::{Reading, parse};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Arguments {
    method: String,
    segments: String,
    observations: Option<PathBuf>,
    items: Option<PathBuf>,
    min_support: Option<f64>,
    min_clicker_ratio: Option<f64>,
    seed: u64,
}

/// The users' ids, and their segments.
type Columns = (PyArray, PyArray);

#[pyclass(frozen, module = "masthead._native")]
pub struct Segmentation(Arc<masthead_engine::segmentation::Segmentation>);

/// The model, its users, and a summary.
#[pyfunction]
pub fn segment<'py>(
    users: PathBuf,
    arguments: Arguments,
    reading: Reading,
    progress: &Bound<'py, PyAny>,
) -> PyResult<(Segmentation, Columns, Bound<'py, PyAny>)> {
    let settings = Settings {
        method: parse("method", &arguments.method)?,
        users,
        observations: arguments.observations,
        items: arguments.items,
        count: parse("segments", &arguments.segments)?,
        min_support: arguments.min_support.unwrap_or(Segmenting::MIN_SUPPORT),
        min_clicker_ratio: arguments.min_clicker_ratio,
        tables: reading.options()?,
        seed: arguments.seed,
    };
    let (model, assignments, summary) = run(progress, move |watch| Ok(lab::segment(&settings, &watch.teller())?))?;
    Ok((Segmentation(model.into()), columns(assignments), document(progress.py(), &summary)?))
}

#[pymethods]
impl Segmentation {
    /// From a file's contents.
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Segmentation> {
        let model = model_file::decode(bytes, Path::new("<pickle>"), &FORMAT, "a segmentation");
        Ok(Segmentation(Arc::new(model.map_err(refuse)?)))
    }

    fn __getnewargs__(&self) -> (Vec<u8>,) {
        (FORMAT.wrap(&*self.0),)
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Segmentation> {
        Ok(Segmentation(lab::load(&path).map_err(refuse)?.into()))
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        model_file::save(&*self.0, &path, &FORMAT).map_err(refuse)
    }

    fn assign(&self, users: PathBuf, reading: Reading, progress: &Bound<'_, PyAny>) -> PyResult<Columns> {
        let (model, options) = (self.0.clone(), reading.options()?);
        run(progress, move |watch| {
            Ok(columns(lab::assign(&model, &users, &options, &|done, total| watch.tell(Stage::Users, done, total))?))
        })
    }
}

fn columns((ids, segments): Assignments) -> Columns {
    let segments = Int32Array::from_iter_values(segments.into_iter().map(i32::from));
    (PyArray::from_array_ref(Arc::new(LargeStringArray::from(ids))), PyArray::from_array_ref(Arc::new(segments)))
}
