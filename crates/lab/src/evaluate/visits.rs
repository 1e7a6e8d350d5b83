//! Who made each visit and what else they did, for the policies and reports that ask.

use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet};
use masthead_engine::interpretation::Conduct;
use masthead_engine::keys::UserKey;
use masthead_engine::{Features, Time};
use masthead_tables::Impression;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3DefaultBuilder, xxh3_64_with_seed};

use super::row::Row;

/// How much of its visits a log keeps. Each step costs time and memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Rows,
    Visits,
    Features,
}

/// A visit, as one module saw it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Visit {
    /// The hash of the whole visit.
    #[serde(with = "postcard::fixint::le")]
    pub page: u64,
    /// The hash of its part in this module.
    #[serde(with = "postcard::fixint::le")]
    key: u64,
    pub user: Option<UserKey>,
    /// The time of its last row.
    pub ends: Time,
    /// An index into [`Visits::all_features`].
    pub features: u32,
    pub past_clicks: Option<u8>,
    deepest_click: Option<u8>,
    /// In any module, or outside them all.
    clicked: bool,
    rows: u8,
    /// The first and the last.
    slots: [u8; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    OneRow,
    Slate,
    /// It shows some slot twice, so it is really several visits.
    Jumbled,
}

impl Visit {
    pub fn conduct(&self) -> Conduct {
        Conduct::of(self.deepest_click, self.clicked)
    }

    pub fn shape(&self) -> Shape {
        match self.rows {
            1 => Shape::OneRow,
            rows if rows - 1 > self.slots[1] - self.slots[0] => Shape::Jumbled,
            _ => Shape::Slate,
        }
    }
}

/// Until [`Visits::finish`], one visit may be here in several parts, each of one instant.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Visits {
    visits: Vec<Visit>,
    features: Vec<Features>,
    #[serde(skip)]
    feature_bytes: usize,
}

impl Visits {
    pub fn all(&self) -> &[Visit] {
        &self.visits
    }

    /// The log must have been read with its visits.
    pub fn of(&self, row: &Row) -> &Visit {
        &self.visits[row.visit as usize]
    }

    /// Tells visits apart, and owes nothing to the order of the file.
    pub fn key_of(&self, row: &Row) -> Option<u64> {
        self.visits.get(row.visit as usize).map(|visit| visit.key)
    }

    pub fn features(&self, visit: &Visit) -> &Features {
        &self.features[visit.features as usize]
    }

