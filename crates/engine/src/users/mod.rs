//! What the site remembers of each user, in a fixed amount of memory.
//!
//! Each partition keeps two generations. A user who is changed moves to the young one, and when that is full or a month
//! has passed, the old one is forgotten. So who is remembered depends on the records alone.

mod memory;

use std::sync::{Arc, RwLock, RwLockReadGuard};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::keys::{ModuleKey, UserKey};
use crate::record::PARTITIONS;
use crate::{Item, Span, Time};
pub use memory::{INTERESTS, MOST_PAST_CLICKS, Memory};

const GENERATION: Span = Span::days(30);
/// Past this many, changes do not wait for the epoch to end.
const MOST_PENDING: usize = 1 << 16;

/// The learner's side. Changes reach rankers an epoch at a time, so that equal requests within one get equal answers.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Users {
    shared: Remembered,
    pending: Vec<Click>,
    bytes: u64,
}

/// The rankers' side. Clones share one store.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Remembered(Arc<[RwLock<Partition>]>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Partition {
    young: HashMap<UserKey, Memory>,
    old: HashMap<UserKey, Memory>,
    young_bytes: u64,
    /// Counted in [`GENERATION`]s.
    month: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Click {
    user: UserKey,
    time: Time,
    module: ModuleKey,
    topics: Vec<String>,
}

impl Users {
    pub fn shared(&self) -> Remembered {
        self.shared.clone()
    }

    pub fn limit_to(&mut self, bytes: u64, now: Time) {
        self.publish(now);
        self.bytes = bytes;
    }

    /// `time` never decreases.
    pub fn add_click(&mut self, user: UserKey, time: Time, module: ModuleKey, item: Option<&Item>) {
        self.pending.push(Click { user, time, module, topics: item.map(Item::topics).unwrap_or_default() });
        if self.pending.len() >= MOST_PENDING {
            self.publish(time);
        }
    }

    pub fn publish(&mut self, now: Time) {
        let room = self.bytes / PARTITIONS / 2;
        for Click { user, time, module, topics } in self.pending.drain(..) {
            change(self.shared.partition(user), |partition| {
                let aged = partition.reach(time);
                partition.update(user, |memory| memory.add_click(module, time, topics));
                (aged, (partition.young_bytes > room).then(|| partition.turn()))
            });
        }
        for partition in self.shared.0.iter().filter(|partition| read(partition).month < month(now)) {
            change(partition, |partition| partition.reach(now));
        }
    }
}

impl Remembered {
    /// Lends what is remembered of the user, if anything is.
    pub fn with<T>(&self, user: UserKey, read_it: impl FnOnce(Option<&Memory>) -> T) -> T {
        let partition = read(self.partition(user));
        read_it(partition.young.get(&user).or_else(|| partition.old.get(&user)))
    }

    fn partition(&self, user: UserKey) -> &RwLock<Partition> {
        &self.0[(user.0 % PARTITIONS) as usize]
    }

    fn copy(&self) -> Vec<Partition> {
        self.0.iter().map(|partition| read(partition).clone()).collect()
    }
}

impl Partition {
    fn update(&mut self, user: UserKey, update: impl FnOnce(&mut Memory)) {
        let mut before = None;
        let memory = self.young.entry(user).and_modify(|memory| before = Some(memory.size()));
        let memory = memory.or_insert_with(|| self.old.remove(&user).unwrap_or_default());
        update(memory);
        self.young_bytes = self.young_bytes + memory.size() - before.unwrap_or(0);
    }

    /// Gives the users who are forgotten by `now`.
    fn reach(&mut self, now: Time) -> Vec<HashMap<UserKey, Memory>> {
        let passed = (month(now) - self.month).max(0);
        self.month += passed;
        (0..passed.min(2)).map(|_| self.turn()).collect()
    }

    fn turn(&mut self) -> HashMap<UserKey, Memory> {
        self.young_bytes = 0;
        std::mem::replace(&mut self.old, std::mem::take(&mut self.young))
    }
}

fn month(time: Time) -> i64 {
    time.0.div_euclid(GENERATION.0)
}

fn read(partition: &RwLock<Partition>) -> RwLockReadGuard<'_, Partition> {
    partition.read().expect("nothing panics under this lock")
}

/// What `change` gives back is dropped after the lock is free, so that no visit waits for a generation to be freed.
fn change<T>(partition: &RwLock<Partition>, change: impl FnOnce(&mut Partition) -> T) {
    let forgotten = change(&mut partition.write().expect("nothing panics under this lock"));
    drop(forgotten);
}

impl Default for Remembered {
    fn default() -> Remembered {
        Remembered((0..PARTITIONS).map(|_| RwLock::default()).collect())
    }
}

impl Clone for Users {
    fn clone(&self) -> Users {
        let shared = Remembered(self.shared.copy().into_iter().map(RwLock::new).collect());
        Users { shared, pending: self.pending.clone(), bytes: self.bytes }
    }
}

impl PartialEq for Users {
    fn eq(&self, other: &Users) -> bool {
        (&self.pending, self.bytes) == (&other.pending, other.bytes) && self.shared.copy() == other.shared.copy()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: ModuleKey = ModuleKey(1);

    fn knows(users: &Users, user: u64) -> bool {
        users.shared.with(UserKey(user), |memory| memory.is_some())
    }

    #[test]
    fn memory_is_capped_and_the_users_who_go_are_the_idle_ones() {
        let mut users = Users { bytes: 1 << 20, ..Users::default() };
        for user in 1..100_000 {
            users.add_click(UserKey(user), Time(0), MODULE, None);
            if user % 500 == 0 {
                users.add_click(UserKey(0), Time(0), MODULE, None);
            }
        }
        users.publish(Time(0));
        let kept = users.shared.copy();
        let held: u64 =
            kept.iter().flat_map(|part| part.young.values().chain(part.old.values())).map(Memory::size).sum();
        assert!((1 << 19..(1 << 20) + (1 << 15)).contains(&held), "{held}");
        assert!(knows(&users, 0) && knows(&users, 99_999) && !knows(&users, 1));
    }

    #[test]
    fn a_user_is_known_from_the_next_epoch_and_forgotten_within_two_idle_months() {
        let mut users = Users { bytes: 1 << 20, ..Users::default() };
        users.add_click(UserKey(1), Time(0), MODULE, None);
        assert!(!knows(&users, 1));
        for (days, known) in [(0, true), (59, true), (60, false)] {
            users.publish(Time(0) + Span::days(days));
            assert_eq!(knows(&users, 1), known);
        }
    }
}
