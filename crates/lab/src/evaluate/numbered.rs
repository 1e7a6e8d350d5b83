//! Replaces names by small numbers.

use std::hash::Hash;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

/// Values numbered in the order of their first appearance.
pub struct Numbered<K, V> {
    numbers: HashMap<K, u32>,
    pub values: Vec<V>,
}

impl<K, V> Default for Numbered<K, V> {
    fn default() -> Self {
        Numbered { numbers: HashMap::default(), values: Vec::new() }
    }
}

impl<K: Hash + Eq, V> Numbered<K, V> {
    pub fn number(&mut self, key: K, value: impl FnOnce() -> V) -> u32 {
        self.numbers.get(&key).copied().unwrap_or_else(|| {
            let number = self.values.len() as u32;
            self.numbers.insert(key, number);
            self.values.push(value());
            number
        })
    }
}

impl Numbered<u64, String> {
    #[inline]
    pub fn name(&mut self, name: &str) -> u32 {
        match self.values.first() {
            // Comparing empty strings calls memcmp on a dangling pointer, which stalls processors with AVX-512.
            Some(first) if first.len() == name.len() && (name.is_empty() || first == name) => 0,
            _ => self.number(xxh3_64(name.as_bytes()), || name.into()),
        }
    }
}
