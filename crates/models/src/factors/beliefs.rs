//! A fitted factor model: how it scores, and how it goes on learning one observation at a time.

use serde::{Deserialize, Serialize};

use super::habits::{Mood, SITTING};
use super::population::{Description, Population, quantised};
use crate::gaussian::{Gaussian, MOST_DIMENSIONS, dot};
use crate::link::{Evidence, Link, Score, Step};
use crate::sparse::Entry;
use crate::topics::Topics;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Factors {
    pub(super) link: Link,
    /// A score is `base + unit ×` that of the vectors.
    pub(super) base: f64,
    pub(super) unit: f64,
    pub(super) users: Population,
    pub(super) items: Population,
    /// Each module's bias and its scales for the factors, and then those of a module that is new.
    pub(super) modules: Vec<f32>,
    /// The coefficients of an observation's features.
    pub(super) observation: Vec<f32>,
    /// The mean square of what each coordinate of a user is multiplied by.
    pub(super) typical_squares: Vec<f32>,
    /// What a stranger adds to each known item, and then to a new one. Empty for clicks.
    pub(super) audience: Vec<f32>,
    pub(super) mood: Option<Mood>,
    pub(super) topics: Option<Topics>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserFactors {
    /// The bias, the factors, and the mood if there is one.
    vector: Gaussian,
    /// Stands in for the covariance of a sketch: the variance that it gave a typical item's score.
    doubt: f32,
    labels: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemFactors {
    /// The bias and the factors, with the module's bias added and its scales applied.
    vector: Gaussian,
    module: Option<u32>,
    audience: f32,
    labels: Vec<Entry>,
}

impl Factors {
    pub fn link(&self) -> Link {
        self.link
    }

    pub fn rank(&self) -> usize {
        self.users.width - 1
    }

    pub fn topics(&self) -> Option<&Topics> {
        self.topics.as_ref()
    }

    /// The variance that factors give the score of a new user and a new item, beyond what their features explain. Unlike
    /// either side's own variances, it is the same however the factors are turned or scaled.
    pub fn affinity_variance(&self) -> Option<f64> {
        let item = self.item(Description { module: Some(0), ..Description::default() }, &[]).vector;
        let (users, width) = (&self.users.covariance, self.users.width);
        let cells = (1..width).flat_map(|down| (1..width).map(move |across| down * width + across));
        let trace = || cells.map(|cell| f64::from(users[cell] * item.covariance[cell])).sum::<f64>();
        (self.topics.is_none() && !users.is_empty()).then(|| self.unit * self.unit * trace())
    }

    /// The bias and then the factors of each user in training, in the units of a score.
    pub fn of_users(&self) -> impl Iterator<Item = Vec<f64>> {
        let scaled = |own: &[f32]| own.iter().map(|&value| self.unit * f64::from(value)).collect();
        self.users.means.chunks_exact(self.users.width).map(scaled)
    }

    /// Whether [`Factors::item`] would pass over this item's features and words.
    pub fn knows_item(&self, known: Option<u32>) -> bool {
        known.is_some_and(|id| (id as usize) < self.items.idle.len())
    }

    pub fn user(&self, who: Description<'_>) -> UserFactors {
        let mut vector = self.users.belief(who);
        if let Some(mood) = self.mood.filter(|_| !vector.is_frozen()) {
            vector.push(mood.variance);
        }
        UserFactors { vector, doubt: 0.0, labels: self.users.labels(who.known) }
    }

    /// `document` has the numbers of the item's words in the corpus, for a model of topics.
    pub fn item(&self, what: Description<'_>, document: &[u32]) -> ItemFactors {
        let (mut vector, is_known) = (self.items.belief(what), self.knows_item(what.known));
        if let Some(topics) = self.topics.as_ref().filter(|_| !is_known) {
            vector.mean[1..].copy_from_slice(&topics.shares(document));
        }
        let module = self.module(what.module);
        vector.mean[0] += module[0];
        (1..module.len()).for_each(|at| vector.scale(at, module[at]));
        let own = what.known.filter(|_| is_known).and_then(|id| self.audience.get(id as usize));
        let audience = own.or(self.audience.last()).copied().unwrap_or(0.0);
        ItemFactors { vector, module: what.module, audience, labels: self.items.labels(what.known) }
    }

    #[inline]
    pub fn mean(&self, user: &UserFactors, item: &ItemFactors, observation: &[Entry]) -> f64 {
        let (own, other) = (&user.vector.mean, &item.vector.mean);
        let mut sum = own[0] + other[0] + dot(&own[1..], &other[1..]) + own.get(other.len()).unwrap_or(&0.0);
        if let (Some(variance), Some(widest)) = (user.vector.covariance.first(), self.users.covariance.first()) {
            sum += item.audience * (variance / widest).min(1.0);
        }
        for &(column, value) in observation {
            let under =
                |labels: &[Entry]| labels.binary_search_by_key(&column, |label| label.0).map_or(0.0, |at| labels[at].1);
            sum += value * (self.observation[column as usize] + under(&user.labels) + under(&item.labels));
        }
        self.base + self.unit * f64::from(sum)
    }

    #[inline]
    pub fn score(&self, user: &UserFactors, item: &ItemFactors, observation: &[Entry]) -> Score {
        let (own, other, width) = (&user.vector, &item.vector, self.items.width);
        // The product of two uncertain factors is uncertain even where both means are zero.
        let both: f32 = own.variances().zip(other.variances()).skip(1).map(|(a, b)| a * b).sum();
        let variance =
            own.variance_along(&slopes(other, width)) + other.variance_along(&slopes(own, width)) + both + user.doubt;
        Score { mean: self.mean(user, item, observation), variance: self.unit * self.unit * f64::from(variance) }
    }

    /// Each side takes a rank-one step, with the other's factors at their means.
    pub fn learn(&self, user: &mut UserFactors, item: &mut ItemFactors, observation: &[Entry], evidence: Evidence) {
        let Step { shift, shrink } = self.link.step(self.score(user, item, observation), evidence);
        let (step, width) =
            (Step { shift: shift * self.unit, shrink: shrink * self.unit * self.unit }, self.items.width);
        let (of_user, of_item) = (slopes(&item.vector, width), slopes(&user.vector, width));
        user.vector.learn(&of_user, step);
        item.vector.learn(&of_item, step);
        self.fade_mood(user, self.mood.map_or(1.0, |mood| mood.persistence));
    }

    pub fn age_user(&self, user: &mut UserFactors, seconds: f64) {
        self.users.age(&mut user.vector, seconds, &[]);
        self.fade_mood(user, (-seconds / SITTING).exp() as f32);
    }

    pub fn age_item(&self, item: &mut ItemFactors, seconds: f64) {
        self.items.age(&mut item.vector, seconds, self.module(item.module));
    }

    /// Twelve bytes, and one for each factor.
    pub fn sketch(&self, user: &UserFactors) -> impl Iterator<Item = u8> {
        let (mean, width) = (&user.vector.mean, self.users.width);
        let doubt: f32 =
            user.vector.variances().zip(&self.typical_squares).map(|(variance, square)| variance * square).sum();
        let (unit, factors) = quantised(&mean[1..width]);
        let numbers = [mean[0] + mean.get(width).unwrap_or(&0.0), user.doubt + doubt, unit];
        numbers.into_iter().flat_map(f32::to_le_bytes).chain(factors.map(i8::cast_unsigned))
    }

    pub fn unsketch(&self, sketch: &[u8]) -> Option<UserFactors> {
        let (numbers, factors) =
            sketch.split_first_chunk::<12>().filter(|(_, factors)| factors.len() + 1 == self.users.width)?;
        let [bias, doubt, unit] = std::array::from_fn(|at| f32::from_le_bytes(numbers.as_chunks().0[at]));
        let mean =
            [bias].into_iter().chain(factors.iter().map(|factor| unit * f32::from(factor.cast_signed()))).collect();
        let is_sound = bias.is_finite() && unit.is_finite() && doubt.is_finite() && doubt >= 0.0;
        is_sound.then_some(UserFactors { vector: Gaussian::frozen(mean), doubt, labels: Vec::new() })
    }

    fn module(&self, module: Option<u32>) -> &[f32] {
        let start = module.map_or(self.modules.len() - self.items.width, |module| module as usize * self.items.width);
        &self.modules[start..][..self.items.width]
    }

    fn fade_mood(&self, user: &mut UserFactors, kept: f32) {
        if let Some(mood) = self.mood.filter(|_| !user.vector.is_frozen()) {
            user.vector.scale(self.users.width, kept);
            user.vector
                .covariance
                .last_mut()
                .into_iter()
                .for_each(|variance| *variance += (1.0 - kept * kept) * mood.variance);
        }
    }
}

/// What the other side's vector is multiplied by: 1 for its bias and its mood, and these factors for its own.
#[inline]
fn slopes(vector: &Gaussian, width: usize) -> [f32; MOST_DIMENSIONS] {
    let mut slopes = [1.0; MOST_DIMENSIONS];
    slopes[1..width].copy_from_slice(&vector.mean[1..width]);
    slopes
}

impl UserFactors {
    pub fn is_learnt(&self) -> bool {
        !self.vector.is_frozen()
    }

    /// Bytes on the heap.
    pub fn size(&self) -> usize {
        self.vector.size() + size_of_val(&self.labels[..])
    }
}

impl ItemFactors {
    /// Bytes on the heap.
    pub fn size(&self) -> usize {
        self.vector.size() + size_of_val(&self.labels[..])
    }
}
