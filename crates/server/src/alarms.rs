//! Faults that need a person. Ranking goes on through all of them.

use masthead_engine::{Span, State};
use serde::Serialize;

use crate::Service;
use crate::workshop::Outcome;

/// The system's clock may be set back by this much without an alarm.
const CLOCK_TOLERANCE: Span = Span::minutes(1);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Alarm {
    pub kind: &'static str,
    pub detail: String,
}

pub(crate) const KINDS: [&str; 7] = [
    "journal_failing",
    "data_damaged",
    "clock_ahead",
    "tracking_broken",
    "split_skewed",
    "model_failing",
    "shaping_infeasible",
];

pub(crate) fn raised(service: &Service, state: &State) -> Vec<Alarm> {
    let [journal_failing, data_damaged, clock_ahead, tracking_broken, split_skewed, model_failing, shaping_infeasible] =
        KINDS.map(|kind| move |detail| Alarm { kind, detail });
    let damage = "the data folder is damaged; see the server's log, or run `masthead verify`";
    let ahead =
        "the journal has times later than the system's clock, and time never moves back, so items start and end early";
    let silences = state.catalog().modules().filter_map(|(key, module)| {
        let (id, since) = (&module.id, state.tracking_broken_since(key)?);
        Some(format!(
            "module {id:?} has had visits but no clicks since {since}; its learning is frozen until clicks arrive"
        ))
    });
    let skews = state.catalog().modules().flat_map(|(key, module)| {
        let id = &module.id;
        state.skewed_buckets(key).map(move |bucket| {
            format!("in module {id:?}, bucket {bucket:?} has not had its share of visits, so lifts cannot be trusted")
        })
    });
    let attempts = service.workshop.attempts.lock();
    let failures = attempts.iter().filter(|(_, attempt)| attempt.outcome == Outcome::Failed).map(|(name, attempt)| {
        format!("cannot make model {name:?}, so nothing was swapped: {}", attempt.detail.as_deref().unwrap_or_default())
    });
    let of_the_server = [
        service.intake.failure().map(|reason| journal_failing(reason.0)),
        service.damage_found.get().map(|()| data_damaged(damage.into())),
        (service.clock.lead() > CLOCK_TOLERANCE).then(|| clock_ahead(ahead.into())),
    ];
    let faults = state.shaping_faults().map(|(id, fault)| format!("module {id:?} keeps its last plan, as {fault}"));
    let of_modules = silences.map(tracking_broken).chain(skews.map(split_skewed)).chain(faults.map(shaping_infeasible));
    of_the_server.into_iter().flatten().chain(of_modules).chain(failures.map(model_failing)).collect()
}

/// Logs each alarm that has been raised, or has ended, since `logged`.
pub(crate) fn log_changes(logged: &[Alarm], raised: &[Alarm]) {
    raised.iter().filter(|alarm| !logged.contains(alarm)).for_each(|alarm| tracing::error!("alarm: {}", alarm.detail));
    logged.iter().filter(|alarm| !raised.contains(alarm)).for_each(|alarm| tracing::info!("ended: {}", alarm.detail));
}
