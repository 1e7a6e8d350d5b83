//! Bayesian additive regression trees (Chipman, George and McCulloch, 2010): the posterior mean of a sum of small
//! trees, by Metropolis-Hastings moves that grow, prune or change one tree at a time.
//!
//! Targets are scaled to a variance of 1. A node at depth d splits with chance `0.95 / (1 + d)²`, on any column and
//! threshold alike, and the noise has an inverse chi-square prior with 3 degrees of freedom and 90% of its mass below 1.

use std::collections::BTreeMap;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::{ChiSquared, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::binned::{Binned, Cut};
use super::grow::Sums;
use super::{Ensemble, Node, Tree, in_rows};
use crate::folds::{Fitted, Folds, weighted_mean};
use crate::sparse::Patterns;

const FOLDS: usize = 3;
/// The root is node 1, and the children of node n are 2n and 2n + 1. The deepest level never splits.
const NODES: usize = 32;
const NOISE_DEGREES: f64 = 3.0;
/// The tenth percentile of the chi-square law with those degrees.
const NOISE_SQUARES: f64 = 0.584;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bart {
    pub trees: usize,
    /// Sweeps that a chain makes before any is kept.
    pub burn_in: usize,
    /// Sweeps that are averaged. At least 1.
    pub draws: usize,
    /// The prior variance of the sum of trees, as a share of the targets'.
    pub signal: f64,
}

impl Default for Bart {
    fn default() -> Bart {
        Bart { trees: 50, burn_in: 60, draws: 20, signal: 0.5 }
    }
}

impl Bart {
    /// Runs three chains, each of which holds out a third of the rows. Only the weights' ratios matter.
    pub fn fit(&self, binned: &Binned, targets: &[f64], weights: &[f64], seed: u64) -> Fitted<Ensemble> {
        let (weights, folds) = (in_rows(weights), Folds::new(binned.height(), FOLDS));
        let base = weighted_mean(targets, &weights);
        let squares: Vec<_> = targets.iter().map(|target| (target - base).powi(2)).collect();
        let unit = weighted_mean(&squares, &weights).sqrt();
        let scaled: Vec<_> = targets.iter().map(|target| (target - base) / unit.max(1e-100)).collect();
        let (columns, patterns) =
            (binned.varied_columns(), Patterns::of((0..binned.height()).map(|row| binned.row(row))));
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let run = |(fold, seed): (usize, u64)| {
            let merged = Merged::new(&patterns, &scaled, &folds.without(fold, &weights));
            Data { settings: *self, binned, columns: &columns, rows: &patterns.first_rows, merged }.run(seed)
        };
        let runs: Vec<_> = random.random::<[u64; FOLDS]>().into_par_iter().enumerate().map(run).collect();
        let places = folds.of_row.iter().zip(&patterns.of_row);
        let held_out = places.map(|(&fold, &pattern)| base + unit * runs[fold].1[pattern as usize]).collect();
        let shapes = runs.iter().flat_map(|(shapes, _)| shapes);
        let trees = shapes.map(|(cuts, values)| tree(binned, cuts, values).scaled(unit / FOLDS as f64)).collect();
        Fitted { model: Ensemble { base, trees }, held_out }
    }
}

/// No tree can part rows that fall in the same bins, so those are one row here. This is all that the likelihood needs.
struct Merged {
    means: Vec<f64>,
    weights: Vec<f64>,
    /// How many rows had a weight, and their weighted squares about those means.
    count: f64,
    squares: f64,
}

impl Merged {
    fn new(patterns: &Patterns, targets: &[f64], weights: &[f64]) -> Merged {
        let mut sums = vec![Sums::default(); patterns.first_rows.len()];
        let rows = || patterns.of_row.iter().zip(targets).zip(weights).filter(|(_, weight)| **weight > 0.0);
        rows().for_each(|((&at, target), &weight)| sums[at as usize] += Sums { total: weight * target, weight });
        let means: Vec<_> =
            sums.iter().map(|sums| if sums.weight > 0.0 { sums.total / sums.weight } else { 0.0 }).collect();
        let squares = rows().map(|((&at, target), weight)| weight * (target - means[at as usize]).powi(2)).sum();
        Merged { means, weights: sums.iter().map(|sums| sums.weight).collect(), count: rows().count() as f64, squares }
    }
}

struct Data<'a> {
    settings: Bart,
    binned: &'a Binned,
    columns: &'a [u32],
    /// For each merged row, one of `binned`.
    rows: &'a [u32],
    merged: Merged,
}

