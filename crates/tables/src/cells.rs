//! A table of what each item would get from each segment, for click shaping.

use std::ops::ControlFlow;
use std::path::Path;

use foldhash::{HashMap, HashSet};

use crate::error::{Error, Result, quoted};
use crate::names::Layout;
use crate::read::{Column, ReadOptions, Row, Table};

const LAYOUT: Layout = Layout {
    required: &["segment", "item", "visits", "ctr", "value"],
    optional: &["section"],
    aliases: &[("item_id", "item"), ("segment_id", "segment")],
    family: None,
};
/// Keeps every sum finite.
const LARGEST: f64 = 1e100;

/// Names are in the order in which they first come.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cells {
    /// Each with its visits and its cells.
    pub segments: Vec<(String, f64, Vec<Cell>)>,
    pub items: Vec<String>,
    /// In lower case.
    pub sections: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    pub item: u32,
    pub ctr: f64,
    pub value: f64,
    pub section: Option<u16>,
}

/// Every row of a segment gives that segment's visits. An item that has no row for a segment cannot be shown to it.
pub fn read_cells(path: &Path, options: &ReadOptions) -> Result<Cells> {
    let table = Table::open(path, LAYOUT, options)?;
    let columns @ [segment, item, visits, ctr, value, section] =
        ["segment", "item", "visits", "ctr", "value", "section"].map(|name| table.column(name));
    let (mut cells, mut scratch, mut seen) = (Cells::default(), String::new(), HashSet::default());
    let [mut segments, mut items, mut sections] = [(); 3].map(|()| HashMap::default());
    table.for_each(&columns.into_iter().flatten().collect::<Vec<_>>(), |row| {
        let traffic = within(row, visits, 0.0..=LARGEST, "a number of visits")?;
        let own =
            number(&mut segments, &mut cells.segments, row.id(segment, &mut scratch)?, |id| (id, traffic, Vec::new()));
        let name = row.optional_id(section, &mut scratch)?.map(str::to_lowercase);
        let of_section = name.map(|name| number(&mut sections, &mut cells.sections, &name, |name| name));
        let cell = Cell {
            item: number(&mut items, &mut cells.items, row.id(item, &mut scratch)?, |id| id),
            ctr: within(row, ctr, 0.0..=1.0, "a click rate from 0 to 1")?,
            value: within(row, value, -LARGEST..=LARGEST, "a value within 1e100")?,
            section: of_section
                .map(u16::try_from)
                .transpose()
                .map_err(|_| row.error(section, "the limit is 65536 sections"))?,
        };
        let (id, before, own_cells) = &mut cells.segments[own as usize];
        if *before != traffic {
            return Err(row.error(visits, format!("an earlier row gives the segment {} {before} visits", quoted(id))));
        }
        if !seen.insert((own, cell.item)) {
            return Err(row.error(item, format!("an earlier row has this item for the segment {}", quoted(id))));
        }
        own_cells.push(cell);
        Ok(ControlFlow::Continue(()))
    })?;
    if cells.segments.is_empty() { Err(Error::new(path, "the table has no rows")) } else { Ok(cells) }
}

fn within(row: &Row<'_>, column: Option<Column>, range: std::ops::RangeInclusive<f64>, what: &str) -> Result<f64> {
    let number = row.required(column, row.number(column)?)?;
    if range.contains(&number) { Ok(number) } else { Err(row.error(column, format!("{number} is not {what}"))) }
}

fn number<T>(numbers: &mut HashMap<String, u32>, all: &mut Vec<T>, id: &str, new: impl FnOnce(String) -> T) -> u32 {
    numbers.get(id).copied().unwrap_or_else(|| {
        all.push(new(id.into()));
        *numbers.entry(id.into()).or_insert(all.len() as u32 - 1)
    })
}
