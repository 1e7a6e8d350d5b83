//! One module's buckets for an epoch, and the filling of its slots.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock, OnceLock};

use masthead_models::bandits::{Orderings, Scores, Slots};
use masthead_models::exposure::SlotWeights;
use rand::Rng;
use rand::seq::SliceRandom;
use smallvec::SmallVec;

use super::baselines::Baselines;
use super::brief::{Brief, Picks};
use super::lineup::Lineup;
use super::planner::{Epoch, Planner};
use super::preference::Preference;
use super::ruling::Ruling;
use super::shaper::Shaper;
use super::viewer::Viewer;
use super::{Basis, seeded};
use crate::config::Bucket;
use crate::installed::Profile;
use crate::keys::{ModuleKey, UserKey, VariantKey};
use crate::learn::{Beliefs, Panel, Panelist, Snapshot, Subject};
use crate::policy::{LearnFrom, Learning};
use crate::record::Propensity;
use crate::rules::Rule;
use crate::trained::Link;
use crate::users::{BeliefKey, Remembered};
use crate::{Config, Features, Policy, Time};

#[derive(Debug)]
pub(super) struct Board {
    pub key: ModuleKey,
    pub lineup: Arc<Lineup>,
    pub wait_for_views: bool,
    pub is_steady: bool,
    config: Arc<Config>,
    pub snapshot: Arc<Snapshot>,
    /// The site's, that hold now.
    pub rules: Arc<[Arc<Rule>]>,
    slot_weights: Vec<f64>,
    /// In the config's order, each with its share.
    buckets: Vec<(f64, Filler)>,
    made: Time,
    pub seed: u64,
    /// For the pages that begin with this module.
    pub baselines: Baselines,
    /// Each is made when first needed, so an idle module costs nothing.
    ruling: OnceLock<Ruling>,
    switched_ruling: OnceLock<Ruling>,
    shuffled: OnceLock<Vec<u16>>,
    editors_scores: OnceLock<Scores>,
}

#[derive(Debug)]
enum Filler {
    Random(Orderings),
    Editorial(Orderings),
    Related(Orderings),
    Learning(Box<(Planner, Option<Shaper>)>),
}

impl Board {
    pub fn new(
        lineup: Arc<Lineup>,
        basis: &Basis,
        rules: Arc<[Arc<Rule>]>,
        now: Time,
        draws: usize,
        seed: u64,
    ) -> Board {
        let (key, settings) = (ModuleKey::of(&lineup.module.id), basis.config.modules.get(&lineup.module.id));
        let mut board = Board {
            key,
            wait_for_views: settings.is_some_and(|module| module.wait_for_views),
            is_steady: settings.is_some_and(|module| module.steady.is_some()),
            config: basis.config.clone(),
            snapshot: basis.snapshot.clone(),
            slot_weights: basis.snapshot.modules.get(&key).map(|own| own.slot_weights.clone()).unwrap_or_default(),
            buckets: Vec::new(),
            made: now,
            baselines: Baselines::default(),
            ruling: OnceLock::new(),
            switched_ruling: OnceLock::new(),
            shuffled: OnceLock::new(),
            editors_scores: OnceLock::new(),
            lineup,
            rules,
            seed,
        };
        for (number, bucket) in (0..).zip(&basis.config.buckets) {
            let items = board.lineup.all.len();
            let filler = match &basis.config.policy_in(bucket, &board.lineup.module.id).policy {
                Policy::Random => Filler::Random(Orderings::uniform(items)),
                Policy::Editorial => Filler::Editorial(Orderings::in_order(items)),
                Policy::Related => Filler::Related(Orderings::in_order(items)),
                Policy::Learning(learning) => {
                    let planner = board.new_planner(learning, bucket, basis, draws, seeded(seed, [number]).next_u64());
                    Filler::Learning((planner, board.new_shaper(learning)).into())
                }
            };
            board.buckets.push((bucket.share, filler));
        }
        board
    }

