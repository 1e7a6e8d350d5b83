//! What one visit was shown, and its events. `_native.pyi` has the docs.

use std::sync::{Arc, Mutex};

use masthead_engine::join::{Claim, Kind};
use masthead_engine::rank::Ranked;
use masthead_engine::record::{self, Placement};
use masthead_engine::{Config, Item, OpenVisit};
use pyo3::prelude::*;
use serde::Serialize;

use crate::call::{document, refuse};
use crate::engine::Engine;
use crate::inputs::Id;

pub struct Decided {
    pub record: record::Visit,
    pub open: Mutex<OpenVisit>,
}

#[pyclass(frozen, module = "masthead")]
pub struct Visit {
    engine: Py<Engine>,
    config: Arc<Config>,
    modules: Vec<String>,
    /// The ids of each item and its variant, one slate after another.
    shown: Vec<(String, Option<String>)>,
    pub decided: Arc<Decided>,
}

#[derive(Serialize)]
struct Showing<'a> {
    module: &'a str,
    slot: usize,
    item: &'a str,
    variant: Option<&'a str>,
    bucket: &'a str,
    propensity: Option<f64>,
    propensity_given_above: Option<f64>,
    propensity_across_buckets: Option<f64>,
}

#[pymethods]
impl Visit {
    #[getter]
    fn items(&self) -> Vec<&str> {
        self.shown.iter().map(|(item, _)| item.as_str()).collect()
    }

    #[getter]
    fn bucket(&self) -> &str {
        let own = self.config.buckets.iter().find(|bucket| bucket.key() == self.decided.record.bucket);
        &own.expect("a visit is in one of the config's buckets").name
    }

    #[getter]
    fn showings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        document(py, &self.each_showing().collect::<Vec<_>>())
    }

    fn click(&self, py: Python<'_>, item: Id) -> PyResult<bool> {
        self.send(py, &Claim::click(self.module_of(&item.0)?, &item.0))
    }

    fn click_other(&self, py: Python<'_>) -> PyResult<bool> {
        self.send(py, &Claim::CLICK_OTHER)
    }

    fn view(&self, py: Python<'_>, item: Id) -> PyResult<bool> {
        self.send(py, &Claim::view(self.module_of(&item.0)?, Some(&item.0)))
    }

    fn outcome(&self, py: Python<'_>, item: Id, name: &str, value: f64) -> PyResult<bool> {
        let click = Claim::click(self.module_of(&item.0)?, &item.0);
        self.send(py, &Claim { kind: Kind::Outcome, name: Some(name), value: Some(value), ..click })
    }

    fn __repr__(&self) -> String {
        format!("Visit(items={:?}, bucket={:?})", self.items(), self.bucket())
    }
}

impl Visit {
    pub fn new(
        engine: Py<Engine>,
        config: Arc<Config>,
        modules: Vec<String>,
        ranked: Ranked<'_>,
        open: OpenVisit,
    ) -> Visit {
        let ids = |(item, placement): (&Item, &Placement)| {
            (item.id.clone(), placement.variant.and_then(|key| item.variant(key)).map(|variant| variant.id.clone()))
        };
        let placements = ranked.visit.slates.iter().flat_map(|slate| &slate.placements);
        let shown = ranked.items.into_iter().zip(placements).map(ids).collect();
        Visit { engine, config, modules, shown, decided: Decided { record: ranked.visit, open: open.into() }.into() }
    }

    fn each_showing(&self) -> impl Iterator<Item = Showing<'_>> {
        let slates = self.modules.iter().zip(&self.decided.record.slates);
        let placed = slates.flat_map(|(module, slate)| (1..).zip(&slate.placements).map(move |own| (module, own)));
        placed.zip(&self.shown).map(|((module, (slot, Placement { propensity, .. })), (item, variant))| Showing {
            module,
            slot,
            item,
            variant: variant.as_deref(),
            bucket: self.bucket(),
            propensity: propensity.map(|own| own.in_slot),
            propensity_given_above: propensity.map(|own| own.given_above),
            propensity_across_buckets: propensity.map(|own| own.across_buckets),
        })
    }

    /// An item is on a page only once.
    fn module_of(&self, item: &str) -> PyResult<&str> {
        let found = self.each_showing().find(|own| own.item == item).map(|own| own.module);
        found.ok_or_else(|| refuse(format_args!("item: this visit did not show `{item:.64}`")))
    }

    fn send(&self, py: Python<'_>, claim: &Claim<'_>) -> PyResult<bool> {
        self.engine.get().event(py, &self.decided.open, claim)
    }
}
