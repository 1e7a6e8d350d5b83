//! `masthead predict`

use std::path::PathBuf;

use anyhow::Result;
use masthead_engine::Span;
use masthead_lab::train::metrics::Metrics;
use masthead_lab::train::predict_files;

use super::train::{Inputs, progress};
use crate::output::{print_json, print_table};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file from `masthead train`
    model: PathBuf,
    /// Where to write the rows with their predictions, as .csv, .tsv, .jsonl or .parquet
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Learn from each such interval after predicting it, or with 0s from each row
    #[arg(long, value_name = "5m")]
    learn_every: Option<Span>,
    /// Accepted for symmetry: predictions draw no random numbers
    #[arg(long, value_name = "N", hide = true)]
    seed: Option<u64>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    inputs: Inputs,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { model, out, learn_every, json, inputs, .. } = arguments;
    let predictions = predict_files(&model, &inputs.into(), learn_every, &out, &progress())?;
    let metrics = Metrics::of(&predictions);
    metrics.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    if json {
        return print_json(&metrics);
    }
    let rmse = metrics.rmse.map_or_else(String::new, |rmse| format!("{rmse:.4}"));
    print_table(&["rows", "RMSE"], 0, [vec![metrics.rows.to_string(), rmse]])
}
