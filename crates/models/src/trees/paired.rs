//! Trees over a user's, an item's and an observation's columns, arranged for scoring every pair.
//!
//! A user rules out some leaves of each tree, and an item rules out others. Each does so once, as a bit mask, and the
//! leaf for a pair is the one bit that both leave set: a few instructions a tree, with no branch to mispredict.

use serde::{Deserialize, Serialize};

use super::{Ensemble, Node, Tree, value_in};
use crate::sparse::Entry;

/// For each tree, a bit for each leaf that can still be reached.
pub type Reach = Vec<u32>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Paired {
    base: f64,
    leaves: Vec<[f32; 32]>,
    /// Of users, of items and, in order of tree, of observations.
    tests: [Vec<Test>; 3],
    widths: [usize; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Test {
    tree: u32,
    column: u32,
    threshold: f32,
    /// The leaves that are ruled out by a value up to the threshold, and by one above it.
    rules_out: [u32; 2],
}

impl Test {
    #[inline]
    fn leaves(&self, value: f32) -> u32 {
        !self.rules_out[usize::from(value > self.threshold)]
    }
}

impl Paired {
    /// The deepest trees whose leaves fit a mask.
    pub const DEPTH: usize = 5;

    /// The model's columns are the user's, then the item's, then the observation's.
    pub fn new(model: &Ensemble, user_width: usize, item_width: usize) -> Paired {
        let leaves = vec![[0.0; 32]; model.trees.len()];
        let mut paired =
            Paired { base: model.base, leaves, tests: Default::default(), widths: [user_width, item_width] };
        for (index, tree) in model.trees.iter().enumerate() {
            paired.add(index, tree, 0, &mut 0);
        }
        paired.tests[..2].iter_mut().for_each(|tests| tests.sort_by_key(|test| test.column));
        paired
    }

    /// Returns the leaves under `node`.
    fn add(&mut self, index: usize, tree: &Tree, node: usize, next_leaf: &mut usize) -> u32 {
        match tree.nodes[node] {
            Node::Leaf(value) => {
                self.leaves[index][*next_leaf] = value;
                *next_leaf += 1;
                1 << (*next_leaf - 1)
            }
            Node::Split { column, threshold, low } => {
                let [low, high] = [low, low + 1].map(|child| self.add(index, tree, child as usize, next_leaf));
                let starts = [0, self.widths[0], self.widths[0] + self.widths[1]];
                let side = starts.partition_point(|&start| start <= column as usize) - 1;
                let column = column - starts[side] as u32;
                self.tests[side].push(Test { tree: index as u32, column, threshold, rules_out: [high, low] });
                low | high
            }
        }
    }

    pub fn user(&self, row: &[Entry]) -> Reach {
        self.reach(0, row)
    }

    pub fn item(&self, row: &[Entry]) -> Reach {
        self.reach(1, row)
    }

    fn reach(&self, side: usize, row: &[Entry]) -> Reach {
        let (mut values, mut reach) = (vec![0.0; self.widths[side]], vec![u32::MAX; self.leaves.len()]);
        row.iter().for_each(|&(column, value)| values[column as usize] = value);
        self.tests[side].iter().for_each(|test| reach[test.tree as usize] &= test.leaves(values[test.column as usize]));
        reach
    }

    #[inline]
    pub fn score(&self, user: &Reach, item: &Reach, observation: &[Entry]) -> f64 {
        let mut tests = self.tests[2].iter().peekable();
        let mut sum = 0.0;
        for (tree, ((leaves, user), item)) in (0..).zip(self.leaves.iter().zip(user).zip(item)) {
            let mut reach = user & item;
            while let Some(test) = tests.next_if(|test| test.tree == tree) {
                reach &= test.leaves(value_in(observation, test.column));
            }
            sum += leaves[reach.trailing_zeros() as usize % 32];
        }
        self.base + f64::from(sum)
    }
}
