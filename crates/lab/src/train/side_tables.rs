//! Joins the tables of users and items to observations.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use masthead_engine::Item;
use masthead_engine::keys::{ItemKey, UserKey};
use masthead_engine::trained::{exported_key, user_key};
use masthead_tables::{
    Error, Interests, ObservationReader, Progress, Purpose, ReadOptions, Result, Users, read_items, read_users,
};

use super::rows::Rows;
use super::{Stage, journal};

/// The tables that `train` and `predict` read.
#[derive(Clone, Debug)]
pub struct Tables {
    /// For `train`, this may be a server's data folder.
    pub observations: PathBuf,
    pub users: Option<PathBuf>,
    pub items: Option<PathBuf>,
    pub options: ReadOptions,
}

impl Tables {
    pub(super) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [Some(&self.observations), self.users.as_ref(), self.items.as_ref()].into_iter().flatten()
    }

    /// Without the mappings that are for the other tables.
    pub(super) fn observation_options(&self) -> ReadOptions {
        self.options.split_for_items().0
    }

    /// The rows to train on, with their users' features, and the items.
    pub(super) fn read(
        &self,
        warnings: &mut Vec<String>,
        progress: &(dyn Fn(Stage, u64, u64) + Sync),
    ) -> std::result::Result<(Rows, Vec<Item>), super::Error> {
        let of_users = &|done, total| progress(Stage::Users, done, total);
        if !journal::is_data_folder(&self.observations) {
            let reader = ObservationReader::open(&self.observations, &self.observation_options(), Purpose::Train)?;
            let mut rows = Rows::read(&reader, &|done, total| progress(Stage::Observations, done, total))?;
            let items = self.join(&mut rows, warnings, of_users)?;
            return Ok((rows, items));
        }
        if self.options.features.is_some() {
            let cause =
                "--features picks among the columns of a table; `masthead export` writes one from a data folder";
            return Err(super::Error::Settings(cause.into()));
        }
        let journal::Journaled { mut rows, items, users } =
            journal::read(&self.observations, &|done, total| progress(Stage::Journal, done, total))?;
        let mut items = items.into_vec();
        // Of an item that is in both, the table's comes later and so is used.
        items.extend(self.join_by(&mut rows, &|id| users.key(id), warnings, of_users)?);
        Ok((rows, items))
    }

    /// Gives the rows' users their features, and returns the items. A table that matches no row is refused.
    pub fn join(&self, rows: &mut Rows, warnings: &mut Vec<String>, progress: Progress<'_>) -> Result<Vec<Item>> {
        self.join_by(rows, &user_key, warnings, progress)
    }

    /// `key_of` gives the key that the rows have for a raw id.
    pub(crate) fn join_by(
        &self,
        rows: &mut Rows,
        key_of: &dyn Fn(&str) -> UserKey,
        warnings: &mut Vec<String>,
        progress: Progress<'_>,
    ) -> Result<Vec<Item>> {
        let mut check = |path: &Path, what: &str, (found, all): (usize, usize)| {
            if found == 0 && all > 0 {
                let cause = format!("none of these {what} is in the observations; check that the ids agree");
                return Err(Error::new(path, cause));
            }
            let (missing, path) = (all - found, path.display());
            warnings.extend((missing > 0).then(|| format!("{missing} of the {all} observed {what} are not in {path}")));
            Ok(())
        };
        if let Some(path) = &self.users {
            // `--features` picks among the columns of the observations.
            let mut options = ReadOptions { features: None, ..self.options.clone() };
            options.columns.retain(|(name, _)| name.trim().eq_ignore_ascii_case("id"));
            let (found, all) = rows.add_user_features(&read_users(path, &options, Interests::First, progress)?, key_of);
            // Rows that are all anonymous match nothing either.
            check(path, "users", (found, all.max(usize::from(!rows.is_empty()))))?;
        }
        let Some(path) = &self.items else { return Ok(Vec::new()) };
        let options =
            if self.users.is_some() { self.options.for_items_beside_users() } else { self.options.split_for_items().1 };
        let items = read_items(path, &options)?;
        let by_key = by_key(&items);
        let found = rows.items.entries.iter().filter(|(key, _)| by_key.contains_key(key)).count();
        check(path, "items", (found, rows.items.entries.len()))?;
        Ok(items)
    }
}

impl Rows {
    /// Adds the table's features to those that the rows give. Returns how many of how many users it has.
    pub fn add_user_features(&mut self, users: &Users, key_of: &dyn Fn(&str) -> UserKey) -> (usize, usize) {
        let indexes: HashMap<_, _> =
            users.ids.iter().map(|id| exported_key(id).unwrap_or_else(|| key_of(id))).zip(0..).collect();
        let mut found = HashMap::default();
        for ((key, _), visitor) in &mut self.visitors.entries {
            let Some(key) = key else { continue };
            let index = indexes.get(key);
            index.into_iter().for_each(|index| users.features.add_to(*index, &mut visitor.features));
            found.insert(*key, index.is_some());
        }
        (found.values().filter(|found| **found).count(), found.len())
    }

    /// An item for each of the rows' own, which is blank if `table` lacks it.
    pub(super) fn described_items(&self, table: &[Item]) -> Vec<Item> {
        let by_key = by_key(table);
        let describe =
            |(key, id): &(ItemKey, String)| by_key.get(key).map_or_else(|| Item::new(id), |&item| item.clone());
        self.items.entries.iter().map(describe).collect()
    }
}

fn by_key(items: &[Item]) -> HashMap<ItemKey, &Item> {
    items.iter().map(|item| (ItemKey::of(&item.id), item)).collect()
}
