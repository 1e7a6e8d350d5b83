//! Fits in parts, against the truth that the data came from.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::factors::{Observation, Prior, Settings, Side, Structure, fit};
use crate::link::sigmoid;
use crate::sparse::Sparse;

const USERS_A_PART: usize = 150;
const ITEMS: usize = 40;
const PARTS: usize = 4;

/// The correlation of the fitted scores with the true ones, over all pairs, and the mean prediction over the mean response.
fn recovered(link: Link, rounds: usize) -> (f64, f64) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut draw = |count| -> Vec<[f64; 2]> {
        (0..count).map(|_| [(); 2].map(|()| 0.8 * rng.sample::<f64, _>(StandardNormal))).collect()
    };
    let (users, items) = (draw(PARTS * USERS_A_PART), draw(ITEMS));
    let truth = |user: usize, item: usize| users[user][0] * items[item][0] + users[user][1] * items[item][1];
    let blank = |rows| Sparse::from_rows(0, vec![[]; rows]);
    let (of_users, of_items, patterns) = (blank(USERS_A_PART), blank(ITEMS), blank(1));
    let side = |features| Side { features, words: None, named: Sparse::height(features), graph: None };
    let mut problem = |part: usize| {
        let observe = |at: usize| {
            let (user, item) = (at / ITEMS, at % ITEMS);
            let score = truth(part * USERS_A_PART + user, item);
            let (response, weight) = match link {
                Link::Clicks => ((0..30).filter(|_| rng.random_bool(sigmoid(score - 3.0))).count() as f64, 30.0),
                Link::Ratings { .. } => (3.0 + score + 0.5 * rng.sample::<f64, _>(StandardNormal), 1.0),
            };
            Observation {
                user: user as u32,
                item: item as u32,
                response: response as f32,
                weight,
                ..Default::default()
            }
        };
        let observations = (0..USERS_A_PART * ITEMS).map(observe).collect();
        let (users, items) = (side(&of_users), side(&of_items));
        Problem {
            link,
            observations,
            users,
            items,
            modules: 1,
            patterns: &patterns,
            contexts: Vec::new(),
            corpus: None,
        }
    };
    let (problems, keys): (Vec<_>, Vec<_>) = ((0..PARTS).map(&mut problem).collect(), (0..ITEMS as u64).collect());
    let fit_part = |(problem, seed): (&Problem<'_>, u64)| {
        let settings = Settings { structure: Structure::Factors, prior: Prior::Linear, rank: 3, sweeps: 60, seed };
        Consensus::of_part(fit(problem.clone(), settings, &|_, _| {}), &keys, problem.observations.len())
    };
    let mut consensus = Consensus::of(problems.iter().zip(1..).map(fit_part).collect());
    let findings = |consensus: &Consensus| {
        let mut all = Findings::default();
        problems.iter().for_each(|problem| all.add(Findings::of(consensus, problem, (&keys, 0.0), true, &|_, _| {})));
        all
    };
    (0..rounds).for_each(|_| consensus.update(&findings(&consensus)));
    let (model, _) = consensus.clone().finish(findings(&consensus));

    let known = |id: usize| Description { known: Some(id as u32), ..Description::default() };
    let score = |at: usize| model.score(&model.user(known(at / ITEMS)), &model.item(known(at % ITEMS), &[]), &[]);
    let pairs = || 0..users.len() * ITEMS;
    let centred = |values: Vec<f64>| {
        Vector::from_vec(values.clone()).add_scalar(-values.iter().sum::<f64>() / values.len() as f64)
    };
    let (fitted, real) = (
        centred(pairs().map(|at| score(at).mean).collect()),
        centred(pairs().map(|at| truth(at / ITEMS, at % ITEMS)).collect()),
    );
    let responses =
        problems.iter().flat_map(|problem| &problem.observations).map(|row| f64::from(row.response / row.weight));
    (
        fitted.normalize().dot(&real.normalize()),
        pairs().map(|at| model.link.response(score(at))).sum::<f64>() / responses.sum::<f64>(),
    )
}

#[test]
fn parts_that_found_their_factors_in_other_directions_agree_once_aligned() {
    for link in [Link::Ratings { noise: 1.1, low: -9.0, high: 9.0 }, Link::Clicks] {
        let [(averaged, _), (redone, level)] = [0, 3].map(|rounds| recovered(link, rounds));
        assert!(
            averaged > 0.95 && redone > 0.96 && (level - 1.0).abs() < 0.02,
            "{link:?}: {averaged} {redone} {level}"
        );
    }
}
