//! Exploration: from beliefs about items to a distribution over the orders in which to show them.
//!
//! Every scheme yields [`Scores`], a finite mixture, so the propensities of what is served are exact.

mod batched_ucb;
mod bayes_plan;
mod gittins;
mod hands;
pub(crate) mod normal;
mod orderings;
mod scores;
mod shares;
#[cfg(test)]
mod tests;

use rand::{Rng, RngExt};
use rand_distr::Distribution;
use serde::{Deserialize, Serialize};

use crate::Gamma;
pub use gittins::{discounted_index, index};
pub use hands::Hands;
pub use orderings::{Above, Orderings, Slots};
pub use scores::{Ranking, Scores};
use shares::{Batch, into_draws};

/// The share of a belief's variance that blurs its index when a batch would teach all that there is to know.
const BATCH_BLUR: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exploration {
    /// By descending mean.
    Greedy,
    /// A uniformly random order with probability `epsilon`, and otherwise greedy.
    EpsilonGreedy { epsilon: f64 },
    /// By descending mean plus `optimism` standard deviations.
    Ucb { optimism: f64 },
    /// By a draw from each belief, with its standard deviation scaled by `spread`, plus `optimism` standard deviations.
    Thompson { spread: f64, optimism: f64 },
    /// By descending [`index`], over `horizon` times each item's remaining traffic.
    Gittins { horizon: f64 },
    /// By a draw about each [`index`], which strays by `spread` standard deviations of the belief, and by more where
    /// one batch would teach much. So a busy epoch does not go all to one order.
    BlurredGittins { horizon: f64, spread: f64 },
    /// By descending [`discounted_index`].
    DiscountedGittins { discount: f64 },
    /// By descending [`index`], over the next `steps` showings or as many as remain.
    Lookahead { steps: f64 },
    /// In the shares that get the most clicks from a trial and then `horizon` times each item's remaining traffic.
    BayesPlan { horizon: f64 },
    /// In the shares that `Ucb` would give the batch, if each showing narrowed a belief and left its mean alone.
    BatchedUcb { optimism: f64 },
}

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

impl Exploration {
    /// Scores the items that `beliefs` describe. A scheme that needs several draws makes `draws`.
    pub fn plan(self, beliefs: &[Gamma], outlook: &Outlook<'_>, draws: usize, rng: &mut impl Rng) -> Scores {
        let batch = Batch::of(outlook, beliefs.len());
        let with_lives = beliefs.iter().copied().zip(outlook.remaining.iter().copied());
        match self {
            Exploration::Greedy => by_index(means(beliefs), rng),
            Exploration::EpsilonGreedy { epsilon } => by_index(means(beliefs), rng).with_uniform_share(epsilon),
            Exploration::Ucb { optimism } => {
                by_index(beliefs.iter().map(|belief| belief.mean() + optimism * belief.standard_deviation()), rng)
            }
            Exploration::Thompson { spread, optimism } => {
                let narrowing = spread.powi(-2);
                let laws: Vec<_> = beliefs
                    .iter()
                    .map(|belief| rand_distr::Gamma::new(belief.shape * narrowing, (belief.rate * narrowing).recip()))
                    .map(|law| law.expect("a belief includes a proper prior"))
                    .collect();
                let bonuses: Vec<_> = beliefs.iter().map(|belief| optimism * belief.standard_deviation()).collect();
                Scores::new(beliefs.len(), draws, |_, item| laws[item].sample(rng) + bonuses[item])
            }
            Exploration::Gittins { horizon } => {
                by_index(with_lives.map(|(belief, life)| index(belief, horizon * life)), rng)
            }
            Exploration::BlurredGittins { horizon, spread } => {
                let blur = |belief: Gamma| {
                    let taught = outlook.batch / (outlook.batch + belief.rate);
                    ((spread * spread + BATCH_BLUR * taught) / belief.shape).sqrt().min(1.0)
                };
                let laws: Vec<_> =
                    with_lives.map(|(belief, life)| (index(belief, horizon * life), blur(belief))).collect();
                Scores::new(beliefs.len(), draws, |_, item| {
                    laws[item].0 * (laws[item].1 * rng.sample::<f64, _>(rand_distr::StandardNormal)).exp()
                })
            }
            Exploration::DiscountedGittins { discount } => {
                by_index(beliefs.iter().map(|&belief| discounted_index(belief, discount)), rng)
            }
            Exploration::Lookahead { steps } => {
                by_index(with_lives.map(|(belief, life)| index(belief, steps.min(life))), rng)
            }
            Exploration::BayesPlan { horizon } => {
                let remaining: Vec<_> =
                    outlook.remaining.iter().map(|life| horizon * life * batch.slot_weight).collect();
                by_shares(beliefs, draws, rng, |beliefs| bayes_plan::shares(beliefs, &remaining, batch))
            }
            Exploration::BatchedUcb { optimism } => {
                by_shares(beliefs, draws, rng, |beliefs| batched_ucb::shares(beliefs, batch, optimism))
            }
        }
    }

    /// Whether it shares out the batch as a whole, so that its scores say who is picked and not what they are worth.
    pub fn plans_shares(self) -> bool {
        matches!(self, Exploration::BayesPlan { .. } | Exploration::BatchedUcb { .. })
    }
}

fn means(beliefs: &[Gamma]) -> impl ExactSizeIterator<Item = f64> {
    beliefs.iter().map(|belief| belief.mean())
}

fn by_index(mut indices: impl ExactSizeIterator<Item = f64>, rng: &mut impl Rng) -> Scores {
    Scores::new(indices.len(), 1, |_, _| indices.next().unwrap_or_default() * tie_breaker(rng))
}

fn by_shares(beliefs: &[Gamma], draws: usize, rng: &mut impl Rng, plan: impl Fn(&[Gamma]) -> Vec<f64>) -> Scores {
    let beliefs: Vec<_> = beliefs.iter().map(|belief| belief.times(tie_breaker(rng))).collect();
    into_draws(&plan(&beliefs), &means(&beliefs).collect::<Vec<_>>(), draws, rng)
}

/// New items tie at the prior. Breaking ties at random gives each its turn, from one epoch to the next.
fn tie_breaker(rng: &mut impl Rng) -> f64 {
    rng.random_range(1.0..1.0001)
}
