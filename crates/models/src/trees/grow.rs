//! Grows one tree greedily, from histograms.

use std::ops::{Add, AddAssign, Sub};

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::binned::{Binned, Cut};
use super::{Node, Tree};

/// More rows than this are halved between threads. The halves do not depend on how many threads there are.
const MOST_ROWS_A_TASK: usize = 1 << 16;

/// The best value for some rows is `total / weight`: their mean target, or a Newton step.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sums {
    pub total: f64,
    pub weight: f64,
}

impl Add for Sums {
    type Output = Sums;

    fn add(self, other: Sums) -> Sums {
        Sums { total: self.total + other.total, weight: self.weight + other.weight }
    }
}

impl AddAssign for Sums {
    fn add_assign(&mut self, other: Sums) {
        *self = *self + other;
    }
}

impl Sub for Sums {
    type Output = Sums;

    fn sub(self, other: Sums) -> Sums {
        Sums { total: self.total - other.total, weight: self.weight - other.weight }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub depth: usize,
    /// Of a leaf. Above zero.
    pub least_weight: f64,
    /// Added to a leaf's weight, which shrinks its value.
    pub penalty: f64,
    /// The chance that a column is considered at a node.
    pub column_share: f64,
}

/// Sums by bin, which are right only in `columns`: those that may still part the node's rows.
struct Histogram {
    bins: Vec<Sums>,
    columns: Vec<u32>,
}

pub(super) struct Grower<'a> {
    binned: &'a Binned,
    limits: Limits,
    random: Xoshiro256PlusPlus,
    spare_bins: Vec<Vec<Sums>>,
    spare_rows: Vec<u32>,
    nodes: Vec<Node>,
}

/// What a node is given: rows to learn from, and others that only want to know their leaf.
struct Rows<'a> {
    taught: &'a mut [u32],
    carried: &'a mut [u32],
}

