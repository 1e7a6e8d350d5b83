//! Hierarchical clustering by Ward's rule, in time that is linear in the rows.
//!
//! Merging single rows would take the square of their number. So k-means first gathers them into small clusters, and
//! the merging starts from those.

use rand::Rng;

use super::Nearest;
use super::kmeans::{self, Cluster};
use crate::sparse::Sparse;

const LEAST_LEAVES: usize = 96;
const LEAVES_A_GROUP: usize = 3;

/// Small clusters, and the group of each. With the same random numbers, the groups for counts up to 32 are nested.
pub fn fit(rows: &Sparse, count: usize, rng: &mut impl Rng) -> (Nearest, Vec<usize>) {
    let leaves = kmeans::rough(rows, LEAST_LEAVES.max(LEAVES_A_GROUP * count), rng);
    (Nearest::new(&kmeans::centres(&leaves)), merge(leaves, count).1)
}

/// Joins the two clusters whose union adds least to the sum of squares, until `count` are left. Returns those, and
/// which of them each of the given clusters is now in.
pub(super) fn merge(mut clusters: Vec<Cluster>, count: usize) -> (Vec<Cluster>, Vec<usize>) {
    let mut groups: Vec<usize> = (0..clusters.len()).collect();
    let centres = kmeans::centres(&clusters);
    let cost = |one: usize, other: usize| {
        let distance: f64 = centres[one].iter().zip(&centres[other]).map(|(a, b)| (a - b).powi(2)).sum();
        distance / (clusters[one].size.recip() + clusters[other].size.recip())
    };
    // A triangle: `costs[later][earlier]`.
    let mut costs: Vec<Vec<f64>> = groups.iter().map(|&one| (0..one).map(|other| cost(one, other)).collect()).collect();
    let mut left = groups.clone();
    while left.len() > count {
        let pairs = left.iter().enumerate().flat_map(|(at, &gone)| left[..at].iter().map(move |&kept| (gone, kept)));
        let Some((gone, kept)) = pairs.min_by(|a, b| costs[a.0][a.1].total_cmp(&costs[b.0][b.1])) else { break };
        left.retain(|&cluster| cluster != gone);
        // The update of Lance and Williams.
        for &other in left.iter().filter(|&&other| other != kept) {
            let [to_gone, to_kept] = [gone, kept].map(|one| costs[one.max(other)][one.min(other)]);
            let [a, b, c] = [gone, kept, other].map(|one| clusters[one].size);
            costs[kept.max(other)][kept.min(other)] =
                ((a + c) * to_gone + (b + c) * to_kept - c * costs[gone][kept]) / (a + b + c);
        }
        let (earlier, later) = clusters.split_at_mut(gone);
        earlier[kept].absorb(&later[0]);
        groups.iter_mut().filter(|group| **group == gone).for_each(|group| *group = kept);
    }
    let groups = groups.iter().map(|group| left.partition_point(|cluster| cluster < group)).collect();
    (left.iter().map(|&cluster| clusters[cluster].clone()).collect(), groups)
}
