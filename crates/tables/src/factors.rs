//! Writes the factors that a model has found.

use std::path::Path;

use crate::error::Result;
use crate::write::{Field, Kind, TableWriter};

/// Each row is an id, with its bias and `rank` factors. The file appears whole or not at all.
pub fn write_factors<'a>(path: &Path, rank: usize, rows: impl Iterator<Item = (&'a str, Vec<f64>)>) -> Result<()> {
    let numbers = ["bias".into()].into_iter().chain((1..=rank).map(|factor| format!("factor_{factor}")));
    let header = [("id".into(), Kind::Text)].into_iter().chain(numbers.map(|name| (name, Kind::Number)));
    let mut table = TableWriter::create(path, &Vec::from_iter(header))?;
    for (id, numbers) in rows {
        table.put(Some(Field::Id(id)));
        numbers.into_iter().for_each(|number| table.put(Some(Field::Number(number))));
        table.end_row()?;
    }
    table.finish().map(drop)
}
