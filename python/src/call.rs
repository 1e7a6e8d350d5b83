//! Runs long work off Python's thread, which is then free to show progress and to hear Ctrl-C.

use std::fmt::{Debug, Display};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use serde::Serialize;

const POLL: Duration = Duration::from_millis(50);
/// Work that is told to stop is waited for this long. After that it is left to stop at its next step.
const GRACE: Duration = Duration::from_millis(500);

pyo3::create_exception!(masthead, Error, PyValueError, "Bad input. The message names the cause and the place.");

pub fn refuse(cause: impl Display) -> PyErr {
    Error::new_err(cause.to_string())
}

/// What the work has done so far.
#[derive(Default)]
pub struct Watch {
    latest: Mutex<Option<(String, u64, u64)>>,
    is_stopped: AtomicBool,
}

impl Watch {
    pub fn teller<S: Debug>(&self) -> impl Fn(S, u64, u64) + Sync {
        |stage, done, total| self.tell(stage, done, total)
    }

    /// Unwinds if the caller has given up, so that drafts are deleted and no output appears.
    pub fn tell(&self, stage: impl Debug, done: u64, total: u64) {
        if self.is_stopped.load(Relaxed) {
            resume_unwind(Box::new(()));
        }
        if let Ok(mut latest) = self.latest.try_lock() {
            *latest = Some((format!("{stage:?}"), done, total));
        }
    }
}

/// `progress` is called with a stage, the work done and the total.
pub fn run<T: Send + 'static>(
    progress: &Bound<'_, PyAny>,
    work: impl FnOnce(&Watch) -> anyhow::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (py, watch, (sender, receiver)) = (progress.py(), Arc::new(Watch::default()), mpsc::channel());
    // Threads of its own, as a shared pool would be gone in a forked process.
    let (pool, watched) = (rayon::ThreadPoolBuilder::new().build(), watch.clone());
    let pool = pool.map_err(|cause| PyOSError::new_err(cause.to_string()))?;
    pool.spawn(move || _ = sender.send(catch_unwind(AssertUnwindSafe(|| work(&watched)))));
    let receiver = Mutex::new(receiver);
    let wait = |time| py.detach(|| receiver.lock().expect("only this thread waits").recv_timeout(time).ok());
    loop {
        if let Some(ended) = wait(POLL) {
            return ended.unwrap_or_else(|panic| resume_unwind(panic)).map_err(refuse);
        }
        let latest = watch.latest.lock().expect("telling cannot panic").take();
        let told = py.check_signals().and_then(|()| latest.map(|latest| progress.call1(latest)).transpose());
        if let Err(interruption) = told {
            watch.is_stopped.store(true, Relaxed);
            wait(GRACE);
            return Err(interruption);
        }
    }
}

/// Likewise for work whose result is the command's JSON document.
pub fn run_for_document<'py, T: Serialize + Send + 'static>(
    progress: &Bound<'py, PyAny>,
    work: impl FnOnce(&Watch) -> anyhow::Result<T> + Send + 'static,
) -> PyResult<Bound<'py, PyAny>> {
    document(progress.py(), &run(progress, work)?)
}

pub fn document<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    Ok(pythonize::pythonize(py, value)?)
}
