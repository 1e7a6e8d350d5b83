//! Gradient-boosted trees (Friedman, 2001), with Newton steps in the leaves. Held-out rows decide when to stop.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::grow::{Grower, Limits, Sums};
use super::{Binned, Ensemble, in_rows};
use crate::Loss;
use crate::folds::{Fitted, Folds, weighted_mean};

const FOLDS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gbdt {
    pub loss: Loss,
    pub most_trees: usize,
    /// Boosting ends after this many trees in a row bring no gain on held-out rows.
    pub patience: usize,
    pub depth: usize,
    /// The share of each tree's step that is taken.
    pub rate: f64,
    /// The least curvature in a leaf: its rows under squared loss, and about its clicks under logistic loss.
    pub least_weight: f64,
    /// Added to a leaf's curvature.
    pub penalty: f64,
    /// The chance that a column is considered at a node.
    pub column_share: f64,
}

impl Default for Gbdt {
    fn default() -> Gbdt {
        Gbdt {
            loss: Loss::Squared,
            most_trees: 200,
            patience: 8,
            depth: 4,
            rate: 0.15,
            least_weight: 10.0,
            penalty: 10.0,
            column_share: 0.5,
        }
    }
}

impl Gbdt {
    /// The mean of three models, each of which holds out a third of the rows. Only the weights' ratios matter.
    pub fn fit(&self, binned: &Binned, targets: &[f64], weights: &[f64], seed: u64) -> Fitted<Ensemble> {
        let folds = Folds::new(binned.height(), FOLDS);
        self.boost(binned, targets, &in_rows(weights), FOLDS, |row, fold| folds.of_row[row] == fold, seed)
    }

    /// One model, which holds out the rows marked in `held`. A weight counts rows.
    pub fn fit_holding(&self, binned: &Binned, targets: &[f64], weights: &[f64], held: &[bool], seed: u64) -> Ensemble {
        self.boost(binned, targets, weights, 1, |row, _| held[row], seed).model
    }

    /// The models grow in step, and stop together.
    fn boost(
        &self,
        binned: &Binned,
        targets: &[f64],
        weights: &[f64],
        models: usize,
        is_held: impl Fn(usize, usize) -> bool,
        seed: u64,
    ) -> Fitted<Ensemble> {
        let Gbdt { loss, depth, least_weight, penalty, column_share, .. } = *self;
        let (height, base) = (binned.height(), loss.score(weighted_mean(targets, weights)));
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let booster = |model| {
            let (held, taught) = (0..height as u32).partition(|&row| is_held(row as usize, model));
            let limits = Limits { depth, least_weight, penalty, column_share };
            let grower = Grower::new(binned, limits, Xoshiro256PlusPlus::seed_from_u64(random.random()));
            let (scores, sums) = (vec![base; height], vec![Sums::default(); height]);
            Booster { grower, taught, held, scores, sums, model: Ensemble { base, trees: Vec::new() } }
        };
        let mut boosters: Vec<_> = (0..models).map(booster).collect();
        let (mut best_trees, mut least_loss, mut held_out) = (0, f64::INFINITY, vec![base; height]);
        for trees in 0..=self.most_trees {
            if trees > 0 {
                boosters.par_iter_mut().for_each(|booster| booster.add_tree(self, targets, weights));
            }
            let scores = || boosters.iter().flat_map(Booster::held_scores);
            let total: f64 = scores().map(|(row, score)| weights[row] * loss.of(score, targets[row])).sum();
            // With no rows held out there is no reason to stop.
            if total < least_loss || scores().next().is_none() {
                (best_trees, least_loss) = (trees, total);
                scores().for_each(|(row, score)| held_out[row] = score);
            } else if trees >= best_trees + self.patience {
                break;
            }
        }
        boosters.iter_mut().for_each(|booster| booster.model.trees.truncate(best_trees));
        Fitted { model: Ensemble::mean(boosters.into_iter().map(|booster| booster.model).collect()), held_out }
    }
}

struct Booster<'a> {
    grower: Grower<'a>,
    taught: Vec<u32>,
    held: Vec<u32>,
    scores: Vec<f64>,
    sums: Vec<Sums>,
    model: Ensemble,
}

impl Booster<'_> {
    fn add_tree(&mut self, settings: &Gbdt, targets: &[f64], weights: &[f64]) {
        let Booster { grower, taught, held, scores, sums, model } = self;
        sums.par_iter_mut().enumerate().with_min_len(1 << 14).for_each(|(row, sums)| {
            let (mean, weight) = (settings.loss.mean(scores[row]), weights[row]);
            *sums = Sums { total: weight * (targets[row] - mean), weight: weight * settings.loss.curvature(mean) };
        });
        let tree = grower.grow(sums, taught, held, |row, value| scores[row] += settings.rate * f64::from(value));
        model.trees.push(tree.scaled(settings.rate));
    }

    fn held_scores(&self) -> impl Iterator<Item = (usize, f64)> {
        self.held.iter().map(|&row| (row as usize, self.scores[row as usize]))
    }
}
