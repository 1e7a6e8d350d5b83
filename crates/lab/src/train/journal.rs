//! A server's own traffic, as rows to train on.

use std::path::Path;

use foldhash::HashMap;
use masthead_engine::catalog::Catalog;
use masthead_engine::keys::ItemKey;
use masthead_engine::record::Control;
use masthead_engine::trained::exported_id;
use masthead_engine::{Config, Item, Lesson, Policy, Record};
use masthead_store::disk::Folder;
use masthead_store::{Archive, Secrets, UserHasher};
use masthead_tables::{Observation, Progress};

use super::Rows;
use crate::export::{self, Error};

/// Items as they were last described, also those that the catalog has since forgotten.
#[derive(Clone, Debug, Default)]
pub struct KnownItems(pub(crate) HashMap<ItemKey, Item>);

/// All that a data folder holds for training.
pub(super) struct Journaled {
    pub rows: Rows,
    pub items: KnownItems,
    pub users: UserHasher,
}

pub(super) fn is_data_folder(path: &Path) -> bool {
    Secrets::are_in(&Folder::visit(path))
}

/// The rows that `export` would write at this moment. The server may be running.
pub(super) fn read(data: &Path, progress: Progress<'_>) -> Result<Journaled, Error> {
    let folder = Folder::visit(data);
    let archive = Archive::open(&folder)?;
    let config = archive.state().config();
    let random: Vec<_> = config.buckets.iter().filter(|bucket| bucket.policy.policy == Policy::Random).collect();
    let (mut rows, mut items) = (Rows::default(), KnownItems::default());
    export::join(&archive, &export::survey(&archive, progress)?, &[], progress, |record, joined| {
        items.add_record(record);
        let Record::Visit(visit) = record else { return Ok(()) };
        let is_random = random.iter().any(|bucket| bucket.key() == visit.bucket);
        joined.of_visit(visit, |row| {
            // A visit that its token restored has no features, and would pass for a keen anonymous one.
            if visit.versions.is_some() {
                let row = Observation::from(row);
                let is_random = is_random || row.is_random;
                rows.push(&Observation { is_random, user_features: Some(&visit.features), ..row });
            }
            Ok(())
        })
    })?;
    items.add_catalog(archive.state().catalog());
    Ok(Journaled { rows, items, users: Secrets::open(&folder, None)?.user_hasher() })
}

impl Rows {
    pub(crate) fn of_lessons(lessons: &[Lesson], items: &KnownItems, catalog: &Catalog, config: &Config) -> Rows {
        let random = config.buckets.iter().filter(|bucket| bucket.policy.policy == Policy::Random);
        let random: Vec<_> = random.map(|bucket| bucket.key()).collect();
        let mut rows = Rows::default();
        for lesson in lessons {
            let user = lesson.user.map(exported_id);
            for &(spot, clicked) in &lesson.showings {
                let unknown;
                let item = match items.0.get(&spot.item) {
                    Some(item) => &item.id,
                    None => {
                        unknown = format!("unknown-{:016x}", spot.item.0);
                        &unknown
                    }
                };
                rows.push(&Observation {
                    time: Some(lesson.time),
                    module: catalog.module(lesson.module).map(|module| module.id.as_str()),
                    slot: spot.slot.into(),
                    is_random: random.contains(&lesson.bucket),
                    user_features: Some(&lesson.features),
                    ..Observation::new(user.as_deref(), item, clicked.into())
                });
            }
        }
        rows
    }
}

impl KnownItems {
    pub(crate) fn add_record(&mut self, record: &Record) {
        if let Record::Control(_, Control::Items(change)) = record {
            change.edit.items().iter().for_each(|item| self.add(item));
        }
    }

    pub(crate) fn add_catalog(&mut self, catalog: &Catalog) {
        let listings = catalog.modules().flat_map(|(_, module)| module.listings.values());
        listings.for_each(|listing| self.add(&listing.item));
    }

    /// Takes the items that it lacks.
    pub(crate) fn add_earlier(&mut self, earlier: KnownItems) {
        earlier.0.into_iter().for_each(|(key, item)| _ = self.0.entry(key).or_insert(item));
    }

    pub(crate) fn into_vec(self) -> Vec<Item> {
        self.0.into_values().collect()
    }

    fn add(&mut self, item: &Item) {
        let key = ItemKey::of(&item.id);
        if self.0.get(&key) != Some(item) {
            self.0.insert(key, item.clone());
        }
    }
}
