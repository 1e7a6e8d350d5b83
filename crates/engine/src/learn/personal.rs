//! The parts of a model that tell visitors, occasions and new items apart.

use masthead_models::Tally;
use masthead_models::personal::{Change, Normal, Pooling, Regression, Tastes, Vector, dot};
use serde::{Deserialize, Serialize};

use super::note::Note;
use crate::catalog::Module;
use crate::item::ANY_ITEM;
use crate::keys::ItemKey;
use crate::policy::Parts;
use crate::record::Spot;
use crate::users::Familiarity;

/// The first guesses at the variance of the logarithm of an item's level: its own, and from one feature.
const LEVEL_VARIANCES: (f64, f64) = (0.25, 0.03);
/// The shared effects follow about this many of the latest clicks.
const MEMORY: f64 = 30_000.0;
/// Showings past this many change nothing more.
const MOST_TIMES: u8 = 20;
/// What is left of the recent occasions after an interval.
const PACE_KEPT: f64 = 0.8;

/// Where each shared effect lies in a vector, with its prior mean and standard deviation.
const SEEN: [(usize, f64, f64); 3] = [(0, -0.05, 0.08), (1, 0.0, 0.1), (2, -0.1, 0.15)];
const READ: (usize, f64, f64) = (3, -1.0, 0.8);
const LIKING: (usize, f64, f64) = (4, 0.3, 0.3);
const KEENNESS: [(usize, f64, f64); 3] = [(5, 0.0, 0.3), (6, 0.0, 0.2), (7, 0.2, 0.3)];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Personal {
    parts: Parts,
    levels: Pooling,
    tastes: Tastes,
    shared: Regression,
    /// Recent slates, and as clicks the sum of what their occasions multiplied all items by.
    pace: Tally,
}

/// What a note's slate has in common, worked out once.
pub(super) struct Setting {
    /// None if the visitor's place is not known.
    pub place: Option<Vector>,
    occasion: Vector,
}

/// What it takes to fit a plan to a visitor.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Leanings {
    /// In order of item. Empty if tastes play no part.
    tastes: Vec<(ItemKey, Vector)>,
    /// By the times that an item was shown, from 0. Empty if that plays no part.
    seen: Vec<f32>,
    read: f32,
    liking: f32,
}

impl Personal {
    pub fn new(parts: Parts) -> Personal {
        let mut personal = Personal {
            parts,
            levels: Pooling::new(1, LEVEL_VARIANCES.0, LEVEL_VARIANCES.1),
            tastes: Tastes::default(),
            shared: Regression::default(),
            pace: Tally::default(),
        };
        personal.fit_shared();
        personal
    }

    pub fn enlist(&mut self, module: &Module) {
        for (item, listing) in &module.listings {
            let terms = if self.parts.item_features { &listing.terms[..] } else { &[ANY_ITEM] };
            if self.parts.item_features {
                self.levels.enlist(item.0, terms);
            }
            if self.parts.tastes {
                self.tastes.enlist(item.0, terms);
            }
        }
    }

    pub fn setting(&mut self, note: &Note<'_>, place: Option<Vector>) -> Setting {
        let mut occasion = Vector::default();
        if self.parts.occasions {
            let past_clicks = f32::from(note.past_clicks.unwrap_or(0));
            let keenness = [note.past_clicks.is_some().into(), past_clicks.min(1.0), past_clicks.ln_1p()];
            KEENNESS.iter().zip(keenness).for_each(|(effect, value)| occasion[effect.0] = value);
            if note.is_first {
                self.pace += Tally { clicks: dot(&self.shared.coefficients, &occasion).exp().into(), exposure: 1.0 };
            }
        }
        Setting { place: place.filter(|_| self.parts.tastes), occasion }
    }

    /// Takes what was seen of an item whose click rate was believed to be `level`, and gives what that says of the level.
    pub fn observe(&mut self, setting: &Setting, spot: Spot, level: f64, seen: Tally) -> Tally {
        let mut effects = setting.occasion;
        describe(spot.familiarity, &mut effects);
        let shared = f64::from(dot(&self.shared.coefficients, &effects).exp());
        let foretold = Tally { exposure: seen.exposure * shared * level, ..seen };
        let taste = setting.place.as_ref().map_or(1.0, |x| self.tastes.observe(spot.item.0, x, foretold));
        if seen.exposure != 0.0 {
            self.shared.observe_exposure(&effects, foretold.exposure * taste);
        }
        if seen.clicks > 0.0 {
            self.shared.observe_clicks(&effects, seen.clicks);
        }
        Tally { exposure: seen.exposure * shared * taste, ..seen }
    }

