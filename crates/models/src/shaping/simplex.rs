//! Solves the shaping program by column generation (Dantzig and Wolfe, 1960).
//!
//! A column is a whole ranking, so the simplex method sees one row a constraint however many cells there are. The duals
//! of a basis are prices, and the ranking by those prices is the best column to bring in.

use crate::sparse::inner;

use super::{Demand, Infeasible, Plan, Prices, Program, Supply};

/// Rows and the objective are scaled to about 1.
const LEAST_GAIN: f64 = 1e-10;
const LEAST_PIVOT: f64 = 1e-11;
const MOST_SHORTFALL: f64 = 1e-8;
/// Far more than programs take. It ends a cycle among degenerate bases, at a plan that is still feasible.
const PIVOTS_A_ROW: usize = 5_000;

/// `clicks` times all clicks, plus the section's, is at least `bound`, or is exactly that.
struct Row {
    clicks: f64,
    section: Option<usize>,
    bound: f64,
    is_exact: bool,
}

enum Role {
    Ranking(Prices, Supply),
    Surplus,
    /// What the first ranking lacks to meet a row. It can only leave the basis.
    Shortfall(usize),
}

struct Column {
    role: Role,
    /// One for each row, and last its part in the sum of shares.
    entries: Vec<f64>,
}

struct Simplex<'a> {
    program: &'a Program,
    rows: Vec<Row>,
    /// The clicks and the value that count as 1.
    units: (f64, f64),
    columns: Vec<Column>,
    basis: Vec<usize>,
}

pub(super) fn solve(program: &Program, keep_clicks: f64, demands: &[Demand]) -> Result<Plan, Infeasible> {
    let before = program.supply(&Prices::CLICKS);
    let mut simplex = Simplex::new(program, keep_clicks, demands, &before);
    simplex.improve(false);
    let (plan, missed) = simplex.plan();
    if missed.is_empty() {
        simplex.improve(true);
        return Ok(simplex.plan().0);
    }
    let reached = |demand| match demand {
        Demand::Floor { section, .. } => plan.supply.sections[section as usize] / before.sections[section as usize],
        Demand::Target { section, .. } => plan.supply.sections[section as usize] / plan.supply.clicks,
    };
    Err(Infeasible(missed.into_iter().map(|row| (demands[row - 1], reached(demands[row - 1]))).collect()))
}

