use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::sparse::Sparse;
use crate::{Fitted, Loss};

type Fit = fn(&Binned, &[f64], &[f64]) -> Fitted<Ensemble>;

const FITS: [(&str, Fit); 3] = [
    ("forest", |binned, targets, weights| Forest::default().fit(binned, targets, weights, 1)),
    ("gbdt", |binned, targets, weights| Gbdt::default().fit(binned, targets, weights, 1)),
    ("bart", |binned, targets, weights| Bart::default().fit(binned, targets, weights, 1)),
];

/// Two signed numbers, a common flag, a rare one and a constant.
fn rows(height: usize, random: &mut Xoshiro256PlusPlus) -> Sparse {
    let mut row = || {
        let mut row = vec![(0, random.random_range(-1.0..1.0)), (1, random.random_range(-1.0..1.0)), (4, 2.0)];
        row.extend(
            [(2, 0.5), (3, 0.012)].into_iter().filter(|flag| random.random_bool(flag.1)).map(|flag| (flag.0, 1.0)),
        );
        row
    };
    Sparse::from_rows(5, (0..height).map(|_| row()))
}

/// Its variance is about 1, of which a linear model explains next to nothing.
fn truth(row: &[Entry]) -> f64 {
    let value = |column| f64::from(value_in(row, column));
    2.5 * value(0).abs() + 2.0 * value(1) * (value(2) - 0.5) + 3.0 * value(3)
}

fn noisy(rows: &Sparse, random: &mut Xoshiro256PlusPlus) -> Vec<f64> {
    rows.rows().map(|row| truth(row) + random.sample::<f64, _>(StandardNormal)).collect()
}

fn mean_square(errors: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = errors.len() as f64;
    errors.map(|error| error * error).sum::<f64>() / count
}

#[test]
fn each_finds_a_curved_truth_and_its_held_out_error_is_honest() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let (training, fresh) = (rows(2_000, &mut random), rows(2_000, &mut random));
    let targets = noisy(&training, &mut random);
    for (name, fit) in FITS {
        let Fitted { model, held_out } = fit(&Binned::new(&training), &targets, &[1.0; 2_000]);
        let error = mean_square(fresh.rows().map(|row| model.predict(row) - truth(row)));
        assert!(error < 0.2, "{name}: {error}");
        // Only a prediction that has seen its row's noise can go along with it.
        let with_noise = |at: usize| (held_out[at] - truth(training.row(at))) * (targets[at] - truth(training.row(at)));
        let leak = (0..2_000).map(with_noise).sum::<f64>() / 2_000.0;
        assert!(leak < 0.015, "{name}: {leak}");
        assert!(mean_square(training.rows().zip(&held_out).map(|(row, guess)| guess - truth(row))) < 0.25, "{name}");
    }
}

#[test]
fn threads_and_rows_without_weight_change_nothing() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    let rows = rows(300, &mut random);
    let (binned, targets) = (Binned::new(&rows), noisy(&rows, &mut random));
    let (mut weights, mut spoilt) = (vec![1.0; 300], targets.clone());
    (weights[5], spoilt[5]) = (0.0, 1e6);
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    for (name, fit) in FITS {
        let one = pool(1).install(|| fit(&binned, &targets, &weights));
        assert!(one.model == pool(3).install(|| fit(&binned, &spoilt, &weights)).model, "{name}");
    }
}

#[test]
fn a_stump_takes_the_split_that_brute_force_finds() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(3);
    for _ in 0..20 {
        let mut row = || (0..4).map(|column| (column, random.random_range(-3..4) as f32)).collect::<Vec<_>>();
        let rows = Sparse::from_rows(4, (0..40).map(|_| row().into_iter().filter(|entry| entry.1 != 0.0)));
        let (targets, weights): (Vec<f64>, Vec<f64>) = (0..40).map(|_| random.random::<(f64, f64)>()).unzip();
        let error_of = |column, threshold: i32, above| {
            let side = || (0..40).filter(|&at| (value_in(rows.row(at), column) > threshold as f32) == above);
            let mean =
                side().map(|at| weights[at] * targets[at]).sum::<f64>() / side().map(|at| weights[at]).sum::<f64>();
            side().map(|at| weights[at] * (targets[at] - mean).powi(2)).sum::<f64>()
        };
        let cuts = (0..4).flat_map(|column| (-3..3).map(move |threshold| (column, threshold)));
        let least = cuts.map(|(at, cut)| error_of(at, cut, false) + error_of(at, cut, true)).fold(f64::MAX, f64::min);
        let one_step = Gbdt { most_trees: 1, depth: 1, rate: 1.0, column_share: 1.0, ..Gbdt::default() };
        let stump = Gbdt { least_weight: 1e-6, penalty: 0.0, ..one_step };
        let model = stump.fit_holding(&Binned::new(&rows), &targets, &weights, &[false; 40], 0);
        let error: f64 = (0..40).map(|at| weights[at] * (targets[at] - model.predict(rows.row(at))).powi(2)).sum();
        assert!((error - least).abs() < 1e-6);
    }
}

#[test]
fn logistic_boosting_reaches_each_groups_click_rate() {
    let rows = Sparse::from_rows(2, [vec![], vec![(0, 1.0)], vec![(1, 1.0)], vec![(0, 1.0), (1, 1.0)]]);
    let rates = [0.005, 0.04, 0.02, 0.01];
    let settings = Gbdt { loss: Loss::Logistic, ..Gbdt::default() };
    let model = settings.fit_holding(&Binned::new(&rows), &rates, &[1e5; 4], &[false; 4], 0);
    assert!(rows.rows().zip(rates).all(|(row, rate)| (Loss::Logistic.mean(model.predict(row)) - rate).abs() < 1e-5));
}

#[test]
fn constant_targets_and_bare_rows_give_the_mean() {
    for (name, fit) in FITS {
        let constant = fit(&Binned::new(&rows(30, &mut Xoshiro256PlusPlus::seed_from_u64(4))), &[2.0; 30], &[1.0; 30]);
        assert!(
            constant.held_out.iter().chain([&constant.model.predict(&[])]).all(|x| (x - 2.0).abs() < 1e-9),
            "{name}"
        );
        assert_eq!(fit(&Binned::new(&Sparse::new(0, vec![0], vec![])), &[], &[]).model.predict(&[]), 0.0, "{name}");
    }
}

#[test]
fn masks_find_the_leaves_that_walking_does() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(5);
    let rows = rows(1_000, &mut random);
    let settings = Gbdt { depth: Paired::DEPTH, most_trees: 20, least_weight: 1.0, ..Gbdt::default() };
    let model =
        settings.fit_holding(&Binned::new(&rows), &noisy(&rows, &mut random), &[1.0; 1_000], &[false; 1_000], 0);
    let paired = Paired::new(&model, 1, 2);
    for row in rows.rows() {
        let part = |from, to| -> Vec<Entry> {
            row.iter().filter(|entry| (from..to).contains(&entry.0)).map(|&(at, value)| (at - from, value)).collect()
        };
        let score = paired.score(&paired.user(&part(0, 1)), &paired.item(&part(1, 3)), &part(3, 5));
        assert!((score - model.predict(row)).abs() < 1e-5);
    }
}
