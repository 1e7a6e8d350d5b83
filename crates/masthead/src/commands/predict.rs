//! `masthead predict`

use std::path::PathBuf;

use anyhow::Result;
use masthead_engine::Span;
use masthead_lab::train::metrics::{Metrics, Report};
use masthead_lab::train::predict_files;

use super::train::{Inputs, progress};
use crate::output::{print_json, print_table, warn};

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
    /// Also write a page of charts, which needs no other file
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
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
    let Arguments { model, out, learn_every, report, json, inputs, .. } = arguments;
    let tables = inputs.into();
    let report = report.map(|path| Report::create(path, &model, &tables, &out)).transpose()?;
    let predictions = predict_files(&model, &tables, learn_every, &out, &progress())?;
    let metrics = Metrics::of(&predictions);
    let method = match learn_every {
        None => "The model learnt nothing from them.".into(),
        Some(Span(0)) => "The model learnt from each after predicting it.".into(),
        Some(span) => format!("The model learnt from them every {span}, after predicting them."),
    };
    report.map(|report| report.write(&predictions, &metrics, &method)).transpose()?;
    warn(&metrics.warnings);
    if json { print_json(&metrics) } else { print_text(&metrics) }
}

/// Leaves out the figures that the rows cannot give.
fn print_text(metrics: &Metrics) -> Result<()> {
    let figures = [
        ("RMSE", metrics.rmse),
        ("log loss", metrics.log_loss),
        ("AUC", metrics.auc),
        ("AUC per user", metrics.auc_per_user),
        ("mean prediction", metrics.mean_prediction),
        ("mean response", metrics.mean_response),
        ("calibration error", metrics.calibration_error),
    ];
    let known = figures.into_iter().filter_map(|(name, figure)| Some((name, format!("{:.5}", figure?))));
    let (header, row): (Vec<_>, Vec<_>) = [("rows", metrics.rows.to_string())].into_iter().chain(known).unzip();
    print_table(&header, 0, [row])
}
