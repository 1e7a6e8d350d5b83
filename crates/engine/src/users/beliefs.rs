//! What trained models have learnt of single users.

use serde::{Deserialize, Serialize};

use super::generations::Kept;
use super::within_partition;
use crate::keys::{ModelKey, ModuleKey, UserKey};
use crate::trained::UserBelief;
use crate::{Span, Time};

/// A user in a module, to one version of a trained model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct BeliefKey(pub(super) u64, UserKey);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Belief {
    pub user: UserKey,
    pub as_of: Time,
    pub belief: Box<UserBelief>,
}

/// What a model learnt of users before it came into service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct UserBeliefs(pub(super) Vec<(BeliefKey, Belief)>);

impl UserBeliefs {
    pub fn users(&self) -> impl Iterator<Item = UserKey> {
        self.0.iter().map(|(key, _)| key.user())
    }

    pub fn forget(&mut self, is_forgotten: impl Fn(UserKey) -> bool) {
        self.0.retain(|(key, _)| !is_forgotten(key.user()));
    }
}

impl BeliefKey {
    pub fn of(user: UserKey, model: ModelKey, version: u32, module: ModuleKey) -> BeliefKey {
        BeliefKey(within_partition(user, module.0 ^ (u64::from(model.0) << 32 | u64::from(version))), user)
    }

    pub fn user(self) -> UserKey {
        self.1
    }
}

impl Kept for Belief {
    const GENERATION: Span = Span::days(30);

    fn heap(&self) -> usize {
        self.belief.size()
    }
}
