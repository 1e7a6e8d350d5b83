//! Reads each module's feeds on their schedule.

mod entries;
mod markup;

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use masthead_engine::settings::{Feed, Settings};
use masthead_engine::supply::Identity;
use masthead_engine::{Item, Time};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Semaphore;
use ureq::ResponseExt;
use ureq::http::Uri;

use crate::outbound::{apart, guarded_agent, in_words};
use crate::{Problem, Service};

const ROUND: Duration = Duration::from_millis(500);
const AT_ONCE: usize = 8;
const MOST_MEGABYTES: u64 = 10;
/// One failure is weather.
const FAILURES_FOR_AN_ALARM: u32 = 3;

/// What has become of each feed since the server started, by module and address.
pub(crate) struct Feeds {
    progress: Mutex<BTreeMap<(String, String), Progress>>,
    turns: Semaphore,
}

#[derive(Default)]
struct Progress {
    started: Option<Time>,
    running: u32,
    latest: Option<Reading>,
    failures: u32,
}

#[derive(Clone, Serialize)]
pub(crate) struct Reading {
    time: Time,
    items: usize,
    skipped: usize,
    pub error: Option<String>,
}

impl Feeds {
    pub fn new() -> Feeds {
        Feeds { progress: Mutex::default(), turns: Semaphore::new(AT_ONCE) }
    }

    pub fn reading(&self, module: &str, feed: &Feed) -> Option<Reading> {
        self.progress.lock().get(&key(module, feed))?.latest.clone()
    }

    /// The modules and addresses that have failed several times in a row.
    pub fn failing(&self) -> Vec<(String, String)> {
        let progress = self.progress.lock();
        progress.iter().filter(|(_, own)| own.failures >= FAILURES_FOR_AN_ALARM).map(|(key, _)| key.clone()).collect()
    }

    fn due(&self, settings: &Settings, now: Time) -> Vec<(String, Feed)> {
        let mut progress = self.progress.lock();
        progress.retain(|(module, url), _| has_feed(settings, module, url));
        let feeds = settings.modules.iter().flat_map(|(module, own)| own.feeds.iter().map(move |feed| (module, feed)));
        let is_due = |(module, feed): &(&String, &Feed)| {
            let own = progress.entry(key(module, feed)).or_default();
            own.running == 0 && own.started.is_none_or(|started| started + feed.every <= now)
        };
        feeds.filter(is_due).map(|(module, feed)| (module.clone(), feed.clone())).collect()
    }
}

impl Service {
    /// Runs until it is dropped.
    pub(crate) async fn follow_feeds(self: &Arc<Self>) -> ! {
        loop {
            if self.is_on_duty() {
                let due = self.feeds.due(&self.settings(), self.now());
                due.into_iter().for_each(|(module, feed)| drop(self.refresh(module, feed)));
            }
            tokio::time::sleep(ROUND).await;
        }
    }

    /// Starts to read a feed. A failure leaves its items as they are, and is kept as its latest reading.
    pub(crate) fn refresh(self: &Arc<Self>, module: String, feed: Feed) -> tokio::task::JoinHandle<()> {
        let (service, key, time) = (self.clone(), key(&module, &feed), self.now());
        let mut progress = self.feeds.progress.lock();
        let own = progress.entry(key.clone()).or_default();
        (own.started, own.running) = (Some(time), own.running + 1);
        tokio::spawn(async move {
            let (items, skipped, error) = match service.read_feed(module, feed).await {
                Ok((items, skipped)) => (items, skipped, None),
                Err(error) => (0, 0, Some(error)),
            };
            service.feeds.progress.lock().entry(key).and_modify(|own| {
                own.failures = if error.is_some() { own.failures + 1 } else { 0 };
                (own.running, own.latest) =
                    (own.running.saturating_sub(1), Some(Reading { time, items, skipped, error }));
            });
        })
    }

    /// Ends the items of a feed that has been taken away.
    pub(crate) async fn drop_feed(self: &Arc<Self>, module: String, feed: &Feed) -> Result<(), Problem> {
        self.supply(module, source(&feed.url), Vec::new(), |_| true).await
    }

    /// Gives the items that it has, and the entries that were skipped.
    async fn read_feed(self: &Arc<Self>, module: String, feed: Feed) -> Result<(usize, usize), String> {
        let _turn = self.feeds.turns.acquire().await;
        let (url, now) = (feed.url.clone(), self.now());
        let (items, skipped) = apart(move || fetch(&feed, now)).await?;
        let (count, source, owner) = (items.len(), source(&url), module.clone());
        let is_still_wanted = move |service: &Service| has_feed(&service.settings(), &owner, &url);
        let supplied = self.supply(module, source, items.into_iter().map(Into::into).collect(), is_still_wanted).await;
        supplied.map(|()| (count, skipped)).map_err(|problem| problem.to_string())
    }
}

fn fetch(feed: &Feed, now: Time) -> Result<(Vec<Item>, usize), String> {
    let uri: Uri = feed.url.parse().map_err(|_| "it is no address")?;
    let agent = guarded_agent(uri.authority().filter(|_| feed.private).cloned());
    let mut response = agent.get(uri).call().map_err(in_words)?;
    if !response.status().is_success() {
        return Err(format!("it answered {}", response.status()));
    }
    let (address, mut document, most) = (response.get_uri().to_string(), Vec::new(), MOST_MEGABYTES << 20);
    response
        .body_mut()
        .as_reader()
        .take(most + 1)
        .read_to_end(&mut document)
        .map_err(|error| in_words(error.into()))?;
    if document.len() as u64 > most {
        return Err(format!("it is past the limit of {MOST_MEGABYTES} MiB"));
    }
    entries::read(&document, &address, now)
}

fn has_feed(settings: &Settings, module: &str, url: &str) -> bool {
    settings.modules.get(module).is_some_and(|own| own.feeds.iter().any(|feed| feed.url == url))
}

fn key(module: &str, feed: &Feed) -> (String, String) {
    (module.into(), feed.url.clone())
}

/// A name for the feed's items to be kept under. It is short, as each item carries it.
fn source(url: &str) -> (String, Identity) {
    (format!("feed {:016x}", xxhash_rust::xxh3::xxh3_64(url.as_bytes())), Identity::LinkOrId)
}
