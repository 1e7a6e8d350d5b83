//! Tensor segmentation: section 4.1.3 of Bian et al., "User Action Interpretation for Online Content Optimization".
//!
//! A user with features `x` clicks an item with features `z` with log-odds `x'Wz + user's bias + item's bias + offset`.
//! All but the offset have Gaussian penalties. Users are then clustered on `W'x`, their taste.
//!
//! Part of `W'x` can lift all items alike, and says only how often a user clicks. So tastes are centred over the
//! items: the squared distance between two users is the variance, over showings, of the gap between their log-odds.

use rand::Rng;
use rayon::prelude::*;

use super::minimise::minimise;
use super::{Nearest, Responses, kmeans};
use crate::sparse::{Entry, Sparse, add_row, add_scaled, dot, inner};

/// One over the variance of each prior, on the scale of log-odds.
const WEIGHT_PENALTY: f64 = 10.0;
const USER_PENALTY: f64 = 2.0;
const ITEM_PENALTY: f64 = 1.0;
/// Users are summed in this many runs, however many threads there are.
const RUNS: usize = 16;

/// Every user's taste, and the map that gave it.
pub struct Tastes {
    /// For each axis of taste, its weights on the users' columns and its mean over users.
    axes: Vec<(Vec<f64>, f64)>,
    pub(super) points: Sparse,
    width: usize,
}

impl Tastes {
    /// `items` has a row for each item of `responses`.
    pub fn fit(users: &Sparse, items: &Sparse, responses: &Responses) -> Tastes {
        // A constant column takes up what features say about how often a user clicks.
        let constant = [(items.width() as u32, 1.0)];
        let items = Sparse::from_rows(items.width() + 1, items.rows().map(|row| row.iter().copied().chain(constant)));
        let fitted = Regression { users, items: &items, responses }.solve();
        let mut mean_user = vec![0.0; users.width()];
        users.rows().for_each(|row| add_row(&mut mean_user, (users.height() as f64).recip(), row));
        let axis = |direction: Vec<f64>| {
            let rows = fitted.chunks(items.width()).take(users.width());
            let weights: Vec<f64> = rows.map(|row| inner(row, &direction)).collect();
            let mean = inner(&weights, &mean_user);
            (weights, mean)
        };
        let axes: Vec<_> = square_root(covariance(&items, responses)).into_iter().map(axis).collect();
        let points = users.rows().map(|row| {
            axes.iter().zip(0..).map(move |((weights, mean), axis)| (axis, (dot(row, weights) - mean) as f32))
        });
        Tastes { points: Sparse::from_rows(axes.len(), points), axes, width: users.width() }
    }

    /// k-means on the tastes. The map is folded into the centres, so that they place users by their own features.
    pub fn cluster(&self, count: usize, rng: &mut impl Rng) -> Nearest {
        let score = |centre: Vec<f64>| {
            let (mut weights, mut bias) = (vec![0.0; self.width], -inner(&centre, &centre) / 2.0);
            for ((axis, mean), along) in self.axes.iter().zip(centre) {
                add_scaled(&mut weights, along, axis);
                bias -= along * mean;
            }
            (weights, bias)
        };
        Nearest::from_scores(&kmeans::fit(&self.points, count, rng).into_iter().map(score).collect::<Vec<_>>())
    }
}

/// Of the items' columns, over showings.
fn covariance(items: &Sparse, responses: &Responses) -> Vec<Vec<f64>> {
    let exposure = responses.total().exposure.max(f64::MIN_POSITIVE);
    let (mut mean, mut products) = (vec![0.0; items.width()], vec![vec![0.0; items.width()]; items.width()]);
    for (row, tally) in items.rows().zip(responses.totals()) {
        let share = tally.exposure / exposure;
        add_row(&mut mean, share, row);
        row.iter().for_each(|&(column, value)| add_row(&mut products[column as usize], share * f64::from(value), row));
    }
    products.iter_mut().zip(&mean).for_each(|(products, own)| add_scaled(products, -own, &mean));
    products
}

/// Vectors whose outer products sum to `matrix`, by Cholesky's method. A direction with no variance gives none.
fn square_root(mut matrix: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    let mut vectors = Vec::new();
    for pivot in 0..matrix.len() {
        let variance = matrix[pivot][pivot];
        if variance > 1e-9 {
            let vector: Vec<f64> = matrix[pivot].iter().map(|value| value / variance.sqrt()).collect();
            matrix.iter_mut().zip(&vector).for_each(|(row, own)| add_scaled(row, -own, &vector));
            vectors.push(vector);
        }
    }
    vectors
}

