//! Click rates and lifts from weighted sums, with 95% intervals that hold when clicks are rare.

use masthead_models::Z_95;
use serde::{Deserialize, Serialize};

/// Users and visits are hashed into this many groups. Groups of independent users are independent too, so their sums
/// give the clustered variance, to about 1%, in memory that does not grow with the log.
pub const GROUPS: usize = 1 << 14;

/// Weighted rows and clicks, by group.
#[derive(Serialize, Deserialize)]
pub struct Sums {
    groups: Vec<Group>,
    squared_weights: f64,
    /// Of the values that are not 0, without weights: their sizes, their squares, the least and the greatest.
    values: [f64; 4],
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Group {
    rows: f64,
    clicks: f64,
}

impl Default for Sums {
    fn default() -> Sums {
        Sums { groups: vec![Group::default(); GROUPS], squared_weights: 0.0, values: [0.0, 0.0, 0.0, 1.0] }
    }
}

impl Sums {
    /// `value` is the click, or the outcome that takes its place.
    #[inline]
    pub fn add(&mut self, group: u16, weight: f64, value: f64) {
        let group = &mut self.groups[usize::from(group)];
        group.rows += weight;
        self.squared_weights += weight * weight;
        if value != 0.0 {
            group.clicks += weight * value;
            let [sizes, squares, least, greatest] = self.values;
            self.values = [sizes + value.abs(), squares + value * value, least.min(value), greatest.max(value)];
        }
    }

    pub fn merge(&mut self, other: &Sums) {
        for (own, other) in self.groups.iter_mut().zip(&other.groups) {
            *own = Group { rows: own.rows + other.rows, clicks: own.clicks + other.clicks };
        }
        let (own, more) = (self.values, other.values);
        self.values = [own[0] + more[0], own[1] + more[1], own[2].min(more[2]), own[3].max(more[3])];
        self.squared_weights += other.squared_weights;
    }

    pub fn rows(&self) -> f64 {
        self.groups.iter().map(|group| group.rows).sum()
    }

    /// Whether no row has earned or lost anything.
    pub fn is_blank(&self) -> bool {
        self.values[0] == 0.0
    }

    /// The most that a row has earned, or 1.
    pub fn ceiling(&self) -> f64 {
        self.values[3]
    }

    /// Kish's count of equally weighted rows that would be as informative.
    fn effective_rows(&self) -> f64 {
        if self.squared_weights > 0.0 { self.rows().powi(2) / self.squared_weights } else { 0.0 }
    }

    /// The mean weight of the `logged` rows, and its standard error.
    pub fn mean_weight(&self, logged: &Sums) -> (f64, f64) {
        let mean = self.rows() / logged.rows();
        let squares =
            self.groups.iter().zip(&logged.groups).map(|(own, logged)| (own.rows - mean * logged.rows).powi(2));
        (mean, squares.sum::<f64>().sqrt() / logged.rows())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// Clicks per row. There is none if no row has any weight.
    pub ctr: Option<f64>,
    pub low: f64,
    pub high: f64,
    pub effective_rows: f64,
}

/// A relative gain: 0.25 is a quarter more clicks. There is none over a baseline without clicks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Lift {
    pub lift: Option<f64>,
    pub lift_low: Option<f64>,
    pub lift_high: Option<f64>,
}

/// The clicks a row by which a policy is ahead of the baseline, on the same rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Difference {
    pub difference: Option<f64>,
    pub difference_low: Option<f64>,
    pub difference_high: Option<f64>,
}

/// The clicks of one set of sums over the rows of another, which every estimator is.
#[derive(Clone, Copy)]
pub struct Ratio<'a> {
    pub clicks: &'a Sums,
    pub rows: &'a Sums,
    /// What a model adds to each group's clicks. Empty if there is none.
    pub corrections: &'a [f64],
}

