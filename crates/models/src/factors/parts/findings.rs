//! One part's E-step: each user's posterior given the items, and what those users then say of each item.
//!
//! It is variational, so each side allows for the other's uncertainty. For clicks it takes Newton's steps.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Consensus, Matrix, Vector, inverse, packed, push_root, square, vector};
use crate::factors::effects::grouped;
use crate::factors::population::{Description, Roots};
use crate::factors::{Factors, Observation, Problem};
use crate::link::{Link, Score};
use crate::vector::add_scaled;

const STEPS_FOR_CLICKS: usize = 4;
/// Newton's step for a rare click can be far too long.
const LONGEST_STEP: f64 = 1.0;
const USERS_A_REPORT: usize = 1_024;

/// Those of several parts add up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    pub(super) items: BTreeMap<u64, Found>,
    pub(super) squared_surplus: f64,
    /// Empty unless they were asked for.
    pub(super) users: Users,
}

/// An item's likelihood, as a quadratic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Found {
    pub curvature: Vec<f32>,
    /// The slope at zero.
    pub pull: Vec<f32>,
    /// The mean of its prior.
    pub expected: Vec<f32>,
    /// The second of its last observation.
    pub last: f64,
    /// The sum and count of how much more its raters like it than their features suggest.
    pub surplus: (f64, f64),
}

/// Those with ids.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Users {
    pub means: Vec<f32>,
    pub roots: Roots,
    pub last: Vec<f64>,
}

/// A belief as the other side meets it: its bias is added to the score, and its factors are slopes.
struct Partner {
    bias: f64,
    /// 1, and then the factors.
    slopes: Vector,
    /// The expected products of the slopes with each other, and with the bias.
    products: Matrix,
    with_bias: Vector,
}

/// The sum of a vector's likelihoods.
struct Quadratic {
    curvature: Matrix,
    pull: Vector,
}

impl Findings {
    /// `keys` are those of the problem's items, and `now` is the second from which its observations' ages count.
    pub fn of(
        consensus: &Consensus,
        problem: &Problem<'_>,
        (keys, now): (&[u64], f64),
        keeps_users: bool,
        progress: &dyn Fn(u64, u64),
    ) -> Findings {
        let (model, beliefs) = (&consensus.prior, consensus.beliefs(problem, keys));
        let items: Vec<_> =
            beliefs.iter().map(|(item, _)| Partner::new(vector(&item.mean), &square(&item.covariance))).collect();
        let offset =
            |row: &[(u32, f32)]| row.iter().map(|&(at, value)| f64::from(value * model.observation[at as usize])).sum();
        let offsets: Vec<f64> = problem.patterns.rows().map(offset).collect();
        let step = Step { model, items: &items, offsets: &offsets, prior: inverse(square(&model.users.covariance)) };
        let mut found: Vec<_> =
            items.iter().map(|_| (Quadratic::zero(model.items.width), f64::MIN, (0.0, 0.0))).collect();
        let (count, mut findings) = (problem.users.features.height(), Findings::default());
        let (starts, rows) = grouped(count, problem.observations.iter().map(|row| (row.user, *row)));

        for (id, rows) in starts.windows(2).map(|ends| &rows[ends[0]..ends[1]]).enumerate() {
            let is_anonymous = id >= problem.users.named;
            let who = Description { is_anonymous, features: problem.users.features.row(id), ..Description::default() };
            let expected = vector(&model.users.expected(who));
            let (mean, precision) =
                if is_anonymous { (expected.clone(), None) } else { step.posterior(rows, &expected) };
            let covariance = precision.clone().map_or_else(|| step.prior.scale(0.0), inverse);
            let (user, departure) = (Partner::new(mean.clone(), &covariance), &mean - expected);
            for row in rows {
                let (item, (quadratic, last, surplus)) = (&items[row.item as usize], &mut found[row.item as usize]);
                quadratic.add(&user, step.working(row, &mean, &covariance));
                *last = last.max(now - row.age);
                if !is_anonymous {
                    let more = departure.dot(&item.slopes);
                    (*surplus, findings.squared_surplus) =
                        ((surplus.0 + more, surplus.1 + 1.0), findings.squared_surplus + more * more);
                }
            }
            if let Some(precision) = precision.filter(|_| keeps_users) {
                findings.users.means.extend(packed(mean.iter()));
                push_root(&mut findings.users.roots, precision);
                findings.users.last.push(rows.iter().map(|row| now - row.age).fold(f64::MIN, f64::max));
            }
            if id % USERS_A_REPORT == 0 {
                progress(id as u64, count as u64);
            }
        }
        let finish = |((Quadratic { curvature, pull }, last, surplus), (_, expected)): ((Quadratic, _, _), (_, _))| {
            Found { curvature: packed(curvature.iter()), pull: packed(pull.iter()), expected, last, surplus }
        };
        findings.items = keys.iter().copied().zip(found.into_iter().zip(beliefs).map(finish)).collect();
        findings
    }

