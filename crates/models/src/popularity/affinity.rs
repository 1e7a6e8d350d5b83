//! Segmented most popular (Bian et al., section 3.4): how much more each segment clicks an item than others do.
//!
//! A segment's click rate for an item is the item's level, times the segment's base, times an affinity drawn from
//! Gamma(strength, strength). All segments teach the level, so a thin one follows the whole, and the strength is learnt,
//! so segments that do not differ cost nearly nothing.
//!
//! Only the split of an item's clicks between segments is used here. Clicks that are still on their way are missing from
//! all segments alike, and so mislead nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::gamma::posterior_mean;
use crate::{Gamma, Tally};

/// The strengths tried are 2 to the power of 0, 1 and so on.
const STRENGTHS: usize = 11;
/// The mean and standard deviation of that power, before any data.
const POWER: (f64, f64) = (4.0, 2.0);
/// What is left of an item's evidence after an interval: a half-life of a day.
const KEPT: f64 = 0.9976;
/// And of what departed items said about the bases and the strength: a week.
const PAST_KEPT: f64 = 0.9997;
/// The clicks at which a segment's own base counts as much as the whole's.
const BASE_CLICKS: f64 = 10.0;
/// Keeps an item's scale positive before its first click.
const ANCHOR: Tally = Tally { clicks: 0.5, exposure: 0.5 };

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Affinities {
    items: BTreeMap<u64, Vec<Cell>>,
    bases: Vec<f64>,
    strength: f64,
    past: Evidence,
    clicks_since_fit: f64,
}

/// One segment's dealings with one item.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Cell {
    /// Its exposure is in the clicks that the item's level foretold.
    seen: Tally,
    /// As of the last settling.
    affinity: f64,
}

/// What some items say about all the others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Evidence {
    bases: Vec<Tally>,
    log_likelihoods: [f64; STRENGTHS],
    clicks: f64,
}

/// Beliefs about affinities.
#[derive(Clone, Debug, PartialEq)]
pub struct AffinityEstimates {
    items: BTreeMap<u64, Vec<Gamma>>,
    bases: Vec<f64>,
    strength: f64,
}

impl Affinities {
    pub fn new(segments: usize) -> Affinities {
        Affinities {
            items: BTreeMap::new(),
            bases: vec![1.0; segments],
            strength: POWER.0.exp2(),
            past: Evidence { bases: vec![Tally::default(); segments], log_likelihoods: [0.0; STRENGTHS], clicks: 0.0 },
            clicks_since_fit: 0.0,
        }
    }

    /// Takes what a segment did with an item whose click rate was believed to be `level`, and gives what that says of
    /// the level. Without this, an item that is shown only to its fans would look good to everyone.
    pub fn observe(&mut self, item: u64, segment: usize, level: f64, seen: Tally) -> Tally {
        let unseen = || vec![Cell { seen: Tally::default(), affinity: 1.0 }; self.bases.len()];
        let cell = &mut self.items.entry(item).or_insert_with(unseen)[segment];
        cell.seen.clicks += seen.clicks;
        cell.seen.exposure = (cell.seen.exposure + seen.exposure * level).max(0.0);
        self.clicks_since_fit += seen.clicks;
        Tally { exposure: seen.exposure * self.factor(item, segment), ..seen }
    }

    /// What the segment multiplies the item's level by, as of the last settling.
    pub fn factor(&self, item: u64, segment: usize) -> f64 {
        self.bases[segment] * self.items.get(&item).map_or(1.0, |cells| cells[segment].affinity)
    }