/// Its parameters are `W` by rows, the items' biases, the offset and the users' biases, in one vector.
pub(super) struct Regression<'a> {
    pub users: &'a Sparse,
    pub items: &'a Sparse,
    pub responses: &'a Responses,
}

impl Regression<'_> {
    /// Where the items' biases start, and where the offset is.
    fn layout(&self) -> (usize, usize) {
        let weights = self.users.width() * self.items.width();
        (weights, weights + self.items.height())
    }

    pub fn penalties(&self) -> Vec<f64> {
        let (weights, items, users) = (self.layout().0, self.items.height(), self.users.height());
        [vec![WEIGHT_PENALTY; weights], vec![ITEM_PENALTY; items], vec![0.0], vec![USER_PENALTY; users]].concat()
    }

    pub fn solve(&self) -> Vec<f64> {
        let ((biases, offset), total) = (self.layout(), self.responses.total());
        let rate = (total.clicks + 0.5) / (total.exposure + 1.0);
        let penalties = self.penalties();
        let mut start = vec![0.0; penalties.len()];
        start[offset] = crate::link::logit(rate);

        let mut curvatures = penalties.clone();
        curvatures[offset] = 1.0;
        let square = |&(column, value): &Entry| (column as usize, f64::from(value).powi(2));
        for (user, row) in self.users.rows().enumerate() {
            let mut of_taste = vec![0.0; self.items.width()];
            for response in self.responses.of(user) {
                let (item, variance) = (response.item as usize, f64::from(response.exposure) * rate * (1.0 - rate));
                [biases + item, offset, offset + 1 + user].into_iter().for_each(|at| curvatures[at] += variance);
                self.items.row(item).iter().map(square).for_each(|(at, square)| of_taste[at] += variance * square);
            }
            for (column, square) in row.iter().map(square) {
                add_scaled(&mut curvatures[column * of_taste.len()..], square, &of_taste);
            }
        }
        minimise(start, &curvatures, |point| self.loss(point, &penalties))
    }

    /// Minus the log of the posterior, and its gradient.
    fn loss(&self, point: &[f64], penalties: &[f64]) -> (f64, Vec<f64>) {
        let mut gradient: Vec<f64> = point.iter().zip(penalties).map(|(value, penalty)| value * penalty).collect();
        let mut loss = inner(&gradient, point) / 2.0;
        let (shared, of_users) = gradient.split_at_mut(self.layout().1 + 1);
        let length = of_users.len().div_ceil(RUNS);
        let runs = of_users.par_chunks_mut(length).enumerate().map(|(run, own)| self.of_run(point, run * length, own));
        for (run_loss, run_gradient) in runs.collect::<Vec<_>>() {
            loss += run_loss;
            add_scaled(shared, 1.0, &run_gradient);
        }
        (loss, gradient)
    }

    /// The loss of the users from `first` on and its gradient in the shared parameters. Theirs is added to `own`.
    fn of_run(&self, point: &[f64], first: usize, own: &mut [f64]) -> (f64, Vec<f64>) {
        let ((biases, offset), width) = (self.layout(), self.items.width());
        let (mut loss, mut gradient) = (0.0, vec![0.0; offset + 1]);
        let (mut taste, mut pull) = (vec![0.0; width], vec![0.0; width]);
        for (user, own) in (first..).zip(own).filter(|(user, _)| !self.responses.of(*user).is_empty()) {
            taste.fill(0.0);
            pull.fill(0.0);
            for &(column, value) in self.users.row(user) {
                add_scaled(&mut taste, value.into(), &point[column as usize * width..]);
            }
            let mut product = 1.0_f64;
            for response in self.responses.of(user) {
                let (item, tally) = (response.item as usize, response.tally());
                let bias = point[biases + item] + point[offset] + point[offset + 1 + user];
                let log_odds = dot(self.items.row(item), &taste) + bias;
                let lesser_odds = (-log_odds.abs()).exp();
                let chance = if log_odds > 0.0 { 1.0 } else { lesser_odds } / (1.0 + lesser_odds);
                loss += tally.exposure * log_odds.max(0.0) - tally.clicks * log_odds;
                // Most pairs were shown once, and the logarithm of a product is far cheaper than a sum of many.
                if tally.exposure == 1.0 && product < 1e300 {
                    product *= 1.0 + lesser_odds;
                } else {
                    loss += tally.exposure * (1.0 + lesser_odds).ln();
                }
                let excess = tally.exposure * chance - tally.clicks;
                add_row(&mut pull, excess, self.items.row(item));
                gradient[biases + item] += excess;
                gradient[offset] += excess;
                *own += excess;
            }
            loss += product.ln();
            for &(column, value) in self.users.row(user) {
                add_scaled(&mut gradient[column as usize * width..], value.into(), &pull);
            }
        }
        (loss, gradient)
    }
}
