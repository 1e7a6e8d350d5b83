//! A decision tree whose leaves differ in which items they click.
//!
//! A leaf's worth is the Gamma-Poisson marginal likelihood of its clicks, summed over items. So a split can pay even
//! when both sides click equally often, and one that only fits noise loses.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Responses;
use crate::sparse::{Entry, Sparse};
use crate::{Gamma, Tally};

/// About how many thresholds are tried in a column, on each side of zero.
const THRESHOLDS: usize = 32;

/// The splits in the order in which they were made. All rows start in leaf 0, and split `i` makes leaf `i + 1`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    pub splits: Vec<Split>,
}

/// The rows of `leaf` whose value in `column` is above `threshold` move to a new leaf.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    pub leaf: usize,
    pub column: u32,
    pub threshold: f32,
}

impl Split {
    fn moves(&self, row: &[Entry]) -> bool {
        row.binary_search_by_key(&self.column, |entry| entry.0).map_or(0.0, |at| row[at].1) > self.threshold
    }
}

impl Tree {
    /// Makes the best split of any leaf, until there are `leaves` or the clicks support no other.
    pub fn fit(users: &Sparse, responses: &Responses, leaves: usize) -> Tree {
        let search = Search { users, responses, priors: responses.priors() };
        let mut members = vec![(0..users.height()).filter(|&user| !responses.of(user).is_empty()).collect::<Vec<_>>()];
        let mut offers: Vec<_> = search.best_split(0, &members[0]).into_iter().collect();
        let mut tree = Tree::default();
        while members.len() < leaves {
            offers.sort_by(|one, other| one.0.total_cmp(&other.0));
            let Some((_, split)) = offers.pop() else { break };
            let moved = members[split.leaf].extract_if(.., |user| split.moves(users.row(*user))).collect();
            members.push(moved);
            tree.splits.push(split);
            if members.len() < leaves {
                let changed = [split.leaf, members.len() - 1];
                offers.extend(changed.into_iter().filter_map(|leaf| search.best_split(leaf, &members[leaf])));
            }
        }
        tree
    }

    /// The tree as it was when it had no more than `leaves`.
    pub fn pruned(&self, leaves: usize) -> Tree {
        Tree { splits: self.splits.iter().take(leaves.saturating_sub(1)).copied().collect() }
    }

    pub fn place(&self, row: &[Entry]) -> usize {
        let step =
            |leaf, (split, new): (&Split, usize)| if split.leaf == leaf && split.moves(row) { new } else { leaf };
        self.splits.iter().zip(1..).fold(0, step)
    }

    /// The splits that lead to `leaf`, from the root, each with whether the leaf is above its threshold.
    pub fn path(&self, mut leaf: usize) -> Vec<(Split, bool)> {
        let mut path = Vec::new();
        for (index, split) in self.splits.iter().enumerate().rev() {
            if index + 1 == leaf || split.leaf == leaf {
                path.push((*split, index + 1 == leaf));
                leaf = split.leaf;
            }
        }
        path.reverse();
        path
    }
}

struct Search<'a> {
    users: &'a Sparse,
    responses: &'a Responses,
    priors: Vec<Gamma>,
}

impl Search<'_> {
    /// The split that gains most, if that outweighs having picked it from so many.
    fn best_split(&self, leaf: usize, members: &[usize]) -> Option<(f64, Split)> {
        let mut whole = vec![Tally::default(); self.priors.len()];
        let mut columns = vec![Vec::new(); self.users.width()];
        for &user in members {
            self.responses.of(user).iter().for_each(|response| whole[response.item as usize] += response.tally());
            for &(column, value) in self.users.row(user) {
                columns[column as usize].push((value, user as u32));
            }
        }
        let of_column = |(column, mut holders): (usize, Vec<(f32, u32)>)| {
            holders.sort_by(|one, other| other.0.total_cmp(&one.0));
            let mut negative = holders.split_off(holders.partition_point(|holder| holder.0 > 0.0));
            negative.retain(|holder| holder.0 < 0.0);
            negative.reverse();
            let cuts = [holders, negative].into_iter().flat_map(|side| self.cuts(&side, members.len(), &whole));
            cuts.map(|(gain, threshold)| (gain, Split { leaf, column: column as u32, threshold })).collect::<Vec<_>>()
        };
        let offers: Vec<_> = columns.into_par_iter().enumerate().flat_map_iter(of_column).collect();
        let price = (offers.len() as f64).ln();
        offers.into_iter().max_by(|one, other| one.0.total_cmp(&other.0)).filter(|(gain, _)| *gain > price)
    }

    /// The gain and threshold of cuts among `holders`, who are on one side of zero and in order from the farthest.
    fn cuts(&self, holders: &[(f32, u32)], members: usize, whole: &[Tally]) -> Vec<(f64, f32)> {
        let mut part = vec![Tally::default(); if holders.is_empty() { 0 } else { whole.len() }];
        let (mut cuts, mut taken, mut last_cut) = (Vec::new(), 0, 0);
        for run in holders.chunk_by(|one, other| one.0 == other.0) {
            for response in run.iter().flat_map(|holder| self.responses.of(holder.1 as usize)) {
                part[response.item as usize] += response.tally();
            }
            taken += run.len();
            if taken < members && (taken == holders.len() || taken - last_cut >= holders.len() / THRESHOLDS) {
                let next = holders.get(taken).map_or(0.0, |holder| holder.0);
                cuts.push((gain(&self.priors, &part, whole), run[0].0.midpoint(next)));
                last_cut = taken;
            }
        }
        cuts
    }
}

/// The log of the Bayes factor for `part` and the rest of `whole` having rates of their own.
pub(super) fn gain(priors: &[Gamma], part: &[Tally], whole: &[Tally]) -> f64 {
    let of_item = |((prior, &part), &whole): ((&Gamma, &Tally), &Tally)| {
        prior.log_likelihood(part) + prior.log_likelihood(whole + part * -1.0) - prior.log_likelihood(whole)
    };
    priors.iter().zip(part).zip(whole).filter(|((_, part), _)| part.exposure > 0.0).map(of_item).sum()
}