impl<'a> Simplex<'a> {
    /// Starts from the ranking by clicks, which meets the click floor in row 0.
    fn new(program: &'a Program, keep_clicks: f64, demands: &[Demand], before: &Supply) -> Simplex<'a> {
        let or_one = |unit: f64| if unit > 0.0 { unit } else { 1.0 };
        let most_value = program.supply(&Prices::scalarized(0.0)).value;
        let units = (or_one(before.clicks), or_one(most_value.abs().max(before.value.abs())));
        let floor = Row { clicks: 1.0, section: None, bound: keep_clicks * before.clicks / units.0, is_exact: false };
        let rows = demands.iter().map(|&demand| match demand {
            Demand::Floor { section, ratio } => {
                let bound = ratio * before.sections[usize::from(section)] / units.0;
                Row { clicks: 0.0, section: Some(section.into()), bound, is_exact: false }
            }
            Demand::Target { section, share } => {
                Row { clicks: -share, section: Some(section.into()), bound: 0.0, is_exact: true }
            }
        });
        let rows: Vec<_> = [floor].into_iter().chain(rows).collect();
        let mut simplex = Simplex { program, rows, units, columns: Vec::new(), basis: vec![0] };
        simplex.columns.push(simplex.column(Prices::CLICKS, before.clone()));
        for (at, row) in simplex.rows.iter().enumerate() {
            let lack = row.bound - simplex.columns[0].entries[at];
            let unit = |sign| (0..=simplex.rows.len()).map(|other| if other == at { sign } else { 0.0 }).collect();
            if !row.is_exact {
                simplex.columns.push(Column { role: Role::Surplus, entries: unit(-1.0) });
            }
            if row.is_exact || lack > LEAST_PIVOT {
                simplex.columns.push(Column { role: Role::Shortfall(at), entries: unit(lack.signum()) });
            }
            simplex.basis.push(simplex.columns.len() - 1);
        }
        simplex
    }

    fn column(&self, prices: Prices, supply: Supply) -> Column {
        let entry = |row: &Row| row.clicks * supply.clicks + row.section.map_or(0.0, |at| supply.sections[at]);
        let entries = self.rows.iter().map(|row| entry(row) / self.units.0).chain([1.0]).collect();
        Column { role: Role::Ranking(prices, supply), entries }
    }

    /// Raises the value or, until the rows are met, lowers the shortfall.
    fn improve(&mut self, for_value: bool) {
        let (clicks_unit, value_unit) = self.units;
        let worth = |column: &Column| match (&column.role, for_value) {
            (Role::Ranking(_, supply), true) => supply.value / value_unit,
            (Role::Shortfall(_), false) => -1.0,
            _ => 0.0,
        };
        for _ in 0..PIVOTS_A_ROW * self.rows.len() {
            let inverse = self.inverse();
            let dual = |row: usize| {
                self.basis.iter().zip(&inverse).map(|(&at, own)| worth(&self.columns[at]) * own[row]).sum()
            };
            let duals: Vec<f64> = (0..self.basis.len()).map(dual).collect();
            let gain = |column: &Column| worth(column) - inner(&duals, &column.entries);
            let known = (self.columns.iter().enumerate())
                .filter(|(at, column)| !matches!(column.role, Role::Shortfall(_)) && !self.basis.contains(at))
                .map(|(at, column)| (gain(column), at))
                .max_by(|one, other| one.0.total_cmp(&other.0));
            let entering = match known.filter(|(gain, _)| *gain > LEAST_GAIN) {
                Some((_, at)) => at,
                None => {
                    let value = if for_value { clicks_unit / value_unit } else { 0.0 };
                    let mut prices = Prices { value, click: 0.0, sections: vec![0.0; self.program.sections] };
                    for (row, dual) in self.rows.iter().zip(&duals) {
                        prices.click -= dual * row.clicks;
                        row.section.into_iter().for_each(|at| prices.sections[at] -= dual);
                    }
                    let supply = self.program.supply(&prices);
                    let column = self.column(prices, supply);
                    if gain(&column) <= LEAST_GAIN || self.columns.iter().any(|own| own.is_like(&column)) {
                        return;
                    }
                    self.columns.push(column);
                    self.columns.len() - 1
                }
            };
            let Some(leaving) = self.leaving(&inverse, entering, for_value) else { return };
            self.basis[leaving] = entering;
        }
    }

    /// The place in the basis that first reaches 0 as `entering` grows. Once rows are met, a shortfall may not move at all.
    fn leaving(&self, inverse: &[Vec<f64>], entering: usize, are_met: bool) -> Option<usize> {
        let room = |(place, (row, amount)): (usize, (&Vec<f64>, f64))| {
            let fall = inner(row, &self.columns[entering].entries);
            let is_held = are_met && matches!(self.columns[self.basis[place]].role, Role::Shortfall(_));
            let fall = if is_held { fall.abs() } else { fall };
            // The allowance prefers a large pivot among places that all but tie.
            (fall > LEAST_PIVOT).then(|| ((amount.max(0.0) + 1e-13) / fall, place))
        };
        let rooms = inverse.iter().zip(self.amounts(inverse)).enumerate().filter_map(room);
        rooms.min_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, place)| place)
    }

    fn amounts(&self, inverse: &[Vec<f64>]) -> Vec<f64> {
        let bounds: Vec<_> = self.rows.iter().map(|row| row.bound).chain([1.0]).collect();
        inverse.iter().map(|row| inner(row, &bounds)).collect()
    }

    /// Of the basis, by Gauss-Jordan elimination. It is small, and made afresh so that no error builds up.
    fn inverse(&self) -> Vec<Vec<f64>> {
        let size = self.basis.len();
        let augmented = |row: usize| {
            let entries = self.basis.iter().map(|&at| self.columns[at].entries[row]);
            entries.chain((0..size).map(|other| f64::from(other == row))).collect()
        };
        let mut rows: Vec<Vec<f64>> = (0..size).map(augmented).collect();
        for at in 0..size {
            let largest = (at..size).max_by(|&one, &other| rows[one][at].abs().total_cmp(&rows[other][at].abs()));
            rows.swap(at, largest.unwrap_or(at));
            let pivot: Vec<_> = rows[at].iter().map(|entry| entry / rows[at][at]).collect();
            for row in &mut rows {
                let factor = row[at];
                row.iter_mut().zip(&pivot).for_each(|(entry, pivot)| *entry -= factor * pivot);
            }
            rows[at] = pivot;
        }
        rows.into_iter().map(|mut row| row.split_off(size)).collect()
    }

    /// That of the basis, and the rows that it misses.
    fn plan(&self) -> (Plan, Vec<usize>) {
        let (mut plan, mut missed) = (Plan { mixture: Vec::new(), supply: Supply::default() }, Vec::new());
        for (&at, amount) in self.basis.iter().zip(self.amounts(&self.inverse())) {
            match &self.columns[at].role {
                Role::Ranking(prices, supply) if amount > 1e-12 => {
                    plan.mixture.push((amount, prices.clone()));
                    plan.supply.add(supply, amount);
                }
                Role::Shortfall(row) if amount > MOST_SHORTFALL => missed.push(*row),
                _ => {}
            }
        }
        missed.sort_unstable();
        (plan, missed)
    }
}

impl Column {
    /// Rounding in the duals can make a ranking that is already here seem a gain.
    fn is_like(&self, other: &Column) -> bool {
        matches!((&self.role, &other.role), (Role::Ranking(_, own), Role::Ranking(_, other)) if own == other)
    }
}
