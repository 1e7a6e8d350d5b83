//! Reduced-rank regression (Agarwal, Chen and Elango, 2010): finds `B` by EM in
//!
//! ```text
//! score = offset + bias of the item + (w − mean w)·B θ,    θ ~ N(0, I) for each item
//! ```
//!
//! The E-step is a Newton step toward each item's posterior mode, with Laplace's covariance. The M-step is a few steps
//! of conjugate gradients. Each column of `B` has a prior variance of its own, so those that are not needed fade.

use rayon::prelude::*;

use super::bilinear::{Fitter, Group};
use super::cells::{Cell, Table};
use super::dense::{Cholesky, Effort, conjugate_gradients, divided, principal_components};
use super::moments::{column_means, spreads};
use super::{Basis, Bilinear};
use crate::Loss;
use crate::sparse::{add_scaled, inner};

const EFFORT: Effort = Effort { most_steps: 4, tolerance: 1e-2 };
/// Users are summed in runs of this many, whatever the number of threads.
const RUN: usize = 8_192;
/// No Newton step moves a coordinate further than this under logistic loss, whose curvature changes fast.
const LONGEST_STEP: f64 = 1.0;

/// An item's bias and θ, and the quadratic that stands in for the loss of its cells.
struct Posterior {
    offsets: Vec<f32>,
    mean: Vec<f64>,
    /// `E[(bias, θ) (bias, θ)']`
    moments: Vec<f32>,
    /// For each cell, its curvature, and that times its working response.
    working: Vec<(f32, f32)>,
}

impl Basis {
    /// Keeps the shared coefficients that `fitter` found on `table` as the offset. Without a basis to `start` from, it
    /// starts from the fitter's slopes.
    pub fn reduced_rank(table: &Table<'_>, fitter: &Fitter, rank: usize, sweeps: usize, start: Option<Basis>) -> Basis {
        let (shares, slope_variance) = (table.user_shares(), fitter.variances[Group::OwnSlope as usize]);
        let means = column_means(table.users, &shares);
        let of_slopes =
            || Basis::of_slopes(table, fitter, rank).loadings.iter().map(|each| each * slope_variance.sqrt()).collect();
        let mut basis = Basis::centred(start.map_or_else(of_slopes, |basis| basis.loadings), rank, &means);
        let mut cells_of_users = vec![Vec::new(); table.users.height()];
        for (item, cells) in (0..).zip(&table.cells) {
            (0..).zip(*cells).for_each(|(at, cell)| cells_of_users[cell.user as usize].push((item, at)));
        }
        let em = Em { table, fitter, rank, cells_of_users, variances: spreads(table.users, &shares, &means), means };
        let (offset, mut precisions) = (fitter.model(), vec![rank as f64 / slope_variance; rank]);
        let start = |(item, own): (usize, &[f64])| em.start(&offset, item, own[0] + inner(&own[1..], &em.means));
        let mut items: Vec<_> = fitter.effects().enumerate().map(start).collect();
        for _ in 0..sweeps {
            let users = em.projections(&basis);
            items.par_iter_mut().zip(&table.cells).for_each(|(item, cells)| em.expect(item, cells, &users));
            basis = em.maximise(basis, &items, &mut precisions);
        }
        em.ordered(&basis, &shares)
    }
}

struct Em<'a> {
    table: &'a Table<'a>,
    fitter: &'a Fitter,
    rank: usize,
    /// Each is an item, and a place among its cells.
    cells_of_users: Vec<Vec<(u32, u32)>>,
    /// Of the user columns.
    means: Vec<f64>,
    variances: Vec<f64>,
}

