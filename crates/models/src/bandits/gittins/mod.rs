//! Gittins indices: the sure click rate that is worth as much as showing an uncertain item, with the right to drop it.
//!
//! An index is `(shape + bonus) / rate`. Exposure has no natural unit, so the bonus, in clicks, depends only on the
//! shape and on the clicks expected in the future. It is solved once on a grid of those two, and interpolated.

mod stopping;
#[cfg(test)]
mod tests;

use std::array;
use std::sync::LazyLock;

use crate::Gamma;
use stopping::Future;

/// The index of an item that can get at most `exposure_to_come`. It rises from the mean as that grows.
///
/// The first call builds the table.
pub fn index(belief: Gamma, exposure_to_come: f64) -> f64 {
    static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(Future::Ending));
    TABLE.index(belief, exposure_to_come)
}

/// The index of an item that lives for ever, when each unit of exposure is worth `discount` times the one before.
pub fn discounted_index(belief: Gamma, discount: f64) -> f64 {
    static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(Future::Discounted));
    TABLE.index(belief, discount / (1.0 - discount))
}

/// Each row has twice the shape of the one before.
const ROWS: usize = 10;
const LEAST_SHAPE: f64 = 0.125;
const MOST_SHAPE: f64 = LEAST_SHAPE * (1 << (ROWS - 1)) as f64;
/// Columns are even in `sqrt(ln(1 + clicks))`, and reach nine million clicks.
const COLUMNS: usize = 21;
const COLUMN_WIDTH: f64 = 0.2;

/// Bonuses over their [`rough_bonus`], which leaves little to interpolate.
struct Table([[f64; COLUMNS]; ROWS]);

impl Table {
    fn new(future: Future) -> Table {
        Table(array::from_fn(|row| solve_row(future, LEAST_SHAPE * f64::from(1 << row))))
    }

    fn index(&self, belief: Gamma, exposure: f64) -> f64 {
        let clicks = (belief.mean() * exposure).clamp(0.0, 1e15);
        if belief.shape <= MOST_SHAPE {
            return (belief.shape + self.bonus(belief.shape, clicks)) / belief.rate;
        }
        // The cube root of such a Gamma is as good as normal, so there the index is a number of standard deviations
        // that depends only on the ratio of the future to the past.
        let smaller = MOST_SHAPE / belief.shape;
        let rise = (1.0 + self.bonus(MOST_SHAPE, clicks * smaller) / MOST_SHAPE).cbrt() - 1.0;
        belief.mean() * (1.0 + rise * smaller.sqrt()).powi(3)
    }

    fn bonus(&self, shape: f64, clicks: f64) -> f64 {
        let (row, down) = cell((shape / LEAST_SHAPE).log2(), ROWS);
        let (column, across) = cell(column_of(clicks), COLUMNS);
        let along = |row: &[f64; COLUMNS]| between(row[column], row[column + 1], across);
        between(along(&self.0[row]), along(&self.0[row + 1]), down) * rough_bonus(shape, clicks)
    }
}

/// The solver works in units of the index, so the clicks that a solution is for are known only afterwards. Each is
/// aimed at a column by the one before, and the row is read off the curve that they trace.
fn solve_row(future: Future, shape: f64) -> [f64; COLUMNS] {
    let mut curve = [(0.0, 1.0); COLUMNS];
    for column in 1..COLUMNS {
        let aim = (column as f64 * COLUMN_WIDTH).powi(2).exp_m1();
        let rate = shape + curve[column - 1].1 * rough_bonus(shape, aim);
        let (bonus, clicks) = stopping::solve(future, shape, rate, aim * rate / shape);
        curve[column] = (column_of(clicks), bonus / rough_bonus(shape, clicks));
    }
    array::from_fn(|column| {
        let next = curve.partition_point(|point| point.0 < column as f64).clamp(1, COLUMNS - 1);
        let (from, to) = (curve[next - 1], curve[next]);
        between(from.1, to.1, (column as f64 - from.0) / (to.0 - from.0))
    })
}

/// Exact as `clicks` tends to 0, and of the right order elsewhere.
fn rough_bonus(shape: f64, clicks: f64) -> f64 {
    clicks / ((1.0 + clicks) * (1.0 + clicks / (shape + 1.0))).sqrt()
}

fn column_of(clicks: f64) -> f64 {
    clicks.ln_1p().sqrt() / COLUMN_WIDTH
}

/// The grid point before `position`, and how far it is to the next. Positions off the grid go to its edge.
fn cell(position: f64, points: usize) -> (usize, f64) {
    let before = (position as usize).min(points - 2);
    (before, (position - before as f64).clamp(0.0, 1.0))
}

fn between(from: f64, to: f64, fraction: f64) -> f64 {
    from + (to - from) * fraction
}
