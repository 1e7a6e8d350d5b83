//! A table of observations: how users responded to items. A log serves as one.

use std::path::Path;

use crate::error::Result;
use crate::names::Layout;
use crate::read::{Progress, ReadOptions, Table};

pub(crate) const LAYOUT: Layout = Layout {
    required: &["user", "item", "response"],
    optional: &["weight", "gap"],
    aliases: &[("click", "response"), ("user_id", "user"), ("item_id", "item")],
    family: None,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observation<'a> {
    /// A log has none for an anonymous visit.
    pub user: Option<&'a str>,
    pub item: &'a str,
    /// From 0 to 1: a click, or the share of `weight` that was clicked.
    pub response: f64,
    /// How many showings the row stands for.
    pub weight: f64,
    /// Click tracking was broken at the time.
    pub gap: bool,
}

pub struct ObservationReader(Table);

impl ObservationReader {
    /// `options` may also map the columns of a log.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<ObservationReader> {
        let mut options = options.clone();
        for (name, _) in options.columns.iter_mut().filter(|(name, _)| name.trim().eq_ignore_ascii_case("click")) {
            *name = "response".into();
        }
        Table::open(path, LAYOUT, &options.for_layout(LAYOUT)).map(ObservationReader)
    }

    /// Folds runs of rows into new states on any thread, and hands the states to `merge` in the order of the file.
    pub fn fold<S: Send>(
        &self,
        progress: Progress<'_>,
        start: impl Fn() -> S + Sync,
        step: impl Fn(&mut S, &Observation<'_>) + Sync,
        mut merge: impl FnMut(S) + Send,
    ) -> Result<()> {
        let columns = ["user", "item", "response", "weight", "gap"].map(|name| self.0.column(name));
        let [user, item, response, weight, gap] = columns;
        self.0.fold(
            &columns.into_iter().flatten().collect::<Vec<_>>(),
            progress,
            || (start(), String::new(), String::new()),
            |(state, user_id, item_id), row| {
                let is_word = row.is_label(response);
                let share = if is_word { row.flag(response)?.map(f64::from) } else { row.number(response)? };
                let share = row.required(response, share)?;
                if !(0.0..=1.0).contains(&share) {
                    return Err(row.error(response, format_args!("{share} is not a response, which is from 0 to 1")));
                }
                let observation = Observation {
                    user: row.optional_id(user, user_id)?,
                    item: row.id(item, item_id)?,
                    response: share,
                    weight: crate::impressions::weight(row, weight)?,
                    gap: row.flag(gap)?.unwrap_or(false),
                };
                step(state, &observation);
                Ok(())
            },
            |(state, ..)| merge(state),
        )
    }
}
