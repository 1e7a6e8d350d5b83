//! What a snapshot holds that is too dear to work out in every epoch: shaping plans and relations.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::State;
use crate::cached::Cached;
use crate::keys::ModuleKey;
use crate::learn::Snapshot;
use crate::rank::Basis;
use crate::related::Relations;
use crate::shaping::SOLVED_EVERY;
use crate::{Policy, Ranker, Span, Time};

const RELATED_EVERY: Span = Span::minutes(5);

/// Each module's relations, for the time that starts then. They follow from the users, so they are neither stored nor compared.
#[derive(Clone, Debug, Default)]
pub(super) struct Related(Time, BTreeMap<ModuleKey, Arc<Cached<Relations>>>);

impl PartialEq for Related {
    fn eq(&self, _: &Related) -> bool {
        true
    }
}

impl State {
    /// Solves the programs that are due.
    pub(super) fn add_plans(&mut self, snapshot: &mut Snapshot) {
        let (config, mut ranker, before) = (self.config.clone(), None, std::mem::take(&mut self.plans));
        for (module, own) in self.catalog.modules().filter(|_| !config.shapings.is_empty()) {
            for (bucket, key, shaping) in config.shapings_in(&own.id) {
                let mut plan = self.plans.get(&(module, key)).or(before.get(&(module, key))).cloned();
                let has_values =
                    snapshot.modules.get(&module).is_some_and(|own| own.values.contains_key(&shaping.measure.key()));
                if has_values && plan.as_ref().is_none_or(|plan| plan.tried < self.now.floor(SOLVED_EVERY)) {
                    let basis = || Basis::new(self, Snapshot { plans: before.clone(), ..snapshot.clone() }.into());
                    let ranker = ranker.get_or_insert_with(|| Ranker::new(basis(), self.now, 0));
                    plan = ranker.reshape(module, bucket, self.now).map(Arc::new).or(plan);
                }
                self.plans.extend(plan.map(|plan| ((module, key), plan)));
            }
        }
        snapshot.plans = self.plans.clone();
    }

    /// A module whose policy ranks by them has them fitted now, as no visit may wait for that.
    pub(super) fn add_relations(&mut self, snapshot: &mut Snapshot) {
        if self.related.0 < self.now.floor(RELATED_EVERY) {
            self.related = Related(self.now, BTreeMap::new());
        }
        for (key, module) in self.catalog.modules() {
            let relations = self.related.1.entry(key).or_default();
            if self
                .config
                .buckets
                .iter()
                .any(|bucket| self.config.policy_in(bucket, &module.id).policy == Policy::Related)
            {
                relations.get_or_init(|| Relations::fit(module, &self.users.shared()));
            }
        }
        snapshot.relations = self.related.1.clone();
    }
}
