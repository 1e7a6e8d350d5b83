//! `masthead evaluate`

use std::path::PathBuf;

use anyhow::Result;
use clap::value_parser;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use masthead_engine::Time;
use masthead_lab::evaluate::{
    Estimator, Evaluation, Lift, PolicyResult, PrecisionResult, ReportSettings, Settings, Stage, evaluate,
};

use crate::config_file::ConfigFile;
use crate::output::{print, print_json, print_table};
use crate::progress::Bar;
use crate::table_options::TableOptions;

#[derive(clap::Args)]
pub struct Arguments {
    /// An impression table: CSV, TSV, Parquet or JSON Lines, as a file or a folder of parts
    log: PathBuf,
    /// An items table, for when each item was live and for the editors' order
    #[arg(long, value_name = "FILE")]
    items: Option<PathBuf>,
    /// A policy to evaluate; repeat it for more [default: the config's or auto, random, and editorial if known]
    #[arg(long = "policy", value_name = "NAME", value_delimiter = ',')]
    policies: Vec<String>,
    /// replay, ips or snips; repeat it for more [default: all that the log allows]
    #[arg(long = "estimator", value_name = "NAME", value_delimiter = ',')]
    estimators: Vec<Estimator>,
    /// The policy that lifts are measured over [default: logged, the one that served the log]
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    /// Also give Bian et al.'s precision at these depths, such as 1,2,3
    #[arg(long = "precision", value_name = "N", value_delimiter = ',', value_parser = value_parser!(u8).range(1..=100))]
    precision_at: Vec<u8>,
    /// Use only this module's rows
    #[arg(long, value_name = "ID")]
    module: Option<String>,
    /// Score only the rows from this time on, such as 2026-01-08 or 2026-01-08T06:00+01:00; earlier ones only teach
    #[arg(long, value_name = "TIME", value_parser = time)]
    from: Option<Time>,
    /// Also write a page of charts, which needs no other file
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// The report's segments: a model of the config, a preset such as age-gender, or a file from `masthead segment`
    /// [default: those of the first policy that has any, or else kmeans]
    #[arg(long, value_name = "NAME|FILE", requires = "report")]
    segments: Option<String>,
    /// The feature of --items that gives the report's topics [default: the most fitting, or else the most clicked items]
    #[arg(long, value_name = "FEATURE", requires = "report")]
    topic: Option<String>,
    #[command(flatten)]
    config: ConfigFile,
    /// Picks the policies' random draws
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tables: TableOptions,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { log, items, policies, estimators, baseline, precision_at, module, from, seed, json, .. } =
        arguments;
    let (config, tables) = (arguments.config.load()?, arguments.tables.into());
    let policies = arguments.config.policies(&policies);
    let Arguments { report, segments, topic, .. } = arguments;
    let report = report.map(|path| ReportSettings { path, segments, topic });
    let settings =
        Settings { policies, estimators, baseline, precision_at, items, module, from, report, config, tables, seed };
    let (reading, replaying) = (Bar::of_bytes("Reading"), Bar::of_steps("Replaying"));
    let mut evaluation = evaluate(&log, &settings, &|stage, done, total| match stage {
        Stage::Reading => reading.set(done, total),
        Stage::Replaying => replaying.set(done, total),
    })?;
    evaluation.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    if json {
        return print_json(&evaluation);
    }
    // A report measures precision unasked, and shows it itself.
    evaluation.precision.retain(|result| settings.precision_at.contains(&result.at));
    print_text(&evaluation)
}

/// Without an offset, UTC, as in tables.
fn time(text: &str) -> Result<Time, &'static str> {
    let in_utc = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok().map(Time::from);
    text.parse()
        .ok()
        .or_else(in_utc)
        .ok_or("expected a time such as 2026-01-08, 2026-01-08T06:00 or 2026-01-08T06:00+01:00")
}

fn print_text(Evaluation { rows, clicks, logged, baseline, results, precision, .. }: &Evaluation) -> Result<()> {
    let (ctr, low, high) = (rate(logged.ctr), rate(Some(logged.low)), rate(Some(logged.high)));
    print(format_args!("{rows} rows, {clicks} clicks: the logged policy got {ctr} ({low} to {high})\n"))?;
    let lift_over = format!("lift over {baseline}");
    let header = ["policy", "estimator", "clicks a row", "95% interval", &lift_over, "95% interval", "effective rows"];
    let row = |PolicyResult { policy, estimator, estimate, lift }: &PolicyResult| {
        vec![
            policy.clone(),
            estimator.to_string(),
            rate(estimate.ctr),
            format!("{} to {}", rate(Some(estimate.low)), rate(Some(estimate.high))),
            gain(lift.lift),
            interval(lift),
            format!("{:.1}", estimate.effective_rows),
        ]
    };
    print_table(&header, 2, results.iter().map(row))?;
    if precision.is_empty() {
        return Ok(());
    }
    let share = |share: f64| format!("{:.1}%", 100.0 * share);
    let row = |PrecisionResult { policy, at, precision, low, high, lift, .. }: &PrecisionResult| {
        let range = format!("{} to {}", share(*low), share(*high));
        vec![
            policy.clone(),
            at.to_string(),
            precision.map_or("-".into(), share),
            range,
            gain(lift.lift),
            interval(lift),
        ]
    };
    print("")?;
    print_table(
        &["policy", "at", "precision", "95% interval", &lift_over, "95% interval"],
        1,
        precision.iter().map(row),
    )
}

fn interval(lift: &Lift) -> String {
    lift.lift.map_or("-".into(), |_| format!("{} to {}", gain(lift.lift_low), gain(lift.lift_high)))
}

fn rate(rate: Option<f64>) -> String {
    rate.map_or("-".into(), |rate| format!("{:.4}%", 100.0 * rate))
}

fn gain(lift: Option<f64>) -> String {
    lift.map_or("-".into(), |lift| format!("{:+.1}%", 100.0 * lift))
}