    /// What a user's history with an item multiplies its click rate by.
    pub fn familiar(&self, familiarity: Familiarity) -> f64 {
        familiar(&self.shared.coefficients, familiarity).exp().into()
    }

    /// What an item's features add to the logarithm of its level, over those of any item.
    pub fn promise(&self, item: u64) -> f64 {
        self.levels.beyond_first_term(item)
    }

    /// What the present audience multiplies every level by.
    pub fn pace(&self) -> f64 {
        if self.pace.exposure > 1e-9 { self.pace.clicks / self.pace.exposure } else { 1.0 }
    }

    pub fn wants_surprises(&self) -> bool {
        self.parts.item_features
    }

    /// `surprises` are in order of item; see [`Popularity::surprises`](masthead_models::popularity::Popularity).
    pub fn settle(&mut self, intervals: i64, surprises: &[(u64, Tally)], is_listed: impl Fn(u64) -> bool) {
        self.levels.settle(intervals, &is_listed);
        for item in self.levels.items() {
            let surprise = surprises.binary_search_by_key(&item, |(item, _)| *item).ok().map(|at| surprises[at].1);
            let seen = surprise.map(|surprise| [Normal::of_log_rate(self.promise(item), surprise)]);
            self.levels.update(item, seen.as_ref().map(|seen| &seen[..]));
        }
        self.tastes.settle(intervals, is_listed);
        self.shared.forget((MEMORY / self.shared.clicks()).min(1.0));
        self.fit_shared();
        self.pace = self.pace * PACE_KEPT;
    }

    pub fn rebase(&mut self, change: &Change) {
        self.tastes.rebase(change);
    }

    pub fn leanings(&self, module: &Module) -> Leanings {
        let items = module.listings.keys().filter(|_| self.parts.tastes);
        let tastes = items.map(|&item| (item, self.tastes.coefficients(item.0))).collect();
        let (shared, times) = (&self.shared.coefficients, (0..=MOST_TIMES).filter(|_| self.parts.fatigue));
        let seen = times.map(|times| familiar(shared, Familiarity::after(times))).collect();
        Leanings { tastes, seen, read: shared[READ.0], liking: shared[LIKING.0] }
    }

    fn fit_shared(&mut self) {
        let Parts { fatigue, interests, occasions, .. } = self.parts;
        let mut prior = [Normal { mean: 0.0, variance: 0.0 }; KEENNESS[2].0 + 1];
        for (is_used, effects) in
            [(fatigue, &SEEN[..]), (fatigue, &[READ]), (interests, &[LIKING]), (occasions, &KEENNESS)]
        {
            for &(at, mean, deviation) in effects.iter().filter(|_| is_used) {
                prior[at] = Normal { mean, variance: deviation * deviation };
            }
        }
        self.shared.solve(&prior, 30);
    }
}

impl Leanings {
    pub fn tastes(&self, item: ItemKey) -> Vector {
        self.tastes.binary_search_by_key(&item, |(item, _)| *item).map_or(Vector::default(), |at| self.tastes[at].1)
    }

    pub fn has_tastes(&self) -> bool {
        !self.tastes.is_empty()
    }

    pub fn heeds_familiarity(&self) -> bool {
        !self.seen.is_empty() || self.liking != 0.0
    }

    /// What a user's history with an item adds to the logarithm of its click rate.
    #[inline]
    pub fn familiar(&self, familiarity: Familiarity) -> f32 {
        let seen = self.seen.get(usize::from(familiarity.times().min(MOST_TIMES))).unwrap_or(&0.0);
        seen + self.read * f32::from(familiarity.is_read()) + self.liking * familiarity.liking()
    }
}

fn familiar(coefficients: &Vector, familiarity: Familiarity) -> f32 {
    let mut effects = Vector::default();
    describe(familiarity, &mut effects);
    dot(coefficients, &effects)
}

#[inline]
fn describe(familiarity: Familiarity, effects: &mut Vector) {
    if familiarity.times() > 0 {
        // Together these can follow a curve that falls at once, steadily, or less and less.
        let times = f32::from(familiarity.times().min(MOST_TIMES));
        SEEN.iter().zip([times.min(8.0), 1.0, times.ln_1p()]).for_each(|(effect, value)| effects[effect.0] = value);
    }
    effects[READ.0] = familiarity.is_read().into();
    effects[LIKING.0] = familiarity.liking();
}
