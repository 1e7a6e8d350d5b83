//! One module's plans for an epoch, and the filling of its slots.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use masthead_models::bandits::{Orderings, Slots};
use masthead_models::popularity::Estimates;
use rand::Rng;
use rand_xoshiro::Xoshiro256PlusPlus;
use smallvec::SmallVec;

use super::lineup::Lineup;
use super::{Ask, Basis};
use crate::keys::{ItemKey, ModuleKey};
use crate::learn::{Snapshot, Subject};
use crate::record::{Placement, Propensity, Slate};
use crate::{Config, Item, Policy};

/// Large pools draw fewer orders, so that a plan takes no longer to make than this many draws of an item.
const ITEM_DRAWS_A_PLAN: usize = 80_000;

#[derive(Debug)]
pub(super) struct Board {
    key: ModuleKey,
    pub lineup: Arc<Lineup>,
    wait_for_views: bool,
    config: Arc<Config>,
    pub snapshot: Arc<Snapshot>,
    draws: usize,
    rng: Xoshiro256PlusPlus,
    /// One for each bucket, in the config's order. They are made when first needed, so an idle module costs nothing.
    plans: OnceLock<Vec<Plan>>,
    used: AtomicBool,
}

#[derive(Debug)]
struct Plan {
    share: f64,
    orderings: Orderings,
    follows_candidates: bool,
}

impl Plan {
    fn slots<'a>(&'a self, count: usize, eligible: Option<&'a [u16]>) -> Slots<'a> {
        match eligible {
            None => self.orderings.slots(count),
            Some(eligible) if self.follows_candidates => Slots::in_order(count, eligible),
            Some(eligible) => self.orderings.slots_among(count, eligible),
        }
    }
}

impl Board {
    pub fn new(key: ModuleKey, lineup: Arc<Lineup>, basis: &Basis, draws: usize, rng: Xoshiro256PlusPlus) -> Board {
        let (config, snapshot) = (basis.config.clone(), basis.snapshot.clone());
        let wait_for_views = config.modules.get(&lineup.module.id).is_some_and(|module| module.wait_for_views);
        Board { key, lineup, wait_for_views, config, snapshot, draws, rng, plans: OnceLock::new(), used: false.into() }
    }

    /// Makes the plans now if the board before this one had visits, so that the next visit need not.
    pub fn prepare_after(&self, earlier: &Board) {
        if earlier.used.load(Relaxed) {
            self.plans();
        }
    }

    fn plans(&self) -> &[Plan] {
        self.plans.get_or_init(|| self.make_plans())
    }

    fn make_plans(&self) -> Vec<Plan> {
        let Board { key, ref lineup, ref config, ref snapshot, draws, .. } = *self;
        let (id, items, rng) = (&lineup.module.id, lineup.listings.len(), &mut self.rng.clone());
        let draws = draws.min(ITEM_DRAWS_A_PLAN / items.max(1));
        let plans = config.buckets.iter().map(|bucket| {
            let policy = &config.policy_in(bucket, id).policy;
            let orderings = match policy {
                Policy::Random => Orderings::uniform(items),
                Policy::Editorial => Orderings::in_order(items),
                Policy::Learning(learning) => {
                    let unlearnt = Estimates::unlearnt(learning.model);
                    let estimates = snapshot.estimates(key, Subject::of(learning, bucket)).unwrap_or(&unlearnt);
                    let beliefs: Vec<_> = lineup
                        .listings
                        .iter()
                        .map(|(item, listing)| estimates.of(item.0, lineup.module.standing(&listing.item)))
                        .collect();
                    learning.exploration.plan(&beliefs, draws, rng)
                }
            };
            Plan { share: bucket.share, orderings, follows_candidates: *policy == Policy::Editorial }
        });
        plans.collect()
    }

    /// Fills the slots as the bucket at `bucket` would, and adds the slate's items to `items`.
    pub fn fill<'a>(&'a self, ask: &Ask<'_>, bucket: usize, rng: &mut impl Rng, items: &mut Vec<&'a Item>) -> Slate {
        if !self.used.load(Relaxed) {
            self.used.store(true, Relaxed);
        }
        let plans = self.plans();
        let eligible = ask.candidates.map(|candidates| self.lineup.eligible(candidates));
        let by_bucket: SmallVec<[Slots<'_>; 4]> =
            plans.iter().map(|plan| plan.slots(ask.slots, eligible.as_deref())).collect();
        let served = &by_bucket[bucket];
        let (mut placements, mut above) = (Vec::with_capacity(served.count()), served.nothing_above());
        served.sample(rng, |index| {
            let slot = placements.len();
            let mut propensity =
                Propensity { in_slot: 0.0, given_above: served.chance_given(index, &mut above), across_buckets: 0.0 };
            for (other, (plan, slots)) in plans.iter().zip(&by_bucket).enumerate() {
                let chance = slots.chance(index, slot);
                propensity.across_buckets += plan.share * chance;
                if other == bucket {
                    propensity.in_slot = chance;
                }
            }
            // Shares that sum to 1 can round to a little more.
            propensity.across_buckets = propensity.across_buckets.min(1.0);
            let (item, listing) = &self.lineup.listings[usize::from(index)];
            placements.push(Placement { item: *item, propensity: Some(propensity) });
            items.push(&listing.item);
        });
        drop(by_bucket);
        Slate {
            module: self.key,
            wait_for_views: self.wait_for_views,
            pool: Some(self.lineup.pool.key),
            eligible,
            placements,
        }
    }

    /// P(`item` in `slot`), counted from 1, in the main bucket.
    pub fn chance(&self, candidates: Option<&[ItemKey]>, item: ItemKey, slot: usize) -> f64 {
        let eligible = candidates.map(|candidates| self.lineup.eligible(candidates));
        let index = self.lineup.index(item).filter(|index| eligible.as_ref().is_none_or(|all| all.contains(index)));
        index.map_or(0.0, |index| self.plans()[0].slots(slot, eligible.as_deref()).chance(index, slot - 1))
    }
}
