//! Prices and shaping, against the simulator's truth. The ignored tests are the longer runs of the benchmarks.

use masthead_engine::rank::{Price, seeded};
use masthead_engine::rules::{Amendment, Effect, Rule};
use masthead_engine::{Config, Site, Span, Time};
use rand::RngExt;
use rayon::prelude::*;

use super::*;

/// Pins a random item to a random slot for the last hour of a run. Gives the price that was stated, and the clicks lost.
fn price_and_truth(seed: u64, hours: std::ops::Range<i64>) -> (Price, f64) {
    let (world, mut rng) = (World::new(Settings::DEFAULT, seed).unwrap(), seeded(seed, []));
    let (from, slot, lot) =
        (World::START + Span::hours(rng.random_range(hours)), rng.random_range(1..=4), rng.random::<f64>());
    let (until, mut price) = (from + Span::hours(1), None);
    let visits = (0..).step_by(16).find(|&visit| world.arrival(visit).time >= until).unwrap();
    let [free, pinned] = [false, true].map(|pins| {
        let steer = |site: &mut Site, now: Time| {
            if pins && now >= from && price.is_none() {
                let module = site.state(now).catalog().modules().next().unwrap().1.clone();
                let lasting: Vec<_> = module.items().filter(|item| item.is_live(now) && item.is_live(until)).collect();
                let effect = Effect::Pin { item: lasting[(lot * lasting.len() as f64) as usize].id.clone(), slot };
                let rule = Rule { module: Some(module.id.clone()), starts: Some(now), ends: None, note: None, effect };
                price = site.ranker_for_a_decision(now).price_of_adding(&rule, now);
                site.amend_rules(Amendment::Add(rule.into()), now);
            }
        };
        let (deployment, mut clicks) =
            (Deployment::new(Config::from_toml("epoch = '1m'").unwrap(), World::START, seed).unwrap(), 0.0);
        let watch = |played: Played<'_>| {
            if (from..until).contains(&played.arrival.time) {
                clicks += played.responses.iter().map(|response| response.chance).sum::<f64>();
            }
            Ok::<_, Error>(())
        };
        play(world.clone(), deployment, visits, steer, watch).unwrap();
        clicks
    });
    (price.unwrap(), free - pinned)
}

fn check_prices(seeds: std::ops::Range<u64>, hours: std::ops::Range<i64>) {
    let runs: Vec<_> = seeds.into_par_iter().map(|seed| price_and_truth(seed, hours.clone())).collect();
    let mean = |of: fn(&(Price, f64)) -> f64| runs.iter().map(of).sum::<f64>() / runs.len() as f64;
    let (covered, width) = (
        mean(|(price, truth)| (price.low..=price.high).contains(truth).into()),
        mean(|(price, _)| price.high - price.low),
    );
    let (stated, truth) = (mean(|(price, _)| price.clicks_an_hour), mean(|(_, truth)| *truth));
    println!(
        "{} pins: {covered:.3} covered; on average {stated:.1} stated, {truth:.1} true, {width:.1} wide",
        runs.len()
    );
    assert!(covered >= 0.9 && width < 2.5 * truth);
}

#[test]
fn a_pins_price_covers_the_clicks_that_it_loses() {
    check_prices(0..30, 12..16);
}

#[test]
#[ignore = "takes minutes"]
fn many_pins_prices_cover_the_clicks_that_they_lose() {
    check_prices(1_000..1_300, 6..30);
}

#[test]
fn a_shaped_policy_keeps_its_share_of_clicks_and_gains_seconds() {
    let config =
        Config::from_toml("epoch = '1m'\npolicies.shaped.shaping = { outcome = 'seconds', keep_clicks = 0.9 }")
            .unwrap();
    let [mut clicks, mut seconds] = [[0.0; 2]; 2];
    for seed in 0..3 {
        let settings = Settings { visits_a_day: 30_000, click_rate: 0.05, ..Settings::DEFAULT };
        let simulation = Simulation::new(settings, 2, &config, &["auto".into(), "shaped".into()], seed).unwrap();
        for (at, result) in simulation.run(None, |_, _| {}).unwrap()[..2].iter().enumerate() {
            (clicks[at], seconds[at]) = (clicks[at] + result.expected_clicks, seconds[at] + result.expected_seconds);
        }
    }
    assert!(
        (0.88..0.97).contains(&(clicks[1] / clicks[0])) && seconds[1] > 1.08 * seconds[0],
        "{clicks:?} {seconds:?}"
    );
}

