//! Finds a feature that gives the click away, such as a copy of it, or a dwell time that only clicked rows have.
//!
//! A column leaks if one simple rule on it picks out most of the clicks and almost nothing else, far beyond what chance
//! would do. No feature known before the showing comes near that at real click rates.

use std::hash::BuildHasher;
use std::ops::ControlFlow;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::read::{Column, Row, Table};

/// The search for suspects stops once this many rows with a click, and as many without, have been seen.
const ENOUGH_ROWS: usize = 200;
const SAMPLE_LIMIT: usize = 2_048;
const LEAST_PRECISION: f64 = 0.98;
const LEAST_RECALL: f64 = 0.5;
/// The chance of a false alarm on a log, over all its features.
const FALSE_ALARM: f64 = 1e-4;

pub(super) fn check(table: &Table, click: Option<Column>) -> Result<()> {
    // These formats have only what was known before the decision.
    if table.foreign().is_some() {
        return Ok(());
    }
    let features = table.feature_names()?;
    let suspects = leaking(table, click, &features, features.len(), ENOUGH_ROWS)?;
    // The start of a sorted log can mislead, so only the whole log convicts.
    let guilty = leaking(table, click, &suspects, features.len(), usize::MAX)?;
    if guilty.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = guilty.iter().map(|(_, name)| *name).collect();
    let cause = "this gives the click away, so it cannot be a user feature; \
                 remove it, start its name with outcome_, or pick the features with --features";
    Err(Error::new(table.path(), cause).in_column(&names.join(" and column ")))
}

/// Those of `features` that leak in the rows up to where `enough` have a click and as many have none.
fn leaking<'t>(
    table: &Table,
    click: Option<Column>,
    features: &[(Column, &'t str)],
    features_tried: usize,
    enough: usize,
) -> Result<Vec<(Column, &'t str)>> {
    if features.is_empty() {
        return Ok(Vec::new());
    }
    let columns = || features.iter().map(|(column, _)| *column);
    let mut samples = [Sample::default(), Sample::default()];
    table.for_each(&columns().chain(click).collect::<Vec<_>>(), |row| {
        // Reading proper reports a bad click, in its turn among the other mistakes.
        let Ok(Some(clicked)) = row.flag(click) else { return Ok(ControlFlow::Break(())) };
        samples[usize::from(clicked)].offer(|| columns().map(|column| Mark::of(row, column)).collect());
        let is_enough = samples.iter().all(|sample| sample.seen >= enough);
        Ok(if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;

    let [unclicked, clicked] = &samples;
    let leaks = |index: &usize| {
        let rules = rules(&clicked.column(*index), &unclicked.column(*index));
        let bar = FALSE_ALARM / (features_tried * rules.len()) as f64;
        rules.iter().any(|rule| rule.is_sharp(clicked, unclicked) && rule.chance(clicked, unclicked) < bar)
    };
    Ok((0..features.len()).filter(leaks).map(|index| features[index]).collect())
}

/// As much of a cell as the rules need.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Mark {
    Missing,
    /// The bits of an `f64`.
    Number(u64),
    /// A hash.
    Text(u64),
}

impl Mark {
    fn of(row: &Row<'_>, column: Column) -> Mark {
        let column = Some(column);
        let mark = if row.is_label(column) {
            row.set(column).map(|labels| labels.map(|labels| Mark::Text(FixedState::default().hash_one(labels))))
        } else {
            row.number(column).map(|number| number.map(|number| Mark::Number(number.to_bits())))
        };
        mark.ok().flatten().unwrap_or(Mark::Missing)
    }

    fn number(self) -> Option<f64> {
        if let Mark::Number(bits) = self { Some(f64::from_bits(bits)) } else { None }
    }
}

/// Rows spaced evenly among those seen.
#[derive(Default)]
struct Sample {
    rows: Vec<Vec<Mark>>,
    seen: usize,
    halvings: u32,
}

impl Sample {
    fn offer(&mut self, marks: impl FnOnce() -> Vec<Mark>) {
        if self.seen.trailing_zeros() >= self.halvings {
            self.rows.push(marks());
        }
        if self.rows.len() == SAMPLE_LIMIT {
            self.rows = std::mem::take(&mut self.rows).into_iter().step_by(2).collect();
            self.halvings += 1;
        }
        self.seen += 1;
    }

    fn column(&self, index: usize) -> Vec<Mark> {
        self.rows.iter().map(|row| row[index]).collect()
    }

    /// How many of the rows seen this many sampled rows stand for.
    fn scaled(&self, sampled: usize) -> f64 {
        (sampled << self.halvings) as f64
    }
}

/// How many sampled rows with and without a click a rule picks.
struct Rule {
    clicked: usize,
    unclicked: usize,
}

/// "Differs from the usual value without a click", "has the usual value with one", and "is beyond all values without".
fn rules(clicked: &[Mark], unclicked: &[Mark]) -> Vec<Rule> {
    let rule = |picks: &dyn Fn(Mark) -> bool| {
        let count = |marks: &[Mark]| marks.iter().filter(|mark| picks(**mark)).count();
        Rule { clicked: count(clicked), unclicked: count(unclicked) }
    };
    let (usual_without, usual_with) = (commonest(unclicked), commonest(clicked));
    let mut rules = vec![rule(&|mark| Some(mark) != usual_without), rule(&|mark| Some(mark) == usual_with)];
    // In a log that is sorted by click, a row number would pass for a leak.
    let mut distinct = HashSet::default();
    let mut all = clicked.iter().chain(unclicked);
    if !all.all(|mark| mark.number().is_some_and(|number| number.fract() == 0.0) && distinct.insert(*mark)) {
        let numbers = || unclicked.iter().filter_map(|mark| mark.number());
        let (least, greatest) = (numbers().fold(f64::INFINITY, f64::min), numbers().fold(f64::NEG_INFINITY, f64::max));
        rules.push(rule(&|mark| mark.number().is_some_and(|number| number > greatest)));
        rules.push(rule(&|mark| mark.number().is_some_and(|number| number < least)));
    }
    rules
}

fn commonest(marks: &[Mark]) -> Option<Mark> {
    let mut counts: HashMap<Mark, usize> = HashMap::default();
    marks.iter().for_each(|mark| *counts.entry(*mark).or_default() += 1);
    counts.into_iter().max_by_key(|&(mark, count)| (count, mark)).map(|(mark, _)| mark)
}

impl Rule {
    fn is_sharp(&self, clicked: &Sample, unclicked: &Sample) -> bool {
        let (right, wrong) = (clicked.scaled(self.clicked), unclicked.scaled(self.unclicked));
        right >= LEAST_PRECISION * (right + wrong) && self.clicked as f64 >= LEAST_RECALL * clicked.rows.len() as f64
    }

    /// The hypergeometric chance that as many rows, picked blindly, would hold this many clicks.
    fn chance(&self, clicked: &Sample, unclicked: &Sample) -> f64 {
        let ln_choose = |n: usize, k: usize| (0..k).map(|i| ((n - i) as f64 / (i + 1) as f64).ln()).sum::<f64>();
        let (with, without) = (clicked.rows.len(), unclicked.rows.len());
        let ways = ln_choose(with, self.clicked) + ln_choose(without, self.unclicked);
        (ways - ln_choose(with + without, self.clicked + self.unclicked)).exp()
    }
}
