//! By a draw about each Gittins index, which strays by `spread` standard deviations of the belief, and by more where one
//! batch would teach much. So a busy epoch does not go all to one order.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::Gamma;
use crate::bandits::round::Round;
use crate::bandits::{Scheme, Scores, Setting, index};

/// An index prices an item against a sure rival. Real rivals are being explored too, so it looks less far ahead.
const HORIZON: Setting = Setting::horizon(0.08);
/// The share of a belief's variance that blurs its index when a batch would teach all that there is to know.
const BATCH_BLUR: f64 = 0.25;

inventory::submit! {
    Scheme { name: "blurred-gittins", settings: &[HORIZON, Setting::spread(0.1)], plans_shares: false, plan }
}

fn plan(round: Round<'_>) -> Scores {
    let (horizon, spread, batch) = (round.setting("horizon"), round.setting("spread"), round.outlook.batch);
    let blur = |belief: Gamma| {
        let taught = batch / (batch + belief.rate);
        ((spread * spread + BATCH_BLUR * taught) / belief.shape).sqrt().min(1.0)
    };
    round.by_draws(
        |belief, remaining| (index(belief, horizon * remaining), blur(belief)),
        |(index, blur), rng| index * (blur * rng.sample::<f64, _>(StandardNormal)).exp(),
    )
}
