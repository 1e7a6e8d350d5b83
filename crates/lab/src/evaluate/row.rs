//! A log's row, with names replaced by numbers.

use masthead_engine::Time;
use masthead_engine::keys::ItemKey;
use masthead_engine::keys::ModuleKey;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::numbered::Numbered;

pub const NO_POOL: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Row {
    pub time: Time,
    /// What the estimators divide by, or NaN.
    pub propensity: f64,
    /// What they add up: the click, or the outcome that takes its place.
    pub value: f64,
    pub weight: f32,
    pub listing: u32,
    pub pool: u32,
    /// An index into its stretch's visits, if the log keeps them.
    pub visit: u32,
    pub bucket: u16,
    /// Only tells whether the row's bucket is uniform: see [`Row::choices`].
    pub quarter_choices: u16,
    /// Shared by the rows of a user, or else of a visit, as their clicks are not independent.
    pub group: u16,
    pub slot: u8,
    pub click: bool,
}

impl Row {
    /// How many equally likely items would give the row's propensity within its bucket, to the nearest quarter.
    pub fn choices(&self) -> f32 {
        f32::from(self.quarter_choices) / 4.0
    }
}

/// An item in a module.
#[derive(Clone, Debug)]
pub struct Listing {
    pub module: u32,
    pub key: ItemKey,
    pub id: String,
}

/// What the numbers in rows stand for.
#[derive(Default)]
pub struct Names {
    pub modules: Numbered<u64, String>,
    pub buckets: Numbered<u64, String>,
    pub listings: Numbered<(u32, ItemKey), Listing>,
    /// The listings of each, in the order given.
    pub pools: Numbered<u64, Vec<u32>>,
}

impl Names {
    pub fn listing(&self, row: &Row) -> &Listing {
        &self.listings.values[row.listing as usize]
    }

    pub fn pool(&self, row: &Row) -> Option<&[u32]> {
        self.pools.values.get(row.pool as usize).map(Vec::as_slice)
    }

    pub fn module_keys(&self) -> Vec<ModuleKey> {
        self.modules.values.iter().map(|id| ModuleKey::of(id)).collect()
    }

    pub fn number_listing(&mut self, module: u32, id: &str) -> u32 {
        let key = ItemKey::of(id);
        self.listings.number((module, key), || Listing { module, key, id: id.into() })
    }

    pub fn number_pool(&mut self, members: Vec<u32>) -> u32 {
        let bytes: Vec<_> = members.iter().flat_map(|member| member.to_le_bytes()).collect();
        self.pools.number(xxh3_64(&bytes), || members)
    }

    /// Takes in `other`, and gives what renumbers its rows.
    pub fn adopt(&mut self, other: &Names) -> impl Fn(&Row) -> Row + use<> {
        let modules: Vec<_> = other.modules.values.iter().map(|id| self.modules.name(id)).collect();
        let buckets: Vec<_> = other.buckets.values.iter().map(|name| self.buckets.name(name)).collect();
        let renumber = |listing: &Listing| self.number_listing(modules[listing.module as usize], &listing.id);
        let listings: Vec<_> = other.listings.values.iter().map(renumber).collect();
        let renumber = |pool: &Vec<u32>| self.number_pool(pool.iter().map(|at| listings[*at as usize]).collect());
        let pools: Vec<_> = other.pools.values.iter().map(renumber).collect();
        move |row| Row {
            listing: listings[row.listing as usize],
            pool: pools.get(row.pool as usize).copied().unwrap_or(NO_POOL),
            bucket: buckets[usize::from(row.bucket)] as u16,
            ..*row
        }
    }
}
