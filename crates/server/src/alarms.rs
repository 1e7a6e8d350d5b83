//! Faults that need a person. Ranking goes on through all of them.

use masthead_engine::{Span, State};
use serde::Serialize;

use crate::Service;
use crate::health::CACHED_TOKEN;
use crate::webhook::Notice;
use crate::workshop::Outcome;

/// The system's clock may be set back by this much without an alarm.
const CLOCK_TOLERANCE: Span = Span::minutes(1);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Alarm {
    pub kind: &'static str,
    pub detail: String,
}

/// They come first.
const KINDS_OF_A_SERVER: usize = 3;
pub(crate) const KINDS: [&str; 9] = [
    "journal_failing",
    "data_damaged",
    "clock_ahead",
    "tracking_broken",
    "split_skewed",
    "model_failing",
    "shaping_infeasible",
    "feed_failing",
    "token_cached",
];

pub(crate) fn raised(service: &Service, state: &State) -> Vec<Alarm> {
    let [
        journal_failing,
        data_damaged,
        clock_ahead,
        tracking_broken,
        split_skewed,
        model_failing,
        shaping_infeasible,
        feed_failing,
        token_cached,
    ] = KINDS.map(|kind| move |detail| Alarm { kind, detail });
    let damage = "the data folder is damaged; see the server's log, or run `masthead verify`";
    let ahead =
        "the journal has times later than the system's clock, and time never moves back, so items start and end early";
    let leapt = "the system's clock has leapt forward by over a day; correct it within an hour, or it will be believed";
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
        service.clock.is_in_doubt().then(|| clock_ahead(leapt.into())),
    ];
    let faults = state.shaping_faults().map(|(id, fault)| format!("module {id:?} keeps its last plan, as {fault}"));
    let of_modules = silences.map(tracking_broken).chain(skews.map(split_skewed)).chain(faults.map(shaping_infeasible));
    let feeds = (service.feeds.failing().into_iter()).map(|(id, url)| {
        format!("module {id:?} cannot read the feed at {}, so its stories stay as they were", host(&url))
    });
    let cached = (state.catalog().modules())
        .filter(|(key, _)| service.symptoms.with(*key, |signs| signs.has_cached_token(state.now())))
        .map(|(_, module)| format!("module {:?}: {CACHED_TOKEN}", module.id));
    let of_modules = of_modules.chain(feeds.map(feed_failing)).chain(cached.map(token_cached));
    of_the_server.into_iter().flatten().chain(of_modules).chain(failures.map(model_failing)).collect()
}

/// The rest of a feed's address may hold a secret, and alarms are passed on.
fn host(url: &str) -> String {
    url::Url::parse(url).ok().and_then(|url| url.host_str().map(String::from)).unwrap_or_default()
}

/// Tells the log and the webhook of each alarm that has been raised, or has ended, since `told`.
pub(crate) fn tell_changes(service: &Service, told: &[Alarm], raised: &[Alarm]) {
    let new = raised.iter().filter(|alarm| !told.contains(alarm)).map(|alarm| (alarm, true));
    for (alarm, is_raised) in new.chain(told.iter().filter(|alarm| !raised.contains(alarm)).map(|alarm| (alarm, false)))
    {
        match is_raised {
            true => tracing::error!("alarm: {}", alarm.detail),
            false => tracing::info!("ended: {}", alarm.detail),
        }
        // Every node of a cluster finds the alarms of its modules.
        let is_own = KINDS[..KINDS_OF_A_SERVER].contains(&alarm.kind) || service.is_on_duty();
        if let Some(url) = service.settings().webhook.clone().filter(|_| is_own) {
            service.notices.try_send((url, Notice::new(alarm.clone(), is_raised))).ok();
        }
    }
}
