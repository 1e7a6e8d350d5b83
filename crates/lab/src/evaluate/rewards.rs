//! What a row is expected to earn with any item in its slot, for the direct and doubly robust estimators.

use std::array;

use foldhash::HashMap;
use masthead_engine::keys::ItemKey;

use super::log::{Log, Scope};
use super::row::Row;
use super::sheet::Sheet;
use super::visits::Visits;

/// A row is judged by a model that was fitted to the other folds. A user's rows are all in one.
const FOLDS: usize = 5;
const ROUNDS: usize = 10;
/// An item starts as if it had had this many clicks at its module's usual rate.
const PRIOR_CLICKS: f64 = 1.0;

type ByFold = [f64; FOLDS];

pub enum Rewards {
    /// For each module.
    Fitted(Vec<Rates>),
    Given(Sheet),
}

/// An item's level times its slot's factor.
#[derive(Clone, Default)]
pub struct Rates {
    levels: HashMap<ItemKey, ByFold>,
    slots: Vec<ByFold>,
}

/// An item in a slot, with its earnings and its rows outside each fold.
struct Cell {
    item: ItemKey,
    slot: usize,
    outside: [(f64, f64); FOLDS],
}

impl Rewards {
    pub fn fit(log: &Log, scope: Scope<'_>) -> Rewards {
        let mut inside = vec![Vec::<[(f64, f64); FOLDS]>::new(); log.listings.values.len()];
        log.for_each_row(|row| {
            let (slots, slot) = (&mut inside[row.listing as usize], usize::from(row.slot) - 1);
            if scope.has(row) {
                slots.resize(slots.len().max(slot + 1), Default::default());
                let (earned, rows) = &mut slots[slot][fold(row)];
                (*earned, *rows) = (*earned + f64::from(row.weight) * row.value, *rows + f64::from(row.weight));
            }
        });
        let mut cells: Vec<Vec<Cell>> = log.modules.values.iter().map(|_| Vec::new()).collect();
        for (listing, slots) in log.listings.values.iter().zip(inside) {
            cells[listing.module as usize].extend(slots.iter().enumerate().map(|(slot, folds)| {
                let all = folds.iter().fold((0.0, 0.0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
                Cell { item: listing.key, slot, outside: folds.map(|own| (all.0 - own.0, all.1 - own.1)) }
            }));
        }
        Rewards::Fitted(cells.into_iter().map(|cells| Rates::fit(cells, log.deepest_slot.into())).collect())
    }

    #[inline]
    pub fn at<'r>(&'r self, log: &Log, visits: &Visits, row: &Row) -> impl Fn(ItemKey) -> f64 + use<'r> {
        let (module, slot, fold) = (log.listing(row).module as usize, row.slot, fold(row));
        let context = if let Rewards::Given(sheet) = self { sheet.context(log, visits, row) } else { 0 };
        move |item| match self {
            Rewards::Given(sheet) => sheet.get(context, item, slot).unwrap_or(0.0),
            Rewards::Fitted(modules) => {
                let Rates { levels, slots } = &modules[module];
                levels.get(&item).map_or(1.0, |levels| levels[fold]) * slots[usize::from(slot) - 1][fold]
            }
        }
    }
}

impl Rates {
    /// By turns, each slot's factor and then each item's level is what it earned over what the other leads one to expect.
    fn fit(mut cells: Vec<Cell>, slots: usize) -> Rates {
        // The sums below must not depend on the order of the file.
        cells.sort_unstable_by_key(|cell| (cell.item, cell.slot));
        let mut rates = Rates { levels: HashMap::default(), slots: vec![[0.0; FOLDS]; slots] };
        for _ in 0..ROUNDS {
            let mut sums = vec![[(0.0, 0.0); FOLDS]; slots];
            for Cell { item, slot, outside } in &cells {
                let levels = rates.levels.get(item).unwrap_or(&[1.0; FOLDS]);
                for ((sum, (earned, rows)), level) in sums[*slot].iter_mut().zip(outside).zip(levels) {
                    *sum = (sum.0 + earned, sum.1 + rows * level);
                }
            }
            rates.slots = sums
                .iter()
                .map(|own| own.map(|(earned, due)| if due > 0.0 { (earned / due).max(0.0) } else { 0.0 }))
                .collect();
            for own in cells.chunk_by(|one, other| one.item == other.item) {
                let level = |fold: usize| {
                    let earned: f64 = own.iter().map(|cell| cell.outside[fold].0).sum();
                    let due: f64 = own.iter().map(|cell| cell.outside[fold].1 * rates.slots[cell.slot][fold]).sum();
                    (earned.max(0.0) + PRIOR_CLICKS) / (due + PRIOR_CLICKS)
                };
                rates.levels.insert(own[0].item, array::from_fn(level));
            }
        }
        rates
    }
}

fn fold(row: &Row) -> usize {
    usize::from(row.group) % FOLDS
}
