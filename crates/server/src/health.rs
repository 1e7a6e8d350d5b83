//! Whether each module is learning and, if not, which of the usual mistakes is the cause.

use masthead_engine::keys::ModuleKey;
use masthead_engine::{Pulse, Span, State};
use serde::Serialize;

use crate::Service;
use crate::symptoms::Signs;

const STALE_AFTER: Span = Span::days(2);
/// By so many visits some slot would have been seen, and by so many showings, even at 0.5%, clicked.
const VISITS_FOR_A_VIEW: u64 = 30;
const SHOWINGS_FOR_A_CLICK: u64 = 1_000;
/// With fewer in a day, stories end before their clicks can tell them apart.
const FEWEST_CLICKS_A_DAY: u64 = 50;
/// Of visits, before the share that is past its allowance means anything.
const FEWEST_PUBLIC_VISITS: f64 = 100.0;

pub(crate) const CACHED_TOKEN: &str = "Many readers are sending one visit's token, so only the first click on each story \
    counts. A cache is keeping the reply of /v1/rank, or a page with the token in it. Rank for each page view, or use the script";

#[derive(Serialize)]
pub(crate) struct Health {
    id: String,
    /// The worst of its checks.
    status: Status,
    #[serde(flatten)]
    pulse: Pulse,
    checks: Vec<Check>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    /// It learns, but less well than it could.
    Warning,
    /// For the next step of the set-up.
    Waiting,
    Fault,
}

#[derive(Serialize)]
struct Check {
    kind: &'static str,
    status: Status,
    detail: String,
}

type Finding = Option<(Status, String)>;

/// In order of id.
pub(crate) fn of_modules(service: &Service, state: &State) -> Vec<Health> {
    let health = |(key, id): (ModuleKey, &str)| {
        let pulse = state.pulse(key)?;
        let [tokens, candidates, addresses] =
            service.symptoms.with(key, |signs| [tokens(signs, state), candidates(signs), addresses(signs)]);
        let findings = [
            ("pool", pool(&pulse, state)),
            ("feeds", feeds(service, state, id)),
            ("visits", visits(&pulse, state, id)),
            ("candidates", candidates),
            ("views", views(&pulse)),
            ("clicks", clicks(&pulse, state, key)),
            ("tokens", tokens),
            ("addresses", addresses),
            ("traffic", traffic(&pulse, state)),
        ];
        let check = |(kind, finding): (_, Finding)| finding.map(|(status, detail)| Check { kind, status, detail });
        let checks: Vec<_> = findings.into_iter().filter_map(check).collect();
        Some(Health { id: id.into(), status: checks.iter().map(|check| check.status).max()?, pulse, checks })
    };
    let mut all: Vec<_> = state.catalog().modules().filter_map(|(key, module)| health((key, &module.id))).collect();
    all.sort_unstable_by(|one, other| one.id.cmp(&other.id));
    all
}

fn pool(pulse: &Pulse, state: &State) -> Finding {
    let Some(age) = pulse.newest_item.map(|newest| state.now() - newest) else {
        let status = if pulse.totals.visits == 0 { Status::Waiting } else { Status::Fault };
        return Some((status, "No story is live. Add a feed, or a story".into()));
    };
    let days = age.0 / Span::days(1).0;
    Some(match age < STALE_AFTER {
        true => (Status::Ok, format!("Live stories: {}", pulse.live_items)),
        false => (
            Status::Warning,
            format!("The pool is stale: its newest story is {days} days old. Check what adds stories to it"),
        ),
    })
}

fn feeds(service: &Service, state: &State, module: &str) -> Finding {
    let feeds = &state.settings().modules.get(module).filter(|own| !own.feeds.is_empty())?.feeds;
    let failure = feeds.iter().find_map(|feed| Some((&feed.url, service.feeds.reading(module, feed)?.error?)));
    Some(match failure {
        Some((url, error)) => {
            (Status::Warning, format!("The feed {url} cannot be read, so its stories stay as they were: {error}"))
        }
        None => (Status::Ok, "Its feeds are being read".into()),
    })
}

