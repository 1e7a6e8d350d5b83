//! Precision at i (Bian et al., section 5.1.2): how often a policy ranks, among its first i, an item that was clicked
//! in slot 1.

use serde::Serialize;

use super::estimate::{Estimate, Lift, Ratio, Sums};
use super::log::Row;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PrecisionResult {
    pub policy: String,
    pub at: u8,
    pub precision: Option<f64>,
    pub low: f64,
    pub high: f64,
    #[serde(flatten)]
    pub lift: Lift,
}

/// One policy's hits and misses at each depth.
#[derive(Default)]
pub struct Hits(Vec<(u8, Sums)>);

impl Hits {
    pub fn at(depths: &[u8]) -> Hits {
        Hits(depths.iter().map(|&depth| (depth, Sums::default())).collect())
    }

    /// `chance` is the policy's, of putting the row's item in a slot when it ranks the whole pool.
    ///
    /// Dividing by the propensity weights a uniform log's clicks by the size of their pool. Without that, the times
    /// when the pool was small would count for more.
    pub fn add(&mut self, row: &Row, chance: impl Fn(u8) -> f64) {
        let weight = f64::from(row.weight) / row.propensity;
        for (depth, sums) in self.0.iter_mut().filter(|_| row.click && row.slot == 1) {
            let hit = (1..=*depth).map(&chance).sum::<f64>().min(1.0);
            sums.add(row.group, weight * hit, true);
            sums.add(row.group, weight * (1.0 - hit), false);
        }
    }

    /// `baseline` has the same depths.
    pub fn results(&self, policy: &str, baseline: Option<&Hits>) -> impl Iterator<Item = PrecisionResult> {
        self.0.iter().enumerate().map(move |(index, (at, sums))| {
            let Estimate { ctr: precision, low, high, .. } = Ratio::of(sums).estimate();
            let lift = baseline.map(|baseline| Ratio::of(sums).lift_over(&Ratio::of(&baseline.0[index].1)));
            PrecisionResult { policy: policy.into(), at: *at, precision, low, high, lift: lift.unwrap_or_default() }
        })
    }
}
