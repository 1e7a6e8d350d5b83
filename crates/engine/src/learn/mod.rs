//! Learning: partitions turn traffic into [`Delta`]s, and one reducer applies each once and publishes [`Snapshot`]s.

mod bucket_test;
mod delta;
mod module;
mod tracking;

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use masthead_models::popularity::{Estimates, INTERVAL};
use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::keys::ModuleKey;
use crate::{Config, Time};
pub(crate) use bucket_test::Arm;
pub use delta::{Delta, Occasion};
pub(crate) use module::{ModuleLearner, Subject};

/// What has been learnt, frozen for ranking.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub time: Time,
    estimates: HashMap<ModuleKey, Vec<(Subject, Estimates)>>,
}

impl Snapshot {
    pub(crate) fn estimates(&self, module: ModuleKey, subject: Subject) -> Option<&Estimates> {
        self.estimates.get(&module)?.iter().find(|(other, _)| *other == subject).map(|(_, estimates)| estimates)
    }
}

/// Applies counts in the order of their arrival, and settles on a fixed grid of time. So what it learns does not
/// depend on how the traffic was cut into deltas.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reducer {
    /// The latest interval that has begun.
    interval: Option<i64>,
    modules: BTreeMap<ModuleKey, ModuleLearner>,
}

impl Reducer {
    pub fn module(&self, module: ModuleKey) -> Option<&ModuleLearner> {
        self.modules.get(&module)
    }

    pub fn configure(&mut self, module: &str, config: &Config, now: Time) {
        self.modules.entry(ModuleKey::of(module)).or_default().configure(module, config, now);
    }

    /// Empties `delta` into the modules, and moves on to `now`.
    pub fn apply(&mut self, delta: &mut Delta, now: Time, catalog: &mut Catalog) {
        let mut cells: Vec<_> = delta.counts.drain().collect();
        cells.sort_unstable_by_key(|(cell, _)| *cell);
        for (cell, count) in cells {
            self.reach(cell.arrived, catalog);
            if let Some(module) = self.modules.get_mut(&cell.module) {
                module.observe(&cell, count);
            }
        }
        for ((module, bucket), totals) in delta.totals.drain() {
            if let Some(module) = self.modules.get_mut(&module) {
                *module.totals.entry(bucket).or_default() += totals;
            }
        }
        for ((module, bucket, visited, group), count) in delta.groups.drain() {
            if let Some(arm) = self.modules.get_mut(&module).and_then(|module| module.test.arm(bucket, visited)) {
                arm.add(visited, group, count);
            }
        }
        self.reach(now.second(), catalog);
    }

    pub fn add_gap(&mut self, times: &Range<Time>) {
        self.modules.values_mut().for_each(|module| module.add_gap(times.start.second()..times.end.second() + 1));
    }

    pub fn snapshot(&self, now: Time, catalog: &Catalog) -> Snapshot {
        let estimates =
            catalog.modules().filter_map(|(key, module)| Some((key, self.module(key)?.estimates(now, module))));
        Snapshot { time: now, estimates: estimates.collect() }
    }

    fn reach(&mut self, second: i64, catalog: &mut Catalog) {
        let target = second.div_euclid(INTERVAL);
        let from = *self.interval.get_or_insert(target);
        if target <= from {
            return;
        }
        self.interval = Some(target);
        // Only the first of several empty intervals has anything new to fit, and the last closes all that they would.
        for interval in std::iter::once(from + 1).chain((from + 1 < target).then_some(target)) {
            catalog.sweep(Time::from_second(interval * INTERVAL));
            for (key, module) in catalog.modules() {
                if let Some(learner) = self.modules.get_mut(&key) {
                    learner.settle(interval * INTERVAL, module);
                }
            }
        }
    }
}