    /// Call once `intervals` more have begun. Forgets a little, drops the items that are not listed, and refits.
    pub fn settle(&mut self, intervals: i64, is_listed: impl Fn(u64) -> bool) {
        let (kept, past_kept) = (KEPT.powf(intervals as f64), PAST_KEPT.powf(intervals as f64));
        let mut past = self.past.clone().times(past_kept);
        let departed: Vec<_> = self.items.extract_if(.., |&item, _| !is_listed(item)).collect();
        departed.iter().for_each(|(_, cells)| self.add_evidence(cells, &mut past));
        self.past = past;
        let live_clicks: f64 = self.items.values().flatten().map(|cell| cell.seen.clicks).sum();
        if self.clicks_since_fit > 0.02 * (self.past.clicks + live_clicks) {
            self.fit();
        }
        let mut items = std::mem::take(&mut self.items);
        for cells in items.values_mut() {
            let beliefs = self.beliefs(cells);
            for (cell, belief) in cells.iter_mut().zip(beliefs) {
                *cell = Cell { seen: cell.seen * kept, affinity: belief.mean() };
            }
        }
        self.items = items;
    }

    pub fn estimates(&self) -> AffinityEstimates {
        let items = self.items.iter().map(|(&item, cells)| (item, self.beliefs(cells))).collect();
        AffinityEstimates { items, bases: self.bases.clone(), strength: self.strength }
    }

    fn fit(&mut self) {
        let mut evidence = self.past.clone();
        self.items.values().for_each(|cells| self.add_evidence(cells, &mut evidence));
        let power = posterior_mean((0..STRENGTHS).map(|power| power as f64), |power| {
            evidence.log_likelihoods[power as usize] - 0.5 * ((power - POWER.0) / POWER.1).powi(2)
        });
        // The average visitor's base is 1, which keeps the levels on the scale of click rates.
        let all = evidence.bases.iter().fold(ANCHOR, |all, seen| all + *seen);
        let base =
            |seen: &Tally| (BASE_CLICKS + seen.clicks) / (BASE_CLICKS + seen.exposure * all.clicks / all.exposure);
        self.bases = evidence.bases.iter().map(base).collect();
        (self.strength, self.clicks_since_fit) = (power.exp2(), 0.0);
    }

    fn add_evidence(&self, cells: &[Cell], evidence: &mut Evidence) {
        let clicks: f64 = cells.iter().map(|cell| cell.seen.clicks).sum();
        if clicks == 0.0 {
            return;
        }
        evidence.clicks += clicks;
        let seen = self.rescaled(cells);
        for ((total, seen), base) in evidence.bases.iter_mut().zip(seen.clone()).zip(&self.bases) {
            *total += Tally { exposure: seen.exposure / base, ..seen } * weight(self.strength, seen.exposure);
        }
        let shown = seen.filter(|seen| seen.exposure > 0.0);
        for (power, total) in evidence.log_likelihoods.iter_mut().enumerate() {
            let strength = (power as f64).exp2();
            let fit: f64 = shown.clone().map(|seen| centred(strength).log_likelihood(seen)).sum();
            // The scale was fitted to these same clicks, which hides some of their spread unless it is integrated out.
            let information: f64 = shown.clone().map(|seen| seen.exposure * weight(strength, seen.exposure)).sum();
            *total += fit - 0.5 * (information + ANCHOR.clicks).ln();
        }
    }

    fn beliefs(&self, cells: &[Cell]) -> Vec<Gamma> {
        self.rescaled(cells).map(|seen| centred(self.strength).given(seen)).collect()
    }

    /// Each segment's clicks beside those expected of it, at the item's likeliest scale.
    fn rescaled(&self, cells: &[Cell]) -> impl Iterator<Item = Tally> + Clone {
        let based = cells.iter().zip(&self.bases).map(|(cell, base)| (cell.seen.clicks, cell.seen.exposure * base));
        let scale = (0..4).fold(0.0, |scale: f64, _| {
            let weighted = |(clicks, exposure)| Tally { clicks, exposure } * weight(self.strength, scale * exposure);
            let total = based.clone().map(weighted).fold(ANCHOR, |total, seen| total + seen);
            total.clicks / total.exposure
        });
        based.map(move |(clicks, exposure)| Tally { clicks, exposure: exposure * scale })
    }
}

