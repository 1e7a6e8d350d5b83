//! The ROC curve, and the area under it. Rows are in order of prediction.

use super::Judged;

/// For each prediction from the highest, the weight without a click and the weight with one.
fn steps(rows: &[Judged]) -> impl Iterator<Item = (f64, f64)> {
    let add =
        |(misses, hits), row: &Judged| (misses + row.weight * (1.0 - row.response), hits + row.weight * row.response);
    rows.chunk_by(|one, other| one.prediction == other.prediction)
        .rev()
        .map(move |tied| tied.iter().fold((0.0, 0.0), add))
}

/// `None` unless there are showings both with and without a click.
pub(super) fn auc(rows: &[Judged]) -> Option<f64> {
    let (mut misses, mut hits, mut area) = (0.0, 0.0, 0.0);
    for (more_misses, more_hits) in steps(rows) {
        area += more_misses * (hits + more_hits / 2.0);
        (misses, hits) = (misses + more_misses, hits + more_hits);
    }
    (misses > 0.0 && hits > 0.0).then(|| area / (misses * hits))
}

/// Shares of misses and of clicks, from (0, 0) to (1, 1), in about `points` steps. It is empty if there is no AUC.
pub(super) fn roc(rows: &[Judged], points: usize) -> Vec<(f64, f64)> {
    let (misses, hits) = steps(rows).fold((0.0, 0.0), |sums, step| (sums.0 + step.0, sums.1 + step.1));
    if misses <= 0.0 || hits <= 0.0 {
        return Vec::new();
    }
    let (mut curve, mut at) = (vec![(0.0, 0.0)], (0.0, 0.0));
    for (more_misses, more_hits) in steps(rows) {
        let (before, last) = (at, curve[curve.len() - 1]);
        at = (at.0 + more_misses / misses, at.1 + more_hits / hits);
        // The point before the step that goes too far, so that a long run of ties stays one straight line.
        if before != last && at.0 + at.1 - last.0 - last.1 > 2.0 / points as f64 {
            curve.push(before);
        }
    }
    curve.push((1.0, 1.0));
    curve
}
