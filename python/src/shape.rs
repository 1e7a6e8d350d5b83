//! `shape`.

use std::path::PathBuf;

use masthead_lab::shape::Goal;
use masthead_tables::read_cells;
use pyo3::prelude::*;

use crate::call::run_for_document;
use crate::inputs::Reading;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Arguments {
    keep_clicks: f64,
    floors: Vec<(String, f64)>,
    targets: Vec<(String, f64)>,
    lambda: Option<f64>,
    curve: bool,
}

#[pyfunction]
pub fn shape<'py>(
    cells: PathBuf,
    arguments: Arguments,
    reading: Reading,
    progress: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let (Arguments { keep_clicks, floors, targets, lambda, curve }, options) = (arguments, reading.options()?);
    let goal = lambda.map_or(Goal::Constrained { keep_clicks, floors, targets }, |lambda| Goal::Scalarized { lambda });
    run_for_document(progress, move |_| {
        let cells = read_cells(&cells, &options)?;
        Ok(serde_json::to_value(masthead_lab::shape::shape(&cells, &goal, curve).map_err(anyhow::Error::msg)?)?)
    })
}
