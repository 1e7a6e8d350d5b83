//! Each policy's figures, and whether the log can bear them out.

use std::borrow::Borrow;

use foldhash::HashSet;
use masthead_engine::{Span, Time};
use serde::{Deserialize, Serialize};

use super::estimate::{Difference, Estimate, Lift, Ratio, Sums};
use super::log::{Log, Scope};
use super::replay::Run;
use super::scores::Totals;
use super::{Estimator, Evaluation};

/// Below this, one click more or less moves an estimate by a percentage point.
const FEWEST_EFFECTIVE_ROWS: f64 = 100.0;
/// The standard errors that a true difference must span for a two-sided test at 5% to find it 80% of the time.
const DETECTABLE: f64 = 2.801_585;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PolicyResult {
    pub policy: String,
    pub estimator: Estimator,
    /// If not, a warning says why, and the figures are no answer.
    pub reliable: bool,
    #[serde(flatten)]
    pub estimate: Estimate,
    #[serde(flatten)]
    pub lift: Lift,
    #[serde(flatten)]
    pub difference: Difference,
    /// How many rows like the log's it takes to tell a lift of [`Traffic::lift`] over the baseline.
    pub rows_to_detect: Option<f64>,
}

/// What it takes to find a lift, 80% of the time, in a live test of two buckets that is looked at once.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Traffic {
    pub lift: f64,
    /// None if the log has no clicks.
    pub rows_a_bucket: Option<f64>,
    /// With the log's traffic split between the two.
    pub days: Option<f64>,
}

/// The scored rows as they were served.
#[derive(Serialize, Deserialize)]
pub struct Logged {
    pub sums: Sums,
    pub rows: usize,
    pub clicks: usize,
    pub span: [Time; 2],
    /// And no outcome in their place.
    pub are_clicks: bool,
    /// Whether any module has more than one item.
    pub has_choice: bool,
}

/// The policies that were run, by name.
pub struct Runs<'a, R = Run<'a>> {
    pub runs: Vec<(&'a str, R)>,
    pub logged: Logged,
    pub baseline: &'a str,
    pub detect: f64,
}

impl Borrow<Totals> for Run<'_> {
    fn borrow(&self) -> &Totals {
        &self.scores.totals
    }
}

impl PolicyResult {
    pub(super) fn new(policy: &str, estimator: Estimator, own: &Ratio<'_>, baseline: &Ratio<'_>) -> PolicyResult {
        let estimate = own.estimate();
        PolicyResult {
            policy: policy.into(),
            estimator,
            reliable: estimate.effective_rows >= FEWEST_EFFECTIVE_ROWS,
            estimate,
            lift: own.lift_over(baseline),
            difference: own.less(baseline),
            rows_to_detect: None,
        }
    }

    /// Moves the figures to a model's, and widens their intervals to hold those too.
    fn move_to(&mut self, ctr: f64, baseline: Option<f64>) {
        let PolicyResult { estimate, lift, difference, .. } = self;
        (estimate.ctr, estimate.low, estimate.high) = (Some(ctr), estimate.low.min(ctr), estimate.high.max(ctr));
        let hold = |value: Option<f64>, low: Option<f64>, high: Option<f64>| {
            (
                value,
                low.zip(value).map(|(low, value)| low.min(value)),
                high.zip(value).map(|(high, value)| high.max(value)),
            )
        };
        let gain = baseline.filter(|base| *base > 0.0).map(|base| ctr / base - 1.0);
        (lift.lift, lift.lift_low, lift.lift_high) = hold(gain, lift.lift_low, lift.lift_high);
        (difference.difference, difference.difference_low, difference.difference_high) =
            hold(baseline.map(|base| ctr - base), difference.difference_low, difference.difference_high);
    }
}

impl Logged {
    pub fn of(log: &Log, scope: Scope<'_>) -> Logged {
        let (are_clicks, listings) = (log.outcome.is_none(), &log.listings.values);
        let mut modules = HashSet::default();
        let has_choice = listings.iter().any(|listing| !modules.insert(listing.module));
        let mut logged =
            Logged { sums: Sums::default(), rows: 0, clicks: 0, span: [Time::MAX; 2], are_clicks, has_choice };
        log.for_each_row(|row| {
            if scope.has(row) {
                logged.sums.add(row.group, row.weight.into(), row.value);
                (logged.rows, logged.clicks) = (logged.rows + 1, logged.clicks + usize::from(row.click));
                logged.span = [logged.span[0].min(row.time), row.time];
            }
        });
        logged
    }

    pub fn merge(&mut self, other: &Logged) {
        self.sums.merge(&other.sums);
        (self.rows, self.clicks) = (self.rows + other.rows, self.clicks + other.clicks);
        self.span = [self.span[0].min(other.span[0]), self.span[1].max(other.span[1])];
        self.has_choice |= other.has_choice;
    }

    /// Why these rows cannot tell any policy from another, if they cannot.
    pub fn silence(&self) -> Option<&'static str> {
        match self {
            Logged { has_choice: false, .. } => Some("the log has only one item, so it cannot judge a policy"),
            _ => self.sums.is_blank().then_some("no scored row has earned anything, so the log cannot judge a policy"),
        }
    }

    pub fn traffic(&self, lift: f64) -> Traffic {
        let variance = Ratio::of(&self.sums).relative_variance(None).filter(|variance| *variance > 1e-15);
        let rows_a_bucket = variance.map(|own| self.rows_to_detect(lift, 2.0 * own));
        // Times at the start of 1970 only number the rows.
        let is_dated = self.span[0] > Time(0) + Span::days(365);
        let days = Some((self.span[1] - self.span[0]).as_seconds() / Span::days(1).as_seconds())
            .filter(|days| is_dated && *days > 0.0);
        Traffic {
            lift,
            rows_a_bucket,
            days: rows_a_bucket.zip(days).map(|(rows, days)| days * 2.0 * rows / self.rows as f64),
        }
    }

    fn rows_to_detect(&self, lift: f64, relative_variance: f64) -> f64 {
        (self.rows as f64 * relative_variance * (DETECTABLE / lift.ln_1p()).powi(2)).ceil()
    }
}

