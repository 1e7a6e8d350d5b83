//! A table of an analyst's own numbers for items.

use std::ops::ControlFlow;
use std::path::Path;

use masthead_engine::Time;

use crate::error::{Error, Result};
use crate::impressions::slot;
use crate::names::Layout;
use crate::read::{ReadOptions, Table};

const LAYOUT: Layout = Layout {
    required: &["item"],
    optional: &["score", "chance", "visit", "user", "module", "time", "slot"],
    aliases: &[
        ("prediction", "score"),
        ("probability", "chance"),
        ("item_id", "item"),
        ("id", "item"),
        ("user_id", "user"),
        ("visit_id", "visit"),
        ("timestamp", "time"),
        ("position", "slot"),
    ],
    family: None,
};

/// A number for an item, where the rest holds. The rest is none if the table lacks its column.
#[derive(Clone, Copy, Debug)]
pub struct Score<'a> {
    pub item: &'a str,
    pub value: f64,
    pub visit: Option<&'a str>,
    pub user: Option<&'a str>,
    pub module: Option<&'a str>,
    pub time: Option<Time>,
    pub slot: Option<u16>,
}

#[derive(Clone, Copy, Debug)]
pub struct ScoreColumns {
    /// Its numbers are chances of being shown, and not scores.
    pub chance: bool,
    pub visit: bool,
    pub user: bool,
    pub module: bool,
    pub time: bool,
    pub slot: bool,
}

/// `accept` may refuse a row, with the cause.
pub fn read_scores(
    path: &Path,
    options: &ReadOptions,
    mut accept: impl FnMut(&Score<'_>) -> std::result::Result<(), &'static str>,
) -> Result<ScoreColumns> {
    let table = Table::open(path, LAYOUT, &options.for_layout(LAYOUT))?;
    let columns = ["item", "score", "chance", "visit", "user", "module", "time", "slot"].map(|name| table.column(name));
    let [item, score, chance, visit, user, module, time, place] = columns;
    if score.is_some() == chance.is_some() {
        return Err(Error::new(path, "the table needs a `score` column or a `chance` column, and not both"));
    }
    let [item_id, visit_id, user_id, module_id] = &mut <[String; 4]>::default();
    table.for_each(&columns.into_iter().flatten().collect::<Vec<_>>(), |row| {
        let value = row.required(score.or(chance), row.number(score.or(chance))?)?;
        if chance.is_some() && !(0.0..=1.0).contains(&value) {
            return Err(row.error(chance, format_args!("{value} is not a chance, which is from 0 to 1")));
        }
        let own = Score {
            item: row.id(item, item_id)?,
            value,
            visit: row.optional_id(visit, visit_id)?,
            user: row.optional_id(user, user_id)?,
            module: row.optional_id(module, module_id)?,
            time: row.time(time)?,
            slot: place.map(|_| slot(row, place)).transpose()?,
        };
        accept(&own).map(ControlFlow::Continue).map_err(|cause| row.error(item, cause))
    })?;
    let [chance, visit, user, module, time, slot] = [chance, visit, user, module, time, place].map(|own| own.is_some());
    Ok(ScoreColumns { chance, visit, user, module, time, slot })
}