    pub fn all_features(&self) -> &[Features] {
        &self.features
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.visits) + size_of_val(&*self.features) + self.feature_bytes
    }

    /// Keeps its room.
    pub fn clear(&mut self) {
        self.visits.clear();
        self.features.clear();
        self.feature_bytes = 0;
    }

    /// Returns the number of the row's visit.
    pub fn add(&mut self, row: &Impression<'_>, user_key: &dyn Fn(&str) -> UserKey) -> u32 {
        let (page, features) = (page_of(row), self.number_features(row.features.unwrap_or(&Features::default())));
        // With no id at all, only their features tell the visitors of one time apart.
        let stranger = if row.visit.or(row.user).is_none() { hash(&self.features[features as usize]) } else { 0 };
        let part = Visit {
            page,
            key: chain(page ^ stranger, row.module.unwrap_or_default()),
            user: row.user.map(user_key),
            ends: row.time,
            features,
            past_clicks: row.past_clicks,
            deepest_click: row.click.then_some(row.slot as u8),
            clicked: row.click_other,
            rows: 1,
            slots: [row.slot as u8; 2],
        };
        match self.visits.last_mut().filter(|last| (last.key, last.ends) == (part.key, part.ends)) {
            Some(last) => last.merge(&part, &self.features),
            None => self.visits.push(part),
        }
        self.visits.len() as u32 - 1
    }

    /// Returns the new number of the chunk's first visit.
    pub fn append(&mut self, chunk: Visits) -> u32 {
        let (first_visit, first_features) = (self.visits.len() as u32, self.features.len() as u32);
        self.visits.extend(chunk.visits.iter().map(|own| Visit { features: first_features + own.features, ..*own }));
        self.features.extend(chunk.features);
        self.feature_bytes += chunk.feature_bytes;
        first_visit
    }

    /// Returns the number here of a row's visit in `other`.
    pub fn copy_in(&mut self, other: &Visits, row: &Row) -> u32 {
        let Some(visit) = other.visits.get(row.visit as usize) else { return 0 };
        let features = self.number_features(other.features(visit));
        self.visits.push(Visit { features, ..*visit });
        self.visits.len() as u32 - 1
    }

    /// Joins each visit's parts, keeps only the visits of `rows`, and numbers them in that order.
    pub fn finish(&mut self, rows: &mut [Row], clicked_pages: &HashSet<u64>) {
        let (mut parts, mut firsts) = (std::mem::take(&mut self.visits), HashMap::default());
        firsts.reserve(parts.len());
        let mut whole_of = Vec::with_capacity(parts.len());
        for at in 0..parts.len() {
            let (part, first) = (parts[at], *firsts.entry(parts[at].key).or_insert(at as u32));
            if first as usize != at {
                parts[first as usize].merge(&part, &self.features);
            }
            whole_of.push(first);
        }
        let (mut numbers, features) = (vec![None; parts.len()], std::mem::take(&mut self.features));
        for row in rows.iter_mut().take_while(|_| !parts.is_empty()) {
            let whole = whole_of[row.visit as usize] as usize;
            row.visit = *numbers[whole].get_or_insert_with(|| {
                let visit = parts[whole];
                let (clicked, features) = (
                    visit.clicked || clicked_pages.contains(&visit.page),
                    self.number_features(&features[visit.features as usize]),
                );
                self.visits.push(Visit { clicked, features, ..visit });
                self.visits.len() as u32 - 1
            });
        }
    }

    /// Replaces those that are given, for the row's visit.
    pub fn amend(&mut self, row: &Row, past_clicks: Option<u8>, features: Option<&Features>) {
        let features = features.filter(|own| *own != self.features(self.of(row))).map(|own| self.number_features(own));
        let visit = &mut self.visits[row.visit as usize];
        (visit.past_clicks, visit.features) = (past_clicks.or(visit.past_clicks), features.unwrap_or(visit.features));
    }

    /// A row mostly repeats the features of the one before.
    fn number_features(&mut self, features: &Features) -> u32 {
        if !self.features.last().is_some_and(|last| last.is_empty() && features.is_empty() || last == features) {
            self.features.push(features.clone());
            self.feature_bytes += self.features[self.features.len() - 1].size().next_multiple_of(16);
        }
        self.features.len() as u32 - 1
    }
}

impl Visit {
    /// Where the rows of a visit disagree, the outcome is the same in any order.
    fn merge(&mut self, part: &Visit, features: &[Features]) {
        if self.features != part.features && features[self.features as usize] != features[part.features as usize] {
            let fullness = |index: &u32| (features[*index as usize].terms().count(), hash(&features[*index as usize]));
            self.features = std::cmp::max_by_key(self.features, part.features, fullness);
        }
        self.user = self.user.max(part.user);
        self.ends = self.ends.max(part.ends);
        // The least, as a larger count may include a click of this very visit.
        self.past_clicks = self.past_clicks.into_iter().chain(part.past_clicks).min();
        self.deepest_click = self.deepest_click.max(part.deepest_click);
        self.clicked |= part.clicked;
        self.rows = self.rows.saturating_add(part.rows);
        self.slots = [self.slots[0].min(part.slots[0]), self.slots[1].max(part.slots[1])];
    }
}

/// Without an id, a visit is the rows of one time and one user.
pub fn page_of(row: &Impression<'_>) -> u64 {
    row.visit.map_or_else(|| chain(row.time.0 as u64, row.user.unwrap_or_default()), page_named)
}

pub fn page_named(id: &str) -> u64 {
    !chain(0, id)
}

fn hash(features: &Features) -> u64 {
    Xxh3DefaultBuilder::new().hash_one(features)
}

fn chain(hash: u64, more: impl AsRef<[u8]>) -> u64 {
    xxh3_64_with_seed(more.as_ref(), hash)
}
