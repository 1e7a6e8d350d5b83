//! An offline model of features, which each item corrects online: `logistic`, `gbdt`, `reduced-rank`, LinUCB and
//! their baselines. They differ in their [`Offset`] and their [`Directions`]. Nothing is learnt of a single user.

mod sketch;
mod untrained;

use masthead_models::link::logit;
use masthead_models::regression::{Basis, Bilinear, Corrected, Correction, Noise, Probe};
use masthead_models::trees::{Paired, Reach};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub(super) use self::untrained::hashed_row;
use super::{Entry, Evidence, Family, ItemWords, Link, Score, Sketch, Subject};
use crate::{Item, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Regression {
    pub link: Link,
    /// Of a user's row.
    pub user_width: usize,
    /// If there was no training, users' features are hashed into their columns.
    pub hashes_features: bool,
    /// With several modules, an item's row has a 1 in this column plus its module's number.
    pub first_module_column: Option<u32>,
    pub words: ItemWords,
    pub offset: Offset,
    pub directions: Directions,
    pub correction: Correction,
    /// Otherwise the correction only gives scores their variance.
    pub learns: bool,
    /// What training learnt of the items that may still be shown, in order of item and module.
    pub known: Vec<((u32, u32), Corrected)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Offset {
    Constant(f64),
    Bilinear(Bilinear),
    Trees(Paired),
}

/// What an item has slopes for, besides its bias.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Directions {
    /// The user's terms. If there are more than this many, they share slopes.
    Terms(usize),
    Projected(Basis),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegressionUser {
    row: Vec<Entry>,
    reach: Reach,
    direction: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegressionItem {
    offset: ItemOffset,
    corrected: Corrected,
}

/// The item's side of an [`Offset`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ItemOffset {
    slopes: Vec<f32>,
    reach: Reach,
}

impl Offset {
    pub fn user(&self, row: &[Entry]) -> Reach {
        if let Offset::Trees(trees) = self { trees.user(row) } else { Reach::new() }
    }

    pub fn item(&self, row: &[Entry]) -> ItemOffset {
        match self {
            Offset::Constant(_) => ItemOffset::default(),
            Offset::Bilinear(model) => ItemOffset { slopes: model.item(row), reach: Reach::new() },
            Offset::Trees(trees) => ItemOffset { slopes: Vec::new(), reach: trees.item(row) },
        }
    }

    /// `reach` is from [`Offset::user`].
    #[inline]
    pub fn score(&self, user: &[Entry], reach: &Reach, item: &ItemOffset, observation: &[Entry]) -> f64 {
        match self {
            Offset::Constant(score) => *score,
            Offset::Bilinear(model) => model.score(user, &item.slopes, observation),
            Offset::Trees(trees) => trees.score(reach, &item.reach, observation),
        }
    }
}

impl Directions {
    /// The greatest rank whose projection fits a sketch.
    pub const MOST_RANK: usize = 24;

    /// Of the terms, it has only those that fit a sketch: any other would learn from showings and never from clicks.
    pub fn of(&self, row: &[Entry]) -> Vec<Entry> {
        let mut direction = SmallVec::from([(0, 1.0)]);
        match self {
            Directions::Terms(width) => {
                let terms = sketch::fitting(row, sketch::BYTES).into_iter();
                direction.extend(terms.map(|(column, value)| (1 + column % *width as u32, value)));
                merge(&mut direction);
            }
            Directions::Projected(basis) => {
                direction.extend((1..).zip(basis.project(row).iter().map(|&each| each as f32)))
            }
        }
        direction.to_vec()
    }

    fn rank(&self) -> usize {
        if let Directions::Projected(basis) = self { basis.rank() } else { 0 }
    }
}

/// Sorts entries, and adds up those of one column.
fn merge(entries: &mut SmallVec<Entry, 64>) {
    entries.sort_by_key(|entry| entry.0);
    entries.dedup_by(|later, kept| {
        kept.1 += if later.0 == kept.0 { later.1 } else { 0.0 };
        later.0 == kept.0
    });
}

impl Regression {
    /// The item's features, its module and its words.
    fn item_row(&self, item: Subject<'_>, words: &Item) -> Vec<Entry> {
        let module = self.first_module_column.zip(item.module).map(|(first, module)| (first + module, 1.0));
        self.words.row(&item.row.iter().copied().chain(module).collect::<Vec<_>>(), words)
    }

    #[inline]
    fn offset(&self, user: &RegressionUser, item: &RegressionItem, observation: &[Entry]) -> f64 {
        self.offset.score(&user.row, &user.reach, &item.offset, observation)
    }

    /// LinUCB regresses the click rate itself, and not its log-odds.
    pub(crate) fn regresses_rates(&self) -> bool {
        self.link == Link::Clicks && self.correction.noise != Noise::Logistic
    }

    /// For a model that does, what gives the belief about each item's rate. It spares the way through log-odds and back.
    pub(crate) fn rates_for(&self, user: &RegressionUser) -> impl FnMut(&RegressionItem) -> Score {
        let mut probe = Probe::new(&user.direction);
        move |item| {
            let Score { mean, variance } = probe.along(item.corrected.best());
            Score { mean: above_zero(Score { mean: mean + self.offset(user, item, &[]), variance }), variance }
        }
    }
}

/// A line can pass below zero. This bends it to stay above, and keeps the order of rates.
#[inline]
fn above_zero(Score { mean, variance }: Score) -> f64 {
    ((mean + (mean * mean + variance / 4.0).sqrt()) / 2.0).clamp(1e-6, 0.99)
}

/// The belief about log-odds that has nearly the mean and variance of this belief about a rate.
fn as_log_odds(score @ Score { variance, .. }: Score) -> Score {
    let rate = above_zero(score);
    let variance = (variance / (rate * (1.0 - rate)).powi(2)).min(1e3).ln_1p();
    Score { mean: logit(rate) - (variance * (0.5 - rate)).max(-0.5).ln_1p(), variance }
}

impl Family for Regression {
    type User = RegressionUser;
    type Item = RegressionItem;

    fn link(&self) -> Link {
        self.link
    }

    fn user(&self, Subject { row, .. }: Subject<'_>) -> RegressionUser {
        RegressionUser { row: row.to_vec(), reach: self.offset.user(row), direction: self.directions.of(row) }
    }

    fn item(&self, item: Subject<'_>, words: &Item) -> RegressionItem {
        let place =
            item.known.zip(item.module).and_then(|key| self.known.binary_search_by_key(&key, |each| each.0).ok());
        let corrected = place.map_or_else(|| self.correction.new_item(), |at| self.known[at].1.clone());
        RegressionItem { offset: self.offset.item(&self.item_row(item, words)), corrected }
    }

    #[inline]
    fn score(&self, user: &RegressionUser, item: &RegressionItem, observation: &[Entry]) -> Score {
        let score = self.correction.score(&item.corrected, self.offset(user, item, observation), &user.direction);
        if self.regresses_rates() { as_log_odds(score) } else { score }
    }

    #[inline]
    fn mean(&self, user: &RegressionUser, item: &RegressionItem, observation: &[Entry]) -> f64 {
        if self.regresses_rates() {
            return self.score(user, item, observation).mean;
        }
        self.offset(user, item, observation) + item.corrected.best().mean_along(&user.direction)
    }

    fn learn(&self, user: &mut RegressionUser, item: &mut RegressionItem, observation: &[Entry], evidence: Evidence) {
        if self.learns && matches!(evidence, Evidence::Clicks(_)) == (self.link == Link::Clicks) {
            let offset = self.offset(user, item, observation);
            self.correction.learn(&mut item.corrected, offset, &user.direction, evidence);
        }
    }

    fn age_item(&self, item: &mut RegressionItem, span: Span) {
        if self.learns {
            self.correction.age(&mut item.corrected, span.as_seconds());
        }
    }

    /// The projection, if there is one, and then as much of the row as fits. What is left out only blurs the offset,
    /// on which the lesson of a rare click hardly depends.
    fn sketch(&self, user: &RegressionUser) -> Sketch {
        let mut bytes = Sketch::new();
        user.direction[1..][..self.directions.rank()].iter().for_each(|entry| bytes.extend(entry.1.to_le_bytes()));
        sketch::pack(&sketch::fitting(&user.row, sketch::BYTES - bytes.len()), &mut bytes);
        bytes
    }

    fn unsketch(&self, bytes: &[u8]) -> Option<RegressionUser> {
        let (projection, row) = bytes.split_at_checked(size_of::<f32>() * self.directions.rank())?;
        let row = sketch::unpack(row, self.user_width)?;
        let mut user = self.user(Subject { row: &row, ..Subject::default() });
        for (entry, bytes) in user.direction[1..].iter_mut().zip(projection.as_chunks().0) {
            entry.1 = Some(f32::from_le_bytes(*bytes)).filter(|value| value.is_finite())?;
        }
        Some(user)
    }

    fn user_size(user: &RegressionUser) -> usize {
        size_of_val(&*user.row) + size_of_val(&*user.reach) + size_of_val(&*user.direction)
    }

    fn item_size(item: &RegressionItem) -> usize {
        size_of_val(&*item.offset.slopes) + size_of_val(&*item.offset.reach) + item.corrected.size()
    }
}