impl Em<'_> {
    fn start(&self, offset: &Bilinear, item: usize, bias: f64) -> Posterior {
        let (table, shared) = (self.table, offset.item(self.table.items.row(item)));
        let of =
            |cell: &Cell| offset.score(table.users.row(cell.user as usize), &shared, table.observation(cell)) as f32;
        let mean = std::iter::once(bias).chain(std::iter::repeat_n(0.0, self.rank)).collect();
        Posterior {
            offsets: table.cells[item].iter().map(of).collect(),
            mean,
            moments: Vec::new(),
            working: Vec::new(),
        }
    }

    /// For each user, 1 and then their projection.
    fn projections(&self, basis: &Basis) -> Vec<f64> {
        let mut all = vec![0.0; self.table.users.height() * (self.rank + 1)];
        all.par_chunks_exact_mut(self.rank + 1).zip(self.table.users.par_rows()).for_each(|(own, row)| {
            own[0] = 1.0;
            basis.project_into(row, &mut own[1..]);
        });
        all
    }

    fn expect(&self, item: &mut Posterior, cells: &[Cell], users: &[f64]) {
        let (size, loss, noise) = (self.rank + 1, self.fitter.loss(), self.fitter.noise);
        let (mut precision, mut right) = (vec![0.0; size * size], vec![0.0; size]);
        precision.iter_mut().step_by(size + 1).for_each(|each| *each = 1.0);
        precision[0] = self.fitter.variances[Group::OwnBias as usize].recip();
        item.working.clear();
        for (cell, &offset) in cells.iter().zip(&item.offsets) {
            let user = &users[cell.user as usize * size..][..size];
            let (own, weight) = (inner(user, &item.mean), f64::from(cell.weight) / noise);
            let mean = loss.mean(f64::from(offset) + own);
            let curvature = weight * loss.curvature(mean);
            let pull = curvature * own + weight * (f64::from(cell.target) - mean);
            item.working.push((curvature as f32, pull as f32));
            add_scaled(&mut right, pull, user);
            precision.chunks_exact_mut(size).zip(user).for_each(|(row, each)| add_scaled(row, curvature * each, user));
        }
        let precision = Cholesky::new(size, precision);
        let mut step = precision.solve(right);
        add_scaled(&mut step, -1.0, &item.mean);
        let longest = step.iter().fold(LONGEST_STEP, |longest, each| longest.max(each.abs()));
        add_scaled(&mut item.mean, if loss == Loss::Logistic { LONGEST_STEP / longest } else { 1.0 }, &step);
        let moments = |at: usize| {
            let mut row = precision.solve((0..size).map(|other| f64::from(other == at)).collect());
            add_scaled(&mut row, item.mean[at], &item.mean);
            row
        };
        item.moments = (0..size).flat_map(moments).map(|each| each as f32).collect();
    }

    fn maximise(&self, basis: Basis, items: &[Posterior], precisions: &mut [f64]) -> Basis {
        let (rank, size) = (self.rank, self.rank + 1);
        // A user's cells are summed once, so that the steps below cost nothing for each cell.
        let mut sums = vec![0.0; self.cells_of_users.len() * size * size];
        sums.par_chunks_exact_mut(size * size).zip(&self.cells_of_users).for_each(|(sums, cells)| {
            for &(item, at) in cells {
                let item = &items[item as usize];
                let (curvature, pull) = item.working[at as usize];
                sums.iter_mut().zip(&item.moments).for_each(|(sum, moment)| *sum += curvature * moment);
                // The first row then has the part that the bias explains, less the working response.
                sums.iter_mut().zip(&item.mean).for_each(|(sum, mean)| *sum -= pull * *mean as f32);
            }
        });
        let rows_of =
            |user: usize| sums[user * size * size..].chunks_exact(size).take(size).map(|row: &[f32]| &row[1..]);
        let add = |vector: &mut [f64], factor: f64, row: &[f32]| {
            vector.iter_mut().zip(row).for_each(|(sum, each)| *sum += factor * f64::from(*each));
        };
        let right = self.gather(|user, vector| rows_of(user).take(1).for_each(|row| add(vector, -1.0, row)));
        let mut information = vec![0.0; rank];
        for item in items {
            let curvature: f64 = item.working.iter().map(|working| f64::from(working.0)).sum();
            (0..rank).for_each(|at| information[at] += curvature * f64::from(item.moments[(at + 1) * (size + 1)]));
        }
        let of_column = |variance| information.iter().zip(&*precisions).map(move |(own, prior)| variance * own + prior);
        let diagonal: Vec<f64> = self.variances.iter().flat_map(of_column).collect();
        let loadings = conjugate_gradients(
            basis.loadings,
            &right,
            EFFORT,
            |left| divided(left, &diagonal),
            |point| {
                let users = self.projections(&Basis::centred(point.to_vec(), rank, &self.means));
                let mut image = self.gather(|user, vector| {
                    rows_of(user).zip(&users[user * size..]).skip(1).for_each(|(row, &each)| add(vector, each, row));
                });
                image
                    .iter_mut()
                    .zip(point)
                    .zip(precisions.iter().cycle())
                    .for_each(|((sum, each), prior)| *sum += each * prior);
                image
            },
        );
        for (at, precision) in precisions.iter_mut().enumerate() {
            let squares =
                loadings.iter().zip(&diagonal).skip(at).step_by(rank).map(|(each, own)| each * each + own.recip());
            *precision = self.means.len() as f64 / squares.sum::<f64>();
        }
        Basis::centred(loadings, rank, &self.means)
    }

    /// The sum over users of `(w − mean w)` times the vector that `fill` makes for them.
    fn gather(&self, fill: impl Fn(usize, &mut [f64]) + Sync) -> Vec<f64> {
        let (rank, width, users) = (self.rank, self.means.len(), self.table.users);
        let of_run = |run: usize| {
            // The last row sums the vectors alone.
            let (mut sums, mut vector) = (vec![0.0; (width + 1) * rank], vec![0.0; rank]);
            for user in (run * RUN..users.height()).take(RUN) {
                vector.fill(0.0);
                fill(user, &mut vector);
                for &(column, value) in users.row(user) {
                    add_scaled(&mut sums[column as usize * rank..], value.into(), &vector);
                }
                add_scaled(&mut sums[width * rank..], 1.0, &vector);
            }
            sums
        };
        let runs: Vec<_> = (0..users.height().div_ceil(RUN)).into_par_iter().map(of_run).collect();
        let mut sums = vec![0.0; (width + 1) * rank];
        runs.iter().for_each(|run| add_scaled(&mut sums, 1.0, run));
        let total = sums.split_off(width * rank);
        sums.chunks_exact_mut(rank).zip(&self.means).for_each(|(row, mean)| add_scaled(row, -mean, &total));
        sums
    }

    /// Rotates `B`, which changes nothing in the model, so that projections are uncorrelated and the widest is first.
    fn ordered(&self, basis: &Basis, shares: &[f64]) -> Basis {
        let rank = self.rank;
        let mut covariance = vec![0.0; rank * rank];
        for (user, share) in self.projections(basis).chunks_exact(rank + 1).map(|user| &user[1..]).zip(shares) {
            covariance.chunks_exact_mut(rank).zip(user).for_each(|(row, each)| add_scaled(row, share * each, user));
        }
        let times = |axis: &[f64]| covariance.chunks_exact(rank).map(|row| inner(row, axis)).collect();
        let axes = principal_components(rank, rank, times);
        let loadings = basis.loadings.chunks_exact(rank).flat_map(|row| axes.iter().map(|(_, axis)| inner(row, axis)));
        Basis::centred(loadings.collect(), rank, &self.means)
    }
}
