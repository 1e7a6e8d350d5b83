//! What the site remembers of each user, in a fixed amount of memory.

mod beliefs;
mod dossier;
mod generations;
mod held;
mod last_click;
mod memory;
mod partitions;
mod sightings;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::catalog::Catalog;
use crate::keys::{ItemKey, ModuleKey, UserKey};
use crate::record::{Chooser, Credit, PARTITIONS, Slate};
use crate::trained::{Trained, UserBelief};
use crate::{Span, Time};
use beliefs::Belief;
pub(crate) use beliefs::{BeliefKey, UserBeliefs};
pub use dossier::Dossier;
use generations::{Generations, Kept};
use held::Held;
pub use held::LONGEST_HOLD;
pub use last_click::{Click, LastClick};
pub use memory::{INTERESTS, MOST_PAST_CLICKS, Memory, with_interests_of};
pub use partitions::Partitions;
pub use sightings::Familiarity;
use sightings::Sightings;
pub(crate) use sightings::tag;

/// Past this many, changes do not wait for the epoch to end.
const MOST_PENDING: usize = 1 << 16;
const DEEDS_A_TURN: usize = 1_024;
/// Each part's room, in sixteenths.
const MEMORIES: u64 = 6;
const LAST_CLICKS: u64 = 2;
const SIGHTINGS: u64 = 4;
const BELIEFS: u64 = 3;
const HOLDS: u64 = 1;

/// The learner's side. Changes reach rankers an epoch at a time, so that equal requests within one get equal answers.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Users {
    shared: Remembered,
    pending: Vec<Deed>,
    pending_beliefs: BTreeMap<BeliefKey, Belief>,
    pending_holds: Vec<(u64, Time, Held)>,
    /// Rankers never read these, so they change at once. Every node has all of them, so that all credit an outcome alike.
    last_clicks: Generations<LastClick>,
    bytes: u64,
    #[serde(skip)]
    held: Partitions,
}

/// The rankers' side. Clones share one store. Its parts are apart, so that passers-by cannot push out those who click.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Remembered {
    /// Of users who have clicked.
    memories: Generations<Memory>,
    sightings: Generations<Sightings>,
    beliefs: Generations<Belief>,
    holds: Generations<Held>,
}

/// What a user was newly shown in a module, and what they clicked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deed {
    pub user: UserKey,
    pub time: Time,
    pub module: ModuleKey,
    /// Each with its slot, counted from 1.
    pub shown: SmallVec<(u8, ItemKey), 4>,
    pub click: Option<ItemKey>,
}

impl Users {
    pub fn shared(&self) -> Remembered {
        self.shared.clone()
    }

    pub fn limit_to(&mut self, bytes: u64) {
        self.bytes = bytes;
    }

    pub fn hold_only(&mut self, partitions: Partitions) {
        let Remembered { memories, sightings, beliefs, holds } = &self.shared;
        memories.keep_only(partitions);
        sightings.keep_only(partitions);
        beliefs.keep_only(partitions);
        holds.keep_only(partitions);
        self.pending.retain(|deed| partitions.has(deed.user));
        self.pending_beliefs.retain(|key, _| partitions.has(key.user()));
        self.held = partitions;
    }

    pub fn add(&mut self, deed: Deed, catalog: &Catalog) {
        if !self.held.has(deed.user) {
            return;
        }
        let time = deed.time;
        self.pending.push(deed);
        if self.pending.len() + self.pending_beliefs.len() + self.pending_holds.len() >= MOST_PENDING {
            self.publish(time, catalog);
        }
    }

    /// Keeps a slate for `span`, or for as long as the one that it followed from. A pin is not kept once it ends.
    pub fn hold(&mut self, user: UserKey, slate: &Slate, time: Time, span: Span) {
        if !self.held.has(user) {
            return;
        }
        let kept = |chooser| matches!(chooser, Chooser::Policy | Chooser::Hold);
        let items = slate.placements.iter().map(|own| if kept(own.chooser) { own.item } else { ItemKey(0) }).collect();
        self.pending_holds.push((within_partition(user, slate.module.0), time, Held { until: time + span, items }));
    }