impl<'a> Grower<'a> {
    pub fn new(binned: &'a Binned, limits: Limits, random: Xoshiro256PlusPlus) -> Grower<'a> {
        Grower { binned, limits, random, spare_bins: Vec::new(), spare_rows: Vec::new(), nodes: Vec::new() }
    }

    /// Fits the `sums` of the rows in `taught`, and tells `place` the leaf's value for those and for `carried`.
    pub fn grow(&mut self, sums: &[Sums], taught: &[u32], carried: &[u32], mut place: impl FnMut(usize, f32)) -> Tree {
        let (taught, carried) = (&mut taught.to_vec(), &mut carried.to_vec());
        let whole = taught.iter().fold(Sums::default(), |whole, &row| whole + sums[row as usize]);
        let histogram = self.histogram(sums, taught, self.binned.varied_columns());
        self.nodes = vec![Node::Leaf(0.0)];
        self.branch(sums, (0, 0), Rows { taught, carried }, whole, Some(histogram), &mut place);
        Tree { nodes: std::mem::take(&mut self.nodes) }
    }

    fn branch(
        &mut self,
        sums: &[Sums],
        (node, depth): (usize, usize),
        rows: Rows<'_>,
        whole: Sums,
        mut histogram: Option<Histogram>,
        place: &mut impl FnMut(usize, f32),
    ) {
        let Some((cut, low)) = histogram.as_mut().and_then(|histogram| self.best_cut(histogram, whole)) else {
            let value = (whole.total / (whole.weight + self.limits.penalty).max(f64::MIN_POSITIVE)) as f32;
            self.nodes[node] = Node::Leaf(value);
            rows.taught.iter().chain(&*rows.carried).for_each(|&row| place(row as usize, value));
            self.spare_bins.extend(histogram.map(|histogram| histogram.bins));
            return;
        };
        let first = self.nodes.len();
        self.nodes[node] = self.binned.node(cut, first);
        self.nodes.extend([Node::Leaf(0.0); 2]);
        let (taught, carried) = (self.part(rows.taught, cut), self.part(rows.carried, cut));
        let mut small = (first, Rows { taught: taught.0, carried: carried.0 }, low);
        let mut large = (first + 1, Rows { taught: taught.1, carried: carried.1 }, whole - low);
        if small.1.taught.len() > large.1.taught.len() {
            std::mem::swap(&mut small, &mut large);
        }
        // Only the smaller side is counted. The larger has what is left of the parent's histogram.
        let mut of_small = None;
        if depth + 1 >= self.limits.depth || low.weight.max(whole.weight - low.weight) < 2.0 * self.limits.least_weight
        {
            self.spare_bins.extend(histogram.take().map(|histogram| histogram.bins));
        } else if let Some(parent) = &mut histogram {
            let counted = self.histogram(sums, small.1.taught, parent.columns.clone());
            for bin in parent.columns.iter().flat_map(|&column| self.binned.columns[column as usize].bins()) {
                parent.bins[bin] = parent.bins[bin] - counted.bins[bin];
            }
            of_small = Some(counted);
        }
        self.branch(sums, (small.0, depth + 1), small.1, small.2, of_small, place);
        self.branch(sums, (large.0, depth + 1), large.1, large.2, histogram, place);
    }

    fn histogram(&mut self, sums: &[Sums], rows: &[u32], columns: Vec<u32>) -> Histogram {
        let mut bins = self.spare_bins.pop().unwrap_or_else(|| vec![Sums::default(); self.binned.bin_count()]);
        columns.iter().for_each(|&column| bins[self.binned.columns[column as usize].bins()].fill(Sums::default()));
        count(self.binned, sums, rows, &mut bins);
        Histogram { bins, columns }
    }

    /// The cut that gains most, and the sums below it. Drops the columns that have no cut within the limits.
    fn best_cut(&mut self, histogram: &mut Histogram, whole: Sums) -> Option<(Cut, Sums)> {
        let Limits { least_weight, penalty, column_share, .. } = self.limits;
        if whole.weight < 2.0 * least_weight {
            return None;
        }
        let worth = |sums: Sums| sums.total * sums.total / (sums.weight + penalty);
        // The best of the columns that were drawn and, in case none of those will do, of the others.
        let mut best = [(worth(whole) * (1.0 + 1e-9), None); 2];
        histogram.columns.retain(|&at| {
            let column = &self.binned.columns[at as usize];
            let bins = &histogram.bins[column.bins()];
            let zeros = bins.iter().fold(whole, |left, bin| left - *bin);
            let best = &mut best[usize::from(column_share < 1.0 && self.random.random::<f64>() >= column_share)];
            let (mut low, mut can_part) = (Sums::default(), false);
            for (bin, sums) in (0..).zip(&bins[..bins.len() - 1]) {
                low += if bin == column.bin_of_zero { zeros } else { *sums };
                let high = whole - low;
                if low.weight >= least_weight && high.weight >= least_weight {
                    can_part = true;
                    let both = worth(low) + worth(high);
                    if both > best.0 {
                        *best = (both, Some((Cut { column: at, bin }, low)));
                    }
                }
            }
            can_part
        });
        best[0].1.or(best[1].1)
    }

    /// Keeps the order on each side, so that memory is read forwards. The loop has no branch to mispredict.
    fn part<'r>(&mut self, rows: &'r mut [u32], cut: Cut) -> (&'r mut [u32], &'r mut [u32]) {
        let above = self.binned.above(cut);
        self.spare_rows.resize(rows.len().max(self.spare_rows.len()), 0);
        let spare = self.spare_rows.as_mut_slice();
        let mut low = 0;
        for at in 0..rows.len() {
            let row = rows[at];
            (rows[low], spare[at - low]) = (row, row);
            low += usize::from(!above(row as usize));
        }
        let (low, high) = rows.split_at_mut(low);
        high.copy_from_slice(&spare[..high.len()]);
        (low, high)
    }
}

fn count(binned: &Binned, sums: &[Sums], rows: &[u32], bins: &mut [Sums]) {
    if rows.len() > MOST_ROWS_A_TASK {
        let (first, second) = rows.split_at(rows.len() / 2);
        let mut others = vec![Sums::default(); bins.len()];
        rayon::join(|| count(binned, sums, first, bins), || count(binned, sums, second, &mut others));
        bins.iter_mut().zip(others).for_each(|(bin, other)| *bin += other);
        return;
    }
    for &row in rows {
        let own = sums[row as usize];
        binned.row(row as usize).iter().for_each(|&bin| bins[bin as usize] += own);
    }
}