impl<'a> Ratio<'a> {
    pub fn of(sums: &'a Sums) -> Ratio<'a> {
        Ratio { clicks: sums, rows: sums, corrections: &[] }
    }

    /// What the clicks give, and what the corrections add.
    fn parts(&self) -> [f64; 2] {
        let clicks = self.clicks.groups.iter().map(|group| group.clicks).sum::<f64>();
        [clicks, self.corrections.iter().sum()].map(|sum| sum / self.rows.rows())
    }

    /// How far each group moves the ratio, to first order.
    fn influences(&self) -> impl Iterator<Item = f64> {
        let (value, total) = (self.parts().iter().sum::<f64>(), self.rows.rows());
        let groups = self
            .clicks
            .groups
            .iter()
            .zip(&self.rows.groups)
            .zip(self.corrections.iter().chain(std::iter::repeat(&0.0)));
        groups.map(move |((above, below), correction)| (above.clicks + correction - value * below.rows) / total)
    }

    fn covariance(&self, other: &Ratio<'_>) -> f64 {
        self.influences().zip(other.influences()).map(|(own, other)| own * other).sum()
    }

    fn correlation(&self, other: &Ratio<'_>) -> f64 {
        let spread = (self.covariance(self) * other.covariance(other)).sqrt();
        if spread > 0.0 { self.covariance(other) / spread } else { 0.0 }
    }

    /// The variance of the logarithm of this over `baseline`, or of this alone. None without clicks.
    pub fn relative_variance(&self, baseline: Option<&Ratio<'_>>) -> Option<f64> {
        let rate = |ratio: &Ratio<'_>| ratio.estimate().ctr.filter(|ctr| *ctr > 0.0);
        let (own, variance) = (rate(self)?, self.covariance(self));
        let Some(baseline) = baseline else { return Some(variance / own.powi(2)) };
        let base = rate(baseline)?;
        Some(
            variance / own.powi(2) + baseline.covariance(baseline) / base.powi(2)
                - 2.0 * self.covariance(baseline) / (own * base),
        )
    }

    /// A gamma interval for a weighted count (Fay and Feuer, 1997). The upper end allows for one more click, on a row
    /// of the weight that a click would be expected to have, so it stays honest when heavy rows happen to have none.
    pub fn estimate(&self) -> Estimate {
        let (effective_rows, [sizes, squares, least, greatest]) = (self.clicks.effective_rows(), self.clicks.values);
        if effective_rows == 0.0 {
            return Estimate { ctr: None, low: least, high: greatest, effective_rows };
        }
        let ([counted, correction], variance) = (self.parts(), self.covariance(self));
        let ctr = counted + correction;
        let one_click = if sizes > 0.0 { squares / sizes } else { 1.0 } * self.clicks.squared_weights
            / self.clicks.rows()
            / self.rows.rows();
        let around = |rate: f64| {
            [
                gamma_quantile(rate, variance, -Z_95),
                gamma_quantile(rate + one_click, variance + one_click.powi(2), Z_95),
            ]
        };
        // The errors of a poor model are no count, and go both ways.
        let counts = Ratio { corrections: &[], ..*self };
        let [low, high] = if least < 0.0 || variance > 2.0 * counts.covariance(&counts) {
            [-Z_95, Z_95].map(|z| ctr + z * (variance + one_click.powi(2)).sqrt())
        } else if greatest == 1.0 && (0.5..=1.0).contains(&ctr) {
            // Here it is the rows without a click that are rare.
            let [low, high] = around(1.0 - ctr);
            [1.0 - high, 1.0 - low]
        } else {
            around(counted).map(|end| end + correction)
        };
        let ceiling = if greatest == 1.0 { 1.0 } else { f64::MAX };
        Estimate { ctr: Some(ctr), low: low.max(least).min(ctr), high: high.min(ceiling).max(ctr), effective_rows }
    }

    /// Each end's variance is recovered from the two rates' own intervals, as for a lift.
    pub fn less(&self, baseline: &Ratio<'_>) -> Difference {
        let (own, base) = (self.estimate(), baseline.estimate());
        let Some((top, bottom)) = own.ctr.zip(base.ctr) else { return Difference::default() };
        let (correlation, is_same) = (self.correlation(baseline), self.weighs_rows_as(baseline));
        let reach = |one: f64, other: f64| {
            if is_same { 0.0 } else { (one * one + other * other - 2.0 * correlation * one * other).max(0.0).sqrt() }
        };
        Difference {
            difference: Some(top - bottom),
            difference_low: Some(top - bottom - reach(top - own.low, base.high - bottom)),
            difference_high: Some(top - bottom + reach(own.high - top, bottom - base.low)),
        }
    }

    /// Fieller's interval for a ratio, with each variance recovered from the nearer end of that rate's own interval
    /// (MOVER). The two rates come from the same rows, and their correlation narrows it.
    pub fn lift_over(&self, baseline: &Ratio<'_>) -> Lift {
        let (own, base) = (self.estimate(), baseline.estimate());
        let Some((top, bottom)) = own.ctr.zip(base.ctr.filter(|ctr| *ctr > 0.0)) else { return Lift::default() };
        if self.weighs_rows_as(baseline) {
            return Lift { lift: Some(0.0), lift_low: Some(0.0), lift_high: Some(0.0) };
        }
        let correlation = self.correlation(baseline);
        // The least ratio r with (top - r bottom)² = down² + r² up² - 2 r correlation down up.
        let least = |top: f64, down: f64, bottom: f64, up: f64| {
            let (a, b, c) =
                (bottom.powi(2) - up.powi(2), top * bottom - correlation * down * up, top.powi(2) - down.powi(2));
            if c > 0.0 { c / (b + (b * b - a * c).max(0.0).sqrt()) } else { 0.0 }
        };
        let low = least(top, top - own.low, bottom, base.high - bottom);
        let high = 1.0 / least(bottom, bottom - base.low, top, own.high - top);
        Lift {
            lift: Some(top / bottom - 1.0),
            lift_low: Some(low.min(top / bottom) - 1.0),
            lift_high: Some(high - 1.0).filter(|high| high.is_finite()),
        }
    }

    /// Up to rounding, as when the policy is the one that served the log.
    fn weighs_rows_as(&self, other: &Ratio<'_>) -> bool {
        let close = |a: f64, b: f64| (a - b).abs() <= 1e-9 * a.max(b);
        let mut groups = self.clicks.groups.iter().zip(&other.clicks.groups);
        self.corrections == other.corrections
            && groups.all(|(own, other)| close(own.rows, other.rows) && close(own.clicks, other.clicks))
    }
}

/// The quantile at `z` standard normal deviations, by Wilson and Hilferty's cube.
fn gamma_quantile(mean: f64, variance: f64, z: f64) -> f64 {
    if mean == 0.0 {
        return 0.0;
    }
    // Below a shape of 1 the approximation fails, and a count with any click at all has about that much.
    let spread = (variance / (9.0 * mean * mean)).min(1.0 / 9.0);
    mean * (1.0 - spread + z * spread.sqrt()).max(0.0).powi(3)
}

#[cfg(test)]
mod tests {
    use masthead_engine::rank::seeded;
    use rand::RngExt;

