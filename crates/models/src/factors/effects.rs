//! A vector for each of a set of ids, and the E-step that draws them all in parallel.

use fearless_simd::{Level, Simd, dispatch};
use rand::{RngExt, SeedableRng};
use rand_distr::{Exp1, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::conditional::{Conditional, Vector};
use super::likelihood::{Edge, Likelihood};
use crate::gaussian::MOST_DIMENSIONS;
use crate::vector::{Block, Table, add_scaled};

const ZEROS: Vector = [0.0; MOST_DIMENSIONS];

pub(super) struct Effects {
    /// Those of each id lie together.
    pub edges: Vec<Edge>,
    pub starts: Vec<usize>,
    pub draws: Table,
    /// The prior of coordinate k of id i has the mean `centres[i][k]` and the variance `spreads[i] × variances[k]`.
    pub centres: Table,
    pub spreads: Vec<f32>,
    pub variances: Vec<f32>,
    /// The rest is what the last E-step found. This estimates the posterior means, with less noise than the draws.
    pub estimates: Table,
    /// The slope of the log-likelihood in each centre, with the id's own vector integrated out.
    pub pulls: Table,
    /// The diagonal of the likelihood's curvature.
    pub information: Table,
}

#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub partners: [&'a Table; 2],
    pub likelihood: Likelihood,
    /// Takes bounded steps and refuses none, since a chain that starts far out would refuse them all.
    pub is_warming: bool,
    pub seed: u64,
}

/// Sums over ids, for the M-step.
#[derive(Clone, Debug)]
pub(super) struct Totals {
    /// Before the draws.
    pub log_likelihood: f64,
    /// Twice the slope of the marginal log-likelihood in each variance, and twice its expected curvature.
    pub excess: Vec<f32>,
    pub certainty: Vec<f32>,
    /// The marginal curvature in a shift of all centres. Only the upper triangle counts.
    pub curvature: Table,
}

/// One id's rows of the tables that the E-step writes.
struct Own<'a> {
    draw: &'a mut [Block],
    estimate: &'a mut [f32],
    pull: &'a mut [f32],
    information: &'a mut [f32],
}

/// What the E-step only reads of one id.
struct Given<'a> {
    edges: &'a [Edge],
    centre: &'a [f32],
    spread: f32,
    deviations: Vector,
}

impl Effects {
    /// `edges` yields each one's id, and is walked twice. The edges of an id keep their order.
    pub fn new(ids: usize, variances: Vec<f32>, edges: impl Iterator<Item = (u32, Edge)> + Clone) -> Effects {
        let (starts, edges) = grouped(ids, edges);
        let zeros = || Table::zeros(ids, variances.len());
        let (draws, centres, estimates, pulls, information) = (zeros(), zeros(), zeros(), zeros(), zeros());
        Effects { edges, starts, draws, centres, spreads: vec![1.0; ids], variances, estimates, pulls, information }
    }

    pub fn ids(&self) -> usize {
        self.spreads.len()
    }

    pub fn edges_of(&self, id: usize) -> &[Edge] {
        &self.edges[self.starts[id]..self.starts[id + 1]]
    }

    /// Draws the `chosen` ids anew. Each run of ids has its own random numbers, so the number of threads changes nothing.
    pub fn draw(&mut self, pass: Pass<'_>, chosen: &(dyn Fn(usize) -> bool + Sync)) -> Totals {
        let (width, stride, run) = (self.draws.width, self.draws.stride, (self.ids() / 64).clamp(1, 128));
        let level = Level::new();
        let [draws, estimates, pulls, information] =
            [&mut self.draws, &mut self.estimates, &mut self.pulls, &mut self.information]
                .map(|table| table.blocks.par_chunks_mut(run * stride));
        let runs = (draws, estimates, pulls, information).into_par_iter().enumerate().map_init(
            || [Conditional::new(width), Conditional::new(width)],
            |scratch, (index, (draws, estimates, pulls, information))| {
                let mut random = Xoshiro256PlusPlus::seed_from_u64(pass.seed.wrapping_add(index as u64));
                let mut totals = Totals::new(width);
                for (at, draw) in draws.chunks_exact_mut(stride).enumerate().filter(|(at, _)| chosen(index * run + at))
                {
                    let id = index * run + at;
                    let [estimate, pull, information] = [&mut *estimates, &mut *pulls, &mut *information]
                        .map(|blocks| &mut blocks[at * stride..].as_flattened_mut()[..width]);
                    let (edges, spread) = (&self.edges[self.starts[id]..self.starts[id + 1]], self.spreads[id]);
                    let given = Given {
                        edges,
                        centre: self.centres.row(id),
                        spread,
                        deviations: deviations(&self.variances, spread),
                    };
                    let own = Own { draw, estimate, pull, information };
                    dispatch!(level, simd => given.draw(simd, own, pass, scratch, &mut random, &mut totals));
                }
                totals
            },
        );
        runs.collect::<Vec<_>>().iter().fold(Totals::new(width), Totals::plus)
    }

