//! Everything that the journal's records add up to.

mod pulse;
mod slow_work;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use masthead_models::outcomes::Values;
use serde::{Deserialize, Serialize};

use crate::access::Credential;
use crate::catalog::Catalog;
use crate::forgetting::{Tombstones, forget_in};
use crate::installed::Models;
use crate::keys::{BucketKey, ItemKey, ModelKey, ModuleKey};
use crate::learn::{CoursePoint, Plans, Reducer, Snapshot, Surroundings};
use crate::record::{Control, Event, Followed, Spot, Visit, VisitId};
use crate::report::{Gap, Report, Totals};
use crate::settings::Settings;
use crate::users::{Deed, Partitions, Remembered, Users};
use crate::{Config, Lesson, Record, Span, Time};
pub use pulse::Pulse;

/// So few that restoring only some of them misleads no model.
const FEW_VISITS: u64 = 20;
/// A point of an item's course has at least the exposure in which a usual item gets this many clicks.
const CLICKS_A_POINT: f64 = 3.0;

/// A fold over the journal: equal records give equal states, whenever [`State::advance`] was called in between.
///
/// A checkpoint is this, serialised after an `advance`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    now: Time,
    given_config: Arc<Config>,
    settings: Arc<Settings>,
    /// Those two together.
    config: Arc<Config>,
    config_version: u64,
    bucket_names: BTreeMap<BucketKey, String>,
    catalog: Catalog,
    credentials: BTreeMap<String, Credential>,
    journaled: Journaled,
    tombstones: Tombstones,
    models: Models,
    replaced: Models,
    reducer: Reducer,
    users: Users,
    plans: Plans,
    #[serde(skip)]
    related: slow_work::Related,
}

/// Which visits the journal holds, among those that can still get events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Journaled {
    /// Earlier visits take no more events. This never moves back, even if the event window is widened.
    pub closed_before: Time,
    /// For each run, the latest time and number of its visits.
    runs: BTreeMap<u32, (Time, u64)>,
    pub followed: Followed,
}

impl Journaled {
    /// Notes that a visit was written in its turn, at `now`.
    pub fn add(&mut self, visit: VisitId, now: Time) {
        self.runs.insert(visit.run, (now, visit.number));
    }

    pub fn close_before(&mut self, time: Time) {
        self.closed_before = self.closed_before.max(time);
        self.runs.retain(|_, (latest, _)| *latest >= self.closed_before);
    }

    pub(crate) fn last_visits(&self) -> impl Iterator<Item = (u32, u64)> {
        self.runs.iter().map(|(&run, &(_, number))| (run, number))
    }

    /// Whether the visit was written in its turn. If not, its first event restores it from its token.
    pub fn holds(&self, visit: VisitId) -> bool {
        self.runs.get(&visit.run).is_some_and(|&(_, last)| visit.number <= last)
    }

    /// For a visit that it does not hold, the times whose visits went with it, if that was more than a crash's moment.
    ///
    /// Only visits that have events are ever restored, so a long stretch of them would look far better than it was.
    pub fn lost_with(&self, visit: VisitId) -> Option<Range<Time>> {
        let (latest, last) = self.runs.get(&visit.run).map_or((None, 0), |&(latest, last)| (Some(latest), last));
        let from = latest.map_or(visit.time, |latest| latest + Span::seconds(1));
        (from <= visit.time && visit.number > last + FEW_VISITS).then_some(from..visit.time)
    }
}

impl State {
    /// Takes in the next record.
    pub fn apply(&mut self, record: &Record) {
        self.now = self.now.max(record.time().unwrap_or(self.now));
        if let Record::Visit(visit @ Visit { versions: Some(_), .. }) = record {
            self.journaled.add(visit.id, self.now);
        }
        match record {
            _ if self.tombstones.hide(record) => {}
            Record::Visit(visit) => self.apply_visit(visit),
            Record::Event(event) => self.apply_event(event),
            Record::Credit(credit) => {
                let (reducer, around) = &mut self.parts();
                reducer.take_credit(credit, around);
            }
            Record::Lesson(lesson) => {
                self.apply_lesson(lesson);
                lesson.deeds().for_each(|deed| self.remember(deed));
            }
            Record::Pool(_) => {}
            Record::Followed(followed) => self.journaled.followed = *followed,
            Record::Control(_, control) => self.control(control),
        }
    }

