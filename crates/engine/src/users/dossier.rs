//! What one node of a cluster tells another about a user whom that one is to rank for.

use serde::{Deserialize, Serialize};

use super::{Belief, BeliefKey, Held, Memory, Remembered, Sightings, within_partition};
use crate::Time;
use crate::installed::Models;
use crate::keys::{ModuleKey, UserKey};

/// Guests are fetched afresh for each visit, and kept only for when their node does not answer.
const ROOM_FOR_GUESTS: u64 = 4 << 20;

/// An entry that is missing takes the place of a guest's earlier one too.
#[derive(Debug, Serialize, Deserialize)]
pub struct Dossier {
    user: UserKey,
    memory: Option<Memory>,
    sightings: Option<Sightings>,
    beliefs: Vec<(u64, Option<Belief>)>,
    holds: Vec<(u64, Option<Held>)>,
}

impl Remembered {
    /// All that ranking these modules for the user would read.
    pub fn dossier(&self, user: UserKey, modules: &[ModuleKey], models: &Models) -> Dossier {
        let beliefs = modules.iter().flat_map(|&module| {
            models.iter().map(move |(&key, model)| BeliefKey::of(user, key, model.version, module).0)
        });
        let holds = modules.iter().map(|module| within_partition(user, module.0));
        Dossier {
            user,
            memory: self.memories.get(user.0),
            sightings: self.sightings.get(user.0),
            beliefs: beliefs.map(|key| (key, self.beliefs.get(key))).collect(),
            holds: holds.map(|key| (key, self.holds.get(key))).collect(),
        }
    }

    /// For a user of a partition that this node does not hold.
    pub fn host(&self, Dossier { user, memory, sightings, beliefs, holds }: Dossier, now: Time) {
        self.memories.set(user.0, memory, now, ROOM_FOR_GUESTS);
        self.sightings.set(user.0, sightings, now, ROOM_FOR_GUESTS);
        beliefs.into_iter().for_each(|(key, belief)| self.beliefs.set(key, belief, now, ROOM_FOR_GUESTS));
        holds.into_iter().for_each(|(key, held)| self.holds.set(key, held, now, ROOM_FOR_GUESTS));
    }
}
