//! The prior for a new item, fitted to how earlier ones opened.

use serde::{Deserialize, Serialize};

use super::Standing;
use crate::gamma::posterior_mean;
use crate::{Gamma, Tally};

/// Before any data: a 2% click rate, give or take a little over half of that.
const FIRST: Gamma = Gamma { shape: 3.0, rate: 150.0 };
/// The standard deviation of the logarithm of the shape, before any data.
const SHAPE_SPREAD: f64 = 0.8;
/// A faint item at the first prior's rate, which keeps the mean positive before the first click.
const ANCHOR: Tally = Tally { clicks: 1.0, exposure: 50.0 };

/// The mean and standard deviation of the slope, before any data: editors who set priorities know something.
const SLOPE: (f64, f64) = (0.3, 0.3);
/// An opening lasts until it has this many clicks.
const OPENING_CLICKS: f64 = 20.0;

/// How an item did at the start of its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Opening {
    seen: Tally,
    pub standing: Standing,
}

impl Opening {
    pub fn has_begun(&self) -> bool {
        self.seen.exposure > 0.0
    }

    pub fn clicks(&self) -> f64 {
        self.seen.clicks.min(OPENING_CLICKS)
    }

    /// A standing that editors give later, having seen the clicks, says nothing of their foresight.
    pub fn with_standing(self, standing: Standing) -> Opening {
        if self.has_begun() { self } else { Opening { standing, ..self } }
    }

    pub fn against(self, prior: Gamma) -> Tally {
        Tally { exposure: self.seen.exposure * prior.mean(), ..self.seen }
    }

    pub fn extended(self, seen: Tally) -> Opening {
        if self.seen.clicks < OPENING_CLICKS { Opening { seen: self.seen + seen, ..self } } else { self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Prior {
    usual: Gamma,
    /// The rise in the logarithm of the click rate for each unit of standing, unless the editors go unheeded.
    slope: Option<f64>,
}

impl Prior {
    pub fn first(heed_editors: bool) -> Prior {
        Prior { usual: FIRST, slope: heed_editors.then_some(SLOPE.0) }
    }

    pub fn given(self, standing: Standing) -> Gamma {
        self.usual.times((self.slope.unwrap_or(0.0) * standing.editors + standing.features).exp())
    }

    /// A negative-binomial regression on standing, by turns between the slope and the rest.
    pub fn fitted_to(mut self, openings: &[Opening]) -> Prior {
        let as_usual = |prior: Prior| -> Vec<Tally> {
            let factor = |opening: &Opening| prior.given(opening.standing).mean() / prior.usual.mean();
            openings
                .iter()
                .map(|opening| Tally { exposure: opening.seen.exposure * factor(opening), ..opening.seen })
                .collect()
        };
        for _ in 0..4 {
            let Some(slope) = self.slope.filter(|_| openings.iter().any(|opening| opening.standing.editors != 0.0))
            else {
                break;
            };
            let seen = as_usual(self);
            let usual @ Gamma { shape, .. } = with_shape(self.usual.shape, &seen);
            let (mut gradient, mut curvature) = ((SLOPE.0 - slope) / SLOPE.1.powi(2), SLOPE.1.powi(-2));
            for (Opening { standing, .. }, seen) in openings.iter().zip(seen) {
                let expected = usual.mean() * seen.exposure;
                let weight = shape / (shape + expected);
                gradient += standing.editors * weight * (seen.clicks - expected);
                curvature += standing.editors.powi(2) * weight * expected;
            }
            // Far from the optimum a full Newton step can overshoot.
            self.slope = Some(slope + (gradient / curvature).clamp(-0.5, 0.5));
        }
        Prior { usual: fit(&as_usual(self)), ..self }
    }
}

/// Fits by marginal likelihood which, unlike matching moments, is not misled when better items get more exposure.
fn fit(items: &[Tally]) -> Gamma {
    // Shapes run from 0.75 to 48. Below that, most Thompson draws for a new item would be near zero.
    let grid = (-4..=8).map(|step| FIRST.shape.ln() + f64::from(step) * 0.5 * 2f64.ln());
    let log_shape = posterior_mean(grid, |log_shape| {
        let prior = with_shape(log_shape.exp(), items);
        let likelihood: f64 = items.iter().map(|&item| prior.log_likelihood(item)).sum();
        likelihood - 0.5 * ((log_shape - FIRST.shape.ln()) / SHAPE_SPREAD).powi(2)
    });
    with_shape(log_shape.exp(), items)
}

/// The likeliest mean is a weighted click rate whose weights depend on it; the iteration settles in a few rounds.
fn with_shape(shape: f64, items: &[Tally]) -> Gamma {
    let mean = (0..5).fold(0.0, |mean: f64, _| {
        let weighted = items.iter().chain([&ANCHOR]).map(|&item| item * (shape + mean * item.exposure).recip());
        let total = weighted.fold(Tally::default(), |total, item| total + item);
        total.clicks / total.exposure
    });
    Gamma { shape, rate: shape / mean }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_distr::{Distribution, Poisson};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn a_planted_prior_is_recovered_although_winners_get_more_exposure() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        for (shape, mean) in [(1.5, 0.004), (8.0, 0.05)] {
            let items: Vec<Tally> = (0..3_000)
                .map(|_| {
                    let rate = rand_distr::Gamma::new(shape, mean / shape).unwrap().sample(&mut rng);
                    let mut show =
                        |exposure| Tally { clicks: Poisson::new(rate * exposure).unwrap().sample(&mut rng), exposure };
                    let trial = show(4.0 / mean);
                    if trial.clicks > 4.0 { trial + show(60.0 / mean) } else { trial }
                })
                .collect();
            let prior = fit(&items);
            assert!((prior.mean() / mean - 1.0).abs() < 0.05 && (prior.shape / shape - 1.0).abs() < 0.2, "{prior:?}");
        }
    }

    #[test]
    fn exposure_without_clicks_lowers_the_mean_but_leaves_it_positive() {
        let mean = fit(&[Tally { clicks: 0.0, exposure: 1e4 }; 20]).mean();
        assert!(0.0 < mean && mean < 1e-4);
    }
}