    use super::*;

    fn sums(rows: u16, clicks: u16) -> Sums {
        let mut sums = Sums::default();
        (0..rows).for_each(|row| sums.add(row, 1.0, (row < clicks).into()));
        sums
    }

    #[test]
    fn with_equal_weights_the_interval_is_the_exact_poisson_one() {
        // Halves of chi-squared quantiles.
        for (clicks, low, high) in [(0, 0.0, 3.689), (5, 1.623, 11.668), (40, 28.577, 54.469)] {
            let estimate = Ratio::of(&sums(10_000, clicks)).estimate();
            assert!((estimate.low * 1e4 - low).abs() < 0.03, "{estimate:?}");
            assert!((estimate.high * 1e4 - high).abs() < 0.04, "{estimate:?}");
        }
        let all_clicked = Ratio::of(&sums(1_000, 1_000)).estimate();
        assert!((all_clicked.low - 0.9963).abs() < 1e-4 && all_clicked.high == 1.0, "{all_clicked:?}");
    }

    #[test]
    fn no_clicks_give_a_bounded_loss_and_no_lift_over_them() {
        let (none, some) = (sums(1_000, 0), sums(10_000, 200));
        let lift = Ratio::of(&none).lift_over(&Ratio::of(&some));
        assert_eq!((lift.lift, lift.lift_low), (Some(-1.0), Some(-1.0)));
        assert!((lift.lift_high.unwrap() + 0.815).abs() < 0.005, "{lift:?}");
        assert_eq!(Ratio::of(&some).lift_over(&Ratio::of(&none)), Lift::default());
    }

    #[test]
    fn intervals_cover_the_truth_with_uneven_weights_and_clicks_that_come_together() {
        // The log shows the better item a tenth of the time, and the policy half. A user sees it in 3 like rows.
        let (truth, logged_truth) = (0.5 * 0.04 + 0.5 * 0.01, 0.1 * 0.04 + 0.9 * 0.01);
        let mut rng = seeded(1, []);
        let (mut rates_covered, mut lifts_covered) = (0, 0);
        for _ in 0..400 {
            let (mut weighted, mut logged) = (Sums::default(), Sums::default());
            for user in 0..8_000 {
                let (weight, rate) = if rng.random_bool(0.1) { (5.0, 0.04) } else { (5.0 / 9.0, 0.01) };
                let click = rng.random_bool(rate).into();
                for _ in 0..3 {
                    weighted.add(user, weight, click);
                    logged.add(user, 1.0, click);
                }
            }
            let (estimate, lift) =
                (Ratio::of(&weighted).estimate(), Ratio::of(&weighted).lift_over(&Ratio::of(&logged)));
            rates_covered += usize::from((estimate.low..estimate.high).contains(&truth));
            let lifts = lift.lift_low.unwrap()..lift.lift_high.unwrap();
            lifts_covered += usize::from(lifts.contains(&(truth / logged_truth - 1.0)));
        }
        assert!((370..=394).contains(&rates_covered), "{rates_covered}");
        assert!((370..=394).contains(&lifts_covered), "{lifts_covered}");
    }
}
