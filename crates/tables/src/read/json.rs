//! JSON Lines. A nested object gives columns such as `user.id`.

use std::borrow::Cow;
use std::fmt;
use std::ops::ControlFlow;
use std::path::Path;

use foldhash::HashMap;
use rayon::iter::{ParallelBridge, ParallelIterator};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::blocks::{Block, Blocks};
use super::row::{Cell, Origin, Row, Rows};
use crate::error::{Error, Result};

const KEY_LIMIT: usize = 8_192;
const DEPTH_LIMIT: usize = 16;

/// The keys of all lines, in the order of their first appearance.
#[derive(Default)]
pub(super) struct Keys {
    names: Vec<String>,
    indexes: HashMap<String, usize>,
}

impl Keys {
    /// Reads the whole file, since any line may bring a new key.
    pub(super) fn find(path: &Path) -> Result<(Keys, Vec<String>)> {
        Keys::find_by(path, usize::MAX, |line, accept| entries(line, &mut |key, _| accept(key)))
    }

    /// In the first so many blocks. `keys_of` tells those of a line.
    pub(super) fn find_by(
        path: &Path,
        blocks: usize,
        keys_of: impl Fn(&str, &mut dyn FnMut(&str)) -> std::result::Result<(), String> + Sync,
    ) -> Result<(Keys, Vec<String>)> {
        let keys_of = |block: Block| {
            let mut keys = Keys::default();
            for (offset, line) in lines(block.text(path)?) {
                let mut expected = 0;
                let found = keys_of(line, &mut |key| expected = keys.add(key, expected) + 1);
                found.map_err(|cause| Error::new(path, cause).at(block.place(offset)))?;
            }
            keys.within_limit(path).map(|()| keys.names)
        };
        let blocks = Blocks::of_lines(path).take(blocks).enumerate().par_bridge();
        let mut found: Vec<_> = blocks.map(|(index, block)| (index, block.and_then(keys_of))).collect();
        found.sort_by_key(|(index, _)| *index);
        let mut keys = Keys::default();
        for (_, names) in found {
            names?.iter().for_each(|name| _ = keys.add(name, 0));
            keys.within_limit(path)?;
        }
        let names = keys.names.clone();
        Ok((keys, names))
    }

    fn within_limit(&self, path: &Path) -> Result<()> {
        let refusal =
            || Error::new(path, format_args!("the lines have more than the limit of {KEY_LIMIT} different keys"));
        if self.names.len() > KEY_LIMIT { Err(refusal()) } else { Ok(()) }
    }

    /// Lines mostly repeat their keys in order, so the `expected` index spares a hash.
    pub(super) fn index(&self, key: &str, expected: usize) -> Option<usize> {
        if self.names.get(expected).is_some_and(|name| name == key) {
            Some(expected)
        } else {
            self.indexes.get(key).copied()
        }
    }

    fn add(&mut self, key: &str, expected: usize) -> usize {
        self.index(key, expected).unwrap_or_else(|| {
            self.indexes.insert(key.into(), self.names.len());
            self.names.push(key.into());
            self.names.len() - 1
        })
    }

    pub(super) fn visit_rows(
        &self,
        block: &Block,
        rows: &Rows<'_>,
        visit: &mut dyn FnMut(&Row<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let mut cells = rows.blank.to_vec();
        let mut filled = Vec::new();
        for (offset, line) in lines(block.text(&rows.part.path)?) {
            let mut expected = 0;
            let parsed = entries(line, &mut |key, value| {
                let Some(index) = self.index(key, expected) else { return };
                expected = index + 1;
                if let Some(column) = rows.targets[index] {
                    cells[column.0] = cell(value);
                    filled.push(column);
                }
            });
            parsed.map_err(|cause| Error::new(&rows.part.path, cause).at(block.place(offset)))?;
            if visit(&rows.row(&cells, Origin::Text(block, offset)))?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
            filled.drain(..).for_each(|column| cells[column.0] = Cell::Empty);
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// The lines that are not blank, with their offsets.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    let lines = ends.map(move |end| (start, &text[std::mem::replace(&mut start, end + 1)..end]));
    lines.filter(|(_, line)| !line.trim_ascii().is_empty())
}

/// The cell for one valid JSON value.
fn cell(json: &str) -> Cell<'_> {
    match json.as_bytes()[0] {
        b'n' => Cell::Empty,
        b't' | b'f' => Cell::Boolean(json == "true"),
        b'"' => string(json).map_or(Cell::Unsupported("a string that is not valid Unicode"), Cell::Text),
        b'[' => Cell::JsonList(json),
        b'{' => Cell::Unsupported("an object"),
        _ if json.contains(['.', 'e', 'E']) => Cell::Number(fast_float2::parse(json).unwrap_or(f64::NAN)),
        // An id may have more digits than any integer type holds.
        _ => json.parse().map_or(Cell::Untyped(json.into()), Cell::Integer),
    }
}

pub(super) fn members(list: &str) -> Vec<Cell<'_>> {
    let members: Vec<&RawValue> = serde_json::from_str(list).expect("the line was valid JSON");
    members.into_iter().map(|member| cell(member.get())).collect()
}

fn string(json: &str) -> Option<Cow<'_, str>> {
    if json.contains('\\') {
        serde_json::from_str(json).ok().map(Cow::Owned)
    } else {
        Some(json[1..json.len() - 1].into())
    }
}

/// Calls `accept` with each key of the line's object and the JSON of its value.
fn entries<'a>(line: &'a str, accept: &mut dyn FnMut(&str, &'a str)) -> std::result::Result<(), String> {
    Entries { prefix: "", depth: 0, accept }.read(line).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.split(" at line ").next().unwrap_or_default();
        let hint = if line.contains("NaN") || line.contains("Infinity") {
            "; JSON has null, but no NaN or Infinity"
        } else {
            ""
        };
        format!("each line must be one JSON object: {cause} at character {}{hint}", error.column())
    })
}

struct Entries<'e, 'a> {
    prefix: &'e str,
    depth: usize,
    accept: &'e mut dyn FnMut(&str, &'a str),
}

impl<'a> Entries<'_, 'a> {
    fn read(self, object: &'a str) -> serde_json::Result<()> {
        let mut parser = serde_json::Deserializer::from_str(object);
        parser.deserialize_map(self)?;
        parser.end()
    }
}

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Visitor<'a> for Entries<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> std::result::Result<(), A::Error> {
        while let Some((Key(key), value)) = map.next_entry::<Key<'a>, &'a RawValue>()? {
            let key = if self.prefix.is_empty() { key } else { format!("{}{key}", self.prefix).into() };
            if value.get().starts_with('{') && self.depth < DEPTH_LIMIT {
                let prefix = format!("{key}.");
                let nested = Entries { prefix: &prefix, depth: self.depth + 1, accept: self.accept };
                nested.read(value.get()).map_err(serde::de::Error::custom)?;
            } else {
                (self.accept)(&key, value.get());
            }
        }
        Ok(())
    }
}
