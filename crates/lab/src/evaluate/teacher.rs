//! Turns the rows that a policy may learn from into lessons for its site.

use std::collections::BTreeMap;

use masthead_engine::config::MAIN_BUCKET;
use masthead_engine::interpretation::Conduct;
use masthead_engine::keys::{BucketKey, ModuleKey};
use masthead_engine::policy::LearnFrom;
use masthead_engine::record::Spot;
use masthead_engine::users::Familiarity;
use masthead_engine::{Features, Lesson, Policy, Time, limits};

use super::log::Log;
use super::needs::{detail, heeds_conduct};
use super::row::Row;
use super::visits::{Detail, Visits};
use crate::workshop::Deployment;

pub const RANDOM_BUCKET: &str = "random";

pub struct Teacher<'a> {
    log: &'a Log,
    visits: &'a Visits,
    modules: Vec<ModuleKey>,
    random_buckets: &'a [bool],
    learn_from: Option<LearnFrom>,
    detail: Detail,
    waits_for_whole_visits: bool,
    wants_every_row: bool,
    wants_random_rows: bool,
    buckets: Buckets,
    /// Those of this instant.
    noted: Vec<Noted<'a>>,
    /// By the time that their visit ends.
    waiting: BTreeMap<Time, Vec<Noted<'a>>>,
    pub learnt_rows: usize,
}

struct Buckets {
    main: BucketKey,
    random: BucketKey,
    /// Teaches nothing about items, but segments are fitted on it, as a site's are on all its traffic.
    other: BucketKey,
}

#[derive(Clone, Copy)]
struct Noted<'a> {
    row: &'a Row,
    familiarity: Familiarity,
    /// The policy's own model learns from it.
    teaches: bool,
    random: bool,
}

impl<'a> Teacher<'a> {
    /// For the rows of one stretch, which has these `visits`.
    pub fn new(log: &'a Log, visits: &'a Visits, random_buckets: &'a [bool], policy: Policy) -> Teacher<'a> {
        let learn_from = policy.learning().map(|learning| learning.learn_from);
        let [main, random, other] = [MAIN_BUCKET, RANDOM_BUCKET, ""].map(BucketKey::of);
        Teacher {
            log,
            visits,
            modules: log.module_keys(),
            random_buckets,
            learn_from,
            detail: detail(policy),
            waits_for_whole_visits: heeds_conduct(policy),
            wants_every_row: log.is_shared_with(policy),
            // Whatever teaches the policy, the engine learns the slots' weights from random rows.
            wants_random_rows: learn_from.is_some_and(|from| from == LearnFrom::Random || log.deepest_slot > 1),
            buckets: Buckets { main, random, other },
            noted: Vec::new(),
            waiting: BTreeMap::new(),
            learnt_rows: 0,
        }
    }

    /// `kept` is whether a draw from the policy agreed with the row.
    #[inline]
    pub fn note(&mut self, row: &'a Row, familiarity: Familiarity, kept: bool) {
        let Some(learn_from) = self.learn_from else { return };
        let random = self.wants_random_rows && self.random_buckets[usize::from(row.bucket)];
        let teaches = if learn_from == LearnFrom::Random { random } else { self.wants_every_row || kept };
        self.learnt_rows += usize::from(teaches);
        let noted = Noted { row, familiarity, teaches, random };
        match self.waits_for_whole_visits.then(|| self.visits.of(row).ends).filter(|ends| *ends > row.time) {
            Some(ends) => self.waiting.entry(ends).or_default().push(noted),
            None if teaches || random || self.detail == Detail::Features => self.noted.push(noted),
            None => {}
        }
    }

    /// Teaches the rows noted so far, but for those of visits that go on after `now`.
    #[inline]
    pub fn teach(&mut self, deployment: &mut Deployment, now: Time) {
        while let Some(ended) = self.waiting.first_entry().filter(|entry| *entry.key() <= now) {
            self.noted.extend(ended.remove());
        }
        if self.detail == Detail::Rows {
            self.noted.chunks(1).for_each(|row| self.teach_slate(row, deployment, now));
        } else {
            self.noted.sort_by_key(|noted| noted.row.visit);
            let visits = self.noted.chunk_by(|a, b| a.row.visit == b.row.visit);
            visits
                .flat_map(|visit| visit.chunks(limits::SLOTS))
                .for_each(|slate| self.teach_slate(slate, deployment, now));
        }
        self.noted.clear();
    }

    fn teach_slate(&self, slate: &[Noted<'_>], deployment: &mut Deployment, now: Time) {
        let Buckets { main, random, other } = self.buckets;
        let own = if self.learn_from == Some(LearnFrom::Random) { random } else { main };
        let lesson = |bucket, pick: fn(&Noted<'_>) -> bool| {
            slate.iter().any(pick).then(|| self.lesson(slate, pick, bucket, now))
        };
        let taught = lesson(own, |noted| noted.teaches);
        taught.iter().for_each(|lesson| deployment.site.observe(lesson));
        if own != random {
            lesson(random, |noted| noted.random).iter().for_each(|lesson| deployment.site.observe(lesson));
        }
        if deployment.has_history() {
            taught
                .into_iter()
                .chain(lesson(other, |noted| !noted.teaches))
                .for_each(|lesson| deployment.remember(lesson));
        }
    }

    fn lesson(&self, slate: &[Noted<'_>], pick: fn(&Noted<'_>) -> bool, bucket: BucketKey, time: Time) -> Lesson {
        let (log, first) = (self.log, slate[0].row);
        let showing = |&Noted { row, familiarity, .. }: &Noted<'_>| {
            (Spot { familiarity, ..Spot::new(row.slot, log.listing(row).key) }, row.click)
        };
        let mut lesson = Lesson {
            time,
            module: self.modules[log.listing(first).module as usize],
            bucket,
            user: None,
            features: Features::default(),
            past_clicks: None,
            conduct: Conduct::of(first.click.then_some(first.slot), false),
            showings: slate.iter().filter(|noted| pick(noted)).map(showing).collect(),
        };
        if self.detail >= Detail::Visits {
            let visit = self.visits.of(first);
            (lesson.user, lesson.past_clicks, lesson.conduct) = (visit.user, visit.past_clicks, visit.conduct());
        }
        if self.detail == Detail::Features {
            lesson.features = self.visits.features(self.visits.of(first)).clone();
        }
        lesson
    }
}
