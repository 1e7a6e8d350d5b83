//! The making of one model, and its warming.

use std::path::Path;
use std::sync::Arc;

use masthead_engine::config::{Fit, Recipe};
use masthead_engine::installed::{Fitted, Installation, Installed};
use masthead_engine::keys::ModelKey;
use masthead_engine::learn::Warming;
use masthead_engine::segmentation::Segmentation;
use masthead_engine::trained::Trained;
use masthead_engine::{Config, Lesson, Span, State, limits};
use masthead_tables::Error as TableError;
use serde::{Deserialize, Serialize};

use super::{Contest, Error, History, Wanted, retraining};
use crate::{segment, train};

pub(super) const FITTED_ON: Span = Span::days(14);
pub(super) const WARMED_ON: Span = Span::days(1);

/// It holds a copy of what it needs, so the site goes on meanwhile.
#[derive(Debug)]
pub struct Job {
    pub name: String,
    pub recipe: Recipe,
    pub(super) config: Arc<Config>,
    pub(super) in_service: Option<Arc<Installed>>,
    /// What a rollback took out of service.
    withdrawn: Option<Arc<Installed>>,
    pub(super) site: Warming,
    pub seed: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Made {
    /// It is to serve, once it has been warmed.
    New(Arc<Fitted>, Option<Contest>),
    Lost(Contest),
    /// It is no different from the one in service.
    Unchanged,
    /// It is no different from the one that was rolled back.
    Withdrawn,
    /// What the traffic lacks for a model to be fitted or judged.
    Lacking(String),
}

/// The return of the version before the one in service.
#[derive(Debug)]
pub struct Rollback {
    recipe: Recipe,
    earlier: Arc<Installed>,
    site: Warming,
}

impl Job {
    /// None if the site has no such model in use.
    pub fn new(state: &State, name: &str, seed: u64) -> Option<Job> {
        let (key, (_, recipe)) = (ModelKey::of(name), state.config().models_in_use().find(|(own, _)| *own == name)?);
        let in_service = state.models().get(&key).cloned();
        let is_restored =
            in_service.as_ref().is_some_and(|model| model.restores.is_some() && model.recipe.is_like(recipe));
        Some(Job {
            name: name.into(),
            recipe: recipe.clone(),
            config: state.config().clone(),
            in_service,
            withdrawn: state.replaced_models().get(&key).filter(|_| is_restored).cloned(),
            site: Warming::new(state, key),
            seed,
        })
    }

    pub(super) fn despite_rollback(self) -> Job {
        Job { withdrawn: None, ..self }
    }

    /// The version that the model will have, unless another takes it first.
    pub fn version(&self) -> u32 {
        self.site.version()
    }

    pub fn make(&self, history: &dyn History) -> Result<Made, Error> {
        let Job { site, seed, .. } = self;
        let lessons = || {
            let keep = |lesson: &Lesson| site.is_tracked(lesson.module, lesson.time);
            let wanted = Wanted { times: site.now() - FITTED_ON..=site.now(), keep: &keep, items: false };
            history.traffic(&wanted).map(|traffic| traffic.lessons)
        };
        let fitted = match &self.recipe {
            Recipe::Trained(training, _) => return retraining::retrain(self, training, history),
            Recipe::Rules(rules) => Some(Fitted::Segments(Segmentation::by_rules(rules.clone()))),
            Recipe::LinUcb => Some(Fitted::Trained(Trained::untrained_linucb().into())),
            Recipe::File(path) => Some(load(path, self.config.is_trained(ModelKey::of(&self.name)), history)?),
            Recipe::Fitted(Fit::Values { feature, most }, _) => {
                segment::by_values(&lessons()?, feature, *most).map(Fitted::Segments)
            }
            Recipe::Fitted(Fit::Segments(segmenting), _) => {
                segment::by_traffic(&lessons()?, segmenting, site, *seed).map(Fitted::Segments)
            }
        };
        let is = |model: &Installed, fitted: &Fitted| model.recipe.is_like(&self.recipe) && *model.fitted == *fitted;
        Ok(match fitted {
            None => Made::Lacking("the traffic has no features, or no clicks, to fit segments on".into()),
            Some(fitted) if self.in_service.iter().any(|model| is(model, &fitted)) => Made::Unchanged,
            Some(fitted) if self.withdrawn.iter().any(|model| *model.fitted == fitted) => Made::Withdrawn,
            Some(fitted) => Made::New(fitted.into(), None),
        })
    }

