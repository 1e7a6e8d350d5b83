//! Keeps a site's fitted models up to date: reads, fits or trains each when it is due, and warms it on earlier traffic.
//!
//! A server runs this against its journal, and `simulate` and `evaluate` against a [`Deployment`]'s memory.

mod deployment;
mod history;
mod job;
mod retraining;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::SystemTime;

use masthead_engine::config::{Recipe, Training};
use masthead_engine::installed::Installed;
use masthead_engine::keys::ModelKey;
use masthead_engine::{Config, State, Time};

pub use self::deployment::Deployment;
pub use self::history::{History, Journal, MOST_LESSONS, Traffic, Wanted};
pub use self::job::{Job, Made, Rollback, warm};
pub use self::retraining::{Contest, Rival, check_training};

/// The first fit waits for this many slates, and each later one comes early if they have grown this many times over.
const FIRST_FIT: u64 = 2_000;
const GROWTH: u64 = 4;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] masthead_tables::Error),
    #[error(transparent)]
    Journal(#[from] masthead_store::Error),
    #[error("{0}")]
    Training(String),
}

#[derive(Debug)]
pub struct Workshop {
    seed: u64,
    /// What each model was last tried on, so that one which cannot be made is not tried again and again.
    tried: HashMap<ModelKey, Occasion>,
    /// Of the models' files that were there when it last looked.
    stamps: HashMap<PathBuf, (SystemTime, u64)>,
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

impl Workshop {
    /// Refuses now what would otherwise fail only when a model first falls due.
    pub fn new(config: &Config, seed: u64) -> Result<Workshop, Error> {
        for (_, recipe) in config.models_in_use() {
            let Recipe::Trained(training @ Training { users, .. }, _) = recipe else { continue };
            check_training(training).map_err(Error::Training)?;
            if let Some(path) = users {
                path.metadata().map_err(|cause| masthead_tables::Error::new(path, cause))?;
            }
        }
        Ok(Workshop { seed, tried: HashMap::new(), stamps: HashMap::new() })
    }

    /// Sees which of the models' files have changed. This may wait for the network, so it is apart from [`Workshop::due`].
    pub fn look_at_files(&mut self, config: &Config) {
        let files = config
            .models_in_use()
            .filter_map(|(_, recipe)| if let Recipe::File(path) = recipe { Some(path) } else { None });
        self.stamps = files.filter_map(|path| Some((path.clone(), crate::place::stamp(path).ok()?))).collect();
    }

    /// Those that are due, and those that someone has `asked` for. Each comes up once, whatever comes of it.
    pub fn due(&mut self, state: &State, asked: &[ModelKey]) -> Vec<Job> {
        self.jobs(state, asked, |_| true)
    }

    /// Those that are due and need no traffic, which a site should not start without.
    pub fn given(&mut self, state: &State) -> Vec<Job> {
        self.look_at_files(state.config());
        self.jobs(state, &[], |recipe| !recipe.is_fitted())
    }

    fn jobs(&mut self, state: &State, asked: &[ModelKey], pick: impl Fn(&Recipe) -> bool) -> Vec<Job> {
        let mut jobs = Vec::new();
        for (name, recipe) in state.config().models_in_use().filter(|(_, recipe)| pick(recipe)) {
            let (key, is_asked) = (ModelKey::of(name), asked.contains(&ModelKey::of(name)));
            let installed = state.models().get(&key).filter(|model| model.recipe == *recipe);
            let occasion = match recipe {
                Recipe::File(path) => Occasion::File(self.stamps.get(path).copied()),
                _ => Occasion::Traffic { time: state.now(), slates: state.slates() },
            };
            if is_asked || is_due(recipe, installed.map(|model| &**model), self.tried.get(&key), occasion) {
                self.tried.insert(key, occasion);
                let job = Job::new(state, name, self.seed);
                jobs.extend(job.map(|job| if is_asked { job.despite_rollback() } else { job }));
            }
        }
        jobs
    }
}

fn is_due(recipe: &Recipe, installed: Option<&Installed>, tried: Option<&Occasion>, now: Occasion) -> bool {
    let (every, time, slates) = match (recipe, now) {
        (Recipe::Fitted(_, every) | Recipe::Trained(_, every), Occasion::Traffic { time, slates }) => {
            (*every, time, slates)
        }
        (Recipe::File(_), _) => return tried != Some(&now),
        _ => return installed.is_none(),
    };
    let tried = if let Some(&Occasion::Traffic { time, slates }) = tried { Some((time, slates)) } else { None };
    // A rollback stands for a whole period, however fast the traffic grows.
    let is_held = installed.is_some_and(|model| model.restores.is_some() && time - model.since < every);
    let last = tried.max(installed.map(|model| (model.since, model.slates)));
    !is_held
        && last.map_or(slates >= FIRST_FIT, |(then, before)| {
            slates >= (GROWTH * before).max(FIRST_FIT) || (time - then >= every && slates >= before + FIRST_FIT)
        })
}
