//! What training learnt of the users, or of the items: each known id's posterior, and the prior of a newcomer.

use serde::{Deserialize, Serialize};

use super::flexible::Regressor;
use crate::gaussian::{Gaussian, dot};
use crate::sparse::Entry;
use crate::vector::add_scaled;

/// What is known of a user or an item, in the numbers of the problem that was fitted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Description<'a> {
    /// Its row, or for a guest its place after the named rows.
    pub known: Option<u32>,
    pub is_anonymous: bool,
    pub features: &'a [Entry],
    pub words: &'a [Entry],
    pub module: Option<u32>,
}

/// Tables are by rows, each of `width` numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Population {
    pub width: usize,
    pub intercept: Vec<f32>,
    /// The intercept of anonymous crowds, if there were any.
    pub crowd: Option<Vec<f32>>,
    pub features: Vec<f32>,
    pub words: Vec<f32>,
    pub flexible: Vec<Regressor>,
    /// Of a newcomer around the regression. Empty if ids have no factors of their own.
    pub covariance: Vec<f32>,
    pub means: Vec<f32>,
    pub roots: Roots,
    /// Seconds from each known id's last observation to the last of all.
    pub idle: Vec<f32>,
    /// For ids met only in the graph, how their neighbours move them from the regression.
    pub guests: Vec<f32>,
    /// Both in order of id.
    pub by_module: Vec<Local>,
    pub by_label: Vec<Local>,
    /// Of an id's bias in a module where it has not been seen.
    pub module_variance: f32,
    /// The seconds in which a belief's covariance goes 63% of the way back to a newcomer's.
    pub memory: f32,
}

/// An id's bias in one module or under one label.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Local {
    pub id: u32,
    pub context: u32,
    pub mean: f32,
    pub variance: f32,
}

impl Population {
    /// The regression's mean.
    pub fn expected(&self, Description { is_anonymous, features, words, .. }: Description<'_>) -> Vec<f32> {
        let mut mean =
            self.linear(self.crowd.as_ref().filter(|_| is_anonymous).unwrap_or(&self.intercept), features, words);
        mean.iter_mut().zip(&self.flexible).for_each(|(mean, regressor)| *mean += regressor.predict(features) as f32);
        mean
    }

    pub fn linear(&self, intercept: &[f32], features: &[Entry], words: &[Entry]) -> Vec<f32> {
        let mut mean = intercept.to_vec();
        for (row, coefficients) in
            [(features, &self.features), (words, &self.words)].into_iter().filter(|(_, table)| !table.is_empty())
        {
            row.iter().for_each(|&(column, value)| {
                add_scaled(&mut mean, value, &coefficients[column as usize * self.width..])
            });
        }
        mean
    }

    /// The posterior as of the end of training, or else the prior.
    pub fn belief(&self, who: Description<'_>) -> Gaussian {
        let mut belief = match who.known.map(|id| id as usize) {
            Some(id) if id < self.idle.len() => {
                let mean = self.means[id * self.width..][..self.width].to_vec();
                let mut belief = Gaussian { mean, covariance: self.roots.covariance(id, self.width) };
                self.age(&mut belief, self.idle[id].into(), &[]);
                belief
            }
            _ if who.is_anonymous && self.crowd.is_some() => return Gaussian::frozen(self.expected(who)),
            guest => {
                let mut mean = self.expected(who);
                let lead = guest.and_then(|id| self.guests.get((id - self.idle.len()) * self.width..));
                add_scaled(&mut mean, 1.0, lead.unwrap_or_default());
                Gaussian { mean, covariance: self.covariance.clone() }
            }
        };
        let local = of_id(&self.by_module, who.known).iter().find(|local| Some(local.context) == who.module);
        belief.mean[0] += local.map_or(0.0, |local| local.mean);
        if let Some(variance) = belief.covariance.first_mut() {
            *variance += local.map_or(self.module_variance, |local| local.variance);
        }
        belief
    }

    /// The biases of an id under labels, as a sparse row.
    pub fn labels(&self, known: Option<u32>) -> Vec<Entry> {
        of_id(&self.by_label, known).iter().map(|local| (local.context, local.mean)).collect()
    }

    /// Moves the covariance toward a newcomer's, whose coordinates are multiplied by `scales` if there are any.
    pub fn age(&self, belief: &mut Gaussian, seconds: f64, scales: &[f32]) {
        let (forgotten, pitch) = (-(-seconds / f64::from(self.memory)).exp_m1() as f32, belief.mean.len());
        let scale = |at: usize| if at == 0 { 1.0 } else { scales.get(at).copied().unwrap_or(1.0) };
        for (down, (row, widest)) in
            belief.covariance.chunks_exact_mut(pitch).zip(self.covariance.chunks_exact(self.width)).enumerate()
        {
            for (across, (cell, widest)) in row.iter_mut().zip(widest).enumerate() {
                *cell += forgotten * (scale(down) * scale(across) * widest - *cell);
            }
        }
    }
}

fn of_id(locals: &[Local], id: Option<u32>) -> &[Local] {
    let Some(id) = id else { return &[] };
    &locals[locals.partition_point(|local| local.id < id)..locals.partition_point(|local| local.id <= id)]
}

/// Covariances, as upper triangular square roots with a byte an entry. Rounding a root leaves its square valid.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Roots {
    /// What 1 stands for in each row.
    units: Vec<f32>,
    entries: Vec<i8>,
}

impl Roots {
    /// `root` is square.
    pub fn push(&mut self, root: &[f32], width: usize) {
        for (at, row) in root.chunks_exact(width).enumerate() {
            let (unit, entries) = quantised(&row[at..]);
            self.units.push(unit);
            self.entries.extend(entries);
        }
    }

    pub fn append(&mut self, other: Roots) {
        self.units.extend(other.units);
        self.entries.extend(other.entries);
    }

    pub fn covariance(&self, id: usize, width: usize) -> Vec<f32> {
        let mut entries = self.entries[id * width * (width + 1) / 2..].iter();
        let mut root = vec![0.0; width * width];
        for (at, (row, unit)) in root.chunks_exact_mut(width).zip(&self.units[id * width..]).enumerate() {
            row[at..].iter_mut().zip(&mut entries).for_each(|(cell, entry)| *cell = unit * f32::from(*entry));
        }
        square(&root, width)
    }
}

/// RR'
pub(super) fn square(root: &[f32], width: usize) -> Vec<f32> {
    let mut square = Vec::with_capacity(width * width);
    root.chunks_exact(width).for_each(|one| square.extend(root.chunks_exact(width).map(|other| dot(one, other))));
    square
}

/// A unit, and the values in whole units.
pub(super) fn quantised(values: &[f32]) -> (f32, impl Iterator<Item = i8>) {
    let unit = values.iter().fold(0.0, |most: f32, value| most.max(value.abs())) / 127.0;
    (unit, values.iter().map(move |value| (value / unit).round() as i8))
}
