//! What a scheme is given for an epoch, and the usual ways to make scores of it.

use rand::{Rng, RngExt};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::shares::{Batch, into_draws};
use super::{Exploration, Scores};
use crate::Gamma;

/// The traffic to come, in visits.
#[derive(Clone, Copy, Debug)]
pub struct Outlook<'a> {
    /// Those that this plan will serve before their clicks can change it.
    pub batch: f64,
    /// For each item, those after the batch for which it will still be live and fresh.
    pub remaining: &'a [f64],
    /// The module's, from the top slot down. There is at least one.
    pub slot_weights: &'a [f64],
}

pub(super) struct Round<'a> {
    pub exploration: Exploration,
    /// One for each item.
    pub beliefs: &'a [Gamma],
    pub outlook: Outlook<'a>,
    pub draws: usize,
    pub rng: &'a mut Xoshiro256PlusPlus,
}

impl Round<'_> {
    /// For one that has a default.
    pub fn setting(&self, name: &str) -> f64 {
        self.exploration.get(name).expect("a scheme lists its settings")
    }

    /// One order for the whole epoch. `index` is given each item's belief and remaining traffic.
    pub fn by_index(self, index: impl Fn(Gamma, f64) -> f64) -> Scores {
        let Round { beliefs, outlook, rng, .. } = self;
        Scores::new(beliefs.len(), 1, |_, item| index(beliefs[item], outlook.remaining[item]) * tie_breaker(rng))
    }

    /// An order for each draw. `law` is made once for each item, as for [`Round::by_index`], and `draw` samples it.
    pub fn by_draws<L>(
        self,
        law: impl Fn(Gamma, f64) -> L,
        draw: impl Fn(&L, &mut Xoshiro256PlusPlus) -> f64,
    ) -> Scores {
        let laws = self.beliefs.iter().zip(self.outlook.remaining).map(|(&belief, &remaining)| law(belief, remaining));
        let laws: Vec<L> = laws.collect();
        Scores::new(laws.len(), self.draws, |_, item| draw(&laws[item], self.rng))
    }

    /// Orders in which each item has the share of slates that `plan` gives it.
    pub fn by_shares(self, plan: impl Fn(&[Gamma], Batch) -> Vec<f64>) -> Scores {
        let beliefs: Vec<_> = self.beliefs.iter().map(|belief| belief.times(tie_breaker(self.rng))).collect();
        let means: Vec<_> = beliefs.iter().map(|belief| belief.mean()).collect();
        into_draws(&plan(&beliefs, Batch::of(&self.outlook, beliefs.len())), &means, self.draws, self.rng)
    }
}

/// New items tie at the prior. Breaking ties at random gives each its turn, from one epoch to the next.
fn tie_breaker(rng: &mut impl Rng) -> f64 {
    rng.random_range(1.0..1.0001)
}
