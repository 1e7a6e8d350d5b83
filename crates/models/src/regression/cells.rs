//! Responses, grouped by item.

use crate::sparse::Sparse;

/// What one user made of an item.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    pub user: u32,
    /// A row of [`Table::observations`], if that has any columns.
    pub observation: u32,
    /// The mean rating, or clicks for each unit of weight.
    pub target: f32,
    /// Above zero.
    pub weight: f32,
}

#[derive(Clone, Debug)]
pub struct Table<'a> {
    pub users: &'a Sparse,
    pub items: &'a Sparse,
    pub observations: &'a Sparse,
    /// For each row of `items`. An item with none plays no part.
    pub cells: Vec<&'a [Cell]>,
}

impl Table<'_> {
    pub(super) fn observation(&self, cell: &Cell) -> &[crate::sparse::Entry] {
        if self.observations.width() == 0 { &[] } else { self.observations.row(cell.observation as usize) }
    }

    pub fn mean(&self) -> f64 {
        let (total, weight) = totals(self.cells.iter().copied().flatten());
        total / weight.max(f64::MIN_POSITIVE)
    }

    /// Each user's share of all the weight.
    pub(super) fn user_shares(&self) -> Vec<f64> {
        let mut shares = vec![0.0; self.users.height()];
        self.cells.iter().copied().flatten().for_each(|cell| shares[cell.user as usize] += f64::from(cell.weight));
        let total = shares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        shares.into_iter().map(|weight| weight / total).collect()
    }
}

/// Of weight × target, and of weight.
pub(super) fn totals<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> (f64, f64) {
    let add =
        |(total, weight), cell: &Cell| (total + f64::from(cell.weight * cell.target), weight + f64::from(cell.weight));
    cells.into_iter().fold((0.0, 0.0), add)
}
