//! Judges segments by how well their click rates predict users who had no part in them.

use super::Responses;
use crate::Tally;

/// For each user, the Poisson log-likelihood of their `held_out` clicks, less a constant, under the rates that their
/// segment has in `training`. A segment's rates are shrunk toward the items' own.
pub fn scores(segments: &[u16], training: &Responses, held_out: &Responses) -> Vec<f64> {
    let priors = training.priors();
    let count = segments.iter().max().map_or(0, |&last| usize::from(last) + 1);
    let mut tallies = vec![vec![Tally::default(); priors.len()]; count];
    for response in training.all() {
        tallies[usize::from(segments[response.user as usize])][response.item as usize] += response.tally();
    }
    let mut scores = vec![0.0; segments.len()];
    for response in held_out.all() {
        let (user, item, tally) = (response.user as usize, response.item as usize, response.tally());
        let rate = priors[item].given(tallies[usize::from(segments[user])][item]).mean();
        scores[user] += tally.clicks * rate.ln() - tally.exposure * rate;
    }
    scores
}

/// The first of the candidates' [`scores`] whose sum is within a standard error of the best, compared user by user.
/// List them from the simplest. There must be one.
pub fn simplest_good(candidates: &[Vec<f64>]) -> usize {
    let sum = |scores: &[f64]| scores.iter().sum::<f64>();
    let best = candidates.iter().max_by(|a, b| sum(a).total_cmp(&sum(b))).expect("there is a candidate");
    let is_good = |scores: &Vec<f64>| {
        let gaps = || best.iter().zip(scores).map(|(best, own)| best - own);
        let mean = gaps().sum::<f64>() / best.len() as f64;
        gaps().sum::<f64>() <= gaps().map(|gap| (gap - mean).powi(2)).sum::<f64>().sqrt()
    };
    candidates.iter().position(is_good).unwrap_or(0)
}
