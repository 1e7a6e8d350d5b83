//! Which items the same users click, beyond what the other items explain.

use std::collections::BTreeMap;

use foldhash::HashMap;
use masthead_models::graphical_lasso::{partial_correlation, precision};

use crate::catalog::Module;
use crate::keys::ItemKey;
use crate::users::{Familiarity, Remembered, tag};

/// The most clicked so many items take part, of those with at least so many readers.
const ITEMS: (usize, f64) = (200, 5.0);
const MOST_USERS: usize = 100_000;
/// In standard errors of a correlation between unrelated items.
const PENALTY: f64 = 2.5;

/// For each item, the others whose partial correlation with it is not 0.
#[derive(Clone, Debug, Default)]
pub(crate) struct Relations(BTreeMap<ItemKey, Vec<(ItemKey, f32)>>);

impl Relations {
    /// A user's residual for an item is whether they clicked it, less the share of those shown it who did. It is 0 for an
    /// item that they were not shown, so items do not seem related for being shown together.
    pub fn fit(module: &Module, users: &Remembered) -> Relations {
        let histories = users.sightings_of(MOST_USERS);
        let mut counts: HashMap<u32, (f64, f64, ItemKey)> =
            module.listings.keys().map(|&key| (tag(key), (0.0, 0.0, key))).collect();
        for (tag, own) in histories.iter().flatten() {
            counts.entry(*tag).and_modify(|(readers, shown, _)| {
                (*readers, *shown) = (*readers + f64::from(own.is_read()), *shown + 1.0)
            });
        }
        let mut items: Vec<_> =
            counts.into_values().filter(|(readers, shown, _)| *readers >= ITEMS.1 && readers < shown).collect();
        items.sort_unstable_by(|one, other| other.0.total_cmp(&one.0).then(one.2.cmp(&other.2)));
        items.truncate(ITEMS.0);

        let places: HashMap<u32, usize> = items.iter().map(|(.., key)| tag(*key)).zip(0..).collect();
        let residual = |(tag, own): &(u32, Familiarity)| {
            let (at, (readers, shown, _)) = places.get(tag).map(|&at| (at, items[at]))?;
            Some((at, (f64::from(own.is_read()) - readers / shown) / (readers * (1.0 - readers / shown)).sqrt()))
        };
        let (mut correlations, mut residuals) = (vec![vec![0.0; items.len()]; items.len()], Vec::new());
        for history in &histories {
            residuals.clear();
            residuals.extend(history.iter().filter_map(residual));
            for &(row, own) in &residuals {
                residuals.iter().for_each(|&(column, other)| correlations[row][column] += own * other);
            }
        }
        let shown = items.iter().map(|(_, shown, _)| shown).sum::<f64>() / items.len().max(1) as f64;
        let precision = precision(&correlations, PENALTY / shown.max(1.0).sqrt(), 1e-4);
        let partners = |own: usize| {
            let all = (0..items.len()).filter(|&other| other != own);
            let all = all.map(|other| (items[other].2, partial_correlation(&precision, own, other) as f32));
            (items[own].2, all.filter(|(_, correlation)| *correlation != 0.0).collect())
        };
        Relations((0..items.len()).map(partners).collect())
    }

    pub fn of(&self, item: ItemKey) -> &[(ItemKey, f32)] {
        self.0.get(&item).map_or(&[], Vec::as_slice)
    }
}
