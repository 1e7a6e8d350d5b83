//! `masthead check`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use masthead_lab::evaluate::{Checkup, Finding, Settings, Severity, check};

use super::evaluate::progress;
use crate::output::{print, print_json};
use crate::table_options::TableOptions;

#[derive(clap::Args)]
pub struct Arguments {
    /// An impression table, as a file or a folder of parts
    log: PathBuf,
    /// An items table, for when each item was live
    #[arg(long, value_name = "FILE")]
    items: Option<PathBuf>,
    /// Check only this module's rows
    #[arg(long, value_name = "ID")]
    module: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tables: TableOptions,
}

pub fn run(Arguments { log, items, module, json, tables }: Arguments) -> Result<()> {
    let checkup = check(&log, &Settings { items, module, tables: tables.into(), ..Settings::default() }, &progress())?;
    if json { print_json(&checkup) } else { print_text(&checkup) }?;
    let errors: Vec<_> =
        checkup.findings.iter().filter(|own| own.severity == Severity::Error).map(|own| own.kind).collect();
    ensure!(errors.is_empty(), "{} cannot be trusted as it is: {}", log.display(), errors.join(", "));
    Ok(())
}

fn print_text(Checkup { rows, clicks, visits, items, modules, slots, from, to, findings }: &Checkup) -> Result<()> {
    if let Some((from, to)) = from.zip(*to) {
        print(format_args!("Rows: {rows}, from {from} to {to}"))?;
        print(format_args!(
            "Clicks: {clicks}; visits: {visits}; items: {items}; modules: {modules}; slots: {slots}\n"
        ))?;
    }
    for Finding { kind, severity, detail } in findings {
        print(format_args!("{} ({kind}): {detail}", if *severity == Severity::Error { "Error" } else { "Warning" }))?;
    }
    if findings.is_empty() { print("Nothing is wrong with it.") } else { Ok(()) }
}
