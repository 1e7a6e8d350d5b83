//! Plans that give each item a share of the coming slates. Shares are at most 1, and sum to the number of slots.

use rand::{Rng, RngExt};

use super::{Outlook, Scores};

/// The slates to be shared out. Which slot an item gets is settled later, so every slot counts as the average one.
#[derive(Clone, Copy)]
pub(super) struct Batch {
    pub slots: usize,
    /// What an item would get by being on every slate.
    pub exposure: f64,
    pub slot_weight: f64,
}

impl Batch {
    pub fn of(outlook: &Outlook<'_>, items: usize) -> Batch {
        let slots = outlook.slot_weights.len().min(items);
        let slot_weight = outlook.slot_weights[..slots].iter().sum::<f64>() / slots.max(1) as f64;
        Batch { slots, exposure: outlook.batch.max(1.0) * slot_weight, slot_weight }
    }
}

/// The shares at the price, within `low..high`, at which `demand` gives no excess.
///
/// The excess falls as the price rises, and may jump past 0, so the shares on either side are mixed.
pub(super) fn clear(low: f64, high: f64, halvings: usize, mut demand: impl FnMut(f64) -> (Vec<f64>, f64)) -> Vec<f64> {
    let (mut cheap, mut dear) = ((low, demand(low)), (high, demand(high)));
    for _ in 0..halvings {
        let price = (cheap.0 + dear.0) / 2.0;
        let (shares, excess) = demand(price);
        *(if excess > 0.0 { &mut cheap } else { &mut dear }) = (price, (shares, excess));
    }
    let ((more, over), (fewer, under)) = (cheap.1, dear.1);
    let blend = if over > under { (over / (over - under)).clamp(0.0, 1.0) } else { 0.0 };
    more.iter().zip(fewer).map(|(more, fewer)| more + (fewer - more) * blend).collect()
}

/// Draws in which each item is among the top slots as often as its share says: exactly on average, and to within one
/// draw every time.
///
/// The shares are laid end to end, and each draw picks the items under a comb with a tooth for each slot. Those are
/// raised just above the rest, so they keep the order of their `means`, and a visitor's tastes can still outweigh them.
pub(super) fn into_draws(shares: &[f64], means: &[f64], draws: usize, rng: &mut impl Rng) -> Scores {
    let mut teeth = Vec::new();
    let mut edge = -rng.random::<f64>();
    for (item, share) in shares.iter().enumerate() {
        edge += share * draws as f64;
        teeth.resize(edge.ceil() as usize, item);
    }
    let (mut picked, mut raise) = (vec![false; means.len()], 0.0);
    Scores::new(means.len(), draws, |draw, item| {
        if item == 0 {
            picked.fill(false);
            let picks = teeth.iter().skip(draw).step_by(draws);
            let worst = picks.fold(f64::INFINITY, |worst, &pick| {
                picked[pick] = true;
                worst.min(means[pick])
            });
            let rival = means.iter().zip(&picked).map(|(&mean, &picked)| if picked { 0.0 } else { mean });
            raise = (rival.fold(0.0, f64::max) * CLEARLY_ABOVE - worst).max(0.0);
        }
        means[item] + if picked[item] { raise } else { 0.0 }
    })
}

/// Enough to survive rounding to `f32`.
const CLEARLY_ABOVE: f64 = 1.0001;

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn draws_round_shares_without_bias_and_keep_the_best_pick_on_top() {
        let (shares, means) = ([0.003, 1.0, 0.0, 0.55, 0.9, 0.547], [0.001, 0.05, 0.04, 0.02, 0.03, 0.01]);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        for draws in [1, 7, 64] {
            let mut totals = [0.0; 6];
            for _ in 0..10_000 {
                let orderings = into_draws(&shares, &means, draws, &mut rng).orderings();
                let slots = orderings.slots(3);
                assert_eq!(slots.chance(1, 0), 1.0);
                for item in 0..6 {
                    let shown: f64 = (0..3).map(|slot| slots.chance(item as u16, slot)).sum();
                    assert!((shown - shares[item]).abs() < 1.0 / draws as f64);
                    totals[item] += shown / 10_000.0;
                }
            }
            for (total, share) in totals.iter().zip(shares) {
                assert!((total - share).abs() < 0.04 * (share * (1.0 - share) / draws as f64).sqrt() + 1e-9);
            }
        }
    }
}
