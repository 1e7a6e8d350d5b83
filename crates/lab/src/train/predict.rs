//! Predicts rows in order of time, learning from them as the server would if asked to.

use std::path::PathBuf;

use foldhash::HashMap;
use masthead_engine::segmentation::Encoder;
use masthead_engine::trained::{Encoders, Evidence, Fit, ItemBelief, Link, Score, Trained, UserBelief};
use masthead_engine::{Features, Item, Span, Time};
use masthead_models::Tally;
use masthead_tables::{ObservationReader, Purpose};
use rayon::prelude::*;

use super::factors::FACTOR_ONLY;
use super::rows::{Numbered, Row, Rows};
use super::{Error, Stage, Tables, load};
use crate::place::check_outputs;

/// Each makes its own beliefs about items, so there are few.
const RUNS: usize = 16;

/// One row's prediction, beside what happened.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Predicted {
    pub time: Time,
    /// Numbered from 0, or `None` for an anonymous row.
    pub user: Option<u32>,
    /// The rating, or the chance of a click in the row's slot.
    pub prediction: f64,
    /// The rating, or the share of `weight` that was clicked. `None` if it is missing or tracking was broken.
    pub response: Option<f64>,
    pub weight: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Predictions {
    pub link: Link,
    /// In the order in which the rows were given.
    pub rows: Vec<Predicted>,
    pub has_times: bool,
    pub warnings: Vec<String>,
}

/// With `learn_every`, the rows of each such interval are predicted and then learnt from; a span of 0 does so row by row.
pub fn predict(model: &Trained, rows: &Rows, items: &[Item], learn_every: Option<Span>) -> Result<Predictions, Error> {
    let link = model.link();
    if learn_every.is_some_and(|span| span > Span(0)) && !rows.has_times && !rows.is_empty() {
        return Err(Error::Data("--learn-every needs a time column, unless it is 0s".into()));
    }
    let is_no_click = |row: &&Row| link == Link::Clicks && (row.response < 0.0 || row.response > 1.0);
    if let Some(row) = rows.rows.iter().find(is_no_click) {
        return Err(Error::Data(format!(
            "the model predicts clicks, and the response {} is not from 0 to 1",
            row.response
        )));
    }
    let mut users = Numbered::default();
    let numbered = rows.visitors.entries.iter().map(|((key, _), _)| key.map(|key| users.number(key, || ())));
    let (user_of, described): (Vec<_>, _) = (numbered.collect(), rows.described_items(items));
    let beliefs = || Beliefs::new(model, rows, (&user_of, &described), learn_every.is_some());
    let (mut order, mut predictions) = (rows.in_time_order(), vec![0.0; rows.len()]);
    if let Some(span) = learn_every {
        let (mut beliefs, interval) = (beliefs(), |index: &u32| rows.rows[*index as usize].time.floor(span));
        for batch in order.chunk_by(|one, other| span != Span(0) && interval(one) == interval(other)) {
            batch.iter().for_each(|&index| predictions[index as usize] = beliefs.predict(index as usize));
            batch.iter().for_each(|&index| beliefs.learn(index as usize));
        }
    } else {
        // With nothing learnt, users have no bearing on each other, and each is needed only for their own rows.
        let user = |index: &u32| user_of[rows.rows[*index as usize].visitor as usize].ok_or(*index);
        order.par_sort_by_cached_key(user);
        let of_user = |beliefs: &mut Beliefs<'_>, own: &[u32]| {
            beliefs.users.clear();
            Vec::from_iter(own.iter().map(|&index| beliefs.predict(index as usize)))
        };
        let users = Vec::from_iter(order.chunk_by(|one, other| user(one) == user(other)));
        let runs = users.par_iter().copied().with_min_len(users.len() / RUNS + 1);
        let made: Vec<f64> = runs.map_init(beliefs, of_user).flatten_iter().collect();
        order.iter().zip(made).for_each(|(&index, prediction)| predictions[index as usize] = prediction);
    }
    let predicted = |(row, prediction): (&Row, f64)| Predicted {
        time: row.time,
        user: user_of[row.visitor as usize],
        prediction,
        response: row.is_evidence().then_some(row.response.into()),
        weight: row.weight.into(),
    };
    let predicted = rows.rows.iter().zip(predictions).map(predicted).collect();
    Ok(Predictions { link, rows: predicted, has_times: rows.has_times, warnings: Vec::new() })
}

/// Writes the observations to `out` with a `prediction` column.
pub fn predict_files(
    model: &PathBuf,
    tables: &Tables,
    learn_every: Option<Span>,
    out: &PathBuf,
    progress: &(dyn Fn(Stage, u64, u64) + Sync),
) -> Result<Predictions, Error> {
    check_outputs(tables.paths().chain([model]), [out]).map_err(Error::Settings)?;
    let (model, reader) = (load(model)?, open(tables)?);
    let writer = reader.predictions_to(out)?;
    let predictions = predict_from(&reader, &model, tables, learn_every, progress)?;
    writer.write(predictions.rows.iter().map(|row| row.prediction))?;
    Ok(predictions)
}

pub fn predict_tables(
    model: &Trained,
    tables: &Tables,
    learn_every: Option<Span>,
    progress: &(dyn Fn(Stage, u64, u64) + Sync),
) -> Result<Predictions, Error> {
    predict_from(&open(tables)?, model, tables, learn_every, progress)
}

fn open(tables: &Tables) -> Result<ObservationReader, Error> {
    if super::journal::is_data_folder(&tables.observations) {
        let cause = "this is a server's data folder; `masthead export` writes its rows as a table to predict";
        return Err(Error::Data(cause.into()).in_file(&tables.observations));
    }
    Ok(ObservationReader::open(&tables.observations, &tables.observation_options(), Purpose::Predict)?)
}