impl<R: Borrow<Totals>> Runs<'_, R> {
    /// None for the logged policy.
    pub fn of(&self, name: &str) -> Option<&R> {
        self.runs.iter().find(|(own, _)| *own == name).map(|(_, run)| run)
    }

    /// Without precision or a breakdown. Its first warnings are about what the log cannot judge.
    pub fn evaluation(&self, names: &[&str], estimators: &[Estimator], outcome: Option<String>) -> Evaluation {
        let shortcomings = self.runs.iter().flat_map(|(name, _)| {
            self.shortcomings(name, estimators).map(move |shortcoming| format!("`{name}` {shortcoming}"))
        });
        Evaluation {
            rows: self.logged.rows,
            clicks: self.logged.clicks,
            outcome,
            logged: Ratio::of(&self.logged.sums).estimate(),
            baseline: self.baseline.into(),
            warnings: self.logged.silence().map(String::from).into_iter().chain(shortcomings).collect(),
            results: names.iter().flat_map(|name| estimators.iter().map(|each| self.result(name, *each))).collect(),
            traffic: self.logged.traffic(self.detect),
            precision: Vec::new(),
            breakdown: None,
        }
    }

    pub fn result(&self, name: &str, estimator: Estimator) -> PolicyResult {
        let (own, baseline) = (self.ratio(name, estimator), self.ratio(self.baseline, estimator));
        let mut result = PolicyResult::new(name, estimator, &own, &baseline);
        let variance = own.relative_variance(Some(&baseline)).filter(|variance| *variance > 1e-15);
        result.rows_to_detect = variance.map(|variance| self.logged.rows_to_detect(self.detect, variance));
        if let Some(ctr) = self.expected(name).filter(|_| estimator == Estimator::Direct) {
            result.move_to(ctr, self.expected(self.baseline).or(baseline.estimate().ctr));
        }
        if let Some(mean) = self.skewed_weight(name) {
            // What the log does not cover could have earned anything.
            let (Estimate { low, high, .. }, ceiling) = (&mut result.estimate, self.logged.sums.ceiling());
            *low = low.min(*low * mean.min(mean.recip()));
            *high = high.max((*high + (1.0 - mean).abs() * ceiling).min(ceiling));
            result.reliable = false;
        }
        let is_impossible = self.logged.are_clicks && result.estimate.ctr.is_some_and(|ctr| ctr < 0.0);
        result.reliable &= self.logged.silence().is_none() && !is_impossible;
        if [name, self.baseline].into_iter().any(|own| self.skewed_weight(own).is_some()) {
            (result.lift.lift_low, result.lift.lift_high, result.rows_to_detect) = (None, None, None);
            (result.difference.difference_low, result.difference.difference_high) = (None, None);
        }
        result
    }

    /// Why the log cannot judge a policy, each reason to follow its name.
    fn shortcomings(&self, name: &str, estimators: &[Estimator]) -> impl Iterator<Item = String> {
        let skew = self.skewed_weight(name).map(|mean| {
            format!(
                "has a mean importance weight of {mean:.2}, where 1 is expected: it picks items that the log seldom or never \
                 shows, or the propensities or pools are wrong. This log cannot say how it would do"
            )
        });
        let rows =
            estimators.iter().map(|&estimator| (estimator, self.ratio(name, estimator).estimate().effective_rows));
        let weakest =
            rows.min_by(|one, other| one.1.total_cmp(&other.1)).filter(|(_, rows)| *rows < FEWEST_EFFECTIVE_ROWS);
        let few = weakest.map(|(estimator, rows)| {
            format!("has only {rows:.0} effective rows under {estimator}, too few to judge it by")
        });
        let is_negative = |estimator: &&Estimator| self.ratio(name, **estimator).estimate().ctr < Some(0.0);
        let negative = (estimators.iter().filter(|own| own.needs_a_model()).find(is_negative))
            .filter(|_| self.logged.are_clicks && self.of(name).is_some_and(|run| run.borrow().weighted.rows() > 0.0))
            .map(|_| "has a negative rate under dr, as the model of clicks is far from them".into());
        skew.into_iter().chain(few).chain(negative)
    }

    fn ratio(&self, name: &str, estimator: Estimator) -> Ratio<'_> {
        self.of(name).map_or(Ratio::of(&self.logged.sums), |run| run.borrow().ratio(estimator, &self.logged.sums))
    }

    fn expected(&self, name: &str) -> Option<f64> {
        Some(self.of(name)?.borrow().expected / self.logged.sums.rows())
    }

    fn skewed_weight(&self, name: &str) -> Option<f64> {
        skewed_weight(&self.of(name)?.borrow().weighted, &self.logged.sums)
    }
}

/// The mean importance weight, if it is too far from 1 for chance.
pub fn skewed_weight(weighted: &Sums, logged: &Sums) -> Option<f64> {
    let (mean, error) = weighted.mean_weight(logged);
    ((mean - 1.0).abs() > (4.0 * error).clamp(0.05, 0.25)).then_some(mean)
}
