use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::link::Evidence;
use crate::regression::bilinear::{Fitter, Group};
use crate::regression::{Basis, Cell, Correction, Noise, Table};
use crate::sparse::{Entry, Sparse, inner};
use crate::{Loss, Tally};

fn normal(random: &mut Xoshiro256PlusPlus) -> f64 {
    random.sample(StandardNormal)
}

/// About half of the entries are zero.
fn features(height: usize, width: u32, random: &mut Xoshiro256PlusPlus) -> Sparse {
    let mut row = || {
        (0..width)
            .filter_map(|at| if random.random_bool(0.5) { Some((at, normal(random) as f32)) } else { None })
            .collect::<Vec<_>>()
    };
    Sparse::from_rows(width as usize, (0..height).map(|_| row()))
}

/// After a leading 1.
fn dense(row: &[Entry], width: usize) -> Vec<f64> {
    let mut dense = vec![0.0; width + 1];
    dense[0] = 1.0;
    row.iter().for_each(|&(column, value)| dense[column as usize + 1] = value.into());
    dense
}

/// By Gauss-Jordan elimination: `(diag(1 / variances) + Σ x x')⁻¹ right`.
fn solve(variances: &[f64], designs: &[Vec<f64>], right: &[f64]) -> Vec<f64> {
    let size = variances.len();
    let cell = |i: usize, j: usize| designs.iter().map(|x| x[i] * x[j]).sum::<f64>() + f64::from(i == j) / variances[i];
    let mut rows: Vec<Vec<f64>> =
        (0..size).map(|i| (0..size).map(|j| cell(i, j)).chain([right[i]]).collect()).collect();
    for pivot in 0..size {
        let unit: Vec<_> = rows[pivot].iter().map(|each| each / rows[pivot][pivot]).collect();
        for row in &mut rows {
            *row = row.iter().zip(&unit).map(|(each, unit)| each - row[pivot] * unit).collect();
        }
        rows[pivot] = unit;
    }
    rows.iter().map(|row| row[size]).collect()
}

fn weighted_sum(designs: &[Vec<f64>], weights: impl Fn(usize) -> f64) -> Vec<f64> {
    (0..designs[0].len()).map(|at| designs.iter().enumerate().map(|(row, x)| x[at] * weights(row)).sum()).collect()
}

struct Problem {
    users: Sparse,
    items: Sparse,
    observations: Sparse,
    cells: Vec<Vec<Cell>>,
}

impl Problem {
    /// Every user meets every item. `target` is given the user's features and the item's number.
    fn new(users: Sparse, items: Sparse, weight: f32, mut target: impl FnMut(&[f64], usize) -> f64) -> Problem {
        let mut cell = |user: usize, item| {
            let target = target(&dense(users.row(user), users.width()), item) as f32;
            Cell { user: user as u32, observation: user as u32, target, weight }
        };
        let cells =
            (0..items.height()).map(|item| (0..users.height()).map(|user| cell(user, item)).collect()).collect();
        Problem { users, items, observations: Sparse::from_rows(0, [[]; 0]), cells }
    }

    fn table(&self) -> Table<'_> {
        let cells = self.cells.iter().map(Vec::as_slice).collect();
        Table { users: &self.users, items: &self.items, observations: &self.observations, cells }
    }

    fn fitted(&self, loss: Loss) -> Fitter {
        let mut fitter = Fitter::new(&self.table(), loss, self.items.width(), 1.0, 1.0);
        fitter.learn_variances(&self.table(), 7, 1);
        fitter.settle(&self.table());
        fitter
    }
}

#[test]
fn the_hybrid_fit_is_the_dense_solve_of_one_joint_ridge() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut problem = Problem::new(features(30, 3, &mut random), features(5, 2, &mut random), 1.0, |user, item| {
        user[1] * item as f64 + normal(&mut random)
    });
    problem.observations = features(30, 1, &mut random);
    let mut fitter = Fitter::new(&problem.table(), Loss::Squared, 2, 1.0, 1.0);
    fitter.variances = [0.5; 9];
    (0..5).for_each(|_| fitter.settle(&problem.table()));

    let design = |item: usize, user: usize| -> Vec<f64> {
        let (w, z) = (dense(problem.users.row(user), 3), dense(problem.items.row(item), 2));
        let sides = z.into_iter().chain((0..5).map(|other| f64::from(other == item)));
        sides.flat_map(|z| w.iter().map(move |w| w * z)).chain([dense(problem.observations.row(user), 1)[1]]).collect()
    };
    let designs: Vec<_> = (0..150).map(|at| design(at / 30, at % 30)).collect();
    let exact =
        solve(&[0.5; 33], &designs, &weighted_sum(&designs, |at| problem.cells[at / 30][at % 30].target.into()));
    let model = fitter.model();
    for (item, own) in fitter.effects().enumerate() {
        assert!(own.iter().zip(&exact[12 + 4 * item..]).all(|(ours, exact)| (ours - exact).abs() < 1e-4));
        for (user, row) in problem.users.rows().enumerate() {
            let offset = model.score(row, &model.item(problem.items.row(item)), problem.observations.row(user));
            assert!((offset + inner(own, &dense(row, 3)) - inner(&design(item, user), &exact)).abs() < 1e-4);
        }
    }
}

