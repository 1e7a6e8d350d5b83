//! All that the page shows besides its slate, taken from the module's report.

use std::collections::BTreeMap;
use std::sync::Arc;

use masthead_engine::keys::{ItemKey, ModuleKey};
use masthead_engine::rank::{Visitor, seeded};
use masthead_engine::report::{BucketReport, Report};
use masthead_engine::{Features, Time};
use serde::Serialize;

use super::FRONT;
use crate::Service;

/// Past this many points, the chart keeps every other one, and adds them half as often.
const MOST_POINTS: usize = 240;
/// Until each bucket has this many visits, its click rate is mostly noise.
const FEWEST_VISITS: u64 = 1_000;

#[derive(Serialize)]
pub(super) struct Scoreboard {
    time: Time,
    /// For each bucket, a visitor id that lands in it, with which the page asks for that bucket's slate.
    visitors: BTreeMap<String, String>,
    buckets: Vec<BucketReport>,
    /// The live items, in the editors' order.
    stories: Vec<Story>,
    #[serde(flatten)]
    history: History,
}

#[derive(Serialize)]
struct Story {
    id: String,
    text: Option<String>,
    features: Features,
    estimate: Option<f64>,
}

#[derive(Default, Serialize)]
struct History {
    points: Vec<Point>,
    #[serde(skip)]
    offered: u64,
    #[serde(skip)]
    halvings: u32,
}

/// Each bucket's clicks a visit, from the start up to `time`.
#[derive(Serialize)]
struct Point {
    time: Time,
    rates: BTreeMap<String, f32>,
}

pub(super) async fn report(service: &Arc<Service>) -> Report {
    service.report(FRONT.module.into()).await.expect("the module exists")
}

impl Scoreboard {
    pub async fn new(service: &Arc<Service>) -> Scoreboard {
        let (report, visitors) = (report(service).await, visitors(service));
        let mut scoreboard =
            Scoreboard { time: report.time, visitors, buckets: vec![], stories: vec![], history: History::default() };
        scoreboard.update(&report, service);
        scoreboard
    }

    pub fn update(&mut self, report: &Report, service: &Service) {
        let ranker = service.ranker.load();
        let module = ranker.basis().catalog.module(ModuleKey::of(FRONT.module)).expect("the module exists");
        let stories = report.items.iter().filter_map(|reported| {
            let item = module.listings.get(&ItemKey::of(&reported.id))?.item.clone();
            Some(Story { id: item.id, text: item.text, features: item.features, estimate: reported.estimate })
        });
        (self.time, self.buckets, self.stories) = (report.time, report.buckets.clone(), stories.collect());
        if report.buckets.iter().all(|bucket| bucket.totals.visits >= FEWEST_VISITS) {
            let rate = |bucket: &BucketReport| bucket.totals.clicks as f32 / bucket.totals.visits as f32;
            let rates = report.buckets.iter().map(|bucket| (bucket.name.clone(), rate(bucket))).collect();
            self.history.offer(Point { time: report.time, rates });
        }
    }
}

impl History {
    fn offer(&mut self, point: Point) {
        if self.offered.is_multiple_of(1 << self.halvings) {
            self.points.push(point);
        }
        self.offered += 1;
        if self.points.len() > MOST_POINTS {
            self.points = self.points.drain(..).step_by(2).collect();
            self.halvings += 1;
        }
    }
}

/// Issues visitor ids until each bucket has one.
fn visitors(service: &Service) -> BTreeMap<String, String> {
    let (ranker, buckets, mut found) = (service.ranker.load(), &service.config.buckets, BTreeMap::new());
    while found.len() < buckets.len() {
        let id = service.tokens.new_visitor();
        let visitor = Visitor { user: Some(service.tokens.user(&id)), ..Visitor::default() };
        let ranked = ranker.rank(&[FRONT], visitor, service.now(), &mut seeded(0, [])).expect("the module exists");
        let bucket = buckets.iter().find(|bucket| bucket.key() == ranked.visit.bucket);
        found.insert(bucket.expect("a visit is in one of the buckets").name.clone(), id);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_stays_small_and_evenly_covers_the_whole_run() {
        let mut history = History::default();
        (0..100_000).for_each(|time| history.offer(Point { time: Time(time), rates: BTreeMap::new() }));
        let times: Vec<_> = history.points.iter().map(|point| point.time.0).collect();
        assert!((MOST_POINTS / 2..=MOST_POINTS).contains(&times.len()));
        assert_eq!(times, Vec::from_iter((0..100_000).step_by(times[1] as usize)));
    }
}
