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

/// Over the columns that two rows share.
#[derive(Clone, Copy, Default)]
struct Overlap {
    count: f32,
    product: f32,
    squares: [f32; 2],
}

/// For each row, up to `count` others whose similarity is above zero, in order of number.
pub fn most_similar(rows: &Sparse, similarity: Similarity, count: usize) -> Vec<Vec<Entry>> {
    let columns = rows.transposed();
    let of_row = |overlaps: &mut Vec<Overlap>, own: usize| {
        let mut met = Vec::new();
        for &(column, value) in rows.row(own) {
            let others = columns.row(column as usize);
            let stride = others.len().div_ceil(LONGEST_COLUMN);
            for &(other, theirs) in others.iter().skip(column as usize % stride).step_by(stride) {
                let overlap = &mut overlaps[other as usize];
                met.extend((overlap.count == 0.0).then_some(other));
                overlap.count += 1.0;
                overlap.product += value * theirs;
                overlap.squares = [overlap.squares[0] + value * value, overlap.squares[1] + theirs * theirs];
            }
        }
        let measure = |other: u32| {
            let Overlap { count, product, squares } = std::mem::take(&mut overlaps[other as usize]);
            let value = match similarity {
                Similarity::Cosine { shrink } => {
                    product / (squares[0].sqrt() * squares[1].sqrt()) * count / (count + shrink)
                }
                Similarity::Jaccard => count / ((rows.row(own).len() + rows.row(other as usize).len()) as f32 - count),
            };
            (other as usize != own && value > 0.0 && value.is_finite()).then_some((other, value))
        };
        let mut similar: Vec<Entry> = met.into_iter().filter_map(measure).collect();
        if similar.len() > count {
            similar.select_nth_unstable_by(count, |one, other| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0)));
        }
        let mut kept = similar[..count.min(similar.len())].to_vec();
        kept.sort_unstable_by_key(|entry| entry.0);
        kept
    };
    let overlaps = || vec![Overlap::default(); rows.height()];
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
