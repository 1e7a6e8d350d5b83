//! Why an item was given its slot.

use masthead_models::Gamma;
use masthead_models::popularity::Standing;
use serde::Serialize;

use super::Ranker;
use super::board::Board;
use super::planner::Planner;
use crate::keys::ItemKey;
use crate::record::{Placement, Slate, Visit};

/// A factor nearer to 1 than this is not worth telling.
const LEAST_EFFECT: f64 = 0.005;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    pub bucket: String,
    /// Whether it was placed to learn about it: at random, or over an item with a higher estimate.
    pub exploration: bool,
    /// That of the bucket's policy or, if that does not learn, of the main bucket's. None if neither does.
    #[serde(flatten)]
    pub estimate: Option<Estimate>,
}

/// This visitor's chance of a click, were the item in slot 1. It is `usual` times each reason's factor.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub estimate: f64,
    pub standard_deviation: f64,
    /// For a typical new item and a typical visitor.
    pub usual: f64,
    /// The strongest first.
    pub reasons: Vec<Reason>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Reason {
    pub cause: Cause,
    pub factor: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Priority,
    ItemFeatures,
    Clicks,
    Age,
    Segment,
    TrainedModel,
    Tastes,
    Seen,
    Read,
    Interests,
}

impl Ranker {
    /// One for each placement of a visit that this ranker has just decided, one slate after another.
    pub fn explain(&self, visit: &Visit) -> Vec<Explanation> {
        let bucket = self.buckets.iter().position(|(key, _)| *key == visit.bucket).expect("the visit is this ranker's");
        visit
            .slates
            .iter()
            .flat_map(|slate| self.explain_slate(&self.boards[&slate.module], bucket, visit, slate))
            .collect()
    }

    fn explain_slate(&self, board: &Board, bucket: usize, visit: &Visit, slate: &Slate) -> Vec<Explanation> {
        let (config, lineup) = (&self.basis.config, &board.lineup);
        let is_random = config.policy_in(&config.buckets[bucket], &lineup.module.id).policy == crate::Policy::Random;
        let plain = Explanation { bucket: config.buckets[bucket].name.clone(), exploration: is_random, estimate: None };
        let Some(planner) = board.planner(bucket).or_else(|| board.planner(0)) else {
            return vec![plain; slate.placements.len()];
        };
        let viewer = board.viewer(visit.user, &visit.features, &self.basis.users, visit.id.time);
        let (beliefs, factors) =
            (planner.beliefs_for(&visit.profile, &viewer), planner.factors(&visit.profile, &viewer));
        let tastes = planner.taste_scores(&visit.profile);
        let mean = |index: u16| {
            beliefs[usize::from(index)].mean()
                * factors.as_ref().map_or(1.0, |factors| factors[usize::from(index)].into())
        };
        let mut left = slate.eligible.clone().unwrap_or_else(|| (0..lineup.listings.len() as u16).collect());
        let explain = |placement: &Placement| {
            let index = lineup.index(placement.item).expect("the visit is this ranker's");
            left.retain(|&other| other != index);
            let passed_over = left.iter().any(|&other| mean(other) > mean(index) * (1.0 + LEAST_EFFECT));
            let editors = lineup.module.standing(&lineup.listings[usize::from(index)].1.item);
            let belief = beliefs[usize::from(index)];
            let (usual, mut reasons) = shared_reasons(planner, placement.item, editors, belief);
            let [seen, read, liking] =
                placement.familiarity.parts().map(|part| planner.beliefs.leanings.familiar(part));
            let taste = tastes.as_ref().map_or(0.0, |scores| scores[usize::from(index)]);
            let own = [(Cause::Tastes, taste), (Cause::Seen, seen), (Cause::Read, read), (Cause::Interests, liking)];
            reasons.extend(own.map(|(cause, score)| Reason { cause, factor: score.exp().into() }));
            let belief = belief.times(own.iter().map(|(_, score)| score).sum::<f32>().exp().into());
            reasons.retain(|reason| reason.factor.ln().abs() >= LEAST_EFFECT);
            reasons.sort_by(|one, other| other.factor.ln().abs().total_cmp(&one.factor.ln().abs()));
            Explanation {
                exploration: is_random || (passed_over && board.planner(bucket).is_some()),
                estimate: Some(Estimate {
                    estimate: belief.mean(),
                    standard_deviation: belief.standard_deviation(),
                    usual,
                    reasons,
                }),
                ..plain.clone()
            }
        };
        slate.placements.iter().map(explain).collect()
    }
}

/// The usual click rate, and the steps from there to `belief`.
fn shared_reasons(planner: &Planner, item: ItemKey, editors: f64, belief: Gamma) -> (f64, Vec<Reason>) {
    let beliefs = &planner.beliefs;
    let usual = beliefs.whole.usual() * beliefs.pace;
    if beliefs.trained.is_some() {
        return (usual, vec![Reason { cause: Cause::TrainedModel, factor: belief.mean() / usual }]);
    }
    let prior = |standing| beliefs.whole.prior(standing).mean() * beliefs.pace;
    let level = beliefs.of(item, editors, None).mean();
    let steps = [
        (Cause::Priority, prior(Standing { editors, features: 0.0 })),
        (Cause::ItemFeatures, prior(beliefs.standing(item, editors))),
        (Cause::Clicks, level / beliefs.whole.freshness(item.0)),
        (Cause::Age, level),
        (Cause::Segment, belief.mean()),
    ];
    let reasons = steps.iter().scan(usual, |before, &(cause, after)| {
        Some(Reason { cause, factor: after / std::mem::replace(before, after) })
    });
    (usual, reasons.collect())
}
