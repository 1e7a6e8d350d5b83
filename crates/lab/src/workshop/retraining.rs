//! Trains a model on all but the latest of a site's traffic, and judges it on the rest.

use std::path::PathBuf;
use std::sync::Arc;

use masthead_engine::config::Training;
use masthead_engine::installed::Fitted;
use masthead_engine::trained::user_key;
use masthead_engine::{Lesson, Span, Time};
use masthead_tables::ReadOptions;
use serde::{Deserialize, Serialize};

use super::job::{FITTED_ON, WARMED_ON, check_size};
use super::{Error, History, Job, Made, Traffic, Wanted};
use crate::train::{self, Dataset, Kind, Rows, Settings, Tables};

/// With the bound on lessons, this bounds the memory and time of training, however many slots a slate has.
const MOST_ROWS: usize = 5_000_000;
/// The latest slate in so many is held out.
const HELD_OUT_ONE_IN: usize = 5;
/// With fewer, to train on or to judge by, a win would be luck.
const FEWEST_CLICKS: usize = 30;

/// How the policy did with a new model and with its rival, on traffic that neither was trained on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contest {
    pub from: Time,
    pub rows: usize,
    pub clicks: usize,
    pub log_loss: f64,
    pub rival: Rival,
    pub rival_log_loss: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rival {
    InService,
    /// The policy's own parts, which serve until there is a model.
    NoModel,
}

/// Why a site could not train and serve this, if it could not.
pub fn check_training(training: &Training) -> Result<(), String> {
    settings(training, 0).map(drop)
}

pub(super) fn only_a_baseline(kind: &str) -> String {
    format!("{kind} is a baseline for `masthead predict`, and cannot serve; the kinds that can are {}", serving_kinds())
}

fn serving_kinds() -> String {
    Kind::names(|kind| kind.serves_live)
}

fn settings(training: &Training, seed: u64) -> Result<Settings, String> {
    let Training { kind, rank, sweeps, prior, .. } = training;
    let unknown = |_| {
        let trained = serving_kinds();
        format!("there is no kind `{kind}`; segments are kmeans, tensor, tree or hierarchical, and models {trained}")
    };
    let kind: Kind = kind.parse().map_err(unknown)?;
    if !kind.serves_live {
        return Err(only_a_baseline(kind.name));
    }
    let prior = prior.as_deref().map(str::parse).transpose()?;
    let settings = Settings { rank: *rank, sweeps: *sweeps, prior, seed, ..Settings::new(kind) };
    settings.check().map(|()| settings).map_err(|reason| reason.trim_start_matches('-').into())
}

pub(super) fn retrain(job: &Job, training: &Training, history: &dyn History) -> Result<Made, Error> {
    let (site, settings) = (&job.site, settings(training, job.seed).map_err(Error::Training)?);
    let keep =
        |lesson: &Lesson| site.wants(lesson.module, lesson.bucket) && site.is_tracked(lesson.module, lesson.time);
    let wanted = Wanted { times: site.now() - FITTED_ON..=site.mature_until(), keep: &keep, items: true };
    let Traffic { lessons, items: mut known } = history.traffic(&wanted)?;
    known.add_catalog(site.catalog());
    let (lessons, end) = (within_limit(&lessons), site.mature_until());

    let in_service = job.in_service.as_ref().filter(|installed| installed.trained().is_some());
    // The winner is warmed on what was held out, and so misses none of it.
    let share = lessons.get(lessons.len() - lessons.len() / HELD_OUT_ONE_IN).map_or(end, |lesson| lesson.time);
    let unseen = in_service.and_then(|model| model.trained()?.until).map(|until| until + Span(1));
    let from = share.max(site.now() - WARMED_ON).max(unseen.filter(|&unseen| unseen <= site.now()).unwrap_or(share));
    let since = |time: Time| lessons.partition_point(|lesson| lesson.time < time);
    let (earlier, held_out) = lessons.split_at(since(from));
    let [taught, clicks] = [earlier, held_out].map(|lessons| lessons.iter().flat_map(Lesson::clicks).count());
    if taught.min(clicks) < FEWEST_CLICKS {
        return Ok(Made::Lacking(format!(
            "there are {taught} clicks to train on and {clicks} to judge by, and each takes {FEWEST_CLICKS}"
        )));
    }

    let mut rows = Rows::of_lessons(earlier, &known, site.catalog(), &job.config);
    let (users, options) = (training.users.clone(), ReadOptions::default());
    let tables = Tables { observations: PathBuf::new(), users, items: None, options };
    tables.join_by(&mut rows, &|id| history.user_key(id), &mut Vec::new(), &|_, _| {})?;
    let data = match Dataset::new(rows, &known.clone().into_vec()) {
        Err(train::Error::Data(lack)) => return Ok(Made::Lacking(lack)),
        data => data?,
    };
    let mut model = match train::train(&data, &settings, &|_, _| {}) {
        Err(train::Error::Data(lack)) => return Ok(Made::Lacking(lack)),
        model => model?,
    };
    model.rekey_users(user_key);
    check_size(train::FORMAT.wrap(&model).len() as u64).map_err(Error::Training)?;

    // The users' table plays no part from here on, as a model in service has only what each visit sends.
    let (fitted, recent) = (Arc::new(Fitted::Trained(model.into())), &lessons[since(from - WARMED_ON)..]);
    let mut site = site.clone();
    site.recall_items(recent, |item| known.0.get(&item));
    let log_loss = site.log_loss(Some(site.installed(job.recipe.clone(), fitted.clone())), recent, from);
    if !log_loss.is_finite() {
        return Err(Error::Training("the new model's predictions are not numbers".into()));
    }
    let contest = Contest {
        from,
        rows: held_out.iter().map(|lesson| lesson.showings.len()).sum(),
        clicks,
        log_loss,
        rival: if in_service.is_some() { Rival::InService } else { Rival::NoModel },
        rival_log_loss: site.log_loss(in_service.cloned(), recent, from),
    };
    Ok(if contest.rival_log_loss <= log_loss { Made::Lost(contest) } else { Made::New(fitted, Some(contest)) })
}

fn within_limit(lessons: &[Lesson]) -> &[Lesson] {
    let mut rows = 0;
    let last_left_out = lessons.iter().rposition(|lesson| {
        rows += lesson.showings.len();
        rows > MOST_ROWS
    });
    &lessons[last_left_out.map_or(0, |at| at + 1)..]
}

impl From<train::Error> for Error {
    fn from(error: train::Error) -> Error {
        Error::Training(error.to_string())
    }
}
