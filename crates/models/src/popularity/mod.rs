//! Most-popular models: one click rate an item, tracked as it changes.
//!
//! Estimated most popular is from Bian et al. (section 3.3) and the dynamic Gamma-Poisson from Agarwal's talk.
//! Both step through fixed intervals of time. The latest intervals stay open, so that late clicks join their own
//! visits, and every estimate runs the model over them afresh: how often one asks changes nothing.

mod affinity;
mod candidates;
mod forgetting;
mod prior;
mod recent;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::exposure::Delay;
use crate::{Gamma, Tally};
pub use affinity::{Affinities, AffinityEstimates};
use candidates::Candidate;
pub use candidates::{Model, ModelKind};
use forgetting::{Evidence, Forgetting};
use prior::{Opening, Prior};
use recent::Recent;

/// The papers' five minutes, in seconds.
pub const INTERVAL: i64 = 300;
/// How many departed items the prior remembers.
const OPENINGS_KEPT: usize = 256;
/// A new headline is taken to move a click rate by about 30%.
const REWRITING: Forgetting = Forgetting::Drift { variance: 0.09 };

/// What is known of an item before any clicks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// With the editors, in standard deviations above the usual.
    pub editors: f64,
    /// What its features add to the logarithm of its click rate.
    pub features: f64,
}