type Cuts = [Option<Cut>; NODES];
type Values = [f64; NODES];

#[derive(Clone, Debug)]
struct Drawn {
    cuts: Cuts,
    values: Values,
    leaf_of_row: Vec<u8>,
}

impl Data<'_> {
    /// The mean of the kept draws, as trees, those of one shape being added up, and as a prediction for each row.
    fn run(&self, seed: u64) -> (BTreeMap<Cuts, Values>, Vec<f64>) {
        let (Bart { trees, burn_in, draws, .. }, merged) = (self.settings, &self.merged);
        let stump = Drawn { cuts: [None; NODES], values: [0.0; NODES], leaf_of_row: vec![1; self.rows.len()] };
        let (mut trees, mut noise, mut random) = (vec![stump; trees], 1.0, Xoshiro256PlusPlus::seed_from_u64(seed));
        let chi_square = ChiSquared::new(NOISE_DEGREES + merged.count).expect("the degrees are above zero");
        let (mut shapes, mut means, mut residuals) = (BTreeMap::new(), merged.means.clone(), merged.means.clone());
        for sweep in 0..burn_in + draws {
            trees.iter_mut().for_each(|tree| tree.redraw(self, noise, &mut residuals, &mut random));
            let squares: f64 = residuals.iter().zip(&merged.weights).map(|(left, weight)| weight * left * left).sum();
            noise = (NOISE_SQUARES + merged.squares + squares) / random.sample::<f64, _>(chi_square);
            if sweep >= burn_in {
                means.iter_mut().zip(&residuals).for_each(|(mean, left)| *mean -= left / draws as f64);
                for tree in &trees {
                    let values = shapes.entry(tree.cuts).or_insert([0.0; NODES]);
                    values.iter_mut().zip(tree.values).for_each(|(mean, value)| *mean += value / draws as f64);
                }
            }
        }
        (shapes, means)
    }
}

/// Gives `node` this cut and two leaves or, with none, makes it a leaf.
struct Move {
    node: usize,
    cut: Option<Cut>,
    /// The log of the Metropolis-Hastings ratio, but for the likelihood.
    odds: f64,
}

impl Drawn {
    fn redraw(&mut self, data: &Data<'_>, noise: f64, residuals: &mut [f64], random: &mut Xoshiro256PlusPlus) {
        let proposal = propose(&self.cuts, data, random);
        let cut = proposal.as_ref().and_then(|proposal| proposal.cut);
        // A row's place is its leaf and its side of the proposed cut, from which its leaf follows in either tree.
        match cut.map(|cut| data.binned.above(cut)) {
            Some(above) => data
                .rows
                .iter()
                .zip(&mut self.leaf_of_row)
                .for_each(|(&row, at)| *at = 2 * *at + u8::from(above(row as usize))),
            None => self.leaf_of_row.iter_mut().for_each(|at| *at *= 2),
        }
        let places = self.sums_by_place(residuals, &data.merged.weights);
        let precision = data.settings.trees as f64 / data.settings.signal;
        let by_leaf = |leaves: &[u8; 2 * NODES]| {
            let mut sums = [Sums::default(); NODES];
            leaves.iter().zip(&places).for_each(|(&leaf, place)| sums[usize::from(leaf)] += *place);
            sums
        };
        let evidence = |sums: &[Sums]| -> f64 {
            let of_leaf = |Sums { total, weight }: &Sums| {
                (total / noise).powi(2) / (precision + weight / noise) - (weight / noise / precision).ln_1p()
            };
            sums.iter().filter(|sums| sums.weight > 0.0).map(of_leaf).sum::<f64>() / 2.0
        };
        let mut leaves = std::array::from_fn(|place| (place / 2) as u8);
        let mut sums = by_leaf(&leaves);
        if let Some(Move { node, cut, odds }) = proposal {
            let mut moved = leaves;
            for place in (2 * node..2 * node + 2).chain(4 * node..4 * node + 4) {
                moved[place] = cut.map_or(node, |_| 2 * node + place % 2) as u8;
            }
            let moved_sums = by_leaf(&moved);
            let has_no_empty_leaf = cut.is_none() || moved_sums[2 * node..][..2].iter().all(|sums| sums.weight > 0.0);
            if has_no_empty_leaf && random.random::<f64>().ln() < odds + evidence(&moved_sums) - evidence(&sums) {
                (self.cuts[node], leaves, sums) = (cut, moved, moved_sums);
            }
        }
        let before = std::mem::replace(&mut self.values, [0.0; NODES]);
        for leaf in (1..NODES).filter(|&node| is_leaf(&self.cuts, node)) {
            let variance = 1.0 / (precision + sums[leaf].weight / noise);
            let error: f64 = random.sample(StandardNormal);
            self.values[leaf] = variance * sums[leaf].total / noise + variance.sqrt() * error;
        }
        let changes: [f64; 2 * NODES] = std::array::from_fn(|at| before[at / 2] - self.values[usize::from(leaves[at])]);
        for (at, residual) in self.leaf_of_row.iter_mut().zip(residuals) {
            let place = usize::from(*at) % (2 * NODES);
            *residual += changes[place];
            *at = leaves[place];
        }
    }

