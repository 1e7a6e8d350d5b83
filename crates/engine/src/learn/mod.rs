//! Learning: records become [`Note`]s, which the reducer takes in order and sums up in [`Snapshot`]s.

mod audience;
mod beliefs;
mod bucket_test;
mod course;
mod interpreter;
mod model;
mod module;
mod note;
mod outcomes;
mod panel;
mod personal;
mod rehearsal;
mod tracking;
mod trained;
mod variants;
mod warm;

use std::collections::BTreeMap;
use std::ops::Range;

use masthead_models::popularity::INTERVAL;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::catalog::{Catalog, Module};
use crate::installed::{Installation, Models, Profile};
use crate::keys::{ItemKey, ModuleKey, UserKey};
use crate::record::{Action, Credit, Event, Visit};
use crate::users::{Click, Users};
use crate::{Config, Lesson, Time};
use audience::Audience;
pub use beliefs::Snapshot;
pub(crate) use beliefs::{Beliefs, Plans};
pub(crate) use bucket_test::TestedBucket;
pub use course::CoursePoint;
pub(crate) use model::{ModelLearner, Subject};
pub(crate) use module::ModuleLearner;
use note::Note;
pub(crate) use panel::{Panel, Panelist};
use variants::VariantLearner;
pub use warm::Warming;

/// Settles on a fixed grid of time, so what it learns does not depend on how often it is asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reducer {
    /// The latest interval that has begun.
    interval: Option<i64>,
    audience: Audience,
    pub variants: VariantLearner,
    modules: BTreeMap<ModuleKey, ModuleLearner>,
}

/// The rest of the state, which learning reads and keeps up.
pub(crate) struct Surroundings<'a> {
    pub catalog: &'a mut Catalog,
    pub installed: &'a Models,
    pub users: &'a mut Users,
}

impl Reducer {
    pub fn module(&self, module: ModuleKey) -> Option<&ModuleLearner> {
        self.modules.get(&module)
    }

    /// Call when the module's items or the config change.
    pub fn configure(&mut self, module: &Module, config: &Config, installed: &Models, now: Time) {
        self.modules.entry(ModuleKey::of(&module.id)).or_default().configure(module, config, installed, now);
    }

    /// For items whose headlines have changed.
    pub fn doubt(&mut self, module: ModuleKey, items: &[ItemKey], now: Time) {
        self.modules.entry(module).and_modify(|own| own.doubt(items, now));
    }

    /// `installed` already holds the new model.
    pub fn install(&mut self, installation: &Installation, catalog: &Catalog, installed: &Models, now: Time) {
        for (key, module) in catalog.modules() {
            let warmed: Vec<_> =
                installation.warmed.iter().filter(|(of, _)| *of == key).map(|(_, model)| model).collect();
            self.modules.entry(key).and_modify(|own| own.install(installation.key, module, installed, &warmed, now));
        }
    }

    pub fn take_visit(&mut self, visit: &Visit, around: &mut Surroundings<'_>) {
        for slate in &visit.slates {
            self.take(&Note::of_visit(visit, slate, &slate.spots().collect::<SmallVec<_, 8>>()), around);
        }
    }

    pub fn take_event(&mut self, event: &Event, around: &mut Surroundings<'_>) {
        event.revisions.iter().for_each(|revision| self.take(&Note::of_event(event, revision), around));
        match (&event.action, Click::of(event)) {
            (Action::ClickOther { modules }, _) => {
                for &module in modules {
                    self.modules
                        .entry(module)
                        .and_modify(|own| own.totals.entry(event.bucket).or_default().clicks_other += 1);
                }
            }
            (Action::Outcome { name, value, .. }, Some(click)) => {
                self.take_outcome(&click, name, *value, event.arrived, around)
            }
            (_, Some(click)) => {
                self.modules.entry(click.module).and_modify(|own| own.outcomes.observe_click(&click));
                event.user.into_iter().for_each(|user| around.users.note_click(user, click.clone(), event.arrived));
            }
            (_, None) => {}
        }
    }