    /// Hands `read` each id's conditional distribution, taken at its draw, and its prior's standard deviations.
    pub fn conditionals<T: Send>(
        &self,
        ids: std::ops::Range<usize>,
        pass: Pass<'_>,
        read: &(dyn Fn(&Conditional, &Vector) -> T + Sync),
    ) -> Vec<T> {
        let one = |conditional: &mut Conditional, id: usize| {
            let deviations = deviations(&self.variances, self.spreads[id]);
            let draw = &self.draws.blocks[id * self.draws.stride..][..self.draws.stride];
            expand(conditional, draw, self.edges_of(id), pass, &deviations);
            read(conditional, &deviations)
        };
        ids.into_par_iter().map_init(|| Conditional::new(self.draws.width), one).collect()
    }

    /// For each coordinate of an id, the share of a move in its centre that its posterior follows.
    #[inline(always)]
    pub fn slack(&self, id: usize) -> impl Iterator<Item = f32> {
        let spread = self.spreads[id];
        self.information
            .row(id)
            .iter()
            .zip(&self.variances)
            .map(move |(known, variance)| 1.0 / (1.0 + known * spread * variance))
    }
}

fn expand(conditional: &mut Conditional, draw: &[Block], edges: &[Edge], pass: Pass<'_>, deviations: &Vector) {
    dispatch!(Level::new(), simd => {
        conditional.quadratic.expand(simd, draw, edges, pass.partners, pass.likelihood);
        conditional.factor(simd, deviations, &ZEROS);
    });
}

#[inline(always)]
fn deviations(variances: &[f32], spread: f32) -> Vector {
    let mut deviations = ZEROS;
    deviations.iter_mut().zip(variances).for_each(|(deviation, variance)| *deviation = (spread * variance).sqrt());
    deviations
}

impl Given<'_> {
    /// For ratings, a Gibbs draw. For clicks the same Gaussian is only a proposal, which Metropolis and Hastings' rule
    /// makes exact (Gamerman, 1997). It stays close to the truth however rare clicks are.
    #[inline(always)]
    fn draw<S: Simd>(
        &self,
        simd: S,
        own: Own<'_>,
        pass: Pass<'_>,
        [here, there]: &mut [Conditional; 2],
        random: &mut Xoshiro256PlusPlus,
        totals: &mut Totals,
    ) {
        let (width, deviations, is_exact) =
            (self.centre.len(), &self.deviations, pass.likelihood != Likelihood::Binomial);
        let place = |draw: &mut [Block], point: &Vector| {
            let standard = self.centre.iter().zip(deviations).zip(point);
            draw.as_flattened_mut()
                .iter_mut()
                .zip(standard)
                .for_each(|(draw, ((centre, deviation), point))| *draw = centre + deviation * point);
        };
        let mut point = ZEROS;
        for (at, draw) in own.draw.as_flattened()[..width].iter().enumerate() {
            point[at] = if deviations[at] > 0.0 { (draw - self.centre[at]) / deviations[at] } else { 0.0 };
        }
        place(own.draw, &point);
        here.quadratic.expand(simd, own.draw, self.edges, pass.partners, pass.likelihood);
        totals.log_likelihood += here.quadratic.value;

        let mut newton = ZEROS;
        if self.spread > 0.0 {
            here.factor(simd, deviations, &point);
            let mut moves = [here.step; 2];
            moves[1][..width].iter_mut().for_each(|step| *step += random.sample::<f32, _>(StandardNormal));
            here.solve(&mut moves);
            let [step, mut moved] = moves;
            if !is_exact && pass.is_warming {
                let longest = (0..width).fold(1.0, |longest: f32, at| longest.max((step[at] * deviations[at]).abs()));
                add_scaled(&mut moved, 1.0 / longest - 1.0, &step);
            }
            let mut proposal = point;
            add_scaled(&mut proposal, 1.0, &moved);
            place(own.draw, &proposal);
            if is_exact {
                (newton, point) = (std::array::from_fn(|at| point[at] + step[at]), proposal);
                // The slope of the log posterior is linear, so that at the draw follows from this one.
                let gradient = here.quadratic.gradient.row_mut(0);
                for row in 0..width {
                    let (curvature, change) = (&here.quadratic.curvature.row(row)[row..], moved[row] * deviations[row]);
                    add_scaled(&mut gradient[row + 1..], -change, &curvature[1..]);
                    gradient[row] -=
                        (row..width).zip(curvature).map(|(at, entry)| entry * moved[at] * deviations[at]).sum::<f32>();
                }
            } else {
                there.quadratic.expand(simd, own.draw, self.edges, pass.partners, pass.likelihood);
                there.factor(simd, deviations, &proposal);
                let prior: f32 = (0..width).map(|at| 0.5 * (point[at].powi(2) - proposal[at].powi(2))).sum();
                let odds = (there.quadratic.value - here.quadratic.value) as f32
                    + prior
                    + there.log_density(&moved.map(|each| -each))
                    - here.log_density(&moved);
                if pass.is_warming || odds > -random.sample::<f32, _>(Exp1) {
                    std::mem::swap(here, there);
                    point = proposal;
                } else {
                    place(own.draw, &point);
                }
            }
        }
        self.report(own, here, &point, is_exact.then_some(&newton), pass.is_warming, totals);
    }

    /// The slopes of the likelihood and of the prior have the same posterior mean, and each is noisy where the other
    /// is not. A pull blends them, by information from earlier draws, which keeps it unbiased.
    #[inline(always)]
    fn report(
        &self,
        own: Own<'_>,
        at_draw: &Conditional,
        point: &Vector,
        exact_mean: Option<&Vector>,
        is_warming: bool,
        totals: &mut Totals,
    ) {
        let (quadratic, mut slack) = (&at_draw.quadratic, ZEROS);
        for at in 0..self.centre.len() {
            let (deviation, latest) = (self.deviations[at], quadratic.at(at, at));
            let is_fresh = exact_mean.is_some() || is_warming || self.spread == 0.0;
            let (known, variance) = (if is_fresh { latest } else { own.information[at] }, deviation * deviation);
            slack[at] = 1.0 / (1.0 + known * variance);
            let (pull, weight) =
                (slack[at] * (quadratic.gradient.row(0)[at] + known * deviation * point[at]), slack[at] * known);
            own.pull[at] = exact_mean.filter(|_| deviation > 0.0).map_or(pull, |mean| mean[at] / deviation);
            own.estimate[at] = self.centre[at] + exact_mean.map_or(variance * pull, |mean| deviation * mean[at]);
            own.information[at] = known + 0.1 * (latest - known);
            totals.excess[at] +=
                self.spread * (pull * pull - weight * weight * variance - slack[at] * slack[at] * latest);
            totals.certainty[at] += (self.spread * weight).powi(2);
        }
        for row in 0..self.centre.len() {
            let (sums, curvature) = (&mut totals.curvature.row_mut(row)[row..], &quadratic.curvature.row(row)[row..]);
            sums[0] += slack[row] * curvature[0];
            let others = sums[1..].iter_mut().zip(&curvature[1..]).zip(&slack[row + 1..]);
            others.for_each(|((sum, entry), other)| *sum += slack[row] * other * entry);
        }
    }
}

