//! The state of a fit, and one sweep of it: for each layer in turn, an E-step and an M-step.

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::conditional::Conditional;
use super::effects::{Effects, Pass};
use super::layer::{Layer, Turn};
use super::likelihood::Likelihood;
use super::{Observation, Settings, Side, Structure};
use crate::link::Link;
use crate::topics::{Sampler, Supervision};
use crate::vector::Table;

/// Variances stay as they start for this many sweeps, until the factors have something to show.
const WARMING_SWEEPS: usize = 8;
/// Words are sorted into topics for this many passes before any response counts.
const READING_PASSES: usize = 60;

pub(super) struct Chain<'a> {
    pub settings: Settings,
    pub link: Link,
    /// A score is `base + unit ×` that of the layers.
    pub base: f64,
    pub unit: f64,
    /// In order of user.
    pub rows: Vec<Observation>,
    pub sides: [Side<'a>; 2],
    pub users: Layer<'a>,
    pub items: Layer<'a>,
    /// A single module keeps a bias of 0 and scales of 1.
    pub modules: Layer<'a>,
    pub biases: Vec<Bias<'a>>,
    pub topics: Option<Sampler>,
    /// The variance of a rating around its score, and its mean over the kept sweeps.
    pub noise: f32,
    pub mean_noise: f32,
    /// Of the last sweep's draws.
    pub misfit: f64,
    pub random: Xoshiro256PlusPlus,
}

/// A further term of the score, with one number an id.
pub(super) struct Bias<'a> {
    pub role: Role,
    pub layer: Layer<'a>,
    /// For each of the chain's rows.
    pub ids: Vec<u32>,
}

pub(super) enum Role {
    /// The regression on the features of observations.
    Patterns,
    /// `keys` has, for each id, a user or item, and a module or the column of a label.
    Local { is_of_users: bool, is_by_module: bool, keys: Vec<(u32, u32)> },
}

