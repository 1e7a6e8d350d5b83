//! Finds the nearest of a few centres to a sparse row.

use serde::{Deserialize, Serialize};

use crate::sparse::{Entry, inner};

/// Centres are scored this many at a time, which fits the vector registers of any 64-bit processor.
const LANES: usize = 24;

/// The nearest centre `c` to `x` has the highest `x·c − |c|²/2`, so a row costs only as much as it has entries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Nearest {
    blocks: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Block {
    /// Minus infinity in the lanes that have no centre.
    biases: [f32; LANES],
    /// For each column.
    weights: Vec<[f32; LANES]>,
}

impl Nearest {
    pub fn new(centres: &[Vec<f64>]) -> Nearest {
        let score = |centre: &Vec<f64>| (centre.clone(), -inner(centre, centre) / 2.0);
        Nearest::from_scores(&centres.iter().map(score).collect::<Vec<_>>())
    }

    /// From each centre's weights and bias.
    pub(super) fn from_scores(scores: &[(Vec<f64>, f64)]) -> Nearest {
        let block = |scores: &[(Vec<f64>, f64)]| {
            let mut block =
                Block { biases: [f32::NEG_INFINITY; LANES], weights: vec![[0.0; LANES]; scores[0].0.len()] };
            for (lane, (weights, bias)) in scores.iter().enumerate() {
                block.biases[lane] = *bias as f32;
                block.weights.iter_mut().zip(weights).for_each(|(lanes, weight)| lanes[lane] = *weight as f32);
            }
            block
        };
        Nearest { blocks: scores.chunks(LANES).map(block).collect() }
    }

    pub fn centres(&self) -> usize {
        self.blocks.iter().flat_map(|block| block.biases).filter(|bias| bias.is_finite()).count()
    }

    /// The index of the nearest centre; of several, the first.
    pub fn place(&self, row: &[Entry]) -> usize {
        let (mut best, mut highest) = (0, f32::NEG_INFINITY);
        let higher = |one: f32, other: f32| if other > one { other } else { one };
        for (index, block) in self.blocks.iter().enumerate() {
            // Four at a time, and with no branch that depends on where the best is.
            let scores = block.scores(row);
            let mut peaks = [highest; 4];
            for lane in 0..LANES {
                peaks[lane % 4] = higher(peaks[lane % 4], scores[lane]);
            }
            let peak = peaks.into_iter().fold(highest, higher);
            if peak > highest {
                let lanes = scores.iter().rfold(0_u32, |lanes, score| lanes << 1 | u32::from(*score == peak));
                (best, highest) = (index * LANES + lanes.trailing_zeros() as usize, peak);
            }
        }
        best
    }
}

impl Block {
    /// Kept apart from the search for the best, which would stop the compiler from using vectors here.
    #[inline(never)]
    fn scores(&self, row: &[Entry]) -> [f32; LANES] {
        let mut scores = self.biases;
        for &(column, value) in row {
            let weights = &self.weights[column as usize];
            for lane in 0..LANES {
                scores[lane] += value * weights[lane];
            }
        }
        scores
    }
}
