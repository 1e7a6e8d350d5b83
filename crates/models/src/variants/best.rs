//! Which of several independent normal quantities is the greatest.

use crate::bandits::normal::chance_below;
use crate::link::Score;

/// In standard deviations. Every quantity puts these points on the grid, so it is fine wherever any of them needs that.
const POINTS: [f64; 10] = [-3.0, -2.0, -1.2, -0.6, 0.0, 0.6, 1.2, 2.0, 3.0, 6.0];

/// The chance of each. They sum to 1.
///
/// The greatest has the product of their distribution functions. Its rise over each cell of a grid is shared out by how
/// much each factor's logarithm rose.
pub(super) fn chances(scores: &[Score]) -> Vec<f64> {
    let laws: Vec<(f64, f64)> = scores.iter().map(|score| (score.mean, score.variance.sqrt())).collect();
    let floor = laws.iter().map(|(mean, deviation)| mean - 4.0 * deviation).fold(f64::NEG_INFINITY, f64::max);
    let points = laws.iter().flat_map(|(mean, deviation)| POINTS.map(|z| mean + z * deviation));
    let mut grid: Vec<f64> = points.filter(|&point| point > floor).collect();
    grid.sort_unstable_by(f64::total_cmp);

    let log_below =
        |point: f64| laws.iter().map(move |(mean, deviation)| chance_below((point - mean) / deviation).ln());
    let (mut before, mut after): (Vec<f64>, Vec<f64>) = (log_below(floor).collect(), Vec::new());
    let mut chances = vec![0.0; laws.len()];
    for point in grid {
        after.clear();
        after.extend(log_below(point));
        let (from, to): (f64, f64) = (before.iter().sum(), after.iter().sum());
        if to > from {
            let scale = (to.exp() - from.exp()) / (to - from);
            chances.iter_mut().zip(after.iter().zip(&before)).for_each(|(chance, (a, b))| *chance += scale * (a - b));
        }
        std::mem::swap(&mut before, &mut after);
    }
    let total: f64 = chances.iter().sum();
    chances.iter().map(|chance| chance / total).collect()
}
