//! The rows of a matrix that are most like each row.

use rayon::prelude::*;

use crate::sparse::{Entry, Sparse};

/// A longer column is thinned to about this many entries, so that time grows with the entries and not their square.
const LONGEST_COLUMN: usize = 1_500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Similarity {
    /// The cosine over the `n` columns that both rows have, times `n / (n + shrink)`.
    Cosine { shrink: f32 },
    /// The columns that both rows have, as a share of those that either has.
    Jaccard,
}

/// Sums over the columns that two rows share: of 1, of their product, and of each one's square. It fits one register.
type Overlap = [f32; 4];

/// For each row, up to `count` others whose similarity is above zero, in order of number.
pub fn most_similar(rows: &Sparse, similarity: Similarity, count: usize) -> Vec<Vec<Entry>> {
    let columns = rows.transposed();
    let of_row = |(overlaps, met): &mut (Vec<Overlap>, Vec<u32>), own: usize| {
        let mut count_met = 0;
        for &(column, value) in rows.row(own) {
            let others = columns.row(column as usize);
            let stride = others.len().div_ceil(LONGEST_COLUMN);
            for &(other, theirs) in others[column as usize % stride..].iter().step_by(stride) {
                let (overlap, added) =
                    (&mut overlaps[other as usize], [1.0, value * theirs, value * value, theirs * theirs]);
                // Whether a row is new cannot be foreseen, so this has no branch.
                met[count_met] = other;
                count_met += usize::from(overlap[0] == 0.0);
                *overlap = std::array::from_fn(|at| overlap[at] + added[at]);
            }
        }
        let (mut similar, mut count_kept) = (vec![(0, 0.0); count_met], 0);
        for &other in &met[..count_met] {
            let [count, product, own_squares, their_squares] = std::mem::take(&mut overlaps[other as usize]);
            let value = match similarity {
                Similarity::Cosine { shrink } => {
                    product * count / (own_squares.sqrt() * their_squares.sqrt() * (count + shrink))
                }
                Similarity::Jaccard => count / ((rows.row(own).len() + rows.row(other as usize).len()) as f32 - count),
            };
            similar[count_kept] = (other, value);
            count_kept += usize::from((other as usize != own) & (value > 0.0) & value.is_finite());
        }
        similar.truncate(count_kept);
        if similar.len() > count {
            // Positive floats sort as their bits do.
            similar.select_nth_unstable_by_key(count, |&(other, value)| {
                u64::from(!value.to_bits()) << 32 | u64::from(other)
            });
        }
        let mut kept = similar[..count.min(similar.len())].to_vec();
        kept.sort_unstable_by_key(|entry| entry.0);
        kept
    };
    let overlaps = || (vec![Overlap::default(); rows.height()], vec![0; rows.height() + 1]);
    (0..rows.height()).into_par_iter().with_min_len(64).map_init(overlaps, of_row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows() -> Sparse {
        let rows =
            [vec![(0, 3.0), (1, 4.0), (2, 9.0)], vec![(0, 4.0), (1, 3.0), (3, 1.0)], vec![(0, -1.0)], vec![(2, 2.0)]];
        Sparse::from_rows(4, rows)
    }

    #[test]
    fn cosines_are_over_shared_columns_and_shrink_with_their_number() {
        let similar = most_similar(&rows(), Similarity::Cosine { shrink: 2.0 }, 9);
        assert_eq!(similar[0], [(1, 24.0 / 25.0 * 2.0 / 4.0), (3, 1.0 / 3.0)]);
        assert_eq!(similar[2], []);
    }

    #[test]
    fn only_the_most_similar_are_kept() {
        assert_eq!(most_similar(&rows(), Similarity::Jaccard, 1)[0], [(1, 2.0 / 4.0)]);
    }
}
