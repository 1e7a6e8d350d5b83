//! Keeps a trained model learning: its beliefs about a module's items, and through the site's memory, about users.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use masthead_models::Tally;
use masthead_models::popularity::INTERVAL;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::note::Note;
use crate::catalog::Module;
use crate::keys::{ItemKey, UserKey};
use crate::trained::{Evidence, ItemBelief, Link, Sketch, Trained};
use crate::users::{BeliefKey, Users};
use crate::{Span, Time};

/// Past this many slates, exposure stops waiting for its clicks.
const MOST_WAITING: usize = 50_000;

pub(crate) type ItemBeliefs = BTreeMap<ItemKey, Arc<ItemBelief>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct TrainedLearner {
    pub version: u32,
    pub items: ItemBeliefs,
    /// Exposure is held for as long as the usual click takes, so that a busy new item does not look bad.
    waiting: VecDeque<Slate>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Slate {
    visited: Time,
    user: Option<BeliefKey>,
    /// For a user of whom no belief is kept.
    sketch: Sketch,
    seen: SmallVec<(ItemKey, Tally), 4>,
}

/// The model in service, and the module that it serves.
#[derive(Clone, Copy)]
pub(super) struct Service<'a> {
    pub key: crate::keys::ModelKey,
    pub model: &'a Trained,
    pub module: &'a Module,
}

impl TrainedLearner {
    pub fn new(version: u32) -> TrainedLearner {
        TrainedLearner { version, items: BTreeMap::new(), waiting: VecDeque::new() }
    }

    pub fn enlist(&mut self, Service { model, module, .. }: Service<'_>) {
        self.items.retain(|item, _| module.listings.contains_key(item));
        for (&item, listing) in &module.listings {
            self.items.entry(item).or_insert_with(|| model.item(&listing.item, &module.id).into());
        }
    }

    /// `seen` is what the note says of each item, and `wait` is how long exposure waits.
    pub fn observe(
        &mut self,
        note: &Note<'_>,
        seen: &[(ItemKey, Tally)],
        wait: Span,
        service: Service<'_>,
        users: &mut Users,
    ) {
        let Service { key, model, module } = service;
        // A lesson from the time that the model was trained on must not teach it twice.
        if note.visitor.is_none() && Some(note.visited) <= model.until {
            return;
        }
        let user = note.user.map(|user| BeliefKey::of(user, key, self.version, note.module));
        let kept = user.is_some_and(|user| users.belief(user, note.arrived, model).is_some());
        let sketch = match note.features.filter(|_| !kept) {
            None => note.profile.sketch(note.module, key, self.version).cloned().unwrap_or_default(),
            Some(features) => {
                let belief = model.user(note.user, features, &module.id);
                let sketch = model.sketch(&belief);
                user.filter(|_| belief.is_learnt())
                    .into_iter()
                    .zip([belief])
                    .for_each(|(user, belief)| users.keep(user, note.arrived, belief));
                sketch
            }
        };
        let slate = Slate { visited: note.visited, user, sketch, seen: seen.into() };
        if note.click.is_some() {
            self.release(note.arrived - wait, service, users);
            self.learn(&slate, note.arrived, model, users);
        } else if !seen.is_empty() && model.link() == Link::Clicks {
            self.waiting.push_back(slate);
            self.release(note.arrived - wait, service, users);
        }
    }

    /// Learns from the exposure of the visits up to `until`.
    pub fn release(&mut self, until: Time, service: Service<'_>, users: &mut Users) {
        loop {
            let is_full = self.waiting.len() > MOST_WAITING;
            let Some(slate) = self.waiting.pop_front_if(|slate| is_full || slate.visited <= until) else { return };
            self.learn(&slate, slate.visited, service.model, users);
        }
    }

    pub fn discard(&mut self, seconds: &Range<i64>) {
        self.waiting.retain(|slate| !seconds.contains(&slate.visited.second()));
    }

    /// Their slates go on waiting, as anybody's.
    pub fn forget(&mut self, is_forgotten: impl Fn(UserKey) -> bool) {
        self.waiting.iter_mut().for_each(|slate| slate.user = slate.user.filter(|key| !is_forgotten(key.user())));
    }

    pub fn settle(&mut self, intervals: i64, service: Service<'_>) {
        self.enlist(service);
        let passed = Span::seconds(intervals * INTERVAL);
        self.items.values_mut().for_each(|belief| service.model.age_item(Arc::make_mut(belief), passed));
    }

    fn learn(&mut self, slate: &Slate, now: Time, model: &Trained, users: &mut Users) {
        let mut sketched = None;
        let kept = slate.user.and_then(|user| users.belief(user, now, model));
        let Some(user) = kept.or_else(|| Some(sketched.insert(model.from_sketch(&slate.sketch)?))) else { return };
        for &(item, seen) in &slate.seen {
            let evidence = match model.link() {
                Link::Clicks => Evidence::Clicks(seen),
                // To a model of ratings, a click is the highest rating, and a showing says nothing.
                Link::Ratings { high, .. } if seen.clicks > 0.0 => Evidence::Rating { value: high, weight: 1.0 },
                Link::Ratings { .. } => continue,
            };
            self.items
                .get_mut(&item)
                .into_iter()
                .for_each(|item| model.learn(user, Arc::make_mut(item), &[], evidence));
        }
    }
}