    fn new_planner(&self, learning: &Learning, bucket: &Bucket, basis: &Basis, draws: usize, seed: u64) -> Planner {
        let learnt = self.snapshot.modules.get(&self.key);
        let share = if learning.learn_from == LearnFrom::Own { bucket.share } else { 1.0 };
        let usual_slots = learnt.map_or(1, |learnt| learnt.usual_slots.max(1));
        let epoch = Epoch {
            now: self.made,
            draws,
            seed,
            projection: self.snapshot.projector.as_ref().map(|projector| projector.version),
            visits_a_second: share * learnt.map_or(0.0, |learnt| learnt.visits_a_second),
            seconds: self.config.epoch.as_seconds() + learnt.map_or(0, |own| own.median_delay_seconds) as f64,
            slot_weights: (0..usual_slots).map(|slot| self.slot_weight(slot)).collect(),
        };
        let beliefs = learnt.and_then(|learnt| learnt.of(Subject::of(learning, bucket))).cloned();
        let beliefs = beliefs.unwrap_or_else(|| {
            // A module that is newer than the snapshot has its trained model from its first visit.
            let installed = learning.trained.and_then(|key| Some((key, basis.models.get(&key)?.clone())));
            let trained = installed.map(|(key, model)| (key, model, Default::default()));
            Beliefs { trained, ..Beliefs::unlearnt(learning.model) }.into()
        });
        Planner::new(learning.exploration, beliefs, self.lineup.clone(), epoch)
    }

    fn new_shaper(&self, learning: &Learning) -> Option<Shaper> {
        let (key, shaping) = self.config.shapings.get_key_value(&learning.shaping?)?;
        Some(Shaper {
            values: self
                .snapshot
                .modules
                .get(&self.key)
                .and_then(|own| own.values.get(&shaping.measure.key()).cloned()),
            shaped: self.snapshot.plans.get(&(self.key, *key)).cloned(),
            segments: learning.segments,
            shaping: shaping.clone(),
            sections: OnceLock::new(),
        })
    }

    pub fn ruling(&self) -> &Ruling {
        self.ruling.get_or_init(|| Ruling::new(&*self.rules, &self.lineup, self.made))
    }

    /// The rules, were the module also switched to the editors' order.
    pub fn switched_ruling(&self) -> &Ruling {
        self.switched_ruling.get_or_init(|| Ruling::new(&*self.rules, &self.lineup, self.made).switched())
    }

    /// The lineup in a random order.
    pub fn shuffled(&self) -> &[u16] {
        self.shuffled.get_or_init(|| {
            let mut order = self.lineup.all.clone();
            order.shuffle(&mut seeded(self.seed, [u64::MAX]));
            order
        })
    }

    /// `slot` counts from 0.
    pub fn slot_weight(&self, slot: usize) -> f64 {
        self.slot_weights.get(slot).copied().unwrap_or_else(|| SlotWeights::unlearnt(slot))
    }

    pub fn shares(&self) -> impl Iterator<Item = f64> {
        self.buckets.iter().map(|(share, _)| *share)
    }

    pub fn panel(&self) -> Option<&Panel> {
        self.snapshot.modules.get(&self.key).map(|learnt| &learnt.panel)
    }

    /// The latest visitors, or else one stranger.
    pub fn panelists(&self) -> Vec<&Panelist> {
        static STRANGER: LazyLock<Panelist> = LazyLock::new(Panelist::stranger);
        let panel = self.panel().filter(|panel| !panel.is_empty());
        panel.map_or_else(|| vec![&*STRANGER], |panel| panel.visitors().collect())
    }

    /// Makes now the plans that had visits on the board before this one, so that the next visit need not.
    pub fn prepare_after(&self, earlier: &Board) {
        self.planners().zip(earlier.planners()).for_each(|(own, before)| own.prepare_after(before));
        earlier.ruling.get().map(|_| self.ruling());
        if self.buckets.iter().any(|(_, filler)| matches!(filler, Filler::Related(_))) {
            self.lineup.word_index();
        }
    }

