//! UCB for a whole batch: each showing in turn goes to the highest bound, as if it would leave the mean unchanged.
//!
//! The bound is in standard deviations of the belief. UCB1's is for rewards anywhere in 0 to 1, and would swamp any
//! difference between click rates.

use crate::Gamma;
use crate::bandits::round::Round;
use crate::bandits::shares::{Batch, clear};
use crate::bandits::{Scheme, Scores, Setting};

inventory::submit! {
    Scheme { name: "batched-ucb", settings: &[Setting::optimism(1.5)], plans_shares: true, plan }
}

fn plan(round: Round<'_>) -> Scores {
    let optimism = round.setting("optimism");
    round.by_shares(|beliefs, batch| shares(beliefs, batch, optimism))
}

/// Showings wear the highest bounds down to one level, so it is enough to find that level.
pub(in crate::bandits) fn shares(beliefs: &[Gamma], batch: Batch, optimism: f64) -> Vec<f64> {
    let bounds = beliefs.iter().map(|belief| belief.mean() + optimism * belief.standard_deviation());
    clear(0.0, 2.0 * bounds.fold(0.0, f64::max), 32, |level| {
        let share = |belief: &Gamma| match level - belief.mean() {
            ..=0.0 => 1.0,
            gap => ((belief.mean() * (optimism / gap).powi(2) - belief.rate) / batch.exposure).clamp(0.0, 1.0),
        };
        let shares: Vec<f64> = beliefs.iter().map(share).collect();
        let excess = shares.iter().sum::<f64>() - batch.slots as f64;
        (shares, excess)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_those_of_handing_out_showings_one_by_one() {
        let beliefs = [(2.0, 100.0), (25.0, 1e3), (3.0, 200.0), (400.0, 1e4), (10.0, 2e3), (9.0, 400.0)];
        let beliefs = beliefs.map(|(shape, rate)| Gamma { shape, rate });
        for (slots, visits, optimism) in [(1, 500, 2.0), (3, 2_000, 1.5), (2, 10_000, 3.0), (2, 100, 0.0)] {
            let mut shown = [0; 6];
            for _ in 0..slots * visits {
                let bound = |item: usize| {
                    let mean = beliefs[item].mean();
                    mean + optimism * (mean / (beliefs[item].rate + f64::from(shown[item]))).sqrt()
                };
                let open = (0..6).filter(|&item| shown[item] < visits);
                shown[open.max_by(|&one, &other| bound(one).total_cmp(&bound(other))).unwrap()] += 1;
            }
            let batch = Batch { slots: slots as usize, exposure: visits.into(), slot_weight: 1.0 };
            for (share, shown) in shares(&beliefs, batch, optimism).into_iter().zip(shown) {
                assert!((share * batch.exposure - f64::from(shown)).abs() < 2.0, "{share} against {shown}");
            }
        }
    }
}
