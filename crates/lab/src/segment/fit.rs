//! Runs a method, and chooses how many segments it should make.

use std::cmp::Reverse;

use masthead_engine::segmentation::{Cells, Rule};
use masthead_models::segments::tensor::Tastes;
use masthead_models::segments::{Nearest, Responses, Tree, held_out, hierarchy, kmeans};
use masthead_models::sparse::Sparse;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use serde::Serialize;

use super::Method;
use super::observed::Observed;

const COUNTS_TRIED: [usize; 17] = [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 25, 32, 40, 50, 64];
const HELD_OUT_SHARE: f64 = 0.25;

pub(super) struct Inputs<'a> {
    pub method: Method,
    pub seed: u64,
    pub users: &'a Sparse,
    /// Present if the settings need it.
    pub observed: Option<&'a Observed>,
}

/// Segments are numbered from the largest, and none is empty.
pub(super) struct Fitted {
    pub rule: Rule,
    pub assignments: Vec<u16>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Trial {
    pub segments: usize,
    /// In the log-likelihood of the held-out clicks, over that of one segment.
    pub gain: f64,
}

/// The part of a method's work that every count shares.
enum Prepared {
    Kmeans,
    Hierarchical,
    Tensor(Tastes),
    Tree(Tree),
}

impl Inputs<'_> {
    pub fn fit(&self, count: usize) -> Fitted {
        self.finish(&self.prepare(self.observed.map(|observed| &observed.responses), count), count)
    }

    /// Fits without the clicks of some users, and takes the fewest segments that predict those as well as any.
    pub fn choose_count(&self, progress: &dyn Fn(u64, u64)) -> (usize, Vec<Trial>) {
        let responses = &self.observed.expect("the settings were checked").responses;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(!self.seed);
        let is_held: Vec<bool> = (0..self.users.height()).map(|_| rng.random_bool(HELD_OUT_SHARE)).collect();
        let [training, held] = [false, true].map(|side| responses.of_users(|user| is_held[user] == side));
        let prepared = self.prepare(Some(&training), COUNTS_TRIED[COUNTS_TRIED.len() - 1]);
        let mut scores = Vec::new();
        for count in COUNTS_TRIED {
            let Fitted { assignments, .. } = self.finish(&prepared, count);
            scores.push(held_out::scores(&assignments, &training, &held));
            progress(scores.len() as u64, COUNTS_TRIED.len() as u64);
        }
        let sum = |scores: &[f64]| scores.iter().sum::<f64>();
        let trial = |(segments, own): (usize, &Vec<f64>)| Trial { segments, gain: sum(own) - sum(&scores[0]) };
        (COUNTS_TRIED[held_out::simplest_good(&scores)], COUNTS_TRIED.into_iter().zip(&scores).map(trial).collect())
    }

    fn prepare(&self, responses: Option<&Responses>, most: usize) -> Prepared {
        let items = self.observed.and_then(|observed| observed.items.as_ref());
        match (self.method, responses, items) {
            (Method::Kmeans, ..) => Prepared::Kmeans,
            (Method::Hierarchical, ..) => Prepared::Hierarchical,
            (Method::Tree, Some(responses), _) => Prepared::Tree(Tree::fit(self.users, responses, most)),
            (Method::Tensor, Some(responses), Some(items)) => {
                Prepared::Tensor(Tastes::fit(self.users, items, responses))
            }
            (Method::Tree | Method::Tensor, ..) => unreachable!("the settings were checked"),
        }
    }

    fn finish(&self, prepared: &Prepared, count: usize) -> Fitted {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let mut rule = match prepared {
            Prepared::Kmeans => Rule::new(Cells::Nearest(Nearest::new(&kmeans::fit(self.users, count, rng)))),
            Prepared::Tensor(tastes) => Rule::new(Cells::Nearest(tastes.cluster(count, rng))),
            Prepared::Tree(tree) => Rule::new(Cells::Tree(tree.pruned(count))),
            Prepared::Hierarchical => {
                let (leaves, groups) = hierarchy::fit(self.users, count, rng);
                Rule { cells: Cells::Nearest(leaves), segments: groups.into_iter().map(|group| group as u16).collect() }
            }
        };
        let mut assignments: Vec<u16> = self.users.par_rows().map(|row| rule.segment_of(row)).collect();

        let mut sizes = vec![0_usize; count];
        assignments.iter().for_each(|&segment| sizes[usize::from(segment)] += 1);
        let mut by_size: Vec<usize> = (0..count).filter(|&segment| sizes[segment] > 0).collect();
        by_size.sort_by_key(|&segment| Reverse(sizes[segment]));
        // A cell that no user is in goes to the largest segment.
        let mut numbers = vec![0; count];
        by_size.into_iter().zip(0..).for_each(|(segment, number)| numbers[segment] = number);
        rule.segments.iter_mut().chain(&mut assignments).for_each(|segment| *segment = numbers[usize::from(*segment)]);
        Fitted { rule, assignments }
    }
}
