//! A file for each [`Scheme`](super::Scheme). Its line here is all that the rest of the program needs.

pub(super) mod batched_ucb;
pub(super) mod bayes_plan;
mod blurred_gittins;
mod epsilon_greedy;
mod gittins;
mod greedy;
mod lookahead;
mod thompson;
mod ucb;
