//! A map that the learner writes and rankers read, which forgets its idlest entries to stay within a size and an age.
//!
//! Each partition keeps two generations. An entry that is changed moves to the young one, and when that is full or its
//! time has passed, the old one is forgotten.

use std::sync::{Arc, RwLock, RwLockReadGuard};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Partitions;
use crate::record::PARTITIONS;
use crate::{Span, Time};

pub(super) trait Kept: Clone + PartialEq {
    /// An entry that is not changed lasts from one to two of these.
    const GENERATION: Span;

    /// Bytes held on the heap.
    fn heap(&self) -> usize;

    /// With its key, the map's spare room and the allocator's.
    fn size(&self) -> u64 {
        (3 * size_of::<(u64, Self)>() / 2 + self.heap().next_multiple_of(16)) as u64
    }
}

/// Keys are hashes. Clones share one map.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Generations<T>(Arc<[RwLock<Partition<T>>]>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Partition<T> {
    young: HashMap<u64, T>,
    old: HashMap<u64, T>,
    young_bytes: u64,
    /// Counted in generations.
    age: i64,
}

impl<T: Kept> Generations<T> {
    pub fn with<R>(&self, key: u64, read_it: impl FnOnce(Option<&T>) -> R) -> R {
        let partition = read(self.partition(key));
        read_it(partition.young.get(&key).or_else(|| partition.old.get(&key)))
    }

    pub fn get(&self, key: u64) -> Option<T> {
        self.with(key, |entry| entry.cloned())
    }

    /// As [`Generations::update`].
    pub fn set(&self, key: u64, entry: Option<T>, now: Time, bytes: u64) {
        match entry {
            Some(entry) => self.update(key, now, bytes, || Some(entry.clone()), |kept| kept.clone_from(&entry)),
            None => self.remove(key),
        }
    }

    pub fn keep_only(&self, partitions: Partitions) {
        for (_, partition) in (0..).zip(self.0.iter()).filter(|(index, _)| !partitions.has_partition(*index)) {
            change(partition, |partition| [partition.turn(), partition.turn()]);
        }
    }

    /// Changes an entry. If there is none, `new` may give one. `bytes` is the room of the whole map.
    pub fn update(
        &self,
        key: u64,
        now: Time,
        bytes: u64,
        new: impl FnOnce() -> Option<T>,
        update: impl FnOnce(&mut T),
    ) {
        change(self.partition(key), |partition| {
            let mut forgotten = partition.reach(now);
            let Partition { young, old, young_bytes, .. } = partition;
            let entry = match young.entry(key) {
                std::collections::hash_map::Entry::Occupied(entry) => {
                    *young_bytes = young_bytes.saturating_sub(entry.get().size());
                    Some(entry.into_mut())
                }
                std::collections::hash_map::Entry::Vacant(entry) => {
                    old.remove(&key).or_else(new).map(|kept| entry.insert(kept))
                }
            };
            if let Some(entry) = entry {
                update(entry);
                *young_bytes += entry.size();
            }
            forgotten.extend((partition.young_bytes > bytes / PARTITIONS / 2).then(|| partition.turn()));
            forgotten
        });
    }

    /// Its room is free again once its generation has passed.
    pub fn remove(&self, key: u64) {
        change(self.partition(key), |Partition { young, old, .. }| (young.remove(&key), old.remove(&key)));
    }

    /// Removes the entries that `picks` among those in the partition of `key`.
    pub fn remove_beside(&self, key: u64, picks: impl Fn(&T) -> bool) {
        change(self.partition(key), |Partition { young, old, .. }| {
            [young, old].map(|generation| generation.retain(|_, entry| !picks(entry)))
        });
    }

    /// Forgets what is too old by `now`.
    pub fn reach(&self, now: Time) {
        for partition in self.0.iter().filter(|partition| read(partition).age < age::<T>(now)) {
            change(partition, |partition| partition.reach(now));
        }
    }

    /// What `pick` gives for whole partitions of entries, until there are `most`. Equal maps give equal lists.
    pub fn sample<R>(&self, most: usize, pick: impl Fn(&T) -> Option<R>) -> Vec<R> {
        let mut picked = Vec::new();
        for partition in self.0.iter() {
            if picked.len() < most {
                let Partition { young, old, .. } = &*read(partition);
                picked.extend(young.iter().chain(old).filter_map(|(&key, entry)| Some((key, pick(entry)?))));
            }
        }
        picked.sort_unstable_by_key(|(key, _)| *key);
        picked.into_iter().map(|(_, picked)| picked).collect()
    }

    /// One that shares nothing with this.
    pub fn copy(&self) -> Generations<T> {
        Generations(self.0.iter().map(|partition| RwLock::new(read(partition).clone())).collect())
    }

    fn partition(&self, key: u64) -> &RwLock<Partition<T>> {
        &self.0[(key % PARTITIONS) as usize]
    }
}

impl<T: Kept> Partition<T> {
    fn reach(&mut self, now: Time) -> Vec<HashMap<u64, T>> {
        let passed = (age::<T>(now) - self.age).max(0);
        self.age += passed;
        (0..passed.min(2)).map(|_| self.turn()).collect()
    }

    fn turn(&mut self) -> HashMap<u64, T> {
        self.young_bytes = 0;
        std::mem::replace(&mut self.old, std::mem::take(&mut self.young))
    }
}

fn age<T: Kept>(time: Time) -> i64 {
    time.0.div_euclid(T::GENERATION.0)
}

fn read<T>(partition: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    partition.read().expect("nothing panics under this lock")
}

/// What `change` gives back is dropped after the lock is free, so that no visit waits for a generation to be freed.
fn change<T, R>(partition: &RwLock<T>, change: impl FnOnce(&mut T) -> R) {
    let forgotten = change(&mut partition.write().expect("nothing panics under this lock"));
    drop(forgotten);
}

impl<T> Default for Generations<T> {
    fn default() -> Generations<T> {
        let empty = || Partition { young: HashMap::default(), old: HashMap::default(), young_bytes: 0, age: 0 };
        Generations((0..PARTITIONS).map(|_| RwLock::new(empty())).collect())
    }
}

impl<T: PartialEq> PartialEq for Generations<T> {
    fn eq(&self, other: &Generations<T>) -> bool {
        self.0.iter().zip(other.0.iter()).all(|(own, other)| *read(own) == *read(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Kept for u8 {
        const GENERATION: Span = Span::days(30);
        fn heap(&self) -> usize {
            100
        }
    }

    fn touch(map: &Generations<u8>, key: u64) {
        map.update(key, Time(0), 1 << 20, || Some(0), |_| {});
    }

    fn knows(map: &Generations<u8>, key: u64) -> bool {
        map.with(key, |entry| entry.is_some())
    }

    #[test]
    fn memory_is_capped_and_the_entries_that_go_are_the_idle_ones() {
        let map = Generations::default();
        (1..100_000).flat_map(|key| [key, 0]).for_each(|key| touch(&map, key));
        let held = (0..100_000).filter(|&key| knows(&map, key)).count() as u64 * 0_u8.size();
        assert!((1 << 19..(1 << 20) + (1 << 15)).contains(&held), "{held}");
        assert!(knows(&map, 0) && knows(&map, 99_999) && !knows(&map, 1));
    }

    #[test]
    fn an_idle_entry_is_forgotten_within_two_generations() {
        let map = Generations::default();
        touch(&map, 1);
        for (days, known) in [(59, true), (60, false)] {
            map.reach(Time(0) + Span::days(days));
            assert_eq!(knows(&map, 1), known);
        }
    }
}
