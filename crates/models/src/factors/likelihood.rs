//! The log-likelihood of one id's observations, to second order in its own vector. Nearly all the time goes here.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::vector::{Block, LANES, Table, decay, ln_1p};

/// Observations are gathered this many at a time, so that every pass over them runs from the first cache.
const BATCH: usize = 64;
/// Rows of the curvature that one pass keeps in registers.
const TILE: usize = 8;

/// An observation, seen from one of its ids. With vectors `own`, `a` and `b`, each of which starts with its bias,
/// the score is `offset + own₀ + a₀ + b₀ + Σₖ ownₖ aₖ bₖ`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Edge {
    /// The rows of `a` and `b`.
    pub partners: [u32; 2],
    pub response: f32,
    pub weight: f32,
    pub offset: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Likelihood {
    Gaussian {
        precision: f32,
    },
    /// `response` clicks in `weight` showings.
    Binomial,
}

pub(super) struct Quadratic {
    /// Up to a constant. For a Gaussian, minus half the sum of squared errors times their precision.
    pub value: f64,
    pub gradient: Table,
    /// Minus the second derivatives. Blocks to the left of the diagonal are not filled.
    pub curvature: Table,
    /// The derivatives of a batch's scores: a batch for each block.
    slopes: Vec<[Block; BATCH]>,
}

impl Quadratic {
    pub fn new(width: usize) -> Quadratic {
        let (gradient, curvature) = (Table::zeros(1, width), Table::zeros(width.next_multiple_of(TILE), width));
        Quadratic { value: 0.0, slopes: vec![[[0.0; LANES]; BATCH]; gradient.stride], gradient, curvature }
    }

    pub fn at(&self, row: usize, column: usize) -> f32 {
        self.curvature.row(row.min(column))[row.max(column)]
    }

    #[inline(always)]
    pub fn expand<S: Simd>(
        &mut self,
        simd: S,
        own: &[Block],
        edges: &[Edge],
        partners: [&Table; 2],
        likelihood: Likelihood,
    ) {
        self.value = 0.0;
        self.gradient.blocks.fill([0.0; LANES]);
        self.curvature.blocks.fill([0.0; LANES]);
        for edges in edges.chunks(BATCH) {
            let mut scores = [0.0; BATCH];
            self.gather(simd, own, edges, partners, &mut scores);
            let (mut errors, mut weights) = ([0.0; BATCH], [0.0; BATCH]);
            for (at, edge) in edges.iter().enumerate() {
                (errors[at], weights[at]) = (edge.response, edge.weight);
            }
            self.value += f64::from(likelihood.differentiate(edges.len(), &scores, &mut errors, &mut weights));
            self.accumulate(simd, &errors[..edges.len()], &weights[..edges.len()]);
        }
    }

    #[inline(always)]
    fn gather<S: Simd>(
        &mut self,
        simd: S,
        own: &[Block],
        edges: &[Edge],
        [a, b]: [&Table; 2],
        scores: &mut [f32; BATCH],
    ) {
        for (block, (slopes, own)) in self.slopes.iter_mut().zip(own).enumerate() {
            let has_bias = f32::from(block == 0);
            let bias_lane = f32x16::from_fn(simd, |lane| if lane == 0 { has_bias } else { 0.0 });
            let (factor_lanes, own) = (f32x16::splat(simd, 1.0) - bias_lane, f32x16::load_array_ref(simd, own));
            for ((edge, slope), score) in edges.iter().zip(slopes).zip(&mut *scores) {
                let a = &a.blocks[edge.partners[0] as usize * a.stride + block];
                let b = &b.blocks[edge.partners[1] as usize * b.stride + block];
                let product = f32x16::load_array_ref(simd, a) * f32x16::load_array_ref(simd, b);
                let derivative = product.mul_add(factor_lanes, bias_lane);
                derivative.store_array(slope);
                *score += (derivative * own).reduce_sum() + has_bias * (edge.offset + a[0] + b[0]);
            }
        }
    }

    #[inline(always)]
    fn accumulate<S: Simd>(&mut self, simd: S, errors: &[f32], weights: &[f32]) {
        let (zero, stride) = (f32x16::splat(simd, 0.0), self.curvature.stride);
        for first in (0..self.curvature.width).step_by(TILE) {
            for block in first / LANES..stride {
                let (mut sums, mut gradient) = ([zero; TILE], zero);
                let batch = self.slopes[first / LANES].iter().zip(&self.slopes[block]);
                for ((down, across), (&error, &weight)) in batch.zip(errors.iter().zip(weights)) {
                    let (down, across) =
                        (&down.as_chunks::<TILE>().0[first % LANES / TILE], f32x16::load_array_ref(simd, across));
                    gradient = across.mul_add(error, gradient);
                    let weighted = across * weight;
                    for row in 0..TILE {
                        sums[row] = weighted.mul_add(down[row], sums[row]);
                    }
                }
                for (row, sum) in sums.into_iter().enumerate() {
                    add(simd, &mut self.curvature.blocks[(first + row) * stride + block], sum);
                }
                if first == 0 {
                    add(simd, &mut self.gradient.blocks[block], gradient);
                }
            }
        }
    }
}

#[inline(always)]
fn add<S: Simd>(simd: S, total: &mut Block, term: f32x16<S>) {
    (f32x16::load_array_ref(simd, total) + term).store_array(total);
}

impl Likelihood {
    /// Turns the first `count` responses and weights into first derivatives and minus second ones, and returns the
    /// log-likelihood. The rest must be zero.
    #[inline(always)]
    fn differentiate(
        self,
        count: usize,
        scores: &[f32; BATCH],
        responses: &mut [f32; BATCH],
        weights: &mut [f32; BATCH],
    ) -> f32 {
        let mut values = [0.0; LANES];
        let blocks = responses.as_chunks_mut::<LANES>().0.iter_mut().zip(weights.as_chunks_mut::<LANES>().0);
        for ((responses, weights), scores) in blocks.zip(scores.as_chunks::<LANES>().0).take(count.div_ceil(LANES)) {
            match self {
                Likelihood::Gaussian { precision } => {
                    for lane in 0..LANES {
                        let error = responses[lane] - scores[lane];
                        weights[lane] *= precision;
                        responses[lane] = error * weights[lane];
                        values[lane] -= 0.5 * error * responses[lane];
                    }
                }
                Likelihood::Binomial => {
                    for lane in 0..LANES {
                        let (score, odds) = (scores[lane], decay(-scores[lane].abs()));
                        let (likelier, softplus) = (1.0 / (1.0 + odds), 0.5 * (score + score.abs()) + ln_1p(odds));
                        values[lane] += responses[lane] * score - weights[lane] * softplus;
                        responses[lane] -= weights[lane] * if score > 0.0 { likelier } else { odds * likelier };
                        weights[lane] *= odds * likelier * likelier;
                    }
                }
            }
        }
        values.iter().sum()
    }
}
