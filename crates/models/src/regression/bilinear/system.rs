//! The normal equations of a bilinear fit, solved by conjugate gradients without being formed.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::{Fitter, Group};
use crate::Loss;
use crate::regression::dense::{Effort, conjugate_gradients};
use crate::regression::{Cell, Table};
use crate::sparse::{Entry, Sparse, add_row, add_scaled, dot};

const MOST_HALVINGS: usize = 12;

/// At the fitter's point.
pub(super) struct System<'a> {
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
    pub fn new(fitter: &'a Fitter, table: &'a Table<'a>) -> System<'a> {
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
        table.cells[item].iter().map(
            #[inline(always)]
            move |cell| {
                let of_user = dot(table.users.row(cell.user as usize), &own[1..]);
                (cell, own[0] + of_user + dot(table.observation(cell), &point[*shared_end..]))
            },
        )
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

    pub fn solve(&self, start: Vec<f64>, right: &[f64], effort: Effort) -> Vec<f64> {
        conjugate_gradients(
            start,
            right,
            effort,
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

    pub fn newton_step(&self, effort: Effort) -> Vec<f64> {
        let Fitter { loss, noise, point: start, .. } = self.fitter;
        let working = |cell: &Cell, score: f64, curvature: f64| {
            curvature * score + f64::from(cell.weight) * (f64::from(cell.target) - loss.mean(score)) / noise
        };
        let mut point = self.solve(start.clone(), &self.gather(start, |_| working), effort);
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

    pub fn loss(&self, point: &[f64]) -> f64 {
        let of_cell =
            |(cell, score): (&Cell, f64)| f64::from(cell.weight) * self.fitter.loss.of(score, cell.target.into());
        let items = (0..self.table.cells.len()).into_par_iter();
        let losses: Vec<f64> = items.map(|item| self.scores(point, item).map(of_cell).sum()).collect();
        losses.iter().sum::<f64>() / self.fitter.noise
    }

    /// The right-hand side for coefficients drawn from the prior, and noisy targets drawn from those.
    pub fn simulated(&self, seed: u64) -> Vec<f64> {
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
