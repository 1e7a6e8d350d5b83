//! How much more or less each segment clicks on each topic than it would if all segments liked the same things.
//!
//! Without tastes, a row's click rate is a product of three factors: its segment's, its item's and its slot's. A cell
//! compares its clicks with those that the best such product expects.

use foldhash::HashMap;
use serde::Serialize;

use super::log::Log;
use super::row::Row;
use super::topics::Topics;

const ROUNDS: usize = 30;
/// Below this many clicks, both made and expected, a cell could be off by half or more.
const THIN: f64 = 15.0;
/// The least and the most that the prior is worth, in clicks.
const PRIOR_CLICKS: (f64, f64) = (2.0, 1_000.0);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tastes {
    /// The items' feature that gave the topics. Without one, they are the most clicked items.
    pub feature: Option<String>,
    /// Whether only the rows that were served at random were used.
    pub random_rows: bool,
    pub topics: Vec<String>,
    /// For each segment, for each topic.
    pub cells: Vec<Vec<Taste>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Taste {
    pub clicks: f64,
    pub expected: f64,
    /// The one over the other, shrunk towards 1. There is none if no click was expected.
    pub ratio: Option<f64>,
    pub thin: bool,
}

/// The rows that share a level of each factor.
struct Cell {
    /// The segment, the listing, and the slot within its module.
    levels: [usize; 3],
    clicks: f64,
    expected: f64,
}

/// A taste for each of `segments` and each topic. `rows` come with their segments.
pub fn fit<'r>(
    log: &Log,
    rows: impl Iterator<Item = (&'r Row, usize)>,
    segments: usize,
    topics: &Topics,
) -> Vec<Vec<Taste>> {
    let (mut cells, mut indexes) = (Vec::new(), HashMap::default());
    let (mut clicks, mut squares) = (0.0, 0.0);
    for (row, segment) in rows {
        let levels =
            [segment, row.listing as usize, (log.listing(row).module as usize) << u8::BITS | usize::from(row.slot)];
        let index = *indexes.entry(levels).or_insert_with(|| {
            cells.push(Cell { levels, clicks: 0.0, expected: 0.0 });
            cells.len() - 1
        });
        let weight = f64::from(row.weight);
        cells[index].expected += weight;
        if row.click {
            cells[index].clicks += weight;
            (clicks, squares) = (clicks + weight, squares + weight * weight);
        }
    }
    match_margins(&mut cells);

    let mut topics_of = vec![Vec::new(); log.listings.values.len()];
    for (topic, (_, listings)) in topics.topics.iter().enumerate() {
        listings.iter().for_each(|listing| topics_of[*listing].push(topic));
    }
    // Weights add no evidence, so clicks are counted in units of a click's usual weight.
    let unit = if clicks > 0.0 { squares / clicks } else { 1.0 };
    let mut tastes = vec![vec![Taste::default(); topics.topics.len()]; segments];
    for Cell { levels: [segment, listing, _], clicks, expected } in cells {
        for topic in &topics_of[listing] {
            tastes[segment][*topic].clicks += clicks / unit;
            tastes[segment][*topic].expected += expected / unit;
        }
    }
    shrink(&mut tastes);
    tastes
}

/// Iterative proportional fitting: scales what is expected until each level of each factor has its own clicks.
fn match_margins(cells: &mut [Cell]) {
    let counts = [0, 1, 2].map(|factor| cells.iter().map(|cell| cell.levels[factor] + 1).max().unwrap_or(0));
    for factor in (0..ROUNDS).flat_map(|_| [2, 1, 0]) {
        let mut margins = vec![(0.0, 0.0); counts[factor]];
        for cell in cells.iter() {
            let (clicks, expected) = &mut margins[cell.levels[factor]];
            (*clicks, *expected) = (*clicks + cell.clicks, *expected + cell.expected);
        }
        for cell in cells.iter_mut().filter(|cell| cell.expected > 0.0) {
            let (clicks, expected) = margins[cell.levels[factor]];
            cell.expected *= clicks / expected;
        }
    }
}

/// The posterior mean under a gamma prior around 1, whose variance is what the cells show beyond Poisson noise.
fn shrink(tastes: &mut [Vec<Taste>]) {
    let informed = || tastes.iter().flatten().filter(|taste| taste.expected >= 1.0);
    let excess: f64 = informed().map(|taste| (taste.clicks - taste.expected).powi(2) / taste.expected - 1.0).sum();
    let expected: f64 = informed().map(|taste| taste.expected).sum();
    let prior = if excess > 0.0 { (expected / excess).clamp(PRIOR_CLICKS.0, PRIOR_CLICKS.1) } else { PRIOR_CLICKS.1 };
    for taste in tastes.iter_mut().flatten() {
        taste.ratio = (taste.expected > 0.0).then(|| (taste.clicks + prior) / (taste.expected + prior));
        taste.thin = taste.clicks.max(taste.expected) < THIN;
    }
}
