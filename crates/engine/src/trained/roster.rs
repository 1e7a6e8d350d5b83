//! Who was in training.

use std::hash::Hash;

use foldhash::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use crate::keys::UserKey;

/// The key of a user in a table. An id as `export` writes it, `u` and 16 hexadecimal digits, spells its own.
pub fn user_key(id: &str) -> UserKey {
    exported_key(id).unwrap_or_else(|| UserKey(xxh3_64(id.as_bytes())))
}

/// How tables spell a key. The letter keeps spreadsheets from taking it for a number.
pub fn exported_id(key: UserKey) -> String {
    format!("u{:016x}", key.0)
}

pub fn exported_key(id: &str) -> Option<UserKey> {
    let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    let digits = id.strip_prefix('u').filter(|digits| digits.len() == 16 && digits.bytes().all(is_digit))?;
    u64::from_str_radix(digits, 16).ok().map(UserKey)
}

/// Keys, numbered in the order given.
#[derive(Clone, Debug)]
pub struct Roster<K> {
    keys: Vec<K>,
    indexes: HashMap<K, u32>,
}

impl<K: Copy + Eq + Hash> Roster<K> {
    pub fn index(&self, key: K) -> Option<u32> {
        self.indexes.get(&key).copied()
    }

    pub fn keys(&self) -> &[K] {
        &self.keys
    }
}

impl Roster<UserKey> {
    /// Gives a user's place a key that follows from the place alone.
    pub(crate) fn unlink(&mut self, user: UserKey) {
        let Some(index) = self.indexes.remove(&user) else { return };
        self.keys[index as usize] = UserKey(index.into());
        self.indexes.insert(UserKey(index.into()), index);
    }
}

impl<K: Copy + Eq + Hash> FromIterator<K> for Roster<K> {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Roster<K> {
        let keys: Vec<K> = keys.into_iter().collect();
        Roster { indexes: keys.iter().copied().zip(0..).collect(), keys }
    }
}

impl<K: PartialEq> PartialEq for Roster<K> {
    fn eq(&self, other: &Roster<K>) -> bool {
        self.keys == other.keys
    }
}

impl<K: Serialize> Serialize for Roster<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.keys.serialize(serializer)
    }
}

impl<'de, K: Copy + Eq + Hash + Deserialize<'de>> Deserialize<'de> for Roster<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Roster<K>, D::Error> {
        Ok(Vec::deserialize(deserializer)?.into_iter().collect())
    }
}
