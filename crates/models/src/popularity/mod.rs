//! Most-popular models: one click rate an item, tracked as it changes.
//!
//! Estimated most popular is from Bian et al. (section 3.3) and the dynamic Gamma-Poisson from Agarwal's talk.
//! Both step through fixed intervals of time. The latest intervals stay open, so that late clicks join their own
//! visits, and every estimate runs the model over them afresh: how often one asks changes nothing.

mod forgetting;
mod prior;
mod recent;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::exposure::Delay;
use crate::{Gamma, Tally};
use forgetting::{Evidence, Forgetting};
use recent::Recent;

/// The papers' five minutes, in seconds.
pub const INTERVAL: i64 = 300;
const INTERVALS_AN_HOUR: f64 = 3_600.0 / INTERVAL as f64;

/// An item's opening, from which the prior is learnt, lasts until it has this many clicks.
const OPENING_CLICKS: f64 = 20.0;
/// How many departed items the prior remembers.
const OPENINGS_KEPT: usize = 256;
/// The contest between rates of forgetting has a half-life of about a week.
const SCORE_KEPT_AN_INTERVAL: f64 = 0.9997;

/// A setting left out is chosen from a few candidates, by how well each has predicted the next interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Model {
    /// Discounted clicks over discounted exposure or, if `literal`, the paper's equations as printed.
    Emp { half_life_hours: Option<f64>, literal: bool },
    /// `drift` is the variance that an hour adds to a click rate, relative to its square.
    GammaPoisson { drift: Option<f64> },
}

