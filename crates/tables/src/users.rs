//! A table of users. A log serves as one.

use std::hash::BuildHasher;
use std::ops::ControlFlow;
use std::path::Path;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use masthead_engine::users::with_interests_of;
use masthead_engine::{Features, Time};
use rayon::prelude::*;

use crate::error::{Error, Result, quoted};
use crate::feature_rows::{Builder, FeatureRows};
use crate::names::{Layout, folded};
use crate::read::{Progress, ReadOptions, Table, check_count};
use crate::{ImpressionReader, impressions, items, observations};

const LAYOUT: Layout =
    Layout { required: &["id"], optional: &[], aliases: &[("user_id", "id"), ("user", "id")], family: None };

/// Each user once, with a row of `features` for each id.
#[derive(Clone, Debug, PartialEq)]
pub struct Users {
    pub ids: Vec<String>,
    pub features: FeatureRows,
}

/// Which of a user's rows in a log gives their interests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interests {
    /// For learning from the same log's clicks: see [`with_interests_of`].
    First,
    Latest,
}

/// The users in the order of the table. A row may be repeated, but two different rows may not share an id.
///
/// From a log they come in order of id, each with the features of their latest row that has any.
pub fn read_users(path: &Path, options: &ReadOptions, interests: Interests, progress: Progress<'_>) -> Result<Users> {
    let of_log = options.for_layout(impressions::LAYOUT);
    if Table::open(path, impressions::LAYOUT, &of_log).is_ok() {
        return read_log(path, &of_log, interests, progress);
    }
    let table = Table::open(path, LAYOUT, &options.for_layout(LAYOUT))?;
    let (id, features) = (table.column("id"), table.features()?);
    let table = table.skipping_zeros();
    let wanted: Vec<_> = id.into_iter().chain(features.columns()).collect();
    let mut indexes = vec![None; table.columns().count()];
    features.columns().enumerate().for_each(|(index, column)| indexes[column.0] = Some(index));

    let start = || (Vec::new(), Builder::new(features.kinds().map(|(name, _)| name)));
    let (mut ids, mut rows) = start();
    table.fold(
        &wanted,
        progress,
        start,
        |(ids, rows), row| {
            ids.push(row.id(id, &mut String::new())?.to_owned());
            for index in row.filled().unwrap_or(&wanted).iter().filter_map(|column| indexes[column.0]) {
                features.with_value(row, index, |value| rows.push(index, value))?;
            }
            check_count(row, None, rows.end_row())
        },
        |(more_ids, more_rows)| {
            if let Some(stated) = table.stated_rows().filter(|_| ids.is_empty()) {
                ids.try_reserve(stated).ok();
                rows.expect(stated, &more_rows);
            }
            ids.extend(more_ids);
            rows.append(more_rows);
        },
    )?;
    check_no_totals(&table, ids.last(), ids.len())?;
    without_repeats(Users { ids, features: rows.finish() }, &table)
}

fn without_repeats(Users { mut ids, mut features }: Users, table: &Table) -> Result<Users> {
    let hasher = RandomState::default();
    let mut hashes: Vec<_> = ids.par_iter().enumerate().map(|(index, id)| (hasher.hash_one(id), index)).collect();
    hashes.par_sort_unstable();
    let mut repeats = Vec::new();
    for alike in hashes.chunk_by(|one, other| one.0 == other.0) {
        for (at, &(_, later)) in alike.iter().enumerate().skip(1) {
            repeats.extend(alike[..at].iter().find(|first| ids[first.1] == ids[later]).map(|first| (later, first.1)));
        }
    }
    if repeats.is_empty() {
        return Ok(Users { ids, features });
    }
    repeats.sort_unstable();
    let differ = |&&(later, first): &&(usize, usize)| {
        let (later, first) = (features.row(later), features.row(first));
        later != first && (later.len() != first.len() || later.iter().any(|entry| !first.contains(entry)))
    };
    if let Some(&(later, _)) = repeats.iter().find(differ) {
        return Err(error_at(table, later, &format!("an earlier, different row has the id {}", quoted(&ids[later]))));
    }
    let repeats: Vec<_> = repeats.into_iter().map(|(later, _)| later).collect();
    features.remove(&repeats);
    let mut indexes = 0..;
    ids.retain(|_| indexes.next().is_some_and(|index| repeats.binary_search(&index).is_err()));
    Ok(Users { ids, features })
}

