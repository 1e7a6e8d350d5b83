//! Where each of a site's fitted models comes from: the `[models.NAME]` tables, and the presets.

use std::collections::BTreeMap;
use std::path::PathBuf;

use masthead_models::factors::GREATEST_RANK;
use serde::{Deserialize, Serialize};
use toml::{Spanned, Value};

use super::file::{Fault, within};
use crate::Span;
use crate::condition::Condition;
use crate::segmentation::{Count, MOST_SEGMENTS, Method, OTHERS, SegmentRule};

const REFIT_EVERY: Span = Span::days(7);
const RETRAIN_EVERY: Span = Span::days(1);

/// Says why a model cannot be trained as its table asks. The kinds are known where they are trained, and not here.
pub type CheckTraining<'a> = &'a dyn Fn(&Training) -> Result<(), String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Recipe {
    Rules(Vec<SegmentRule>),
    /// What `masthead segment` or `masthead train` wrote.
    File(PathBuf),
    /// Disjoint LinUCB, from nothing.
    LinUcb,
    /// Fitted to the site's own traffic: as that grows, and then once each span.
    Fitted(Fit, Span),
    /// Trained on the site's own traffic, as often. A new one serves only if it wins on the latest of that.
    Trained(Training, Span),
}

/// As `masthead train` takes them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Training {
    pub kind: String,
    pub rank: Option<usize>,
    pub sweeps: Option<usize>,
    pub prior: Option<String>,
    /// A table of the site's own ids, and features.
    pub users: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fit {
    /// A segment for each of a feature's commonest values.
    Values {
        feature: String,
        most: usize,
    },
    Segments(Segmenting),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segmenting {
    pub method: Method,
    pub count: Count,
    /// The share of users that must have a term for it to be used.
    pub min_support: f64,
    /// Uses only the terms that are this many times as common among some item's clickers as among the average item's.
    pub min_clicker_ratio: Option<f64>,
}

impl Recipe {
    pub fn is_fitted(&self) -> bool {
        matches!(self, Recipe::Fitted(..) | Recipe::Trained(..))
    }

    /// A model's file may move with its folder, and is still the same source.
    pub fn is_like(&self, other: &Recipe) -> bool {
        self == other || matches!((self, other), (Recipe::File(_), Recipe::File(_)))
    }

    /// Whether it makes a trained model, and not segments. A file may hold either.
    pub(super) fn is_trained(&self) -> Option<bool> {
        match self {
            Recipe::File(_) => None,
            Recipe::LinUcb | Recipe::Trained(..) => Some(true),
            Recipe::Rules(_) | Recipe::Fitted(..) => Some(false),
        }
    }
}

impl Segmenting {
    pub const MIN_SUPPORT: f64 = 0.001;

    fn preset(method: Method, segments: usize) -> Recipe {
        let (count, min_support) = (Count::UpTo(segments), Segmenting::MIN_SUPPORT);
        Recipe::Fitted(Fit::Segments(Segmenting { method, count, min_support, min_clicker_ratio: None }), REFIT_EVERY)
    }
}

/// The counts are those of Bian et al.
pub(super) fn presets() -> BTreeMap<String, Recipe> {
    let by_region = Fit::Values { feature: "region".into(), most: MOST_SEGMENTS };
    BTreeMap::from([
        ("age-gender".into(), Recipe::Rules(SegmentRule::age_and_gender())),
        ("linucb".into(), Recipe::LinUcb),
        ("region".into(), Recipe::Fitted(by_region, REFIT_EVERY)),
        ("kmeans".into(), Segmenting::preset(Method::Kmeans, 20)),
        ("tensor".into(), Segmenting::preset(Method::Tensor, 10)),
    ])
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ModelTable {
    file: Option<PathBuf>,
    rules: Option<Spanned<Vec<RuleTable>>>,
    feature: Option<String>,
    kind: Option<Spanned<String>>,
    segments: Option<Spanned<Value>>,
    min_support: Option<Spanned<f64>>,
    min_clicker_ratio: Option<Spanned<f64>>,
    rank: Option<Spanned<usize>>,
    sweeps: Option<Spanned<usize>>,
    prior: Option<Spanned<String>>,
    users: Option<Spanned<PathBuf>>,
    refit_every: Option<Spanned<Span>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleTable {
    name: Spanned<String>,
    when: BTreeMap<String, Spanned<Value>>,
}

impl ModelTable {
    pub fn resolve(mut self, name: &Spanned<String>, check: CheckTraining<'_>) -> Result<Recipe, Fault> {
        let recipe = match (self.file.take(), self.rules.take(), self.feature.take(), self.kind.take()) {
            (Some(path), None, None, None) => Recipe::File(path),
            (None, Some(rules), None, None) => Recipe::Rules(resolve_rules(rules)?),
            (None, None, Some(feature), None) => {
                let most = if let Some(Count::UpTo(most)) = self.count()? { most } else { MOST_SEGMENTS };
                Recipe::Fitted(Fit::Values { feature, most }, self.every(REFIT_EVERY)?)
            }
            (None, None, None, Some(kind)) => match kind.get_ref().parse() {
                Ok(method) => Recipe::Fitted(Fit::Segments(self.segmenting(method)?), self.every(REFIT_EVERY)?),
                Err(_) => Recipe::Trained(self.training(&kind, check)?, self.every(RETRAIN_EVERY)?),
            },
            _ => return Err(Fault::new(name.span(), "a model needs one of `kind`, `feature`, `rules` and `file`")),
        };
        let left = [
            (self.segments.map(|value| value.span()), "`segments` needs a `kind` of segments, or a `feature`"),
            (self.refit_every.map(|value| value.span()), "`refit_every` needs a `kind` or a `feature`"),
            (self.min_support.map(|value| value.span()), "`min_support` needs a `kind` of segments"),
            (self.min_clicker_ratio.map(|value| value.span()), "`min_clicker_ratio` needs a `kind` of segments"),
            (self.rank.map(|value| value.span()), "`rank` needs a `kind` of trained model"),
            (self.sweeps.map(|value| value.span()), "`sweeps` needs a `kind` of trained model"),
            (self.prior.map(|value| value.span()), "`prior` needs a `kind` of trained model"),
            (self.users.map(|value| value.span()), "`users` needs a `kind` of trained model"),
        ];
        Fault::first(left).map_or(Ok(recipe), Err)
    }

    fn segmenting(&mut self, method: Method) -> Result<Segmenting, Fault> {
        Ok(Segmenting {
            method,
            count: self.count()?.unwrap_or(Count::Auto),
            min_support: within(self.min_support.take(), "min_support", 0.0..=1.0)?.unwrap_or(Segmenting::MIN_SUPPORT),
            min_clicker_ratio: within(self.min_clicker_ratio.take(), "min_clicker_ratio", 1.0..=1_000.0)?,
        })
    }

    fn training(&mut self, kind: &Spanned<String>, check: CheckTraining<'_>) -> Result<Training, Fault> {
        let training = Training {
            kind: kind.get_ref().to_lowercase(),
            rank: within(self.rank.take(), "rank", 1..=GREATEST_RANK)?,
            sweeps: within(self.sweeps.take(), "sweeps", 1..=100_000)?,
            prior: self.prior.take().map(Spanned::into_inner),
            users: self.users.take().map(Spanned::into_inner),
        };
        check(&training).map(|()| training).map_err(|reason| Fault::new(kind.span(), reason))
    }

    fn every(&mut self, usual: Span) -> Result<Span, Fault> {
        let every = within(self.refit_every.take(), "refit_every", Span::minutes(5)..=Span::days(3_650))?;
        Ok(every.unwrap_or(usual))
    }

    fn count(&mut self) -> Result<Option<Count>, Fault> {
        let parse = |given: Spanned<Value>| {
            label(given.get_ref()).unwrap_or_default().parse().map_err(|reason| Fault::new(given.span(), reason))
        };
        self.segments.take().map(parse).transpose()
    }
}

fn resolve_rules(tables: Spanned<Vec<RuleTable>>) -> Result<Vec<SegmentRule>, Fault> {
    if !(1..MOST_SEGMENTS).contains(&tables.get_ref().len()) {
        return Err(Fault::new(tables.span(), format!("a model has from 1 to {} rules", MOST_SEGMENTS - 1)));
    }
    let mut rules = Vec::<SegmentRule>::new();
    for RuleTable { name, when } in tables.into_inner() {
        if name.get_ref() == OTHERS || rules.iter().any(|rule| rule.name == *name.get_ref()) {
            return Err(Fault::new(name.span(), format!("another segment is named `{name}`")));
        }
        let resolve = |(feature, value): (String, Spanned<Value>)| {
            let condition = Condition::parse(&serde_json::json!(value.get_ref()));
            Ok((feature, condition.ok_or_else(|| Fault::new(value.span(), Condition::SPELLING))?))
        };
        let conditions = when.into_iter().map(resolve).collect::<Result<_, Fault>>()?;
        rules.push(SegmentRule { name: name.into_inner(), conditions });
    }
    Ok(rules)
}

fn label(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => Some(value.to_string()),
        _ => None,
    }
}