fn visits(pulse: &Pulse, state: &State, module: &str) -> Finding {
    let is_public = state.config().modules.get(module).is_some_and(|own| own.public);
    Some(match (pulse.totals.visits, is_public) {
        (0, true) => {
            (Status::Waiting, "No page has asked for it yet. Add the script to your page, and open that".into())
        }
        (0, false) => {
            (Status::Waiting, "No page has asked for it yet. For the script to work, open it to browsers".into())
        }
        _ if pulse.visits_an_hour < 0.01 && pulse.last_day.visits == 0 => {
            (Status::Fault, "Its visits have stopped. Check that your page still has the script, or still ranks".into())
        }
        _ => (Status::Ok, "Visits are arriving".into()),
    })
}

fn candidates(signs: &Signs) -> Finding {
    let (share, example) = (signs.unknown.share(), signs.unknown_example.as_deref()?);
    let detail = format!(
        "{:.0}% of the stories on your page are not in the pool, so they stay where they are. One is {example}",
        100.0 * share
    );
    (share > 0.25).then_some((if share > 0.99 { Status::Fault } else { Status::Warning }, detail))
}

fn views(pulse: &Pulse) -> Finding {
    let detail = "Pages ask for it, but no slot has been reported as seen. Check that the module is visible, and that \
        `view` events are sent";
    (pulse.totals.showings == 0 && pulse.totals.visits >= VISITS_FOR_A_VIEW && pulse.live_items > 0)
        .then(|| (Status::Fault, detail.into()))
}

fn clicks(pulse: &Pulse, state: &State, module: ModuleKey) -> Finding {
    let advice = "Check that each story has a link, and that nothing blocks /v1/events";
    Some(match (pulse.totals.clicks, pulse.totals.showings) {
        (0, 0) if pulse.totals.visits == 0 || views(pulse).is_some() => return None,
        (1.., _) if state.tracking_broken_since(module).is_some() => {
            (Status::Fault, format!("Clicks have stopped arriving, and learning is frozen until they return. {advice}"))
        }
        (1.., _) => (Status::Ok, "Clicks are arriving".into()),
        (0, ..SHOWINGS_FOR_A_CLICK) => (Status::Waiting, "No click has arrived yet. Click a story on your page".into()),
        (0, showings) => (Status::Fault, format!("No clicks are arriving, after {showings} showings. {advice}")),
    })
}

fn tokens(signs: &Signs, state: &State) -> Finding {
    signs.has_cached_token(state.now()).then(|| (Status::Fault, CACHED_TOKEN.into()))
}

fn addresses(signs: &Signs) -> Finding {
    let share = signs.uncounted.share();
    let detail = format!(
        "{:.0}% of visits are not counted, as they come from a few addresses. If the server is behind a proxy or a CDN, \
         have that send X-Forwarded-For, and list it under `public.proxies` in the config",
        100.0 * share
    );
    (signs.uncounted.cases >= FEWEST_PUBLIC_VISITS && share > 0.5).then_some((Status::Warning, detail))
}

fn traffic(pulse: &Pulse, state: &State) -> Finding {
    let clicks = pulse.last_day.clicks;
    if clicks >= FEWEST_CLICKS_A_DAY {
        return Some((Status::Ok, "There are enough clicks to learn from".into()));
    }
    let detail = format!(
        "There is too little traffic to tell stories apart, so it stays near the editors' order. Clicks in the last day: \
         {clicks}, of the {FEWEST_CLICKS_A_DAY} that it needs. Put the module higher on the page, or on more pages"
    );
    (pulse.totals.clicks > 0 && state.now() - pulse.traffic_since? >= Span::days(1))
        .then_some((Status::Warning, detail))
}
