//! Trains models on observations, and predicts with them.
//!
//! [`Rows`] become a [`Dataset`], which [`train`] turns into a model and [`predict`] scores. The functions that end in
//! `_files` do the same from tables to a file.

mod dataset;
mod factors;
mod graph;
mod journal;
mod kind;
pub mod metrics;
mod neighbourhood;
pub mod parts;
mod popularity;
mod predict;
mod regression;
mod rows;
mod settings;
mod side_tables;
mod slots;

use std::path::{Path, PathBuf};

use masthead_engine::trained::{Fit, Link, Trained};
pub use masthead_models::factors::Prior;
use masthead_store::envelope::Format;
use masthead_tables::{Error as TableError, Progress, draft_beside, write_factors};
use serde::Serialize;

pub use self::dataset::{Dataset, Observation};
pub use self::journal::KnownItems;
pub use self::kind::Kind;
pub use self::predict::{Predicted, Predictions, predict, predict_files, predict_tables};
pub use self::rows::Rows;
pub use self::settings::Settings;
pub use self::side_tables::Tables;
use crate::model_file::{self, ModelWriter};
use crate::place::check_outputs;

/// Of the file that holds a [`Trained`].
pub const FORMAT: Format = Format { magic: *b"MASTMODL", version: 1 };

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Table(#[from] TableError),
    #[error(transparent)]
    Journal(#[from] crate::export::Error),
    #[error("{0}")]
    Settings(String),
    /// The observations do not suit.
    #[error("{0}")]
    Data(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Counted in bytes.
    Observations,
    /// Counted in thousandths.
    Journal,
    /// Counted in bytes.
    Users,
    /// Counted in steps of the kind's own.
    Fitting,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub kind: String,
    /// `ratings` or `clicks`.
    pub responses: &'static str,
    pub observations: usize,
    /// Those with ids.
    pub users: usize,
    pub items: usize,
    pub modules: usize,
    pub user_terms: usize,
    pub item_terms: usize,
    pub observation_terms: usize,
    pub serves_live: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity_variance: Option<f64>,
    pub warnings: Vec<String>,
}

/// Equal seeds give equal models on any number of threads.
pub fn train(data: &Dataset, settings: &Settings, progress: Progress<'_>) -> Result<Trained, Error> {
    settings.check().map_err(Error::Settings)?;
    let model = (settings.kind.train)(data, settings, progress)?;
    progress(1, 1);
    Ok(model)
}

/// `user_factors` is where to write a table of those too.
pub fn train_files(
    tables: &Tables,
    settings: &Settings,
    (out, user_factors): (&PathBuf, Option<&PathBuf>),
    progress: &(dyn Fn(Stage, u64, u64) + Sync),
) -> Result<Summary, Error> {
    check_outputs(tables.paths(), [out].into_iter().chain(user_factors)).map_err(Error::Settings)?;
    if let Some(path) = user_factors {
        settings.kind.check_takes("--user-factors").map_err(Error::Settings)?;
        draft_beside(path)?;
    }
    let writer = ModelWriter::create(out)?;
    let (model, summary) = train_tables(tables, settings, progress)?;
    writer.write(&FORMAT, &model)?;
    if let (Some(path), Fit::Factorisation(fit)) = (user_factors, &model.fit) {
        write_factors(path, fit.factors.rank(), model.user_ids.iter().map(String::as_str).zip(fit.factors.of_users()))?;
    }
    writer.finish()?;
    Ok(summary)
}

pub fn train_tables(
    tables: &Tables,
    settings: &Settings,
    progress: &(dyn Fn(Stage, u64, u64) + Sync),
) -> Result<(Trained, Summary), Error> {
    settings.check().map_err(Error::Settings)?;
    let mut warnings = Vec::new();
    let (rows, items) = tables.read(&mut warnings, progress)?;
    let gaps = rows.rows.iter().filter(|row| row.gap).count();
    warnings.extend((gaps > 0).then(|| format!("{gaps} observations from when tracking was broken were left out")));

    let data = Dataset::new(rows, &items).map_err(|error| error.in_file(&tables.observations))?;
    let model = train(&data, settings, &|done, total| progress(Stage::Fitting, done, total));
    let model = model.map_err(|error| error.in_file(&tables.observations))?;
    let summary = Summary::new(&data, &model, warnings);
    Ok((model, summary))
}

pub fn load(path: &Path) -> Result<Trained, TableError> {
    model_file::load(path, &FORMAT, "a trained model")
}

/// The file appears whole or not at all.
pub fn save(model: &Trained, path: &Path) -> Result<(), TableError> {
    model_file::save(model, path, &FORMAT)
}

impl Summary {
    fn new(data: &Dataset, model: &Trained, warnings: Vec<String>) -> Summary {
        Summary {
            kind: model.kind.clone(),
            responses: if data.link == Link::Clicks { "clicks" } else { "ratings" },
            observations: data.observations.len(),
            users: data.user_ids.len(),
            items: data.items.len(),
            modules: data.modules.len(),
            user_terms: data.user_features.width(),
            item_terms: data.item_features.width(),
            observation_terms: data.observation_features.width(),
            serves_live: model.serves_live,
            affinity_variance: if let Fit::Factorisation(fit) = &model.fit {
                fit.factors.affinity_variance()
            } else {
                None
            },
            warnings,
        }
    }
}

impl Error {
    fn in_file(self, path: &Path) -> Error {
        match self {
            Error::Data(cause) => TableError::new(path, cause).into(),
            other => other,
        }
    }
}
