//! An evaluation as a page of charts.

use masthead_engine::Time;

use super::breakdown::{Breakdown, Part};
use super::tastes::{Taste, Tastes};
use super::{Estimate, Evaluation, LOGGED, Lift, PolicyResult, PrecisionResult};
use crate::charts::{Axis, Dots, Headline, Heat, HeatMap, Lines, Page, Section, Series, Table, Unit, Value};

const MOST_HEADLINES: usize = 4;

pub fn page(log_name: &str, evaluation: &Evaluation, breakdown: &Breakdown) -> Page {
    let Evaluation { rows, clicks, baseline, warnings, .. } = evaluation;
    let [first, last] = breakdown.span.map(|time| Unit::Time.spell(time.0 as f64));
    let subtitle =
        format!("{log_name}: {} rows and {} clicks, from {first} to {last} UTC", count(*rows), count(*clicks));
    let baseline = if baseline == LOGGED { "the logged policy" } else { baseline };
    let report = Report { evaluation, breakdown, lift_over: format!("Lift over {baseline}") };
    let sections = [report.overall(), report.over_time(), report.by_slot(), report.ranking(), report.by_segment()];
    Page {
        headlines: report.headlines(baseline),
        warnings: warnings.clone(),
        sections: sections.into_iter().flatten().chain([report.estimates()]).collect(),
        ..Page::new("What each policy would have got", subtitle)
    }
}

struct Report<'a> {
    evaluation: &'a Evaluation,
    breakdown: &'a Breakdown,
    lift_over: String,
}

