use super::*;

/// The textbook recursion for a Beta belief, by bisection on the sure rate. Learning stops after `depth` plays, and
/// `after` discounted plays remain.
fn bernoulli_index(hits: f64, misses: f64, discount: f64, depth: usize, after: f64) -> f64 {
    let is_worth_a_play = |sure: f64| {
        let mean = |clicks: usize, plays: usize| (hits + clicks as f64) / (hits + misses + plays as f64);
        // Far more clicks than the sure rate gives settle the matter, so their values need only be large.
        let most = depth.min(30 + (3.0 * sure * depth as f64) as usize);
        let mut values: Vec<f64> = (0..=most).map(|clicks| (mean(clicks, depth) - sure).max(0.0) * after).collect();
        let mut left = after;
        for plays in (0..depth).rev() {
            left = 1.0 + discount * left;
            for clicks in 0..most.min(plays + 1) {
                let rate = mean(clicks, plays);
                let next = rate * values[clicks + 1] + (1.0 - rate) * values[clicks];
                values[clicks] = (rate - sure + discount * next).max(0.0);
            }
            values[most] = (mean(most, plays) - sure).max(0.0) * left;
        }
        values[0] > 0.0
    };
    let mean = hits / (hits + misses);
    let (mut low, mut high) = (mean, (mean + 12.0 * (hits.sqrt() + 1.0) / (hits + misses)).min(1.0));
    for _ in 0..16 {
        let middle = (low + high) / 2.0;
        *(if is_worth_a_play(middle) { &mut low } else { &mut high }) = middle;
    }
    (low + high) / 2.0
}

fn bernoulli_gittins(hits: f64, misses: f64, discount: f64) -> f64 {
    bernoulli_index(hits, misses, discount, (6.0 / (1.0 - discount)) as usize + 100, 1.0 / (1.0 - discount))
}

/// The error as a share of what the index adds to the mean.
fn error(belief: Gamma, ours: f64, exact: f64) -> f64 {
    ((ours - exact) / (exact - belief.mean())).abs()
}

#[test]
#[expect(clippy::approx_constant, reason = "0.4342 is an index")]
fn the_reference_recursion_gives_the_known_bernoulli_indices() {
    let table = [
        [0.7029, 0.8001, 0.8452, 0.8723, 0.8905],
        [0.5001, 0.6346, 0.7072, 0.7539, 0.7869],
        [0.3796, 0.5163, 0.6010, 0.6579, 0.6996],
        [0.3021, 0.4342, 0.5184, 0.5809, 0.6276],
    ];
    for (row, misses) in table.iter().zip(1..) {
        for (known, hits) in row.iter().zip(1..) {
            assert!((bernoulli_gittins(hits.into(), misses.into(), 0.9) - known).abs() < 1e-4);
        }
    }
    for (discount, known) in [(0.5, 0.5590), (0.8, 0.6413), (0.95, 0.7614), (0.99, 0.8699)] {
        assert!((bernoulli_gittins(1.0, 1.0, discount) - known).abs() < 1e-4);
    }
    assert!((bernoulli_gittins(3.0, 2.0, 0.8) - 0.67144).abs() < 1e-4);
}

#[test]
fn the_talks_two_items_have_their_known_indices() {
    let known = [(2.0, 100.0, 0.9, 0.02148), (25.0, 1e3, 0.9, 0.02518), (2.0, 100.0, 0.99, 0.02780)];
    for (shape, rate, discount, known) in known.into_iter().chain([(25.0, 1e3, 0.99, 0.02592)]) {
        let belief = Gamma { shape, rate };
        assert!(error(belief, discounted_index(belief, discount), known) < 0.05, "{belief:?} at {discount}");
    }
}

#[test]
fn rare_clicks_have_the_indices_of_the_bernoulli_recursion() {
    for (shape, plays) in [(0.4, 300), (1.0, 3_000), (3.0, 100), (3.0, 10_000), (11.0, 1_000), (45.0, 10_000)] {
        let belief = Gamma { shape, rate: shape / 0.005 };
        let ending = bernoulli_index(shape, belief.rate - shape, 1.0, plays, 0.0);
        assert!(error(belief, index(belief, plays as f64), ending) < 0.04, "{belief:?} for {plays}");
        let discount = 1.0 - 4.0 / plays as f64;
        let discounted = bernoulli_gittins(shape, belief.rate - shape, discount);
        assert!(error(belief, discounted_index(belief, discount), discounted) < 0.04, "{belief:?} at {discount}");
    }
}

#[test]
fn the_table_agrees_with_the_solver_between_and_beyond_its_rows() {
    for shape in [0.2, 0.7, 1.5, 6.0, 23.0, 90.0, 400.0] {
        for ratio in [0.3, 4.0, 70.0, 2e3, 1e4] {
            let rate = shape * index(Gamma { shape, rate: shape }, shape * ratio);
            let (bonus, clicks) = stopping::solve(Future::Ending, shape, rate, ratio * rate);
            let belief = Gamma { shape, rate: shape + bonus };
            let error = error(belief, index(belief, clicks / belief.mean()), 1.0);
            assert!(error < 0.04, "{error} at {shape} and {ratio}");
        }
    }
}

#[test]
fn an_index_rises_from_the_mean_with_the_exposure_to_come() {
    for shape in [0.01, 0.3, 2.0, 64.0, 65.0, 1e6] {
        let belief = Gamma { shape, rate: shape / 0.02 };
        assert_eq!(index(belief, 0.0), belief.mean());
        let indices: Vec<f64> = (0..80).map(|step| index(belief, 1.3f64.powi(step))).collect();
        assert!(indices[0] > belief.mean() && indices.is_sorted(), "{shape}: {indices:?}");
        assert!(index(belief, f64::INFINITY).is_finite());
    }
}
