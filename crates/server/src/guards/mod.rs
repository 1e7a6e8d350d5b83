//! What one caller without a key may do, so that none can tie the server up or move a ranking.

mod client;
mod crawlers;

use std::hash::BuildHasher;
use std::time::Instant;

pub(crate) use client::Client;
pub(crate) use crawlers::is_crawler;
use foldhash::HashMap;
use foldhash::quality::RandomState;
use masthead_engine::record::VisitId;
use masthead_engine::{Span, Time, config};
use parking_lot::Mutex;

const SHARDS: usize = 64;
/// A shard forgets its idlest clients once twice this many have come.
const CLIENTS_A_GENERATION: usize = 2_048;
/// How much of each allowance may be saved up.
const SAVED_REQUESTS: Span = Span::seconds(10);
const SAVED_VISITS: Span = Span::hours(6);
const SAVED_SIGN_INS: Span = Span::minutes(5);
const A_SIGN_IN: Span = Span::seconds(30);
/// A deed past its limit costs this much of the visits, so that a client whose clicks are lost soon stops adding exposure.
const A_REPEAT: Span = Span::hours(2);
/// Different ones in a day. It is as many as the visits an hour, within these.
const DEEDS: (u32, u32) = (64, 4_096);

pub(crate) struct Guards {
    limits: config::Guards,
    started: Instant,
    hasher: RandomState,
    shards: [Mutex<Shard>; SHARDS],
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    New,
    /// This client has sent it before, for the same visit.
    Resent,
    TooMany,
}

#[derive(Default)]
struct Shard {
    young: HashMap<Client, Account>,
    old: HashMap<Client, Account>,
}

/// Requests and sign-ins go by the time that has really passed, and the rest by the engine's.
#[derive(Default)]
struct Account {
    requests: Allowance,
    sign_ins: Allowance,
    visits: Allowance,
    deeds: Vec<Deed>,
}

/// The clicks on one item, or one of its outcomes.
struct Deed {
    what: u32,
    latest_visit: u32,
    count: u32,
    until: Time,
}

/// The second up to which it has been spent.
#[derive(Default)]
struct Allowance(f64);

impl Allowance {
    /// Spends `cost` seconds, unless that would be more than can have been `saved` up.
    fn spend(&mut self, cost: f64, saved: Span, now: f64) -> bool {
        let spent_until = self.0.max(now) + cost;
        let is_allowed = spent_until <= now + saved.as_seconds();
        if is_allowed {
            self.0 = spent_until;
        }
        is_allowed
    }
}

impl Guards {
    pub fn new(limits: config::Guards) -> Guards {
        let shards = std::array::from_fn(|_| Mutex::default());
        Guards { limits, started: Instant::now(), hasher: RandomState::default(), shards }
    }

    pub fn allow_request(&self, client: Client) -> bool {
        let (cost, now) = (f64::from(self.limits.requests_a_second).recip(), self.started.elapsed().as_secs_f64());
        self.with(client, |account| account.requests.spend(cost, SAVED_REQUESTS, now))
    }

    pub fn allow_sign_in(&self, client: Client) -> bool {
        let now = self.started.elapsed().as_secs_f64();
        self.with(client, |account| account.sign_ins.spend(A_SIGN_IN.as_seconds(), SAVED_SIGN_INS, now))
    }

    /// Only wrong guesses count, as a whole newsroom may share an address.
    pub fn refund_sign_in(&self, client: Client) {
        self.with(client, |account| account.sign_ins.0 -= A_SIGN_IN.as_seconds());
    }

    /// Whether a visit is to be counted and learnt from.
    pub fn count_visit(&self, client: Client, now: Time) -> bool {
        let cost = 3_600.0 / f64::from(self.limits.visits_an_hour);
        self.with(client, |account| account.visits.spend(cost, SAVED_VISITS, now.second() as f64))
    }

    /// Judges a click on an item or, if it has a name, an outcome.
    pub fn judge(&self, client: Client, what: (&str, &str, Option<&str>), visit: VisitId, now: Time) -> Verdict {
        let (what, visit) = (self.hasher.hash_one(what) as u32, self.hasher.hash_one(visit) as u32);
        self.with(client, |Account { visits, deeds, .. }| {
            deeds.retain(|deed| now < deed.until);
            let has_room = deeds.len() < self.limits.visits_an_hour.clamp(DEEDS.0, DEEDS.1) as usize;
            match deeds.iter_mut().find(|deed| deed.what == what) {
                Some(deed) if deed.latest_visit == visit => return Verdict::Resent,
                Some(deed) if deed.count < self.limits.clicks_an_item => {
                    (deed.latest_visit, deed.count) = (visit, deed.count + 1)
                }
                None if has_room => {
                    deeds.push(Deed { what, latest_visit: visit, count: 1, until: now + Span::days(1) })
                }
                _ => {
                    let now = now.second() as f64;
                    visits.0 = (visits.0.max(now) + A_REPEAT.as_seconds()).min(now + SAVED_VISITS.as_seconds());
                    return Verdict::TooMany;
                }
            }
            Verdict::New
        })
    }

    fn with<T>(&self, client: Client, change: impl FnOnce(&mut Account) -> T) -> T {
        let Shard { young, old } = &mut *self.shards[self.hasher.hash_one(client) as usize % SHARDS].lock();
        if young.len() >= CLIENTS_A_GENERATION {
            *old = std::mem::take(young);
        }
        change(young.entry(client).or_insert_with(|| old.remove(&client).unwrap_or_default()))
    }
}
