//! A story, as editors describe it.

use serde::{Deserialize, Serialize};

use crate::{Features, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: String,
    pub title: Option<String>,
    pub text: Option<String>,
    pub url: Option<String>,
    pub image: Option<String>,
    pub language: Option<String>,
    /// Higher comes first in the editors' order.
    pub priority: f64,
    pub starts: Option<Time>,
    pub ends: Option<Time>,
    pub features: Features,
}

impl Item {
    pub fn new(id: impl Into<String>) -> Item {
        Item { id: id.into(), ..Item::default() }
    }

    /// An item is live from `starts` up to, but not at, `ends`.
    pub fn is_live(&self, now: Time) -> bool {
        self.starts.is_none_or(|starts| starts <= now) && !self.has_ended(now)
    }

    pub fn has_ended(&self, now: Time) -> bool {
        self.ends.is_some_and(|ends| ends <= now)
    }
}
