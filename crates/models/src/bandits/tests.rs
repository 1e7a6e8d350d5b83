use std::collections::HashMap;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::schemes::{batched_ucb, bayes_plan};
use super::shares::Batch;
use super::*;
use crate::{Gamma, Tally};

/// The talk's example: 2 clicks in 100 against 25 in 1,000.
const BELIEFS: [Gamma; 2] = [Gamma { shape: 2.0, rate: 100.0 }, Gamma { shape: 25.0, rate: 1_000.0 }];

fn explore(scheme: &str, settings: &[(&str, f64)]) -> Exploration {
    settings.iter().fold(Exploration::named(scheme).unwrap(), |own, &(name, value)| own.with(name, value).unwrap())
}

fn share_of_first(exploration: Exploration, beliefs: &[Gamma]) -> f64 {
    share_with(exploration, beliefs, 1.0, 1.0)
}

fn share_with(exploration: Exploration, beliefs: &[Gamma], batch: f64, remaining: f64) -> f64 {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let outlook = Outlook { batch, remaining: &vec![remaining; beliefs.len()], slot_weights: &[1.0] };
    (0..2_000).map(|_| exploration.plan(beliefs, &outlook, 64, &mut rng).orderings().slots(1).chance(0, 0)).sum::<f64>()
        / 2_000.0
}

#[test]
fn greedy_ignores_uncertainty_and_epsilon_spreads_evenly() {
    assert_eq!(share_of_first(explore("greedy", &[]), &BELIEFS), 0.0);
    assert!((share_of_first(explore("epsilon-greedy", &[("epsilon", 0.1)]), &BELIEFS) - 0.05).abs() < 1e-12);
}

#[test]
fn ucb_switches_where_the_indices_cross() {
    let crossing = 0.005 / (2f64.sqrt() / 100.0 - 0.005);
    assert_eq!(share_of_first(explore("ucb", &[("optimism", crossing - 0.01)]), &BELIEFS), 0.0);
    assert_eq!(share_of_first(explore("ucb", &[("optimism", crossing + 0.01)]), &BELIEFS), 1.0);
}

#[test]
fn thompson_shows_an_item_as_often_as_it_is_best() {
    // The first is best when fewer than 2 of its arrivals precede the 25th of the other, in merged Poisson streams.
    let other = 1_000.0 / 1_100.0_f64;
    let chance = other.powi(25) * (1.0 + 25.0 * (1.0 - other));
    assert!(
        (share_of_first(explore("thompson", &[("spread", 1.0), ("optimism", 0.0)]), &BELIEFS) - chance).abs() < 0.005
    );
    assert!(share_of_first(explore("thompson", &[("spread", 0.5), ("optimism", 0.0)]), &BELIEFS) < chance - 0.03);
    assert!(share_of_first(explore("thompson", &[("spread", 0.01), ("optimism", 1.0)]), &BELIEFS) > 0.999);
}

#[test]
fn ties_favour_no_item() {
    for scheme in Scheme::all().into_iter().map(|scheme| explore(scheme.name, &[])) {
        assert!((share_with(scheme, &[BELIEFS[0]; 4], 10.0, 1e3) - 0.25).abs() < 0.03, "{scheme:?}");
    }
}

#[test]
fn on_the_talks_example_looking_further_ahead_turns_to_the_less_known_item() {
    let first = |exploration, remaining| share_with(exploration, &BELIEFS, 100.0, remaining);
    assert_eq!(first(explore("gittins", &[("discount", 0.9)]), 1e6), 0.0);
    assert_eq!(first(explore("gittins", &[("discount", 0.99)]), 1e6), 1.0);
    assert_eq!(first(explore("lookahead", &[("steps", 10.0)]), 1e6), 0.0);
    assert_eq!(first(explore("lookahead", &[("steps", 1e3)]), 1e6), 1.0);
    assert_eq!(first(explore("lookahead", &[("steps", 1e3)]), 10.0), 0.0);
    for scheme in [
        |horizon| explore("gittins", &[("horizon", horizon)]),
        |horizon| explore("bayes-plan", &[("horizon", horizon)]),
    ] {
        assert!(first(scheme(1.0), 10.0) < 1e-3);
        assert!(first(scheme(1.0), 1e3) > 0.5 && first(scheme(100.0), 10.0) > 0.5);
    }
}

#[test]
fn the_talks_long_shot_is_tried_only_if_there_is_a_future() {
    // The talk gives a mean of 0.01 a variance of 0.1, but no rate can have more than 0.0099. Its rival is a sure 0.05.
    let beliefs = [Gamma { shape: 0.01 / 0.99, rate: 1.0 / 0.99 }, Gamma { shape: 5e7, rate: 1e9 }];
    for scheme in [explore("gittins", &[("horizon", 1.0)]), explore("bayes-plan", &[("horizon", 1.0)])] {
        assert_eq!(share_with(scheme, &beliefs, 100.0, 0.0), 0.0);
        assert!(share_with(scheme, &beliefs, 100.0, 1e3) > 0.0);
    }
}

