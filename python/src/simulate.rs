//! `simulate`.

use std::path::PathBuf;

use masthead_lab::simulate::Simulation;
use pyo3::prelude::*;

use crate::call::{refuse, run_for_document};
use crate::inputs::{Setup, read};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Arguments<'py> {
    policies: Vec<String>,
    world: Bound<'py, PyAny>,
    days: u64,
    out: Option<PathBuf>,
    items_out: Option<PathBuf>,
    seed: u64,
}

#[derive(Debug)]
struct Simulating;

#[pyfunction]
pub fn simulate<'py>(
    arguments: Arguments<'py>,
    setup: Setup<'py>,
    progress: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let Arguments { policies, world, days, out, items_out, seed } = arguments;
    let policies = setup.policies(&policies, false);
    let simulation =
        Simulation::new(read("world", &world)?, days, &setup.config()?, &policies, seed).map_err(refuse)?;
    run_for_document(progress, move |watch| {
        let tell = |done, total| watch.tell(Simulating, done, total);
        Ok(simulation.run_with_items(out.as_deref(), items_out.as_deref(), tell)?.0)
    })
}
