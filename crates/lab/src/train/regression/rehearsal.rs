//! Runs items' online corrections over their histories, to choose their settings and to warm known items.

use masthead_engine::Time;
use masthead_engine::trained::Entry;
use masthead_engine::trained::regression::{Directions, Offset};
use masthead_models::regression::{Corrected, Correction, Noise};
use rayon::prelude::*;

use super::Layout;

/// Settings are chosen on about this many observations.
const MOST_OBSERVATIONS: usize = 400_000;
/// Each setting moves by the first factor while that helps, and then by the second.
const FACTORS: [f64; 2] = [4.0, 2.0];
const SETTINGS: usize = 5;
const MOST_MOVES: usize = 4;
/// A move must gain this much log-likelihood, so that scant data leave the settings alone.
const LEAST_GAIN: f64 = 0.5;
/// An item's own evidence can overturn the rank that held-out items chose, once it is this strong in log-likelihood.
const HEAD_START: f64 = 5.0;

pub(super) struct Rehearsal<'a> {
    layout: &'a Layout<'a>,
    /// For each user who is met.
    directions: Vec<Vec<Entry>>,
    /// Items, each with the offsets of the first so many of its observations.
    items: Vec<(usize, Vec<f32>)>,
}

impl<'a> Rehearsal<'a> {
    /// On a sample of the `held` items, or of all if none is.
    pub fn held_out(layout: &'a Layout<'a>, held: &[bool], offset: &Offset, directions: &Directions) -> Rehearsal<'a> {
        let items: Vec<_> = if held.contains(&true) {
            (0..held.len()).filter(|&item| held[item]).collect()
        } else {
            (0..held.len()).collect()
        };
        // Half of any cut falls on the number of items, and half on how far each is followed.
        let observations: usize = items.iter().map(|&item| layout.histories[item].len()).sum();
        let share = (MOST_OBSERVATIONS as f64 / observations as f64).min(1.0).sqrt();
        let length = |item: usize| (layout.histories[item].len() as f64 * share).ceil() as usize;
        let latest = items.iter().rev().take((items.len() as f64 * share).ceil() as usize);
        Rehearsal::new(layout, latest.map(|&item| (item, length(item))).collect(), offset, directions)
    }

    /// Of each item, the first so many observations.
    pub fn new(
        layout: &'a Layout<'a>,
        items: Vec<(usize, usize)>,
        offset: &Offset,
        directions: &Directions,
    ) -> Rehearsal<'a> {
        let data = layout.data;
        let mut is_met = vec![false; data.users()];
        for index in items.iter().flat_map(|&(item, length)| &layout.histories[item][..length]) {
            is_met[data.observations[*index as usize].user as usize] = true;
        }
        let of_user = |(row, &is_met)| if is_met { (offset.user(row), directions.of(row)) } else { Default::default() };
        let (reaches, directions): (Vec<_>, Vec<_>) = data.user_features.par_rows().zip(&is_met).map(of_user).unzip();
        let offsets = |(item, length): (usize, usize)| {
            let own = offset.item(layout.rows.row(item));
            let of = |&index: &u32| {
                let user = data.observations[index as usize].user as usize;
                offset.score(data.user_features.row(user), &reaches[user], &own, layout.observation_row(index)) as f32
            };
            (item, layout.histories[item][..length].iter().map(of).collect())
        };
        Rehearsal { layout, directions, items: items.into_par_iter().map(offsets).collect() }
    }

    /// Each item as of `until`.
    pub fn learnt(&self, correction: &Correction, until: Time) -> Vec<((u32, u32), Corrected)> {
        let learn = |(item, offsets): &(usize, Vec<f32>)| {
            let (mut corrected, last, _) = self.run(correction, *item, offsets, false);
            correction.age(&mut corrected, (until - last).as_seconds());
            (self.layout.keys[*item], corrected)
        };
        self.items.par_iter().map(learn).collect()
    }

    /// The bias under which items that learn nothing are expected to get the clicks that they got.
    pub fn level(&self, correction: &Correction) -> f64 {
        if correction.noise != Noise::Logistic {
            return 0.0;
        }
        let (data, mut level) = (self.layout.data, 0.0);
        for _ in 0..3 {
            let unlearnt = Correction { bias_mean: level, ..correction.clone() }.new_item();
            let (mut clicks, mut expected) = (1.0, 1.0);
            for (&index, &offset) in
                self.items.iter().flat_map(|(item, offsets)| self.layout.histories[*item].iter().zip(offsets))
            {
                let observation = &data.observations[index as usize];
                let score = correction.score(&unlearnt, offset.into(), &self.directions[observation.user as usize]);
                clicks += f64::from(observation.response);
                expected += f64::from(observation.exposure) * data.link.response(score);
            }
            level += (clicks / expected).ln();
        }
        level
    }

    /// The settings near `start` with the greatest predictive log-likelihood, and each contender's head start.
    pub fn tuned(&self, start: Correction) -> Correction {
        let alone =
            |correction: &Correction, width| Correction { contenders: vec![(width, 0.0)], ..correction.clone() };
        let widest = start.contenders.iter().map(|contender| contender.0).max().unwrap_or(1);
        let mut best = alone(&start, widest);
        let mut greatest = self.log_likelihood(&best);
        for (factor, setting) in
            FACTORS.into_iter().flat_map(|factor| (0..SETTINGS).map(move |setting| (factor, setting)))
        {
            for factor in [factor, factor.recip()] {
                let before = greatest;
                for _ in 0..MOST_MOVES {
                    let Some(next) = moved(&best, setting, factor) else { break };
                    let likelihood = self.log_likelihood(&next);
                    if likelihood.is_nan() || likelihood < greatest + LEAST_GAIN {
                        break;
                    }
                    (best, greatest) = (next, likelihood);
                }
                if greatest > before {
                    break;
                }
            }
        }
        let of_width = |width| if width == widest { greatest } else { self.log_likelihood(&alone(&best, width)) };
        let mut contenders: Vec<_> = start.contenders.iter().map(|&(width, _)| (width, of_width(width))).collect();
        let top = contenders.iter().fold(f64::MIN, |top, contender| top.max(contender.1));
        contenders.iter_mut().for_each(|contender| contender.1 = (contender.1 - top).max(-HEAD_START));
        Correction { contenders, ..best }
    }

    fn log_likelihood(&self, correction: &Correction) -> f64 {
        let each: Vec<_> =
            self.items.par_iter().map(|(item, offsets)| self.run(correction, *item, offsets, true).2).collect();
        each.iter().sum()
    }

    /// The item at the end, the time of that, and, if `is_judged`, how well each observation was foreseen.
    fn run(&self, correction: &Correction, item: usize, offsets: &[f32], is_judged: bool) -> (Corrected, Time, f64) {
        let (data, history) = (self.layout.data, &self.layout.histories[item]);
        let (mut corrected, mut now, mut likelihood) =
            (correction.new_item(), data.observations[history[0] as usize].time, 0.0);
        for (observation, &offset) in history.iter().map(|&index| &data.observations[index as usize]).zip(offsets) {
            let (direction, evidence) = (&self.directions[observation.user as usize], observation.evidence(data.link));
            correction
                .age(&mut corrected, (observation.time - std::mem::replace(&mut now, observation.time)).as_seconds());
            if is_judged {
                let score = correction.score(&corrected, offset.into(), direction);
                likelihood += correction.noise.log_likelihood(score, evidence);
            }
            correction.learn(&mut corrected, offset.into(), direction, evidence);
        }
        (corrected, now, likelihood)
    }
}

fn moved(correction: &Correction, setting: usize, factor: f64) -> Option<Correction> {
    let mut next = correction.clone();
    match (setting, &mut next.noise) {
        (0, _) => next.slope_variance *= factor,
        (1, _) => (next.bias_variance, next.drift) = (next.bias_variance * factor, next.drift / factor),
        (2, _) => next.drift *= factor,
        // An offset is for an item's whole life, and may already allow for the spread that `Link::response` adds.
        (3, _) => next.bias_mean += 0.25 * factor.ln() * next.bias_variance.sqrt(),
        // The likelihood is far sharper in the noise than in the rest.
        (_, Noise::Gaussian(noise)) => *noise *= factor.powf(0.125),
        (_, Noise::Logistic) => return None,
    }
    Some(next)
}
