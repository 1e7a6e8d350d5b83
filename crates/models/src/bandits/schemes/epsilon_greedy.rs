//! A uniformly random order with probability `epsilon`, and otherwise by descending mean.

use crate::bandits::round::Round;
use crate::bandits::{Scheme, Scores, Setting};

const EPSILON: Setting = Setting::new("epsilon", 0.0..=1.0, 0.05);

inventory::submit! {
    Scheme { name: "epsilon-greedy", settings: &[EPSILON], plans_shares: false, plan }
}

fn plan(round: Round<'_>) -> Scores {
    let epsilon = round.setting("epsilon");
    round.by_index(|belief, _| belief.mean()).with_uniform_share(epsilon)
}