#[test]
fn batched_ucb_splits_a_large_batch_and_spends_none_on_a_clear_loser() {
    let scheme = explore("batched-ucb", &[("optimism", 1.5)]);
    assert_eq!(share_with(scheme, &BELIEFS, 1.0, 0.0), 1.0);
    assert!((0.1..0.5).contains(&share_with(scheme, &BELIEFS, 1e3, 0.0)));
    assert_eq!(share_with(scheme, &[Gamma { shape: 1.0, rate: 200.0 }, BELIEFS[1]], 1e4, 0.0), 0.0);
}

#[test]
fn planned_shares_fill_the_slots_of_any_pool() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for items in (0..12).chain([70, 300]).flat_map(|items| [items; 8]) {
        let mut between = |least: f64, most: f64| rng.random_range(least.ln()..most.ln()).exp();
        let mut beliefs: Vec<_> = (0..items).map(|_| (between(0.05, 1e5), between(1e-4, 0.5))).collect();
        beliefs.extend_from_within(..items / 3);
        let beliefs: Vec<_> = beliefs.into_iter().map(|(shape, mean)| Gamma { shape, rate: shape / mean }).collect();
        let remaining: Vec<_> = beliefs.iter().map(|_| between(0.1, 1e9).floor()).collect();
        let slot_weights = &[1.0, 0.6, 0.4, 0.3, 0.2][..between(1.0, 6.0) as usize];
        let batch = Batch::of(&Outlook { batch: between(0.01, 1e6), remaining: &[], slot_weights }, beliefs.len());
        for shares in [bayes_plan::shares(&beliefs, &remaining, batch), batched_ucb::shares(&beliefs, batch, 1.5)] {
            assert!((shares.iter().sum::<f64>() - batch.slots as f64).abs() < 1e-9, "{shares:?}");
            assert!(shares.iter().all(|share| (0.0..=1.0 + 1e-12).contains(share)), "{shares:?}");
        }
    }
}

/// The exact expected clicks from `plays` of two Bernoulli arms with one Beta prior, under a scheme or at best.
struct TwoArms {
    prior: Gamma,
    scheme: Option<Exploration>,
    known: HashMap<[(u8, u8); 2], f64>,
}

impl TwoArms {
    fn clicks(prior: Gamma, scheme: Option<Exploration>, plays: u8) -> f64 {
        TwoArms { prior, scheme, known: HashMap::new() }.from([(0, 0); 2], plays)
    }

    /// Each arm has its clicks and its plays.
    fn from(&mut self, mut arms: [(u8, u8); 2], left: u8) -> f64 {
        arms.sort();
        if let Some(&clicks) = self.known.get(&arms).or((left == 0).then_some(&0.0)) {
            return clicks;
        }
        let beliefs = arms.map(|arm| self.prior.given(Tally { clicks: arm.0.into(), exposure: arm.1.into() }));
        let outlook = Outlook { batch: 1.0, remaining: &[f64::from(left - 1); 2], slot_weights: &[1.0] };
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let share = self.scheme.map(|s| s.plan(&beliefs, &outlook, 8, &mut rng).orderings().slots(1).chance(0, 0));
        let mut play = |arm: usize| {
            let mut after = |click| {
                let mut arms = arms;
                arms[arm] = (arms[arm].0 + click, arms[arm].1 + 1);
                f64::from(click) + self.from(arms, left - 1)
            };
            beliefs[arm].mean() * after(1) + (1.0 - beliefs[arm].mean()) * after(0)
        };
        let clicks = match share {
            None => play(0).max(play(1)),
            Some(0.0) => play(1),
            Some(1.0) => play(0),
            Some(share) => share * play(0) + (1.0 - share) * play(1),
        };
        self.known.insert(arms, clicks);
        clicks
    }
}

#[test]
fn with_two_arms_the_bayesian_schemes_come_near_the_optimum() {
    let uniform = Gamma { shape: 1.0, rate: 2.0 };
    for (plays, known) in [(2, 13.0 / 12.0), (3, 5.0 / 3.0), (4, 41.0 / 18.0), (10, 6.0217857)] {
        assert!((TwoArms::clicks(uniform, None, plays) - known).abs() < 1e-7);
    }
    for (prior, plays, by_index, by_plan) in
        [(uniform, 10, 0.98, 0.8), (Gamma { shape: 0.5, rate: 8.0 }, 40, 0.999, 0.95)]
    {
        let gain = |scheme| TwoArms::clicks(prior, scheme, plays) - f64::from(plays) * prior.mean();
        let best = gain(None);
        assert!(gain(Some(explore("gittins", &[("horizon", 1.0)]))) > by_index * best);
        assert!(gain(Some(explore("bayes-plan", &[("horizon", 1.0)]))) > by_plan * best);
    }
}
