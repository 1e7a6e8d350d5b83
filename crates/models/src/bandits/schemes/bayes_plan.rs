//! The Bayesian plan in two stages: a trial, and then the rest of each item's life, in which the best are shown.
//!
//! Against one sure rival, an item's best share of the trial is a search in one variable (Bayes2x2). Many items are
//! coupled by a price for a slot in each stage, at which their shares fill the slots on average (Bayes-general).
//! Items that leave are taken to be replaced by their like, so one later price serves for all lifetimes.

use std::array;

use crate::Gamma;
use crate::bandits::normal::{chance_below, positive_part};
use crate::bandits::round::Round;
use crate::bandits::shares::{Batch, clear};
use crate::bandits::{Scheme, Scores, Setting, index};

inventory::submit! {
    Scheme { name: "bayes-plan", settings: &[Setting::horizon(1.0)], plans_shares: true, plan: plan_round }
}

fn plan_round(round: Round<'_>) -> Scores {
    let (horizon, visits) = (round.setting("horizon"), round.outlook.remaining);
    round.by_shares(|beliefs, batch| {
        shares(beliefs, &Vec::from_iter(visits.iter().map(|visits| horizon * visits * batch.slot_weight)), batch)
    })
}

/// The shares that are compared. They are finest near 0, where a share matters most.
const STEPS: usize = 16;

fn share_at(step: usize) -> f64 {
    (step as f64 / STEPS as f64).powi(2)
}

/// One second's clicks seldom change a decision, so a plan that looked no further would never explore. The trial is
/// at least this share of a typical item's remaining life, and each batch serves the start of a new one.
const SHORTEST_TRIAL: f64 = 0.05;

/// Beyond the slots, only this many items, those of highest index, are planned for. No more fit in an epoch's draws.
const MOST_RIVALS: usize = 64;

/// `remaining` is each item's exposure after the batch, if it were always shown.
pub(in crate::bandits) fn shares(beliefs: &[Gamma], remaining: &[f64], batch: Batch) -> Vec<f64> {
    let mut shortlist: Vec<_> = beliefs.iter().zip(remaining).map(|(&b, &left)| index(b, left)).zip(0..).collect();
    if shortlist.len() > batch.slots + MOST_RIVALS {
        shortlist.select_nth_unstable_by(batch.slots + MOST_RIVALS, |one, other| other.0.total_cmp(&one.0));
        shortlist.truncate(batch.slots + MOST_RIVALS);
    }
    let mut lives: Vec<f64> = shortlist.iter().map(|&(_, item)| remaining[item]).collect();
    lives.sort_by(f64::total_cmp);
    let trial = batch.exposure.max(SHORTEST_TRIAL * lives.get(lives.len() / 2).unwrap_or(&0.0));
    let prospect = |&(_, item): &(f64, usize)| {
        Prospect::new(beliefs[item], trial, (remaining[item] + batch.exposure - trial).max(0.0))
    };
    let prospects: Vec<Prospect> = shortlist.iter().map(prospect).collect();
    let mut shares = vec![0.0; beliefs.len()];
    shortlist.iter().zip(plan(&prospects, batch.slots)).for_each(|(&(_, item), share)| shares[item] = share);
    shares
}

struct Prospect {
    mean: f64,
    /// The second stage, in trials.
    later: f64,
    /// For each step, the standard deviation of what the mean will be after the trial.
    moves: [f64; STEPS + 1],
}

impl Prospect {
    fn new(belief: Gamma, trial: f64, later: f64) -> Prospect {
        let moves = array::from_fn(|step| movement(belief, trial * share_at(step)));
        Prospect { mean: belief.mean(), later: later / trial, moves }
    }

    /// Clicks now, and later clicks beyond a sure `bar`, for each unit of the trial.
    fn gain(&self, step: usize, bar: f64) -> f64 {
        share_at(step) * self.mean + self.later * positive_part(self.mean - bar, self.moves[step])
    }

    fn chance_above(&self, step: usize, bar: f64) -> f64 {
        if step == 0 { f64::from(self.mean > bar) } else { chance_below((self.mean - bar) / self.moves[step]) }
    }
}

fn movement(belief: Gamma, exposure: f64) -> f64 {
    belief.standard_deviation() * (exposure / (belief.rate + exposure)).sqrt()
}

/// A rise in an item's share, from one step to a later one.
#[derive(Clone, Copy)]
struct Bid {
    item: usize,
    from: usize,
    to: usize,
    /// The gain for each unit of share.
    price: f64,
}

fn plan(prospects: &[Prospect], slots: usize) -> Vec<f64> {
    let highest = prospects.iter().map(|item| item.mean + 4.0 * item.moves[STEPS]).fold(0.0, f64::max);
    let mut bids = Vec::new();
    clear(0.0, highest, 12, |bar| {
        bids.clear();
        prospects.iter().enumerate().for_each(|(item, prospect)| add_bids(item, prospect, bar, &mut bids));
        bids.sort_unstable_by(|one, other| other.price.total_cmp(&one.price));
        let (mut shares, mut unsold) = (vec![0.0; prospects.len()], slots as f64);
        let mut shown_later: f64 = prospects.iter().map(|prospect| prospect.chance_above(0, bar)).sum();
        for &Bid { item, from, to, .. } in &bids {
            if unsold <= 0.0 {
                break;
            }
            let wanted = share_at(to) - share_at(from);
            let (sold, prospect) = (wanted.min(unsold), &prospects[item]);
            shares[item] += sold;
            unsold -= sold;
            shown_later += sold / wanted * (prospect.chance_above(to, bar) - prospect.chance_above(from, bar));
        }
        (shares, shown_later - slots as f64)
    })
}

