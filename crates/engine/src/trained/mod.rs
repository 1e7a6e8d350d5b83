//! A trained model, and the one contract by which `predict` and the server score with it and keep it learning.
//!
//! The model never changes. What is learnt after training lives in beliefs, one for a user in a module and one for an
//! item in a module, which the caller keeps. Everything here is stored with postcard, so changing a field means a new
//! version of the model file.

pub mod factorisation;
mod family;
mod item_words;
pub mod neighbourhood;
pub mod popularity;
pub mod regression;
mod roster;

pub use masthead_models::link::{Evidence, Link, Score};
pub use masthead_models::sparse::Entry;
use serde::{Deserialize, Serialize};

pub use self::family::{Family, Fit, ItemBelief, Sketch, Subject, UserBelief};
pub use self::item_words::ItemWords;
pub use self::roster::{Roster, exported_id, exported_key, user_key};
use crate::keys::{ItemKey, UserKey};
use crate::segmentation::Encoder;
use crate::{Features, Item, Span, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trained {
    /// As `masthead train` spells it.
    pub kind: String,
    /// Pure baselines are for `predict` alone.
    pub serves_live: bool,
    /// The time of the latest observation, if they had times. Beliefs start as of then.
    pub until: Option<Time>,
    pub encoders: Encoders,
    pub users: Roster<UserKey>,
    /// The ids of `users`, until [`Trained::rekey_users`] drops them.
    pub user_ids: Vec<String>,
    pub items: Roster<ItemKey>,
    pub modules: Vec<Module>,
    pub fit: Fit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoders {
    pub user: Encoder,
    pub item: Encoder,
    pub observation: Encoder,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Module {
    /// Empty for observations that name none.
    pub id: String,
    /// How often each slot is examined, relative to the first. Empty if slots played no part.
    pub slot_weights: Vec<f64>,
}

impl Trained {
    /// What training learnt of this user, or else what their features suggest.
    pub fn user(&self, key: Option<UserKey>, features: &Features, module: &str) -> UserBelief {
        let known = key.and_then(|key| self.users.index(key));
        let row = &regression::hashed_row(&self.fit, features).unwrap_or_else(|| self.encoders.user.encode(features));
        self.fit.user(Subject { known, is_anonymous: key.is_none(), row, module: self.module(module) })
    }

    /// What training learnt of this item, or else what its features and words suggest.
    pub fn item(&self, item: &Item, module: &str) -> ItemBelief {
        let (known, row) = (self.items.index(ItemKey::of(&item.id)), self.encoders.item.encode(&item.features));
        self.fit.item(Subject { known, is_anonymous: false, row: &row, module: self.module(module) }, item)
    }

    /// On the link's scale, with no allocation. `observation` is from `encoders.observation`, or empty.
    ///
    /// # Panics
    /// Here and below, if a belief came from a model of another family.
    #[inline]
    pub fn score(&self, user: &UserBelief, item: &ItemBelief, observation: &[Entry]) -> Score {
        self.fit.score(user, item, observation)
    }

    /// The mean of [`Trained::score`], for less work.
    #[inline]
    pub fn mean(&self, user: &UserBelief, item: &ItemBelief, observation: &[Entry]) -> f64 {
        self.fit.mean(user, item, observation)
    }

    pub fn link(&self) -> Link {
        self.fit.link()
    }

    /// The expected rating, or the click rate in the first slot.
    #[inline]
    pub fn response(&self, score: Score) -> f64 {
        self.link().response(score)
    }

    /// A showing and its click may be given together, or apart in that order.
    pub fn learn(&self, user: &mut UserBelief, item: &mut ItemBelief, observation: &[Entry], evidence: Evidence) {
        self.fit.learn(user, item, observation, evidence);
    }

    /// Lets time pass, so that old evidence counts for less. Two spans do what their sum does.
    pub fn age_user(&self, user: &mut UserBelief, span: Span) {
        self.fit.age_user(user, span);
    }

    pub fn age_item(&self, item: &mut ItemBelief, span: Span) {
        self.fit.age_item(item, span);
    }

    /// A lossy copy of a belief, small enough for a visit's token.
    pub fn sketch(&self, user: &UserBelief) -> Sketch {
        self.fit.sketch(user)
    }

    /// A belief that teaches items as the sketched one would, and learns nothing. `None` if the bytes are no sketch.
    pub fn from_sketch(&self, sketch: &[u8]) -> Option<UserBelief> {
        self.fit.unsketch(sketch)
    }

    /// How often a slot, counted from 1, was examined in training. Deeper slots count as the last that was seen.
    pub fn slot_weight(&self, module: &str, slot: u16) -> f64 {
        self.module(module).map_or(1.0, |module| self.modules[module as usize].slot_weight(slot))
    }

    /// Gives users the keys that a server would, and drops their ids. An exported id is a key already, and stays.
    pub fn rekey_users(&mut self, key_of: impl Fn(&str) -> UserKey) {
        let ids = std::mem::take(&mut self.user_ids);
        if !ids.is_empty() {
            self.users = ids.iter().map(|id| exported_key(id).unwrap_or_else(|| key_of(id))).collect();
        }
    }

    /// A model of one module serves any.
    fn module(&self, id: &str) -> Option<u32> {
        let named = self.modules.iter().position(|module| module.id == id);
        named.or((self.modules.len() == 1).then_some(0)).map(|index| index as u32)
    }
}

impl Module {
    pub fn slot_weight(&self, slot: u16) -> f64 {
        let own = self.slot_weights.get(usize::from(slot).saturating_sub(1));
        own.or(self.slot_weights.last()).copied().unwrap_or(1.0)
    }
}
