use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::effects::{Effects, Pass};
use super::likelihood::{Edge, Likelihood};
use super::population::square;
use super::*;
use crate::Tally;
use crate::link::{Evidence, sigmoid};
use crate::vector::Table;

fn table(rows: &[Vec<f32>]) -> Table {
    let mut table = Table::zeros(rows.len(), rows[0].len());
    rows.iter().enumerate().for_each(|(index, row)| table.row_mut(index).copy_from_slice(row));
    table
}

fn plain_module(width: usize) -> Table {
    table(&[(0..width).map(|at| f32::from(at > 0)).collect()])
}

#[test]
fn a_gaussian_conditional_solves_the_normal_equations_at_every_width() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for width in [1, 5, 16, 17, 40, 63] {
        let partners: Vec<Vec<f32>> =
            (0..150).map(|_| (0..width).map(|_| random.random_range(-1.0..1.0)).collect()).collect();
        let edge =
            |at: u32| Edge { partners: [at, 0], response: (at % 5) as f32, weight: 1.0 + (at % 2) as f32, offset: 0.5 };
        let mut effects = Effects::new(1, vec![0.5; width], (0..150).map(|at| (0, edge(at))));
        let (tables, likelihood) = ([table(&partners), plain_module(width)], Likelihood::Gaussian { precision: 2.0 });
        let pass = Pass { partners: tables.each_ref(), likelihood, is_warming: false, seed: 1 };
        effects.draw(pass, &|_| true);
        let roots = effects.conditionals(0..1, pass, &|conditional, deviations| conditional.root(deviations));
        let (mean, covariance) = (effects.estimates.row(0), square(&roots[0], width));

        let slope = |at: usize, of: usize| if of == 0 { 1.0 } else { partners[at][of] };
        let sum = |term: &dyn Fn(usize) -> f32| (0..150).map(|at| 2.0 * edge(at as u32).weight * term(at)).sum::<f32>();
        for row in 0..width {
            let precision: Vec<_> =
                (0..width).map(|of| sum(&|at| slope(at, row) * slope(at, of)) + 2.0 * f32::from(row == of)).collect();
            let times = |vector: &[f32]| precision.iter().zip(vector).map(|(a, b)| a * b).sum::<f32>();
            let right = sum(&|at| slope(at, row) * (edge(at as u32).response - 0.5 - partners[at][0]));
            assert!((times(mean) - right).abs() < 0.02, "width {width}");
            assert!(
                covariance
                    .chunks(width)
                    .enumerate()
                    .all(|(of, column)| (times(column) - f32::from(row == of)).abs() < 1e-3)
            );
        }
    }
}

#[test]
fn draws_for_rare_clicks_have_the_posterior_found_by_quadrature() {
    // Each of many users clicked once in 60 showings of one item, and never in 200 of another.
    let (seen, factors, users) = ([(1.0, 60.0), (0.0, 200.0)], [1.0, -0.5], 20_000);
    let edge = |at: usize| Edge { partners: [at as u32, 0], response: seen[at].0, weight: seen[at].1, offset: -5.3 };
    let mut effects = Effects::new(users, vec![0.8, 0.5], (0..2 * users).map(|at| (at as u32 / 2, edge(at % 2))));
    let tables = [table(&factors.map(|factor| vec![0.0, factor])), plain_module(2)];
    for sweep in 0..14 {
        let pass = Pass {
            partners: tables.each_ref(),
            likelihood: Likelihood::Binomial,
            is_warming: sweep < 2,
            seed: sweep << 32,
        };
        effects.draw(pass, &|_| true);
    }

    let grid = || (-80..80).flat_map(|a| (-80..80).map(move |b| [f64::from(a) * 0.05, f64::from(b) * 0.05]));
    let density = |[bias, factor]: [f64; 2]| {
        let of = |at: usize| {
            let score = -5.3 + bias + factor * f64::from(factors[at]);
            f64::from(seen[at].0) * score - f64::from(seen[at].1) * score.exp().ln_1p()
        };
        (of(0) + of(1) - bias * bias / 1.6 - factor * factor).exp()
    };
    for (at, power, table) in
        [(0, 1, &effects.draws), (1, 2, &effects.draws), (0, 2, &effects.draws), (1, 1, &effects.estimates)]
    {
        let exact =
            grid().map(|point| density(point) * point[at].powi(power)).sum::<f64>() / grid().map(density).sum::<f64>();
        let ours = (0..users).map(|id| f64::from(table.row(id)[at]).powi(power)).sum::<f64>() / users as f64;
        assert!((ours - exact).abs() < 0.025, "{ours} against {exact}");
    }
}