    pub fn take_credit(&mut self, credit: &Credit, around: &mut Surroundings<'_>) {
        if let Some(click) = around.users.credit(credit) {
            self.take_outcome(&click, &credit.name, credit.value, credit.arrived, around);
        }
    }

    fn take_outcome(&mut self, click: &Click, name: &str, value: f64, arrived: Time, around: &mut Surroundings<'_>) {
        self.reach(arrived, around);
        self.modules.entry(click.module).and_modify(|own| own.take_outcome(click, name, value, arrived));
    }

    pub fn take_lesson(&mut self, lesson: &Lesson, around: &mut Surroundings<'_>) {
        self.reach(lesson.time, around);
        let profile = Profile::of(&lesson.features, around.installed, self.audience.projector.as_ref());
        let spots: SmallVec<_, 8> = lesson.showings.iter().map(|(spot, _)| *spot).collect();
        Note::of_lesson(lesson, &profile, &spots).for_each(|note| self.take(&note, around));
    }

    pub fn forget(&mut self, user: UserKey) {
        self.audience.forget(user);
        for module in self.modules.values_mut() {
            module.panel.forget(user);
            module.models.iter_mut().for_each(|model| model.forget(|other| other == user));
        }
    }

    pub fn add_gap(&mut self, times: &Range<Time>) {
        self.modules.values_mut().for_each(|module| module.add_gap(times.start.second()..times.end.second() + 1));
    }

    pub fn snapshot(&self, now: Time, catalog: &Catalog, installed: &Models) -> Snapshot {
        let beliefs = |(key, module): (_, &std::sync::Arc<Module>)| {
            Some((key, self.module(key)?.beliefs(now, module, installed)))
        };
        let modules: foldhash::HashMap<_, _> = catalog.modules().filter_map(beliefs).collect();
        let traffic = |module| modules.get(&module).map_or(0.0, |own| own.visits_a_second);
        let (projector, variants) = (self.audience.projector.clone(), self.variants.shares(catalog, now, traffic));
        Snapshot { time: now, projector, variants, modules, ..Snapshot::default() }
    }

    /// Settles the intervals that have ended by `now`.
    pub fn reach(&mut self, now: Time, around: &mut Surroundings<'_>) {
        let target = now.second().div_euclid(INTERVAL);
        let from = *self.interval.get_or_insert(target);
        if target <= from {
            return;
        }
        self.interval = Some(target);
        // Only the first of several empty intervals has anything new to fit, and the last closes all that they would.
        for (interval, passed) in [(from + 1, 1), (target, target - from - 1)].into_iter().filter(|step| step.1 > 0) {
            around.catalog.sweep(Time::from_second(interval * INTERVAL));
            self.variants.settle(around.catalog, Time::from_second(interval * INTERVAL));
            let change = self.audience.settle(interval);
            for (key, module) in around.catalog.modules() {
                if let Some(learner) = self.modules.get_mut(&key) {
                    change.iter().for_each(|change| learner.models.iter_mut().for_each(|model| model.rebase(change)));
                    learner.settle(passed, interval * INTERVAL, module, around.installed, around.users);
                }
            }
        }
    }

    fn take(&mut self, note: &Note<'_>, around: &mut Surroundings<'_>) {
        self.reach(note.arrived, around);
        let Some((learner, module)) = self.modules.get_mut(&note.module).zip(around.catalog.module(note.module)) else {
            return;
        };
        let has_tastes = learner.models.iter().any(|model| model.subject.parts.tastes);
        if let Some(features) = note.features.filter(|_| has_tastes && note.is_first) {
            self.audience.observe(note.user, features);
        }
        let place = has_tastes.then(|| self.audience.place(note.profile)).flatten();
        learner.take(note, place, module, around.installed, around.users);
        self.variants.take(note, module, learner);
    }
}
