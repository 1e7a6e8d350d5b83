//! Composes the slates of modules that rules shape, or that share items.
//!
//! Every page that a bucket could serve this visitor is written out with its chance, so propensities stay sums. One lot
//! decides all that is decided by shares, which makes the pages as many as those choices together, not their product.

use masthead_models::bandits::Hands;
use rand::{Rng, RngExt};
use smallvec::SmallVec;

use super::brief::{Brief, Picks};
use super::compositor::{Compositor, Stage};
use super::preference::Preference;
use crate::installed::Profile;
use crate::record::Propensity;

/// A slate for each module, as `bucket` would serve them.
pub(super) fn fill(briefs: &[&Brief<'_>], bucket: usize, profile: &Profile, rng: &mut impl Rng) -> SmallVec<Picks, 1> {
    let served = compose(briefs, bucket, profile);
    let page = served[0].pick(rng.random());
    let deal = |hands: &Hands| {
        let slate = hands.deal(page, rng);
        let pick = |(slot, (&item, given_above))| {
            (item, Propensity { in_slot: hands.chance(item, slot), given_above, across_buckets: 0.0 })
        };
        slate.iter().zip(hands.chances_given_above(&slate)).enumerate().map(pick).collect()
    };
    let mut slates: SmallVec<Picks, 1> = served.iter().map(deal).collect();
    let shares = || briefs[0].board.shares().enumerate().filter(|(_, share)| *share > 0.0);
    let learns = |&(bucket, _): &(usize, f64)| briefs.iter().any(|brief| brief.board.planner(bucket).is_some());
    for (other, share) in shares().filter(learns) {
        let pages = (other != bucket).then(|| compose(briefs, other, profile));
        for (module, picks) in slates.iter_mut().enumerate() {
            for (slot, (item, propensity)) in picks.iter_mut().enumerate() {
                let chance = pages.as_ref().map_or(propensity.in_slot, |pages| pages[module].chance(*item, slot));
                propensity.across_buckets += share * chance;
            }
        }
    }
    briefs[0].board.baselines.add_to(&mut slates, briefs, |tell| {
        for (other, share) in shares().filter(|other| !learns(other)) {
            for (module, hands) in compose(briefs, other, profile).iter().enumerate() {
                hands.for_each_chance(|item, slot, chance| tell(module, item, slot, share * chance));
            }
        }
    });
    slates
}

/// For each module, its slate on each page.
pub(super) fn compose(briefs: &[&Brief<'_>], bucket: usize, profile: &Profile) -> SmallVec<Hands, 1> {
    let preferences: SmallVec<Preference<'_>, 1> =
        briefs.iter().map(|brief| brief.board.preference(bucket, profile, brief)).collect();
    let (mut modules, mut owed) = (Vec::with_capacity(briefs.len()), 0.0);
    for (brief, preference) in briefs.iter().zip(&preferences) {
        modules.push(Compositor::new(brief, preference, owed));
        owed += brief.ruling.minimums.iter().map(|(_, share)| share).sum::<f64>();
    }
    for (at, brief) in briefs.iter().enumerate() {
        let needs = brief.pool().len().min(brief.ask.slots);
        let has_enough = |other: &Brief<'_>| {
            other.pool().len() >= other.ask.slots + needs
                || !other.board.lineup.shares_an_item_with(&brief.board.lineup)
        };
        modules[at].can_be_spared =
            briefs.iter().enumerate().all(|(other_at, other)| other_at == at || has_enough(other));
    }
    let mut cuts: SmallVec<f64, 8> = [0.0, 1.0].into();
    modules.iter().for_each(|module| cuts.extend(module.cuts().filter(|cut| (0.0..1.0).contains(cut))));
    cuts.sort_unstable_by(f64::total_cmp);
    cuts.dedup();

    let mut weights = SmallVec::<f64, 64>::new();
    for (from, to) in cuts.iter().zip(&cuts[1..]) {
        modules.iter_mut().for_each(|module| module.begin_stretch(from.midpoint(*to)));
        let first = weights.len();
        while weights.len() == first || modules.iter().any(|module| module.wants_page(weights.len() - first)) {
            weights.push(compose_one(&mut modules, weights.len() - first));
        }
        let scale = (to - from) / weights[first..].iter().sum::<f64>();
        weights[first..].iter_mut().for_each(|weight| *weight *= scale);
    }
    modules.into_iter().map(|module| module.into_hands(&weights)).collect()
}

/// Gives the page's weight among those of its stretch.
fn compose_one(modules: &mut [Compositor<'_>], number: usize) -> f64 {
    modules.iter_mut().for_each(|module| module.begin_page(number));
    for at in 0..modules.len() {
        modules[at].minimum().into_iter().for_each(|item| place(modules, at, item, Stage::Needed));
    }
    match modules {
        [module] => module.fill(),
        _ => contend(modules),
    }
    modules.iter_mut().map(Compositor::end_page).product::<f64>().clamp(1e-9, 1e9)
}

/// The best claim on the page is met first, so an item goes where it earns most.
fn contend(modules: &mut [Compositor<'_>]) {
    for at in 0..modules.len() {
        while let Some(item) =
            modules[at].is_short().then(|| modules[at].lead().or_else(|| modules[at].next())).flatten()
        {
            place(modules, at, item, Stage::Needed);
        }
    }
    for is_through in [false, true] {
        for at in 0..modules.len() {
            let lead = (modules[at].is_through() == is_through).then(|| modules[at].lead()).flatten();
            lead.into_iter().for_each(|item| place(modules, at, item, Stage::Lead));
        }
    }
    let claim = |(at, module): (usize, &mut Compositor<'_>)| module.next().map(|item| (module.claim(item), at, item));
    let stronger = |best: (f32, _, _), next: (f32, _, _)| if next.0 > best.0 { next } else { best };
    while let Some((_, at, item)) = modules.iter_mut().enumerate().filter_map(claim).reduce(stronger) {
        place(modules, at, item, Stage::Rest);
    }
}

#[inline]
fn place(modules: &mut [Compositor<'_>], at: usize, item: u16, stage: Stage) {
    modules[at].place(item, stage);
    for other in (0..modules.len()).filter(|&other| other != at) {
        let key = modules[at].key(item);
        modules[other].give_up((item, key), stage);
    }
}
