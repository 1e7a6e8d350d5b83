use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Poisson, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

fn seeded() -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(1)
}

/// Shows each variant for its exposure, and settles.
fn show(learner: &mut Variants, item: u64, exposures: &[f64], rates: &[f64], rng: &mut Xoshiro256PlusPlus) {
    for ((&exposure, rate), variant) in exposures.iter().zip(rates).zip(0..) {
        let clicks = Poisson::new(exposure * rate).map_or(0.0, |law| law.sample(rng));
        learner.observe(item, variant, Tally { clicks, exposure });
    }
    learner.settle(|listed| listed == item);
}

fn rates(difference: f64, rng: &mut Xoshiro256PlusPlus) -> [f64; 4] {
    [(); 4].map(|()| 0.015 * (difference * rng.sample::<f64, _>(StandardNormal)).exp())
}

fn greatest(values: &[f64]) -> usize {
    (0..values.len()).max_by(|&one, &other| values[one].total_cmp(&values[other])).unwrap()
}

#[test]
fn chances_among_normals_are_those_of_sampling() {
    let mut rng = seeded();
    for laws in [&[(0.0, 1.0), (0.5, 0.01)][..], &[(0.0, 1.0), (0.3, 0.5), (0.6, 0.05), (-2.0, 2.0), (0.55, 0.1)]] {
        let mut wins = vec![0.0; laws.len()];
        for _ in 0..100_000 {
            let draws: Vec<f64> = laws.iter().map(|law| law.0 + law.1 * rng.sample::<f64, _>(StandardNormal)).collect();
            wins[greatest(&draws)] += 1e-5;
        }
        let scores: Vec<_> = laws.iter().map(|law| Score { mean: law.0, variance: law.1 * law.1 }).collect();
        let chances = best::chances(&scores);
        assert!(chances.iter().zip(&wins).all(|(ours, won)| (ours - won).abs() < 0.01), "{chances:?} {wins:?}");
    }
}

#[test]
fn two_variants_have_the_chances_that_quadrature_gives() {
    // With a flat level, the first variant's clicks are binomial given the total, with log-odds set by the difference.
    for (first, second) in [((30.0, 1e3), (20.0, 1e3)), ((4.0, 500.0), (45.0, 3e3)), ((0.0, 300.0), (6.0, 300.0))] {
        let density = |gap: f64| {
            let normal = |deviation: f64| (-(gap / deviation).powi(2) / 4.0).exp() / deviation;
            let prior: f64 = filter::hypotheses().map(|hypothesis| normal(hypothesis.difference)).sum();
            let share = 1.0 / (1.0 + second.1 / first.1 * (-gap).exp());
            prior * share.powf(first.0) * (1.0 - share).powf(second.0)
        };
        let mass = |sign: f64| (0..5_000).map(|step| density(sign * (f64::from(step) + 0.5) * 1e-3)).sum::<f64>();
        let exact = mass(1.0) / (mass(1.0) + mass(-1.0));
        let mut learner = Variants::default();
        learner.observe(1, 7, Tally { clicks: first.0, exposure: first.1 });
        learner.observe(1, 9, Tally { clicks: second.0, exposure: second.1 });
        let ours = learner.chances_of_being_best(1, &[7, 9])[0];
        assert!((ours - exact).abs() < 0.04, "{ours} against {exact}");
    }
}

#[test]
fn traffic_moves_to_the_best_and_chances_are_calibrated_whether_or_not_items_fade() {
    for fade in [0.0, 2.0] {
        let (mut learner, mut rng) = (Variants::default(), seeded());
        let (mut lost, mut lost_evenly, mut claimed, mut right) = (0.0, 0.0, 0.0, 0.0);
        for item in 0..400 {
            let rates = rates(0.3, &mut rng);
            let best = greatest(&rates);
            for batch in 0..30 {
                let level = (fade * (0.5 - f64::from(batch) / 30.0)).exp();
                let shares = learner.shares(item, &[0, 1, 2, 3], 500.0 * f64::from(30 - batch));
                lost += shares.iter().zip(rates).map(|(share, rate)| share * level * (rates[best] - rate)).sum::<f64>();
                lost_evenly += level * (rates[best] - rates.iter().sum::<f64>() / 4.0);
                let exposures: Vec<f64> = shares.iter().map(|share| 500.0 * share).collect();
                show(&mut learner, item, &exposures, &rates.map(|rate| rate * level), &mut rng);
            }
            let chances = learner.chances_of_being_best(item, &[0, 1, 2, 3]);
            claimed += chances[greatest(&chances)] / 400.0;
            right += f64::from(greatest(&chances) == best) / 400.0;
        }
        assert!(lost < 0.3 * lost_evenly, "{} at {fade}", lost / lost_evenly);
        assert!((claimed - right).abs() < 0.08, "claimed {claimed} and was right {right} at {fade}");
    }
}