#[test]
fn variances_come_near_the_truth_for_ratings_and_rare_clicks() {
    for (loss, weight) in [(Loss::Squared, 1.0), (Loss::Logistic, 400.0)] {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
        let mut own = || [0.8, 0.3, 0.3, 0.3, 0.3].map(|spread| spread * normal(&mut random));
        let truth: Vec<_> = (0..200).map(|_| own()).collect();
        let problem =
            Problem::new(features(100, 4, &mut random), features(200, 6, &mut random), weight, |user, item| {
                let mean = loss.mean(inner(user, &truth[item]) - 5.3);
                match loss {
                    Loss::Squared => mean + 0.5 * normal(&mut random),
                    Loss::Logistic => random.sample(rand_distr::Binomial::new(400, mean).unwrap()) as f64 / 400.0,
                }
            });
        let Fitter { variances, noise, .. } = problem.fitted(loss);
        let is_near = |found: f64, truth: f64| (found / truth).ln().abs() < 0.3;
        assert!(
            is_near(variances[Group::OwnBias as usize], 0.64) && is_near(variances[Group::OwnSlope as usize], 0.09),
            "{variances:?}"
        );
        assert!(variances[Group::UserByItem as usize] < 0.003, "{variances:?}");
        assert!(loss == Loss::Logistic || is_near(noise, 0.25), "{noise}");
    }
}

fn correction(noise: Noise, widths: &[usize]) -> Correction {
    let contenders = widths.iter().map(|&width| (width, 0.0)).collect();
    Correction {
        noise,
        contenders,
        keeps_correlations: true,
        bias_mean: 0.0,
        bias_variance: 1.0,
        slope_variance: 1.0,
        drift: 0.0,
    }
}

fn direction(dense: &[f64]) -> Vec<Entry> {
    (0..).zip(dense).filter(|(_, value)| **value != 0.0).map(|(column, &value)| (column, value as f32)).collect()
}

#[test]
fn linucb_has_the_mean_and_width_of_the_dense_solve_however_late_the_clicks() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(3);
    let designs: Vec<_> = features(60, 4, &mut random).rows().map(|row| dense(row, 4)).collect();
    let clicks: Vec<_> = (0..60).map(|_| f64::from(random.random_bool(0.3))).collect();
    let linucb = correction(Noise::Gaussian(1.0), &[5]);
    let mut item = linucb.new_item();
    let tallies = [Tally { clicks: 0.0, exposure: 1.0 }; 60]
        .into_iter()
        .chain(clicks.iter().map(|&clicks| Tally { clicks, exposure: 0.0 }));
    for (design, tally) in designs.iter().cycle().zip(tallies) {
        linucb.learn(&mut item, 0.0, &direction(design), Evidence::Clicks(tally));
    }
    let theta = solve(&[1.0; 5], &designs, &weighted_sum(&designs, |at| clicks[at]));
    for design in &designs {
        let score = linucb.score(&item, 0.0, &direction(design));
        assert!((score.mean - inner(design, &theta)).abs() < 1e-4);
        assert!((score.variance - inner(design, &solve(&[1.0; 5], &designs, design))).abs() < 1e-4);
    }
}

#[test]
fn the_rank_that_predicts_best_comes_to_serve() {
    for (truth, width) in [([0.5, 0.0, 0.0, 0.0], 1), ([0.5, 1.0, 0.0, 0.0], 2), ([0.5, 1.0, 0.0, -1.0], 4)] {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(4);
        let ranks = correction(Noise::Logistic, &[1, 2, 4]);
        let mut item = ranks.new_item();
        for user in features(3_000, 3, &mut random).rows().map(|row| dense(row, 3)) {
            let clicks = f64::from(random.random_bool(Loss::Logistic.mean(inner(&user, &truth) - 3.0)));
            ranks.learn(&mut item, -3.0, &direction(&user), Evidence::Clicks(Tally { clicks, exposure: 1.0 }));
        }
        assert_eq!(item.best().means().len(), width);
        assert!(item.best().means().iter().zip(truth).all(|(&found, truth)| (f64::from(found) - truth).abs() < 0.3));
    }
}

fn correlation(one: &[f64], other: &[f64]) -> f64 {
    let centred =
        |all: &[f64]| all.iter().map(|each| each - all.iter().sum::<f64>() / all.len() as f64).collect::<Vec<_>>();
    let (one, other) = (centred(one), centred(other));
    inner(&one, &other) / (inner(&one, &one) * inner(&other, &other)).sqrt()
}

#[test]
fn reduced_rank_finds_the_direction_that_matters_and_pcr_the_widest() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(5);
    let widen = |&(column, value): &Entry| (column, if column == 0 { 3.0 * value } else { value });
    let users = features(200, 12, &mut random);
    let users = Sparse::from_rows(12, users.rows().map(|row| row.iter().map(widen)));
    let (slopes, hidden): (Vec<_>, _) =
        ((0..150).map(|_| normal(&mut random)).collect(), |user: &[f64]| 0.4 * (user[2] - user[3] + user[7]));
    let problem = Problem::new(users, features(150, 0, &mut random), 1.0, |user, item| {
        f64::from(random.random_bool(Loss::Logistic.mean(hidden(user) * slopes[item] - 1.5)))
    });
    let table = problem.table();
    let along = |basis: &Basis, at: usize| problem.users.rows().map(|row| basis.project(row)[at]).collect::<Vec<_>>();
    let of_users = |of: &dyn Fn(&[f64]) -> f64| problem.users.rows().map(|row| of(&dense(row, 12))).collect::<Vec<_>>();
    assert!(correlation(&along(&Basis::of_features(&table, 3), 0), &of_users(&|user| user[1])).abs() > 0.99);

    let (basis, truth) = (Basis::reduced_rank(&table, &problem.fitted(Loss::Logistic), 3, 15, None), of_users(&hidden));
    let [first, second] = [0, 1].map(|at| along(&basis, at));
    assert!(correlation(&first, &truth).abs() > 0.97, "{}", correlation(&first, &truth));
    assert!((inner(&first, &first) / inner(&truth, &truth)).ln().abs() < 0.5);
    assert!(inner(&second, &second) < 0.15 * inner(&first, &first));
}
