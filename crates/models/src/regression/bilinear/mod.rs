//! Regression on the features of users and items, and on every product of one with another.
//!
//! With `w` and `z` the features of a user and an item, each after a leading 1, and `x` those of an observation:
//!
//! ```text
//! score = x·b + w·(A z + effects of the item)
//! ```
//!
//! Every coefficient has a Gaussian prior, so under squared loss this is one joint ridge regression, that of hybrid
//! LinUCB (Li et al., 2010). The items' own effects take up what their features do not explain, which keeps `A` true for
//! new items. Products are never formed: a pass costs the users' entries once for each cell, and `A z` once an item.

mod system;

use serde::{Deserialize, Serialize};

use self::system::System;
use super::cells::{Table, totals};
use super::dense::Effort;
use crate::Loss;
use crate::sparse::{Entry, dot};

/// Each round starts from the last one's answer, so none needs to be exact.
const ROUGH: Effort = Effort { most_steps: 6, tolerance: 1e-2 };
const CLOSE: Effort = Effort { most_steps: 20, tolerance: 1e-3 };

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bilinear {
    /// `A`: for the leading 1 and then each item column, an intercept and a slope for each user column.
    shared: Vec<f32>,
    slopes: usize,
    of_observation: Vec<f64>,
}

impl Bilinear {
    /// `A z`: the item's intercept, and then its slope for each user column.
    pub fn item(&self, row: &[Entry]) -> Vec<f32> {
        let of = |column: usize| &self.shared[column * self.slopes..][..self.slopes];
        let mut sums = of(0).to_vec();
        for &(column, value) in row {
            sums.iter_mut().zip(of(column as usize + 1)).for_each(|(sum, slope)| *sum += value * slope);
        }
        sums
    }

    /// `item` is from [`Bilinear::item`].
    #[inline]
    pub fn score(&self, user: &[Entry], item: &[f32], observation: &[Entry]) -> f64 {
        let slopes: f32 = user.iter().map(|&(column, value)| value * item[column as usize + 1]).sum();
        f64::from(item[0] + slopes) + dot(observation, &self.of_observation)
    }
}

/// Coefficients that share a prior variance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Intercept,
    User,
    Item,
    UserByItem,
    Word,
    UserByWord,
    Observation,
    OwnBias,
    OwnSlope,
}

/// Where each group's variance starts, for scores whose own variance is about 1.
const FIRST_VARIANCES: [f64; 9] = [1e4, 0.05, 0.05, 0.01, 0.02, 0.005, 0.05, 0.2, 0.01];

/// A fit in progress. Its point is `A`, `b`, and then each item's effects.
#[derive(Clone, Debug)]
pub struct Fitter {
    loss: Loss,
    pub variances: [f64; 9],
    /// Of a target with a weight of 1. It is 1 under logistic loss.
    pub noise: f64,
    point: Vec<f64>,
    groups: Vec<Group>,
    /// The user columns and 1.
    slopes: usize,
    shared_end: usize,
    own_start: usize,
}

impl Fitter {
    /// The item columns from `first_word` on are words. `scale` is roughly the variance of scores, and `noise` that of
    /// targets.
    pub fn new(table: &Table<'_>, loss: Loss, first_word: usize, scale: f64, noise: f64) -> Fitter {
        let slopes = table.users.width() + 1;
        let row = |first, others| std::iter::once(first).chain(std::iter::repeat_n(others, slopes - 1));
        let mut groups: Vec<_> = row(Group::Intercept, Group::User).collect();
        for is_word in (0..table.items.width()).map(|column| column >= first_word) {
            groups.extend(if is_word {
                row(Group::Word, Group::UserByWord)
            } else {
                row(Group::Item, Group::UserByItem)
            });
        }
        let shared_end = groups.len();
        groups.extend(std::iter::repeat_n(Group::Observation, table.observations.width()));
        let own_start = groups.len();
        groups.extend(table.cells.iter().flat_map(|_| row(Group::OwnBias, Group::OwnSlope)));

        let mut point = vec![0.0; groups.len()];
        point[0] = loss.score(table.mean());
        let mut variances = FIRST_VARIANCES.map(|variance| variance * scale);
        variances[Group::Intercept as usize] *= 1.0 + point[0].powi(2) / scale;
        let noise = if loss == Loss::Logistic { 1.0 } else { noise };
        Fitter { loss, variances, noise, point, groups, slopes, shared_end, own_start }
    }

    /// Moves the variances toward those of greatest marginal likelihood, by MacKay's update. That needs each group's
    /// effective number of parameters, which is the size of its fit to targets simulated from the prior.
    pub fn learn_variances(&mut self, table: &Table<'_>, rounds: usize, seed: u64) {
        let mut simulated_fit = vec![0.0; self.point.len()];
        self.start_biases(table);
        for _ in 0..rounds {
            let system = System::new(self, table);
            let point = system.newton_step(ROUGH);
            simulated_fit = system.solve(simulated_fit, &system.simulated(seed), ROUGH);
            let (real, simulated) = (self.sizes(&point), self.sizes(&simulated_fit));
            if self.loss == Loss::Squared {
                let cells: usize = table.cells.iter().map(|cells| cells.len()).sum();
                let unseen = 1.0 + simulated[1..].iter().sum::<f64>();
                self.noise *= (2.0 * system.loss(&point) + unseen) / (1 + cells) as f64;
            }
            self.point = point;
            for group in 1..self.variances.len() {
                // The ones keep a group of which the data say little from wandering.
                self.variances[group] *= ((1.0 + real[group]) / (1.0 + simulated[group])).clamp(0.1, 10.0);
            }
        }
    }

    /// Comes close to the posterior mode under the present variances. `table` may have more cells than it had before.
    pub fn settle(&mut self, table: &Table<'_>) {
        self.start_biases(table);
        if self.loss == Loss::Logistic {
            self.point = System::new(self, table).newton_step(ROUGH);
        }
        self.point = System::new(self, table).newton_step(CLOSE);
    }

    pub fn loss(&self) -> Loss {
        self.loss
    }

    pub fn model(&self) -> Bilinear {
        let shared = self.point[..self.shared_end].iter().map(|&each| each as f32).collect();
        Bilinear { shared, slopes: self.slopes, of_observation: self.point[self.shared_end..self.own_start].to_vec() }
    }

    /// For each item, its own bias and then its own slopes.
    pub fn effects(&self) -> impl Iterator<Item = &[f64]> + Clone {
        self.point[self.own_start..].chunks_exact(self.slopes)
    }

    /// Newton's method would overshoot an item with many times the usual click rate.
    fn start_biases(&mut self, table: &Table<'_>) {
        let mean = table.mean();
        for (own, cells) in self.point[self.own_start..].chunks_exact_mut(self.slopes).zip(&table.cells) {
            if self.loss == Loss::Logistic && own[0] == 0.0 {
                let (clicks, exposure) = totals(*cells);
                own[0] = ((clicks + 5.0) / (exposure * mean + 5.0)).ln();
            }
        }
    }

    /// Each group's sum of squares, in units of its variance.
    fn sizes(&self, point: &[f64]) -> [f64; 9] {
        let mut sizes = [0.0; 9];
        point.iter().zip(&self.groups).for_each(|(each, &group)| sizes[group as usize] += each * each);
        std::array::from_fn(|group| sizes[group] / self.variances[group])
    }
}
