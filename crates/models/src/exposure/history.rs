//! How much likelier a visitor is to look at a module for having clicked it before (Bian et al., section 4.2.1).

use serde::{Deserialize, Serialize};

use crate::Tally;

/// Anonymous visitors, and then users with 0, 1, 2 to 3, 4 to 7 and more past clicks.
const LEVELS: usize = 6;
/// The clicks at which a level's own rate counts as much as that of all visitors.
const PRIOR_CLICKS: f64 = 10.0;
/// The weights follow about this many of the latest clicks.
const MEMORY: f64 = 20_000.0;

/// Each level's click rate over that of all visitors. Past clicks are none for an anonymous visitor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HistoryWeights {
    seen: [Tally; LEVELS],
    weights: [f64; LEVELS],
}

impl Default for HistoryWeights {
    fn default() -> HistoryWeights {
        HistoryWeights { seen: Default::default(), weights: [1.0; LEVELS] }
    }
}

impl HistoryWeights {
    pub fn weight(&self, past_clicks: Option<u8>) -> f64 {
        self.weights[level(past_clicks)]
    }

    pub fn observe(&mut self, past_clicks: Option<u8>, seen: Tally) {
        self.seen[level(past_clicks)] += seen;
    }

    /// Brings the weights up to date with what has been observed.
    pub fn fit(&mut self) {
        let all = self.seen.iter().fold(Tally::default(), |all, seen| all + *seen);
        if all.clicks > 0.0 && all.exposure > 0.0 {
            let rate = all.clicks / all.exposure;
            self.weights = self.seen.map(|seen| (PRIOR_CLICKS + seen.clicks) / (PRIOR_CLICKS + rate * seen.exposure));
            self.seen = self.seen.map(|seen| seen * (MEMORY / all.clicks).min(1.0));
        }
    }
}

fn level(past_clicks: Option<u8>) -> usize {
    past_clicks.map_or(0, |clicks| (1 + u8::BITS - clicks.leading_zeros()) as usize).min(LEVELS - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_are_relative_click_rates_and_an_unseen_level_is_average() {
        let mut history = HistoryWeights::default();
        history.observe(Some(0), Tally { clicks: 3_000.0, exposure: 300_000.0 });
        history.observe(Some(5), Tally { clicks: 5_000.0, exposure: 100_000.0 });
        history.fit();
        let weights = [Some(0), Some(7), Some(8), None].map(|clicks| history.weight(clicks));
        assert!(weights.iter().zip([0.5, 2.5, 1.0, 1.0]).all(|(weight, truth)| (weight - truth).abs() < 0.01));
    }
}
