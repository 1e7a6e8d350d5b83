//! What the order and the choice of observations show, which the factors leave out.

use serde::{Deserialize, Serialize};

use super::Observation;

/// A gap of this many seconds ends a sitting.
pub(super) const SITTING: f64 = 3_600.0;

/// A part of a user's bias that lasts for a few ratings of one sitting.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mood {
    pub variance: f32,
    /// Its correlation from one rating to the next.
    pub persistence: f32,
}

impl Mood {
    /// From how the covariance of a user's errors falls with the ratings between them. `None` if it does not.
    pub fn of(rows: &[Observation], errors: &[f32], named: usize) -> Option<Mood> {
        const LAGS: [usize; 3] = [1, 6, 11];
        let covariance = |lag: usize| {
            let pairs = rows.iter().zip(errors).zip(rows.iter().zip(errors).skip(lag));
            let is_sitting = |one: &Observation, other: &Observation| {
                one.user == other.user && (one.user as usize) < named && one.age - other.age < SITTING
            };
            let products =
                pairs.filter(|((one, _), (other, _))| is_sitting(one, other)).map(|((_, a), (_, b))| f64::from(a * b));
            let (sum, squares, count) = products
                .fold((0.0, 0.0, 1.0), |(sum, squares, count), each| (sum + each, squares + each * each, count + 1.0));
            (sum / count, f64::sqrt(squares) / count)
        };
        // Errors around a fitted bias share a negative covariance at every lag, which differences remove.
        let [(near, doubt), (middle, _), (far, _)] = LAGS.map(covariance);
        let kept = ((middle - far) / (near - middle)).clamp(0.05, 0.9);
        let (persistence, is_clear) =
            (kept.powf(1.0 / (LAGS[1] - LAGS[0]) as f64), near - middle.max(far) > 6.0 * doubt);
        is_clear.then(|| Mood {
            variance: ((near - middle) / (1.0 - kept) / persistence) as f32,
            persistence: persistence as f32,
        })
    }
}

/// For each item, how much more its raters like it than their features suggest: a stranger who rates it is one of them.
/// Takes that surplus for each row. Each item's mean is shrunk as far as an analysis of variance says, and the last
/// value is for a new item.
pub(super) fn audiences(items: usize, surpluses: impl Iterator<Item = (u32, f32)>) -> Vec<f32> {
    let (mut sums, mut squares) = (vec![(0.0, 0.0); items], 0.0);
    for (item, surplus) in surpluses {
        sums[item as usize] = (sums[item as usize].0 + f64::from(surplus), sums[item as usize].1 + 1.0);
        squares += f64::from(surplus).powi(2);
    }
    audiences_of(&sums, squares)
}

/// Likewise, from each item's sum and count of surpluses, and the sum of all their squares.
pub(super) fn audiences_of(sums: &[(f64, f64)], squares: f64) -> Vec<f32> {
    let seen = || sums.iter().filter(|(_, count)| *count > 0.0);
    let (total, rows) = seen().fold((0.0, 0.0), |all, item| (all.0 + item.0, all.1 + item.1));
    let (mean, groups) = (total / f64::max(rows, 1.0), seen().count() as f64);
    let explained: f64 = seen().map(|(sum, count)| sum * sum / count).sum();
    let within = ((squares - explained) / (rows - groups).max(1.0)).max(1e-12);
    let between = ((explained - total * mean - (groups - 1.0) * within) / f64::max(rows, 1.0)).max(0.0);
    let shrunk =
        |(sum, count): &(f64, f64)| (mean + between * (sum - count * mean) / (within + count * between)) as f32;
    sums.iter().chain(&[(0.0, 0.0)]).map(shrunk).collect()
}

/// The median of the seconds from an item's first observation to its last.
pub(super) fn item_life(rows: &[Observation], items: usize) -> f64 {
    let mut spans = vec![(f64::MAX, 0.0_f64); items];
    for row in rows {
        let (last, first) = &mut spans[row.item as usize];
        (*last, *first) = (last.min(row.age), first.max(row.age));
    }
    let mut lives: Vec<_> = spans.into_iter().map(|(last, first)| first - last).collect();
    *lives.select_nth_unstable_by(items / 2, f64::total_cmp).1
}