impl Totals {
    pub fn new(width: usize) -> Totals {
        Totals {
            log_likelihood: 0.0,
            excess: vec![0.0; width],
            certainty: vec![0.0; width],
            curvature: Table::zeros(width, width),
        }
    }

    pub fn plus(mut self, other: &Totals) -> Totals {
        self.log_likelihood += other.log_likelihood;
        add_scaled(&mut self.excess, 1.0, &other.excess);
        add_scaled(&mut self.certainty, 1.0, &other.certainty);
        self.curvature.add(1.0, &other.curvature);
        self
    }

    /// The first `width` coordinates are regressed side by side, so each must leave room for those correlated with
    /// it. This is by how much: the greatest eigenvalue of their correlations, by the power method.
    pub fn crowding(&self, width: usize) -> f32 {
        let entry = |row: usize, column: usize| self.curvature.row(row.min(column))[row.max(column)];
        let scales: Vec<_> = (0..width).map(|at| 1.0 / entry(at, at).max(1e-20).sqrt()).collect();
        let (mut vector, mut length): (Vec<f32>, _) = ((1..=width).map(|at| (at as f32).sin()).collect(), 1.0);
        for _ in 0..20 {
            let image =
                |row| (0..width).map(|at| scales[row] * entry(row, at) * scales[at] * vector[at]).sum::<f32>() / length;
            vector = (0..width).map(image).collect();
            length = vector.iter().map(|each| each * each).sum::<f32>().sqrt().max(1e-20);
        }
        length.max(1.0)
    }
}

/// A stable counting sort. Returns where each group starts, and then where the last one ends.
pub(super) fn grouped<T: Copy + Default>(
    groups: usize,
    values: impl Iterator<Item = (u32, T)> + Clone,
) -> (Vec<usize>, Vec<T>) {
    let mut starts = vec![0; groups + 1];
    values.clone().for_each(|(group, _)| starts[group as usize + 1] += 1);
    (0..groups).for_each(|group| starts[group + 1] += starts[group]);
    let (mut next, mut sorted) = (starts.clone(), vec![T::default(); starts[groups]]);
    for (group, value) in values {
        sorted[next[group as usize]] = value;
        next[group as usize] += 1;
    }
    (starts, sorted)
}
