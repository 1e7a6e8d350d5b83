//! Who made each visit and what else they did, for the policies and reports that ask.

use std::hash::BuildHasher;

use foldhash::HashSet;
use masthead_engine::interpretation::Conduct;
use masthead_engine::keys::UserKey;
use masthead_engine::trained::user_key;
use masthead_engine::{Features, Time};
use masthead_tables::Impression;
use xxhash_rust::xxh3::{Xxh3DefaultBuilder, xxh3_64_with_seed};

use super::log::Row;
use super::numbered::Numbered;

/// How much of its visits a log keeps. Each step costs time and memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Rows,
    Visits,
    Features,
}

/// A visit, as one module saw it.
#[derive(Clone, Copy, Debug)]
pub struct Visit {
    /// The hash of the whole visit.
    page: u64,
    /// The hash of its part in this module.
    key: u64,
    pub user: Option<UserKey>,
    /// The time of its last row.
    pub ends: Time,
    /// An index into [`Visits::distinct_features`].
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

#[derive(Default)]
pub struct Visits {
    visits: Numbered<u64, Visit>,
    /// Each different set of features, with its hash.
    features: Numbered<u64, (u64, Features)>,
    /// The features of the latest row, which the next one mostly repeats.
    latest: u32,
    clicked_pages: HashSet<u64>,
}

impl Visits {
    pub fn all(&self) -> &[Visit] {
        &self.visits.values
    }

    /// The log must have been read with its visits.
    pub fn of(&self, row: &Row) -> &Visit {
        &self.visits.values[row.visit as usize]
    }

    /// Tells visits apart, and owes nothing to the order of the file.
    pub fn key_of(&self, row: &Row) -> Option<u64> {
        self.visits.values.get(row.visit as usize).map(|visit| visit.key)
    }

    pub fn features(&self, visit: &Visit) -> &Features {
        &self.features.values[visit.features as usize].1
    }

    pub fn distinct_features(&self) -> impl Iterator<Item = &Features> {
        self.features.values.iter().map(|(_, features)| features)
    }

    /// For every row with a click, also of a module that is left out: to the other modules it is a click elsewhere.
    pub fn add_click(&mut self, row: &Impression<'_>) {
        self.clicked_pages.insert(page_of(row));
    }

    /// Returns the number of the row's visit.
    pub fn add(&mut self, row: &Impression<'_>) -> u32 {
        let (page, features) = (page_of(row), self.number_features(row.features.unwrap_or(&Features::default())));
        // With no id at all, only their features tell the visitors of one time apart.
        let stranger = if row.visit.or(row.user).is_none() { self.features.values[features as usize].0 } else { 0 };
        self.merge(Visit {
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
        })
    }

    /// Returns the new numbers of the chunk's visits.
    pub fn append(&mut self, chunk: Visits) -> Vec<u32> {
        self.clicked_pages.extend(chunk.clicked_pages);
        let features: Vec<_> =
            chunk.features.values.into_iter().map(|each| self.features.number(each.0, || each)).collect();
        let renumber = |visit: Visit| self.merge(Visit { features: features[visit.features as usize], ..visit });
        chunk.visits.values.into_iter().map(renumber).collect()
    }

    /// Keeps only the visits of `rows`, and numbers them in that order. No more can be added.
    pub fn finish(&mut self, rows: &mut [Row]) {
        let (old, clicked_pages) = (std::mem::take(&mut self.visits).values, std::mem::take(&mut self.clicked_pages));
        let mut numbers = vec![None; old.len()];
        for row in rows.iter_mut().take_while(|_| !old.is_empty()) {
            row.visit = *numbers[row.visit as usize].get_or_insert_with(|| {
                let visit = old[row.visit as usize];
                self.visits
                    .values
                    .push(Visit { clicked: visit.clicked || clicked_pages.contains(&visit.page), ..visit });
                self.visits.values.len() as u32 - 1
            });
        }
    }

    /// Replaces those that are given, for the row's visit.
    pub fn amend(&mut self, row: &Row, past_clicks: Option<u8>, features: Option<&Features>) {
        let features = features.map(|features| self.number_features(features));
        let visit = &mut self.visits.values[row.visit as usize];
        (visit.past_clicks, visit.features) = (past_clicks.or(visit.past_clicks), features.unwrap_or(visit.features));
    }

    fn number_features(&mut self, features: &Features) -> u32 {
        let is_latest = |(_, latest): &(u64, Features)| latest.is_empty() && features.is_empty() || latest == features;
        if !self.features.values.get(self.latest as usize).is_some_and(is_latest) {
            let hash = Xxh3DefaultBuilder::new().hash_one(features);
            self.latest = self.features.number(hash, || (hash, features.clone()));
        }
        self.latest
    }

    /// Where the rows of a visit disagree, the outcome is the same in any order.
    fn merge(&mut self, part: Visit) -> u32 {
        let number = self.visits.number(part.key, || Visit { rows: 0, ..part });
        let visit = &mut self.visits.values[number as usize];
        if visit.features != part.features {
            let fullness = |index: &u32| {
                let (hash, features) = &self.features.values[*index as usize];
                (features.terms().count(), *hash)
            };
            visit.features = std::cmp::max_by_key(visit.features, part.features, fullness);
        }
        visit.user = visit.user.max(part.user);
        visit.ends = visit.ends.max(part.ends);
        // The least, as a larger count may include a click of this very visit.
        visit.past_clicks = visit.past_clicks.into_iter().chain(part.past_clicks).min();
        visit.deepest_click = visit.deepest_click.max(part.deepest_click);
        visit.clicked |= part.clicked;
        visit.rows = visit.rows.saturating_add(part.rows);
        visit.slots = [visit.slots[0].min(part.slots[0]), visit.slots[1].max(part.slots[1])];
        number
    }
}

/// Without an id, a visit is the rows of one time and one user.
fn page_of(row: &Impression<'_>) -> u64 {
    row.visit.map_or_else(|| chain(row.time.0 as u64, row.user.unwrap_or_default()), |id| !chain(0, id))
}

fn chain(hash: u64, more: impl AsRef<[u8]>) -> u64 {
    xxh3_64_with_seed(more.as_ref(), hash)
}