    /// The other's users come after these.
    pub fn add(&mut self, other: Findings) {
        for (key, more) in other.items {
            let add = |own: &mut Found| {
                add_scaled(&mut own.curvature, 1.0, &more.curvature);
                add_scaled(&mut own.pull, 1.0, &more.pull);
                (own.last, own.surplus) =
                    (own.last.max(more.last), (own.surplus.0 + more.surplus.0, own.surplus.1 + more.surplus.1));
            };
            self.items.entry(key).and_modify(add).or_insert(more.clone());
        }
        self.squared_surplus += other.squared_surplus;
        self.users.means.extend(other.users.means);
        self.users.roots.append(other.users.roots);
        self.users.last.extend(other.users.last);
    }
}

struct Step<'a> {
    model: &'a Factors,
    items: &'a [Partner],
    /// Of each pattern.
    offsets: &'a [f64],
    /// The precision of a user's.
    prior: Matrix,
}

impl Step<'_> {
    /// A user's mean and precision.
    fn posterior(&self, rows: &[Observation], expected: &Vector) -> (Vector, Option<Matrix>) {
        let (mut mean, mut precision, is_clicks) =
            (expected.clone(), self.prior.clone(), self.model.link == Link::Clicks);
        for _ in 0..if is_clicks { STEPS_FOR_CLICKS } else { 1 } {
            let covariance = if is_clicks { inverse(precision) } else { Matrix::zeros(0, 0) };
            let mut sum = Quadratic { curvature: self.prior.clone(), pull: &self.prior * expected };
            rows.iter().for_each(|row| sum.add(&self.items[row.item as usize], self.working(row, &mean, &covariance)));
            let step = super::root(sum.curvature.clone()).solve(&sum.pull) - &mean;
            mean += if is_clicks { step.cap_magnitude(LONGEST_STEP) } else { step };
            precision = sum.curvature;
        }
        (mean, Some(precision))
    }

    /// The weight and the response of a Gaussian observation of the user's and the item's part of the score, which near
    /// these beliefs says what the row does.
    fn working(&self, row: &Observation, user: &Vector, covariance: &Matrix) -> (f64, f64) {
        let (Factors { base, unit, mood, link, .. }, offset) = (self.model, self.offsets[row.pattern as usize]);
        let (response, weight) = (f64::from(row.response), f64::from(row.weight));
        if let Link::Ratings { noise, .. } = link {
            let variance = noise / (unit * unit) + mood.map_or(0.0, |mood| mood.variance.into());
            return (weight / variance, (response - base) / unit - offset);
        }
        let item = &self.items[row.item as usize];
        let own = item.bias + user.dot(&item.slopes);
        let rate = link.response(Score { mean: base + offset + own, variance: covariance.dot(&item.products) });
        let curvature = (weight * rate * (1.0 - rate)).max(f64::MIN_POSITIVE);
        (curvature, own + (response - weight * rate) / curvature)
    }
}

impl Partner {
    fn new(mean: Vector, covariance: &Matrix) -> Partner {
        let (bias, mut slopes, mut spread) = (mean[0], mean, covariance.clone());
        slopes[0] = 1.0;
        spread.row_mut(0).fill(0.0);
        let with_bias = &slopes * bias + spread.column(0);
        spread.column_mut(0).fill(0.0);
        Partner { bias, products: &slopes * slopes.transpose() + spread, slopes, with_bias }
    }
}

impl Quadratic {
    fn zero(width: usize) -> Quadratic {
        Quadratic { curvature: Matrix::zeros(width, width), pull: Vector::zeros(width) }
    }

    #[inline]
    fn add(&mut self, partner: &Partner, (weight, response): (f64, f64)) {
        let cells = self.curvature.as_mut_slice().iter_mut().zip(partner.products.as_slice());
        cells.for_each(|(sum, product)| *sum += weight * product);
        self.pull.axpy(weight * response, &partner.slopes, 1.0);
        self.pull.axpy(-weight, &partner.with_bias, 1.0);
    }
}