    /// Why the module cannot have a single slot, if it cannot. All buckets count, so that no visit is spared by luck.
    pub fn unfit_for_one_slot(&self) -> Option<String> {
        self.config.buckets.iter().map(|bucket| self.config.policy_in(bucket, &self.lineup.module.id)).find_map(
            |named| Some(format!("must be at least 2: policy `{}` {}", named.name, named.policy.unfit_for_one_slot()?)),
        )
    }

    pub fn viewer(&self, user: Option<UserKey>, features: &Features, users: &Remembered, now: Time) -> Viewer {
        let mut viewer = user.map(|user| Viewer::of(user, self.key, &self.lineup, users, now)).unwrap_or_default();
        viewer.held = user.filter(|_| self.is_steady).map(|user| users.held(user, self.key, now)).unwrap_or_default();
        for (key, installed, _) in self.planners().filter_map(|planner| planner.beliefs.trained.as_ref()) {
            let is_new = viewer.beliefs.iter().all(|(other, ..)| other != key);
            let Some(model) = installed.trained().filter(|_| is_new) else { continue };
            let kept =
                user.and_then(|user| users.belief(BeliefKey::of(user, *key, installed.version, self.key), now, model));
            let belief = kept.unwrap_or_else(|| model.user(user, features, &self.lineup.module.id));
            viewer.beliefs.push((*key, installed.version, belief));
        }
        viewer
    }

    /// Adds what a late click will need to teach the trained models.
    pub fn sketch(&self, viewer: &Viewer, profile: &mut Profile) {
        for (key, version, belief) in &viewer.beliefs {
            let trained = self.planners().filter_map(|planner| planner.beliefs.trained.as_ref());
            let model = trained.filter(|(other, ..)| other == key).find_map(|(_, installed, _)| installed.trained());
            profile.add_sketch(self.key, *key, *version, model.expect("the viewer is this board's").sketch(belief));
        }
    }

    /// None for a policy that does not learn.
    pub fn planner(&self, bucket: usize) -> Option<&Planner> {
        if let Filler::Learning(parts) = &self.buckets[bucket].1 { Some(&parts.0) } else { None }
    }

    pub fn shaper(&self, bucket: usize) -> Option<(&Planner, &Shaper)> {
        if let Filler::Learning(parts) = &self.buckets[bucket].1 { Some((&parts.0, parts.1.as_ref()?)) } else { None }
    }

    /// The first whose beliefs are click rates, and not scores or ratings.
    pub fn planner_of_click_rates(&self) -> Option<&Planner> {
        self.config.buckets.iter().enumerate().find_map(|(at, bucket)| {
            let (learning, planner) =
                self.config.policy_in(bucket, &self.lineup.module.id).policy.learning().zip(self.planner(at))?;
            let trained = planner.beliefs.trained.as_ref().and_then(|(_, installed, _)| installed.trained());
            let is_of_clicks = trained.is_none_or(|model| model.link() == Link::Clicks);
            (learning.interpretation.gives_click_rates() && is_of_clicks).then_some(planner)
        })
    }

    pub fn is_random(&self, bucket: usize) -> bool {
        matches!(self.buckets[bucket].1, Filler::Random(_))
    }

    /// Whether some bucket's policy has no [`Board::slots`], and only a [`Board::preference`].
    pub fn has_composed_policy(&self) -> bool {
        (0..self.buckets.len()).any(|at| matches!(self.buckets[at].1, Filler::Related(_)) || self.shaper(at).is_some())
    }

