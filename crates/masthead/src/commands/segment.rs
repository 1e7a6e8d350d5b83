//! `masthead segment`

use std::path::PathBuf;

use anyhow::Result;
use masthead_engine::segmentation::Segment;
use masthead_lab::segment::{Count, Method, Settings, Stage, Summary, Trial, segment_files};

use crate::output::{print, print_json, print_table, warn};
use crate::progress::Bar;
use crate::table_options::TableOptions;

#[derive(clap::Args)]
pub struct Arguments {
    /// kmeans or hierarchical, by the users' features; tensor or tree, by what users with those features click
    method: Method,
    /// A table of id and features, or a log
    #[arg(long, value_name = "FILE")]
    users: PathBuf,
    /// A table of user, item and response, or a log
    #[arg(long, value_name = "FILE")]
    observations: Option<PathBuf>,
    /// An items table, whose features tensor segmentation learns tastes for
    #[arg(long, value_name = "FILE")]
    items: Option<PathBuf>,
    /// How many to make, or auto to choose on held-out observations
    #[arg(long, value_name = "N|auto")]
    segments: Count,
    /// Where to write the model
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    /// Also write each user's id and segment, as .csv, .tsv, .jsonl or .parquet
    #[arg(long, value_name = "FILE")]
    assignments: Option<PathBuf>,
    /// Use only features that this share of users have
    #[arg(long, value_name = "SHARE", default_value_t = masthead_engine::config::Segmenting::MIN_SUPPORT)]
    min_support: f64,
    /// Use only features that are this many times as common among some item's clickers as among the average item's
    #[arg(long, value_name = "RATIO")]
    min_clicker_ratio: Option<f64>,
    /// Picks the starting centres and the held-out users
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tables: TableOptions,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let settings = Settings {
        method: arguments.method,
        users: arguments.users,
        observations: arguments.observations,
        items: arguments.items,
        count: arguments.segments,
        min_support: arguments.min_support,
        min_clicker_ratio: arguments.min_clicker_ratio,
        tables: arguments.tables.into(),
        seed: arguments.seed,
    };
    let (users, observations) = (Bar::of_bytes("Reading users"), Bar::of_bytes("Reading observations"));
    let fitting = Bar::of_steps("Choosing the number of segments");
    let summary =
        segment_files(&settings, &arguments.out, arguments.assignments.as_ref(), &|stage, done, total| match stage {
            Stage::Users => users.set(done, total),
            Stage::Observations => observations.set(done, total),
            Stage::Fitting => fitting.set(done, total),
        })?;
    warn(&summary.warnings);
    if arguments.json { print_json(&summary) } else { print_text(&summary) }
}

fn print_text(Summary { users: all, terms, segments, default_segment, trials, .. }: &Summary) -> Result<()> {
    if !trials.is_empty() {
        let row = |Trial { segments, gain }: &Trial| vec![segments.to_string(), format!("{gain:+.1}")];
        print_table(&["segments", "held-out log-likelihood"], 0, trials.iter().map(row))?;
        print("")?;
    }
    print(format_args!(
        "{all} users, {terms} terms. Visitors with no known feature go to segment {default_segment}.\n"
    ))?;
    let row = |(index, Segment { description, users, .. }): (usize, &Segment)| {
        let share = 100.0 * *users as f64 / *all as f64;
        vec![index.to_string(), users.to_string(), format!("{share:.1}%"), description.clone()]
    };
    print_table(&["segment", "users", "share", "description"], 4, segments.iter().enumerate().map(row))
}
