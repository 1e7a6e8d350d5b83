//! What Prometheus scrapes.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use masthead_engine::State;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::{Service, alarms};

type Labels<const N: usize> = [(&'static str, String); N];
type Seconds = Gauge<f64, AtomicU64>;

/// The calls whose time is worth telling apart.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Call {
    Rank,
    Events,
    Other,
}

const CALLS: [&str; 3] = ["rank", "events", "other"];
const STATUSES: [&str; 4] = ["2xx", "3xx", "4xx", "5xx"];

/// Each labelled series is looked up once, here, so that a request only adds to numbers.
pub(crate) struct Metrics {
    registry: Registry,
    requests: [[Counter; STATUSES.len()]; CALLS.len()],
    durations: [Histogram; CALLS.len()],
    pub accepted_events: Counter,
    pub duplicate_events: Counter,
    pub rejected_events: Counter,
    pub learner_lag: Seconds,
}

impl Metrics {
    pub fn new() -> Metrics {
        let requests = Family::<Labels<2>, Counter>::default();
        let durations = Family::<Labels<1>, _>::new_with_constructor(
            (|| Histogram::new(exponential_buckets(1e-5, 4.0, 10))) as fn() -> Histogram,
        );
        let events = Family::<Labels<1>, Counter>::default();
        let learner_lag = Seconds::default();
        let mut registry = Registry::with_prefix("masthead");
        registry.register("requests", "HTTP requests answered", requests.clone());
        registry.register("request_duration_seconds", "Time from a request's headers to its answer", durations.clone());
        registry.register("events", "Events received, by what became of them", events.clone());
        registry.register(
            "learner_lag_seconds",
            "The longest that a record waited for the last snapshot",
            learner_lag.clone(),
        );
        let event = |result: &str| events.get_or_create_owned(&[("result", result.into())]);
        let request = |call: &str, status: &str| {
            requests.get_or_create_owned(&[("call", call.into()), ("status", status.into())])
        };
        Metrics {
            registry,
            requests: CALLS.map(|call| STATUSES.map(|status| request(call, status))),
            durations: CALLS.map(|call| durations.get_or_create_owned(&[("call", call.into())])),
            accepted_events: event("accepted"),
            duplicate_events: event("duplicate"),
            rejected_events: event("rejected"),
            learner_lag,
        }
    }

    pub fn answered(&self, call: Call, status: u16, took: Duration) {
        self.requests[call as usize][usize::from(status / 100).clamp(2, 5) - 2].inc();
        self.durations[call as usize].observe(took.as_secs_f64());
    }

    /// In the OpenMetrics text format.
    pub fn encode(&self, service: &Service, state: &State) -> String {
        use prometheus_client::encoding::text::{encode, encode_registry};
        let mut text = String::new();
        encode_registry(&mut text, &self.registry)
            .and_then(|()| encode(&mut text, &read_now(service, state)))
            .expect("a string takes any text");
        text
    }
}

/// The series that are read off the server at each scrape.
fn read_now(service: &Service, state: &State) -> Registry {
    let [visits, clicks] = [(); 2].map(|()| Family::<Labels<2>, Counter>::default());
    let [live_items, alarms] = [(); 2].map(|()| Family::<Labels<1>, Gauge>::default());
    for (key, module) in state.catalog().modules() {
        let label = ("module", module.id.clone());
        for (bucket, totals) in state.totals(key) {
            let labels = [label.clone(), ("bucket", bucket.into())];
            visits.get_or_create(&labels).inc_by(totals.visits);
            clicks.get_or_create(&labels).inc_by(totals.clicks);
        }
        let live = module.listings.values().filter(|listing| listing.item.is_live(state.now()));
        live_items.get_or_create(&[label]).set(live.count() as i64);
    }
    let raised = alarms::raised(service, state);
    for kind in alarms::KINDS {
        alarms
            .get_or_create(&[("kind", kind.into())])
            .set(raised.iter().filter(|alarm| alarm.kind == kind).count() as i64);
    }
    let (snapshot_age, dropped): (Seconds, Counter) = Default::default();
    snapshot_age.set((service.now() - service.ranker.load().basis().snapshot.time).as_seconds());
    dropped.inc_by(service.intake.dropped_visits());

    let mut registry = Registry::with_prefix("masthead");
    registry.register("visits", "Visits that showed the module, over all time", visits);
    registry.register("clicks", "Clicks in the module, over all time", clicks);
    registry.register("live_items", "Items in the module's pool", live_items);
    registry.register("alarms", "Faults that need a person", alarms);
    registry.register("snapshot_age_seconds", "Age of the snapshot that ranking uses", snapshot_age);
    registry.register("dropped_visits", "Visits ranked but not journaled, as the disk was too far behind", dropped);
    registry
}
