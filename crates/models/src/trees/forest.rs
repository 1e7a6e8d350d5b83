//! A random forest (Breiman, 2001): the mean of deep trees, each grown on a bootstrap sample.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::grow::{Grower, Limits, Sums};
use super::{Binned, Ensemble, in_rows};
use crate::folds::{Fitted, weighted_mean};

const DEPTH: usize = 32;
/// Trees are grown this many at a time, which bounds the memory for their out-of-bag predictions.
const BATCH: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Forest {
    pub trees: usize,
    /// A leaf holds at least this many rows of mean weight, and at least `least_share` of them all.
    pub least_rows: f64,
    pub least_share: f64,
    /// The chance that a column is considered at a node.
    pub column_share: f64,
}

impl Default for Forest {
    fn default() -> Forest {
        Forest { trees: 60, least_rows: 5.0, least_share: 0.004, column_share: 1.0 / 3.0 }
    }
}

impl Forest {
    /// A row's held-out prediction is the mean of the trees whose sample missed it. Only the weights' ratios matter.
    pub fn fit(&self, binned: &Binned, targets: &[f64], weights: &[f64], seed: u64) -> Fitted<Ensemble> {
        let (height, weights) = (binned.height(), in_rows(weights));
        let base = weighted_mean(targets, &weights);
        let least_weight = self.least_rows.max(self.least_share * weights.iter().sum::<f64>());
        let limits = Limits { depth: DEPTH, least_weight, penalty: 0.0, column_share: self.column_share };
        let grow = |&seed: &u64| {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
            let mut sums = vec![Sums::default(); height];
            for row in (0..height).map(|_| random.random_range(0..height)) {
                sums[row] += Sums { total: weights[row] * (targets[row] - base), weight: weights[row] };
            }
            let (taught, missed): (Vec<_>, Vec<_>) =
                (0..height as u32).partition(|&row| sums[row as usize].weight > 0.0);
            let mut values = vec![0.0; height];
            let tree =
                Grower::new(binned, limits, random).grow(&sums, &taught, &missed, |row, value| values[row] = value);
            (tree, missed, values)
        };
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let seeds: Vec<u64> = (0..self.trees).map(|_| random.random()).collect();
        let (mut trees, mut votes) = (Vec::new(), vec![Sums::default(); height]);
        for seeds in seeds.chunks(BATCH) {
            for (tree, missed, values) in seeds.par_iter().map(grow).collect::<Vec<_>>() {
                trees.push(tree.scaled(1.0 / self.trees as f64));
                for row in missed {
                    votes[row as usize] += Sums { total: f64::from(values[row as usize]), weight: 1.0 };
                }
            }
        }
        let held_out = votes.iter().map(|votes| base + votes.total / votes.weight.max(1.0)).collect();
        Fitted { model: Ensemble { base, trees }, held_out }
    }
}
