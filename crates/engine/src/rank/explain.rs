//! Why an item was given its slot.

use masthead_models::Gamma;
use masthead_models::popularity::Standing;
use serde::Serialize;

use super::Ranker;
use super::board::Board;
use super::lineup::Lineup;
use super::planner::{Factors, Planner};
use super::viewer::Viewer;
use crate::installed::Profile;
use crate::keys::ItemKey;
use crate::record::{Chooser, Placement, Slate, Visit};
use crate::users::Familiarity;

/// A factor nearer to 1 than this is not worth telling.
const LEAST_EFFECT: f64 = 0.005;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    pub bucket: String,
    pub chosen_by: Chooser,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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
        let plain = |placement: &Placement| Explanation {
            bucket: config.buckets[bucket].name.clone(),
            chosen_by: placement.chooser,
            exploration: board.is_random(bucket) && placement.chooser == Chooser::Policy,
            estimate: None,
        };
        let Some(planner) = board.planner(bucket).or_else(|| board.planner(0)) else {
            return slate.placements.iter().map(plain).collect();
        };
        let mut viewer = board.viewer(visit.user, &visit.features, &self.basis.users, visit.id.time);
        board.ruling().refresh(&mut viewer);
        let scores = planner.scores_for(&visit.profile, &viewer);
        let appraisal = Appraisal::new(planner, lineup, &visit.profile, &viewer);
        let beliefs = &appraisal.beliefs;
        let factors = planner.factors(&visit.profile, &viewer).unwrap_or_else(|| planner.no_factors());
        let own = |index: u16| (index, factors[usize::from(index)]);
        let mean = |index: u16| beliefs[usize::from(index)].mean() * f64::from(own(index).1);
        // If no draw prefers it, a rule or shaping passed the better item over.
        let is_explored_over = |index, other| {
            mean(other) > mean(index) * (1.0 + LEAST_EFFECT)
                && (scores.uniform_share() > 0.0 || scores.ever_prefers(own(index), own(other), Ranker::MOST_DRAWS))
        };
        let mut left = slate.eligible.clone().unwrap_or_else(|| lineup.all.clone());
        let explain = |placement: &Placement| {
            let index = lineup.index(placement.item).expect("the visit is this ranker's");
            left.retain(|&other| other != index);
            let passed_over =
                placement.chooser == Chooser::Policy && left.iter().any(|&other| is_explored_over(index, other));
            Explanation {
                exploration: plain(placement).exploration || (passed_over && board.planner(bucket).is_some()),
                estimate: Some(appraisal.estimate(index, placement.familiarity)),
                ..plain(placement)
            }
        };
        slate.placements.iter().map(explain).collect()
    }
}

/// What a policy makes of a module's items for one visitor.
pub(super) struct Appraisal<'a> {
    planner: &'a Planner,
    lineup: &'a Lineup,
    beliefs: Vec<Gamma>,
    tastes: Option<Factors>,
}

impl<'a> Appraisal<'a> {
    pub fn new(planner: &'a Planner, lineup: &'a Lineup, profile: &Profile, viewer: &Viewer) -> Appraisal<'a> {
        Appraisal {
            planner,
            lineup,
            beliefs: planner.beliefs_for(profile, viewer),
            tastes: planner.taste_scores(profile),
        }
    }

    pub fn estimate(&self, index: u16, familiarity: Familiarity) -> Estimate {
        let Appraisal { planner, lineup, .. } = *self;
        let (belief, editors) = (self.beliefs[usize::from(index)], lineup.module.standing(lineup.item(index)));
        let (usual, mut reasons) = shared_reasons(planner, lineup.key(index), editors, belief);
        let [seen, read, liking] = familiarity.parts().map(|part| planner.beliefs.leanings.familiar(part));
        let taste = self.tastes.as_ref().map_or(0.0, |scores| scores[usize::from(index)]);
        let own = [(Cause::Tastes, taste), (Cause::Seen, seen), (Cause::Read, read), (Cause::Interests, liking)];
        reasons.extend(own.map(|(cause, score)| Reason { cause, factor: score.exp().into() }));
        let belief = belief.times(own.iter().map(|(_, score)| score).sum::<f32>().exp().into());
        Estimate {
            estimate: belief.mean(),
            standard_deviation: belief.standard_deviation(),
            usual,
            reasons: telling(reasons),
        }
    }
}

/// Those worth telling, the strongest first.
pub(super) fn telling(mut reasons: Vec<Reason>) -> Vec<Reason> {
    reasons.retain(|reason| reason.factor.ln().abs() >= LEAST_EFFECT);
    reasons.sort_by(|one, other| other.factor.ln().abs().total_cmp(&one.factor.ln().abs()));
    reasons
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
