//! Draws the topic of each word, given those of all the others.

use std::collections::BTreeMap;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use libm::lgamma;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Corpus, Topics};
use crate::gaussian::MOST_DIMENSIONS;
use crate::vector::{Block, LANES, Table, add_scaled, decay};

const PASSES_BETWEEN_FITS: usize = 5;

pub(crate) struct Sampler {
    corpus: Corpus,
    /// The topic of each word of each document.
    assigned: Vec<Vec<u8>>,
    /// Counts of words in each topic: by document, by word, and in all.
    by_document: Table,
    by_word: Table,
    totals: Vec<f64>,
    /// Means over the kept passes.
    mean_by_document: Table,
    mean_by_word: Table,
    /// The Dirichlet priors' counts: of a topic in a document, and of a word in a topic.
    concentration: f32,
    smoothing: f32,
    passes: usize,
    random: Xoshiro256PlusPlus,
}

/// The log-likelihood of a document's responses, to second order in its shares of topics, where they are now.
pub(crate) struct Supervision {
    pub gradient: Vec<f32>,
    /// Minus the second derivatives: square, by rows.
    pub curvature: Vec<f32>,
}

impl Sampler {
    pub fn new(corpus: Corpus, topics: usize, seed: u64) -> Sampler {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (mut by_document, mut by_word) =
            (Table::zeros(corpus.documents.len(), topics), Table::zeros(corpus.words, topics));
        let (mut totals, mut assigned) = (vec![0.0; topics], Vec::new());
        for (document, words) in corpus.documents.iter().enumerate() {
            let assign = |word: &u32| {
                let topic = random.random_range(0..topics);
                by_document.row_mut(document)[topic] += 1.0;
                by_word.row_mut(*word as usize)[topic] += 1.0;
                totals[topic] += 1.0;
                topic as u8
            };
            assigned.push(words.iter().map(assign).collect());
        }
        let (mean_by_document, mean_by_word) = (by_document.clone(), by_word.clone());
        Sampler {
            corpus,
            assigned,
            by_document,
            by_word,
            totals,
            mean_by_document,
            mean_by_word,
            concentration: 0.2,
            smoothing: 0.05,
            passes: 0,
            random,
        }
    }

    /// Makes passes with no supervision, and keeps the last third.
    pub fn read(&mut self, passes: usize) {
        for pass in 1..=passes {
            (0..self.assigned.len()).for_each(|document| self.draw(document, None));
            self.end_pass(pass.saturating_sub(2 * passes / 3));
        }
    }

    pub fn draw(&mut self, document: usize, supervision: Option<Supervision>) {
        dispatch!(Level::new(), simd => self.draw_with(simd, document, supervision));
    }

    /// `kept` counts the kept passes, with this one, and is zero during burn-in.
    pub fn end_pass(&mut self, kept: usize) {
        self.passes += 1;
        if self.passes.is_multiple_of(PASSES_BETWEEN_FITS) {
            let lengths = self.assigned.iter().map(|topics| topics.len() as f64);
            self.concentration = likeliest(self.concentration, &self.by_document, self.totals.len(), lengths.collect());
            self.smoothing = likeliest(self.smoothing, &self.by_word, self.corpus.words, self.totals.clone());
        }
        self.mean_by_document.average(&self.by_document, kept.max(1));
        self.mean_by_word.average(&self.by_word, kept.max(1));
    }

    pub fn shares(&self, document: usize) -> Vec<f32> {
        shares(self.by_document.row(document))
    }

    pub fn mean_shares(&self, document: usize) -> Vec<f32> {
        shares(self.mean_by_document.row(document))
    }

    pub fn topics(&self) -> Topics {
        let (count, mut chances) = (self.totals.len(), self.mean_by_word.packed(self.corpus.words));
        let mut totals = vec![self.corpus.words as f32 * self.smoothing; count];
        chances.chunks_exact(count).for_each(|counts| add_scaled(&mut totals, 1.0, counts));
        chances
            .iter_mut()
            .zip(totals.iter().cycle())
            .for_each(|(chance, total)| *chance = (*chance + self.smoothing) / total);
        Topics { count, chances, concentration: self.concentration }
    }

