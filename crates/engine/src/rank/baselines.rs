//! The chances of the buckets that ignore the visitor, kept for an epoch.
//!
//! Every composed slate needs them for its propensity across buckets, and rules leave most visitors the same few sets of items.

use std::hash::{BuildHasher, Hasher};
use std::sync::RwLock;

use foldhash::HashMap;

use super::brief::{Brief, Picks};

/// The most chances that are kept for one page, and in all. Others are worked out afresh for each visit.
const MOST_CHANCES: (usize, usize) = (1 << 13, 1 << 20);

#[derive(Debug, Default)]
pub(super) struct Baselines(RwLock<Kept>);

#[derive(Debug, Default)]
struct Kept {
    /// By a fingerprint of the briefs. Each goes by module, item and slot.
    tables: HashMap<u64, Vec<f64>>,
    chances: usize,
}

/// Is told a module, an item, a slot and a chance, of which the same three may have several.
pub(super) type Tell<'a> = &'a mut dyn FnMut(usize, u16, usize, f64);

impl Baselines {
    /// Adds the chances that `work_out` tells, or told for the same briefs, to each pick's propensity across buckets.
    pub fn add_to(&self, slates: &mut [Picks], briefs: &[&Brief<'_>], work_out: impl FnOnce(Tell<'_>)) {
        let mut hasher = foldhash::quality::FixedState::default().build_hasher();
        briefs.iter().for_each(|brief| brief.fingerprint(&mut hasher));
        let start = |module: usize| -> usize {
            briefs[..module].iter().map(|own| own.board.lineup.all.len() * own.ask.slots).sum()
        };
        let place =
            |module: usize, item: u16, slot: usize| start(module) + usize::from(item) * briefs[module].ask.slots + slot;
        let add = |slates: &mut [Picks], table: &[f64]| {
            for (module, picks) in slates.iter_mut().enumerate() {
                for (slot, (item, propensity)) in picks.iter_mut().enumerate() {
                    propensity.across_buckets += table[place(module, *item, slot)];
                }
            }
        };
        let (fingerprint, size) = (hasher.finish(), start(briefs.len()));
        if size > MOST_CHANCES.0 {
            return work_out(&mut |module, item, slot, chance| {
                let pick = slates[module].get_mut(slot).filter(|(other, _)| *other == item);
                pick.into_iter().for_each(|(_, propensity)| propensity.across_buckets += chance);
            });
        }
        let kept = self.0.read().expect("nothing panics under this lock");
        if let Some(table) = kept.tables.get(&fingerprint) {
            return add(slates, table);
        }
        drop(kept);
        let mut table = vec![0.0; size];
        work_out(&mut |module, item, slot, chance| table[place(module, item, slot)] += chance);
        add(slates, &table);
        // A visit would rather not keep it than wait.
        if let Some(kept) = self.0.try_write().as_deref_mut().ok().filter(|kept| kept.chances < MOST_CHANCES.1) {
            kept.chances += size;
            kept.tables.insert(fingerprint, table);
        }
    }
}