/// Gives an item's standing, or none if it is no longer listed.
pub trait Standings: Fn(u64) -> Option<Standing> {}
impl<F: Fn(u64) -> Option<Standing>> Standings for F {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Track {
    /// The interval in which the item was first shown, from which its age is counted.
    first: i64,
    /// What each candidate makes of the settled intervals, as of the interval `settled`.
    evidence: Vec<Evidence>,
    settled: i64,
    opening: Opening,
    recent: Recent,
    /// The unsettled intervals in which the item was rewritten.
    rewrites: Vec<i64>,
}

impl Track {
    /// The evidence of the interval `from`, as it stands in the interval `to`.
    fn aged(
        rewrites: &[i64],
        forgetting: Forgetting,
        evidence: Evidence,
        prior: Gamma,
        (from, to): (i64, i64),
    ) -> Evidence {
        let rewrites = rewrites.iter().filter(|&&at| from < at && at <= to).count();
        let aged = forgetting.age(evidence, prior, to - from);
        if rewrites == 0 { aged } else { REWRITING.age(aged, prior, rewrites as i64) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Popularity {
    candidates: Vec<Candidate>,
    tracks: BTreeMap<u64, Track>,
    /// Earlier intervals are settled.
    first_open: i64,
    past_openings: VecDeque<Opening>,
    prior: Prior,
    fitted: bool,
    /// The prior is fitted again once about this many more clicks have come.
    clicks_until_refit: f64,
}

/// Beliefs about items' click rates in the top slot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimates {
    prior: Prior,
    /// In order of item, each with its freshness.
    beliefs: Vec<(u64, Gamma, f64)>,
}

impl Estimates {
    pub fn unlearnt(model: Model) -> Estimates {
        Estimates { prior: Prior::first(model.heed_editors), beliefs: Vec::new() }
    }

    /// The click rate of a typical new item.
    pub fn usual(&self) -> f64 {
        self.prior.given(Standing::default()).mean()
    }

    /// An item that has not been observed gets the prior for its `standing`.
    pub fn of(&self, item: u64, standing: Standing) -> Gamma {
        self.find(item).map_or_else(|| self.prior(standing), |(_, belief, _)| *belief)
    }

    pub fn prior(&self, standing: Standing) -> Gamma {
        self.prior.given(standing)
    }

    /// The share of its first appeal that an item of its age has left. Its belief includes this.
    pub fn freshness(&self, item: u64) -> f64 {
        self.find(item).map_or(1.0, |(.., freshness)| *freshness)
    }

    fn find(&self, item: u64) -> Option<&(u64, Gamma, f64)> {
        Some(&self.beliefs[self.beliefs.binary_search_by_key(&item, |(item, ..)| *item).ok()?])
    }
}

impl Popularity {
    pub fn new(model: Model) -> Popularity {
        Popularity {
            candidates: model.candidates(),
            tracks: BTreeMap::new(),
            first_open: i64::MIN / INTERVAL,
            past_openings: VecDeque::new(),
            prior: Prior::first(model.heed_editors),
            fitted: false,
            clicks_until_refit: 0.0,
        }
    }

    /// Adds what was seen of `item` in the visits of one second. If that is settled, it joins the oldest open interval.
    /// Negative exposure takes back some that was added.
    pub fn observe(&mut self, item: u64, second: i64, seen: Tally) {
        let second = second.max(self.first_open * INTERVAL);
        if seen.exposure <= 0.0 && !self.tracks.contains_key(&item) {
            // A click whose exposure this model has retired, or never saw.
            return;
        }
        let track = self.tracks.entry(item).or_insert_with(|| Track {
            first: second.div_euclid(INTERVAL),
            evidence: vec![Evidence::NONE; self.candidates.len()],
            settled: second.div_euclid(INTERVAL),
            opening: Opening::default(),
            recent: Recent::default(),
            rewrites: Vec::new(),
        });
        track.recent.add(second, seen);
        self.clicks_until_refit -= seen.clicks;
    }

    /// Widens the belief about an item that has been rewritten at this second.
    pub fn doubt(&mut self, item: u64, second: i64) {
        let (track, interval) = (self.tracks.get_mut(&item), second.div_euclid(INTERVAL));
        if let Some(track) = track.filter(|track| !track.rewrites.contains(&interval)) {
            track.rewrites.push(interval);
        }
    }

    /// Takes back the unsettled observations of the visits in `seconds`.
    pub fn discard(&mut self, seconds: &Range<i64>) {
        self.tracks.values_mut().for_each(|track| track.recent.discard(seconds));
    }

    /// Call as each interval begins. Closes those that ended by `mature`, learns the settings and the prior, and drops
    /// the items that are no longer listed, whose openings go on shaping the prior.
    pub fn settle(&mut self, mature: i64, now: i64, delay: &Delay, standings: impl Standings) {
        let closing = (mature.div_euclid(INTERVAL) - self.first_open).max(0);
        self.first_open += closing;
        let best = self.candidates[Candidate::best(&self.candidates)].clone();
        self.candidates.iter_mut().for_each(|candidate| candidate.forget_scores(closing));
        for (&item, track) in &mut self.tracks {
            let standing = standings(item).unwrap_or(track.opening.standing);
            let prior = self.prior.given(standing);
            track.opening = track.opening.with_standing(standing);
            for (interval, seen) in track.recent.intervals(now, delay).take_while(|(at, _)| *at < self.first_open) {
                let age = interval - track.first;
                for (candidate, evidence) in self.candidates.iter_mut().zip(&mut track.evidence) {
                    let aged =
                        Track::aged(&track.rewrites, candidate.forgetting, *evidence, prior, (track.settled, interval));
                    candidate.score(aged, prior, seen, age);
                    *evidence = candidate.forgetting.observe(aged, candidate.as_new(seen, age));
                }
                track.settled = interval;
                track.opening = track.opening.extended(best.as_new(seen, age));
            }
            track.rewrites.retain(|&at| at > track.settled);
            track.recent.discard(&(i64::MIN..self.first_open * INTERVAL));
        }
        if self.clicks_until_refit < 0.0 {
            let openings = self.openings(now, delay, &standings);
            (self.prior, self.fitted) = (self.prior.fitted_to(&openings), true);
            self.clicks_until_refit = 0.02 * openings.iter().map(Opening::clicks).sum::<f64>();
        }
        let departed = self.tracks.extract_if(.., |&item, track| track.recent.is_empty() && standings(item).is_none());
        self.past_openings.extend(departed.map(|(_, track)| track.opening).filter(Opening::has_begun));
        self.past_openings.drain(..self.past_openings.len().saturating_sub(OPENINGS_KEPT));
    }

    /// Beliefs at the second `now`, from the visits up to then.
    pub fn estimates(&self, now: i64, delay: &Delay, standings: impl Standings) -> Estimates {
        // A new site should not wait for the end of its first interval to learn the scale of its click rates.
        let early = !self.fitted && self.clicks_until_refit < 0.0;
        let prior = if early { self.prior.fitted_to(&self.openings(now, delay, &standings)) } else { self.prior };
        let (best, current) = (Candidate::best(&self.candidates), now.div_euclid(INTERVAL));
        let candidate @ Candidate { forgetting, .. } = &self.candidates[best];
        let belief = |track: &Track, prior: Gamma| {
            let (mut evidence, mut latest) = (track.evidence[best], track.settled);
            for (interval, seen) in track.recent.intervals(now, delay) {
                let aged = Track::aged(&track.rewrites, *forgetting, evidence, prior, (latest, interval));
                (evidence, latest) =
                    (forgetting.observe(aged, candidate.as_new(seen, interval - track.first)), interval);
            }
            Track::aged(&track.rewrites, *forgetting, evidence, prior, (latest, current)).belief(prior)
        };
        let listed = self.tracks.iter().filter_map(|(&item, track)| {
            let freshness = candidate.freshness(current - track.first);
            Some((item, belief(track, prior.given(standings(item)?)).times(freshness), freshness))
        });
        Estimates { prior, beliefs: listed.collect() }
    }

    /// For each item that has been shown, its first clicks, and as exposure those that the prior foretold.
    pub fn surprises(&self, now: i64, delay: &Delay, standings: impl Standings) -> Vec<(u64, Tally)> {
        let surprise =
            |(item, opening): (u64, Opening)| Some((item, opening.against(self.prior.given(standings(item)?))));
        self.current_openings(now, delay, &standings).filter_map(surprise).collect()
    }

    /// About how many seconds what is known of an item stays worth knowing, as items fade and drift.
    pub fn horizon(&self) -> f64 {
        self.candidates[Candidate::best(&self.candidates)].horizon() * INTERVAL as f64
    }

    fn openings(&self, now: i64, delay: &Delay, standings: impl Standings) -> Vec<Opening> {
        let current = self.current_openings(now, delay, &standings).map(|(_, opening)| opening);
        self.past_openings.iter().copied().chain(current).collect()
    }

    fn current_openings(
        &self,
        now: i64,
        delay: &Delay,
        standings: impl Standings,
    ) -> impl Iterator<Item = (u64, Opening)> {
        let best = &self.candidates[Candidate::best(&self.candidates)];
        let openings = self.tracks.iter().map(move |(&item, track)| {
            let settled = track.opening.with_standing(standings(item).unwrap_or(track.opening.standing));
            let open = track.recent.intervals(now, delay);
            let extend =
                |opening: Opening, (interval, seen)| opening.extended(best.as_new(seen, interval - track.first));
            (item, open.fold(settled, extend))
        });
        openings.filter(|(_, opening)| opening.has_begun())
    }
}
