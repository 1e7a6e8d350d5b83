//! Teaches a new model from earlier traffic, away from the state that is serving.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Delta, Reducer};
use crate::catalog::Catalog;
use crate::config::Recipe;
use crate::installed::{Installation, Installed, Models, Profile};
use crate::keys::{BucketKey, ModelKey, ModuleKey};
use crate::segmentation::Segmentation;
use crate::{Lesson, State, Time};

const LESSONS_A_DELTA: usize = 4_096;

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
            reducer: Reducer { interval: None, modules: modules.collect() },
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
    pub fn warm(mut self, recipe: Recipe, segmentation: Segmentation, lessons: &[Lesson]) -> Installation {
        let Warming { key, version, now, slates, .. } = self;
        let model = Arc::new(Installed { version, since: now, slates, recipe, segmentation });
        let since = lessons.first().map_or(now, |lesson| lesson.time);
        self.reducer.modules.values_mut().for_each(|learner| learner.start_over(&model, since));
        let (models, mut delta): (Models, _) = (BTreeMap::from([(key, model.clone())]), Delta::default());
        for lessons in lessons.chunks(LESSONS_A_DELTA) {
            lessons.iter().for_each(|lesson| delta.add_lesson(lesson, Profile::of(&lesson.features, &models)));
            self.reducer.apply(&mut delta, lessons[lessons.len() - 1].time, &mut self.catalog);
        }
        self.reducer.apply(&mut delta, now, &mut self.catalog);
        let modules = self.reducer.modules.into_iter();
        let warmed = modules.flat_map(|(module, learner)| learner.models.into_iter().map(move |model| (module, model)));
        Installation { key, model, warmed: warmed.collect() }
    }
}
