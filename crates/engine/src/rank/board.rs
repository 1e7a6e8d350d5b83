//! One module's buckets for an epoch, and the filling of its slots.

use std::sync::Arc;

use masthead_models::bandits::{Orderings, Slots};
use rand::{Rng, RngExt};
use smallvec::SmallVec;

use super::lineup::Lineup;
use super::planner::{Epoch, Planner};
use super::viewer::Viewer;
use super::{Ask, Basis, seeded};
use crate::installed::Profile;
use crate::keys::{ItemKey, ModuleKey, UserKey, VariantKey};
use crate::learn::{Beliefs, Snapshot, Subject};
use crate::policy::LearnFrom;
use crate::record::{Placement, Propensity, Slate};
use crate::users::{BeliefKey, Remembered};
use crate::{Config, Features, Item, Policy, Time};

#[derive(Debug)]
pub(super) struct Board {
    key: ModuleKey,
    pub lineup: Arc<Lineup>,
    wait_for_views: bool,
    config: Arc<Config>,
    pub snapshot: Arc<Snapshot>,
    /// In the config's order, each with its share.
    buckets: Vec<(f64, Filler)>,
}

#[derive(Debug)]
enum Filler {
    Random(Orderings),
    Editorial(Orderings),
    Learning(Box<Planner>),
}

impl Board {
    pub fn new(key: ModuleKey, lineup: Arc<Lineup>, basis: &Basis, now: Time, draws: usize, seed: u64) -> Board {
        let (config, snapshot, items) = (basis.config.clone(), basis.snapshot.clone(), lineup.listings.len());
        let wait_for_views = config.modules.get(&lineup.module.id).is_some_and(|module| module.wait_for_views);
        let learnt = snapshot.modules.get(&key);
        let buckets = (0..).zip(&config.buckets).map(|(number, bucket)| {
            let filler = match config.policy_in(bucket, &lineup.module.id).policy {
                Policy::Random => Filler::Random(Orderings::uniform(items)),
                Policy::Editorial => Filler::Editorial(Orderings::in_order(items)),
                Policy::Learning(learning) => {
                    let share = if learning.learn_from == LearnFrom::Own { bucket.share } else { 1.0 };
                    let slot_weights = learnt.map(|learnt| learnt.slot_weights.clone()).filter(|all| !all.is_empty());
                    let epoch = Epoch {
                        now,
                        draws,
                        seed: seeded(seed, [number]).next_u64(),
                        projection: snapshot.projector.as_ref().map(|projector| projector.version),
                        visits_a_second: share * learnt.map_or(0.0, |learnt| learnt.visits_a_second),
                        seconds: config.epoch.as_seconds() + learnt.map_or(0, |own| own.median_delay_seconds) as f64,
                        slot_weights: slot_weights.unwrap_or_else(|| vec![1.0]),
                    };
                    let beliefs = learnt.and_then(|learnt| learnt.of(Subject::of(&learning, bucket))).cloned();
                    let beliefs = beliefs.unwrap_or_else(|| {
                        // A module that is newer than the snapshot has its trained model from its first visit.
                        let installed = learning.trained.and_then(|key| Some((key, basis.models.get(&key)?.clone())));
                        let trained = installed.map(|(key, model)| (key, model, Default::default()));
                        Beliefs { trained, ..Beliefs::unlearnt(learning.model) }.into()
                    });
                    Filler::Learning(Planner::new(learning.exploration, beliefs, lineup.clone(), epoch).into())
                }
            };
            (bucket.share, filler)
        });
        let buckets = buckets.collect();
        Board { key, lineup, wait_for_views, config, snapshot, buckets }
    }

    /// Makes now the plans that had visits on the board before this one, so that the next visit need not.
    pub fn prepare_after(&self, earlier: &Board) {
        self.planners().zip(earlier.planners()).for_each(|(own, before)| own.prepare_after(before));
    }

