//! Results go to standard output, as a table or as one JSON document.

use std::io::{self, Write};

use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

pub fn print_json(result: &impl Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(result)?)
}

/// The first `text_columns` are aligned left, and the figures after them right.
pub fn print_table(header: &[&str], text_columns: usize, rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().skip(text_columns).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    print(table.trim_fmt())
}

/// Prints a line. A reader that has stopped listening, as `head` does, is no error.
pub fn print(text: impl std::fmt::Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn warn(warnings: &[impl std::fmt::Display]) {
    warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
}

/// A relative change, as in `+6.0%`.
pub fn gain(change: Option<f64>) -> String {
    change.map_or("-".into(), |change| format!("{:+.1}%", 100.0 * change))
}
