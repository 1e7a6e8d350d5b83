//! By descending Gittins index, over the next `steps` showings or as many as remain.

use crate::bandits::round::Round;
use crate::bandits::{Scheme, Scores, Setting, index};

inventory::submit! {
    Scheme { name: "lookahead", settings: &[Setting::new("steps", 1.0..=1e9, 1_000.0)], plans_shares: false, plan }
}

fn plan(round: Round<'_>) -> Scores {
    let steps = round.setting("steps");
    round.by_index(|belief, remaining| index(belief, steps.min(remaining)))
}
