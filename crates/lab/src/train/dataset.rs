//! What every kind of model is trained on.

use masthead_engine::keys::ItemKey;
use masthead_engine::segmentation::Encoder;
use masthead_engine::trained::{Encoders, Evidence, Fit, Link, Module, Trained, user_key};
use masthead_engine::users::with_interests_of;
use masthead_engine::{Features, Item, Time};
use masthead_models::Tally;
use masthead_models::sparse::Sparse;

use super::rows::{Numbered, Row, Rows};
use super::{Error, Kind, slots};
use crate::columns::Columns;

/// A term is used if this share of users, items or observations has it, and it is among the commonest so many.
const LEAST_SUPPORT: f64 = 0.001;
const MOST_TERMS: usize = 4_096;
const MOST_MODULES: usize = 1_024;

/// Users, items and modules are numbered from 0, and each has at least one observation.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// Clicks if every response is from 0 to 1. For ratings, `noise` is their whole variance.
    pub link: Link,
    /// In order of time.
    pub observations: Vec<Observation>,
    pub has_times: bool,
    /// Users with ids come first. Each user after them stands for all anonymous visitors with the same features.
    pub user_ids: Vec<String>,
    pub items: Vec<Item>,
    pub modules: Vec<Module>,
    /// From a log, those of the user's latest row that has any, but the interests of their first.
    pub user_features: Sparse,
    pub item_features: Sparse,
    /// A row for each observation, or no rows at all if its width is 0.
    pub observation_features: Sparse,
    pub encoders: Encoders,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observation {
    pub time: Time,
    pub user: u32,
    pub item: u32,
    pub module: u32,
    /// The rating, or the number of clicks.
    pub response: f32,
    /// Above 0: a rating's weight, or the showings times their slot's weight. Clicks can exceed it.
    pub exposure: f32,
}

impl Observation {
    pub fn evidence(&self, link: Link) -> Evidence {
        match link {
            Link::Ratings { .. } => Evidence::Rating { value: self.response.into(), weight: self.exposure.into() },
            Link::Clicks => Evidence::Clicks(Tally { clicks: self.response.into(), exposure: self.exposure.into() }),
        }
    }
}

impl Dataset {
    /// Leaves out rows with no response or no weight, and those from when tracking was broken.
    pub fn new(source: Rows, items: &[Item]) -> Result<Dataset, Error> {
        Dataset::in_terms_of(None, source, items)
    }

    /// Likewise with the terms, the link and the slots' weights of another model, if there is one. It must have one module.
    pub(super) fn in_terms_of(other: Option<&Trained>, source: Rows, items: &[Item]) -> Result<Dataset, Error> {
        let mut order = source.in_time_order();
        order.retain(|&index| source.rows[index as usize].is_evidence());
        let described = source.described_items(items);
        let Rows { rows: mut unordered, features, visitors, modules: module_ids, has_times, .. } = source;
        let mut rows = if order.len() == unordered.len() && order.is_sorted() {
            std::mem::take(&mut unordered)
        } else {
            order.iter().map(|&index| unordered[index as usize]).collect()
        };
        drop(unordered);
        let link = link_of(&rows)?;
        if other.is_some_and(|other| (other.link() == Link::Clicks) != (link == Link::Clicks)) {
            return Err(Error::Data(
                "some parts' responses are all from 0 to 1, and others' are not; use fewer parts".into(),
            ));
        }

        let items: Vec<_> =
            renumber(&mut rows, described.len(), |row| &mut row.item).map(|old| described[old].clone()).collect();
        let module_ids: Vec<_> = renumber(&mut rows, module_ids.entries.len(), |row| &mut row.module)
            .map(|old| module_ids.entries[old].1.clone())
            .collect();
        if module_ids.len() > MOST_MODULES {
            return Err(Error::Data(format!(
                "there are {} modules, and the limit is {MOST_MODULES}",
                module_ids.len()
            )));
        }
        let slot_weights = match (other, link) {
            (Some(other), _) => vec![other.modules[0].slot_weights.clone()],
            (_, Link::Clicks) => slots::weights(&rows, module_ids.len()),
            (_, Link::Ratings { .. }) => vec![Vec::new(); module_ids.len()],
        };
        let modules: Vec<_> =
            module_ids.into_iter().zip(slot_weights).map(|(id, slot_weights)| Module { id, slot_weights }).collect();

        // From the latest rows back, so that a user is met first with their latest features.
        let (mut is_met, mut met) = (vec![false; visitors.entries.len()], Vec::new());
        met.extend(
            rows.iter().rev().map(|row| row.visitor as usize).filter(|&at| !std::mem::replace(&mut is_met[at], true)),
        );
        met.sort_by_key(|&at| visitors.entries[at].1.id.is_none());
        let (mut users, mut user_of) = (Numbered::default(), vec![0; visitors.entries.len()]);
        for at in met {
            let ((key, features), visitor) = &visitors.entries[at];
            user_of[at] = users.number((*key, if key.is_some() { 0 } else { *features }), || (*features, visitor));
            let kept = &mut users.entries[user_of[at] as usize].1;
            if kept.0 == 0 {
                *kept = (*features, visitor);
            }
        }
        let users = || users.entries.iter().map(|(_, (_, visitor))| *visitor);

        let mut first = vec![0; users().count()];
        rows.iter().rev().for_each(|row| first[user_of[row.visitor as usize] as usize] = row.visitor as usize);
        let first = first.into_iter().map(|at| &visitors.entries[at].1.features);
        let known: Vec<_> = users().zip(first).map(|(user, first)| with_interests_of(first, &user.features)).collect();
        let given = other.map(|other| &other.encoders);
        let (user, user_features) = encode(given.map(|own| &own.user), known.iter().map(|features| &**features));
        let (item, item_features) = encode(given.map(|own| &own.item), items.iter().map(|item| &item.features));
        let (observation, observation_features) =
            encode(given.map(|own| &own.observation), order.iter().filter_map(|&index| features.get(index as usize)));
        let observe = |row: Row| Observation {
            time: row.time,
            user: user_of[row.visitor as usize],
            item: row.item,
            module: row.module,
            response: if link == Link::Clicks { row.response * row.weight } else { row.response },
            exposure: row.weight * modules[row.module as usize].slot_weight(row.slot) as f32,
        };
        Ok(Dataset {
            link,
            observations: rows.into_iter().map(observe).collect(),
            has_times,
            user_ids: users().filter_map(|user| user.id.clone()).collect(),
            items,
            modules,
            user_features,
            item_features,
            observation_features,
            encoders: Encoders { user, item, observation },
        })
    }