    /// Why the module cannot have a single slot, if it cannot. All buckets count, so that no visit is spared by luck.
    pub fn unfit_for_one_slot(&self) -> Option<String> {
        self.config.buckets.iter().map(|bucket| self.config.policy_in(bucket, &self.lineup.module.id)).find_map(
            |named| Some(format!("must be at least 2: policy `{}` {}", named.name, named.policy.unfit_for_one_slot()?)),
        )
    }

    pub fn viewer(&self, user: Option<UserKey>, features: &Features, users: &Remembered, now: Time) -> Viewer {
        let mut viewer = user.map(|user| Viewer::of(user, self.key, &self.lineup, users, now)).unwrap_or_default();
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
        if let Filler::Learning(planner) = &self.buckets[bucket].1 { Some(planner) } else { None }
    }

    fn planners(&self) -> impl Iterator<Item = &Planner> {
        (0..self.buckets.len()).filter_map(|bucket| self.planner(bucket))
    }

    /// What the bucket at `bucket` would do for this visitor.
    pub fn slots<'a>(
        &'a self,
        bucket: usize,
        (profile, viewer): (&Profile, &Viewer),
        count: usize,
        eligible: Option<&'a [u16]>,
    ) -> Slots<'a> {
        match (&self.buckets[bucket].1, eligible) {
            (Filler::Learning(planner), _) => planner.slots(profile, viewer, count, eligible),
            (Filler::Random(orderings) | Filler::Editorial(orderings), None) => orderings.slots(count),
            (Filler::Random(orderings), Some(eligible)) => orderings.slots_among(count, eligible),
            (Filler::Editorial(_), Some(eligible)) => Slots::in_order(count, eligible),
        }
    }

    /// `lot` is uniform from 0 to 1. Variants that the snapshot does not know get even shares.
    fn variant(&self, item: ItemKey, lot: f64) -> Option<VariantKey> {
        let variants = &self.lineup.listings[usize::from(self.lineup.index(item)?)].1.variants;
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

    /// Fills the slots as the bucket at `bucket` would, and adds the slate's items to `items`.
    pub fn fill<'a>(
        &'a self,
        ask: &Ask<'_>,
        bucket: usize,
        visitor @ (_, viewer): (&Profile, &Viewer),
        rng: &mut impl Rng,
        items: &mut Vec<&'a Item>,
    ) -> Slate {
        let eligible = ask.candidates.map(|candidates| self.lineup.eligible(candidates));
        let by_bucket: SmallVec<[Slots<'_>; 4]> =
            (0..self.buckets.len()).map(|bucket| self.slots(bucket, visitor, ask.slots, eligible.as_deref())).collect();
        let served = &by_bucket[bucket];
        let (mut placements, mut above) = (Vec::with_capacity(served.count()), served.nothing_above());
        served.sample(rng, |index| {
            let slot = placements.len();
            let mut propensity =
                Propensity { in_slot: 0.0, given_above: served.chance_given(index, &mut above), across_buckets: 0.0 };
            for (other, ((share, _), slots)) in self.buckets.iter().zip(&by_bucket).enumerate() {
                let chance = slots.chance(index, slot);
                propensity.across_buckets += share * chance;
                if other == bucket {
                    propensity.in_slot = chance;
                }
            }
            // Shares that sum to 1 can round to a little more.
            propensity.across_buckets = propensity.across_buckets.min(1.0);
            let (item, listing) = &self.lineup.listings[usize::from(index)];
            placements.push(Placement {
                item: *item,
                variant: None,
                familiarity: viewer.familiarity(index),
                propensity: Some(propensity),
            });
            items.push(&listing.item);
        });
        drop(by_bucket);
        for placement in placements.iter_mut().filter(|_| self.lineup.has_variants) {
            // A user's lot is the same at each visit, so their headline changes only as far as the shares do.
            let lot = viewer.user.map_or_else(|| rng.random(), |user| seeded(user.0, [placement.item.0]).random());
            placement.variant = self.variant(placement.item, lot);
        }
        Slate {
            module: self.key,
            wait_for_views: self.wait_for_views,
            past_clicks: viewer.past_clicks,
            pool: Some(self.lineup.pool.key),
            eligible,
            placements,
        }
    }
}
