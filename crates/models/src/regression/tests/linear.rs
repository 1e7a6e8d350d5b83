use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::regression::{Lasso, Linear};
use crate::sparse::{Entry, Sparse};

/// Rows with about eight entries, uneven weights, and targets that depend on the first two columns alone.
fn problem(height: usize, width: u32) -> (Sparse, Vec<f64>, Vec<f64>) {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut row = || -> Vec<Entry> {
        let chance = |column| if column < 2 { 0.5 } else { 7.0 / f64::from(width) };
        (0..width)
            .filter_map(
                |at| if random.random_bool(chance(at)) { Some((at, random.random_range(0.5..2.0))) } else { None },
            )
            .collect()
    };
    let rows = Sparse::from_rows(width as usize, (0..height).map(|_| row()));
    let mut truth = Linear { intercept: 3.0, coefficients: vec![0.0; width as usize] };
    truth.coefficients[..2].copy_from_slice(&[2.0, -1.0]);
    let targets = rows.rows().map(|row| truth.predict(row) + random.sample::<f64, _>(StandardNormal)).collect();
    (rows, (0..height).map(|_| random.random_range(0.2..3.0)).collect(), targets)
}

/// The weighted residuals' sum, and their sum against each column.
fn slopes(model: &Linear, rows: &Sparse, weights: &[f64], targets: &[f64]) -> (f64, Vec<f64>) {
    let (mut sum, mut slopes) = (0.0, vec![0.0; rows.width()]);
    for (at, row) in rows.rows().enumerate() {
        let residual = weights[at] * (targets[at] - model.predict(row));
        sum += residual;
        row.iter().for_each(|&(column, value)| slopes[column as usize] += residual * f64::from(value));
    }
    (sum, slopes)
}

#[test]
fn the_lasso_meets_the_conditions_for_its_optimum() {
    let (rows, weights, targets) = problem(400, 30);
    let model = Lasso::new(&rows, &weights).fit_with(&targets, 0.03);
    let (sum, slopes) = slopes(&model, &rows, &weights, &targets);
    let total: f64 = weights.iter().sum();
    assert!(sum.abs() < 1e-6 && model.coefficients.contains(&0.0));
    for (slope, &b) in slopes.iter().map(|slope| slope / total).zip(&model.coefficients) {
        assert!(if b == 0.0 { slope.abs() <= 0.0301 } else { (slope - 0.03 * b.signum()).abs() < 1e-4 });
    }
}

#[test]
fn cross_validation_keeps_the_true_columns_and_few_others() {
    let (rows, weights, targets) = problem(500, 200);
    let found = Lasso::new(&rows, &weights).fit(&targets).model.coefficients;
    assert!((found[0] - 2.0).abs() < 0.25 && (found[1] + 1.0).abs() < 0.25, "{:?}", &found[..2]);
    assert!(found.iter().filter(|b| **b != 0.0).count() < 40);
}

#[test]
fn no_columns_give_the_mean_and_no_rows_give_zero() {
    let rows = Sparse::from_rows(0, [[], []]);
    assert_eq!(Lasso::new(&rows, &[1.0, 3.0]).fit(&[0.0, 4.0]).model.intercept, 3.0);
    let rows = Sparse::new(2, vec![0], Vec::new());
    assert_eq!(Lasso::new(&rows, &[]).fit(&[]).model.predict(&[(1, 1.0)]), 0.0);
}
