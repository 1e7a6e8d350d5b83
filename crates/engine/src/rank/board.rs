//! One module's plans for an epoch, and the filling of its slots.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use masthead_models::bandits::{Orderings, Outlook, Slots};
use rand::Rng;
use smallvec::SmallVec;

use super::lineup::Lineup;
use super::{Ask, Basis, seeded};
use crate::installed::Profile;
use crate::keys::{ItemKey, ModuleKey};
use crate::learn::{Beliefs, Snapshot, Subject};
use crate::record::{Placement, Propensity, Slate};
use crate::{Config, Item, Policy};

/// Large pools draw fewer orders, so that a plan takes no longer to make than this many draws of an item.
const ITEM_DRAWS_A_PLAN: usize = 80_000;
/// Segments share an epoch's visits, and so share its draws, down to this many each.
const FEWEST_DRAWS_A_SEGMENT: usize = 8;

#[derive(Debug)]
pub(super) struct Board {
    key: ModuleKey,
    pub lineup: Arc<Lineup>,
    wait_for_views: bool,
    config: Arc<Config>,
    pub snapshot: Arc<Snapshot>,
    draws: usize,
    seed: u64,
    /// In the config's order.
    buckets: Vec<Plans>,
}

/// One bucket's plans: for all visitors, and then for each segment.
#[derive(Debug)]
struct Plans {
    share: f64,
    policy: Policy,
    subject: Option<Subject>,
    plans: Vec<Plan>,
}

/// It is made when first needed, so an idle module or segment costs nothing.
#[derive(Debug, Default)]
struct Plan {
    orderings: OnceLock<Orderings>,
    used: AtomicBool,
}

impl Board {
    pub fn new(key: ModuleKey, lineup: Arc<Lineup>, basis: &Basis, draws: usize, seed: u64) -> Board {
        let (config, snapshot) = (basis.config.clone(), basis.snapshot.clone());
        let wait_for_views = config.modules.get(&lineup.module.id).is_some_and(|module| module.wait_for_views);
        let buckets = config.buckets.iter().map(|bucket| {
            let policy = config.policy_in(bucket, &lineup.module.id).policy;
            let subject = policy.learning().map(|learning| Subject::of(learning, bucket));
            let segments = subject.and_then(|subject| snapshot.beliefs(key, subject)).map_or(0, Beliefs::segments);
            Plans { share: bucket.share, policy, subject, plans: (0..=segments).map(|_| Plan::default()).collect() }
        });
        let buckets = buckets.collect();
        Board { key, lineup, wait_for_views, config, snapshot, draws, seed, buckets }
    }

    /// Makes now the plans that had visits on the board before this one, so that the next visit need not.
    pub fn prepare_after(&self, earlier: &Board) {
        for (bucket, (own, before)) in self.buckets.iter().zip(&earlier.buckets).enumerate() {
            let used =
                before.plans.iter().take(own.plans.len()).enumerate().filter(|(_, plan)| plan.used.load(Relaxed));
            for (at, _) in used {
                self.orderings(bucket, at);
            }
        }
    }

    /// Why the module cannot have a single slot, if it cannot. All buckets count, so that no visit is spared by luck.
    pub fn unfit_for_one_slot(&self) -> Option<String> {
        self.config.buckets.iter().zip(&self.buckets).find_map(|(bucket, own)| {
            let (reason, named) =
                (own.policy.unfit_for_one_slot()?, self.config.policy_in(bucket, &self.lineup.module.id));
            Some(format!("must be at least 2: policy `{}` {reason}", named.name))
        })
    }

    fn beliefs(&self, bucket: usize) -> Option<&Beliefs> {
        self.snapshot.beliefs(self.key, self.buckets[bucket].subject?)
    }

