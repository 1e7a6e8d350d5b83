//! The page of `predict --report`.

use std::path::PathBuf;

use masthead_engine::trained::Link;
use masthead_models::Z_95;
use masthead_tables::Error as TableError;

use super::{Group, Judged, Metrics, log_loss, ranking, squared_error};
use crate::charts::{Axis, Headline, Lines, Page, PageFile, Section, Series, Unit, Value};
use crate::place::check_outputs;
use crate::train::{Error, Predictions, Tables};

const ROC_POINTS: usize = 200;
const PERIODS: usize = 24;
/// A period has at least about this many rows, or clicks.
const LEAST_IN_A_PERIOD: f64 = 100.0;

/// Made before predicting, so that a bad path is refused at once. The file appears only with [`Report::write`].
pub struct Report {
    file: PageFile,
    title: String,
}

impl Report {
    /// `out` is where the predictions go.
    pub fn create(path: PathBuf, model: &PathBuf, tables: &Tables, out: &PathBuf) -> Result<Report, Error> {
        check_outputs(tables.paths().chain([model]), [out, &path]).map_err(Error::Settings)?;
        // The page is for others, who need not know the folders above these.
        let [model, observations] =
            [model, &tables.observations].map(|path| path.file_name().unwrap_or_default().display());
        Ok(Report { title: format!("{model} on {observations}"), file: PageFile::create(&path)? })
    }

    /// `method` tells how the predictions were made.
    pub fn write(self, predictions: &Predictions, metrics: &Metrics, method: &str) -> Result<(), TableError> {
        self.file.write(&page(&self.title, method, predictions, metrics))
    }
}

pub(super) fn page(title: &str, method: &str, predictions: &Predictions, metrics: &Metrics) -> Page {
    let is_clicks = predictions.link == Link::Clicks;
    let unit = if is_clicks { Unit::Percent } else { Unit::Number };
    let mut page = Page::new(title, format!("{} rows. {method}", Unit::Count.spell(metrics.rows as f64)));
    page.warnings.clone_from(&metrics.warnings);
    let exactly = |figure: Option<f64>| figure.map(|figure| format!("{figure:.4}"));
    let observed = unit.spell(metrics.mean_response.unwrap_or(f64::NAN));
    let headlines = [
        ("RMSE", exactly(metrics.rmse.filter(|_| !is_clicks)), "Lower is better".into()),
        ("Log loss", exactly(metrics.log_loss), "Lower is better".into()),
        ("AUC", exactly(metrics.auc), "Chance gives 0.5".into()),
        (
            "AUC per user",
            exactly(metrics.auc_per_user),
            format!("Over {} users", Unit::Count.spell(metrics.auc_users as f64)),
        ),
        (
            "Mean prediction",
            metrics.mean_prediction.map(|mean| unit.spell(mean)),
            format!("Against {observed} observed"),
        ),
    ];
    let headline = |(label, figure, note): (&str, Option<String>, String)| {
        Some(Headline { label: label.into(), figure: figure?, note })
    };
    page.headlines.extend(headlines.into_iter().filter_map(headline));

    if is_clicks {
        let note = "How many of the clicks are among the highest predictions. The diagonal is chance.";
        page.sections.push(Section::half("ROC", note).with(&roc(predictions)));
    }
    let note = "Rows in tenths by prediction, with 95% intervals. On the diagonal, predictions are right on average.";
    let section = if is_clicks { Section::half } else { Section::wide };
    page.sections.push(section("Calibration", note).with(&calibration(&metrics.calibration, unit)));
    let loss = if is_clicks { "log loss" } else { "squared error" };
    let note =
        format!("How much less {loss} there was than from always predicting these rows' mean, with 95% intervals.");
    page.sections
        .push(Section::wide("Lift over time", note).with(&lift(predictions, metrics.mean_response.unwrap_or(0.0))));
    page
}

fn roc(predictions: &Predictions) -> Lines {
    let mut chart = Lines::new(
        Axis::new("Share of showings without a click", Unit::Percent),
        Axis::new("Share of clicks", Unit::Percent),
    );
    let curve = ranking::roc(&Judged::all(predictions), ROC_POINTS);
    chart.series.push(Series::new("", curve.into_iter().map(|(misses, hits)| (misses, Value::exact(hits)))));
    Lines { diagonal: true, ..chart }
}

fn calibration(groups: &[Group], unit: Unit) -> Lines {
    let mut chart = Lines::new(Axis::new("Predicted", unit), Axis::new("Observed", unit));
    chart.series.push(Series::new(
        "",
        groups.iter().map(|group| (group.prediction, about(group.response, group.standard_error))),
    ));
    Lines { diagonal: true, ..chart }
}

fn about(figure: f64, standard_error: f64) -> Value {
    Value::within(figure, figure - Z_95 * standard_error, figure + Z_95 * standard_error)
}

/// Periods have equal numbers of rows. With no times, the order of the rows stands in.
pub(super) fn lift(predictions: &Predictions, constant: f64) -> Lines {
    let place =
        |at: usize, time: masthead_engine::Time| if predictions.has_times { time.0 as f64 } else { at as f64 + 1.0 };
    let mut rows: Vec<_> = predictions
        .rows
        .iter()
        .enumerate()
        .filter_map(|(at, row)| Some((place(at, row.time), row, row.response?)))
        .collect();
    rows.sort_by(|one, other| one.0.total_cmp(&other.0));
    let is_clicks = predictions.link == Link::Clicks;
    let telling = rows.iter().filter(|(.., response)| !is_clicks || *response > 0.0).count() as f64;
    let periods = ((telling / LEAST_IN_A_PERIOD) as usize).clamp(1, PERIODS);
    let loss = |guess, response| {
        if is_clicks { log_loss(guess, response) } else { squared_error(predictions.link, guess, response) }
    };
    let point = |rows: &[(f64, &crate::train::Predicted, f64)]| {
        let losses = || {
            rows.iter()
                .map(|&(_, row, response)| [row.prediction, constant].map(|guess| row.weight * loss(guess, response)))
        };
        let [own, plain] = losses().fold([0.0; 2], |sums, losses| [sums[0] + losses[0], sums[1] + losses[1]]);
        let squares: f64 = losses().map(|losses| (losses[0] - own / plain * losses[1]).powi(2)).sum();
        (rows[rows.len() / 2].0, about(1.0 - own / plain, squares.sqrt() / plain))
    };
    let x = if predictions.has_times { Axis::new("UTC", Unit::Time) } else { Axis::new("Row", Unit::Count) };
    let mut chart = Lines::new(x, Axis::new("Lift", Unit::Gain));
    chart.series.push(Series::new("", rows.chunks(rows.len().div_ceil(periods).max(1)).map(point)));
    chart
}
