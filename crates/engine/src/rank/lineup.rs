//! A module's pool, laid out for ranking. It holds until an item is edited, starts or ends.

use std::sync::Arc;

use foldhash::HashMap;

use crate::Time;
use crate::catalog::{Listing, Module};
use crate::keys::{ItemKey, ModuleKey, PoolKey};
use crate::record::Pool;

/// Everything in ranking refers to an item by its index here, which is its place in the editors' order.
#[derive(Debug)]
pub(super) struct Lineup {
    pub module: Arc<Module>,
    pub until: Time,
    pub listings: Vec<(ItemKey, Arc<Listing>)>,
    pub pool: Arc<Pool>,
    indices: HashMap<ItemKey, u16>,
}

impl Lineup {
    pub fn new(key: ModuleKey, module: &Arc<Module>, now: Time) -> Lineup {
        let listings: Vec<_> = module.pool(now).into_iter().map(|(key, listing)| (key, listing.clone())).collect();
        let keys = || listings.iter().map(|(key, _)| *key);
        let items = listings.iter().map(|(_, listing)| listing.item.id.clone()).collect();
        Lineup {
            module: module.clone(),
            until: module.next_change(now),
            pool: Arc::new(Pool { key: PoolKey::of(key, keys()), module: module.id.clone(), items }),
            indices: keys().zip(0..).collect(),
            listings,
        }
    }

    pub fn index(&self, item: ItemKey) -> Option<u16> {
        self.indices.get(&item).copied()
    }

    /// The candidates that are live, each once, in their order.
    pub fn eligible(&self, candidates: &[ItemKey]) -> Vec<u16> {
        let mut listed = vec![false; self.listings.len()];
        let live = candidates.iter().filter_map(|&candidate| self.index(candidate));
        live.filter(|&index| !std::mem::replace(&mut listed[usize::from(index)], true)).collect()
    }
}