    /// `at` is an index into the bucket's plans.
    fn orderings(&self, bucket: usize, at: usize) -> &Orderings {
        let (Plans { policy, plans, .. }, lineup) = (&self.buckets[bucket], &self.lineup);
        plans[at].orderings.get_or_init(|| match policy {
            Policy::Random => Orderings::uniform(lineup.listings.len()),
            Policy::Editorial => Orderings::in_order(lineup.listings.len()),
            Policy::Learning(learning) => {
                let unlearnt = Beliefs::unlearnt(learning.model);
                let beliefs = self.beliefs(bucket).unwrap_or(&unlearnt);
                let listings = lineup.listings.iter();
                let beliefs: Vec<_> = listings
                    .map(|(item, listing)| beliefs.of(*item, lineup.module.standing(&listing.item), at.checked_sub(1)))
                    .collect();
                let draws = self.draws.min(ITEM_DRAWS_A_PLAN / beliefs.len().max(1));
                let draws = (draws / plans.len()).max(FEWEST_DRAWS_A_SEGMENT).min(draws);
                let outlook = Outlook { batch: 1.0, remaining: &vec![1.0; beliefs.len()], slot_weights: &[1.0] };
                learning
                    .exploration
                    .plan(&beliefs, &outlook, draws, &mut seeded(self.seed, [bucket as u64, at as u64]))
                    .orderings()
            }
        })
    }

    /// What the bucket at `bucket` would do for this visitor.
    fn slots<'a>(&'a self, bucket: usize, profile: &Profile, count: usize, eligible: Option<&'a [u16]>) -> Slots<'a> {
        let Plans { policy, plans, .. } = &self.buckets[bucket];
        let segmented = (plans.len() > 1).then(|| self.beliefs(bucket)).flatten();
        let at = segmented.and_then(|beliefs| beliefs.segment(profile)).map_or(0, |segment| segment + 1);
        if !plans[at].used.load(Relaxed) {
            plans[at].used.store(true, Relaxed);
        }
        match eligible {
            None => self.orderings(bucket, at).slots(count),
            Some(eligible) if *policy == Policy::Editorial => Slots::in_order(count, eligible),
            Some(eligible) => self.orderings(bucket, at).slots_among(count, eligible),
        }
    }

    /// Fills the slots as the bucket at `bucket` would, and adds the slate's items to `items`.
    pub fn fill<'a>(
        &'a self,
        ask: &Ask<'_>,
        bucket: usize,
        profile: &Profile,
        rng: &mut impl Rng,
        items: &mut Vec<&'a Item>,
    ) -> Slate {
        let eligible = ask.candidates.map(|candidates| self.lineup.eligible(candidates));
        let by_bucket: SmallVec<[Slots<'_>; 4]> =
            (0..self.buckets.len()).map(|bucket| self.slots(bucket, profile, ask.slots, eligible.as_deref())).collect();
        let served = &by_bucket[bucket];
        let (mut placements, mut above) = (Vec::with_capacity(served.count()), served.nothing_above());
        served.sample(rng, |index| {
            let slot = placements.len();
            let mut propensity =
                Propensity { in_slot: 0.0, given_above: served.chance_given(index, &mut above), across_buckets: 0.0 };
            for (other, (plans, slots)) in self.buckets.iter().zip(&by_bucket).enumerate() {
                let chance = slots.chance(index, slot);
                propensity.across_buckets += plans.share * chance;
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
            past_clicks: None,
            pool: Some(self.lineup.pool.key),
            eligible,
            placements,
        }
    }

    /// P(`item` in `slot`), counted from 1, in the main bucket.
    pub fn chance(&self, profile: &Profile, candidates: Option<&[ItemKey]>, item: ItemKey, slot: usize) -> f64 {
        let eligible = candidates.map(|candidates| self.lineup.eligible(candidates));
        let index = self.lineup.index(item).filter(|index| eligible.as_ref().is_none_or(|all| all.contains(index)));
        index.map_or(0.0, |index| self.slots(0, profile, slot, eligible.as_deref()).chance(index, slot - 1))
    }
}
