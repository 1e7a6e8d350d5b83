//! By descending mean.

use crate::bandits::round::Round;
use crate::bandits::{Scheme, Scores};

inventory::submit! {
    Scheme { name: "greedy", settings: &[], plans_shares: false, plan }
}

fn plan(round: Round<'_>) -> Scores {
    round.by_index(|belief, _| belief.mean())
}