    pub fn note_click(&mut self, user: UserKey, click: Click, now: Time) {
        let new = || Some(LastClick::new(click.clone()));
        self.last_clicks.update(user.0, now, self.room(LAST_CLICKS), new, |last| last.follow_with(click.clone()));
    }

    /// The click that earns it. None if it is a duplicate, or no click of the user's is remembered.
    pub fn credit(&mut self, credit: &Credit) -> Option<Click> {
        let (room, mut earner) = (self.room(LAST_CLICKS), None);
        self.last_clicks.update(
            credit.user.0,
            credit.arrived,
            room,
            || None,
            |last| earner = last.credit(credit).cloned(),
        );
        earner
    }

    pub fn forget(&mut self, user: UserKey, catalog: &Catalog) {
        let Remembered { memories, sightings, beliefs, holds } = &self.shared;
        let held: Vec<_> = catalog.modules().map(|(module, _)| within_partition(user, module.0)).collect();
        self.pending.retain(|deed| deed.user != user);
        self.pending_beliefs.retain(|key, _| key.user() != user);
        self.pending_holds.retain(|(key, ..)| !held.contains(key));
        self.last_clicks.remove(user.0);
        memories.remove(user.0);
        sightings.remove(user.0);
        beliefs.remove_beside(user.0, |belief| belief.user == user);
        held.into_iter().for_each(|key| holds.remove(key));
    }

    fn room(&self, sixteenths: u64) -> u64 {
        self.bytes / 16 * sixteenths
    }

    /// A map's room is spread over all partitions, and those that are held may have all of it.
    fn room_if_held(&self, sixteenths: u64) -> u64 {
        self.room(sixteenths).saturating_mul(self.held.parts())
    }

    /// The belief that is kept about a user, if any, brought up to `now` and ready to learn.
    pub fn belief(&mut self, key: BeliefKey, now: Time, model: &Trained) -> Option<&mut UserBelief> {
        let kept = match self.pending_beliefs.entry(key) {
            std::collections::btree_map::Entry::Occupied(entry) => entry.into_mut(),
            std::collections::btree_map::Entry::Vacant(entry) => {
                entry.insert(self.shared.beliefs.get(key.0).filter(|_| self.held.has(key.user()))?)
            }
        };
        if now > kept.as_of {
            model.age_user(&mut kept.belief, now - std::mem::replace(&mut kept.as_of, now));
        }
        Some(&mut kept.belief)
    }

    pub fn keep(&mut self, key: BeliefKey, as_of: Time, belief: UserBelief) {
        if self.held.has(key.user()) {
            self.pending_beliefs.insert(key, Belief { user: key.user(), as_of, belief: belief.into() });
        }
    }

    /// The unpublished beliefs about as many of the latest users as fit in `bytes`.
    pub fn into_beliefs(self, bytes: usize) -> UserBeliefs {
        let (mut beliefs, mut taken) = (Vec::from_iter(self.pending_beliefs), 0);
        beliefs.sort_by_key(|(_, belief)| std::cmp::Reverse(belief.as_of));
        beliefs.retain(|(_, belief)| {
            taken += belief.heap();
            taken <= bytes
        });
        UserBeliefs(beliefs)
    }

    pub fn adopt(&mut self, UserBeliefs(beliefs): &UserBeliefs) {
        self.pending_beliefs.extend(beliefs.iter().filter(|(key, _)| self.held.has(key.user())).cloned());
    }

