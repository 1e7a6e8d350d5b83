//! Fixed-size stand-ins for names. Being hashes, they agree between processes without a shared table.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

macro_rules! key {
    ($(#[$doc:meta])* $name:ident($width:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(#[serde(with = "postcard::fixint::le")] pub $width);
    };
    ($(#[$doc:meta])* $name:ident($width:ty) of name) => {
        key!($(#[$doc])* $name($width));

        impl $name {
            pub fn of(name: &str) -> $name {
                $name(xxh3_64(name.as_bytes()) as $width)
            }
        }
    };
}

key!(ModuleKey(u64) of name);
key!(ItemKey(u64) of name);
key!(BucketKey(u32) of name);
key!(ModelKey(u32) of name);
key!(VariantKey(u32) of name);
key!(OutcomeKey(u64) of name);
key!(
    /// A hash of all its settings.
    ShapingKey(u64)
);
key!(
    /// A hash of a module and of its live items, in order.
    PoolKey(u64)
);
key!(
    /// A hash of a user's id under a secret that the engine never sees.
    UserKey(u64)
);

impl PoolKey {
    pub fn of(module: ModuleKey, items: impl Iterator<Item = ItemKey>) -> PoolKey {
        PoolKey(items.fold(module.0, |hash, item| xxhash_rust::xxh3::xxh3_64_with_seed(&item.0.to_le_bytes(), hash)))
    }
}