#[test]
#[ignore = "takes minutes"]
fn a_shaped_bucket_keeps_its_floor_within_its_interval() {
    let config = "epoch = '1m'\nbuckets.shaped.share = 0.49\npolicies.shaped.shaping.outcome = 'seconds'";
    (1_000..1_004).into_par_iter().for_each(|seed| {
        let world = World::new(Settings { visits_a_day: 400_000, ..Settings::DEFAULT }, seed).unwrap();
        let (deployment, mut report) =
            (Deployment::new(Config::from_toml(config).unwrap(), World::START, seed).unwrap(), None);
        let steer = |site: &mut Site, now: Time| {
            if report.is_none() && now >= World::START + Span::days(7) {
                report = site.report("front", now);
            }
        };
        play(world, deployment, 7 * 400_000 + 1, steer, |_| Ok::<_, Error>(())).unwrap();
        let [main, _, _, shaped] = &report.unwrap().buckets[..] else { panic!("there are four buckets") };
        let [own, unshaped] =
            [shaped, main].map(|bucket| bucket.outcome_totals["seconds"] / bucket.totals.visits as f64);
        let clicks = shaped.lifts.over_main.unwrap();
        println!("seed {seed}: clicks {clicks:.3?}, seconds {:+.3}", own / unshaped - 1.0);
        assert!(clicks.high >= -0.05 && own > unshaped);
    });
}

/// The expected clicks of `auto` on a page of two modules. The pages are always judged under `rivalry`, also if the readers
/// who teach the policy have none.
fn clicks_under(rivalry: f64, taught_by: Settings, days: u64, seed: u64) -> f64 {
    let (config, mut clicks) = (Config::from_toml("epoch = '1m'").unwrap(), 0.0);
    let watch = |played: Played<'_>| {
        let chance: f64 = played.responses.iter().map(|response| response.chance).sum();
        let attention = played.arrival.reader.attention / world::MEAN_ATTENTION;
        let appeal = chance / taught_by.click_rate / attention;
        let crowding = if taught_by.rivalry > 0.0 { 1.0 } else { World::crowding(rivalry, appeal) };
        clicks += Settings::DEFAULT.click_rate * attention * appeal * crowding;
        Ok::<_, Error>(())
    };
    let (world, visits) = (World::new(taught_by.clone(), seed).unwrap(), days * taught_by.visits_a_day);
    play(world, Deployment::new(config, World::START, seed).unwrap(), visits, |_, _| {}, watch).unwrap();
    clicks
}

/// The best that learning could do about rivalry is to see clicks as if there were none, though no more of them.
fn gain_from_allowing_for_rivalry(rivalry: f64, days: u64, seed: u64) -> f64 {
    let site = Settings { modules: 2, ..Settings::DEFAULT };
    let real = clicks_under(rivalry, Settings { rivalry, ..site.clone() }, days, seed);
    let kept = real / clicks_under(0.0, site.clone(), days, seed);
    assert!(kept < 0.6, "{kept}");
    clicks_under(rivalry, Settings { click_rate: kept * site.click_rate, ..site }, days, seed) / real - 1.0
}

#[test]
fn rivalry_takes_clicks_and_a_learner_that_is_spared_it_gains_little() {
    assert!(gain_from_allowing_for_rivalry(0.2, 1, 0).abs() < 0.04);
}

#[test]
#[ignore = "takes minutes"]
fn allowing_for_rivalry_would_gain_under_a_hundredth() {
    for rivalry in [0.2, 1.0] {
        let gains: Vec<_> =
            (1_000..1_012).into_par_iter().map(|seed| gain_from_allowing_for_rivalry(rivalry, 4, seed)).collect();
        let mean = gains.iter().sum::<f64>() / 12.0;
        let error = (gains.iter().map(|gain| (gain - mean).powi(2)).sum::<f64>() / (12.0 * 11.0)).sqrt();
        println!("rivalry {rivalry}: {:+.2}% ± {:.2}", 100.0 * mean, 220.0 * error);
        assert!(mean < 0.01);
    }
}