impl Evidence {
    fn times(mut self, kept: f64) -> Evidence {
        self.bases.iter_mut().for_each(|seen| *seen = *seen * kept);
        Evidence { log_likelihoods: self.log_likelihoods.map(|sum| sum * kept), clicks: self.clicks * kept, ..self }
    }
}

impl AffinityEstimates {
    pub fn segments(&self) -> usize {
        self.bases.len()
    }

    /// The belief about an item's click rate in a segment, from that about its level.
    pub fn of(&self, item: u64, segment: usize, level: Gamma) -> Gamma {
        let affinity = self.items.get(&item).map_or(centred(self.strength), |beliefs| beliefs[segment]);
        // The segment's own clicks count in full. Those of others count for no more than the strength.
        let own = affinity.shape - self.strength;
        let others = (level.shape - own).max(1.0);
        let shape = (own + (others.recip() + self.strength.recip()).recip()).min(level.shape);
        Gamma { shape, rate: shape / (level.mean() * self.bases[segment] * affinity.mean()) }
    }
}

fn centred(strength: f64) -> Gamma {
    Gamma { shape: strength, rate: strength }
}

/// The share of a count's variance that is chance, and so the weight of that count in a negative-binomial mean.
fn weight(strength: f64, expected: f64) -> f64 {
    strength / (strength + expected)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_distr::{Distribution, Poisson};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    const LEVEL: Gamma = Gamma { shape: 400.0, rate: 20_000.0 };

    /// Items pass through one after another. The odd segments click twice as much as the even ones.
    fn planted(strength: f64, segments: usize) -> Affinities {
        let (mut affinities, mut rng) = (Affinities::new(segments), Xoshiro256PlusPlus::seed_from_u64(1));
        let tastes = rand_distr::Gamma::new(strength, strength.recip()).unwrap();
        for item in 0..600 {
            for segment in 0..segments {
                let mean = 30.0 * (1 + segment % 2) as f64 * tastes.sample(&mut rng);
                let clicks = Poisson::new(mean).unwrap().sample(&mut rng);
                affinities.observe(item, segment, 0.02, Tally { clicks, exposure: 1_000.0 });
            }
            affinities.settle(0, |other| other + 30 > item);
        }
        affinities
    }

    #[test]
    fn a_planted_strength_and_planted_bases_are_recovered() {
        for (strength, segments) in [(4.0, 12), (16.0, 2), (32.0, 8)] {
            let Affinities { strength: found, bases, .. } = planted(strength, segments);
            assert!((found / strength).ln().abs() < 0.3, "{found} for {strength}");
            assert!((bases[1] / bases[0] - 2.0).abs() < 0.15, "{bases:?}");
        }
        assert!(planted(1e6, 8).strength > 300.0);
    }

    #[test]
    fn a_thin_segment_follows_the_whole_and_a_thick_one_its_own_clicks() {
        let mut affinities = Affinities::new(3);
        for (segment, clicks, exposure) in [(0, 1.0, 25.0), (1, 300.0, 10_000.0), (2, 100.0, 10_000.0)] {
            affinities.observe(7, segment, 0.02, Tally { clicks, exposure });
        }
        let [thin, keen, cool] = [0, 1, 2].map(|segment| affinities.estimates().of(7, segment, LEVEL));
        assert!((thin.mean() - 0.02).abs() < 0.002 && thin.shape < 20.0, "{thin:?}");
        assert!((keen.mean() - 0.03).abs() < 0.002 && (cool.mean() - 0.01).abs() < 0.001 && cool.shape > 100.0);
    }

    #[test]
    fn clicks_that_have_yet_to_arrive_lower_no_affinity() {
        let mut affinities = Affinities::new(4);
        for segment in 0..4 {
            affinities.observe(7, segment, 0.02, Tally { clicks: 0.0, exposure: 1e5 });
        }
        assert!((affinities.estimates().of(7, 0, LEVEL).mean() / LEVEL.mean() - 1.0).abs() < 0.01);
    }
}