    /// What the bucket at `bucket` wants for this visitor.
    pub fn preference(&self, bucket: usize, profile: &Profile, brief: &Brief<'_>) -> Preference<'_> {
        let (items, is_on) = (self.lineup.all.len(), !brief.ruling.is_switched);
        let preference = match (&self.buckets[bucket].1, brief.ask.related_to) {
            (Filler::Random(_), _) if is_on => Preference::random(),
            (Filler::Related(_), Some(to)) if is_on => Preference::fixed(Cow::Owned(self.scores_related_to(to)), items),
            (Filler::Learning(parts), _) if is_on => {
                let (planner, shaper) = &**parts;
                let factors = planner.factors(profile, &brief.viewer).unwrap_or_else(|| planner.no_factors());
                let factors = match shaper {
                    Some(shaper) => shaper.priced(factors, &self.lineup, profile),
                    None => [(1.0, factors)].into(),
                };
                Preference { scores: Some(planner.scores_for(profile, &brief.viewer)), factors, earns: true }
            }
            _ if brief.ask.candidates.is_some() => Preference::fixed(Cow::Owned(by_place(brief.pool(), items)), items),
            _ => Preference::fixed(
                Cow::Borrowed(self.editors_scores.get_or_init(|| by_place(&self.lineup.all, items))),
                items,
            ),
        };
        preference.boosted(&brief.ruling.boosts)
    }

    fn planners(&self) -> impl Iterator<Item = &Planner> {
        (0..self.buckets.len()).filter_map(|bucket| self.planner(bucket))
    }

    /// What the bucket at `bucket` would do for this visitor, if only the eligible items restrict it.
    pub fn slots<'a>(
        &'a self,
        bucket: usize,
        (profile, viewer): (&Profile, &Viewer),
        count: usize,
        eligible: Option<&'a [u16]>,
    ) -> Slots<'a> {
        match (&self.buckets[bucket].1, eligible) {
            (Filler::Learning(parts), _) => parts.0.slots(profile, viewer, count, eligible),
            (Filler::Random(orderings) | Filler::Editorial(orderings) | Filler::Related(orderings), None) => {
                orderings.slots(count)
            }
            (Filler::Random(orderings), Some(eligible)) => orderings.slots_among(count, eligible),
            (Filler::Editorial(_) | Filler::Related(_), Some(eligible)) => Slots::in_order(count, eligible),
        }
    }

    /// `lot` is uniform from 0 to 1. Variants that the snapshot does not know get even shares.
    pub fn variant(&self, index: u16, lot: f64) -> Option<VariantKey> {
        let (item, variants) = (self.lineup.key(index), &self.lineup.listings[usize::from(index)].1.variants);
        let shares = self.snapshot.variants.get(&(self.key, item));
        let at = match shares.filter(|shares| shares.iter().map(|(key, _)| key).eq(variants)) {
            Some(shares) => {
                let totals =
                    shares.iter().scan(0.0, |total, (_, share)| Some(std::mem::replace(total, *total + share)));
                totals.filter(|&before| before <= lot).count() - 1
            }
            None => (lot * variants.len() as f64) as usize,
        };
        variants.get(at).copied()
    }

    /// The slate of the bucket at `bucket`, for a brief that needs no composing.
    pub fn fill(&self, brief: &Brief<'_>, bucket: usize, profile: &Profile, rng: &mut impl Rng) -> Picks {
        let slots = |bucket| self.slots(bucket, (profile, &brief.viewer), brief.ask.slots, brief.eligible.as_deref());
        let by_bucket: SmallVec<Slots<'_>, 4> = (0..self.buckets.len()).map(slots).collect();
        let served = &by_bucket[bucket];
        let (mut picks, mut above) = (Picks::new(), served.nothing_above());
        served.sample(rng, |index| {
            let mut propensity =
                Propensity { in_slot: 0.0, given_above: served.chance_given(index, &mut above), across_buckets: 0.0 };
            for (other, (share, slots)) in self.shares().zip(&by_bucket).enumerate() {
                let chance = slots.chance(index, picks.len());
                propensity.across_buckets += share * chance;
                if other == bucket {
                    propensity.in_slot = chance;
                }
            }
            picks.push((index, propensity));
        });
        picks
    }
}

/// One over each item's place in `order`, so that a boost of 2 halves that place.
fn by_place(order: &[u16], items: usize) -> Scores {
    let mut scores = vec![0.0; items];
    order.iter().zip(1_u16..).for_each(|(&item, place)| scores[usize::from(item)] = f64::from(place).recip());
    Scores::new(items, 1, |_, item| scores[item])
}