    /// With ids or without.
    pub fn users(&self) -> usize {
        self.user_features.height()
    }

    pub fn is_anonymous(&self, user: u32) -> bool {
        user as usize >= self.user_ids.len()
    }

    pub(super) fn model(&self, kind: Kind, fit: impl Into<Fit>) -> Trained {
        let user_ids = if kind.knows_users { self.user_ids.clone() } else { Vec::new() };
        Trained {
            kind: kind.to_string(),
            serves_live: kind.serves_live,
            until: self.observations.last().filter(|_| self.has_times).map(|last| last.time),
            encoders: self.encoders.clone(),
            users: user_ids.iter().map(|id| user_key(id)).collect(),
            user_ids,
            items: self.items.iter().map(|item| ItemKey::of(&item.id)).collect(),
            modules: self.modules.clone(),
            fit: fit.into(),
        }
    }
}

impl Row {
    pub(super) fn is_evidence(&self) -> bool {
        !self.gap && self.weight > 0.0 && !self.response.is_nan()
    }
}

fn link_of(rows: &[Row]) -> Result<Link, Error> {
    let responses = || rows.iter().map(|row| (f64::from(row.response), f64::from(row.weight)));
    let (low, high) = responses().fold((f64::MAX, f64::MIN), |(low, high), (each, _)| (low.min(each), high.max(each)));
    if rows.is_empty() {
        return Err(Error::Data("there are no observations to learn from".into()));
    }
    if low == high {
        return Err(Error::Data(format!("every response is {low}, so there is nothing to learn")));
    }
    if low >= 0.0 && high <= 1.0 {
        return Ok(Link::Clicks);
    }
    let weight: f64 = responses().map(|(_, weight)| weight).sum();
    let mean = responses().map(|(each, weight)| each * weight).sum::<f64>() / weight;
    let noise = responses().map(|(each, weight)| (each - mean).powi(2) * weight).sum::<f64>() / weight;
    Ok(Link::Ratings { noise, low, high })
}

/// Numbers a field afresh, as its values first appear. Yields the old number of each.
fn renumber<F: Fn(&mut Row) -> &mut u32>(rows: &mut [Row], count: usize, field: F) -> std::vec::IntoIter<usize> {
    let (mut new, mut old) = (vec![None; count], Vec::new());
    for number in rows.iter_mut().map(field) {
        *number = *new[*number as usize].get_or_insert_with(|| {
            old.push(*number as usize);
            old.len() as u32 - 1
        });
    }
    old.into_iter()
}

fn encode<'f>(given: Option<&Encoder>, rows: impl Iterator<Item = &'f Features>) -> (Encoder, Sparse) {
    if let Some(encoder) = given {
        let width = Vec::from(encoder.clone()).len();
        return (encoder.clone(), Sparse::from_rows(width, rows.map(|features| encoder.encode(features))));
    }
    let Columns { terms, rows } = Columns::of(rows.collect(), LEAST_SUPPORT, MOST_TERMS);
    (terms.into(), rows)
}