    /// Of the residuals without this tree.
    fn sums_by_place(&self, residuals: &[f64], weights: &[f64]) -> [Sums; 2 * NODES] {
        // Most rows share a place. Taking tables in turn keeps each addition from waiting for the last.
        let mut tables = [[Sums::default(); 2 * NODES]; 2];
        for (row, ((&place, residual), &weight)) in self.leaf_of_row.iter().zip(residuals).zip(weights).enumerate() {
            tables[row % 2][usize::from(place) % (2 * NODES)] += Sums { total: weight * residual, weight };
        }
        std::array::from_fn(|place| {
            let Sums { total, weight } = tables.iter().fold(Sums::default(), |sums, table| sums + table[place]);
            Sums { total: total + weight * self.values[place / 2], weight }
        })
    }
}

fn is_leaf(cuts: &Cuts, node: usize) -> bool {
    cuts[node].is_none() && (node == 1 || cuts[node / 2].is_some())
}

/// The leaves that may split.
fn buds(cuts: &Cuts) -> SmallVec<usize, 16> {
    (1..NODES / 2).filter(|&node| is_leaf(cuts, node)).collect()
}

/// The nodes whose children are both leaves.
fn twigs(cuts: &Cuts) -> SmallVec<usize, 16> {
    (1..NODES / 2).filter(|&node| is_leaf(cuts, 2 * node) && is_leaf(cuts, 2 * node + 1)).collect()
}

/// A cut is proposed from its prior, so its chance cancels. So do the chances of growing and pruning, being equal.
fn propose(cuts: &Cuts, data: &Data<'_>, random: &mut Xoshiro256PlusPlus) -> Option<Move> {
    let column = *data.columns.choose(random)?;
    let bin = random.random_range(0..data.binned.columns[column as usize].thresholds.len()) as u8;
    let (node, cut) = match random.random_range(0..5) {
        0 | 1 => (*buds(cuts).choose(random)?, Some(Cut { column, bin })),
        2 | 3 => (*twigs(cuts).choose(random)?, None),
        _ => return Some(Move { node: *twigs(cuts).choose(random)?, cut: Some(Cut { column, bin }), odds: 0.0 }),
    };
    let mut moved = *cuts;
    moved[node] = cut;
    let splits = |node: usize| if node < NODES / 2 { 0.95 / f64::from(1 + node.ilog2()).powi(2) } else { 0.0 };
    let prior = splits(node) * (1.0 - splits(2 * node)).powi(2) / (1.0 - splits(node));
    let growing = |small, large| (prior * buds(small).len() as f64 / twigs(large).len() as f64).ln();
    Some(Move { node, cut, odds: if cut.is_some() { growing(cuts, &moved) } else { -growing(&moved, cuts) } })
}

fn tree(binned: &Binned, cuts: &Cuts, values: &Values) -> Tree {
    let (mut order, mut nodes) = (vec![1], Vec::new());
    while let Some(&node) = order.get(nodes.len()) {
        nodes.push(cuts[node].map_or(Node::Leaf(values[node] as f32), |cut| binned.node(cut, order.len())));
        order.extend(cuts[node].iter().flat_map(|_| [2 * node, 2 * node + 1]));
    }
    Tree { nodes }
}
