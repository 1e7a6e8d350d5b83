//! Faults that need a person. Ranking goes on through all of them.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use masthead_engine::{State, Time};
use masthead_store::Intake;
use parking_lot::Mutex;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub(crate) struct Alarm {
    kind: &'static str,
    detail: String,
}

#[derive(Debug, Default)]
pub(crate) struct Alarms {
    damage_found: AtomicBool,
    /// The modules whose broken tracking has been logged.
    logged: Mutex<BTreeSet<String>>,
}

impl Alarms {
    pub fn report_damage(&self, error: &masthead_store::Error) {
        tracing::error!("{error}");
        self.damage_found.store(true, Relaxed);
    }

    pub fn damage_found(&self) -> bool {
        self.damage_found.load(Relaxed)
    }

    pub fn raised(&self, intake: &Intake, state: &State) -> Vec<Alarm> {
        let failing = intake.failure().map(|reason| Alarm { kind: "journal_failing", detail: reason.0 });
        let detail = "the data folder is damaged; see the server's log, or run `masthead verify`";
        let damaged = self.damage_found().then(|| Alarm { kind: "data_damaged", detail: detail.into() });
        let broken = broken_tracking(state)
            .map(|(module, since)| Alarm { kind: "tracking_broken", detail: silence(module, since) });
        failing.into_iter().chain(damaged).chain(broken).collect()
    }

    /// Logs each module whose tracking has broken, or mended, since the last call.
    pub fn log_changes(&self, state: &State) {
        let mut logged = self.logged.lock();
        let mut mended = std::mem::take(&mut *logged);
        for (module, since) in broken_tracking(state) {
            if !mended.remove(module) {
                tracing::error!("{}", silence(module, since));
            }
            logged.insert(module.into());
        }
        mended.iter().for_each(|module| tracing::info!("module {module:?} is getting clicks again, and learning"));
    }
}

fn broken_tracking(state: &State) -> impl Iterator<Item = (&str, Time)> {
    state.catalog().modules().filter_map(|(key, module)| Some((&*module.id, state.tracking_broken_since(key)?)))
}

fn silence(module: &str, since: Time) -> String {
    format!("module {module:?} has had visits but no clicks since {since}; its learning is frozen until clicks arrive")
}
