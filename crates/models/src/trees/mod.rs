//! Sums of regression trees.
//!
//! Put a matrix in [`Binned`] once. [`Forest`], [`Gbdt`] and [`Bart`] are settings, each of which fits any number of
//! targets on it and gives an [`Ensemble`]. Equal seeds give equal models, whatever the number of threads.

mod bart;
mod binned;
mod forest;
mod gbdt;
mod grow;
mod paired;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use bart::Bart;
pub use binned::Binned;
pub use forest::Forest;
pub use gbdt::Gbdt;
pub use paired::{Paired, Reach};

use crate::sparse::Entry;

/// Predicts `base` plus a leaf of each tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ensemble {
    base: f64,
    trees: Vec<Tree>,
}

impl Ensemble {
    /// A column that the row lacks counts as zero.
    pub fn predict(&self, row: &[Entry]) -> f64 {
        self.base + self.trees.iter().map(|tree| f64::from(tree.predict(row))).sum::<f64>()
    }

    pub fn trees(&self) -> usize {
        self.trees.len()
    }

    fn mean(members: Vec<Ensemble>) -> Ensemble {
        let share = 1.0 / members.len() as f64;
        let base = members.iter().map(|member| member.base * share).sum();
        let trees = members.into_iter().flat_map(|member| member.trees).map(|tree| tree.scaled(share)).collect();
        Ensemble { base, trees }
    }
}

/// The root is the first node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Tree {
    nodes: Vec<Node>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Node {
    Leaf(f32),
    /// A row goes to node `low`, or to the one after it if its value is above the threshold.
    Split {
        column: u32,
        threshold: f32,
        low: u32,
    },
}

impl Tree {
    fn predict(&self, row: &[Entry]) -> f32 {
        let mut at = 0;
        loop {
            match self.nodes[at] {
                Node::Leaf(value) => return value,
                Node::Split { column, threshold, low } => {
                    at = low as usize + usize::from(value_in(row, column) > threshold)
                }
            }
        }
    }

    fn scaled(mut self, factor: f64) -> Tree {
        for node in &mut self.nodes {
            if let Node::Leaf(value) = node {
                *value *= factor as f32;
            }
        }
        self
    }
}

fn value_in(row: &[Entry], column: u32) -> f32 {
    row.binary_search_by_key(&column, |entry| entry.0).map_or(0.0, |at| row[at].1)
}

/// Scaled so that those above zero have a mean of 1, which lets settings count in rows.
fn in_rows(weights: &[f64]) -> Vec<f64> {
    let count = weights.iter().filter(|weight| **weight > 0.0).count() as f64;
    let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    weights.iter().map(|weight| weight * count / total).collect()
}