impl Report<'_> {
    /// For each policy, and last for the baseline: the order of every chart's colours.
    fn results(&self) -> &[PolicyResult] {
        &self.breakdown.overall
    }

    fn challengers(&self) -> &[PolicyResult] {
        &self.results()[..self.results().len() - 1]
    }

    fn headlines(&self, baseline: &str) -> Vec<Headline> {
        let mut best: Vec<_> = self.challengers().iter().collect();
        best.sort_by(|a, b| b.estimate.ctr.unwrap_or(0.0).total_cmp(&a.estimate.ctr.unwrap_or(0.0)));
        let challengers = best.into_iter().take(MOST_HEADLINES - 1).map(|result| {
            let (value, label) = (lift(result), result.policy.clone());
            let (gain, interval) = (Unit::Gain.spell(value.figure), Unit::Gain.spell_interval(value));
            let (figure, note) = match value.interval {
                _ if value.figure.is_nan() => ("Unknown".into(), "The log cannot tell".into()),
                Some([low, _]) if low > 0.0 => (gain, format!("More clicks than {baseline}: {interval}")),
                Some([_, high]) if high < 0.0 => (gain, format!("Fewer clicks than {baseline}: {interval}")),
                Some([0.0, 0.0]) => (gain, format!("The same as {baseline}")),
                // A large figure that is only noise would be what readers remember.
                _ => ("Unclear".into(), format!("Against {baseline}: {interval}")),
            };
            Headline { label, figure, note }
        });
        let base = &self.results()[self.challengers().len()];
        let note = format!("The baseline's click rate: {}", Unit::Percent.spell_interval(rate(base)));
        challengers
            .chain([Headline { label: base.policy.clone(), figure: Unit::Percent.spell(rate(base).figure), note }])
            .collect()
    }

    fn overall(&self) -> Vec<Section> {
        let rows = |results: &[PolicyResult], value: fn(&PolicyResult) -> Value| {
            results.iter().map(|result| (result.policy.clone(), vec![value(result)])).collect()
        };
        let rates = Dots { rows: rows(self.results(), rate), ..Dots::bars(rate_axis()) };
        let lifts = Dots { rows: rows(self.challengers(), lift), ..Dots::new(self.lift_axis()) };
        let note = format!(
            "Clicks for each item shown, estimated by `{}`. Whiskers and bands are 95% intervals.",
            self.breakdown.estimator
        );
        vec![
            Section::half("Click rate", note).with(&rates),
            Section::half("Lift", "Where a whisker crosses 0, the log cannot tell the policy from the baseline.")
                .with(&lifts),
        ]
    }

    fn over_time(&self) -> Vec<Section> {
        let Breakdown { periods, period, span: [first, last], .. } = self.breakdown;
        let middle = |start: &Time| (start.max(first).0 + (*start + *period).min(*last).0) as f64 / 2.0;
        let hours = period.as_seconds() / 3_600.0;
        let length = if hours >= 24.0 { format!("{}d", hours / 24.0) } else { period.to_string() };
        let notes = [
            &format!("Each point covers {length}."),
            "A policy that learns starts from nothing at the log's first row.",
        ];
        self.pair(periods, "over time", notes, Axis::new("UTC", Unit::Time), middle)
    }

    fn by_slot(&self) -> Vec<Section> {
        let notes = ["What each policy would have got in each slot.", "A better order gains most at the top."];
        self.pair(&self.breakdown.slots, "by slot", notes, Axis::new("Slot", Unit::Count), |slot| *slot as f64)
    }

    /// Click rates and lifts along an axis, unless there is just one part.
    fn pair<N>(
        &self,
        parts: &[Part<N>],
        along: &str,
        notes: [&str; 2],
        x: Axis,
        at: impl Fn(&N) -> f64,
    ) -> Vec<Section> {
        if parts.len() < 2 {
            return Vec::new();
        }
        let lines = |y: Axis, results: &[PolicyResult], value: fn(&PolicyResult) -> Value| {
            let series = results.iter().enumerate().map(|(index, result)| {
                Series::new(&result.policy, parts.iter().map(|part| (at(&part.name), value(&part.results[index]))))
            });
            Lines { series: series.collect(), ..Lines::new(x.clone(), y) }
        };
        vec![
            Section::half(format!("Click rate {along}"), notes[0]).with(&lines(rate_axis(), self.results(), rate)),
            Section::half(format!("Lift {along}"), notes[1]).with(&lines(self.lift_axis(), self.challengers(), lift)),
        ]
    }

    fn ranking(&self) -> Vec<Section> {
        let mut precision = Lines::new(Axis::new("i", Unit::Count), Axis::new("Precision", Unit::Percent).holding(0.0));
        for PolicyResult { policy, .. } in self.results() {
            let own = self.evaluation.precision.iter().filter(|result| result.policy == *policy);
            let mut points: Vec<_> = own
                .map(|PrecisionResult { at, precision, low, high, .. }| {
                    (f64::from(*at), Value::within(precision.unwrap_or(f64::NAN), *low, *high))
                })
                .collect();
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
            precision.series.push(Series::new(if points.is_empty() { "" } else { policy }, points));
        }
        let note = "Of the clicks in slot 1, the share whose item the policy would have ranked among its first i.";
        let section = if self.breakdown.slot_bias.is_empty() { Section::wide } else { Section::half };
        let mut sections = vec![section("Precision at i", note).with(&precision)];

        let relative = Axis::new("Click rate, relative to slot 1", Unit::Percent).holding(0.0);
        let mut bias = Lines::new(Axis::new("Slot", Unit::Count), relative);
        for module in &self.breakdown.slot_bias {
            let points = (1..).map(f64::from).zip(module.slots.iter().map(|slot| shifted(slot, 1.0)));
            bias.series.push(Series::new(&module.module, points));
        }
        let note = "On the rows that were served at random, where every slot has equally good items.";
        sections.extend((!bias.series.is_empty()).then(|| Section::half("What a slot is worth", note).with(&bias)));
        sections
    }

    fn by_segment(&self) -> Vec<Section> {
        let Breakdown { segmentation: Some(source), segments, tastes, .. } = self.breakdown else { return Vec::new() };
        let lifts_of = |part: &Part<String>| part.results[..self.challengers().len()].iter().map(lift).collect();
        let lifts = Dots {
            series: self.challengers().iter().map(|result| result.policy.clone()).collect(),
            rows: segments.iter().map(|part| (brief(&part.name), lifts_of(part))).collect(),
            ..Dots::new(self.lift_axis())
        };
        let row = |Part { name, description, rows, clicks, .. }: &Part<String>| {
            let share = Unit::Percent.spell(*rows as f64 / self.evaluation.rows as f64);
            vec![brief(name), brief(description), share, count(*clicks)]
        };
        let table = Table::new(&["Segment", "What sets it apart", "Rows", "Clicks"], 2, segments.iter().map(row));
        let note = "Largest segment first. Among many intervals, about one in twenty misses by chance.";
        let mut sections = vec![Section::wide("Lift by segment", note).with(&lifts)];
        sections.extend(tastes.as_ref().map(|tastes| heat_map(tastes, segments)));
        sections.push(Section::wide("The segments", format!("From `{source}`.")).with(&table));
        sections
    }

    fn estimates(&self) -> Section {
        let row = |result: &PolicyResult| {
            vec![
                result.policy.clone(),
                result.estimator.to_string(),
                Unit::Percent.spell(rate(result).figure),
                Unit::Percent.spell_interval(rate(result)),
                Unit::Gain.spell(lift(result).figure),
                Unit::Gain.spell_interval(lift(result)),
                Unit::Count.spell(result.estimate.effective_rows),
            ]
        };
        let header =
            ["Policy", "Estimator", "Click rate", "95% interval", &self.lift_over, "95% interval", "Effective rows"];
        let note =
            "The estimators should roughly agree. Effective rows are how many unweighted rows would say as much.";
        Section::wide("Every estimate", note).with(&Table::new(&header, 2, self.evaluation.results.iter().map(row)))
    }

    fn lift_axis(&self) -> Axis {
        Axis::new(&self.lift_over, Unit::Gain)
    }
}

