use std::collections::HashSet;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::kmeans::Cluster;
use super::tensor::{Regression, Tastes};
use super::*;
use crate::sparse::{Entry, Sparse};
use crate::{Gamma, Tally};

fn rng(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

fn random_points(count: usize, width: usize, seed: u64) -> Vec<Vec<f64>> {
    let mut rng = rng(seed);
    (0..count).map(|_| (0..width).map(|_| rng.random_range(-1.0_f32..1.0).into()).collect()).collect()
}

fn sparse(points: &[Vec<f64>]) -> Sparse {
    Sparse::from_rows(points[0].len(), points.iter().map(|point| (0..).zip(point.iter().map(|&value| value as f32))))
}

fn distance(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum()
}

/// From the distances between pairs, so that no centre is involved.
fn sum_of_squares(points: &[Vec<f64>], groups: &[usize]) -> f64 {
    let of_point = |one: usize| {
        let others = || (0..points.len()).filter(|&other| groups[other] == groups[one]);
        others().map(|other| distance(&points[one], &points[other])).sum::<f64>() / (2 * others().count()) as f64
    };
    (0..points.len()).map(of_point).sum()
}

/// The share of users that are with the majority of their planted group, if no two groups have the same majority.
fn recovered(found: &[usize], planted: impl Fn(usize) -> usize, groups: usize) -> f64 {
    let mut counts = vec![[0; 64]; groups];
    found.iter().enumerate().for_each(|(user, &segment)| counts[planted(user)][segment] += 1);
    let majorities: Vec<_> = counts.iter().map(|row| (0..64).max_by_key(|&segment| row[segment]).unwrap()).collect();
    assert_eq!(majorities.iter().collect::<HashSet<_>>().len(), groups, "groups were merged");
    counts.iter().zip(majorities).map(|(row, majority)| f64::from(row[majority])).sum::<f64>() / found.len() as f64
}

/// User `u` is in group `u % groups`, which has 12 habits of its own.
fn habits(users: usize, groups: usize) -> Sparse {
    let mut rng = rng(1);
    let mut row = |user: usize| -> Vec<Entry> {
        let has = |habit: &usize| rng.random_bool(if habit / 12 == user % groups { 0.6 } else { 0.02 });
        (0..12 * groups).filter(has).map(|habit| (habit as u32, 1.0)).collect()
    };
    Sparse::from_rows(12 * groups, (0..users).map(&mut row))
}

/// Each user sees each item ten times.
fn clicks(users: usize, items: usize, rate: impl Fn(usize, usize) -> f64) -> Responses {
    let mut rng = rng(2);
    let showing = |index: usize| {
        let (user, item) = (index % users, index / users % items);
        Response {
            user: user as u32,
            item: item as u32,
            clicks: rng.random_bool(rate(user, item)).into(),
            exposure: 1.0,
        }
    };
    Responses::new(users, items, (0..users * items * 10).map(showing).collect())
}

fn one_hot(count: u32) -> Sparse {
    Sparse::from_rows(count as usize, (0..count).map(|item| [(item, 1.0)]))
}

/// Column `u % 3` is the user's taste. Columns 3 to 8 are all on for half of the users, who click three times as much.
fn tastes_behind_activity() -> (Sparse, Responses) {
    let row = |user: u32| [user % 3].into_iter().chain((3..9).filter(move |_| user % 2 == 1)).map(|each| (each, 1.0));
    let rate = |user: usize, item: usize| [0.03, 0.09][user % 2] * if item % 3 == user % 3 { 2.0 } else { 1.0 };
    (Sparse::from_rows(9, (0..1_200).map(row)), clicks(1_200, 6, rate))
}

#[test]
fn the_best_score_is_at_the_least_distance() {
    let (centres, points) = (random_points(50, 6, 1), random_points(200, 6, 2));
    let nearest = Nearest::new(&centres);
    assert_eq!(nearest.centres(), 50);
    for (point, row) in points.iter().zip(sparse(&points).rows()) {
        let least = (0..50).min_by(|&a, &b| distance(point, &centres[a]).total_cmp(&distance(point, &centres[b])));
        assert_eq!(Some(nearest.place(row)), least);
    }
}

#[test]
fn kmeans_mostly_finds_the_best_of_all_partitions() {
    let is_best = |seed: &u64| {
        let points = random_points(8, 2, *seed);
        let partition = |code: usize| (0..8).map(|point| code / 3_usize.pow(point) % 3).collect::<Vec<_>>();
        let best = (0..3_usize.pow(7)).map(|code| sum_of_squares(&points, &partition(code))).fold(f64::MAX, f64::min);
        let rows = sparse(&points);
        let nearest = Nearest::new(&kmeans::fit(&rows, 3, &mut rng(*seed)));
        sum_of_squares(&points, &rows.rows().map(|row| nearest.place(row)).collect::<Vec<_>>()) < best + 1e-9
    };
    assert!((0..20).filter(is_best).count() >= 15);
}

#[test]
fn clustering_recovers_planted_groups() {
    let rows = habits(3_000, 10);
    for seed in 0..3 {
        let nearest = Nearest::new(&kmeans::fit(&rows, 10, &mut rng(seed)));
        assert!(recovered(&rows.rows().map(|row| nearest.place(row)).collect::<Vec<_>>(), |user| user % 10, 10) > 0.99);
        let (leaves, groups) = hierarchy::fit(&rows, 10, &mut rng(seed));
        let found: Vec<_> = rows.rows().map(|row| groups[leaves.place(row)]).collect();
        assert!(recovered(&found, |user| user % 10, 10) > 0.97);
    }
}

#[test]
fn there_are_no_more_centres_than_different_rows() {
    let rows = Sparse::from_rows(2, (0..50).map(|user| (user % 2 == 0).then_some((1, 0.3))));
    assert_eq!(kmeans::fit(&rows, 5, &mut rng(1)).len(), 2);
}

#[test]
fn each_merge_adds_the_least_to_the_sum_of_squares() {
    let points = random_points(14, 3, 3);
    let merged = |count| {
        hierarchy::merge(points.iter().map(|point| Cluster { size: 1.0, sum: point.clone() }).collect(), count).1
    };
    for count in 2..=14 {
        let before = merged(count);
        let joined = |a, b| before.iter().map(|&group| if group == a { b } else { group }).collect::<Vec<_>>();
        let choices = (0..count).flat_map(|a| (0..a).map(move |b| (a, b)));
        let least = choices.map(|(a, b)| sum_of_squares(&points, &joined(a, b))).fold(f64::MAX, f64::min);
        assert!((sum_of_squares(&points, &merged(count - 1)) - least).abs() < 1e-9);
    }
}

#[test]
fn no_step_from_the_regression_raises_the_posterior() {
    let (users, items) = (random_points(30, 3, 4), random_points(4, 2, 5));
    let responses = clicks(30, 4, |user, item| 0.3 + 0.25 * users[user][0] * items[item][1]);
    let regression = Regression { users: &sparse(&users), items: &sparse(&items), responses: &responses };
    let log_posterior = |point: &[f64]| {
        let of_response = |response: &Response| {
            let (user, item, tally) = (response.user as usize, response.item as usize, response.tally());
            let bilinear: f64 = (0..6).map(|at| users[user][at / 2] * point[at] * items[item][at % 2]).sum();
            let chance = 1.0 / (1.0 + (-bilinear - point[6 + item] - point[10] - point[11 + user]).exp());
            tally.clicks * chance.ln() + (tally.exposure - tally.clicks) * (1.0 - chance).ln()
        };
        let prior: f64 = point.iter().zip(regression.penalties()).map(|(value, penalty)| penalty * value * value).sum();
        responses.all().iter().map(of_response).sum::<f64>() - prior / 2.0
    };
    let fitted = regression.solve();
    for (index, step) in (0..fitted.len()).flat_map(|index| [(index, 0.005), (index, -0.005)]) {
        let mut moved = fitted.clone();
        moved[index] += step;
        assert!(log_posterior(&moved) < log_posterior(&fitted), "parameter {index}");
    }
}

#[test]
fn tensor_segments_follow_taste_and_not_how_often_users_click() {
    let (users, responses) = tastes_behind_activity();
    let nearest = Tastes::fit(&users, &one_hot(6), &responses).cluster(3, &mut rng(1));
    assert_eq!(recovered(&users.rows().map(|row| nearest.place(row)).collect::<Vec<_>>(), |user| user % 3, 3), 1.0);
}

#[test]
fn distance_in_taste_is_the_spread_of_the_gap_in_log_odds() {
    // The two kinds of user differ by +1 in log-odds on one item, and by -1 on the other, on top of a common gap.
    let users = Sparse::from_rows(2, (0..4_000).map(|user| [(user % 2, 1.0)]));
    let log_odds: [[f64; 2]; 2] = [[-1.0, -1.0], [0.5, -1.5]];
    let responses = clicks(4_000, 2, |user, item| 1.0 / (1.0 + (-log_odds[user % 2][item]).exp()));
    let points = Tastes::fit(&users, &one_hot(2), &responses).points;
    assert_eq!(points.width(), 1);
    assert!(((points.row(0)[0].1 - points.row(1)[0].1).abs() - 1.0).abs() < 0.06);
}

#[test]
fn the_gain_of_a_split_is_a_ratio_of_negative_binomials() {
    // Under an exponential prior of rate b, c clicks in exposure e have likelihood b × c! / (b + e)^(c + 1).
    let (part, whole) = (Tally { clicks: 3.0, exposure: 10.0 }, Tally { clicks: 4.0, exposure: 50.0 });
    let ratio = (20.0 * 6.0 / 30_f64.powi(4)) * (20.0 / 60_f64.powi(2)) / (20.0 * 24.0 / 70_f64.powi(5));
    assert!((tree::gain(&[Gamma { shape: 1.0, rate: 20.0 }], &[part], &[whole]) - ratio.ln()).abs() < 1e-9);
}

#[test]
fn a_tree_finds_groups_that_click_equally_often_and_then_stops() {
    let points = random_points(2_000, 5, 6);
    let planted = |user: usize| if points[user][1] < -0.3 { 0 } else { 1 + usize::from(points[user][3] > 0.4) };
    let responses = clicks(2_000, 3, |user, item| if item == planted(user) { 0.1 } else { 0.03 });
    let users = sparse(&points);
    let tree = Tree::fit(&users, &responses, 10);
    let pruned = tree.pruned(3);
    assert!(recovered(&users.rows().map(|row| pruned.place(row)).collect::<Vec<_>>(), planted, 3) > 0.97);
    assert!(tree.splits.iter().all(|split| [1, 3].contains(&split.column)));
    for (point, row) in points.iter().zip(users.rows()) {
        let holds = |(split, above): &(Split, bool)| (point[split.column as usize] as f32 > split.threshold) == *above;
        assert!(tree.path(tree.place(row)).iter().all(holds));
    }
    assert_eq!(Tree::fit(&users, &clicks(2_000, 3, |_, _| 0.05), 10), Tree::default());
}

#[test]
fn support_keeps_the_commonest_of_the_common() {
    assert_eq!(selection::by_support(&[7, 6, 90, 0, 20], 100, 0.07, 10), [0, 2, 4]);
    assert_eq!(selection::by_support(&[7, 6, 90, 0, 20], 100, 0.0, 2), [2, 4]);
}

#[test]
fn clickers_profiles_select_taste_and_not_rarity_or_popularity() {
    // Columns 0 and 1 are tastes, 2 is common, and 3 is rare. Item 2 is far more popular than the others.
    let row = |user: u32| [Some(user % 2), (user % 5 < 3).then_some(2), user.is_multiple_of(499).then_some(3)];
    let users = Sparse::from_rows(4, (0..2_000).map(|user| row(user).into_iter().flatten().map(|each| (each, 1.0))));
    let responses = clicks(2_000, 3, |user, item| [0.002, 0.03, 0.3][if item == 2 { 2 } else { (item + user) % 2 }]);
    assert_eq!(selection::by_clickers(&users, &responses, 1.5), [0, 1]);
}

#[test]
fn held_out_clicks_choose_the_planted_number() {
    let (_, responses) = tastes_behind_activity();
    let [training, held] = [false, true].map(|side| responses.of_users(|user| (user >= 900) == side));
    let scores = |count: u16| held_out::scores(&Vec::from_iter((0..1_200).map(|user| user % count)), &training, &held);
    assert_eq!(held_out::simplest_good(&[1, 2, 6, 12, 120].map(scores)), 2);
}
