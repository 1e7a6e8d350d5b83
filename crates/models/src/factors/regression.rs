//! The linear part of the priors' means: one pass of coordinate draws over sparse columns, for all factors at once.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use rand::RngExt;
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::sparse::Sparse;
use crate::vector::{Block, LANES, Table};

/// No coefficient moves further at a time than this beyond its own noise, as
/// the quadratic of a rare click's likelihood holds only so far.
const LONGEST_MOVE: f32 = 0.5;

/// Columns whose coefficients share, for each factor, a Gaussian prior of mean zero.
pub(super) struct Columns {
    /// A row for each column, with an entry for each id that has it.
    pub columns: Sparse,
    pub coefficients: Table,
    /// The mean of the coefficients over the kept sweeps.
    pub means: Table,
    /// Zero for a factor that is not regressed.
    pub variances: Vec<f32>,
    learns_variances: bool,
}

/// The marginal log-likelihood as a quadratic in the centres, and how far they have been moved from where it was taken.
pub(super) struct Targets<'a> {
    pub pulls: &'a Table,
    /// Curvatures, overstated so that factors which move together do not overshoot.
    pub weights: &'a Table,
    pub moves: &'a mut Table,
}

impl Columns {
    /// The variances are where learning starts.
    pub fn new(columns: Sparse, variances: Vec<f32>) -> Columns {
        let zeros = || Table::zeros(columns.height(), variances.len());
        Columns { coefficients: zeros(), means: zeros(), columns, variances, learns_variances: true }
    }

    pub fn with_fixed_variances(self) -> Columns {
        Columns { learns_variances: false, ..self }
    }

    pub fn draw(&mut self, targets: &mut Targets<'_>, random: &mut Xoshiro256PlusPlus) {
        dispatch!(Level::new(), simd => self.draw_with(simd, targets, random));
    }

    #[inline(always)]
    fn draw_with<S: Simd>(&mut self, simd: S, targets: &mut Targets<'_>, random: &mut Xoshiro256PlusPlus) {
        let (stride, load) = (self.coefficients.stride, |block: &Block| f32x16::load_array_ref(simd, block));
        for (block, variances) in self.variances.chunks(LANES).enumerate() {
            let variance = f32x16::from_fn(simd, |lane| variances.get(lane).copied().unwrap_or(0.0));
            for (index, column) in self.columns.rows().enumerate() {
                let (mut slope, mut weight) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
                for &(id, value) in column {
                    let at = id as usize * stride + block;
                    let own = load(&targets.weights.blocks[at]);
                    slope =
                        (load(&targets.pulls.blocks[at]) - own * load(&targets.moves.blocks[at])).mul_add(value, slope);
                    weight = own.mul_add(value * value, weight);
                }
                let mut noise = [0.0; LANES];
                noise[..variances.len()].iter_mut().for_each(|noise| *noise = random.sample(StandardNormal));
                let coefficient = &mut self.coefficients.blocks[index * stride + block];
                let stiffness = weight.mul_add(variance, 1.0);
                let deviation = (variance / stiffness).sqrt();
                let longest = deviation.mul_add(6.0, LONGEST_MOVE);
                let step = ((slope * variance - load(coefficient)) / stiffness).max(-longest).min(longest);
                let change = deviation.mul_add(load(&noise), step);
                (load(coefficient) + change).store_array(coefficient);
                for &(id, value) in column {
                    let moved = &mut targets.moves.blocks[id as usize * stride + block];
                    change.mul_add(value, load(moved)).store_array(moved);
                }
            }
        }
    }

    /// The M-step for the variances. Their last values count as two coefficients, so that few columns cannot end at 0.
    pub fn fit_variances(&mut self, pace: f32) {
        const LEAST: f32 = 1e-6;
        let mut squares: Vec<_> = self.variances.iter().map(|variance| 2.0 * variance).collect();
        for index in 0..self.columns.height() {
            squares.iter_mut().zip(self.coefficients.row(index)).for_each(|(sum, each)| *sum += each * each);
        }
        for (variance, squares) in
            self.variances.iter_mut().zip(squares).filter(|(variance, _)| self.learns_variances && **variance > 0.0)
        {
            *variance += pace * ((squares / (self.columns.height() + 2) as f32).max(LEAST) - *variance);
        }
    }
}
