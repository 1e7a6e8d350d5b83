//! Keeps a site's fitted models up to date: reads or fits each when it is due, and warms it on earlier traffic.
//!
//! A server runs this against its journal, and `simulate` and `evaluate` against a [`Deployment`]'s memory.

mod deployment;
mod history;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use masthead_engine::config::{Fit, Recipe};
use masthead_engine::installed::{Fitted, Installation, Installed};
use masthead_engine::keys::ModelKey;
use masthead_engine::learn::Warming;
use masthead_engine::segmentation::Segmentation;
use masthead_engine::trained::Trained;
use masthead_engine::{Lesson, Span, State, Time};

pub use self::deployment::Deployment;
pub use self::history::{History, Journal, MOST_LESSONS, Wanted};
use crate::{segment, train};

/// The first fit waits for this many slates, and each later one comes early if they have grown this many times over.
const FIRST_FIT: u64 = 2_000;
const GROWTH: u64 = 4;
const FITTED_ON: Span = Span::days(14);
const WARMED_ON: Span = Span::days(1);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] masthead_tables::Error),
    #[error(transparent)]
    Journal(#[from] masthead_store::Error),
}

#[derive(Debug)]
pub struct Workshop {
    seed: u64,
    /// What each model was last tried on, so that one which cannot be made is not tried again and again.
    tried: HashMap<ModelKey, Occasion>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Occasion {
    Traffic {
        time: Time,
        slates: u64,
    },
    /// When it was changed and its length, if it is there.
    File(Option<(SystemTime, u64)>),
}

/// The making of one model. It holds a copy of what it needs, so the site goes on meanwhile.
#[derive(Debug)]
pub struct Job {
    pub name: String,
    recipe: Recipe,
    is_trained: bool,
    installed: Option<Arc<Installed>>,
    warming: Warming,
    seed: u64,
}

impl Workshop {
    pub fn new(seed: u64) -> Workshop {
        Workshop { seed, tried: HashMap::new() }
    }

    /// Each comes up once, whatever comes of it.
    pub fn due(&mut self, state: &State) -> Vec<Job> {
        self.jobs(state, |_| true)
    }

    /// Those that are due and need no traffic, which a site should not start without.
    pub fn given(&mut self, state: &State) -> Vec<Job> {
        self.jobs(state, |recipe| !recipe.is_fitted())
    }

    fn jobs(&mut self, state: &State, pick: impl Fn(&Recipe) -> bool) -> Vec<Job> {
        let mut jobs = Vec::new();
        for (name, recipe) in state.config().models_in_use().filter(|(_, recipe)| pick(recipe)) {
            let key = ModelKey::of(name);
            let installed = state.models().get(&key).filter(|model| model.recipe == *recipe).cloned();
            if self.is_due(key, recipe, installed.as_deref(), state) {
                let (warming, seed) = (Warming::new(state, key), self.seed);
                jobs.push(Job {
                    name: name.into(),
                    recipe: recipe.clone(),
                    is_trained: state.config().is_trained(key),
                    installed,
                    warming,
                    seed,
                });
            }
        }
        jobs
    }

    fn is_due(&mut self, key: ModelKey, recipe: &Recipe, installed: Option<&Installed>, state: &State) -> bool {
        let every = match recipe {
            Recipe::Rules(_) | Recipe::LinUcb => return installed.is_none(),
            Recipe::File(path) => {
                let file = Occasion::File(stamp(path));
                return self.tried.insert(key, file) != Some(file);
            }
            Recipe::Fitted(_, every) => *every,
        };
        let (time, slates) = (state.now(), state.slates());
        let last = match self.tried.get(&key) {
            Some(&Occasion::Traffic { time, slates }) => Some((time, slates)),
            _ => installed.map(|model| (model.since, model.slates)),
        };
        let is_due = last.map_or(slates >= FIRST_FIT, |(then, before)| {
            slates >= GROWTH * before || (time - then >= every && slates >= before + FIRST_FIT)
        });
        self.tried.extend(is_due.then_some((key, Occasion::Traffic { time, slates })));
        is_due
    }
}

impl Job {
    /// None if the model is no different from the one in service, or if the traffic has nothing to fit one on.
    pub fn run(self, history: &dyn History) -> Result<Option<Installation>, Error> {
        let Job { recipe, is_trained, installed, warming, seed, .. } = self;
        let lessons = |span: Span, keep: &dyn Fn(&Lesson) -> bool| {
            let keep = |lesson: &Lesson| keep(lesson) && warming.is_tracked(lesson.module, lesson.time);
            history.lessons(&Wanted { times: warming.now() - span..=warming.now(), keep: &keep })
        };
        let fitted = match &recipe {
            Recipe::Rules(rules) => Some(Fitted::Segments(Segmentation::by_rules(rules.clone()))),
            Recipe::LinUcb => Some(Fitted::Trained(Trained::untrained_linucb().into())),
            Recipe::File(path) if is_trained => Some(Fitted::Trained(train::load(path)?.into())),
            Recipe::File(path) => Some(Fitted::Segments(segment::load(path)?)),
            Recipe::Fitted(Fit::Values { feature, most }, _) => {
                segment::by_values(&lessons(FITTED_ON, &|_| true)?, feature, *most).map(Fitted::Segments)
            }
            Recipe::Fitted(Fit::Segments(segmenting), _) => {
                segment::by_traffic(&lessons(FITTED_ON, &|_| true)?, segmenting, &warming, seed).map(Fitted::Segments)
            }
        };
        let Some(fitted) = fitted.filter(|new| installed.is_none_or(|model| *model.fitted != *new)) else {
            return Ok(None);
        };
        // What a model was trained on must not teach it twice.
        let known_until = if let Fitted::Trained(trained) = &fitted { trained.until } else { None };
        let is_wanted =
            |lesson: &Lesson| Some(lesson.time) > known_until && warming.wants(lesson.module, lesson.bucket);
        let lessons = lessons(WARMED_ON, &is_wanted)?;
        Ok(Some(warming.warm(recipe, fitted.into(), &lessons)))
    }
}

fn stamp(path: &Path) -> Option<(SystemTime, u64)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