fn heat_map(Tastes { feature, random_rows, topics, cells }: &Tastes, segments: &[Part<String>]) -> Section {
    let heat = |Taste { clicks, expected, ratio, thin }: &Taste| Heat {
        ratio: ratio.unwrap_or(f64::NAN),
        thin: *thin,
        detail: format!("{} clicks, where {} were expected", Unit::Count.spell(*clicks), Unit::Number.spell(*expected)),
    };
    let rows = segments.iter().zip(cells).map(|(part, cells)| (brief(&part.name), cells.iter().map(heat).collect()));
    let note = format!(
        "Clicks on {}, relative to what the segment's overall rate, the items and their slots would give: 1.50 is half \
         as many again. Cells with few clicks are pulled towards 1. {}",
        feature.as_ref().map_or("each of the most clicked items".into(), |feature| format!("each `{feature}`")),
        match random_rows {
            true => "From the rows that were served at random.",
            false => "From all rows, so a policy that already knew these tastes can blur them.",
        }
    );
    Section::wide("Who likes what", note)
        .with(&HeatMap { columns: topics.iter().map(|topic| brief(topic)).collect(), rows: rows.collect() })
}

/// Cuts hashes short, as logs that are made anonymous are full of them.
fn brief(text: &str) -> String {
    let cut = |piece: &str| {
        let word = piece.trim_end_matches(|letter: char| !letter.is_ascii_alphanumeric());
        let is_hash = word.len() >= 24 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_hash { format!("{}…{}", &word[..6], &piece[word.len()..]) } else { piece.into() }
    };
    text.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric()).map(cut).collect()
}

fn rate_axis() -> Axis {
    Axis::new("Click rate", Unit::Percent).holding(0.0)
}

fn rate(result: &PolicyResult) -> Value {
    let Estimate { ctr, low, high, .. } = result.estimate;
    Value::within(ctr.unwrap_or(f64::NAN), low, high)
}

fn lift(result: &PolicyResult) -> Value {
    shifted(&result.lift, 0.0)
}

fn shifted(Lift { lift, lift_low, lift_high }: &Lift, by: f64) -> Value {
    let [figure, low, high] = [lift.unwrap_or(f64::NAN), lift_low.unwrap_or(-1.0), lift_high.unwrap_or(f64::INFINITY)];
    Value::within(figure + by, low + by, high + by)
}

fn count(count: usize) -> String {
    Unit::Count.spell(count as f64)
}