    pub(crate) fn apply_visit(&mut self, visit: &Visit) {
        let (reducer, around) = &mut self.parts();
        reducer.take_visit(visit, around);
        for (user, slate) in visit.slates.iter().filter_map(|slate| Some((visit.user?, slate))) {
            let settings = self.catalog.module(slate.module).and_then(|module| self.config.modules.get(&module.id));
            if let Some(span) = settings.and_then(|settings| settings.steady) {
                self.users.hold(user, slate, visit.id.time, span);
            }
            if !slate.wait_for_views {
                let shown = slate.spots().map(|spot| (spot.slot, spot.item)).collect();
                self.remember(Deed { user, time: visit.id.time, module: slate.module, shown, click: None });
            }
        }
    }

    pub(crate) fn apply_event(&mut self, event: &Event) {
        let (reducer, around) = &mut self.parts();
        reducer.take_event(event, around);
        for (user, revision) in event.revisions.iter().filter_map(|revision| Some((event.user?, revision))) {
            let click = event.click().filter(|(module, _)| *module == revision.module).map(|(_, spot)| spot.item);
            let shown = revision.newly_shown.iter().map(|&Spot { slot, item, .. }| (slot, item)).collect();
            if click.is_some() || !revision.newly_shown.is_empty() {
                self.remember(Deed { user, time: event.arrived, module: revision.module, shown, click });
            }
        }
    }

    /// Teaches the models from a slate of a log, which is no earlier than the last.
    pub(crate) fn apply_lesson(&mut self, lesson: &Lesson) {
        let (reducer, around) = &mut self.parts();
        reducer.take_lesson(lesson, around);
    }

    /// Rankers know of it from the next [`State::publish`] on.
    pub(crate) fn remember(&mut self, deed: Deed) {
        self.users.add(deed, &self.catalog);
    }

    /// Takes in records, and moves time on to the latest.
    pub fn apply_all(&mut self, records: &[Record]) {
        records.iter().for_each(|record| self.apply(record));
        self.advance(self.now);
    }

    /// Moves time on to `now`, unless it is already later.
    pub fn advance(&mut self, now: Time) {
        self.now = self.now.max(now);
        let (now, (reducer, around)) = (self.now, &mut self.parts());
        reducer.reach(now, around);
        // A node that has fallen behind must still take the events that the others took.
        let Followed { cluster, time, .. } = self.journaled.followed;
        self.journaled.close_before(if cluster == 0 { self.now } else { time } - self.config.event_window);
    }

    /// Ends an epoch: advances, lets rankers see what has changed about users, and gives what has been learnt.
    pub fn publish(&mut self, now: Time) -> Arc<Snapshot> {
        self.advance(now);
        self.users.publish(self.now, &self.catalog);
        let mut snapshot = self.reducer.snapshot(self.now, &self.catalog, &self.models);
        self.add_relations(&mut snapshot);
        self.add_plans(&mut snapshot);
        Arc::new(snapshot)
    }

    pub fn report(&self, module: &str) -> Option<Report> {
        let key = ModuleKey::of(module);
        Some(Report::new(self.catalog.module(key)?, self.reducer.module(key)?, self))
    }

    /// An item's click rate over its life. None if the module has no such item.
    pub fn course(&self, module: ModuleKey, item: ItemKey) -> Option<Vec<CoursePoint>> {
        self.catalog.module(module)?.listings.get(&item)?;
        let learner = self.reducer.module(module)?;
        let Totals { showings, clicks, .. } = Totals::sum(learner.totals.values());
        let least_exposure = CLICKS_A_POINT * showings as f64 / (clicks as f64).max(1.0);
        Some(learner.courses.get(&item).map(|course| course.points(least_exposure, self.now)).unwrap_or_default())
    }

    /// For each outcome of the module, by name, what a click on each item is expected to bring.
    pub fn outcome_values(&self, module: ModuleKey) -> Option<Vec<(String, Arc<Values>)>> {
        let values = self.reducer.module(module)?.outcomes.values(self.now, self.catalog.module(module)?);
        Some(values.map(|(name, values)| (name.into(), values.into())).collect())
    }

    /// How many slates have been served, in all modules.
    pub fn slates(&self) -> u64 {
        self.catalog.modules().flat_map(|(key, _)| self.totals(key)).map(|(_, totals)| totals.visits).sum()
    }

    /// A module's totals in each bucket that has served it, by the bucket's name.
    pub fn totals(&self, module: ModuleKey) -> impl Iterator<Item = (&str, &Totals)> {
        let totals = self.reducer.module(module).into_iter().flat_map(|learner| &learner.totals);
        totals.filter_map(|(bucket, totals)| Some((self.bucket_names.get(bucket)?.as_str(), totals)))
    }

    pub fn gaps(&self, module: ModuleKey) -> Vec<Gap> {
        self.reducer.module(module).map(|learner| learner.gaps()).unwrap_or_default()
    }

    /// Set while the module's clicks have stopped arriving, and its learning is frozen.
    pub fn tracking_broken_since(&self, module: ModuleKey) -> Option<Time> {
        self.reducer.module(module)?.broken_since()
    }

