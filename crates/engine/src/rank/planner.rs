//! What one learning policy does in one module for an epoch.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use masthead_models::Gamma;
use masthead_models::bandits::{Exploration, Orderings, Outlook, Scores, Slots};
use masthead_models::personal::{Projection, Tastes, Vector, dot};
use smallvec::SmallVec;

use super::lineup::Lineup;
use super::seeded;
use super::viewer::Viewer;
use crate::Time;
use crate::installed::Profile;
use crate::learn::Beliefs;
use crate::trained::{Fit, ItemBelief, Link, Score, Trained, UserBelief};

/// Large pools draw fewer orders, so that a plan takes no longer to make than this many draws of an item.
const ITEM_DRAWS_A_PLAN: usize = 80_000;
/// Segments share an epoch's visits, and so share its draws, down to this many each.
const FEWEST_DRAWS_A_SEGMENT: usize = 8;
/// A slate that is made for one visitor is chosen among this many draws, each of which costs a pass over the pool.
const DRAWS_A_VISITOR: usize = 4;

pub(super) type Factors = SmallVec<f32, 64>;

#[derive(Debug)]
pub(super) struct Planner {
    pub exploration: Exploration,
    pub beliefs: Arc<Beliefs>,
    lineup: Arc<Lineup>,
    epoch: Epoch,
    /// For all visitors, and then for each segment.
    plans: Vec<Plan>,
    items: OnceLock<Items>,
}

/// What a planner is told of the time that it plans for.
#[derive(Clone, Debug)]
pub(super) struct Epoch {
    pub now: Time,
    pub draws: usize,
    pub seed: u64,
    /// The version of the projection that tastes are in.
    pub projection: Option<u8>,
    pub visits_a_second: f64,
    /// Until clicks on what is planned now can change the plan.
    pub seconds: f64,
    pub slot_weights: Vec<f64>,
}

/// It is made when first needed, so an idle module or segment costs nothing.
#[derive(Debug, Default)]
struct Plan {
    scores: OnceLock<Scores>,
    orderings: OnceLock<Orderings>,
    used: AtomicBool,
}

/// For each item of the lineup.
#[derive(Debug)]
struct Items {
    remaining_visits: Vec<f64>,
    /// Each with its squared length. Empty if tastes play no part.
    tastes: Vec<(Vector, f32)>,
    trained: Vec<Arc<ItemBelief>>,
}

impl Planner {
    pub fn new(exploration: Exploration, beliefs: Arc<Beliefs>, lineup: Arc<Lineup>, epoch: Epoch) -> Planner {
        let plans = (0..=beliefs.segments()).map(|_| Plan::default()).collect();
        Planner { exploration, beliefs, lineup, epoch, plans, items: OnceLock::new() }
    }

    /// Makes now the plans that had visits under `earlier`, so that the next visit need not.
    pub fn prepare_after(&self, earlier: &Planner) {
        for (at, before) in earlier.plans.iter().enumerate().take(self.plans.len()) {
            if before.used.load(Relaxed) {
                self.orderings(at);
            }
        }
    }

