//! The part of the priors' means that is no ridge regression: the lasso, or trees. There is one for each factor.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Prior;
use crate::Fitted;
use crate::regression::{Lasso, Linear};
use crate::sparse::{Entry, Sparse};
use crate::trees::{Bart, Binned, Ensemble, Forest, Gbdt};
use crate::vector::Table;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Regressor {
    Linear(Linear),
    Trees(Ensemble),
}

impl Regressor {
    pub fn predict(&self, row: &[Entry]) -> f64 {
        match self {
            Regressor::Linear(linear) => linear.predict(row),
            Regressor::Trees(trees) => trees.predict(row),
        }
    }
}

pub(super) struct Flexible<'a> {
    prior: Prior,
    features: &'a Sparse,
    binned: Binned,
    /// For each id, the predictions of regressors that never saw it. Its own would leak its factors into its prior.
    pub held_out: Table,
    pub regressors: Vec<Regressor>,
    /// Sums since the last fit.
    pulls: Table,
    weights: Table,
}

impl<'a> Flexible<'a> {
    /// `None` if the prior has no such part, or there is too little to fit it on.
    pub fn new(prior: Prior, features: &'a Sparse, width: usize) -> Option<Flexible<'a>> {
        const LEAST_IDS: usize = 10;
        let zeros = || Table::zeros(features.height(), width);
        let is_needed =
            !matches!(prior, Prior::Zero | Prior::Linear) && features.width() > 0 && features.height() >= LEAST_IDS;
        is_needed.then(|| Flexible {
            prior,
            features,
            binned: Binned::new(features),
            held_out: zeros(),
            regressors: Vec::new(),
            pulls: zeros(),
            weights: zeros(),
        })
    }

    pub fn observe(&mut self, pulls: &Table, weights: &Table) {
        self.pulls.add(1.0, pulls);
        self.weights.add(1.0, weights);
    }

    /// Fits the first `factors` to what the ids' own data say, weighted by how much they say. Adds the change to `moves`.
    pub fn fit(&mut self, factors: usize, seed: u64, moves: &mut Table) {
        let ids = self.features.height();
        let fit = |factor: usize| {
            let column = |table: &Table| (0..ids).map(|id| f64::from(table.row(id)[factor])).collect::<Vec<_>>();
            let (mut targets, weights) = (column(&self.held_out), column(&self.weights));
            for ((target, pull), weight) in targets.iter_mut().zip(column(&self.pulls)).zip(&weights) {
                *target += pull / weight.max(1e-12);
            }
            self.regress(&targets, &weights, seed.wrapping_add(factor as u64))
        };
        let fits: Vec<_> = (0..factors).into_par_iter().map(fit).collect();
        for (factor, fit) in fits.iter().enumerate() {
            for (id, &prediction) in fit.held_out.iter().enumerate() {
                let before = std::mem::replace(&mut self.held_out.row_mut(id)[factor], prediction as f32);
                moves.row_mut(id)[factor] += prediction as f32 - before;
            }
        }
        self.regressors = fits.into_iter().map(|fit| fit.model).collect();
        (self.pulls, self.weights) = (Table::zeros(ids, moves.width), Table::zeros(ids, moves.width));
    }

    fn regress(&self, targets: &[f64], weights: &[f64], seed: u64) -> Fitted<Regressor> {
        let Fitted { model, held_out } = match self.prior {
            Prior::Forest => Forest::default().fit(&self.binned, targets, weights, seed),
            Prior::Gbdt => Gbdt::default().fit(&self.binned, targets, weights, seed),
            Prior::Bart => Bart::default().fit(&self.binned, targets, weights, seed),
            Prior::Zero | Prior::Linear | Prior::Lasso => {
                let Fitted { model, held_out } = Lasso::new(self.features, weights).fit(targets);
                return Fitted { model: Regressor::Linear(model), held_out };
            }
        };
        Fitted { model: Regressor::Trees(model), held_out }
    }
}
