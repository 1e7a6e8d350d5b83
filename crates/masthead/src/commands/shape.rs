//! `masthead shape`

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Error, Result};
use masthead_lab::shape::{Goal, Shaped, shape};
use masthead_tables::read_cells;

use crate::output::{gain, print, print_json, print_table};
use crate::table_options::TableOptions;

/// The text shows this many rows of the plan.
const ROWS_SHOWN: usize = 100;

#[derive(clap::Args)]
pub struct Arguments {
    /// A table of segment, item, visits, ctr, value for each click, and optionally section
    cells: PathBuf,
    /// Get the most value that keeps this share of the most clicks
    #[arg(long, value_name = "SHARE", default_value_t = 0.95, value_parser = share)]
    keep_clicks: f64,
    /// Give a section at least this many times the clicks that it has unshaped; repeat it for more
    #[arg(long = "floor", value_name = "SECTION=RATIO", value_parser = |text: &str| of_section(text, 0.0..=100.0))]
    floors: Vec<(String, f64)>,
    /// Give a section exactly this share of all clicks; repeat it for more
    #[arg(long = "target", value_name = "SECTION=SHARE", value_parser = |text: &str| of_section(text, 0.0..=1.0))]
    targets: Vec<(String, f64)>,
    /// Get the most of this times the clicks plus the rest times their value, with no constraint
    #[arg(long, value_name = "SHARE", value_parser = share, conflicts_with_all = ["keep_clicks", "floors", "targets"])]
    lambda: Option<f64>,
    /// Also give the most value under other click floors
    #[arg(long)]
    curve: bool,
    /// Accepted for symmetry: shaping draws no random numbers
    #[arg(long, value_name = "N", hide = true)]
    seed: Option<u64>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tables: TableOptions,
}

pub fn run(
    Arguments { cells, keep_clicks, floors, targets, lambda, curve, json, tables, .. }: Arguments,
) -> Result<()> {
    let goal = lambda.map_or(Goal::Constrained { keep_clicks, floors, targets }, |lambda| Goal::Scalarized { lambda });
    let cells = read_cells(&cells, &tables.into())?;
    let shaped = shape(&cells, &goal, curve).map_err(Error::msg)?;
    if json { print_json(&shaped) } else { print_text(&shaped) }
}

fn print_text(shaped: &Shaped<'_>) -> Result<()> {
    let change = |before: f64, after: f64| gain((before != 0.0).then(|| (after - before) / before.abs()));
    let totals = [("clicks", shaped.best_clicks, shaped.clicks), ("value", shaped.value_at_best_clicks, shaped.value)];
    let totals = totals.map(|(name, before, after)| (name.to_string(), before, after));
    let sections = shaped.sections.iter().map(|own| (format!("clicks in {}", own.section), own.before, own.after));
    let row = |(name, before, after)| vec![name, format!("{before:.4}"), format!("{after:.4}"), change(before, after)];
    print_table(&["", "unshaped", "shaped", "change"], 1, totals.into_iter().chain(sections).map(row))?;
    if !shaped.curve.is_empty() {
        let rows = shaped.curve.iter().map(|point| {
            let changes = [change(shaped.best_clicks, point.clicks), change(shaped.value_at_best_clicks, point.value)];
            [point.keep_clicks.to_string()].into_iter().chain(changes).collect()
        });
        print("")?;
        print_table(&["keep clicks", "clicks", "value"], 0, rows)?;
    }
    let rows = shaped.plan.iter().map(|own| vec![own.segment.into(), own.item.into(), format!("{:.4}", own.share)]);
    print("")?;
    print_table(&["segment", "item", "share"], 2, rows.take(ROWS_SHOWN))?;
    let rest = shaped.plan.len().saturating_sub(ROWS_SHOWN);
    if rest > 0 { print(format_args!("and {rest} more rows, which --json gives")) } else { Ok(()) }
}

fn share(text: &str) -> Result<f64, String> {
    number(text, 0.0..=1.0)
}

fn of_section(text: &str, range: RangeInclusive<f64>) -> Result<(String, f64), String> {
    let (section, amount) = text.rsplit_once('=').ok_or("expected a section, = and a number, as in sport=0.9")?;
    Ok((section.into(), number(amount, range)?))
}

fn number(text: &str, range: RangeInclusive<f64>) -> Result<f64, String> {
    let mistake = || format!("expected a number from {} to {}, such as 0.95 for 95%", range.start(), range.end());
    text.parse().ok().filter(|number| range.contains(number)).ok_or_else(mistake)
}
