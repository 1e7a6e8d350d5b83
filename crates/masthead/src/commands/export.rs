//! `masthead export`

use std::path::PathBuf;

use anyhow::Result;
use masthead_lab::export::{Exported, export};

use crate::output::{print, print_json, warn};
use crate::progress::Bar;

#[derive(clap::Args)]
pub struct Arguments {
    /// A server's data folder; the server may be running
    #[arg(long, value_name = "DIR", default_value = "masthead-data")]
    data: PathBuf,
    /// The table to write: .parquet, or .csv, .tsv or .jsonl with an optional .gz or .zst
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let bar = Bar::of_steps("Exporting");
    let exported = export(&arguments.data, &arguments.out, &|done, total| bar.set(done, total))?;
    drop(bar);
    let Exported { visits, rows, clicks, warnings } = &exported;
    warn(warnings);
    if arguments.json {
        return print_json(&exported);
    }
    print(format_args!("Wrote {rows} rows, from {visits} visits with {clicks} clicks, to {}", arguments.out.display()))
}
