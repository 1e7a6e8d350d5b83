//! What one bucket wants for one visitor in one module, before the rules about what goes together.

use std::borrow::Cow;

use masthead_models::bandits::{Ranking, Scores};
use smallvec::SmallVec;

use super::brief::Brief;
use super::planner::Factors;

/// Each costs a pass over the pool and a page for each share of visits, so there are fewer than for a plain slate.
const DRAWS: usize = 2;

pub(super) struct Preference<'a> {
    /// None for a uniformly random order.
    pub scores: Option<Cow<'a, Scores>>,
    /// What the scores are multiplied by, each for its share of visits. Only shaping gives more than one.
    pub factors: SmallVec<(f64, Factors), 1>,
    /// Whether scores are click rates, and so say in which module an item earns most.
    pub earns: bool,
}

impl<'a> Preference<'a> {
    pub fn random() -> Preference<'a> {
        Preference { scores: None, factors: SmallVec::new(), earns: false }
    }

    /// For an order that is the same for every visitor.
    pub fn fixed(scores: Cow<'a, Scores>, items: usize) -> Preference<'a> {
        Preference { scores: Some(scores), factors: [(1.0, smallvec::from_elem(1.0, items))].into(), earns: false }
    }

    pub fn boosted(mut self, boosts: &[f32]) -> Preference<'a> {
        for (factor, boost) in self.factors.iter_mut().flat_map(|(_, factors)| factors.iter_mut().zip(boosts)) {
            // Shaping can price a click below nothing, and a boost must still raise it.
            *factor *= if *factor < 0.0 { boost.recip() } else { *boost };
        }
        self
    }

    /// The lots, from 0 to 1, at which it changes.
    pub fn cuts(&self) -> impl Iterator<Item = f64> {
        let shares = self.factors.iter().scan(0.0, |total, (share, _)| Some(std::mem::replace(total, *total + share)));
        shares.skip(1).chain(self.scores.as_ref().map(|scores| scores.uniform_share()))
    }

    /// The equally likely rankings of a visit with this lot. There are none if its order is random.
    pub fn rankings<'r>(&'r self, lot: f64, brief: &'r Brief<'_>) -> impl Iterator<Item = Ranking<'r>> {
        let factors = self.factors.get(self.factors_at(lot)).map(|(_, factors)| factors);
        let scores = self.scores.as_deref().filter(|scores| lot >= scores.uniform_share()).zip(factors);
        let rankings = scores.map(|(scores, factors)| scores.rankings(factors, brief.pool(), brief.depth()));
        rankings.into_iter().flatten().take(DRAWS)
    }

    /// Equal for two lots that have the same rankings.
    pub fn case(&self, lot: f64) -> usize {
        if self.scores.as_ref().is_some_and(|scores| lot >= scores.uniform_share()) {
            self.factors_at(lot)
        } else {
            usize::MAX
        }
    }

    fn factors_at(&self, lot: f64) -> usize {
        let ends = self.factors.iter().scan(0.0, |total, (share, _)| {
            *total += share;
            Some(*total)
        });
        ends.take(self.factors.len().saturating_sub(1)).filter(|&end| end <= lot).count()
    }
}
