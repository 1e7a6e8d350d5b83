//! Learning: partitions turn traffic into [`Delta`]s, and one reducer applies each once and publishes [`Snapshot`]s.

mod bucket_test;
mod delta;
mod interpreter;
mod model;
mod module;
mod tracking;
mod warm;

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use masthead_models::popularity::INTERVAL;
use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::installed::{Installation, Models};
use crate::keys::ModuleKey;
use crate::{Config, Time};
pub(crate) use bucket_test::Arm;
use delta::Amendment;
pub use delta::Delta;
pub(crate) use model::{Beliefs, ModelLearner, Subject};
pub(crate) use module::ModuleLearner;
pub use warm::Warming;

/// What has been learnt, frozen for ranking.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub time: Time,
    beliefs: HashMap<ModuleKey, Vec<(Subject, Beliefs)>>,
}

impl Snapshot {
    pub(crate) fn beliefs(&self, module: ModuleKey, subject: Subject) -> Option<&Beliefs> {
        self.beliefs.get(&module)?.iter().find(|(other, _)| *other == subject).map(|(_, beliefs)| beliefs)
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

    pub fn configure(&mut self, module: &str, config: &Config, installed: &Models, now: Time) {
        self.modules.entry(ModuleKey::of(module)).or_default().configure(module, config, installed, now);
    }

    /// `installed` already holds the new model.
    pub fn install(&mut self, installation: &Installation, installed: &Models, now: Time) {
        for (key, module) in &mut self.modules {
            let warmed = installation.warmed.iter().filter(|(other, _)| other == key).map(|(_, model)| model);
            module.install(installation.key, installed, &warmed.collect::<Vec<_>>(), now);
        }
    }

    /// Empties `delta` into the modules, and moves on to `now`.
    pub fn apply(&mut self, delta: &mut Delta, now: Time, catalog: &mut Catalog) {
        let mut showings: Vec<_> = delta.showings.drain().collect();
        showings.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        delta.amendments.sort_unstable();
        let (mut amendments, mut spots) = (delta.amendments.drain(..).peekable(), Vec::new());
        for (occasion, counts) in showings {
            while let Some(earlier) = amendments.next_if(|next| next.occasion.arrived < occasion.arrived) {
                self.amend(&earlier, catalog);
            }
            spots.clear();
            spots.extend(counts);
            spots.sort_unstable();
            self.reach(occasion.arrived, catalog);
            self.modules.get_mut(&occasion.module).into_iter().for_each(|module| module.show(&occasion, &spots));
        }
        amendments.for_each(|amendment| self.amend(&amendment, catalog));
        for ((module, bucket), totals) in delta.totals.drain() {
            if let Some(module) = self.modules.get_mut(&module) {
                *module.totals.entry(bucket).or_default() += totals;
            }
        }
        for (group, count) in delta.groups.drain() {
            let module = self.modules.get_mut(&group.module);
            if let Some(arm) = module.and_then(|module| module.test.arm(group.bucket, group.visited)) {
                arm.add(&group, count);
            }
        }
        self.reach(now.second(), catalog);
    }

    pub fn add_gap(&mut self, times: &Range<Time>) {
        self.modules.values_mut().for_each(|module| module.add_gap(times.start.second()..times.end.second() + 1));
    }

    pub fn snapshot(&self, now: Time, catalog: &Catalog) -> Snapshot {
        let beliefs = catalog.modules().filter_map(|(key, module)| Some((key, self.module(key)?.beliefs(now, module))));
        Snapshot { time: now, beliefs: beliefs.collect() }
    }

    fn amend(&mut self, amendment: &Amendment, catalog: &mut Catalog) {
        self.reach(amendment.occasion.arrived, catalog);
        self.modules.get_mut(&amendment.occasion.module).into_iter().for_each(|module| module.amend(amendment));
    }

    fn reach(&mut self, second: i64, catalog: &mut Catalog) {
        let target = second.div_euclid(INTERVAL);
        let from = *self.interval.get_or_insert(target);
        if target <= from {
            return;
        }
        self.interval = Some(target);
        // Only the first of several empty intervals has anything new to fit, and the last closes all that they would.
        for (interval, passed) in [(from + 1, 1), (target, target - from - 1)].into_iter().filter(|step| step.1 > 0) {
            catalog.sweep(Time::from_second(interval * INTERVAL));
            for (key, module) in catalog.modules() {
                if let Some(learner) = self.modules.get_mut(&key) {
                    learner.settle(passed, interval * INTERVAL, module);
                }
            }
        }
    }
}
