//! What follows a module's clicks.

use std::collections::BTreeMap;
use std::sync::Arc;

use masthead_models::outcomes::{Outcomes, Values};
use masthead_models::personal::Term;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Time;
use crate::catalog::Module;
use crate::installed::SegmentKey;
use crate::keys::OutcomeKey;
use crate::shaping::Measure;
use crate::users::Click;

/// Outcomes under this many names are estimated, besides those that policies use.
pub(super) const MOST_NAMES: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct OutcomeLearner {
    outcomes: Outcomes,
    names: BTreeMap<OutcomeKey, String>,
    /// Those that policies use, with their values as of the last settling.
    pub used: Vec<(Measure, Option<Arc<Values>>)>,
}

impl OutcomeLearner {
    pub(super) fn configure<'a>(&mut self, measures: impl Iterator<Item = &'a Measure>) {
        let before = std::mem::take(&mut self.used);
        for measure in measures {
            if self.used.iter().all(|(other, _)| other != measure) {
                let kept = before.iter().find(|(other, _)| other == measure);
                self.used.push(kept.cloned().unwrap_or((measure.clone(), None)));
            }
        }
    }

    pub(super) fn observe_click(&mut self, click: &Click) {
        self.outcomes.observe_click(click.spot.item.0, &numbers(&click.segments), click.visit.time.second());
    }

    /// Gives false for a name that there is no room for.
    pub(super) fn observe(&mut self, click: &Click, name: &str, value: f64, arrived: Time) -> bool {
        let (key, times) = (OutcomeKey::of(name), (click.visit.time.second(), arrived.second()));
        let used = self.used.iter().map(|(measure, _)| measure).filter(|measure| measure.outcome == name);
        if self.names.len() >= MOST_NAMES && !self.names.contains_key(&key) && used.clone().next().is_none() {
            return false;
        }
        self.names.entry(key).or_insert_with(|| name.into());
        let thresholds = used.filter_map(|measure| Some((measure.key(), f64::from(value >= measure.at_least?))));
        for (key, value) in thresholds.chain([(key, value)]) {
            self.outcomes.observe(key.0, click.spot.item.0, &numbers(&click.segments), times, value);
        }
        true
    }

    pub(super) fn settle(&mut self, intervals: i64, now: i64, module: &Module) {
        let listed = listed(module);
        self.outcomes.settle(intervals, now, &listed);
        self.names.retain(|key, _| self.outcomes.has(key.0));
        for (measure, values) in &mut self.used {
            *values = self.outcomes.values(measure.key().0, now, &listed).map(Arc::new);
        }
    }

    /// For each name, as of `now`.
    pub fn values(&self, now: Time, module: &Module) -> impl Iterator<Item = (&str, Values)> {
        let listed = listed(module);
        (self.names.iter())
            .filter_map(move |(key, name)| Some((name.as_str(), self.outcomes.values(key.0, now.second(), &listed)?)))
    }
}

fn listed(module: &Module) -> BTreeMap<u64, &[Term]> {
    module.listings.iter().map(|(item, listing)| (item.0, &listing.terms[..])).collect()
}

fn numbers(segments: &[SegmentKey]) -> SmallVec<u64, 2> {
    segments.iter().map(|segment| segment.number()).collect()
}