    /// Makes the model and warms it, for a site that stands still meanwhile. None if there is nothing to swap in.
    pub fn run(self, history: &dyn History) -> Result<Option<Installation>, Error> {
        let Made::New(fitted, _) = self.make(history)? else { return Ok(None) };
        warm(self.site, self.recipe, fitted, history).map(Some)
    }
}

impl Rollback {
    /// The version that would return, or why none can.
    pub fn target<'s>(state: &'s State, name: &str) -> Result<&'s Arc<Installed>, &'static str> {
        let (key, config) = (ModelKey::of(name), state.config());
        if matches!(config.models.get(name), Some(Recipe::Rules(_) | Recipe::LinUcb)) {
            return Err("comes from the config alone");
        }
        if state.models().get(&key).is_some_and(|model| model.restores.is_some()) {
            return Err("has been rolled back already, and only one earlier version is kept");
        }
        let earlier = state.replaced_models().get(&key);
        earlier.filter(|model| model.trained().is_some() == config.is_trained(key)).ok_or("has no earlier version")
    }

    pub fn new(state: &State, name: &str) -> Result<Rollback, &'static str> {
        let earlier = Rollback::target(state, name)?.clone();
        let site = Warming::new(state, ModelKey::of(name)).restoring(earlier.version);
        Ok(Rollback { recipe: state.config().models[name].clone(), earlier, site })
    }

    pub fn run(self, history: &dyn History) -> Result<Installation, Error> {
        warm(self.site, self.recipe, self.earlier.fitted.clone(), history)
    }
}

/// Teaches a new model from the latest traffic.
pub fn warm(site: Warming, recipe: Recipe, fitted: Arc<Fitted>, history: &dyn History) -> Result<Installation, Error> {
    let keep =
        |lesson: &Lesson| site.wants(lesson.module, lesson.bucket) && site.is_tracked(lesson.module, lesson.time);
    let traffic = history.traffic(&Wanted { times: site.now() - WARMED_ON..=site.now(), keep: &keep, items: false })?;
    Ok(site.warm(recipe, fitted, &traffic.lessons))
}

pub(super) fn check_size(bytes: u64) -> Result<(), String> {
    match bytes.div_ceil(1_000_000) {
        ..=limits::MODEL_MEGABYTES => Ok(()),
        megabytes => Err(format!(
            "the model takes {megabytes} MB, and the limit for one that serves is {} MB; train it with a lower rank, \
             or on fewer users",
            limits::MODEL_MEGABYTES
        )),
    }
}

fn load(path: &Path, is_trained: bool, history: &dyn History) -> Result<Fitted, TableError> {
    let refuse = |cause: &str| TableError::new(path, cause);
    check_size(crate::place::stamp(path)?.1).map_err(|cause| refuse(&cause))?;
    if !is_trained {
        let mistaken = || refuse("this is a trained model, and a policy takes it as `trained`, not as `segments`");
        let segments = segment::load(path).map_err(|error| train::load(path).map_or(error, |_| mistaken()));
        return segments.map(Fitted::Segments);
    }
    let mistaken = || refuse("this is a segmentation, and a policy takes it as `segments`, not as `trained`");
    let mut model = train::load(path).map_err(|error| segment::load(path).map_or(error, |_| mistaken()))?;
    if !model.serves_live {
        return Err(refuse(&retraining::only_a_baseline(&model.kind)));
    }
    // This also keeps raw ids out of the journal.
    model.rekey_users(|id| history.user_key(id));
    Ok(Fitted::Trained(model.into()))
}
