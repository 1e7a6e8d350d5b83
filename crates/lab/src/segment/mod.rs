//! Fits a segmentation to tables of users, observations and items.

mod describe;
mod fit;
mod observed;
mod traffic;

use std::path::{Path, PathBuf};

use masthead_engine::Features;
pub use masthead_engine::segmentation::{Count, Method};
use masthead_engine::segmentation::{Segment, Segmentation};
use masthead_models::segments::selection::{LEAST_CLICKERS, by_clickers};
use masthead_store::envelope::Format;
use masthead_tables::{AssignmentWriter, Error as TableError, Interests, Progress, ReadOptions, Users, read_users};
use rayon::prelude::*;
use serde::Serialize;

pub use self::fit::Trial;
use self::fit::{Fitted, Inputs};
use self::observed::Observed;
pub use self::traffic::{by_traffic, by_values};
use crate::columns::Columns;
use crate::model_file::{self, ModelWriter};
use crate::place::check_outputs;

/// Of the file that holds a [`Segmentation`].
pub const FORMAT: Format = Format { magic: *b"MASTSGMT", version: 1 };
/// Of the users' terms, the commonest so many are used.
const MOST_TERMS: usize = 4_096;

#[derive(Clone, Debug)]
pub struct Settings {
    pub method: Method,
    pub users: PathBuf,
    pub observations: Option<PathBuf>,
    pub items: Option<PathBuf>,
    pub count: Count,
    /// The share of users that must have a term for it to be used.
    pub min_support: f64,
    /// Uses only the terms that are this many times as common among some item's clickers as among the average item's.
    pub min_clicker_ratio: Option<f64>,
    pub tables: ReadOptions,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Counted in bytes.
    Users,
    /// Counted in bytes.
    Observations,
    /// Counted in fits.
    Fitting,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub method: Method,
    pub users: usize,
    /// How many numbers, categories and members of sets were used.
    pub terms: usize,
    /// The sum of the users' squared distances from their segments' means, in the encoded terms.
    pub objective: f64,
    /// Largest first. A segment's number is its index.
    pub segments: Vec<Segment>,
    pub default_segment: usize,
    /// Empty unless the count was [`Count::Auto`].
    pub trials: Vec<Trial>,
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Table(#[from] TableError),
    #[error("{0}")]
    Settings(String),
}

/// Users, and the segment of each.
pub type Assignments = (Vec<String>, Vec<u16>);

/// Writes the model, and the assignments if asked.
pub fn segment_files(
    settings: &Settings,
    out: &PathBuf,
    assignments: Option<&PathBuf>,
    progress: &(dyn Fn(Stage, u64, u64) + Sync),
) -> Result<Summary, Error> {
    let inputs = [Some(&settings.users), settings.observations.as_ref(), settings.items.as_ref()];
    check_outputs(inputs.into_iter().flatten(), [out].into_iter().chain(assignments)).map_err(Error::Settings)?;
    let model_writer = ModelWriter::create(out)?;
    let assignment_writer = assignments.map(|path| AssignmentWriter::create(path)).transpose()?;
    let (segmentation, (ids, segments), summary) = segment(settings, progress)?;
    model_writer.write(&FORMAT, &segmentation)?;
    if let Some(mut writer) = assignment_writer {
        ids.iter().zip(segments).try_for_each(|(id, segment)| writer.write(id, segment))?;
        writer.finish()?;
    }
    model_writer.finish()?;
    Ok(summary)
}

/// Places users that the segmentation need not have been fitted on.
pub fn assign(
    segmentation: &Segmentation,
    users: &Path,
    options: &ReadOptions,
    progress: Progress<'_>,
) -> Result<Assignments, Error> {
    let Users { ids, features } = read_users(users, options, Interests::Latest, progress)?;
    let place = |index| {
        let mut own = Features::default();
        features.add_to(index, &mut own);
        segmentation.segment_of(&own) as u16
    };
    let segments = (0..ids.len()).into_par_iter().map(place).collect();
    Ok((ids, segments))
}

/// Equal seeds give equal results on any number of threads.
pub fn segment(
    settings: &Settings,
    progress: &(dyn Fn(Stage, u64, u64) + Sync),
) -> Result<(Segmentation, Assignments, Summary), Error> {
    settings.check()?;
    let mut warnings = Vec::new();

    let interests = if settings.need_observations().is_some() { Interests::First } else { Interests::Latest };
    let Users { ids, features } =
        read_users(&settings.users, &settings.tables, interests, &|done, total| progress(Stage::Users, done, total))?;
    if ids.is_empty() {
        return Err(TableError::new(&settings.users, "no row has a user's id").into());
    }
    let read = |path| Observed::read(path, settings, &ids, &mut warnings, progress);
    let observed = settings.observations.as_deref().filter(|_| settings.need_observations().is_some());
    let observed = observed.map(read).transpose()?;
    warnings.extend(settings.unused());
    let columns = select(Columns::of(features, settings.min_support, MOST_TERMS), observed.as_ref(), settings)?;

    let inputs =
        Inputs { method: settings.method, seed: settings.seed, users: &columns.rows, observed: observed.as_ref() };
    let (count, trials) = match settings.count {
        Count::UpTo(count) => (count, Vec::new()),
        Count::Auto => inputs.choose_count(&|done, total| progress(Stage::Fitting, done, total)),
    };
    let Fitted { rule, assignments } = inputs.fit(count);
    let (segments, objective) = describe::segments(&columns, &rule, &assignments);
    if segments.len() < count {
        let reason = if settings.method == Method::Tree { "the clicks support" } else { "these users make" };
        warnings.push(format!("{reason} only {} of the {count} segments", segments.len()));
    }

    let terms = columns.terms.len();
    let segmentation = Segmentation::new(columns.terms.into(), rule, segments.clone());
    let (method, default_segment) = (settings.method, segmentation.default_segment());
    let summary = Summary { method, users: ids.len(), terms, objective, segments, default_segment, trials, warnings };
    Ok((segmentation, (ids, assignments), summary))
}

/// Applies the selection by clickers, and refuses to go on with no terms.
fn select(columns: Columns, observed: Option<&Observed>, settings: &Settings) -> Result<Columns, TableError> {
    if columns.terms.is_empty() {
        let share = settings.min_support;
        let cause = format!("no feature has a value for a share of {share} of the users, as --min-support asks");
        return Err(TableError::new(&settings.users, cause));
    }
    let Some((ratio, observed)) = settings.min_clicker_ratio.zip(observed) else { return Ok(columns) };
    let kept = by_clickers(&columns.rows, &observed.responses, ratio);
    if kept.is_empty() {
        let cause = format!(
            "no feature reaches --min-clicker-ratio {ratio} among the items with {LEAST_CLICKERS} clickers or more"
        );
        return Err(TableError::new(&settings.users, cause));
    }
    Ok(columns.only(&kept))
}

impl Settings {
    /// What it is that needs observations, if anything does.
    fn need_observations(&self) -> Option<&'static str> {
        match self.method {
            Method::Tensor => Some("tensor segmentation"),
            Method::Tree => Some("a tree"),
            _ if self.count == Count::Auto => Some("--segments auto"),
            _ => self.min_clicker_ratio.map(|_| "--min-clicker-ratio"),
        }
    }

    fn unused(&self) -> impl Iterator<Item = String> {
        let observations = (self.observations.is_some() && self.need_observations().is_none()).then_some(
            "--observations was not read: this method uses it only with --segments auto or --min-clicker-ratio",
        );
        let items = (self.items.is_some() && self.method != Method::Tensor)
            .then_some("--items was not read: only tensor segmentation uses it");
        observations.into_iter().chain(items).map(String::from)
    }

    fn check(&self) -> Result<(), Error> {
        let refuse = |cause: String| Err(Error::Settings(cause));
        if let Some(needy) = self.need_observations().filter(|_| self.observations.is_none()) {
            return refuse(format!("{needy} learns from clicks, so it needs --observations"));
        }
        if !(0.0..=1.0).contains(&self.min_support) {
            return refuse("--min-support is a share from 0 to 1, such as 0.05 for 5% of users".into());
        }
        if self.min_clicker_ratio.is_some_and(|ratio| !(1.0..).contains(&ratio)) {
            return refuse("--min-clicker-ratio must be at least 1".into());
        }
        Ok(())
    }
}

pub fn load(path: &Path) -> Result<Segmentation, TableError> {
    model_file::load(path, &FORMAT, "a segmentation")
}