    /// The buckets whose visits to the module are not the share that they were given.
    pub fn skewed_buckets(&self, module: ModuleKey) -> impl Iterator<Item = &str> {
        let skewed = self.reducer.module(module).into_iter().flat_map(|learner| learner.test.skewed());
        skewed.map(|at| self.config.buckets[at].name.as_str())
    }

    /// Each module whose latest shaping program had no solution, with the reason.
    pub fn shaping_faults(&self) -> impl Iterator<Item = (&str, &str)> {
        let plans = self.plans.iter();
        plans
            .filter_map(|((module, _), plan)| Some((self.catalog.module(*module)?.id.as_str(), plan.fault.as_deref()?)))
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn config(&self) -> &Arc<Config> {
        &self.config
    }

    /// The config without the settings.
    pub fn given_config(&self) -> &Arc<Config> {
        &self.given_config
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    pub fn tombstones(&self) -> &Tombstones {
        &self.tombstones
    }

    /// 0 until the first config is recorded.
    pub fn config_version(&self) -> u64 {
        self.config_version
    }

    /// Every bucket that there has been.
    pub fn bucket_names(&self) -> &BTreeMap<BucketKey, String> {
        &self.bucket_names
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Those in use that have been installed.
    pub fn models(&self) -> &Models {
        &self.models
    }

    /// Those that the models in service took the place of.
    pub fn replaced_models(&self) -> &Models {
        &self.replaced
    }

    /// From now on remembers only the users of these partitions. A checkpoint does not keep the choice.
    pub fn hold_only(&mut self, partitions: Partitions) {
        self.users.hold_only(partitions);
    }

    pub fn users(&self) -> Remembered {
        self.users.shared()
    }

    pub(crate) fn reducer(&self) -> &Reducer {
        &self.reducer
    }

    /// By name.
    pub fn credentials(&self) -> &BTreeMap<String, Credential> {
        &self.credentials
    }

    pub fn journaled(&self) -> &Journaled {
        &self.journaled
    }

    fn parts(&mut self) -> (&mut Reducer, Surroundings<'_>) {
        (
            &mut self.reducer,
            Surroundings { catalog: &mut self.catalog, installed: &self.models, users: &mut self.users },
        )
    }

    fn control(&mut self, control: &Control) {
        // Earlier intervals are settled under the items and config of their own time.
        self.advance(self.now);
        match control {
            Control::Configured(config) => {
                self.given_config = config.clone();
                self.configure();
            }
            Control::Set(settings) => {
                self.settings = settings.clone();
                self.configure();
            }
            Control::Items(change) => {
                let (changed, retitled) = self.catalog.apply(change, self.now);
                for key in changed {
                    let module = self.catalog.module(key).expect("a change makes its module");
                    self.reducer.configure(module, &self.config, &self.models, self.now);
                    self.reducer.doubt(key, &retitled, self.now);
                }
            }
            Control::Rules(amendment, by) => self.catalog.amend_rules(amendment, by, self.now),
            Control::Installed(installation) => {
                let installation = &mut installation.clone();
                self.tombstones.erase_from(installation);
                let replaced = self.models.insert(installation.key, installation.model.clone());
                self.replaced.extend(replaced.map(|model| (installation.key, model)));
                self.users.adopt(&installation.users);
                self.reducer.install(installation, &self.catalog, &self.models, self.now);
            }
            Control::Granted(key) => drop(self.credentials.insert(key.name.clone(), key.clone())),
            Control::Revoked(name) => drop(self.credentials.remove(name)),
            Control::Clock => {}
            Control::Outage(times) => self.reducer.add_gap(times),
            Control::Forgotten(user) => {
                self.tombstones.add(*user, self.now, &self.journaled);
                self.users.forget(*user, &self.catalog);
                self.reducer.forget(*user);
                self.models.values_mut().chain(self.replaced.values_mut()).for_each(|model| forget_in(model, *user));
            }
            Control::Erased(before) => self.tombstones.remove_before(*before),
        }
    }

    fn configure(&mut self) {
        let config = Arc::new(self.settings.over(&self.given_config));
        self.bucket_names.extend(config.buckets.iter().map(|bucket| (bucket.key(), bucket.name.clone())));
        self.catalog.configure(&config);
        self.users.limit_to(config.user_bytes);
        self.models.retain(|key, _| config.models_in_use().any(|(name, _)| ModelKey::of(name) == *key));
        self.replaced.retain(|key, _| self.models.contains_key(key));
        for (_, module) in self.catalog.modules() {
            self.reducer.configure(module, &config, &self.models, self.now);
        }
        (self.config, self.config_version) = (config, self.config_version + 1);
    }
}
