//! What follows a click, such as seconds read or revenue, for each item and segment.
//!
//! A total of values, divided by their dispersion, is taken for a Poisson count, so that the priors and shrinkage of click
//! rates serve here too. A click counts only as far as its outcomes have had time to arrive, and the largest values are capped.

mod amounts;
mod clicks;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::gamma::posterior_mean;
use crate::personal::{Normal, Pooling, Term};
use crate::{Gamma, Tally};
use amounts::Amounts;
use clicks::{Clicks, Lags};

/// The first guesses at the variance of the logarithm of an item's value: its own, and from one feature.
const VARIANCES: (f64, f64) = (0.15, 0.06);
/// The shape of the prior for what a segment multiplies all values by, and the first guess at that for one item's.
const SEGMENT_SHAPES: (f64, f64) = (10.0, 30.0);
/// What is left of the evidence after an interval: a half-life of 30 days.
const KEPT: f64 = 0.99992;
/// A measure is forgotten after this many seconds without an outcome.
const LONGEST_IDLE: i64 = 60 * 86_400;
/// Past this many items, those that are no longer listed stop waiting for their outcomes.
const MOST_ITEMS: usize = 16_384;

/// Items, segments and measures are opaque numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcomes {
    clicks: BTreeMap<u64, Clicks>,
    measures: BTreeMap<u64, Measure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Measure {
    /// The second of the earliest visit that had one. Before that, the site may not have been sending them.
    since: i64,
    /// The second at which the latest arrived.
    latest: i64,
    lags: Lags,
    /// By item, over all visitors and in each segment.
    amounts: BTreeMap<(u64, Option<u64>), Amounts>,
    pooling: Pooling,
}

/// Beliefs about one measure, for each click.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Values {
    pub usual: f64,
    items: BTreeMap<u64, Gamma>,
    /// What a segment multiplies the value of any item by, and then that of one item.
    segments: BTreeMap<(u64, Option<u64>), f64>,
}

/// An item's capped total and its matured clicks, over all visitors or in a segment.
type Cells = BTreeMap<(u64, Option<u64>), Tally>;

impl Values {
    /// None for an item that was not listed when these were worked out.
    pub fn of(&self, item: u64, segment: Option<u64>) -> Option<Gamma> {
        let factor = |item| segment.and_then(|segment| self.segments.get(&(segment, item))).unwrap_or(&1.0);
        Some(self.items.get(&item)?.times(factor(None) * factor(Some(item))))
    }
}

impl Outcomes {
    pub fn observe_click(&mut self, item: u64, segments: &[u64], visited: i64) {
        self.clicks.entry(item).or_default().add(segments, visited);
    }

    /// An outcome of a click that was observed. `times` are the seconds of its visit and of its arrival.
    pub fn observe(&mut self, measure: u64, item: u64, segments: &[u64], (visited, arrived): (i64, i64), value: f64) {
        let measure = self.measures.entry(measure).or_insert_with(|| Measure {
            since: visited,
            latest: arrived,
            lags: Lags::default(),
            amounts: BTreeMap::new(),
            pooling: Pooling::new(1, VARIANCES.0, VARIANCES.1),
        });
        (measure.since, measure.latest) = (measure.since.min(visited), arrived);
        measure.lags.add(arrived - visited);
        for segment in segments.iter().copied().map(Some).chain([None]) {
            measure.amounts.entry((item, segment)).or_default().add(value);
        }
    }

    /// Call once `intervals` more have begun, with the terms of each listed item.
    pub fn settle(&mut self, intervals: i64, now: i64, listed: &BTreeMap<u64, &[Term]>) {
        let kept = KEPT.powf(intervals as f64);
        self.measures.retain(|_, measure| now - measure.latest < LONGEST_IDLE);
        let wait = self.measures.values().map(|measure| measure.lags.longest() + 86_400).max();
        let wait = wait.filter(|_| self.clicks.len() <= MOST_ITEMS);
        let starts: Vec<_> = self.measures.values().map(|measure| measure.since).collect();
        self.clicks.retain(|item, clicks| {
            clicks.age(now, kept, &starts);
            listed.contains_key(item) || wait.is_some_and(|wait| now - clicks.latest() < wait)
        });
        for measure in self.measures.values_mut() {
            measure.amounts.retain(|(item, _), _| self.clicks.contains_key(item));
            measure.amounts.values_mut().for_each(|amounts| amounts.forget(kept));
            measure.pooling.settle(intervals, |item| listed.contains_key(&item) || self.clicks.contains_key(&item));
            measure.pool(&self.clicks, now, listed);
        }
    }

    pub fn has(&self, measure: u64) -> bool {
        self.measures.contains_key(&measure)
    }

