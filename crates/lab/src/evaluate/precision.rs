//! Precision at i (Bian et al., section 5.1.2): how often a policy ranks, among its first i, an item that was clicked
//! in slot 1.

use masthead_engine::Time;
use serde::Serialize;

use super::estimate::{Estimate, Lift, Ratio, Sums};
use super::periods::Periods;
use super::row::Row;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PrecisionResult {
    pub policy: String,
    pub at: u8,
    pub precision: Option<f64>,
    pub low: f64,
    pub high: f64,
    #[serde(flatten)]
    pub lift: Lift,
    pub periods: Vec<PeriodHits>,
}

/// Weighted clicks in slot 1, and how many of them were hits. Any two policies can be compared period by period.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PeriodHits {
    pub start: Time,
    pub clicks: f64,
    pub hits: f64,
}

/// One policy's hits and misses at each depth.
pub struct Hits {
    depths: Vec<(u8, Sums, Vec<PeriodHits>)>,
    periods: Periods,
}

impl Hits {
    pub fn new(depths: &[u8], periods: Periods) -> Hits {
        let none = (0..periods.count).map(|index| PeriodHits { start: periods.start(index), clicks: 0.0, hits: 0.0 });
        Hits { depths: depths.iter().map(|&depth| (depth, Sums::default(), none.clone().collect())).collect(), periods }
    }

    /// `chance` is the policy's, of putting the row's item in a slot when it ranks the whole pool.
    ///
    /// Dividing by the propensity weights a uniform log's clicks by the size of their pool. Without that, the times
    /// when the pool was small would count for more.
    pub fn add(&mut self, row: &Row, chance: impl Fn(u8) -> f64) {
        let weight = f64::from(row.weight) / row.propensity;
        for (depth, sums, periods) in self.depths.iter_mut().filter(|_| row.click && row.slot == 1) {
            let hit = (1..=*depth).map(&chance).sum::<f64>().min(1.0);
            sums.add(row.group, weight * hit, 1.0);
            sums.add(row.group, weight * (1.0 - hit), 0.0);
            let period = &mut periods[self.periods.index(row.time)];
            period.clicks += weight;
            period.hits += weight * hit;
        }
    }

    /// `baseline` has the same depths.
    pub fn results(&self, policy: &str, baseline: Option<&Hits>) -> impl Iterator<Item = PrecisionResult> {
        self.depths.iter().enumerate().map(move |(index, (at, sums, periods))| {
            let Estimate { ctr: precision, low, high, .. } = Ratio::of(sums).estimate();
            let lift = baseline.map(|baseline| Ratio::of(sums).lift_over(&Ratio::of(&baseline.depths[index].1)));
            PrecisionResult {
                policy: policy.into(),
                at: *at,
                precision,
                low,
                high,
                lift: lift.unwrap_or_default(),
                periods: periods.clone(),
            }
        })
    }
}
