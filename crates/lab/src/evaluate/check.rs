//! Names what is wrong with a log.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashSet;
use masthead_engine::trained::user_key;
use masthead_engine::{Span, Time};
use serde::Serialize;

use super::estimate::{GROUPS, Ratio, Sums};
use super::log::Log;
use super::pools::Pools;
use super::reading::Reading;
use super::results::skewed_weight;
use super::stretch::Stretch;
use super::visits::Detail;
use super::{Error, Progress, Settings, propensities};

const FEWEST_CLICKS: usize = 100;
/// A silence is a gap in tracking once this many clicks were due in it.
const MISSING_CLICKS: f64 = 50.0;
/// One visitor is no person if they have this share of the clicks, and this many.
const BUSIEST: (f64, usize) = (0.1, 50);

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Checkup {
    pub rows: usize,
    pub clicks: usize,
    pub visits: usize,
    pub items: usize,
    pub modules: usize,
    pub slots: u8,
    pub from: Option<Time>,
    pub to: Option<Time>,
    /// The errors first.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub severity: Severity,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Estimates from the log would be wrong, or there could be none.
    Error,
    Warning,
}

/// What one pass over the rows shows.
#[derive(Default)]
struct Survey {
    clicks: usize,
    visits: usize,
    /// The rows that repeat a slot of their visit, and the time of the first.
    repeated_slots: (usize, Option<Time>),
    /// Likewise for an item in a second slot.
    repeated_items: (usize, Option<Time>),
    clicks_by_group: Vec<usize>,
    /// The most rows in a row without a click, with their first time and their last.
    longest_silence: (usize, [Time; 2]),
    silence: (usize, Time),
    /// For each slot: its rows, and those weighted as the uniform policy would have them.
    by_slot: BTreeMap<u8, [Sums; 2]>,
}

/// Of `settings` it takes the items, the module, the period's end and how to read tables. A log that cannot be read is a finding.
pub fn check(path: &Path, settings: &Settings, progress: Progress<'_>) -> Result<Checkup, Error> {
    let (items, mut warnings, mut checkup) = (settings.read_items()?, Vec::new(), Checkup::default());
    let reading = Reading { path, settings, detail: Detail::Visits, keeps_all: true, user_key: &user_key, progress };
    let read = reading.read(&mut warnings).map_err(|error| ("unreadable", error.to_string()));
    checkup.note_all("rows_left_out", &mut warnings);
    let with_pools = read.and_then(|mut log| {
        let pools = Pools::new(&mut log, items.unwrap_or_default(), &mut warnings).map_err(|cause| ("pools", cause))?;
        Ok((log, pools))
    });
    checkup.note_all("pools", &mut warnings);
    match with_pools {
        Ok((log, pools)) => checkup.examine(&log, &pools, settings),
        Err((kind, detail)) => checkup.note(kind, Severity::Error, Some(detail)),
    }
    checkup.findings.sort_by_key(|finding| finding.severity);
    Ok(checkup)
}

impl Checkup {
    fn note(&mut self, kind: &'static str, severity: Severity, detail: Option<String>) {
        self.findings.extend(detail.map(|detail| Finding { kind, severity, detail }));
    }

    fn note_all(&mut self, kind: &'static str, warnings: &mut Vec<String>) {
        warnings.drain(..).for_each(|detail| self.note(kind, Severity::Warning, Some(detail)));
    }

    fn examine(&mut self, log: &Log, pools: &Pools, settings: &Settings) {
        let survey = Survey::of(log, pools);
        (self.rows, self.clicks, self.visits, self.slots) = (log.len, survey.clicks, survey.visits, log.deepest_slot);
        (self.items, self.modules) =
            (log.listings.values.iter().map(|own| own.key).collect::<HashSet<_>>().len(), log.modules.values.len());
        [self.from, self.to] = log.span.map(Some);
        self.examine_clicks(log, &survey);
        self.examine_times(log);
        let obstacle = propensities::obstacle(log, pools, &settings.config);
        let is_assumed = !log.has_propensities && obstacle.is_none();
        self.note("no_propensities", Severity::Error, obstacle);
        let assumption = "the log has no propensities, so only rows that were served uniformly at random can judge a policy, by replay";
        self.note("no_propensities", Severity::Warning, is_assumed.then(|| assumption.into()));
        self.examine_propensities(&survey);
        let repeats =
            |(rows, first): (usize, Option<Time>), what| Some(format!("{rows} rows {what}, the first at {}", first?));
        let advice = if log.columns.slot {
            "repeat a slot of their visit, as when rows are logged twice"
        } else {
            "share a visit, and there is no slot column"
        };
        let severity = if log.columns.visit && log.columns.slot { Severity::Error } else { Severity::Warning };
        self.note("repeated_rows", severity, repeats(survey.repeated_slots, advice));
        self.note(
            "repeated_items",
            Severity::Warning,
            repeats(survey.repeated_items, "show an item twice in one slate"),
        );
    }