    /// None before the measure's first outcome.
    pub fn values(&self, measure: u64, now: i64, listed: &BTreeMap<u64, &[Term]>) -> Option<Values> {
        let measure = self.measures.get(&measure)?;
        let (cells, usual, dispersion) = measure.cells(&self.clicks, now)?;
        let counted = |seen: Tally, mean: f64| Tally { exposure: seen.exposure * mean, ..seen } * dispersion.recip();
        let belief = |item: u64, expected: Normal| {
            let (mean, shape) = (usual * expected.mean.exp(), expected.variance.recip());
            let seen = cells.get(&(item, None)).copied().unwrap_or_default();
            (item, Gamma { shape, rate: shape }.given(counted(seen, mean)).times(mean))
        };
        let known = measure.pooling.items().into_iter().map(|item| belief(item, measure.pooling.expected(item)[0]));
        let mut items: BTreeMap<_, _> = known.collect();
        for (&item, terms) in listed {
            items.entry(item).or_insert_with(|| belief(item, measure.pooling.expected_from(terms)[0]).1);
        }
        let in_segment = |(&(item, segment), &seen): (&(u64, Option<u64>), &Tally)| {
            Some((segment?, item, counted(seen, items.get(&item)?.mean())))
        };
        let segments = segment_factors(cells.iter().filter_map(in_segment).collect());
        Some(Values { usual, items, segments })
    }
}

impl Measure {
    /// Also gives the mean value of a click, and its variance over that mean. None until that mean is positive.
    fn cells(&self, clicks: &BTreeMap<u64, Clicks>, now: i64) -> Option<(Cells, f64, f64)> {
        let wholes = self.amounts.iter().filter(|((_, segment), _)| segment.is_none());
        let all: Amounts = wholes.map(|(_, amounts)| amounts).sum();
        let (cap, mut cells, mut matured) = (all.cap(), Cells::new(), 0.0);
        for (&item, clicks) in clicks {
            for (segment, exposure) in clicks.matured(self.since, now, &self.lags) {
                let total = self.amounts.get(&(item, segment)).map_or(0.0, |amounts| amounts.total(cap).max(0.0));
                // An outcome shows that its click was due, however young. So no estimate goes far past the cap.
                let exposure = if total > 0.0 { exposure.max(total / cap) } else { exposure };
                cells.insert((item, segment), Tally { clicks: total, exposure });
                matured += if segment.is_none() { exposure } else { 0.0 };
            }
        }
        let usual = Some(all.total(cap) / matured).filter(|usual| usual.is_normal() && *usual > 0.0)?;
        // The first few values may happen to agree.
        let least = usual * (0.02 + 2.0 / (1.0 + matured));
        Some((cells, usual, (all.squares(cap) / matured / usual - usual).max(least)))
    }

    /// Lets items teach each other through the terms that they share.
    fn pool(&mut self, clicks: &BTreeMap<u64, Clicks>, now: i64, listed: &BTreeMap<u64, &[Term]>) {
        listed.iter().for_each(|(&item, terms)| self.pooling.enlist(item, terms));
        let Some((cells, usual, dispersion)) = self.cells(clicks, now) else { return };
        for item in self.pooling.items() {
            let promise = self.pooling.expected(item)[0].mean;
            let seen = cells.get(&(item, None)).map(|seen| {
                let surprise = Tally { exposure: seen.exposure * usual * promise.exp(), ..*seen } * dispersion.recip();
                [Normal::of_log_rate(promise, surprise)]
            });
            self.pooling.update(item, seen.as_ref().map(|seen| &seen[..]));
        }
    }
}

/// `cells` have a segment, an item, and a count with what the item alone foretold as its exposure.
fn segment_factors(mut cells: Vec<(u64, u64, Tally)>) -> BTreeMap<(u64, Option<u64>), f64> {
    let about_one = |shape| Gamma { shape, rate: shape };
    let mut totals = BTreeMap::<_, Tally>::new();
    cells.iter().for_each(|&(segment, _, seen)| *totals.entry((segment, None)).or_default() += seen);
    let mut factors: BTreeMap<_, _> =
        totals.into_iter().map(|(key, seen)| (key, about_one(SEGMENT_SHAPES.0).given(seen).mean())).collect();
    cells.iter_mut().for_each(|(segment, _, seen)| seen.exposure *= factors[&(*segment, None)]);
    let log_ratio = posterior_mean((-4..=4).map(f64::from), |step| {
        let prior = about_one(SEGMENT_SHAPES.1 * step.exp());
        cells.iter().map(|&(.., seen)| prior.log_likelihood(seen)).sum::<f64>() - step * step / 8.0
    });
    let prior = about_one(SEGMENT_SHAPES.1 * log_ratio.exp());
    factors.extend(cells.into_iter().map(|(segment, item, seen)| ((segment, Some(item)), prior.given(seen).mean())));
    factors
}
