//! How each item's variants have done, and the shares in which to serve them.

use std::collections::{BTreeMap, BTreeSet};

use masthead_models::Tally;
use masthead_models::variants::Variants;
use serde::{Deserialize, Serialize};

use super::module::ModuleLearner;
use super::note::Note;
use crate::catalog::{Catalog, Listing, Module};
use crate::keys::{ItemKey, ModuleKey, VariantKey};
use crate::record::Spot;
use crate::report::Showings;
use crate::{Span, Time};

/// An item is taken to be shown for no longer than this.
const LONGEST_TRIAL: Span = Span::hours(12);

/// All modules and policies share it, as a variant is compared only with the others of its item.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct VariantLearner {
    variants: Variants,
    /// By trial and variant.
    totals: BTreeMap<(u64, VariantKey), Showings>,
}

/// For each item on trial, the share of each of its variants.
pub(crate) type Shares = BTreeMap<(ModuleKey, ItemKey), Vec<(VariantKey, f64)>>;

impl VariantLearner {
    pub(super) fn take(&mut self, note: &Note<'_>, module: &Module, learner: &ModuleLearner) {
        for (Spot { slot, item, variant, .. }, added) in note.counts() {
            let Some(variant) = variant else { continue };
            *self.totals.entry((trial(note.module, item), variant)).or_default() += added;
            let is_live = module.listings.get(&item).is_some_and(|listing| listing.item.is_live(note.arrived));
            if is_live && learner.is_tracked(note.visited.second()) {
                let exposure = added.showings as f64 * learner.interpreter.slot_weight(slot);
                let seen = Tally { clicks: added.clicks as f64, exposure };
                self.variants.observe(trial(note.module, item), variant.0.into(), seen);
            }
        }
    }

    pub(super) fn settle(&mut self, catalog: &Catalog, now: Time) {
        let live = with_variants(catalog, now).map(|(module, item, listing)| (trial(module, item), listing));
        let current: BTreeSet<_> =
            live.flat_map(|(trial, own)| own.variants.iter().map(move |&key| (trial, key))).collect();
        self.variants
            .settle(|trial| current.range((trial, VariantKey(0))..=(trial, VariantKey(u32::MAX))).next().is_some());
        self.totals.retain(|variant, _| current.contains(variant));
    }

    pub(super) fn shares(&self, catalog: &Catalog, now: Time, visits_a_second: impl Fn(ModuleKey) -> f64) -> Shares {
        let shares = with_variants(catalog, now).map(|(module, item, listing)| {
            let life = listing.item.ends.map_or(LONGEST_TRIAL, |ends| LONGEST_TRIAL.min(ends - now));
            let to_come = visits_a_second(module) * life.as_seconds();
            let shares = self.variants.shares(trial(module, item), &keys(listing), to_come);
            ((module, item), listing.variants.iter().copied().zip(shares).collect())
        });
        shares.collect()
    }

    /// For each of the item's variants, its totals and its chance of being the best.
    pub fn results(
        &self,
        module: ModuleKey,
        item: ItemKey,
        listing: &Listing,
    ) -> impl Iterator<Item = (Showings, f64)> {
        let trial = trial(module, item);
        let chances =
            (!listing.variants.is_empty()).then(|| self.variants.chances_of_being_best(trial, &keys(listing)));
        let totals =
            listing.variants.iter().map(move |&key| self.totals.get(&(trial, key)).copied().unwrap_or_default());
        totals.zip(chances.unwrap_or_default())
    }
}

/// An item has a trial in each of its modules, as a headline may suit one place and not another.
fn trial(module: ModuleKey, item: ItemKey) -> u64 {
    module.0.rotate_left(1) ^ item.0
}

/// The live items that have any.
fn with_variants(catalog: &Catalog, now: Time) -> impl Iterator<Item = (ModuleKey, ItemKey, &Listing)> {
    let all =
        catalog.modules().flat_map(|(key, module)| module.listings.iter().map(move |(&item, own)| (key, item, &**own)));
    all.filter(move |(.., listing)| !listing.variants.is_empty() && listing.item.is_live(now))
}

fn keys(listing: &Listing) -> Vec<u64> {
    listing.variants.iter().map(|key| key.0.into()).collect()
}
