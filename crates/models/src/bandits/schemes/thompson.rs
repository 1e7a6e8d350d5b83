//! By a draw from each belief, with its standard deviation scaled by `spread`, plus `optimism` standard deviations.

use rand_distr::Distribution;

use crate::Gamma;
use crate::bandits::round::Round;
use crate::bandits::{Scheme, Scores, Setting};

inventory::submit! {
    Scheme { name: "thompson", settings: &[Setting::spread(1.0), Setting::optimism(0.0)], plans_shares: false, plan }
}

fn plan(round: Round<'_>) -> Scores {
    let (narrowing, optimism) = (round.setting("spread").powi(-2), round.setting("optimism"));
    let law = |belief: Gamma, _| {
        let law = rand_distr::Gamma::new(belief.shape * narrowing, (belief.rate * narrowing).recip());
        (law.expect("a belief includes a proper prior"), optimism * belief.standard_deviation())
    };
    round.by_draws(law, |(law, bonus), rng| law.sample(rng) + bonus)
}
