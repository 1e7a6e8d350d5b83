//! Other systems' logs, each line of which is translated into the rows of an impression table, or of an items table.

mod dsjson;
mod mind;
mod yahoo;

use std::ops::ControlFlow;
use std::path::Path;

use super::blocks::Block;
use super::json::{Keys, lines};
use super::row::{Cell, Origin, Row, Rows};
use crate::error::{Error, Result};
use crate::names::Layout;
use crate::spelling::text::push_members;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Foreign {
    /// Vowpal Wabbit's, with one slot or several.
    DsJson,
    /// The R6A and R6B data sets.
    Yahoo,
    MindBehaviours,
    MindNews,
}

/// Takes a row: the cells that it shares with the others of its line, and its own.
type Emit<'e> = &'e mut dyn FnMut(&[Named<'_>], &[Named<'_>]);
type Named<'a> = (&'a str, Cell<'a>);
type Translated = std::result::Result<(), String>;

pub(super) struct Translation {
    pub foreign: Foreign,
    of_items: bool,
    keys: Keys,
}

impl Foreign {
    /// By the start of a file.
    pub(super) fn of(head: &[u8]) -> Option<Foreign> {
        let has = |text: &str| memchr::memmem::find(head, text.as_bytes()).is_some();
        let first = String::from_utf8_lossy(head.split(|&byte| byte == b'\n').next()?);
        match head.first()? {
            b'{' => (has("\"_multi\"") && has("\"_label_cost\"")).then_some(Foreign::DsJson),
            _ if yahoo::is_line(&first) => Some(Foreign::Yahoo),
            _ => mind::kind_of(&first),
        }
    }

    fn translate(self, line: &str, number: u64, of_items: bool, emit: Emit<'_>) -> Translated {
        match (self, of_items) {
            (Foreign::DsJson, _) => dsjson::translate(line, number, of_items, emit),
            (Foreign::Yahoo, _) => yahoo::translate(line, of_items, emit),
            (Foreign::MindBehaviours, false) => mind::behaviours(line, emit),
            (Foreign::MindNews, true) => mind::news(line, emit),
            (Foreign::MindBehaviours, true) => Err("this is MIND's log, and its items are in news.tsv".into()),
            (Foreign::MindNews, false) => Err("these are MIND's items, and its log is behaviors.tsv".into()),
        }
    }
}

impl Translation {
    pub(super) fn open(path: &Path, foreign: Foreign, layout: Layout) -> Result<(Translation, Vec<String>)> {
        let of_items = layout.optional.contains(&"title");
        // Only in DSJSON can any line bring a new column.
        let blocks = if foreign == Foreign::DsJson { usize::MAX } else { 1 };
        let (keys, names) = Keys::find_by(path, blocks, |line, accept| {
            foreign.translate(line, 0, of_items, &mut |shared, own| {
                shared.iter().chain(own).for_each(|(name, _)| accept(name))
            })
        })?;
        Ok((Translation { foreign, of_items, keys }, names))
    }

    pub(super) fn visit_rows(
        &self,
        block: &Block,
        rows: &Rows<'_>,
        visit: &mut dyn FnMut(&Row<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        for (number, (offset, line)) in (block.first_line..).zip(lines(block.text(&rows.part.path)?)) {
            let mut flow = Ok(ControlFlow::Continue(()));
            let translated = self.foreign.translate(line, number, self.of_items, &mut |shared, own| {
                let mut cells = rows.blank.to_vec();
                for (expected, (name, cell)) in shared.iter().chain(own).enumerate() {
                    if let Some(column) = self.keys.index(name, expected).and_then(|index| rows.targets[index]) {
                        cells[column.0] = cell.clone();
                    }
                }
                if let Ok(ControlFlow::Continue(())) = flow {
                    flow = visit(&rows.row(&cells, Origin::Text(block, offset)));
                }
            });
            translated.map_err(|cause| Error::new(&rows.part.path, cause).at(block.place(offset)))?;
            if flow?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// As a cell spells a set.
fn set<'m>(members: impl IntoIterator<Item = &'m str>) -> String {
    let mut cell = String::new();
    push_members(&mut cell, members);
    cell
}

fn text(text: &str) -> Cell<'_> {
    Cell::Text(text.into())
}

/// For a feature, which is then a set even if it has one member.
fn as_list<'m>(members: impl Iterator<Item = &'m str>) -> String {
    serde_json::to_string(&members.collect::<Vec<_>>()).expect("strings serialise")
}
