//! Policies, and the presets that name the papers' methods.

pub use masthead_models::bandits::Exploration;
pub use masthead_models::popularity::{Model, ModelKind};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Policy {
    /// A uniform ordered sample of the pool.
    Random,
    /// The request's candidates in their order, or else by priority and then newest first.
    Editorial,
    Learning(Learning),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Learning {
    pub model: Model,
    pub exploration: Exploration,
    pub learn_from: LearnFrom,
}

/// The traffic that teaches a policy's model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LearnFrom {
    /// Buckets whose policy is `random`, as in Bian et al.
    Random,
    /// The policy's own bucket, which keeps a bucket test's arms independent.
    Own,
    All,
}

pub(crate) const EMP: ModelKind = ModelKind::Emp { half_life_hours: None, literal: false };
pub(crate) const GAMMA_POISSON: ModelKind = ModelKind::GammaPoisson { drift: None };
pub(crate) const UCB: Exploration = Exploration::Ucb { optimism: 1.5 };
pub(crate) const THOMPSON: Exploration = Exploration::Thompson { spread: 1.0, optimism: 0.0 };

/// Stories die young, so knowing the very best is worth less than full Thompson sampling pays for it. Optimism does
/// most of the exploring, and a little randomness keeps a busy epoch from going all to one order.
pub(crate) const AUTO: Learning = Learning {
    model: Model { kind: GAMMA_POISSON, fading: true, heed_editors: true },
    exploration: Exploration::Thompson { spread: 0.3, optimism: 1.25 },
    learn_from: LearnFrom::All,
};

pub const PRESETS: [(&str, Policy); 6] = [
    ("auto", Policy::Learning(AUTO)),
    ("random", Policy::Random),
    ("editorial", Policy::Editorial),
    ("emp", as_published(EMP, Exploration::Greedy, LearnFrom::Random)),
    ("thompson", as_published(GAMMA_POISSON, THOMPSON, LearnFrom::All)),
    ("ucb", as_published(GAMMA_POISSON, UCB, LearnFrom::All)),
];

const fn as_published(kind: ModelKind, exploration: Exploration, learn_from: LearnFrom) -> Policy {
    Policy::Learning(Learning { model: Model { kind, fading: false, heed_editors: false }, exploration, learn_from })
}