#[test]
fn a_variant_is_not_credited_with_the_hours_in_which_it_ran() {
    // The worse variant has nine tenths of the traffic until the item has faded, and so by far the better totals.
    let (mut learner, mut rng) = (Variants::default(), seeded());
    for step in 0..40 {
        let level = 0.05 * (-f64::from(step) / 20.0).exp();
        let exposures = if step < 20 { [2_700.0, 300.0] } else { [300.0, 2_700.0] };
        show(&mut learner, 1, &exposures, &[level, 1.25 * level], &mut rng);
    }
    assert!(learner.chances_of_being_best(1, &[0, 1])[1] > 0.95);
}

#[test]
fn departed_items_teach_how_much_variants_differ() {
    let chance_after = |difference| {
        let (mut learner, mut rng) = (Variants::default(), seeded());
        (0..60).for_each(|item| show(&mut learner, item, &[2e4; 4], &rates(difference, &mut rng), &mut rng));
        learner.settle(|_| false);
        assert!(learner.trials.is_empty());
        learner.observe(99, 0, Tally { clicks: 14.0, exposure: 600.0 });
        learner.observe(99, 1, Tally { clicks: 6.0, exposure: 600.0 });
        learner.chances_of_being_best(99, &[0, 1])[0]
    };
    assert!(chance_after(0.02) < 0.7 && chance_after(0.6) > 0.9);
}

#[test]
fn a_late_variant_gets_its_trial_and_a_removed_one_keeps_its_record() {
    let (mut learner, mut rng) = (Variants::default(), seeded());
    (0..20).for_each(|_| show(&mut learner, 1, &[1e3; 2], &[0.01, 0.02], &mut rng));
    assert!(learner.shares(1, &[0, 1], 4e4)[1] > 0.999);
    assert!(learner.shares(1, &[1, 2], 4e4)[1] > 0.3);
    for _ in 0..20 {
        let shares = learner.shares(1, &[1, 2], 4e4);
        show(&mut learner, 1, &[0.0, 2e3 * shares[0], 2e3 * shares[1]], &[0.01, 0.02, 0.03], &mut rng);
    }
    let chances = learner.chances_of_being_best(1, &[2, 0, 1]);
    assert!(chances[0] > 0.9 && chances[1] < 1e-3, "{chances:?}");
}

#[test]
fn a_click_that_comes_after_its_period_still_counts() {
    let (mut prompt, mut late) = (Variants::default(), Variants::default());
    for step in 0..=30 {
        for (variant, clicks) in [(0, 10.0), (1, 11.0)] {
            let share = |from: i32, to: i32| f64::from((from..to).contains(&step));
            let exposure = 500.0 * share(0, 30);
            prompt.observe(1, variant, Tally { clicks: clicks * share(0, 30), exposure });
            late.observe(1, variant, Tally { clicks: clicks * (0.8 * share(0, 30) + 0.2 * share(1, 31)), exposure });
        }
        [&mut prompt, &mut late].into_iter().for_each(|learner| learner.settle(|_| true));
    }
    let [prompt, late] = [prompt, late].map(|learner| learner.chances_of_being_best(1, &[0, 1])[1]);
    assert!(prompt > 0.7 && (prompt - late).abs() < 0.02, "{prompt} against {late}");
}

#[test]
fn shares_start_even_and_stay_a_distribution_whatever_is_observed() {
    let (mut learner, mut rng) = (Variants::default(), seeded());
    assert!(learner.shares(1, &[], 1e3).is_empty() && learner.shares(1, &[5], 1e3) == [1.0]);
    assert!(learner.shares(1, &[5, 6, 7], 1e3).iter().all(|share| (share - 1.0 / 3.0).abs() < 1e-6));
    for step in 0..3_000 {
        let mut amount = || [0.0, 0.0, -1.0, 1e-9, 1.0, 30.0, 1e4, 1e8][rng.random_range(0..8)];
        let tally = Tally { clicks: amount(), exposure: amount() };
        let (item, kinds) = (step / 150, [3, 50][step as usize / 150 % 2]);
        learner.observe(item, rng.random_range(0..kinds), tally);
        if rng.random_bool(0.3) {
            learner.settle(|listed| listed == item);
        }
        let guess = [0.0, 1e3, f64::INFINITY, f64::NAN][step as usize % 4];
        for shares in [learner.shares(item, &[0, 1, 2, 3], guess), learner.chances_of_being_best(item, &[2, 0])] {
            let is_whole = (shares.iter().sum::<f64>() - 1.0).abs() < 1e-9;
            assert!(is_whole && shares.iter().all(|&share| share >= 0.0), "{shares:?} at {step}");
        }
    }
}
