//! Policies, and the presets that name the papers' methods.

pub use masthead_models::bandits::{Exploration, Scheme};
pub use masthead_models::popularity::{Model, ModelKind};
use serde::{Deserialize, Serialize};

use crate::interpretation::Interpretation;
use crate::keys::{ModelKey, ShapingKey};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Policy {
    /// A uniform ordered sample of the pool.
    Random,
    /// The request's candidates in their order, or else by priority and then newest first.
    Editorial,
    /// By how well items go with the one that the request names, and otherwise in the editors' order.
    Related,
    Learning(Learning),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Learning {
    pub interpretation: Interpretation,
    /// The model whose segments have estimates of their own.
    pub segments: Option<ModelKey>,
    pub model: Model,
    pub parts: Parts,
    /// A trained model, which takes the place of the levels and tastes once it is installed.
    pub trained: Option<ModelKey>,
    pub exploration: Exploration,
    /// One of the config's.
    pub shaping: Option<ShapingKey>,
    pub learn_from: LearnFrom,
}

/// What a model knows besides each item's level.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parts {
    /// Which items appeal to visitors with which features.
    pub tastes: bool,
    /// What it does to have been shown an item before, or to have read it.
    pub fatigue: bool,
    /// Which topics each user clicks more than others.
    pub interests: bool,
    /// What to expect of a new item from its features and title.
    pub item_features: bool,
    /// How a visitor's past clicks move all items alike.
    pub occasions: bool,
}

impl Parts {
    pub const NONE: Parts = Parts::all(false);

    const fn all(used: bool) -> Parts {
        Parts { tastes: used, fatigue: used, interests: used, item_features: used, occasions: used }
    }
}

/// The traffic that teaches a policy's model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LearnFrom {
    /// Buckets whose policy is `random`, as in Bian et al.
    Random,
    /// The policy's own bucket, which keeps the buckets of a test independent.
    Own,
    All,
}

pub(crate) const EMP: ModelKind = ModelKind::Emp { half_life_hours: None, literal: false };
pub(crate) const GAMMA_POISSON: ModelKind = ModelKind::GammaPoisson { drift: None };

pub(crate) fn auto() -> Learning {
    Learning {
        interpretation: Interpretation::PLAIN,
        segments: None,
        parts: Parts::all(true),
        trained: None,
        model: Model { kind: GAMMA_POISSON, fading: true, heed_editors: true },
        exploration: scheme("blurred-gittins"),
        shaping: None,
        learn_from: LearnFrom::All,
    }
}

fn scheme(name: &str) -> Exploration {
    Exploration::named(name).expect("presets name schemes that there are")
}

pub fn presets() -> Vec<(&'static str, Policy)> {
    let published = |kind, exploration, learn_from| Learning {
        model: Model { kind, fading: false, heed_editors: false },
        exploration: scheme(exploration),
        learn_from,
        parts: Parts::NONE,
        ..auto()
    };
    let emp = published(EMP, "greedy", LearnFrom::Random);
    let emp_by = |segments| Learning { segments: Some(ModelKey::of(segments)), ..emp };
    let learning = [
        ("auto", auto()),
        ("emp", emp),
        ("emp-agegender", emp_by("age-gender")),
        ("emp-kmeans", emp_by("kmeans")),
        ("emp-tensor", emp_by("tensor")),
        (
            "linucb",
            Learning { trained: Some(ModelKey::of("linucb")), ..published(GAMMA_POISSON, "ucb", LearnFrom::All) },
        ),
        ("thompson", published(GAMMA_POISSON, "thompson", LearnFrom::All)),
        ("ucb", published(GAMMA_POISSON, "ucb", LearnFrom::All)),
        ("batched-ucb", published(GAMMA_POISSON, "batched-ucb", LearnFrom::All)),
        ("gittins", published(GAMMA_POISSON, "gittins", LearnFrom::All)),
        ("bayes-plan", published(GAMMA_POISSON, "bayes-plan", LearnFrom::All)),
    ];
    let fixed = [("random", Policy::Random), ("editorial", Policy::Editorial), ("related", Policy::Related)];
    learning.map(|(name, learning)| (name, Policy::Learning(learning))).into_iter().chain(fixed).collect()
}

impl Learning {
    pub(crate) fn obstacle_to_shaping(&self) -> Option<&'static str> {
        if !self.interpretation.gives_click_rates() {
            return Some(
                "shaping adds up clicks, and this `engagement` or `position` gives scores that are no click rates",
            );
        }
        self.exploration
            .scheme
            .plans_shares
            .then_some("shaping needs a score for each item, and this `exploration` plans shares; use another")
    }
}

impl Policy {
    pub fn learning(&self) -> Option<&Learning> {
        if let Policy::Learning(learning) = self { Some(learning) } else { None }
    }

    /// Why it cannot fill a module of one slot, if it cannot. The reason follows the policy's name.
    pub fn unfit_for_one_slot(&self) -> Option<&'static str> {
        let reason = "learns only from visits with a click, so with one slot every item would look perfect";
        self.learning().filter(|learning| learning.interpretation.needs_several_slots()).map(|_| reason)
    }
}
