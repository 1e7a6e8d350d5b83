//! `masthead evaluate`

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::value_parser;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use masthead_engine::Time;
use masthead_lab::evaluate::{
    Estimator, Evaluation, Lift, PolicyResult, PrecisionResult, ReportSettings, Settings, Stage, Traffic, evaluate,
};

use crate::config_file::ConfigFile;
use crate::output::{gain, print, print_json, print_table, warn};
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
    /// Policies that differ from one in a setting, as in ucb.optimism=0.5,1,2; repeat it for every combination of more
    #[arg(long, value_name = "POLICY.SETTING=A,B")]
    grid: Vec<String>,
    /// Your own policy: a table of item and score, and optionally visit, user, module or time; repeat it for more
    #[arg(long, value_name = "[NAME=]FILE")]
    scores: Vec<String>,
    /// A table like --scores of expected clicks, in place of the model that direct and dr fit
    #[arg(long, value_name = "FILE")]
    rewards: Option<PathBuf>,
    /// The time of the last row that --scores or --rewards were fitted to; scoring rows up to then is refused
    #[arg(long, value_name = "TIME", value_parser = time)]
    trained_until: Option<Time>,
    /// replay, ips, snips, direct or dr; repeat it for more [default: all that the log allows, but direct]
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
    /// Leave out the rows from this time on
    #[arg(long, value_name = "TIME", value_parser = time)]
    to: Option<Time>,
    /// Score only these slots; the others only teach
    #[arg(long = "slot", value_name = "N", value_delimiter = ',')]
    slots: Vec<u8>,
    /// Add up this outcome in place of clicks, such as seconds
    #[arg(long, value_name = "NAME")]
    outcome: Option<String>,
    /// Say how much traffic it takes to detect this lift [default: 0.05]
    #[arg(long, value_name = "LIFT")]
    detect: Option<f64>,
    /// Past this much memory for its rows, the log is sorted in a temporary file [default: 300]
    #[arg(long, value_name = "N")]
    megabytes: Option<usize>,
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
    let (json, has_others) = (arguments.json, !(arguments.grid.is_empty() && arguments.scores.is_empty()));
    let Arguments { report, segments, topic, .. } = arguments;
    let settings = Settings {
        policies: arguments.config.policies(&arguments.policies, has_others),
        grid: arguments.grid,
        scores: arguments.scores.iter().map(|text| named_file(text)).collect(),
        rewards: arguments.rewards,
        trained_until: arguments.trained_until,
        estimators: arguments.estimators,
        baseline: arguments.baseline,
        precision_at: arguments.precision_at,
        items: arguments.items,
        module: arguments.module,
        from: arguments.from,
        to: arguments.to,
        slots: arguments.slots,
        outcome: arguments.outcome,
        detect: arguments.detect,
        megabytes: arguments.megabytes,
        report: report.map(|path| ReportSettings { path, segments, topic }),
        config: arguments.config.load()?,
        tables: arguments.tables.into(),
        seed: arguments.seed,
    };
    let mut evaluation = evaluate(&arguments.log, &settings, &progress())?;
    warn(&evaluation.warnings);
    if json {
        return print_json(&evaluation);
    }
    // A report measures precision unasked, and shows it itself.
    evaluation.precision.retain(|result| settings.precision_at.contains(&result.at));
    print_text(&evaluation)
}

pub fn progress() -> impl Fn(Stage, u64, u64) + Sync {
    let (reading, sorting, replaying) =
        (Bar::of_bytes("Reading"), Bar::of_steps("Sorting"), Bar::of_steps("Replaying"));
    move |stage, done, total| match stage {
        Stage::Reading => reading.set(done, total),
        Stage::Sorting => sorting.set(done, total),
        Stage::Replaying => replaying.set(done, total),
    }
}

/// A file's own path may have an `=`, as a partition's does.
fn named_file(text: &str) -> (String, PathBuf) {
    match text.split_once('=').filter(|_| !Path::new(text).exists()) {
        Some((name, path)) => (name.into(), path.into()),
        None => (Path::new(text).file_prefix().unwrap_or_default().to_string_lossy().into(), text.into()),
    }
}

/// Without an offset, UTC, as in tables.
fn time(text: &str) -> Result<Time, &'static str> {
    let in_utc = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok().map(Time::from);
    text.parse()
        .ok()
        .or_else(in_utc)
        .ok_or("expected a time such as 2026-01-08, 2026-01-08T06:00 or 2026-01-08T06:00+01:00")
}

fn print_text(
    Evaluation { rows, clicks, outcome, logged, baseline, results, precision, traffic, .. }: &Evaluation,
) -> Result<()> {
    let rate = |rate: f64| if outcome.is_some() { format!("{rate:.4}") } else { format!("{:.4}%", 100.0 * rate) };
    let (ctr, low, high) = (rate(logged.ctr.unwrap_or_default()), rate(logged.low), rate(logged.high));
    print(format_args!("{rows} rows, {clicks} clicks: the logged policy got {ctr} ({low} to {high})\n"))?;
    let (measure, lift_over) =
        (format!("{} a row", outcome.as_deref().unwrap_or("clicks")), format!("lift over {baseline}"));
    let header = ["policy", "estimator", &measure, "95% interval", &lift_over, "95% interval", "effective rows"];
    let row = |PolicyResult { policy, estimator, reliable, estimate, lift, .. }: &PolicyResult| {
        vec![
            policy.clone(),
            estimator.to_string(),
            estimate.ctr.filter(|_| *reliable).map_or("cannot say".into(), rate),
            format!("{} to {}", rate(estimate.low), rate(estimate.high)),
            gain(lift.lift.filter(|_| *reliable && lift.lift_low.is_some())),
            interval(lift),
            format!("{:.1}", estimate.effective_rows),
        ]
    };
    print_table(&header, 2, results.iter().map(row))?;
    if let Traffic { lift, rows_a_bucket: Some(rows), days } = traffic {
        let days = days.map(|days| format!(", which is {days:.1} days of this log's traffic")).unwrap_or_default();
        print(format_args!(
            "\nA live test needs {rows:.0} rows in each of two buckets to detect a lift of {}{days}.",
            gain(Some(*lift))
        ))?;
    }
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
    lift.lift_low.map_or("-".into(), |_| format!("{} to {}", gain(lift.lift_low), gain(lift.lift_high)))
}