    /// The distribution over this visitor's first `count` slots.
    pub fn slots<'a>(
        &'a self,
        profile: &Profile,
        viewer: &Viewer,
        count: usize,
        eligible: Option<&'a [u16]>,
    ) -> Slots<'a> {
        let factors = self.factors(profile, viewer);
        if factors.is_none() && self.beliefs.trained.is_none() {
            let orderings = self.orderings(self.plan_for(profile));
            return eligible.map_or_else(|| orderings.slots(count), |eligible| orderings.slots_among(count, eligible));
        }
        let factors = factors.unwrap_or_else(|| self.no_factors());
        self.scores_for(profile, viewer).slots_for(&factors, DRAWS_A_VISITOR, count, eligible)
    }

    /// Those that the visitor's factors multiply.
    pub fn scores_for(&self, profile: &Profile, viewer: &Viewer) -> Cow<'_, Scores> {
        let at = self.plan_for(profile);
        let own = self.trained_beliefs(viewer).map(|beliefs| self.plan(&beliefs, DRAWS_A_VISITOR, at));
        own.map_or_else(|| Cow::Borrowed(self.scores(at)), Cow::Owned)
    }

    pub fn no_factors(&self) -> Factors {
        smallvec::from_elem(1.0, self.lineup.all.len())
    }

    /// The belief about this visitor's click rate for each item, in slot 1.
    pub fn rates(&self, profile: &Profile, viewer: &Viewer) -> Vec<Gamma> {
        let factors = self.factors(profile, viewer).unwrap_or_else(|| self.no_factors());
        self.beliefs_for(profile, viewer).iter().zip(factors).map(|(belief, by)| belief.times(by.into())).collect()
    }

    /// An index into the plans.
    fn plan_for(&self, profile: &Profile) -> usize {
        let at = self.beliefs.segment(profile).map_or(0, |segment| segment + 1);
        if !self.plans[at].used.load(Relaxed) {
            self.plans[at].used.store(true, Relaxed);
        }
        at
    }

    /// The belief about each item, before the visitor's factors.
    pub fn beliefs_for(&self, profile: &Profile, viewer: &Viewer) -> Vec<Gamma> {
        self.trained_beliefs(viewer).unwrap_or_else(|| self.shared_beliefs(self.beliefs.segment(profile)))
    }

    /// What this visitor multiplies each item's click rate by. None if they are like any other.
    pub fn factors(&self, profile: &Profile, viewer: &Viewer) -> Option<Factors> {
        let (leanings, tastes) = (&self.beliefs.leanings, self.taste_scores(profile));
        let is_familiar = !viewer.familiarity.is_empty() && leanings.heeds_familiarity();
        let mut scores = tastes.or_else(|| is_familiar.then(|| smallvec::from_elem(0.0, viewer.familiarity.len())))?;
        for (score, &familiarity) in scores.iter_mut().zip(&viewer.familiarity) {
            *score += leanings.familiar(familiarity);
        }
        scores.iter_mut().for_each(|score| *score = score.exp());
        Some(scores)
    }

    /// What the visitor's features add to the logarithm of each item's click rate. A trained model has its own idea.
    pub fn taste_scores(&self, profile: &Profile) -> Option<Factors> {
        let (version, packed) = profile.projected.as_ref()?;
        let is_used = self.beliefs.leanings.has_tastes() && self.beliefs.trained.is_none();
        let x = (is_used && self.epoch.projection == Some(*version)).then(|| Projection::unpack(packed))?;
        let knownness = Tastes::knownness(&x);
        Some(
            self.items()
                .tastes
                .iter()
                .map(|(tastes, length)| Tastes::score(dot(tastes, &x), knownness, *length))
                .collect(),
        )
    }

    fn trained_beliefs(&self, viewer: &Viewer) -> Option<Vec<Gamma>> {
        let (key, installed, _) = self.beliefs.trained.as_ref()?;
        let (.., user) = viewer.beliefs.iter().find(|(model, ..)| model == key)?;
        let (model, items) = (installed.trained()?, self.items().trained.iter());
        if let (Fit::Regression(fit), UserBelief::Regression(user)) = (&model.fit, user)
            && fit.regresses_rates()
        {
            let (mut rate_of, mut beliefs) = (fit.rates_for(user), Vec::with_capacity(items.len()));
            let items =
                items.filter_map(|item| if let ItemBelief::Regression(own) = &**item { Some(own) } else { None });
            beliefs.extend(items.map(|item| gamma_of(rate_of(item))));
            return Some(beliefs);
        }
        Some(items.map(|item| as_gamma(model, user, item)).collect())
    }

    fn shared_beliefs(&self, segment: Option<usize>) -> Vec<Gamma> {
        let listings = self.lineup.listings.iter();
        listings
            .map(|(item, listing)| self.beliefs.of(*item, self.lineup.module.standing(&listing.item), segment))
            .collect()
    }

    /// `at` is an index into the plans. Every visit of an epoch gets the same draws, so that propensities are exact.
    fn plan(&self, beliefs: &[Gamma], draws: usize, at: usize) -> Scores {
        let Epoch { visits_a_second, seconds, ref slot_weights, seed, .. } = self.epoch;
        let outlook =
            Outlook { batch: visits_a_second * seconds, remaining: &self.items().remaining_visits, slot_weights };
        self.exploration.plan(beliefs, &outlook, draws, &mut seeded(seed, [at as u64]))
    }

    fn scores(&self, at: usize) -> &Scores {
        self.plans[at].scores.get_or_init(|| {
            let draws = self.epoch.draws.min(ITEM_DRAWS_A_PLAN / self.lineup.listings.len().max(1));
            let draws = (draws / self.plans.len()).max(FEWEST_DRAWS_A_SEGMENT).min(draws);
            self.plan(&self.shared_beliefs(at.checked_sub(1)), draws, at)
        })
    }

    fn orderings(&self, at: usize) -> &Orderings {
        self.plans[at].orderings.get_or_init(|| self.scores(at).orderings())
    }

    fn items(&self) -> &Items {
        self.items.get_or_init(|| {
            let (listings, Beliefs { leanings, horizon, trained, .. }) = (self.lineup.listings.iter(), &*self.beliefs);
            let remaining = |ends: Option<Time>| {
                let life = ends.map_or(f64::MAX, |ends| (ends - self.epoch.now).as_seconds().max(0.0));
                self.epoch.visits_a_second * -horizon * (-life / horizon).exp_m1()
            };
            let tastes = listings.clone().filter(|_| leanings.has_tastes()).map(|(item, _)| leanings.tastes(*item));
            let trained = trained.iter().filter_map(|(_, installed, beliefs)| Some((installed.trained()?, beliefs)));
            let trained = trained.flat_map(|(model, beliefs)| {
                listings.clone().map(|(item, listing)| {
                    beliefs
                        .get(item)
                        .cloned()
                        .unwrap_or_else(|| model.item(&listing.item, &self.lineup.module.id).into())
                })
            });
            Items {
                remaining_visits: listings.clone().map(|(_, listing)| remaining(listing.item.ends)).collect(),
                tastes: tastes.map(|tastes| (tastes, dot(&tastes, &tastes))).collect(),
                trained: trained.collect(),
            }
        })
    }
}

/// Matches a trained model's mean and variance, so that any exploration can use them.
pub(crate) fn as_gamma(model: &Trained, user: &UserBelief, item: &ItemBelief) -> Gamma {
    let score @ Score { variance, .. } = model.score(user, item, &[]);
    gamma_of(match model.link() {
        Link::Clicks => {
            let rate = model.response(score);
            Score { mean: rate, variance: (rate * (1.0 - rate)).powi(2) * variance }
        }
        // On a scale from 0 to 1, but not held to it, as the best items would then tie.
        Link::Ratings { low, high, .. } => {
            Score { mean: (score.mean - low) / (high - low), variance: variance / (high - low).powi(2) }
        }
    })
}

#[inline]
fn gamma_of(Score { mean, variance }: Score) -> Gamma {
    let mean = mean.max(1e-9);
    let shape = (mean * mean / variance).clamp(0.5, 1e9);
    Gamma { shape, rate: shape / mean }
}
