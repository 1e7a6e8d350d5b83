//! A Markov random field: an id departs from its regression as its neighbours in a graph do.
//!
//! With edge weights W and their row sums D, departures have the precision `(D − ρW) / variance`. An id with no
//! neighbour has a row sum of 1. Neighbours cannot be drawn at once, so the graph is coloured and drawn by colour.

use super::effects::{Effects, Pass, Totals};
use crate::sparse::Sparse;
use crate::vector::{Table, add_scaled};

/// The precision is singular at 1.
const GREATEST_CORRELATION: f32 = 0.99;

pub(super) struct Field<'a> {
    /// Symmetric. Rows past the observed ids are of guests, who are left out of the fit.
    graph: &'a Sparse,
    colours: Vec<u32>,
    /// ρ
    pub correlation: f32,
}

impl<'a> Field<'a> {
    /// Gives `effects` the spreads that the graph implies.
    pub fn new(graph: &'a Sparse, effects: &mut Effects) -> Field<'a> {
        let (ids, mut colours) = (effects.ids(), Vec::<u32>::new());
        for (id, neighbours) in graph.rows().enumerate().take(ids) {
            let mut taken: Vec<_> =
                neighbours.iter().filter_map(|(other, _)| colours.get(*other as usize).copied()).collect();
            taken.sort_unstable();
            taken.dedup();
            colours.push(taken.iter().zip(0..).take_while(|(taken, free)| *taken == free).count() as u32);
            let total: f32 = observed(graph, id, ids).map(|(_, weight)| weight).sum();
            effects.spreads[id] /= if total > 0.0 { total } else { 1.0 };
        }
        Field { graph, colours, correlation: 0.5 }
    }

    /// The E-step, and then a scoring step for ρ on the pseudo-likelihood. The centres end as they were.
    pub fn draw(&mut self, effects: &mut Effects, pass: Pass<'_>) -> Totals {
        let (width, centres) = (effects.draws.width, effects.centres.clone());
        let (mut totals, mut leads) = (Totals::new(width), Table::zeros(effects.ids(), width));
        for colour in 0..=self.colours.iter().copied().max().unwrap_or(0) {
            let has_colour = |id: usize| self.colours[id] == colour;
            for id in (0..effects.ids()).filter(|&id| has_colour(id)) {
                let lead = self.departure_around(id, &effects.draws, &centres);
                add_scaled(effects.centres.row_mut(id), self.correlation, &lead);
                leads.row_mut(id).copy_from_slice(&lead);
            }
            let seed = pass.seed.wrapping_add(u64::from(colour) << 32);
            totals = totals.plus(&effects.draw(Pass { seed, ..pass }, &has_colour));
        }
        effects.centres = centres;

        let (mut slopes, mut curvatures) = (vec![0.0; width], vec![0.0; width]);
        for id in 0..effects.ids() {
            for (at, (lead, slack)) in leads.row(id).iter().zip(effects.slack(id)).enumerate() {
                slopes[at] += f64::from(lead * effects.pulls.row(id)[at]);
                curvatures[at] += f64::from(lead * lead * slack * effects.information.row(id)[at]);
            }
        }
        // A variance scales the neighbours' lead too, which each id's draw took as given.
        for (at, variance) in effects.variances.iter().enumerate().filter(|(_, variance)| **variance > 0.0) {
            totals.excess[at] += self.correlation * slopes[at] as f32 / variance;
            totals.certainty[at] += 0.5 * curvatures[at] as f32 * (self.correlation / variance).powi(2);
        }
        let (slope, curvature) = (slopes.iter().sum::<f64>(), 1.0 + curvatures.iter().sum::<f64>());
        let step = (0.5 * slope / curvature).clamp(-0.1, 0.1) as f32;
        self.correlation = (self.correlation + step).clamp(0.0, GREATEST_CORRELATION);
        totals
    }

    /// The weighted mean of `vectors − centres` over a node's observed neighbours.
    pub fn departure_around(&self, node: usize, vectors: &Table, centres: &Table) -> Vec<f32> {
        let (mut mean, neighbours) = (vec![0.0; vectors.width], || observed(self.graph, node, self.colours.len()));
        let total: f32 = neighbours().map(|(_, weight)| weight).sum();
        for (other, weight) in neighbours() {
            add_scaled(&mut mean, weight / total, vectors.row(other));
            add_scaled(&mut mean, -weight / total, centres.row(other));
        }
        mean
    }

    pub fn guests(&self) -> std::ops::Range<usize> {
        self.colours.len()..self.graph.height()
    }
}

fn observed(graph: &Sparse, node: usize, ids: usize) -> impl Iterator<Item = (usize, f32)> {
    graph.row(node).iter().map(|&(other, weight)| (other as usize, weight)).filter(move |(other, _)| *other < ids)
}