impl Model {
    fn candidates(self) -> Vec<Forgetting> {
        match self {
            Model::Emp { half_life_hours, literal } => half_life_hours
                .map_or(vec![0.5, 1.5, 4.0, 12.0, 36.0], |hours| vec![hours])
                .into_iter()
                .map(|hours| 0.5f64.powf((hours * INTERVALS_AN_HOUR).recip()))
                .map(|keep| if literal { Forgetting::Literal { keep } } else { Forgetting::Discounted { keep } })
                .collect(),
            Model::GammaPoisson { drift } => drift
                .map_or(vec![0.0005, 0.002, 0.008, 0.032, 0.128], |drift| vec![drift])
                .into_iter()
                .map(|drift| Forgetting::Drift { variance: (1.0 + drift).powf(INTERVALS_AN_HOUR.recip()) - 1.0 })
                .collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Candidate {
    forgetting: Forgetting,
    log_likelihood: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Track {
    /// What each candidate makes of the settled intervals, as of the interval `settled`.
    evidence: Vec<Evidence>,
    settled: i64,
    opening: Tally,
    recent: Recent,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Popularity {
    candidates: Vec<Candidate>,
    tracks: BTreeMap<u64, Track>,
    /// Earlier intervals are settled.
    first_open: i64,
    past_openings: VecDeque<Tally>,
    prior: Option<Gamma>,
    /// The prior is fitted again once about this many more clicks have come.
    clicks_until_refit: f64,
}

/// Beliefs about items' click rates in the top slot.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimates {
    pub prior: Gamma,
    /// In order of item.
    beliefs: Vec<(u64, Gamma)>,
}

impl Default for Estimates {
    fn default() -> Estimates {
        Estimates { prior: prior::FIRST, beliefs: Vec::new() }
    }
}

impl Estimates {
    /// An item that has not been observed gets the prior.
    pub fn of(&self, item: u64) -> Gamma {
        self.beliefs.binary_search_by_key(&item, |(item, _)| *item).map_or(self.prior, |at| self.beliefs[at].1)
    }
}

impl Popularity {
    pub fn new(model: Model) -> Popularity {
        Popularity {
            candidates: model
                .candidates()
                .into_iter()
                .map(|forgetting| Candidate { forgetting, log_likelihood: 0.0 })
                .collect(),
            tracks: BTreeMap::new(),
            first_open: i64::MIN / INTERVAL,
            past_openings: VecDeque::new(),
            prior: None,
            clicks_until_refit: 0.0,
        }
    }

    /// Adds what was seen of `item` in the visits of one second. If that is settled, it joins the oldest open interval.
    pub fn observe(&mut self, item: u64, second: i64, seen: Tally) {
        let second = second.max(self.first_open * INTERVAL);
        if seen.exposure == 0.0 && !self.tracks.contains_key(&item) {
            // A click whose exposure this model has retired, or never saw.
            return;
        }
        let track = self.tracks.entry(item).or_insert_with(|| Track {
            evidence: vec![Evidence::NONE; self.candidates.len()],
            settled: second.div_euclid(INTERVAL),
            opening: Tally::default(),
            recent: Recent::default(),
        });
        track.recent.add(second, seen);
        self.clicks_until_refit -= seen.clicks;
    }

    /// Takes back the unsettled observations of the visits in `seconds`.
    pub fn discard(&mut self, seconds: &Range<i64>) {
        self.tracks.values_mut().for_each(|track| track.recent.discard(seconds));
    }

    /// Call as each interval begins. Closes those that ended by `mature`, and learns the prior and the rate of forgetting.
    pub fn settle(&mut self, mature: i64, now: i64, delay: &Delay) {
        let prior = self.prior.unwrap_or(prior::FIRST);
        let closing = (mature.div_euclid(INTERVAL) - self.first_open).max(0);
        self.first_open += closing;
        let keep = SCORE_KEPT_AN_INTERVAL.powf(closing as f64);
        self.candidates.iter_mut().for_each(|candidate| candidate.log_likelihood *= keep);
        for track in self.tracks.values_mut() {
            for (interval, seen) in track.recent.intervals(now, delay).take_while(|(at, _)| *at < self.first_open) {
                for (candidate, evidence) in self.candidates.iter_mut().zip(&mut track.evidence) {
                    let aged = candidate.forgetting.age(*evidence, prior, interval - track.settled);
                    candidate.log_likelihood += aged.belief(prior).log_likelihood(seen);
                    *evidence = candidate.forgetting.observe(aged, seen);
                }
                track.settled = interval;
                track.opening = extend_opening(track.opening, seen);
            }
            track.recent.discard(&(i64::MIN..self.first_open * INTERVAL));
        }
        if self.clicks_until_refit < 0.0 {
            let openings = self.openings(now, delay);
            self.prior = Some(prior::fit(&openings));
            self.clicks_until_refit =
                0.02 * openings.iter().map(|opening| opening.clicks.min(OPENING_CLICKS)).sum::<f64>();
        }
    }

    /// Drops the items that are not `wanted` and have nothing unsettled. Their openings go on shaping the prior.
    pub fn retire(&mut self, wanted: impl Fn(u64) -> bool) {
        let departed = self.tracks.extract_if(.., |&item, track| track.recent.is_empty() && !wanted(item));
        self.past_openings.extend(departed.map(|(_, track)| track.opening).filter(|opening| opening.exposure > 0.0));
        self.past_openings.drain(..self.past_openings.len().saturating_sub(OPENINGS_KEPT));
    }

    /// Beliefs at the second `now`, from the visits up to then.
    pub fn estimates(&self, now: i64, delay: &Delay) -> Estimates {
        // A new site should not wait for the end of its first interval to learn the scale of its click rates.
        let prior = self.prior.unwrap_or_else(|| {
            if self.clicks_until_refit < 0.0 { prior::fit(&self.openings(now, delay)) } else { prior::FIRST }
        });
        let best = self.best_candidate();
        let forgetting = self.candidates[best].forgetting;
        let belief = |track: &Track| {
            let (mut evidence, mut latest) = (track.evidence[best], track.settled);
            for (interval, seen) in track.recent.intervals(now, delay) {
                evidence = forgetting.observe(forgetting.age(evidence, prior, interval - latest), seen);
                latest = interval;
            }
            forgetting.age(evidence, prior, now.div_euclid(INTERVAL) - latest).belief(prior)
        };
        Estimates { prior, beliefs: self.tracks.iter().map(|(&item, track)| (item, belief(track))).collect() }
    }

    /// The middle candidate has a head start, so that the first few clicks do not pick an extreme.
    fn best_candidate(&self) -> usize {
        let score = |at: usize| self.candidates[at].log_likelihood - at.abs_diff(self.candidates.len() / 2) as f64;
        (0..self.candidates.len()).max_by(|&a, &b| score(a).total_cmp(&score(b))).expect("a model has a candidate")
    }

    fn openings(&self, now: i64, delay: &Delay) -> Vec<Tally> {
        let opening = |track: &Track| {
            track.recent.intervals(now, delay).map(|(_, seen)| seen).fold(track.opening, extend_opening)
        };
        let current = self.tracks.values().map(opening).filter(|opening| opening.exposure > 0.0);
        self.past_openings.iter().copied().chain(current).collect()
    }
}

fn extend_opening(opening: Tally, seen: Tally) -> Tally {
    if opening.clicks < OPENING_CLICKS { opening + seen } else { opening }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_distr::{Distribution, Poisson};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    fn instant() -> Delay {
        let mut delay = Delay::default();
        delay.observe(0, 1e9);
        delay
    }

    /// Shows 30 items for two days while their rates take a random walk, and gives the drift that the model chose.
    fn chosen_drift(true_drift: f64) -> f64 {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let variance = true_drift / INTERVALS_AN_HOUR;
        let noise = rand_distr::Gamma::new(variance.recip(), variance).unwrap();
        let (mut model, mut rates) = (Popularity::new(Model::GammaPoisson { drift: None }), [0.02; 30]);
        for now in (0..2 * 86_400).step_by(INTERVAL as usize) {
            model.settle(now - Delay::LONGEST, now, &instant());
            for (item, rate) in (0..).zip(&mut rates) {
                *rate *= noise.sample(&mut rng);
                let clicks = Poisson::new(*rate * 2_000.0).unwrap().sample(&mut rng);
                model.observe(item, now, Tally { clicks, exposure: 2_000.0 });
            }
        }
        match model.candidates[model.best_candidate()].forgetting {
            Forgetting::Drift { variance } => variance * INTERVALS_AN_HOUR,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn the_planted_drift_is_chosen() {
        for drift in [0.0005, 0.032] {
            assert!((chosen_drift(drift) / drift - 1.0).abs() < 0.05);
        }
    }

    #[test]
    fn evidence_halves_in_a_half_life_whether_or_not_it_has_settled() {
        let mut open = Popularity::new(Model::Emp { half_life_hours: Some(2.0), literal: false });
        open.observe(7, 0, Tally { clicks: 40.0, exposure: 1_000.0 });
        let mut settled = open.clone();
        settled.settle(3_600, 7_200, &instant());
        for model in [open, settled] {
            let estimates = model.estimates(7_200, &instant());
            assert!((estimates.of(7).rate - estimates.prior.rate - 500.0).abs() < 1e-6);
        }
    }

    #[test]
    fn a_new_item_starts_where_departed_ones_did() {
        let mut model = Popularity::new(Model::GammaPoisson { drift: None });
        (0..50).for_each(|item| model.observe(item, 0, Tally { clicks: 20.0, exposure: 10_000.0 }));
        model.settle(3_600, 7_200, &instant());
        model.retire(|_| false);
        assert!(model.tracks.is_empty());
        assert!((model.estimates(7_200, &instant()).of(99).mean() / 0.002 - 1.0).abs() < 0.03);
    }
}
