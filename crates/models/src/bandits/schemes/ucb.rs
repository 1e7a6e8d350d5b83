//! By descending mean plus `optimism` standard deviations.

use crate::bandits::round::Round;
use crate::bandits::{Scheme, Scores, Setting};

inventory::submit! {
    Scheme { name: "ucb", settings: &[Setting::optimism(1.5)], plans_shares: false, plan }
}

fn plan(round: Round<'_>) -> Scores {
    let optimism = round.setting("optimism");
    round.by_index(|belief, _| belief.mean() + optimism * belief.standard_deviation())
}
