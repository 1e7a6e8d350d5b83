//! Teaches a new model from earlier traffic, away from the state that is serving.

use std::sync::Arc;

use super::{Reducer, Surroundings};
use crate::catalog::Catalog;
use crate::config::Recipe;
use crate::installed::{Fitted, Installation, Installed, Models};
use crate::keys::{BucketKey, ModelKey, ModuleKey};
use crate::users::Users;
use crate::{Lesson, State, Time};

/// A copy of as much of the state as it takes to fit and warm one model.
#[derive(Debug)]
pub struct Warming {
    key: ModelKey,
    version: u32,
    now: Time,
    slates: u64,
    catalog: Catalog,
    reducer: Reducer,
}

impl Warming {
    pub fn new(state: &State, key: ModelKey) -> Warming {
        let modules = state.reducer().modules.iter().map(|(&module, learner)| (module, learner.only(key)));
        Warming {
            key,
            version: state.models().get(&key).map_or(1, |model| model.version + 1),
            now: state.now(),
            slates: state.slates(),
            catalog: state.catalog().clone(),
            reducer: Reducer {
                interval: None,
                audience: state.reducer().audience.frozen(),
                modules: modules.collect(),
            },
        }
    }

    pub fn now(&self) -> Time {
        self.now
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

    /// `lessons` are in order of time.
    pub fn warm(mut self, recipe: Recipe, fitted: Arc<Fitted>, lessons: &[Lesson]) -> Installation {
        let Warming { key, version, now, slates, .. } = self;
        let model = Arc::new(Installed { version, since: now, slates, recipe, fitted });
        let (installed, since) =
            (&Models::from([(key, model.clone())]), lessons.first().map_or(now, |first| first.time));
        for (key, module) in self.catalog.modules() {
            self.reducer.modules.entry(key).and_modify(|learner| learner.start_over(module, installed, since));
        }
        let around = &mut Surroundings { catalog: &mut self.catalog, installed, users: &mut Users::default() };
        lessons.iter().for_each(|lesson| self.reducer.take_lesson(lesson, around));
        self.reducer.reach(now, around);
        let modules = self.reducer.modules.into_iter();
        let warmed = modules.flat_map(|(module, learner)| learner.models.into_iter().map(move |model| (module, model)));
        Installation { key, model, warmed: warmed.collect() }
    }
}
