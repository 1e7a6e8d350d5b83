//! `masthead train`

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use masthead_lab::train::{Kind, Settings, Stage, Summary, Tables, train_files};

use crate::output::{print, print_json};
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
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=63))]
    rank: Option<usize>,
    /// How many passes over the observations [default: the kind's own]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=100_000))]
    sweeps: Option<usize>,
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
    /// A table of user, item and response, or a log
    #[arg(long, value_name = "FILE")]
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
    PossibleValuesParser::new(Kind::all().map(Kind::name)).try_map(|name| name.parse::<Kind>())
}

pub fn progress() -> impl Fn(Stage, u64, u64) + Sync {
    let (observations, users) = (Bar::of_bytes("Reading observations"), Bar::of_bytes("Reading users"));
    let fitting = Bar::of_steps("Fitting");
    move |stage, done, total| match stage {
        Stage::Observations => observations.set(done, total),
        Stage::Users => users.set(done, total),
        Stage::Fitting => fitting.set(done, total),
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { kind, rank, sweeps, seed, .. } = arguments;
    let settings = Settings { kind, rank, sweeps, seed };
    let summary = train_files(&arguments.inputs.into(), &settings, &arguments.out, &progress())?;
    summary.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    if arguments.json { print_json(&summary) } else { print_text(&summary) }
}

fn print_text(summary: &Summary) -> Result<()> {
    let Summary { kind, responses, observations, users, items, user_terms, item_terms, observation_terms, .. } =
        summary;
    print(format_args!(
        "Trained {kind} on {observations} observations of {responses}, {users} users and {items} items."
    ))?;
    print(format_args!("Terms: {user_terms} of users, {item_terms} of items, {observation_terms} of observations."))
}
