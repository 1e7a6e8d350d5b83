//! `masthead train`

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use masthead_lab::train::{Kind, Prior, Settings, Stage, Summary, Tables, train_files};
use masthead_tables::read_graph;

use crate::output::{print, print_json, warn};
use crate::progress::Bar;
use crate::table_options::TableOptions;

#[derive(clap::Args)]
pub struct Arguments {
    /// The kind of model
    #[arg(ignore_case = true, value_parser = kinds())]
    kind: Kind,
    /// Where to write the model
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    /// How many factors or topics [default: the kind's own]
    #[arg(long, value_name = "N")]
    rank: Option<usize>,
    /// How many passes over the observations [default: the kind's own]
    #[arg(long, value_name = "N")]
    sweeps: Option<usize>,
    /// The regression from features to factors [default: linear]
    #[arg(long, ignore_case = true, value_parser = priors())]
    prior: Option<Prior>,
    /// The most words of items' titles and text that a factor model uses [default: 5000]
    #[arg(long, value_name = "N")]
    words: Option<usize>,
    /// A table of user or item, neighbour and optionally weight. Neighbours get similar factors
    #[arg(long, value_name = "FILE")]
    graph: Option<PathBuf>,
    /// A category of the observations under which, as in modules, each user and item has its own bias; repeat it for more
    #[arg(long = "context", value_name = "COLUMN")]
    contexts: Vec<String>,
    /// Also write each user's id, bias and factors, as .csv, .tsv, .jsonl or .parquet
    #[arg(long, value_name = "FILE")]
    user_factors: Option<PathBuf>,
    /// Makes the fit repeatable
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    inputs: Inputs,
}

/// The tables that `train` and `predict` read.
#[derive(clap::Args)]
pub struct Inputs {
    /// A table of user, item and response, or a log. To train on, also a server's data folder, which may be in use
    #[arg(long, visible_alias = "data", value_name = "FILE|DIR")]
    observations: PathBuf,
    /// A table of id and features
    #[arg(long, value_name = "FILE")]
    users: Option<PathBuf>,
    /// An items table, for features, titles and text
    #[arg(long, value_name = "FILE")]
    items: Option<PathBuf>,
    #[command(flatten)]
    tables: TableOptions,
}

impl From<Inputs> for Tables {
    fn from(Inputs { observations, users, items, tables }: Inputs) -> Tables {
        Tables { observations, users, items, options: tables.into() }
    }
}

fn kinds() -> impl TypedValueParser<Value = Kind> {
    PossibleValuesParser::new(Kind::all().map(|kind| kind.name)).try_map(|name| name.parse::<Kind>())
}

fn priors() -> impl TypedValueParser<Value = Prior> {
    PossibleValuesParser::new(Prior::NAMED.map(|(name, _)| name)).try_map(|name| name.parse::<Prior>())
}

pub fn progress() -> impl Fn(Stage, u64, u64) + Sync {
    let (observations, users) = (Bar::of_bytes("Reading observations"), Bar::of_bytes("Reading users"));
    let (journal, fitting) = (Bar::of_steps("Reading the journal"), Bar::of_steps("Fitting"));
    move |stage, done, total| match stage {
        Stage::Observations => observations.set(done, total),
        Stage::Journal => journal.set(done, total),
        Stage::Users => users.set(done, total),
        Stage::Fitting => fitting.set(done, total),
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { kind, out, rank, sweeps, seed, prior, words, graph, contexts, user_factors, json, inputs } =
        arguments;
    let tables = Tables::from(inputs);
    masthead_lab::place::check_outputs(&graph, user_factors.iter().chain([&out])).map_err(anyhow::Error::msg)?;
    let graph = graph.map(|path| read_graph(&path, &tables.options)).transpose()?;
    let settings = Settings { kind, rank, sweeps, seed, prior, words, graph, contexts };
    let summary = train_files(&tables, &settings, (&out, user_factors.as_ref()), &progress())?;
    warn(&summary.warnings);
    if json { print_json(&summary) } else { print_text(&summary) }
}

fn print_text(summary: &Summary) -> Result<()> {
    let Summary { kind, responses, observations, users, items, user_terms, item_terms, observation_terms, .. } =
        summary;
    print(format_args!(
        "Trained {kind} on {observations} observations of {responses}, {users} users and {items} items."
    ))?;
    print(format_args!("Terms: {user_terms} of users, {item_terms} of items, {observation_terms} of observations."))
}
