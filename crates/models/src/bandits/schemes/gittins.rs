//! By descending Gittins index: over `horizon` times each item's remaining traffic, or for ever at a `discount`.

use crate::bandits::round::Round;
use crate::bandits::{Scheme, Scores, Setting, discounted_index, index};

const DISCOUNT: Setting =
    Setting { name: "discount", range: 0.0..=0.999_999_999, default: None, replaces: Some("horizon") };

inventory::submit! {
    Scheme { name: "gittins", settings: &[Setting::horizon(1.0), DISCOUNT], plans_shares: false, plan }
}

fn plan(round: Round<'_>) -> Scores {
    let horizon = round.setting("horizon");
    match round.exploration.get("discount") {
        Some(discount) => round.by_index(|belief, _| discounted_index(belief, discount)),
        None => round.by_index(|belief, remaining| index(belief, horizon * remaining)),
    }
}
