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

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cells::{Cell, Table, totals};
use super::dense::conjugate_gradients;
use crate::Loss;
use crate::segments::sparse::{add_row, add_scaled, dot};
use crate::segments::{Entry, Sparse};

const STEPS_A_ROUND: usize = 12;
const LAST_STEPS: usize = 40;
const MOST_HALVINGS: usize = 12;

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
            let point = system.newton_step(STEPS_A_ROUND);
            simulated_fit = system.solve(simulated_fit, &system.simulated(seed), STEPS_A_ROUND);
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

    /// Finds the posterior mode under the present variances. `table` may have more cells than it had before.
    pub fn settle(&mut self, table: &Table<'_>) {
        self.start_biases(table);
        if self.loss == Loss::Logistic {
            (0..2).for_each(|_| self.point = System::new(self, table).newton_step(STEPS_A_ROUND));
        }
        self.point = System::new(self, table).newton_step(LAST_STEPS);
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

/// The normal equations at the fitter's point.
struct System<'a> {
    fitter: &'a Fitter,
    table: &'a Table<'a>,
    /// The items that have each column.
    holders: Sparse,
    precisions: [f64; 9],
    /// Of the loss, for each item and cell.
    curvatures: Vec<Vec<f32>>,
    /// Of the matrix, and for `A`, of its Schur complement once the items' effects are eliminated.
    diagonal: Vec<f64>,
    /// For each effect, the share of its precision that comes from the data.
    certainties: Vec<f64>,
}

