//! Writes a table of items.

use std::path::Path;

use masthead_engine::Item;
use masthead_engine::features::Value;

use crate::error::Result;
use crate::write::{Field, Kind, TableWriter};

type Getter = for<'a> fn(&'a Item) -> Option<Field<'a>>;

const COLUMNS: [(&str, Kind, Getter); 6] = [
    ("id", Kind::Text, |item| Some(Field::Id(&item.id))),
    ("title", Kind::Text, |item| item.title.as_deref().map(Field::Id)),
    ("text", Kind::Text, |item| item.text.as_deref().map(Field::Id)),
    ("priority", Kind::Number, |item| Some(Field::Number(item.priority))),
    ("starts", Kind::Time, |item| item.starts.map(Field::Time)),
    ("ends", Kind::Time, |item| item.ends.map(Field::Time)),
];

/// Streams items to a file, which appears only once [`ItemWriter::finish`] succeeds.
pub struct ItemWriter {
    table: TableWriter,
    categories: &'static [&'static str],
}

impl ItemWriter {
    /// Besides the id, title, text, priority and lifetime, it writes the categorical features named in `categories`.
    pub fn create(path: &Path, categories: &'static [&'static str]) -> Result<ItemWriter> {
        let fixed = COLUMNS.iter().map(|&(name, kind, _)| (name.into(), kind));
        let header: Vec<_> = fixed.chain(categories.iter().map(|&name| (name.into(), Kind::Text))).collect();
        Ok(ItemWriter { table: TableWriter::create(path, &header)?, categories })
    }

    pub fn write(&mut self, item: &Item) -> Result<()> {
        for (.., getter) in COLUMNS {
            self.table.put(getter(item));
        }
        for wanted in self.categories {
            self.table.put(item.features.iter().find_map(|feature| match feature {
                (name, Value::Category(category)) if name == *wanted => Some(Field::Category(category)),
                _ => None,
            }));
        }
        self.table.end_row()
    }

    /// Puts the file in place, and returns the number of rows.
    pub fn finish(self) -> Result<u64> {
        self.table.finish()
    }
}
