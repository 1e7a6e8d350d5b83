//! k-means on sparse rows: the centres that leave the least sum of squared distances.
//!
//! Lloyd's steps cannot part two groups that share a centre, and on sparse rows most starts have such a pair. So each
//! start takes too many centres by k-means++, on a sample, and merges them by Ward's rule. Only the best start meets
//! all the rows.

use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::seq::index;
use rand::{Rng, RngExt};
use rayon::prelude::*;

use super::Nearest;
use super::hierarchy::merge;
use crate::sparse::{Sparse, add_row, add_scaled, dot, inner, squared_length};

const STARTS: usize = 3;
/// How many centres a start takes for each one that is wanted.
const SURPLUS: usize = 3;
const SAMPLE_ROWS: usize = 24_000;
const MOST_STEPS: usize = 100;
/// Steps end when one takes less than this share off the objective. A start needs only to be roughly right.
const TOLERANCE: f64 = 1e-5;
const START_TOLERANCE: f64 = 2e-4;

/// Some rows, as their count and their sum.
#[derive(Clone, Debug)]
pub(super) struct Cluster {
    pub size: f64,
    pub sum: Vec<f64>,
}

impl Cluster {
    pub fn centre(&self) -> Vec<f64> {
        self.sum.iter().map(|sum| sum / self.size).collect()
    }

    pub fn absorb(&mut self, other: &Cluster) {
        self.size += other.size;
        add_scaled(&mut self.sum, 1.0, &other.sum);
    }
}

/// Up to `count` centres: fewer if there are not that many different rows. There must be a row.
pub fn fit(rows: &Sparse, count: usize, rng: &mut impl Rng) -> Vec<Vec<f64>> {
    let sample = sample(rows, rng);
    let start = |_| {
        let fine = settle(&sample, spread(&sample, SURPLUS * count, rng), START_TOLERANCE);
        settle(&sample, centres(&merge(fine, count).0), START_TOLERANCE)
    };
    let starts = (0..STARTS).map(start).map(|clusters| (explained(&clusters), clusters));
    let (_, best) = starts.max_by(|one, other| one.0.total_cmp(&other.0)).expect("there is a start");
    centres(&settle(rows, centres(&best), TOLERANCE))
}

/// Up to `count` clusters from one start, for when they are to be merged anyway.
pub(super) fn rough(rows: &Sparse, count: usize, rng: &mut impl Rng) -> Vec<Cluster> {
    let sample = sample(rows, rng);
    let start = settle(&sample, spread(&sample, count, rng), START_TOLERANCE);
    settle(rows, centres(&start), START_TOLERANCE)
}

pub(super) fn centres(clusters: &[Cluster]) -> Vec<Vec<f64>> {
    clusters.iter().map(Cluster::centre).collect()
}

fn sample(rows: &Sparse, rng: &mut impl Rng) -> Sparse {
    let mut picked = index::sample(rng, rows.height(), SAMPLE_ROWS.min(rows.height())).into_vec();
    picked.sort_unstable();
    Sparse::from_rows(rows.width(), picked.into_iter().map(|index| rows.row(index).iter().copied()))
}

/// k-means++: rows drawn in proportion to their squared distance from the nearest drawn before.
fn spread(rows: &Sparse, count: usize, rng: &mut impl Rng) -> Vec<Vec<f64>> {
    let lengths: Vec<f64> = rows.rows().map(squared_length).collect();
    let mut distances = vec![f64::INFINITY; rows.height()];
    let mut centres = Vec::new();
    let mut next = rng.random_range(0..rows.height());
    while centres.len() < count {
        let mut centre = vec![0.0; rows.width()];
        add_row(&mut centre, 1.0, rows.row(next));
        rows.par_rows().zip(&lengths).zip(&mut distances).for_each(|((row, length), distance)| {
            *distance = distance.min(length + lengths[next] - 2.0 * dot(row, &centre)).max(0.0);
        });
        centres.push(centre);
        // With no weight left, every row is a centre already.
        let Ok(chances) = WeightedIndex::new(&distances) else { break };
        next = chances.sample(rng);
    }
    centres
}

/// Lloyd's steps. Only the rows that move touch the sums. Clusters that end up empty are left out.
fn settle(rows: &Sparse, mut centres: Vec<Vec<f64>>, tolerance: f64) -> Vec<Cluster> {
    const NOWHERE: u32 = u32::MAX;
    let total: f64 = rows.rows().map(squared_length).sum();
    let mut clusters = vec![Cluster { size: 0.0, sum: vec![0.0; rows.width()] }; centres.len()];
    let (mut homes, mut places) = (vec![NOWHERE; rows.height()], Vec::new());
    let mut objective = f64::INFINITY;
    for _ in 0..MOST_STEPS {
        let nearest = Nearest::new(&centres);
        rows.par_rows().map(|row| nearest.place(row) as u32).collect_into_vec(&mut places);
        for (index, (&home, &place)) in homes.iter().zip(&places).enumerate().filter(|(_, (from, to))| from != to) {
            for (cluster, sign) in [(home, -1.0), (place, 1.0)] {
                if let Some(cluster) = clusters.get_mut(cluster as usize) {
                    cluster.size += sign;
                    add_row(&mut cluster.sum, sign, rows.row(index));
                }
            }
        }
        std::mem::swap(&mut homes, &mut places);
        for (centre, cluster) in centres.iter_mut().zip(&clusters).filter(|(_, cluster)| cluster.size > 0.0) {
            *centre = cluster.centre();
        }
        let before = std::mem::replace(&mut objective, total - explained(&clusters));
        if before - objective <= tolerance * objective.abs() {
            break;
        }
    }
    clusters.retain(|cluster| cluster.size > 0.0);
    clusters
}

/// What the centres take off the rows' sum of squares.
fn explained(clusters: &[Cluster]) -> f64 {
    clusters.iter().filter(|each| each.size > 0.0).map(|each| inner(&each.sum, &each.sum) / each.size).sum()
}
