//! The distribution of one id's vector, given all the others, as a Gaussian around a point.
//!
//! It works in the prior's standard units, where a coordinate of no variance needs no care.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::likelihood::Quadratic;
use crate::gaussian::MOST_DIMENSIONS;
use crate::vector::{LANES, Table};

pub(super) type Vector = [f32; MOST_DIMENSIONS];

pub(super) struct Conditional {
    pub quadratic: Quadratic,
    /// The precision is U'U. This is U without its diagonal.
    upper: Table,
    inverse_diagonal: Vector,
    /// U times the Newton step.
    pub step: Vector,
}

/// Ones in the lanes from `LANES - start` on, for a slice that begins at `start`.
const RAMP: [f32; 2 * LANES] = {
    let (mut ramp, mut lane) = ([1.0; 2 * LANES], 0);
    while lane < LANES {
        ramp[lane] = 0.0;
        lane += 1;
    }
    ramp
};

impl Conditional {
    pub fn new(width: usize) -> Conditional {
        let zeros = [0.0; MOST_DIMENSIONS];
        Conditional {
            quadratic: Quadratic::new(width),
            upper: Table::zeros(width, width),
            inverse_diagonal: zeros,
            step: zeros,
        }
    }

    /// Adds a prior with these standard deviations to the quadratic, which was taken at `point`, in standard units.
    #[inline(always)]
    pub fn factor<S: Simd>(&mut self, simd: S, deviations: &Vector, point: &Vector) {
        let (width, stride) = (self.upper.width, self.upper.stride);
        let load = |block| f32x16::load_array_ref(simd, block);
        let (scales, points) = (deviations.as_chunks::<LANES>().0, point.as_chunks::<LANES>().0);
        for block in 0..stride {
            let gradient = load(&self.quadratic.gradient.blocks[block]) * load(&scales[block]) - load(&points[block]);
            gradient.store_slice(&mut self.step[block * LANES..][..LANES]);
            for (row, deviation) in deviations.iter().enumerate().take(width.min((block + 1) * LANES)) {
                let at = row * stride + block;
                (load(&self.quadratic.curvature.blocks[at]) * load(&scales[block]) * *deviation)
                    .store_array(&mut self.upper.blocks[at]);
            }
        }
        for pivot in 0..width {
            let (done, rest) = self.upper.blocks.split_at_mut((pivot + 1) * stride);
            let row = &mut done[pivot * stride..];
            // The prior's share of the diagonal is 1, below which only rounding could take a pivot.
            let inverse = 1.0 / (1.0 + row[pivot / LANES][pivot % LANES].max(0.0)).sqrt();
            let solved = self.step[pivot] * inverse;
            for block in pivot / LANES..stride {
                let start = if block == pivot / LANES { LANES - 1 - pivot % LANES } else { LANES };
                let scaled = f32x16::load_array_ref(simd, &row[block])
                    * f32x16::from_slice(simd, &RAMP[start..][..LANES])
                    * inverse;
                scaled.store_array(&mut row[block]);
                let step = &mut self.step.as_chunks_mut::<LANES>().0[block];
                scaled.mul_add(-solved, f32x16::load_array_ref(simd, step)).store_array(step);
                let below = &row.as_flattened()[pivot + 1..width.min((block + 1) * LANES)];
                for (at, factor) in below.iter().enumerate() {
                    let target = &mut rest[at * stride + block];
                    scaled.mul_add(-factor, f32x16::load_array_ref(simd, target)).store_array(target);
                }
            }
            (self.step[pivot], self.inverse_diagonal[pivot]) = (solved, inverse);
        }
    }

    /// Multiplies each vector by U⁻¹.
    #[inline(always)]
    pub fn solve<const N: usize>(&self, vectors: &mut [Vector; N]) {
        let (upper, pitch) = (self.upper.blocks.as_flattened(), self.upper.stride * LANES);
        for column in (0..self.upper.width).rev() {
            let solved = vectors.each_mut().map(|vector| {
                vector[column] *= self.inverse_diagonal[column];
                vector[column]
            });
            for row in 0..column {
                let entry = upper[row * pitch + column];
                (0..N).for_each(|which| vectors[which][row] -= entry * solved[which]);
            }
        }
    }

    /// The log density, up to a constant, of a move from the point at which the quadratic was taken.
    #[inline(always)]
    pub fn log_density(&self, moved: &Vector) -> f32 {
        let (mut squares, mut determinant) = (0.0, 1.0_f64);
        for row in 0..self.upper.width {
            let beyond: f32 = self.upper.row(row)[row + 1..].iter().zip(&moved[row + 1..]).map(|(a, b)| a * b).sum();
            squares += (moved[row] / self.inverse_diagonal[row] + beyond - self.step[row]).powi(2);
            determinant *= f64::from(self.inverse_diagonal[row]);
        }
        -0.5 * squares - determinant.ln() as f32
    }

    /// A square, upper triangular R, by rows, for which the covariance in natural units is RR'.
    pub fn root(&self, deviations: &Vector) -> Vec<f32> {
        let width = self.upper.width;
        let mut root = vec![0.0; width * width];
        for column in 0..width {
            let mut unit = [[0.0; MOST_DIMENSIONS]];
            unit[0][column] = 1.0;
            self.solve(&mut unit);
            (0..=column).for_each(|row| root[row * width + column] = deviations[row] * unit[0][row]);
        }
        root
    }
}