impl Chain<'_> {
    pub fn sweep(&mut self, sweep: usize) {
        let sweeps = self.settings.sweeps;
        let (burn_in, is_warming) = (self.settings.burn_in(), sweep < WARMING_SWEEPS.min(sweeps.div_ceil(4)));
        let turn = Turn {
            fits_variances: !is_warming,
            pace: 1.0 / (1.0 + sweep.saturating_sub(burn_in) as f32 / 5.0),
            fits_flexible: [burn_in / 3, 2 * burn_in / 3, burn_in, sweeps - 1].contains(&sweep),
            kept: (sweep + 1).saturating_sub(burn_in),
        };
        self.draw_topics(sweep, turn);
        let likelihood = self.likelihood();
        let pass = Pass {
            partners: [&self.items.effects.draws, &self.modules.effects.draws],
            likelihood,
            is_warming,
            seed: self.random.random(),
        };

        let totals = self.users.draw(pass);
        self.users.fit(&totals, turn, &mut self.random);
        let pass = Pass {
            partners: [&self.users.effects.draws, &self.modules.effects.draws],
            likelihood,
            is_warming,
            seed: self.random.random(),
        };
        let totals = self.items.draw(pass);
        self.items.fit(&totals, turn, &mut self.random);
        if self.modules.effects.ids() > 1 {
            self.draw_modules(is_warming, turn);
        }
        if !self.biases.is_empty() {
            self.draw_biases(is_warming, turn);
        }

        // One rating's worth of prior keeps the noise of a perfect fit above zero.
        let squares = -2.0 * totals.log_likelihood * f64::from(self.noise);
        self.noise = ((squares + 1.0) / (self.rows.len() + 1) as f64) as f32;
        self.misfit = if self.link == Link::Clicks { -totals.log_likelihood } else { squares };
        self.mean_noise += (self.noise - self.mean_noise) / turn.kept.max(1) as f32;
    }

    pub fn likelihood(&self) -> Likelihood {
        if self.link == Link::Clicks {
            Likelihood::Binomial
        } else {
            Likelihood::Gaussian { precision: 1.0 / self.noise }
        }
    }

    fn draw_modules(&mut self, is_warming: bool, turn: Turn) {
        let partners = [&self.users.effects.draws, &self.items.effects.draws];
        let pass = Pass { partners, likelihood: self.likelihood(), is_warming, seed: self.random.random() };
        let totals = self.modules.draw(pass);
        self.modules.fit(&totals, Turn { fits_variances: false, ..turn }, &mut self.random);
        // Modules are too few for a variance a factor, so their scales share one.
        let Effects { draws, variances, .. } = &mut self.modules.effects;
        let scales = || (0..draws.height()).flat_map(|module| &draws.row(module)[1..]);
        let squares: f32 = scales().map(|scale| (scale - 1.0).powi(2)).sum();
        variances[1..].fill((0.25 + squares) / (1 + scales().count()) as f32);
    }

    fn draw_biases(&mut self, is_warming: bool, turn: Turn) {
        let (likelihood, nobody) = (self.likelihood(), Table::zeros(1, 1));
        let tables = [&self.users, &self.items, &self.modules].map(|layer| &layer.effects.draws);
        let products: Vec<f32> = self.rows.par_iter().map(|row| product(tables, row)).collect();
        let mut offsets = self.offsets();
        for bias in &mut self.biases {
            bias.add_to(&mut offsets, -1.0);
            set_offsets(
                &mut bias.layer.effects,
                bias.ids.iter().copied(),
                offsets.iter().zip(&products).map(|(a, b)| a + b),
            );
            let totals =
                bias.layer.draw(Pass { partners: [&nobody; 2], likelihood, is_warming, seed: self.random.random() });
            bias.layer.fit(&totals, turn, &mut self.random);
            bias.add_to(&mut offsets, 1.0);
        }
        self.share_offsets(&offsets);
    }

    /// For each row, the part of its score that users, items and modules do not give.
    pub fn offsets(&self) -> Vec<f32> {
        let mut offsets = vec![if self.link == Link::Clicks { self.base as f32 } else { 0.0 }; self.rows.len()];
        self.biases.iter().for_each(|bias| bias.add_to(&mut offsets, 1.0));
        offsets
    }

    pub fn share_offsets(&mut self, offsets: &[f32]) {
        let (rows, offsets) = (|| self.rows.iter(), || offsets.iter().copied());
        set_offsets(&mut self.users.effects, rows().map(|row| row.user), offsets());
        set_offsets(&mut self.items.effects, rows().map(|row| row.item), offsets());
        if self.modules.effects.ids() > 1 {
            set_offsets(&mut self.modules.effects, rows().map(|row| row.module), offsets());
        }
    }

    /// Draws each word's topic, and makes the items' shares of topics their factors.
    fn draw_topics(&mut self, sweep: usize, turn: Turn) {
        /// Bounds the memory for the items' quadratics.
        const BATCH: usize = 1_024;
        let likelihood = self.likelihood();
        let (Some(topics), Structure::Topics { is_supervised }) = (&mut self.topics, self.settings.structure) else {
            return;
        };
        let (items, rank) = (&mut self.items.effects, self.settings.rank);
        if sweep == 0 {
            topics.read(if is_supervised { READING_PASSES } else { READING_PASSES.max(self.settings.sweeps) });
        } else if is_supervised {
            let partners = [&self.users.effects.draws, &self.modules.effects.draws];
            let pass = Pass { partners, likelihood, is_warming: false, seed: 0 };
            let supervision = |Conditional { quadratic, .. }: &Conditional, _: &_| Supervision {
                gradient: quadratic.gradient.row(0)[1..].to_vec(),
                curvature: (0..rank * rank).map(|at| quadratic.at(1 + at / rank, 1 + at % rank)).collect(),
            };
            for first in (0..items.ids()).step_by(BATCH) {
                let batch = items.conditionals(first..items.ids().min(first + BATCH), pass, &supervision);
                (first..).zip(batch).for_each(|(item, supervision)| topics.draw(item, Some(supervision)));
            }
            topics.end_pass(turn.kept);
        } else {
            return;
        }
        for item in 0..items.ids() {
            let shares = if is_supervised { topics.shares(item) } else { topics.mean_shares(item) };
            items.centres.row_mut(item)[1..].copy_from_slice(&shares);
            items.draws.row_mut(item)[1..].copy_from_slice(&shares);
        }
    }
}

impl Bias<'_> {
    fn add_to(&self, offsets: &mut [f32], factor: f32) {
        let draws = &self.layer.effects.draws.blocks;
        offsets.iter_mut().zip(&self.ids).for_each(|(offset, &id)| *offset += factor * draws[id as usize][0]);
    }
}

/// The part of a row's score that users, items and modules give.
pub(super) fn product([users, items, modules]: [&Table; 3], row: &Observation) -> f32 {
    let (user, item, module) =
        (users.row(row.user as usize), items.row(row.item as usize), modules.row(row.module as usize));
    let factors = user[1..].iter().zip(&item[1..]).zip(&module[1..]);
    user[0] + item[0] + module[0] + factors.map(|((user, item), module)| user * item * module).sum::<f32>()
}

/// Takes an id and an offset for each of the chain's rows, in which order the edges of each id lie.
fn set_offsets(effects: &mut Effects, ids: impl Iterator<Item = u32>, offsets: impl Iterator<Item = f32>) {
    let mut next = effects.starts.clone();
    for (id, offset) in ids.zip(offsets) {
        effects.edges[next[id as usize]].offset = offset;
        next[id as usize] += 1;
    }
}
