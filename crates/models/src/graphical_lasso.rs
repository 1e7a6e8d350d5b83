//! A sparse precision matrix, by the graphical lasso (Friedman, Hastie and Tibshirani, 2008).
//!
//! It maximises `log det Ω − tr(SΩ) − penalty × Σ|Ωⱼₖ|` over the entries off the diagonal, as scikit-learn does.

const MOST_ROUNDS: usize = 200;

/// `covariance` is square, by rows, with a positive diagonal. Rounds end once no entry moves by `tolerance`.
pub fn precision(covariance: &[Vec<f64>], penalty: f64, tolerance: f64) -> Vec<Vec<f64>> {
    let size = covariance.len();
    // The estimate of the covariance must start positive definite and within the penalty of the sample's.
    let off_diagonal = (0..size).flat_map(|row| covariance[row][..row].iter().map(|entry| entry.abs()));
    let kept = (1.0 - penalty / off_diagonal.fold(f64::MIN_POSITIVE, f64::max)).max(0.0);
    let shrunk = |row: usize| (0..size).map(|at| covariance[row][at] * if at == row { 1.0 } else { kept }).collect();
    let mut estimate: Vec<Vec<f64>> = (0..size).map(shrunk).collect();
    let mut slopes = vec![vec![0.0; size]; size];
    for _ in 0..MOST_ROUNDS {
        let mut moved = 0.0_f64;
        for (own, slopes) in slopes.iter_mut().enumerate() {
            let fitted = lasso(&estimate, own, &covariance[own], penalty, tolerance, slopes);
            for other in (0..size).filter(|&other| other != own) {
                moved = moved.max((estimate[own][other] - fitted[other]).abs());
                (estimate[own][other], estimate[other][own]) = (fitted[other], fitted[other]);
            }
        }
        if moved < tolerance {
            break;
        }
    }
    let row = |(own, slopes): (usize, &Vec<f64>)| {
        let explained: f64 = slopes.iter().zip(&estimate[own]).map(|(slope, entry)| slope * entry).sum();
        let diagonal = (estimate[own][own] - explained).recip();
        (0..size).map(|other| if other == own { diagonal } else { -slopes[other] * diagonal }).collect()
    };
    slopes.iter().enumerate().map(row).collect()
}

/// The correlation of two variables once all others are held fixed.
pub fn partial_correlation(precision: &[Vec<f64>], one: usize, other: usize) -> f64 {
    -precision[one][other].midpoint(precision[other][one]) / (precision[one][one] * precision[other][other]).sqrt()
}

/// Regresses the variable `own` on the others by coordinate descent, and gives `estimate` times the slopes.
fn lasso(
    estimate: &[Vec<f64>],
    own: usize,
    target: &[f64],
    penalty: f64,
    tolerance: f64,
    slopes: &mut [f64],
) -> Vec<f64> {
    let mut fitted = vec![0.0; slopes.len()];
    let add = |fitted: &mut [f64], at: usize, step: f64| {
        if step != 0.0 {
            fitted.iter_mut().zip(&estimate[at]).for_each(|(sum, entry)| *sum += step * entry);
        }
    };
    slopes.iter().enumerate().for_each(|(at, &slope)| add(&mut fitted, at, slope));
    for _ in 0..10 * MOST_ROUNDS {
        let mut moved = 0.0_f64;
        for at in (0..slopes.len()).filter(|&at| at != own) {
            let pull = target[at] - fitted[at] + estimate[at][at] * slopes[at];
            let step = (pull.abs() - penalty).max(0.0).copysign(pull) / estimate[at][at] - slopes[at];
            slopes[at] += step;
            add(&mut fitted, at, step);
            moved = moved.max(step.abs() * estimate[at][at]);
        }
        if moved < 0.1 * tolerance {
            break;
        }
    }
    fitted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_precision<const N: usize>(covariance: [[f64; N]; N], penalty: f64, expected: [[f64; N]; N]) {
        let found = precision(&covariance.map(Vec::from), penalty, 1e-12);
        let is_near = |(found, expected): (&f64, &f64)| (found - expected).abs() < 2e-5 * expected.abs().max(0.1);
        assert!(found.iter().flatten().zip(expected.as_flattened()).all(is_near), "{found:?}");
    }

    /// The values are those that scikit-learn's tests quote from skggm and R's glasso.
    #[test]
    fn published_precisions_are_reproduced() {
        let pair = [[3.09550269, 1.286972], [1.286972, 0.57713289]];
        assert_precision(pair, 0.1, [[1.528368, -3.143348], [-3.143348, 8.197534]]);
        let iris = [
            [0.68112222, -0.04215111, 1.26582, 0.51282889],
            [-0.04215111, 0.18871289, -0.32745867, -0.12082844],
            [1.26582, -0.32745867, 3.09550267, 1.286972],
            [0.51282889, -0.12082844, 1.286972, 0.57713289],
        ];
        let expected = [
            [1.5190747, 0.0, -0.1304475, 0.0],
            [0.0, 5.299055, 0.0, 0.0],
            [-0.1304475, 0.0, 0.3498624, -0.1683946],
            [0.0, 0.0, -0.1683946, 1.8164353],
        ];
        assert_precision(iris, 1.0, expected);
    }

    #[test]
    fn a_singular_covariance_is_no_obstacle() {
        let flowers = [[5.4, 3.7, 1.5, 0.2], [4.8, 3.4, 1.6, 0.2], [4.8, 3.0, 1.4, 0.1]];
        let mean = |of: &dyn Fn(&[f64; 4]) -> f64| flowers.iter().map(of).sum::<f64>() / 3.0;
        let entry = |one: usize, other: usize| {
            mean(&|row| row[one] * row[other]) - mean(&|row| row[one]) * mean(&|row| row[other])
        };
        let expected = [
            [24.42244, -16.83168, 0.0, 0.0],
            [-16.83168, 24.35184, -6.206897, -12.5],
            [0.0, -6.206897, 153.10345, 0.0],
            [0.0, -12.5, 0.0, 462.5],
        ];
        assert_precision([0, 1, 2, 3].map(|one| [0, 1, 2, 3].map(|other| entry(one, other))), 0.01, expected);
    }

    #[test]
    fn the_ends_of_a_chain_are_correlated_but_not_partially() {
        let chain = [[1.0, 0.6, 0.36], [0.6, 1.0, 0.6], [0.36, 0.6, 1.0]].map(Vec::from);
        let found = precision(&chain, 1e-9, 1e-12);
        assert!(partial_correlation(&found, 0, 2).abs() < 1e-6);
        assert!((partial_correlation(&found, 0, 1) - 0.6 / 1.36_f64.sqrt()).abs() < 1e-6);
    }
}
