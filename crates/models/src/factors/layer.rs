//! One term of the score: effects for a set of ids, with the prior that the M-step fits to them.

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::effects::{Effects, Pass, Totals};
use super::field::Field;
use super::flexible::Flexible;
use super::regression::{Columns, Targets};
use crate::vector::{Table, average};

/// A variance never falls below this, so that a factor that was given up can come back.
const LEAST_VARIANCE: f32 = 1e-4;

pub(super) struct Layer<'a> {
    pub effects: Effects,
    pub regressions: Vec<Columns>,
    pub flexible: Option<Flexible<'a>>,
    pub field: Option<Field<'a>>,
    /// Means over the kept sweeps, of the vectors and of their variances.
    pub means: Table,
    pub mean_variances: Vec<f32>,
    pub moves: Table,
    pub weights: Table,
}

/// What to do in one sweep, besides drawing.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub fits_variances: bool,
    /// From 1 toward 0: how far variances move. They settle, so that the kept sweeps share the factors' scales.
    pub pace: f32,
    pub fits_flexible: bool,
    /// How many sweeps have been kept, with this one. Zero during burn-in.
    pub kept: usize,
}

impl<'a> Layer<'a> {
    pub fn new(effects: Effects) -> Layer<'a> {
        let zeros = || Table::zeros(effects.ids(), effects.draws.width);
        let (means, moves, weights, mean_variances) = (zeros(), zeros(), zeros(), effects.variances.clone());
        Layer { effects, regressions: Vec::new(), flexible: None, field: None, means, mean_variances, moves, weights }
    }

    pub fn draw(&mut self, pass: Pass<'_>) -> Totals {
        match &mut self.field {
            Some(field) => field.draw(&mut self.effects, pass),
            None => self.effects.draw(pass, &|_| true),
        }
    }

    /// The M-step. It takes a scoring step on the likelihood with each id's vector integrated out, because EM's own
    /// step barely moves when most ids have a click or none.
    pub fn fit(&mut self, totals: &Totals, turn: Turn, random: &mut Xoshiro256PlusPlus) {
        let Layer { effects, moves, weights, .. } = self;
        if turn.kept > 0 {
            self.means.average(&effects.estimates, turn.kept);
            average(&mut self.mean_variances, &effects.variances, turn.kept);
            self.regressions.iter_mut().for_each(|columns| columns.means.average(&columns.coefficients, turn.kept));
        }
        if !self.regressions.is_empty() {
            let free = effects.variances.iter().take_while(|variance| **variance > 0.0).count();
            let crowding = totals.crowding(free);
            for id in 0..effects.ids() {
                let known = effects.slack(id).zip(effects.information.row(id));
                weights
                    .row_mut(id)
                    .iter_mut()
                    .zip(known)
                    .for_each(|(weight, (slack, known))| *weight = crowding * slack * known);
            }
            moves.blocks.fill(Default::default());
            if let Some(flexible) = &mut self.flexible {
                flexible.observe(&effects.pulls, weights);
                if turn.fits_flexible {
                    flexible.fit(free, random.random(), moves);
                }
            }
            let mut targets = Targets { pulls: &effects.pulls, weights, moves };
            for columns in &mut self.regressions {
                columns.draw(&mut targets, random);
                if turn.fits_variances {
                    columns.fit_variances(turn.pace);
                }
            }
            effects.centres.add(1.0, moves);
            for id in 0..effects.ids() {
                moves.row_mut(id).iter_mut().zip(effects.slack(id)).for_each(|(moved, slack)| *moved *= slack);
            }
            effects.draws.add(1.0, moves);
        }
        for (at, variance) in effects.variances.iter_mut().enumerate() {
            if turn.fits_variances && *variance > 0.0 && totals.certainty[at] > 0.0 {
                // The sum in the denominator keeps a step short when the data say little.
                let step = *variance * totals.excess[at] / (*variance * *variance * totals.certainty[at] + 10.0);
                *variance = (*variance * (1.0 + turn.pace * (0.5 * step).clamp(-0.2, 0.25))).max(LEAST_VARIANCE);
            }
        }
    }
}