/// 300 users and 40 items with no features, whose true scores have a rank of 2.
fn fitted(link: Link) -> (Factors, impl Fn(u32, u32) -> f64) {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    let mut vectors =
        |count| (0..count).map(|_| [(); 3].map(|()| 0.7 * random.sample::<f64, _>(StandardNormal))).collect::<Vec<_>>();
    let (users, items) = (vectors(300), vectors(40));
    let truth = move |user: u32, item: u32| {
        let (user, item) = (users[user as usize], items[item as usize]);
        user[0] + item[0] + user[1] * item[1] + user[2] * item[2]
    };
    let observe = |at: u32| {
        let (user, item) = (at / 40, at % 40);
        let (response, weight) = match link {
            Link::Clicks => {
                ((0..200).filter(|_| random.random_bool(sigmoid(truth(user, item) - 6.0))).count() as f32, 200.0)
            }
            Link::Ratings { .. } => ((truth(user, item) + 0.5 * random.sample::<f64, _>(StandardNormal)) as f32, 1.0),
        };
        Observation { user, item, response, weight, ..Observation::default() }
    };
    let observations = (0..12_000).map(observe).collect();
    let [of_users, of_items, patterns] = [300, 40, 1].map(|rows| Sparse::from_rows(0, vec![[]; rows]));
    let side = |features| Side { features, words: None, named: Sparse::height(features), graph: None };
    let (users, items) = (side(&of_users), side(&of_items));
    let problem = Problem {
        link,
        observations,
        users,
        items,
        modules: 1,
        patterns: &patterns,
        contexts: Vec::new(),
        corpus: None,
    };
    let settings = Settings { structure: Structure::Factors, prior: Prior::Linear, rank: 4, sweeps: 90, seed: 1 };
    (fit(problem, settings, &|_, _| {}), truth)
}

fn known(id: u32) -> Description<'static> {
    Description { known: Some(id), module: Some(0), ..Description::default() }
}

#[test]
fn true_scores_lie_about_one_standard_deviation_from_the_beliefs() {
    for (link, base, most_error) in
        [(Link::Ratings { noise: 1.7, low: -9.0, high: 9.0 }, 0.0, 0.2), (Link::Clicks, -6.0, 0.5)]
    {
        let (model, truth) = fitted(link);
        let (mut squares, mut variances) = (0.0, 0.0);
        for (user, item) in (0..12_000).map(|at| (at / 40, at % 40)) {
            let score = model.score(&model.user(known(user)), &model.item(known(item), &[]), &[]);
            squares += (score.mean - base - truth(user, item)).powi(2);
            variances += score.variance;
        }
        assert!((squares / 12_000.0).sqrt() < most_error, "{link:?}: {}", (squares / 12_000.0).sqrt());
        assert!((0.6..1.5).contains(&(squares / variances)), "{link:?}: {}", squares / variances);
    }
}

#[test]
fn a_late_click_teaches_an_item_through_a_sketch_as_one_with_its_showing_would() {
    let (model, _) = fitted(Link::Clicks);
    let tally = |clicks, exposure| Evidence::Clicks(Tally { clicks, exposure });
    let (user, item) = (model.user(known(3)), model.item(Description::default(), &[]));
    let (mut together, mut apart) = (item.clone(), item.clone());
    model.learn(&mut user.clone(), &mut together, &[], tally(1.0, 1.0));
    let mut sketched = model.unsketch(&model.sketch(&user).collect::<Vec<_>>()).unwrap();
    model.learn(&mut user.clone(), &mut apart, &[], tally(0.0, 1.0));
    model.learn(&mut sketched, &mut apart, &[], tally(1.0, 0.0));

    let [before, together, apart] = [item, together, apart].map(|item| model.mean(&user, &item, &[]));
    assert!(
        together > before + 0.1 && (apart - together).abs() < 0.1 * (together - before),
        "{before} {together} {apart}"
    );
    assert!(!sketched.is_learnt() && model.unsketch(&[1, 2, 3]).is_none());
}

#[test]
fn two_spans_age_a_belief_as_their_sum_does() {
    let (model, _) = fitted(Link::Clicks);
    let (user, item) = (model.user(known(0)), model.item(known(0), &[]));
    let aged = |spans: &[f64]| {
        let (mut user, mut item) = (user.clone(), item.clone());
        for &seconds in spans {
            model.age_user(&mut user, seconds);
            model.age_item(&mut item, seconds);
        }
        model.score(&user, &item, &[]).variance
    };
    assert!(aged(&[3e4]) > 1.2 * aged(&[]) && (aged(&[1e4, 2e4]) / aged(&[3e4]) - 1.0).abs() < 1e-4);
}
