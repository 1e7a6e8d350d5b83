//! The offset of `gbdt`.

use masthead_engine::trained::Entry;
use masthead_models::Loss;
use masthead_models::regression::Cell;
use masthead_models::sparse::Sparse;
use masthead_models::trees::{Binned, Gbdt, Paired};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Layout;

pub(super) const MOST_TREES: usize = 200;
/// Cells without a click are sampled down to about this many for each with one, but to no fewer than `LEAST_MISSES`.
const MISSES_A_HIT: f64 = 15.0;
const LEAST_MISSES: f64 = 1e5;

/// A model without the `held` items, which decide how many trees there are, and one of as many trees on all items.
pub(super) fn fit(layout: &Layout<'_>, held: &[bool], loss: Loss, most_trees: usize, seed: u64) -> [Paired; 2] {
    let (users, items) = (&layout.data.user_features, &layout.rows);
    let is_miss = |cell: &Cell| loss == Loss::Logistic && cell.target == 0.0;
    let misses = layout.cells.iter().flatten().filter(|cell| is_miss(cell)).count() as f64;
    let hits = layout.cells.iter().map(Vec::len).sum::<usize>() as f64 - misses;
    let kept_share = ((hits * MISSES_A_HIT).max(LEAST_MISSES) / misses).min(1.0);

    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let (mut starts, mut entries) = (vec![0], Vec::<Entry>::new());
    let (mut targets, mut weights, mut is_held) = (Vec::new(), Vec::new(), Vec::new());
    let has_held_items = held.contains(&true);
    for (item, cell) in layout.cells.iter().enumerate().flat_map(|(item, all)| all.iter().map(move |cell| (item, cell)))
    {
        let chance = if is_miss(cell) { kept_share } else { 1.0 };
        if !random.random_bool(chance) {
            continue;
        }
        let parts = [users.row(cell.user as usize), items.row(item), layout.observation_row(cell.observation)];
        for (part, first) in parts.into_iter().zip([0, users.width(), users.width() + items.width()]) {
            entries.extend(part.iter().map(|&(column, value)| (first as u32 + column, value)));
        }
        starts.push(entries.len());
        targets.push(f64::from(cell.target));
        weights.push(f64::from(cell.weight) / chance);
        is_held.push(if has_held_items { held[item] } else { random.random_bool(0.25) });
    }
    let width = users.width() + items.width() + layout.data.observation_features.width();
    let binned = Binned::new(&Sparse::new(width, starts, entries));

    let settings =
        Gbdt { loss, most_trees, depth: Paired::DEPTH, least_weight: 20.0, penalty: 50.0, ..Gbdt::default() };
    let partial = settings.fit_holding(&binned, &targets, &weights, &is_held, seed);
    is_held.fill(false);
    let whole =
        Gbdt { most_trees: partial.trees(), ..settings }.fit_holding(&binned, &targets, &weights, &is_held, seed);
    [partial, whole].map(|model| Paired::new(&model, users.width(), items.width()))
}
