//! Exploration: from beliefs about items to a distribution over the orders in which to show them.
//!
//! Every scheme yields [`Scores`], a finite mixture, so the propensities of what is served are exact.

mod exploration;
mod gittins;
mod hands;
pub(crate) mod normal;
mod orderings;
mod round;
mod schemes;
mod scores;
mod shares;
#[cfg(test)]
mod tests;

pub use exploration::{Exploration, Scheme, Setting};
pub use gittins::{discounted_index, index};
pub use hands::Hands;
pub use orderings::{Above, Orderings, Slots};
pub use round::Outlook;
pub use scores::{Ranking, Scores};