    #[inline(always)]
    fn draw_with<S: Simd>(&mut self, simd: S, document: usize, supervision: Option<Supervision>) {
        let (count, stride, load) =
            (self.totals.len(), self.by_word.stride, |block: &Block| f32x16::load_array_ref(simd, block));
        let (share, mass) =
            (1.0 / self.assigned[document].len() as f32, f64::from(self.smoothing) * self.corpus.words as f64);
        let mut inverses = [0.0; MOST_DIMENSIONS];
        inverses.iter_mut().zip(&self.totals).for_each(|(inverse, total)| *inverse = (1.0 / (total + mass)) as f32);

        // `gains` is what one more word in each topic would add to the log-likelihood. Padding can never be the best.
        let (mut gains, mut costs) =
            ([f32::MIN / 2.0; MOST_DIMENSIONS], Table::zeros(if supervision.is_some() { count } else { 0 }, count));
        if let Some(Supervision { gradient, curvature }) = &supervision {
            for (topic, row) in curvature.chunks_exact(count).enumerate() {
                add_scaled(costs.row_mut(topic), share * share, row);
                gains[topic] = share * gradient[topic] - 0.5 * costs.row(topic)[topic];
            }
        }
        for (&word, topic) in self.corpus.documents[document].iter().zip(&mut self.assigned[document]) {
            let of_word = &mut self.by_word.blocks[word as usize * stride..][..stride];
            let of_document = &mut self.by_document.blocks[document * stride..][..stride];
            for change in [-1.0, 1.0] {
                if change > 0.0 {
                    let mut weights = [1.0; MOST_DIMENSIONS];
                    if supervision.is_some() {
                        let blocks = gains.as_chunks::<LANES>().0[..stride].iter();
                        let best = blocks.fold(f32::MIN, |best, block| best.max(load(block).reduce_max()));
                        weights
                            .iter_mut()
                            .zip(&gains[..stride * LANES])
                            .for_each(|(weight, gain)| *weight = decay(gain - best));
                    }
                    let mut total = 0.0;
                    for (block, weights) in weights.as_chunks_mut::<LANES>().0[..stride].iter_mut().enumerate() {
                        let prior =
                            (load(&of_word[block]) + self.smoothing) * (load(&of_document[block]) + self.concentration);
                        let weight = prior * load(&inverses.as_chunks().0[block]) * load(weights);
                        weight.store_array(weights);
                        total += weight.reduce_sum();
                    }
                    let mut left = total * self.random.random::<f32>();
                    let passed = weights[..count - 1].iter().filter(|weight| {
                        left -= *weight;
                        left >= 0.0
                    });
                    *topic = passed.count() as u8;
                }
                let topic = usize::from(*topic);
                of_word.as_flattened_mut()[topic] += change;
                of_document.as_flattened_mut()[topic] += change;
                self.totals[topic] += f64::from(change);
                inverses[topic] = 1.0 / (self.totals[topic] + mass) as f32;
                if supervision.is_some() {
                    add_scaled(&mut gains, -change, costs.blocks[topic * stride..][..stride].as_flattened());
                }
            }
        }
    }
}

fn shares(counts: &[f32]) -> Vec<f32> {
    let total: f32 = counts.iter().sum();
    counts.iter().map(|count| if total > 0.0 { count / total } else { 1.0 / counts.len() as f32 }).collect()
}

/// Of a symmetric Dirichlet prior and its neighbours on a grid, that under which `counts` are likeliest. They fall into
/// groups with these `totals`, each over so many `outcomes`.
fn likeliest(prior: f32, counts: &Table, outcomes: usize, totals: Vec<f64>) -> f32 {
    let mut frequencies = BTreeMap::<u32, f64>::new();
    counts
        .blocks
        .as_flattened()
        .iter()
        .filter(|count| **count > 0.0)
        .for_each(|count| *frequencies.entry(*count as u32).or_default() += 1.0);
    let evidence = |prior: f64| {
        let mass = prior * outcomes as f64;
        frequencies
            .iter()
            .map(|(count, times)| times * (lgamma(f64::from(*count) + prior) - lgamma(prior)))
            .sum::<f64>()
            - totals.iter().map(|total| lgamma(total + mass) - lgamma(mass)).sum::<f64>()
    };
    let grid =
        [0.8, 1.0, 1.25].map(|factor| (prior * factor).clamp(1e-3, 10.0)).map(|prior| (evidence(prior.into()), prior));
    grid.into_iter().max_by(|one, other| one.0.total_cmp(&other.0)).map_or(prior, |best| best.1)
}
