//! Rows of numbers padded for vector instructions, and functions that the compiler can vectorise.

pub(crate) const LANES: usize = 16;
pub(crate) type Block = [f32; LANES];

/// Rows of `width` numbers. Each is padded with zeros to whole blocks.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub width: usize,
    /// Blocks in a row.
    pub stride: usize,
    pub blocks: Vec<Block>,
}

impl Table {
    pub fn zeros(height: usize, width: usize) -> Table {
        let stride = width.div_ceil(LANES);
        Table { width, stride, blocks: vec![[0.0; LANES]; height * stride] }
    }

    pub fn height(&self) -> usize {
        self.blocks.len() / self.stride
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> &[f32] {
        &self.blocks[index * self.stride..].as_flattened()[..self.width]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, index: usize) -> &mut [f32] {
        &mut self.blocks[index * self.stride..].as_flattened_mut()[..self.width]
    }

    /// `self += factor × other`
    pub fn add(&mut self, factor: f32, other: &Table) {
        add_scaled(self.blocks.as_flattened_mut(), factor, other.blocks.as_flattened());
    }

    /// Makes this the mean of `count` tables, of which `latest` is the last.
    pub fn average(&mut self, latest: &Table, count: usize) {
        average(self.blocks.as_flattened_mut(), latest.blocks.as_flattened(), count);
    }

    /// The first `height` rows, without padding.
    pub fn packed(&self, height: usize) -> Vec<f32> {
        (0..height).flat_map(|index| self.row(index)).copied().collect()
    }
}

/// `sum += factor × term`
#[inline(always)]
pub(crate) fn add_scaled(sum: &mut [f32], factor: f32, term: &[f32]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += factor * term);
}

/// Makes `mean` that of `count` vectors, of which `latest` is the last.
#[inline(always)]
pub(crate) fn average(mean: &mut [f32], latest: &[f32], count: usize) {
    let share = 1.0 / count as f32;
    mean.iter_mut().zip(latest).for_each(|(mean, latest)| *mean += share * (latest - *mean));
}

/// `e^x` for `x` at most 0, to single precision, with no branch or call.
#[inline(always)]
pub(crate) fn decay(x: f32) -> f32 {
    /// Adding this rounds to a whole number, which is left in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let x = if x < -80.0 { -80.0 } else { x };
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * std::f32::consts::LN_2;
    let series =
        [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0].iter().fold(1.0 / 720.0, |sum, term| sum * rest + term);
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// `ln(1 + x)` for `x` from 0 to 1, likewise.
#[inline(always)]
pub(crate) fn ln_1p(x: f32) -> f32 {
    let ratio = x / (2.0 + x);
    let terms = [1.0 / 11.0, 1.0 / 9.0, 1.0 / 7.0, 0.2, 1.0 / 3.0, 1.0];
    2.0 * ratio * terms.iter().fold(1.0 / 13.0, |sum, term| sum * (ratio * ratio) + term)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_series_agree_with_the_standard_library() {
        for step in 0..=1_000 {
            let (x, share) = (step as f32 * -0.02, step as f32 * 1e-3);
            assert!((decay(x) / x.exp() - 1.0).abs() < 2e-6, "{x}");
            assert!((ln_1p(share) - share.ln_1p()).abs() <= 5e-7 * share, "{share}");
        }
    }
}