/// Refuses the row of sums that a spreadsheet puts last, which would pass for one more id.
pub(crate) fn check_no_totals(table: &Table, last_id: Option<&String>, rows: usize) -> Result<()> {
    match last_id.filter(|id| ["Total", "TOTAL", "Totals", "Grand Total", "Sum"].contains(&id.as_str())) {
        Some(_) => {
            Err(error_at(table, rows - 1, "this looks like a row of totals; remove it, or if it is not, move it up"))
        }
        None => Ok(()),
    }
}

/// Reads up to the row at `index` again, to name its line.
fn error_at(table: &Table, index: usize, cause: &str) -> Error {
    let (id, mut indexes) = (table.column("id"), 0..);
    let found = table.for_each(id.as_slice(), |row| {
        if indexes.next() == Some(index) { Err(row.error(id, cause)) } else { Ok(ControlFlow::Continue(())) }
    });
    found.err().unwrap_or_else(|| Error::new(table.path(), cause))
}

fn read_log(path: &Path, options: &ReadOptions, interests: Interests, progress: Progress<'_>) -> Result<Users> {
    /// Each user's first row, and their latest that has features.
    type Ends = HashMap<String, [(Time, Features); 2]>;
    let offer = |ends: &mut Ends, id: &str, time: Time, features: &Features| {
        let Some([first, latest]) = ends.get_mut(id) else {
            return drop(ends.insert(id.into(), [(); 2].map(|()| (time, features.clone()))));
        };
        if time < first.0 {
            *first = (time, features.clone());
        }
        if (!features.is_empty(), time) > (!latest.1.is_empty(), latest.0) {
            *latest = (time, features.clone());
        }
    };
    let mut ends = Ends::default();
    ImpressionReader::open(path, options)?.with_features()?.fold(
        progress,
        Ends::default,
        |ends, row| {
            if let Some((id, features)) = row.user.zip(row.features) {
                offer(ends, id, row.time, features);
            }
        },
        |run| {
            for (id, rows) in &run {
                rows.iter().for_each(|(time, features)| offer(&mut ends, id, *time, features));
            }
        },
    )?;
    let mut users: Vec<_> = ends.into_iter().collect();
    users.par_sort_unstable_by(|one, other| one.0.cmp(&other.0));
    let features: Vec<_> = (users.iter())
        .map(|(_, [(_, first), (_, latest)])| {
            with_interests_of(if interests == Interests::First { first } else { latest }, latest)
        })
        .collect();
    let features = features.iter().map(|features| &**features).collect();
    Ok(Users { ids: users.into_iter().map(|(id, _)| id).collect(), features })
}

fn reserves(layout: Layout, name: &str) -> bool {
    layout.reserved().any(|reserved| reserved == folded(name.trim())) || layout.member_of_family(name).is_some()
}

impl ReadOptions {
    /// Without the mappings that are for other kinds of table. Those that are for none stay, to be refused.
    pub(crate) fn for_layout(&self, layout: Layout) -> ReadOptions {
        let layouts = [LAYOUT, impressions::LAYOUT, observations::LAYOUT, items::LAYOUT];
        let is_kept = |name: &str| reserves(layout, name) || !layouts.iter().any(|other| reserves(*other, name));
        let columns = self.columns.iter().filter(|(name, _)| is_kept(name)).cloned().collect();
        ReadOptions { columns, ..self.clone() }
    }

    /// For the items of a command that also reads users, whose `--column id=…` is for the users.
    pub fn for_items_beside_users(&self) -> ReadOptions {
        let mut options = self.split_for_items().1;
        options.columns.retain(|(name, _)| !reserves(LAYOUT, name));
        options
    }
}
