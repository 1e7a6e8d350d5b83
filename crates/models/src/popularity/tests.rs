use rand::SeedableRng;
use rand_distr::{Distribution, Poisson};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::forgetting::Forgetting;
use super::*;

const LEARNT: Model = Model { kind: ModelKind::GammaPoisson { drift: None }, fading: true, heed_editors: true };
const LISTED: fn(u64) -> Option<Standing> = |_| Some(Standing::default());

fn instant() -> Delay {
    let mut delay = Delay::default();
    delay.observe(0, 1e9);
    delay
}

#[test]
fn the_planted_drift_and_fade_are_chosen() {
    for (drift, fade) in [(0.0005, 0.0), (0.032, 0.01), (0.002, 0.09)] {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let noise = rand_distr::Gamma::new(12.0 / drift, drift / 12.0 * f64::exp(-fade / 12.0)).unwrap();
        let (mut model, mut rates) = (Popularity::new(LEARNT), [0.02; 200]);
        for now in (0..86_400).step_by(INTERVAL as usize) {
            model.settle(now - Delay::LONGEST, now, &instant(), LISTED);
            for (item, rate) in (0..).zip(&mut rates) {
                *rate *= noise.sample(&mut rng);
                let clicks = Poisson::new(*rate * 2_000.0).unwrap().sample(&mut rng);
                model.observe(item, now, Tally { clicks, exposure: 2_000.0 });
            }
        }
        let chosen = &model.candidates[Candidate::best(&model.candidates)];
        let Forgetting::Drift { variance } = chosen.forgetting else { panic!("{chosen:?}") };
        assert!((12.0 * variance / drift - 1.0).abs() < 0.05 && (12.0 * chosen.fade - fade).abs() < 1e-9, "{chosen:?}");
    }
}

#[test]
fn evidence_halves_in_a_half_life_whether_or_not_it_has_settled() {
    let kind = ModelKind::Emp { half_life_hours: Some(2.0), literal: false };
    let mut open = Popularity::new(Model { kind, fading: false, heed_editors: false });
    open.observe(7, 0, Tally { clicks: 40.0, exposure: 1_000.0 });
    let mut settled = open.clone();
    settled.settle(3_600, 7_200, &instant(), LISTED);
    for model in [open, settled] {
        let estimates = model.estimates(7_200, &instant(), LISTED);
        assert!(
            (estimates.of(7, Standing::default()).rate - estimates.of(99, Standing::default()).rate - 500.0).abs()
                < 1e-6
        );
    }
}

#[test]
fn a_new_item_starts_where_departed_ones_of_its_standing_did() {
    for (heed_editors, expected) in [(true, [0.004, 0.001]), (false, [0.0025, 0.0025])] {
        let mut model = Popularity::new(Model { heed_editors, ..LEARNT });
        // These editors are reliably wrong.
        (0..200).for_each(|item| {
            model.observe(item, 0, Tally { clicks: [16.0, 4.0][item as usize % 2], exposure: 4_000.0 })
        });
        model.settle(3_600, 7_200, &instant(), |item| {
            Some(Standing { editors: [-1.0, 1.0][item as usize % 2], features: 0.0 })
        });
        model.settle(3_600, 7_500, &instant(), |_| None);
        assert!(model.tracks.is_empty());
        let estimates = model.estimates(7_500, &instant(), LISTED);
        for (standing, expected) in [-1.0, 1.0].into_iter().zip(expected) {
            assert!(
                (estimates.of(999, Standing { editors: standing, features: 0.0 }).mean() / expected - 1.0).abs() < 0.06,
                "{estimates:?}"
            );
        }
    }
}
