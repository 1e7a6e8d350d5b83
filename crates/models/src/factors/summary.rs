//! Turns the kept sweeps of a chain into a model.

use rayon::prelude::*;

use super::beliefs::Factors;
use super::chain::{Chain, Role, product};
use super::effects::Pass;
use super::habits::{Mood, audiences, item_life};
use super::layer::Layer;
use super::population::{Description, Local, Population, square};
use super::setup::{FEATURES, INTERCEPTS, RATERS, WORDS};
use super::{Observation, Side, Structure};
use crate::link::Link;
use crate::vector::{Table, add_scaled};

const DAY: f64 = 86_400.0;
/// Tastes change over years.
const USER_MEMORY: f64 = 500.0 * DAY;
/// An item's appeal changes over this many of the median item's lives.
const ITEM_MEMORY_IN_LIVES: f64 = 20.0;

impl Chain<'_> {
    pub fn summary(mut self) -> Factors {
        let layers = [&mut self.users, &mut self.items, &mut self.modules];
        let is_single = layers[2].effects.ids() == 1;
        for layer in layers
            .into_iter()
            .take(if is_single { 2 } else { 3 })
            .chain(self.biases.iter_mut().map(|bias| &mut bias.layer))
        {
            layer.effects.draws.clone_from(&layer.means);
            layer.effects.variances.clone_from(&layer.mean_variances);
            // What an item's raters explain of it was itself learnt from its ratings, and is no more certain.
            let raters = layer.regressions.get(RATERS).map(|raters| raters.variances.as_slice());
            add_scaled(&mut layer.effects.variances, 1.0, raters.unwrap_or_default());
        }
        self.noise = self.mean_noise;
        let offsets = self.offsets();
        if !self.biases.is_empty() {
            self.share_offsets(&offsets);
        }

        let ((mut users, surplus), (mut items, _)) = (self.population(true), self.population(false));
        users.memory = USER_MEMORY as f32;
        items.memory = (ITEM_MEMORY_IN_LIVES * item_life(&self.rows, self.items.effects.ids()).max(DAY / 24.0)) as f32;
        let tables = [&self.users, &self.items, &self.modules].map(|layer| &layer.effects.draws);
        let (mut mood, mut audience, mut link) = (None, Vec::new(), self.link);
        if let Link::Ratings { noise, .. } = &mut link {
            if self.settings.structure != Structure::FeatureOnly {
                let error = |(row, offset): (&Observation, &f32)| row.response - offset - product(tables, row);
                let errors: Vec<_> = self.rows.par_iter().zip(&offsets).map(error).collect();
                mood =
                    Mood::of(&self.rows, &errors, self.sides[0].named).filter(|mood| mood.variance < self.noise / 2.0);
                let biases =
                    |row: &Observation| tables[1].row(row.item as usize)[0] + tables[2].row(row.module as usize)[0];
                let named = self.rows.par_iter().filter(|row| (row.user as usize) < self.sides[0].named);
                let surpluses =
                    named.map(|row| (row.item, product([&surplus, tables[1], tables[2]], row) - biases(row)));
                audience = audiences(tables[1].height(), surpluses.collect::<Vec<_>>().into_iter());
            }
            *noise = f64::from(self.noise - mood.map_or(0.0, |mood| mood.variance)) * self.unit * self.unit;
        }

        let (mut modules, count) = (tables[2].packed(tables[2].height()), tables[2].height());
        let mut typical = vec![0.0; tables[2].width];
        (0..count).for_each(|module| add_scaled(&mut typical, 1.0 / count as f32, tables[2].row(module)));
        modules.extend(typical);
        let patterns = self.biases.iter().find(|bias| matches!(bias.role, Role::Patterns));
        let observation =
            patterns.map(|bias| &bias.layer.regressions[0].means).map(|means| means.packed(means.height()));
        let mut squares = vec![0.0; items.width];
        for item in 0..tables[1].height() {
            squares
                .iter_mut()
                .zip(tables[1].row(item))
                .for_each(|(sum, factor)| *sum += factor * factor / tables[1].height() as f32);
        }
        squares[0] = 1.0;
        Factors {
            link,
            base: self.base,
            unit: self.unit,
            users,
            items,
            modules,
            observation: observation.unwrap_or_default(),
            typical_squares: squares,
            audience,
            mood,
            topics: self.topics.map(|sampler| sampler.topics()),
        }
    }

    /// Also returns how each named id departs from what a newcomer with its features would be taken for.
    fn population(&self, is_of_users: bool) -> (Population, Table) {
        /// Bounds the memory for roots in full precision.
        const BATCH: usize = 4_096;
        let (layer, other) = if is_of_users { (&self.users, &self.items) } else { (&self.items, &self.users) };
        let (side, effects) = (self.sides[usize::from(!is_of_users)], &layer.effects);
        let (width, mut population) = (effects.draws.width, regressions(layer, side));
        let mut departures = Table::zeros(effects.ids(), width);
        if self.settings.structure == Structure::FeatureOnly {
            return (population, departures);
        }

        // What the regressions on raters add, on average, a newcomer is taken to have too.
        let free = effects.variances.iter().take_while(|variance| **variance > 0.0).count();
        let (named, share, mut shift) = (side.named, 1.0 / (side.named + 1) as f32, vec![0.0; width]);
        let mut expected = Table::zeros(effects.ids(), width);
        for id in 0..named {
            let Description { features, words, .. } = describe(side, id);
            expected.row_mut(id).copy_from_slice(&population.linear(&population.intercept, features, words));
            layer.flexible.iter().for_each(|flexible| add_scaled(expected.row_mut(id), 1.0, flexible.held_out.row(id)));
            departures.row_mut(id)[..free].copy_from_slice(&layer.means.row(id)[..free]);
            add_scaled(&mut departures.row_mut(id)[..free], -1.0, expected.row(id));
            add_scaled(&mut shift, share, departures.row(id));
        }
        add_scaled(&mut population.intercept, 1.0, &shift);
        let mut covariance = vec![0.0; width * width];
        for id in 0..named {
            add_scaled(departures.row_mut(id), -1.0, &shift);
            add_scaled(expected.row_mut(id), 1.0, &shift);
            let departure = departures.row(id);
            covariance
                .chunks_exact_mut(width)
                .zip(departure)
                .for_each(|(row, own)| add_scaled(row, share * own, departure));
        }
        let partners = [&other.effects.draws, &self.modules.effects.draws];
        let pass = Pass { partners, likelihood: self.likelihood(), is_warming: false, seed: 0 };
        for first in (0..named).step_by(BATCH) {
            let roots = effects.conditionals(first..named.min(first + BATCH), pass, &|conditional, deviations| {
                let root = conditional.root(deviations);
                (square(&root, width), root)
            });
            for (own, root) in roots {
                add_scaled(&mut covariance, share, &own);
                population.roots.push(&root, width);
            }
        }
        // The regressions have seen these ids, and fit them better than they will a newcomer.
        for (cell, variance) in covariance.iter_mut().step_by(width + 1).zip(&effects.variances) {
            *cell = cell.max(if layer.field.is_some() { 0.0 } else { *variance });
        }
        population.covariance = covariance;
        population.means = layer.means.packed(named);
        population.idle = vec![f32::MAX; named];
        for row in &self.rows {
            if let Some(idle) = population.idle.get_mut(if is_of_users { row.user } else { row.item } as usize) {
                *idle = idle.min(row.age as f32);
            }
        }
        if let Some(field) = &layer.field {
            let leads = field.guests().flat_map(|guest| field.departure_around(guest, &layer.means, &expected));
            let scales = (0..width).map(|at| if at < free { field.correlation } else { 0.0 }).cycle();
            population.guests = leads.zip(scales).map(|(lead, scale)| lead * scale).collect();
        }
        self.add_locals(&mut population, is_of_users);
        (population, departures)
    }

    fn add_locals(&self, population: &mut Population, of_users: bool) {
        for bias in &self.biases {
            let Role::Local { is_of_users, is_by_module, keys } = &bias.role else { continue };
            if *is_of_users != of_users {
                continue;
            }
            let (effects, variance) = (&bias.layer.effects, bias.layer.effects.variances[0]);
            let locals = keys.iter().enumerate().skip(1).map(|(at, &(id, context))| Local {
                id,
                context,
                mean: effects.draws.row(at)[0],
                variance: variance * effects.slack(at).sum::<f32>(),
            });
            if *is_by_module {
                population.module_variance = variance;
                population.by_module.extend(locals);
            } else {
                population.by_label.extend(locals);
            }
        }
        for locals in [&mut population.by_module, &mut population.by_label] {
            locals.sort_unstable_by_key(|local| (local.id, local.context));
        }
    }
}

fn regressions(layer: &Layer<'_>, side: Side<'_>) -> Population {
    let table = |group: usize| layer.regressions[group].means.packed(layer.regressions[group].means.height());
    let (width, intercepts) = (layer.means.width, table(INTERCEPTS));
    let (intercept, crowd) = intercepts.split_at(width);
    let crowd: Vec<_> = intercept.iter().zip(crowd).map(|(all, more)| all + more).collect();
    Population {
        width,
        // With nobody named, only the sum of the two is known.
        intercept: if side.named == 0 { crowd.clone() } else { intercept.to_vec() },
        crowd: (side.named < side.features.height()).then_some(crowd),
        features: table(FEATURES),
        words: table(WORDS),
        flexible: layer.flexible.as_ref().map(|flexible| flexible.regressors.clone()).unwrap_or_default(),
        ..Population::default()
    }
}

fn describe(side: Side<'_>, id: usize) -> Description<'_> {
    Description {
        features: side.features.row(id),
        words: side.words.map_or(&[], |words| words.row(id)),
        ..Description::default()
    }
}