impl<'a> System<'a> {
    fn new(fitter: &'a Fitter, table: &'a Table<'a>) -> System<'a> {
        let (holders, precisions) = (table.items.transposed(), fitter.variances.map(f64::recip));
        let (curvatures, diagonal, certainties) = Default::default();
        let mut system = System { fitter, table, holders, precisions, curvatures, diagonal, certainties };
        let curvatures = |item| {
            let of = |(cell, score): (&Cell, f64)| {
                cell.weight * (fitter.loss.curvature(fitter.loss.mean(score)) / fitter.noise) as f32
            };
            system.scores(&fitter.point, item).map(of).collect()
        };
        system.curvatures = (0..table.cells.len()).into_par_iter().map(curvatures).collect();
        system.find_diagonal();
        system
    }

    fn find_diagonal(&mut self) {
        let Fitter { slopes, shared_end, own_start, groups, .. } = self.fitter;
        let mut diagonal: Vec<_> = groups.iter().map(|&group| self.precisions[group as usize]).collect();
        let (common, own) = diagonal.split_at_mut(*own_start);
        let add_squares = |sums: &mut [f64], factor: f32, row: &[Entry]| {
            row.iter().for_each(|&(column, value)| sums[column as usize] += f64::from(factor * value * value));
        };
        for (item, own) in own.chunks_exact_mut(*slopes).enumerate() {
            let mut of_data = vec![0.0; *slopes];
            for (cell, &curvature) in self.table.cells[item].iter().zip(&self.curvatures[item]) {
                of_data[0] += f64::from(curvature);
                add_squares(&mut of_data[1..], curvature, self.table.users.row(cell.user as usize));
                add_squares(&mut common[*shared_end..], curvature, self.table.observation(cell));
            }
            for (of_data, precision) in of_data.iter_mut().zip(own) {
                let certainty = *of_data / (*of_data + *precision);
                self.certainties.push(certainty);
                (*of_data, *precision) = (certainty * *precision, *of_data + *precision);
            }
            add_scaled(common, 1.0, &of_data);
            for &(column, value) in self.table.items.row(item) {
                add_scaled(&mut common[(column as usize + 1) * slopes..], f64::from(value * value), &of_data);
            }
        }
        self.diagonal = diagonal;
    }

    /// `sums += A z`
    fn add_shared(&self, sums: &mut [f64], point: &[f64], item: usize) {
        add_scaled(sums, 1.0, point);
        for &(column, value) in self.table.items.row(item) {
            add_scaled(sums, value.into(), &point[(column as usize + 1) * self.fitter.slopes..]);
        }
    }

    /// The transpose of that: `shared += Σ z × the item's part of own`.
    fn add_own(&self, shared: &mut [f64], own: &[f64]) {
        let slopes = self.fitter.slopes;
        let (first, others) = shared.split_at_mut(slopes);
        own.chunks_exact(slopes).for_each(|own| add_scaled(first, 1.0, own));
        others.par_chunks_exact_mut(slopes).enumerate().for_each(|(column, sums)| {
            let holders = self.holders.row(column);
            holders.iter().for_each(|&(item, value)| add_scaled(sums, value.into(), &own[item as usize * slopes..]));
        });
    }

    fn scores<'s>(&'s self, point: &'s [f64], item: usize) -> impl Iterator<Item = (&'a Cell, f64)> + 's {
        let (Fitter { slopes, shared_end, own_start, .. }, table) = (self.fitter, self.table);
        let mut own = point[own_start + item * slopes..][..*slopes].to_vec();
        self.add_shared(&mut own, point, item);
        table.cells[item].iter().map(move |cell| {
            let of_user = dot(table.users.row(cell.user as usize), &own[1..]);
            (cell, own[0] + of_user + dot(table.observation(cell), &point[*shared_end..]))
        })
    }

    /// The sum over cells of their features times a number. For an item, `pulls` makes the function that gives the
    /// number from a cell, its score at `point` and its curvature.
    fn gather<P: FnMut(&Cell, f64, f64) -> f64>(&self, point: &[f64], pulls: impl Fn(usize) -> P + Sync) -> Vec<f64> {
        let (Fitter { slopes, shared_end, own_start, .. }, table) = (self.fitter, self.table);
        let mut sums = vec![0.0; point.len()];
        let (common, own) = sums.split_at_mut(*own_start);
        let of_item = |(item, own): (usize, &mut [f64])| {
            let (mut of_observation, mut pull_of) = (vec![0.0; own_start - shared_end], pulls(item));
            for ((cell, score), &curvature) in self.scores(point, item).zip(&self.curvatures[item]) {
                let pull = pull_of(cell, score, curvature.into());
                own[0] += pull;
                add_row(&mut own[1..], pull, table.users.row(cell.user as usize));
                add_row(&mut of_observation, pull, table.observation(cell));
            }
            of_observation
        };
        let parts: Vec<_> = own.par_chunks_exact_mut(*slopes).enumerate().map(of_item).collect();
        parts.iter().for_each(|part| add_scaled(&mut common[*shared_end..], 1.0, part));
        self.add_own(&mut common[..*shared_end], own);
        sums
    }

    fn solve(&self, start: Vec<f64>, right: &[f64], steps: usize) -> Vec<f64> {
        conjugate_gradients(
            start,
            right,
            steps,
            |left| self.precondition(left),
            |point| {
                let mut image = self.gather(point, |_| |_: &Cell, score, curvature| score * curvature);
                for ((image, each), &group) in image.iter_mut().zip(point).zip(&self.fitter.groups) {
                    *image += each * self.precisions[group as usize];
                }
                image
            },
        )
    }

    /// Block elimination, as if user columns were independent. A plain diagonal would take hundreds of steps to settle
    /// what a busy item owes to its features and what to itself.
    fn precondition(&self, left: &[f64]) -> Vec<f64> {
        let Fitter { slopes, shared_end, own_start, .. } = *self.fitter;
        let mut solved = left.to_vec();
        let (common, own) = solved.split_at_mut(own_start);
        own.iter_mut().zip(&self.certainties).for_each(|(own, certainty)| *own *= -certainty);
        self.add_own(&mut common[..shared_end], own);
        common.iter_mut().zip(&self.diagonal).for_each(|(each, diagonal)| *each /= diagonal);
        own.par_chunks_exact_mut(slopes).enumerate().for_each(|(item, own)| {
            own.fill(0.0);
            self.add_shared(own, common, item);
            for (at, own) in (own_start + item * slopes..).zip(own) {
                *own = left[at] / self.diagonal[at] - self.certainties[at - own_start] * *own;
            }
        });
        solved
    }

    fn newton_step(&self, steps: usize) -> Vec<f64> {
        let Fitter { loss, noise, point: start, .. } = self.fitter;
        let working = |cell: &Cell, score: f64, curvature: f64| {
            curvature * score + f64::from(cell.weight) * (f64::from(cell.target) - loss.mean(score)) / noise
        };
        let mut point = self.solve(start.clone(), &self.gather(start, |_| working), steps);
        if *loss == Loss::Logistic {
            let cost = |point: &[f64]| self.loss(point) + self.fitter.sizes(point).iter().sum::<f64>() / 2.0;
            let before = cost(start);
            for _ in 0..MOST_HALVINGS {
                if cost(&point) <= before {
                    break;
                }
                point.iter_mut().zip(start).for_each(|(to, from)| *to = to.midpoint(*from));
            }
        }
        point
    }

    fn loss(&self, point: &[f64]) -> f64 {
        let of_cell =
            |(cell, score): (&Cell, f64)| f64::from(cell.weight) * self.fitter.loss.of(score, cell.target.into());
        let items = (0..self.table.cells.len()).into_par_iter();
        let losses: Vec<f64> = items.map(|item| self.scores(point, item).map(of_cell).sum()).collect();
        losses.iter().sum::<f64>() / self.fitter.noise
    }

    /// The right-hand side for coefficients drawn from the prior, and noisy targets drawn from those.
    fn simulated(&self, seed: u64) -> Vec<f64> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let spreads = self.fitter.variances.map(f64::sqrt);
        let draw = |&group: &Group| spreads[group as usize] * random.sample::<f64, _>(StandardNormal);
        let mut truth: Vec<_> = self.fitter.groups.iter().map(draw).collect();
        truth[0] = 0.0;
        let seed: u64 = random.random();
        self.gather(&truth, |item| {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(seed ^ item as u64);
            move |_: &Cell, score: f64, curvature: f64| {
                curvature * score + curvature.sqrt() * random.sample::<f64, _>(StandardNormal)
            }
        })
    }
}