    pub fn publish(&mut self, now: Time, catalog: &Catalog) {
        let Remembered { memories, sightings, beliefs, holds } = &self.shared;
        let [for_sightings, for_memories, for_beliefs] =
            [SIGHTINGS, MEMORIES, BELIEFS].map(|share| self.room_if_held(share));
        for (key, time, new) in std::mem::take(&mut self.pending_holds) {
            // A request for fewer slots leaves the lower ones as they were.
            let follow = |kept: &mut Held| match kept.until > time {
                true => kept.items = new.items.iter().chain(kept.items.iter().skip(new.items.len())).copied().collect(),
                false => kept.clone_from(&new),
            };
            holds.update(key, time, self.room_if_held(HOLDS), || Some(new.clone()), follow);
        }
        for (done, deed) in (1..).zip(self.pending.drain(..)) {
            // A busy epoch's deeds take tens of milliseconds, in which a ranker on the same core would wait whole time slices.
            if done % DEEDS_A_TURN == 0 {
                std::thread::yield_now();
            }
            sightings.update(
                deed.user.0,
                deed.time,
                for_sightings,
                || Some(Sightings::default()),
                |sightings| {
                    deed.shown.iter().for_each(|&(_, item)| sightings.add_showing(item));
                    deed.click.iter().for_each(|&item| sightings.add_click(item));
                },
            );
            let new = || deed.click.map(|_| Memory::default());
            memories.update(deed.user.0, deed.time, for_memories, new, |memory| memory.add(&deed, catalog));
        }
        for (key, belief) in std::mem::take(&mut self.pending_beliefs) {
            beliefs.set(key.0, Some(belief), now, for_beliefs);
        }
        memories.reach(now);
        sightings.reach(now);
        beliefs.reach(now);
        holds.reach(now);
        self.last_clicks.reach(now);
    }
}

impl Remembered {
    /// Lends what is remembered of the user's clicks, if anything is.
    pub fn with_memory<T>(&self, user: UserKey, read: impl FnOnce(Option<&Memory>) -> T) -> T {
        self.memories.with(user.0, read)
    }

    /// Tells the [`tag`] of each item that the user was shown, and their history with it.
    pub(crate) fn for_each_sighting(&self, user: UserKey, mut tell: impl FnMut(u32, u8)) {
        self.sightings.with(user.0, |own| {
            own.into_iter().flat_map(Sightings::iter).for_each(|(tag, history)| tell(tag, history))
        });
    }

    /// Those of about `most` users who were shown several items, each as tags with histories.
    pub(crate) fn sightings_of(&self, most: usize) -> Vec<Vec<(u32, Familiarity)>> {
        let tell =
            |own: &Sightings| own.iter().map(|(tag, history)| (tag, Familiarity::after(history))).collect::<Vec<_>>();
        self.sightings.sample(most, |own| own.iter().nth(1).map(|_| tell(own)))
    }

    /// The slate that a steady module keeps for the user, if it keeps one.
    pub(crate) fn held(&self, user: UserKey, module: ModuleKey, now: Time) -> SmallVec<ItemKey, 4> {
        let current = |held: Option<&Held>| held.filter(|held| now < held.until).map(|held| held.items.clone());
        self.holds.with(within_partition(user, module.0), current).unwrap_or_default()
    }

    pub(crate) fn belief(&self, key: BeliefKey, now: Time, model: &Trained) -> Option<UserBelief> {
        let (as_of, mut belief) =
            self.beliefs.with(key.0, |kept| kept.map(|kept| (kept.as_of, (*kept.belief).clone())))?;
        model.age_user(&mut belief, now.max(as_of) - as_of);
        Some(belief)
    }
}

/// A hash of the user and of `what`, which falls in the user's partition.
fn within_partition(user: UserKey, what: u64) -> u64 {
    let hash = xxh3_64_with_seed(&user.0.to_le_bytes(), what);
    hash - hash % PARTITIONS + user.0 % PARTITIONS
}

impl Clone for Users {
    fn clone(&self) -> Users {
        let Remembered { memories, sightings, beliefs, holds } = &self.shared;
        Users {
            shared: Remembered {
                memories: memories.copy(),
                sightings: sightings.copy(),
                beliefs: beliefs.copy(),
                holds: holds.copy(),
            },
            pending: self.pending.clone(),
            pending_beliefs: self.pending_beliefs.clone(),
            pending_holds: self.pending_holds.clone(),
            last_clicks: self.last_clicks.copy(),
            bytes: self.bytes,
            held: self.held,
        }
    }
}