    fn examine_clicks(&mut self, log: &Log, survey: &Survey) {
        let (clicks, rate) = (survey.clicks, survey.clicks as f64 / log.len as f64);
        match clicks {
            0 => self.note(
                "no_clicks",
                Severity::Error,
                Some("no row has a click; were clicks joined to their showings?".into()),
            ),
            _ if clicks == log.len => {
                self.note(
                    "only_clicks",
                    Severity::Error,
                    Some("every row is a click; a log also needs what was shown and not clicked".into()),
                );
            }
            _ if rate > 0.5 && log.outcome.is_none() => {
                let detail =
                    format!("{:.0}% of rows are clicks; if the others were sampled, give them a weight", 100.0 * rate);
                self.note("mostly_clicks", Severity::Warning, Some(detail));
            }
            1..FEWEST_CLICKS => self.note(
                "few_clicks",
                Severity::Warning,
                Some(format!("{clicks} clicks can tell only very large differences")),
            ),
            _ => {}
        }
        let (rows, [from, to]) = survey.longest_silence;
        let gap = format!(
            "the {rows} rows from {from} to {to} have no click, as when tracking breaks; leave them out, or set their `gap`"
        );
        self.note("tracking_gap", Severity::Error, (rows as f64 * rate > MISSING_CLICKS && from < to).then_some(gap));
        let most = survey
            .clicks_by_group
            .iter()
            .copied()
            .max()
            .filter(|&most| most >= BUSIEST.1 && most as f64 > BUSIEST.0 * clicks as f64);
        self.note(
            "busy_user",
            Severity::Warning,
            most.map(|most| {
                format!("one user has {most} of the {clicks} clicks, as a robot or a placeholder id would")
            }),
        );
    }

    fn examine_times(&mut self, log: &Log) {
        let ([from, to], now) = (log.span, Time::from(jiff::Timestamp::now()));
        let is_odd = log.foreign.is_none() && from < Time(0) + Span::days(365) && to - from > Span::days(3_650);
        let detail = match () {
            () if from == to && log.len > 1 => "all rows have one time, so a policy has no past to learn from".into(),
            () if to > now + Span::days(1) => {
                format!("the last row is at {to}, in the future; is --time-format needed?")
            }
            () if is_odd => format!("the rows run from {from} to {to}, as when a missing time is written as 0"),
            () => return,
        };
        self.note("times", Severity::Warning, Some(detail));
    }

    /// If they are right, and every item had a chance, the uniform policy's weights average 1 in each slot.
    fn examine_propensities(&mut self, survey: &Survey) {
        let skewed = survey.by_slot.iter().find_map(|(slot, [rows, weighted])| {
            Some((slot, skewed_weight(weighted, rows)?, weighted.mean_weight(rows).1))
        });
        if let Some((slot, mean, _)) = skewed.filter(|(_, mean, error)| (mean - 1.0).abs() > 3.0 * error) {
            let cause = match mean < 1.0 {
                true => {
                    "Some items had no chance of being shown, or the propensities are too high, or the pools too large"
                }
                false => "The propensities are too low, or the pools too small",
            };
            let detail =
                format!("in slot {slot}, the propensities account for {:.0}% of the pool. {cause}", 100.0 * mean);
            self.note("propensities", Severity::Error, Some(detail));
        }
        let thin = survey.by_slot.iter().find_map(|(slot, [rows, weighted])| {
            let (all, effective) = (rows.rows(), Ratio::of(weighted).estimate().effective_rows);
            (effective < 0.01 * all).then(|| format!("in slot {slot}, a few rows have such small propensities that {all:.0} rows say as much as {effective:.0} random ones"))
        });
        self.note("heavy_weights", Severity::Warning, thin);
    }
}

impl Survey {
    fn of(log: &Log, pools: &Pools) -> Survey {
        let (mut survey, mut calendar) =
            (Survey { clicks_by_group: vec![0; GROUPS], ..Survey::default() }, pools.calendar(log));
        for stretch in log.stretches() {
            survey.visits += stretch.visits.all().len();
            if log.columns.visit || log.columns.user {
                survey.find_repeats(&stretch);
            }
            for row in &stretch.rows {
                survey.clicks += usize::from(row.click);
                survey.clicks_by_group[usize::from(row.group)] += usize::from(row.click);
                let (length, since) = survey.silence;
                survey.silence =
                    if row.click { (0, row.time) } else { (length + 1, if length == 0 { row.time } else { since }) };
                if survey.silence.0 > survey.longest_silence.0 {
                    survey.longest_silence = (survey.silence.0, [survey.silence.1, row.time]);
                }
                if !row.propensity.is_nan() && (row.slot == 1 || !log.is_joint) {
                    let [rows, weighted] = survey.by_slot.entry(row.slot).or_default();
                    rows.add(row.group, row.weight.into(), 0.0);
                    weighted.add(
                        row.group,
                        f64::from(row.weight) / row.propensity / calendar.pool_size(log, row) as f64,
                        0.0,
                    );
                }
            }
        }
        survey
    }

    fn find_repeats(&mut self, Stretch { rows, visits }: &Stretch) {
        let (mut slots, mut items) = (vec![0_u128; visits.all().len()], HashSet::default());
        for row in rows {
            let (taken, slot) = (&mut slots[row.visit as usize], 1 << row.slot);
            let is_new_item = items.insert((row.visit, row.listing));
            let repeats = if *taken & slot != 0 {
                Some(&mut self.repeated_slots)
            } else {
                (!is_new_item).then_some(&mut self.repeated_items)
            };
            repeats.into_iter().for_each(|(count, first)| (*count, *first) = (*count + 1, first.or(Some(row.time))));
            *taken |= slot;
        }
    }
}
