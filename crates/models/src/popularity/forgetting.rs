//! How old evidence about an item loses its weight, from one interval to the next.

use serde::{Deserialize, Serialize};

use crate::{Gamma, Tally};

/// Left to drift, an unshown item's shape would tend to zero, where Thompson draws collapse and UCB explodes.
const LEAST_SHAPE: f64 = 2.0;

/// A belief with the prior left as a blank, so that a better prior reaches items that have already been seen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Evidence {
    seen: Tally,
    prior_weight: f64,
}

impl Evidence {
    pub const NONE: Evidence = Evidence { seen: Tally { clicks: 0.0, exposure: 0.0 }, prior_weight: 1.0 };

    pub fn belief(self, prior: Gamma) -> Gamma {
        let least = ((LEAST_SHAPE - self.seen.clicks) / prior.shape).min(1.0);
        let weight = self.prior_weight.max(least);
        Gamma { shape: weight * prior.shape, rate: weight * prior.rate }.given(self.seen)
    }
}

/// Under each form, an item that goes unshown returns to the prior's mean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Forgetting {
    /// Clicks and exposure are both multiplied by `keep`.
    Discounted { keep: f64 },
    /// Equations 1 and 2 of Bian et al. as printed, in which the discount reaches the estimate an interval late.
    Literal { keep: f64 },
    /// The rate is multiplied by noise of mean 1 and this variance, so items with more clicks adapt faster.
    Drift { variance: f64 },
}

impl Forgetting {
    /// The evidence after `intervals` pass.
    pub fn age(self, evidence: Evidence, prior: Gamma, intervals: i64) -> Evidence {
        let intervals = intervals.clamp(0, i32::MAX.into()) as i32;
        match self {
            Forgetting::Discounted { keep } | Forgetting::Literal { keep } => {
                Evidence { seen: evidence.seen * keep.powi(intervals), ..evidence }
            }
            Forgetting::Drift { variance } => {
                let variance = (1.0 + variance).powi(intervals) - 1.0;
                let keep = (1.0 + variance * (evidence.belief(prior).shape + 1.0)).recip();
                Evidence { seen: evidence.seen * keep, prior_weight: evidence.prior_weight * keep }
            }
        }
    }

    /// The evidence after adding `seen` to `aged`, which [`Forgetting::age`] has brought to its interval.
    pub fn observe(self, aged: Evidence, seen: Tally) -> Evidence {
        let discounted = aged.seen + seen;
        match self {
            Forgetting::Literal { keep } if discounted.exposure > 0.0 => {
                let undiscounted = aged.seen * keep.recip() + seen;
                Evidence { seen: undiscounted * (discounted.exposure / undiscounted.exposure), ..aged }
            }
            _ => Evidence { seen: discounted, ..aged },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRIOR: Gamma = Gamma { shape: 5.0, rate: 100.0 };

    #[test]
    fn each_form_gives_the_values_worked_by_hand() {
        // The paper's EMP has no lasting prior, only a starting value.
        let start = Evidence { seen: Tally { clicks: 5.0, exposure: 100.0 }, prior_weight: 0.0 };
        for (forgetting, mut evidence, expected) in [
            (Forgetting::Literal { keep: 0.5 }, start, [0.075, 0.05625, 0.11394231]),
            (Forgetting::Discounted { keep: 0.5 }, start, [0.08333333, 0.05, 0.12619048]),
            (Forgetting::Drift { variance: 0.1 }, Evidence::NONE, [0.08076923, 0.04635762, 0.12273836]),
        ] {
            for ((clicks, exposure), expected) in [(10.0, 100.0), (0.0, 50.0), (30.0, 200.0)].into_iter().zip(expected)
            {
                evidence = forgetting.observe(forgetting.age(evidence, PRIOR, 1), Tally { clicks, exposure });
                assert!((evidence.belief(PRIOR).mean() - expected).abs() < 1e-8, "{forgetting:?}");
            }
        }
    }

    #[test]
    fn drift_over_many_intervals_equals_drift_over_each() {
        let drift = Forgetting::Drift { variance: 0.01 };
        let stepped = (0..7).fold(Evidence::NONE, |evidence, _| drift.age(evidence, PRIOR, 1));
        assert!((drift.age(Evidence::NONE, PRIOR, 7).prior_weight - stepped.prior_weight).abs() < 1e-12);
    }

    #[test]
    fn an_item_unshown_for_decades_is_back_at_the_priors_mean_with_a_usable_shape() {
        for forgetting in [Forgetting::Drift { variance: 0.01 }, Forgetting::Literal { keep: 0.99 }] {
            let seen = forgetting.observe(Evidence::NONE, Tally { clicks: 300.0, exposure: 1_000.0 });
            let belief = forgetting.age(seen, PRIOR, 6_000_000).belief(PRIOR);
            assert!((belief.mean() - PRIOR.mean()).abs() < 1e-12 && belief.shape >= LEAST_SHAPE);
        }
    }
}
