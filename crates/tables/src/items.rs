//! A table of items.

use std::ops::ControlFlow;
use std::path::Path;

use foldhash::HashMap;
use masthead_engine::{Item, Time};

use crate::error::{Result, quoted};
use crate::names::{Layout, folded};
use crate::read::{Column, ReadOptions, Row, Table};

pub(crate) const LAYOUT: Layout = Layout {
    required: &["id"],
    optional: &["title", "text", "url", "image", "language", "priority", "starts", "ends"],
    aliases: &[("item_id", "id"), ("item", "id")],
    family: None,
};

/// The items in the order of the table. A row may be repeated, but two different rows may not share an id.
pub fn read_items(path: &Path, options: &ReadOptions) -> Result<Vec<Item>> {
    let table = Table::open(path, LAYOUT, options)?;
    let features = table.features()?;
    let [id, title, text, url, image, language, priority, starts, ends] =
        ["id", "title", "text", "url", "image", "language", "priority", "starts", "ends"]
            .map(|name| table.column(name));
    let wanted: Vec<_> = LAYOUT.reserved().filter_map(|name| table.column(name)).chain(features.columns()).collect();

    let mut items: Vec<Item> = Vec::new();
    let (mut indexes, mut rows) = (HashMap::default(), 0);
    table.for_each(&wanted, |row| {
        rows += 1;
        let item = Item {
            variants: Vec::new(),
            id: row.id(id, &mut String::new())?.into(),
            title: optional_text(row, title)?,
            text: optional_text(row, text)?,
            url: optional_text(row, url)?,
            image: optional_text(row, image)?,
            language: optional_text(row, language)?,
            priority: row.number(priority)?.unwrap_or(0.0),
            starts: row.time(starts)?,
            ends: row.time(ends)?,
            features: features.read(row)?,
        };
        if item.starts.zip(item.ends).is_some_and(|(starts, ends)| ends < starts) {
            return Err(row.error(ends, "the item ends before it starts"));
        }
        let index = *indexes.entry(item.id.clone()).or_insert(items.len());
        match items.get(index) {
            None => items.push(item),
            // Another system's log describes its items on every line, and the first will do.
            Some(earlier) if *earlier == item || table.foreign().is_some() => {}
            Some(_) => {
                return Err(row.error(id, format_args!("an earlier, different row has the id {}", quoted(&item.id))));
            }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    crate::users::check_no_totals(&table, items.last().map(|item| &item.id), rows)?;

    let check = |column, time: fn(&Item) -> Option<Time>| {
        let times = || items.iter().filter_map(time);
        times().min().zip(times().max()).map_or(Ok(()), |range| table.check_times(column, range.into()))
    };
    check("starts", |item| item.starts)?;
    check("ends", |item| item.ends)?;
    Ok(items)
}

fn optional_text(row: &Row<'_>, column: Option<Column>) -> Result<Option<String>> {
    Ok(row.text(column, &mut String::new())?.filter(|_| !row.is_missing(column)).map(String::from))
}

impl ReadOptions {
    /// For a command that reads a table and its items: the options of each. `--column id=…` is for the items.
    pub fn split_for_items(&self) -> (ReadOptions, ReadOptions) {
        let is_for_items = |(name, _): &(String, String)| LAYOUT.reserved().any(|reserved| reserved == folded(name));
        let (for_items, others) = self.columns.iter().cloned().partition(is_for_items);
        let items = ReadOptions { columns: for_items, features: None, ..self.clone() };
        (ReadOptions { columns: others, ..self.clone() }, items)
    }
}