/// A small trial teaches too little to matter, so the gain is not concave. Bids follow its concave envelope.
fn add_bids(item: usize, prospect: &Prospect, bar: f64, bids: &mut Vec<Bid>) {
    let gains: [f64; STEPS + 1] = array::from_fn(|step| prospect.gain(step, bar));
    let bid = |from, to| Bid { item, from, to, price: (gains[to] - gains[from]) / (share_at(to) - share_at(from)) };
    let first = bids.len();
    for step in 1..=STEPS {
        let mut next = bid(step - 1, step);
        while let Some(&last) = bids[first..].last().filter(|last| last.price <= next.price) {
            next = bid(last.from, step);
            bids.pop();
        }
        bids.push(next);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tally;

    const UNSURE: Gamma = Gamma { shape: 2.0, rate: 100.0 };
    const SURE: Gamma = Gamma { shape: 2.5e10, rate: 1e12 };
    const BATCH: Batch = Batch { slots: 1, exposure: 1_000.0, slot_weight: 1.0 };

    /// What the mean may be after `exposure`, and how likely that is.
    fn outcomes(belief: Gamma, exposure: f64) -> Vec<(f64, f64)> {
        let outcome = |clicks: f64| {
            let tally = Tally { clicks, exposure };
            let ways = if clicks == 0.0 { 0.0 } else { clicks * exposure.ln() - libm::lgamma(clicks + 1.0) };
            (belief.given(tally).mean(), (belief.log_likelihood(tally) + ways).exp())
        };
        (0..300).map(|clicks| outcome(clicks.into())).filter(|outcome| outcome.1 > 1e-9).collect()
    }

    #[test]
    fn against_a_sure_rival_the_plan_is_the_known_bayes2x2() {
        for (later, known_share, known_gain) in [(1e3, 0.1555, 1.56836), (1e4, 0.6509, 28.01605)] {
            let gain = |share: f64| -5.0 * share + later * positive_part(-0.005, movement(UNSURE, 1e3 * share));
            assert!((gain(known_share) - known_gain).abs() < 1e-5);
            let planned = shares(&[UNSURE, SURE], &[later; 2], BATCH);
            assert!((planned[0] - known_share).abs() < 0.02 && gain(planned[0]) > 0.995 * known_gain, "{planned:?}");
        }
    }

    #[test]
    fn the_normal_gain_is_near_the_negative_binomial_sum() {
        for (belief, exposure) in [(UNSURE, 650.0), (Gamma { shape: 40.0, rate: 2e3 }, 3e3)] {
            let bar = belief.mean() + 0.3 * belief.standard_deviation();
            let exact: f64 = outcomes(belief, exposure).iter().map(|(mean, p)| p * (mean - bar).max(0.0)).sum();
            let normal = positive_part(belief.mean() - bar, movement(belief, exposure));
            assert!((normal / exact - 1.0).abs() < 0.05, "{normal} against {exact}");
        }
    }

    #[test]
    fn the_plan_gains_nearly_as_much_as_the_best_of_all_splits() {
        let beliefs = [(4.0, 200.0), (25.0, 1e3), (6.0, 400.0)].map(|(shape, rate)| Gamma { shape, rate });
        for later in [1e3, 5e3, 2e4] {
            let clicks = |split: &[f64]| {
                let [a, b, c] = array::from_fn(|item| outcomes(beliefs[item], 1e3 * split[item]));
                let pairs = a.iter().flat_map(|a| b.iter().map(|b| (a.0.max(b.0), a.1 * b.1)));
                let best: f64 = pairs.map(|(m, p)| c.iter().map(|c| m.max(c.0) * p * c.1).sum::<f64>()).sum();
                later * best + 1e3 * (0..3).map(|item| split[item] * beliefs[item].mean()).sum::<f64>()
            };
            let splits = (0..=10).flat_map(|a| (0..=10 - a).map(move |b| [a, b, 10 - a - b]));
            let best = splits.map(|split| clicks(&split.map(|tenths| f64::from(tenths) / 10.0))).fold(0.0, f64::max);
            let (ours, greedy) = (clicks(&shares(&beliefs, &[later; 3], BATCH)), clicks(&[0.0, 1.0, 0.0]));
            assert!(ours - greedy > 0.9 * (best - greedy), "{greedy} < {ours} < {best}");
        }
    }

    #[test]
    fn an_item_is_explored_by_its_remaining_life_however_short_the_batch() {
        for exposure in [1.0, 1e3] {
            let share = |life| shares(&[UNSURE, SURE, SURE], &[life, 1e4, 1e4], Batch { exposure, ..BATCH })[0];
            assert!(share(0.0) == 0.0 && 0.0 < share(2e3) && share(2e3) < share(1e4));
        }
    }
}
