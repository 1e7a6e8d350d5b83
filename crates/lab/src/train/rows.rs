//! Observations as they come, with each visitor, item and module stored once.

use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use masthead_engine::keys::{ItemKey, ModuleKey, UserKey};
use masthead_engine::segmentation::Encoder;
use masthead_engine::trained::{Encoders, user_key};
use masthead_engine::{Features, Time};
use masthead_tables::{self as tables, ObservationReader, Progress};

/// Filled by [`Rows::push`] or [`Rows::read`], in any order of time.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    pub(super) rows: Vec<Row>,
    /// For each row, or empty if none has any.
    pub(super) features: Vec<Features>,
    pub(super) visitors: Numbered<(Option<UserKey>, u64), Visitor>,
    pub(super) items: Numbered<ItemKey, String>,
    pub(super) modules: Numbered<ModuleKey, String>,
    pub(super) has_times: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    pub time: Time,
    pub visitor: u32,
    pub item: u32,
    pub module: u32,
    /// NaN if it is missing.
    pub response: f32,
    pub weight: f32,
    pub slot: u16,
    pub gap: bool,
    pub is_random: bool,
}

/// A user, or nobody, with the features that some rows give them.
#[derive(Clone, Debug)]
pub(super) struct Visitor {
    pub id: Option<String>,
    pub features: Features,
}

/// Values, numbered as their keys first appear.
#[derive(Clone, Debug)]
pub(super) struct Numbered<K, V> {
    pub entries: Vec<(K, V)>,
    indexes: HashMap<K, u32>,
}

impl<K, V> Default for Numbered<K, V> {
    fn default() -> Self {
        Numbered { entries: Vec::new(), indexes: HashMap::default() }
    }
}

impl<K: Copy + Eq + Hash, V> Numbered<K, V> {
    #[inline]
    pub fn number(&mut self, key: K, value: impl FnOnce() -> V) -> u32 {
        *self.indexes.entry(key).or_insert_with(|| {
            self.entries.push((key, value()));
            self.entries.len() as u32 - 1
        })
    }

    /// Returns the numbers that the other's entries have here.
    fn absorb(&mut self, other: Self) -> Vec<u32> {
        other.entries.into_iter().map(|(key, value)| self.number(key, || value)).collect()
    }
}

impl Rows {
    pub fn read(reader: &ObservationReader, progress: Progress<'_>) -> tables::Result<Rows> {
        let mut all = Rows::default();
        reader.fold(progress, Rows::default, Rows::push, |run| all.append(run))?;
        Ok(all)
    }

    /// A column is of the user in a log, and of the observation in any other table. A model gets it where it was in training.
    pub fn read_for(encoders: &Encoders, reader: &ObservationReader, progress: Progress<'_>) -> tables::Result<Rows> {
        let known = |features: Option<&Features>, encoder: &Encoder| -> Option<Features> {
            Some(features.filter(|_| !encoder.is_blank())?.iter().filter(|(name, _)| encoder.knows(name)).collect())
        };
        let push = |rows: &mut Rows, row: &tables::Observation<'_>| {
            let (of_user, own) = (known(row.features, &encoders.user), known(row.user_features, &encoders.observation));
            let (user_features, features) = (row.user_features.or(of_user.as_ref()), row.features.or(own.as_ref()));
            rows.push(&tables::Observation { user_features, features, ..*row });
        };
        let mut all = Rows::default();
        reader.fold(progress, Rows::default, push, |run| all.append(run))?;
        Ok(all)
    }

    pub fn push(&mut self, row: &tables::Observation<'_>) {
        let features = row.user_features.filter(|features| !features.is_empty());
        let key = (row.user.map(user_key), features.map_or(0, |features| FixedState::default().hash_one(features)));
        let visitor = || Visitor { id: row.user.map(String::from), features: features.cloned().unwrap_or_default() };
        let module = row.module.unwrap_or_default();
        if row.features.is_some() || !self.features.is_empty() {
            self.features.resize(self.rows.len(), Features::default());
            self.features.push(row.features.cloned().unwrap_or_default());
        }
        self.has_times |= row.time.is_some();
        self.rows.push(Row {
            time: row.time.unwrap_or(Time(0)),
            visitor: self.visitors.number(key, visitor),
            item: self.items.number(ItemKey::of(row.item), || row.item.into()),
            module: self.modules.number(ModuleKey::of(module), || module.into()),
            response: row.response.map_or(f32::NAN, |response| response as f32),
            weight: row.weight as f32,
            slot: row.slot,
            gap: row.gap,
            is_random: row.is_random,
        });
    }

    /// Gives how many there were.
    pub(super) fn pool_modules(&mut self) -> usize {
        self.rows.iter_mut().for_each(|row| row.module = 0);
        let count = std::mem::take(&mut self.modules).entries.len();
        self.modules.number(ModuleKey::of(""), String::new);
        count
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn append(&mut self, other: Rows) {
        let visitors = self.visitors.absorb(other.visitors);
        let (items, modules) = (self.items.absorb(other.items), self.modules.absorb(other.modules));
        self.features.extend(other.features);
        self.has_times |= other.has_times;
        self.rows.extend(other.rows.into_iter().map(|row| Row {
            visitor: visitors[row.visitor as usize],
            item: items[row.item as usize],
            module: modules[row.module as usize],
            ..row
        }));
    }

    /// Indexes of rows. Rows of one time keep their order.
    pub(super) fn in_time_order(&self) -> Vec<u32> {
        let mut order: Vec<u32> = (0..self.rows.len() as u32).collect();
        order.sort_by_key(|&index| self.rows[index as usize].time);
        order
    }
}
