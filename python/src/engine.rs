//! The engine in Python's own process.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use masthead_engine::item::ItemPatch;
use masthead_engine::join::{Claim, Joined};
use masthead_engine::keys::ItemKey;
use masthead_engine::rank::{Ask, User, Visitor};
use masthead_engine::trained::user_key;
use masthead_engine::{Features, Lesson, OpenVisit, Span, Time, limits};
use masthead_lab::workshop::Deployment;
use masthead_tables::read_items;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::call::{document, refuse};
use crate::inputs::{Id, Reading, Setup, read};
use crate::visit::{Decided, Visit};

/// Models are fitted to the visits that are this old, as nearly all of their clicks have come by then.
const SETTLED: Span = Span::minutes(10);

/// A module, its slots, its candidates if any, and the items to leave out.
type Request = (String, usize, Option<Vec<Id>>, Vec<Id>);

#[pyclass(frozen, module = "masthead._native")]
pub struct Engine {
    running: Mutex<Running>,
    is_manual: bool,
    seed: u64,
}

struct Running {
    deployment: Deployment,
    now: Time,
    /// Empty unless a model is fitted to the traffic.
    unsettled: VecDeque<Arc<Decided>>,
}

#[pymethods]
impl Engine {
    /// With a `time`, in milliseconds, the clock moves only when it is set.
    #[new]
    fn new(py: Python<'_>, setup: Setup<'_>, time: Option<i64>, seed: u64) -> PyResult<Engine> {
        let (config, now) = (setup.config()?, time.map_or_else(wall_clock, Time));
        let deployment = py.detach(|| Deployment::new(config, now, seed)).map_err(refuse)?;
        let running = Mutex::new(Running { deployment, now, unsettled: VecDeque::new() });
        Ok(Engine { running, is_manual: time.is_some(), seed })
    }

    #[getter]
    fn time(&self, py: Python<'_>) -> i64 {
        self.lock(py).now.0
    }

    #[setter]
    fn set_time(&self, py: Python<'_>, time: i64) -> PyResult<()> {
        let mut running = self.lock(py);
        match Time(time) {
            _ if !self.is_manual => Err(refuse("this engine keeps the real time; give Engine a `time` to start from")),
            time if time < running.now => Err(refuse(format_args!("time: cannot move back from {}", running.now))),
            time => {
                running.now = time;
                Ok(())
            }
        }
    }

    fn add_records(&self, module: &str, items: &Bound<'_, PyAny>, replace: bool) -> PyResult<()> {
        self.upload(items.py(), module, read("items", items)?, replace)
    }

    fn add_table(&self, py: Python<'_>, module: &str, items: PathBuf, replace: bool, reading: Reading) -> PyResult<()> {
        let options = reading.options()?;
        let items = py.detach(|| read_items(&items, &options)).map_err(refuse)?;
        self.upload(py, module, items.into_iter().map(ItemPatch::from).collect(), replace)
    }

    fn rank(
        engine: &Bound<'_, Engine>,
        requests: Vec<Request>,
        user: Option<Id>,
        features: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Visit> {
        let (py, seed, user) = (engine.py(), engine.get().seed, user.as_ref().map(|Id(id)| id.as_str()));
        user.map_or(Ok(()), limits::check_id).map_err(|reason| refuse(format_args!("user: {reason}")))?;
        let user = user.map(user_key).map(|key| User { key, lot: xxh3_64_with_seed(&key.0.to_le_bytes(), seed) });
        let features = features.map_or_else(|| Ok(Features::default()), |features| read("features", features))?;
        let keys = |ids: &Vec<Id>| ids.iter().map(|Id(id)| ItemKey::of(id)).collect::<Vec<_>>();
        let named: Vec<_> = requests.iter().map(|(_, _, only, not)| (only.as_ref().map(keys), keys(not))).collect();
        let asks = requests.iter().zip(&named).map(|((module, slots, ..), (candidates, exclude))| Ask {
            candidates: candidates.as_deref(),
            exclude,
            ..Ask::new(module, *slots)
        });
        let asks: Vec<_> = asks.collect();

        let Running { deployment, now, unsettled } = &mut *engine.get().lock(py);
        let has_history = deployment.has_history();
        while let Some(Decided { record, open }) =
            unsettled.pop_front_if(|first| *now - first.record.id.time >= SETTLED).as_deref()
        {
            Lesson::of(record, &lock(open).marks).for_each(|lesson| deployment.remember(lesson));
        }
        if deployment.is_round_due(*now) {
            py.detach(|| deployment.keep_up(*now)).map_err(refuse)?;
        }
        let config = deployment.site.state(*now).config().clone();
        let (ranked, open) = deployment.site.rank(&asks, Visitor { user, features }, *now).map_err(refuse)?;
        let modules = requests.iter().map(|(module, ..)| module.clone()).collect();
        let visit = Visit::new(engine.clone().unbind(), config, modules, ranked, open);
        unsettled.extend(has_history.then(|| visit.decided.clone()));
        Ok(visit)
    }

    fn report<'py>(&self, py: Python<'py>, module: &str) -> PyResult<Bound<'py, PyAny>> {
        let report = {
            let Running { deployment, now, .. } = &mut *self.lock(py);
            deployment.site.report(module, *now)
        };
        document(py, &report.ok_or_else(|| refuse(format_args!("there is no module `{module:.64}`")))?)
    }
}

impl Engine {
    /// Whether the event is new.
    pub fn event(&self, py: Python<'_>, open: &Mutex<OpenVisit>, claim: &Claim<'_>) -> PyResult<bool> {
        let Running { deployment, now, .. } = &mut *self.lock(py);
        match deployment.site.event(&mut lock(open), claim, *now) {
            Joined::New(_) => Ok(true),
            Joined::Duplicate => Ok(false),
            Joined::Rejected(reason) => Err(refuse(reason)),
        }
    }

    fn upload(&self, py: Python<'_>, module: &str, items: Vec<ItemPatch>, replace: bool) -> PyResult<()> {
        let Running { deployment: Deployment { site, .. }, now, .. } = &mut *self.lock(py);
        let change = site.state(*now).catalog().prepare(module, items, replace, *now).map_err(refuse)?;
        site.change_items(change, *now);
        Ok(())
    }

    /// With the clock up to date.
    fn lock(&self, py: Python<'_>) -> MutexGuard<'_, Running> {
        let mut running = self.running.lock_py_attached(py).expect("the engine has not panicked");
        if !self.is_manual {
            running.now = running.now.max(wall_clock());
        }
        running
    }
}

/// It is only taken inside the engine's lock, and so never waits.
fn lock(open: &Mutex<OpenVisit>) -> MutexGuard<'_, OpenVisit> {
    open.lock().expect("the engine has not panicked")
}

fn wall_clock() -> Time {
    jiff::Timestamp::now().into()
}
