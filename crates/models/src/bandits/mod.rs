//! Exploration: from beliefs about items to a distribution over the orders in which to show them.
//!
//! Every scheme yields [`Scores`], a finite mixture, so the propensities of what is served are exact.

mod gittins;
mod normal;
mod orderings;
mod scores;

use rand::{Rng, RngExt};
use rand_distr::Distribution;
use serde::{Deserialize, Serialize};

use crate::Gamma;
pub use gittins::{discounted_index, index};
pub use orderings::{Above, Orderings, Slots};
pub use scores::Scores;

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
    pub fn plan(self, beliefs: &[Gamma], _outlook: &Outlook<'_>, draws: usize, rng: &mut impl Rng) -> Scores {
        match self {
            Exploration::Greedy => by_index(beliefs, 0.0, rng),
            Exploration::EpsilonGreedy { epsilon } => by_index(beliefs, 0.0, rng).with_uniform_share(epsilon),
            Exploration::Ucb { optimism } => by_index(beliefs, optimism, rng),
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
        }
    }
}

/// New items tie at the prior. Breaking ties at random gives each its turn, from one epoch to the next.
fn by_index(beliefs: &[Gamma], optimism: f64, rng: &mut impl Rng) -> Scores {
    Scores::new(beliefs.len(), 1, |_, item| {
        (beliefs[item].mean() + optimism * beliefs[item].standard_deviation()) * rng.random_range(1.0..1.0001)
    })
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    /// The talk's example: 2 clicks in 100 against 25 in 1,000.
    const BELIEFS: [Gamma; 2] = [Gamma { shape: 2.0, rate: 100.0 }, Gamma { shape: 25.0, rate: 1_000.0 }];

    fn share_of_first(exploration: Exploration, beliefs: &[Gamma]) -> f64 {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let outlook = Outlook { batch: 1.0, remaining: &vec![1.0; beliefs.len()], slot_weights: &[1.0] };
        (0..2_000)
            .map(|_| exploration.plan(beliefs, &outlook, 64, &mut rng).orderings().slots(1).chance(0, 0))
            .sum::<f64>()
            / 2_000.0
    }

    #[test]
    fn greedy_ignores_uncertainty_and_epsilon_spreads_evenly() {
        assert_eq!(share_of_first(Exploration::Greedy, &BELIEFS), 0.0);
        assert!((share_of_first(Exploration::EpsilonGreedy { epsilon: 0.1 }, &BELIEFS) - 0.05).abs() < 1e-12);
    }

    #[test]
    fn ucb_switches_where_the_indices_cross() {
        let crossing = 0.005 / (2f64.sqrt() / 100.0 - 0.005);
        assert_eq!(share_of_first(Exploration::Ucb { optimism: crossing - 0.01 }, &BELIEFS), 0.0);
        assert_eq!(share_of_first(Exploration::Ucb { optimism: crossing + 0.01 }, &BELIEFS), 1.0);
    }

    #[test]
    fn thompson_shows_an_item_as_often_as_it_is_best() {
        // The first is best when fewer than 2 of its arrivals precede the 25th of the other, in merged Poisson streams.
        let other = 1_000.0 / 1_100.0_f64;
        let chance = other.powi(25) * (1.0 + 25.0 * (1.0 - other));
        assert!(
            (share_of_first(Exploration::Thompson { spread: 1.0, optimism: 0.0 }, &BELIEFS) - chance).abs() < 0.005
        );
        assert!(share_of_first(Exploration::Thompson { spread: 0.5, optimism: 0.0 }, &BELIEFS) < chance - 0.03);
        assert!(share_of_first(Exploration::Thompson { spread: 0.01, optimism: 1.0 }, &BELIEFS) > 0.999);
    }

    #[test]
    fn ties_favour_no_item() {
        assert!((share_of_first(Exploration::Greedy, &[BELIEFS[0]; 4]) - 0.25).abs() < 0.03);
    }
}
