//! Click shaping: giving up a few clicks for what follows them (Agarwal's talk).
//!
//! Under any [`Prices`], the best plan ranks each segment's items by click rate times price. Every optimum of the linear
//! program is a mixture of a few such rankings, so a solution also serves visitors and items that it was not solved for.

mod simplex;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

/// The most floors and targets of one program.
pub const MOST_DEMANDS: usize = 64;

/// What an item would get from a segment, in the top slot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    pub rate: f64,
    /// For each click.
    pub value: f64,
    pub section: Option<u16>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Segment {
    pub visits: f64,
    pub cells: Vec<Cell>,
    /// From the top slot down.
    pub slot_weights: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    pub segments: Vec<Segment>,
    pub sections: usize,
}

/// What a click is worth: `value` times its value, plus `click`, plus its section's premium.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    pub value: f64,
    pub click: f64,
    /// Those past the end are 0.
    pub sections: Vec<f64>,
}

/// What a plan gets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Supply {
    pub clicks: f64,
    pub value: f64,
    /// The clicks of each.
    pub sections: Vec<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Demand {
    /// At least this many times the clicks that the section gets without shaping.
    Floor { section: u16, ratio: f64 },
    /// Exactly this share of all clicks.
    Target { section: u16, share: f64 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// Each with the share of visits that are ranked by it.
    pub mixture: Vec<(f64, Prices)>,
    pub supply: Supply,
}

/// The demands that the nearest plan misses, each with the ratio or share that this plan reaches.
#[derive(Clone, Debug, PartialEq)]
pub struct Infeasible(pub Vec<(Demand, f64)>);

impl Prices {
    pub const CLICKS: Prices = Prices::scalarized(1.0);

    /// The talk's s-MOP: `lambda` for a click, and `1 - lambda` for a unit of value.
    pub const fn scalarized(lambda: f64) -> Prices {
        Prices { value: 1.0 - lambda, click: lambda, sections: Vec::new() }
    }

    #[inline]
    pub fn of(&self, value: f64, section: Option<u16>) -> f64 {
        let premium = section.and_then(|section| self.sections.get(usize::from(section)));
        self.value * value + self.click + premium.unwrap_or(&0.0)
    }
}

impl Supply {
    fn add(&mut self, other: &Supply, share: f64) {
        self.clicks += share * other.clicks;
        self.value += share * other.value;
        self.sections.resize(other.sections.len(), 0.0);
        self.sections.iter_mut().zip(&other.sections).for_each(|(own, other)| *own += share * other);
    }
}

impl Segment {
    /// Hands over the cell of each slot, by its index, and that slot's weight. Of equal cells, the more valuable wins.
    #[inline]
    pub fn fill(&self, prices: &Prices, mut place: impl FnMut(usize, f64)) {
        let worth = |(at, cell): (usize, &Cell)| (cell.rate * prices.of(cell.value, cell.section), at);
        let value = |at: usize| self.cells[at].rate * self.cells[at].value;
        let is_better = |one: (f64, usize), other: (f64, usize)| {
            one.0 > other.0 || one.0 == other.0 && value(one.1) > value(other.1)
        };
        let worths = self.cells.iter().enumerate().map(worth);
        if let [weight] = self.slot_weights[..] {
            let best = worths.reduce(|best, next| if is_better(next, best) { next } else { best });
            return best.into_iter().for_each(|(_, at)| place(at, weight));
        }
        let mut best = Vec::with_capacity(self.slot_weights.len() + 1);
        for next in worths {
            let slot = best.iter().rposition(|&kept| !is_better(next, kept)).map_or(0, |above| above + 1);
            if slot < self.slot_weights.len() {
                best.insert(slot, next);
                best.truncate(self.slot_weights.len());
            }
        }
        best.into_iter().zip(&self.slot_weights).for_each(|((_, at), &weight)| place(at, weight));
    }
}

impl Program {
    /// The plan that ranks everyone by `prices`.
    pub fn ranked_by(&self, prices: Prices) -> Plan {
        Plan { supply: self.supply(&prices), mixture: vec![(1.0, prices)] }
    }

    /// The talk's g-MOP: the most value, with at least the share `keep_clicks` of the most clicks and every demand met.
    pub fn solve(&self, keep_clicks: f64, demands: &[Demand]) -> Result<Plan, Infeasible> {
        assert!((0.0..=1.0).contains(&keep_clicks) && demands.len() <= MOST_DEMANDS);
        simplex::solve(self, keep_clicks, demands)
    }

    /// The Pareto curve: the best supply under each click floor at which the demands can be met.
    pub fn curve(&self, demands: &[Demand]) -> Vec<(f64, Supply)> {
        let floors = [1.0, 0.99, 0.98, 0.97, 0.96, 0.95, 0.925, 0.9, 0.85, 0.8, 0.7, 0.5, 0.0];
        floors.into_iter().filter_map(|keep| Some((keep, self.solve(keep, demands).ok()?.supply))).collect()
    }

    fn supply(&self, prices: &Prices) -> Supply {
        let mut supply = Supply { sections: vec![0.0; self.sections], ..Supply::default() };
        for segment in &self.segments {
            segment.fill(prices, |at, weight| {
                let Cell { rate, value, section } = segment.cells[at];
                let clicks = segment.visits * weight * rate;
                supply.clicks += clicks;
                supply.value += clicks * value;
                section.into_iter().for_each(|section| supply.sections[usize::from(section)] += clicks);
            });
        }
        supply
    }
}