fn predict_from(
    reader: &ObservationReader,
    model: &Trained,
    tables: &Tables,
    learn_every: Option<Span>,
    progress: &(dyn Fn(Stage, u64, u64) + Sync),
) -> Result<Predictions, Error> {
    let (mut rows, mut warnings) = (
        Rows::read_for(&model.encoders, reader, &|done, total| progress(Stage::Observations, done, total))?,
        Vec::new(),
    );
    let items = tables.join(&mut rows, &mut warnings, &|done, total| progress(Stage::Users, done, total))?;
    warnings.extend(missing_features(model, &rows, &items));
    let predictions =
        predict(model, &rows, &items, learn_every).map_err(|error| error.in_file(&tables.observations))?;
    Ok(Predictions { warnings, ..predictions })
}

/// A warning for each kind of feature that the model was trained with, and that no row has.
fn missing_features(model: &Trained, rows: &Rows, items: &[Item]) -> impl Iterator<Item = String> {
    fn lacks<'f>(encoder: &Encoder, mut given: impl Iterator<Item = &'f Features>) -> bool {
        !encoder.is_blank() && !given.any(|features| features.iter().any(|(name, _)| encoder.knows(name)))
    }
    let Encoders { user, item, observation } = &model.encoders;
    let missing = [
        (lacks(user, rows.visitors.entries.iter().map(|(_, visitor)| &visitor.features)), "users; give --users"),
        (lacks(item, items.iter().map(|item| &item.features)), "items; give --items"),
        (lacks(observation, rows.features.iter()), "observations; give the same columns"),
    ];
    let is_used = !matches!(model.fit, Fit::Popularity(_)) && model.kind != FACTOR_ONLY.name && !rows.is_empty();
    (missing.into_iter().filter(move |(is_missing, _)| is_used && *is_missing))
        .map(|(_, whose)| format!("these rows lack the features that the model was trained with for {whose}"))
}

/// The beliefs about the users and items met so far, each in a module and as of a time.
struct Beliefs<'a> {
    model: &'a Trained,
    rows: &'a Rows,
    described: &'a [Item],
    user_of: &'a [Option<u32>],
    ages: bool,
    users: HashMap<(u32, u32), (UserBelief, Time)>,
    items: HashMap<(u32, u32), (ItemBelief, Time)>,
}

impl<'a> Beliefs<'a> {
    fn new(
        model: &'a Trained,
        rows: &'a Rows,
        (user_of, described): (&'a [Option<u32>], &'a [Item]),
        learns: bool,
    ) -> Beliefs<'a> {
        let users = HashMap::default();
        Beliefs { model, rows, described, user_of, ages: learns && rows.has_times, users, items: HashMap::default() }
    }

    fn predict(&mut self, index: usize) -> f64 {
        let model = self.model;
        if model.link() == Link::Clicks {
            let rate = self.with(index, |user, item, features| model.response(model.score(user, item, features)));
            return (rate * self.slot_weight(index)).min(1.0);
        }
        // A rating's mean does not depend on its variance, which is most of the work.
        let mean = self.with(index, |user, item, features| model.mean(user, item, features));
        model.response(Score { mean, variance: 0.0 })
    }

    fn learn(&mut self, index: usize) {
        let (model, row) = (self.model, self.rows.rows[index]);
        let (value, weight) = (f64::from(row.response), f64::from(row.weight));
        let evidence = match model.link() {
            Link::Ratings { .. } => Evidence::Rating { value, weight },
            Link::Clicks => {
                Evidence::Clicks(Tally { clicks: value * weight, exposure: weight * self.slot_weight(index) })
            }
        };
        if row.is_evidence() {
            self.with(index, |user, item, features| model.learn(user, item, features, evidence));
        }
    }

    fn slot_weight(&self, index: usize) -> f64 {
        let row = &self.rows.rows[index];
        self.model.slot_weight(&self.rows.modules.entries[row.module as usize].1, row.slot)
    }

    /// Hands `work` a row's beliefs, as of its time, and its encoded features.
    fn with<T>(&mut self, index: usize, work: impl FnOnce(&mut UserBelief, &mut ItemBelief, &[(u32, f32)]) -> T) -> T {
        let (model, row) = (self.model, &self.rows.rows[index]);
        let module = &self.rows.modules.entries[row.module as usize].1;
        let ((key, _), visitor) = &self.rows.visitors.entries[row.visitor as usize];
        let start = model.until.unwrap_or(row.time);
        let elapsed =
            |since: &mut Time| (self.ages && row.time > *since).then(|| row.time - std::mem::replace(since, row.time));

        let (mut passing, place) = (None, self.user_of[row.visitor as usize].map(|user| (user, row.module)));
        let (user, since) = match place.filter(|place| self.users.contains_key(place)) {
            Some(place) => self.users.get_mut(&place).expect("it was just found"),
            None => match (model.user(*key, &visitor.features, module), place) {
                (user, Some(place)) if user.is_learnt() => self.users.entry(place).or_insert((user, start)),
                (user, _) => passing.insert((user, start)),
            },
        };
        elapsed(since).into_iter().for_each(|span| model.age_user(user, span));

        let fresh = || (model.item(&self.described[row.item as usize], module), start);
        let (item, since) = self.items.entry((row.item, row.module)).or_insert_with(fresh);
        elapsed(since).into_iter().for_each(|span| model.age_item(item, span));

        let features = self.rows.features.get(index).map(|features| model.encoders.observation.encode(features));
        work(user, item, features.as_deref().unwrap_or_default())
    }
}
