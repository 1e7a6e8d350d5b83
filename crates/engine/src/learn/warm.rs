//! Teaches a new model from earlier traffic, away from the state that is serving.

use std::sync::Arc;

use super::{Reducer, Surroundings};
use crate::catalog::Catalog;
use crate::config::Recipe;
use crate::installed::{Fitted, Installation, Installed, Models};
use crate::keys::{BucketKey, ModelKey, ModuleKey};
use crate::users::Users;
use crate::{Lesson, Span, State, Time};

/// Bounds what a swap carries of what the new model learnt about users.
const MOST_USER_BYTES: usize = 32 << 20;

/// A copy of as much of the state as it takes to fit and warm one model.
#[derive(Clone, Debug)]
pub struct Warming {
    pub(super) key: ModelKey,
    version: u32,
    restores: Option<u32>,
    now: Time,
    click_wait: Span,
    slates: u64,
    pub(super) catalog: Catalog,
    pub(super) reducer: Reducer,
}

impl Warming {
    pub fn new(state: &State, key: ModelKey) -> Warming {
        let modules = state.reducer().modules.iter().map(|(&module, learner)| (module, learner.only(key)));
        let waits = state.reducer().modules.values().map(|learner| learner.delay.seconds_for(0.9));
        Warming {
            key,
            version: state.models().get(&key).map_or(1, |model| model.version + 1),
            restores: None,
            now: state.now(),
            click_wait: Span::seconds(waits.max().unwrap_or(0)),
            slates: state.slates(),
            catalog: state.catalog().clone(),
            reducer: Reducer {
                interval: None,
                variants: Default::default(),
                audience: state.reducer().audience.frozen(),
                modules: modules.collect(),
            },
        }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// For a rollback to `version`.
    pub fn restoring(self, version: u32) -> Warming {
        Warming { restores: Some(version), ..self }
    }

    /// The version that the model will have.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The visits up to this time have had nine in ten of their clicks.
    pub fn mature_until(&self) -> Time {
        self.now - self.click_wait
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// `slot` counts from 1.
    pub fn slot_weight(&self, module: ModuleKey, slot: u8) -> f64 {
        self.reducer.module(module).map_or(1.0, |learner| learner.interpreter.slot_weight(slot))
    }

    /// Whether the visits of then have their clicks.
    pub fn is_tracked(&self, module: ModuleKey, time: Time) -> bool {
        self.reducer.module(module).is_some_and(|learner| learner.is_tracked(time.second()))
    }

    /// Whether any policy that uses the model learns from this traffic.
    pub fn wants(&self, module: ModuleKey, bucket: BucketKey) -> bool {
        self.reducer.module(module).is_some_and(|learner| learner.learns_from(bucket))
    }

    /// The model as it would be in service.
    pub fn installed(&self, recipe: Recipe, fitted: Arc<Fitted>) -> Arc<Installed> {
        let Warming { version, restores, now, slates, .. } = *self;
        Arc::new(Installed { version, since: now, slates, restores, recipe, fitted })
    }

    /// `lessons` are in order of time.
    pub fn warm(mut self, recipe: Recipe, fitted: Arc<Fitted>, lessons: &[Lesson]) -> Installation {
        let (key, model) = (self.key, self.installed(recipe, fitted));
        let (installed, mut users) = (&Models::from([(key, model.clone())]), Users::default());
        self.start_over(installed, lessons);
        let around = &mut Surroundings { catalog: &mut self.catalog, installed, users: &mut users };
        lessons.iter().for_each(|lesson| self.reducer.take_lesson(lesson, around));
        self.reducer.reach(self.now, around);
        let modules = self.reducer.modules.into_iter();
        let warmed = modules.flat_map(|(module, learner)| learner.models.into_iter().map(move |model| (module, model)));
        Installation { key, model, warmed: warmed.collect(), users: users.into_beliefs(MOST_USER_BYTES) }
    }

    /// Forgets what the policies have learnt, to learn it again from `lessons`.
    pub(super) fn start_over(&mut self, installed: &Models, lessons: &[Lesson]) {
        let since = lessons.first().map_or(self.now, |first| first.time);
        for (key, module) in self.catalog.modules() {
            self.reducer.modules.entry(key).and_modify(|learner| learner.start_over(module, installed, since));
        }
    }
}
