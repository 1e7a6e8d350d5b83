//! The users who have been forgotten, for as long as the journal may hold something of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::installed::{Fitted, Installation, Installed};
use crate::keys::UserKey;
use crate::record::Control;
use crate::{Journaled, Record, Time};

/// Each with when they were forgotten. A later visit under the same id is a new user's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tombstones(BTreeMap<UserKey, Tombstone>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Tombstone {
    time: Time,
    /// The last visit of each run by then, which tells what came later within the same millisecond.
    last_visits: Vec<(u32, u64)>,
}

impl Tombstones {
    pub(crate) fn add(&mut self, user: UserKey, time: Time, journaled: &Journaled) {
        self.0.insert(user, Tombstone { time, last_visits: journaled.last_visits().collect() });
    }

    pub(crate) fn remove_before(&mut self, time: Time) {
        self.0.retain(|_, forgotten| forgotten.time >= time);
    }

    pub fn oldest(&self) -> Option<Time> {
        self.0.values().map(|forgotten| forgotten.time).min()
    }

    /// Whether it is of a visit that was forgotten. Its events are too, however late they come.
    pub fn hide(&self, record: &Record) -> bool {
        let Some((Some(user), visit)) = record.origin() else { return false };
        self.0.get(&user).is_some_and(|Tombstone { time, last_visits }| {
            let came_later = last_visits.iter().any(|&(run, last)| run == visit.run && last < visit.number);
            visit.time < *time || visit.time == *time && !came_later
        })
    }

    /// Takes all that is theirs out of `records`, and tells whether there was any.
    pub fn erase(&self, records: &mut Vec<Record>) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let (count, mut changed) = (records.len(), false);
        records.retain(|record| match record {
            Record::Control(_, Control::Forgotten(user)) => !self.0.contains_key(user),
            _ => !self.hide(record),
        });
        for record in records.iter_mut() {
            if let Record::Control(_, Control::Installed(installation)) = record {
                changed |= self.erase_from(installation);
            }
        }
        changed || records.len() < count
    }

    /// For a model whose training began before they were forgotten. Tells whether it knew any.
    pub(crate) fn erase_from(&self, installation: &mut Arc<Installation>) -> bool {
        let is_forgotten = |user| self.0.contains_key(&user);
        let knows = self.0.keys().any(|&user| installation.model.was_trained_on(user))
            || installation.users.users().any(is_forgotten);
        if knows {
            let Installation { model, warmed, users, .. } = Arc::make_mut(installation);
            self.0.keys().for_each(|&user| forget_in(model, user));
            warmed.iter_mut().for_each(|(_, learner)| learner.forget(is_forgotten));
            users.forget(is_forgotten);
        }
        knows
    }
}

impl Installed {
    /// A model from a file is left alone: it would only be read again.
    fn was_trained_on(&self, user: UserKey) -> bool {
        self.recipe.is_fitted() && self.trained().is_some_and(|model| model.users.index(user).is_some())
    }
}

/// What was learnt stays in the model until it is next trained, and belongs to nobody.
pub(crate) fn forget_in(model: &mut Arc<Installed>, user: UserKey) {
    if model.was_trained_on(user)
        && let Fitted::Trained(trained) = Arc::make_mut(&mut Arc::make_mut(model).fitted)
    {
        trained.users.unlink(user);
    }
}
