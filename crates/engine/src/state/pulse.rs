//! The few figures that tell whether a module is working.

use masthead_models::lift::Count;
use serde::Serialize;

use super::State;
use crate::keys::ModuleKey;
use crate::report::Totals;
use crate::{Span, Time};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Pulse {
    pub live_items: usize,
    /// When the newest of those was published.
    pub newest_item: Option<Time>,
    #[serde(flatten)]
    pub totals: Totals,
    pub visits_an_hour: f64,
    /// The visits of the last 24 hours, or since the buckets changed, with their clicks.
    pub last_day: Count,
    /// The start of the first hour with traffic since the buckets changed, as far back as two weeks.
    pub traffic_since: Option<Time>,
}

impl State {
    pub fn pulse(&self, module: ModuleKey) -> Option<Pulse> {
        let (learner, listings) = (self.reducer.module(module)?, self.catalog.module(module)?.listings.values());
        let live = listings.filter(|listing| listing.item.is_live(self.now));
        let (tested, mut last_day) = (learner.test.tested.iter(), Count::default());
        let hours = tested.clone().flat_map(|own| own.hours.range(self.now - Span::days(1)..));
        hours.for_each(|(_, count)| last_day += *count);
        Some(Pulse {
            live_items: live.clone().count(),
            newest_item: live.map(|listing| listing.published()).max(),
            totals: Totals::sum(learner.totals.values()),
            visits_an_hour: learner.panel.slates_an_hour(self.now),
            last_day,
            traffic_since: tested.filter_map(|own| own.hours.keys().next()).min().copied(),
        })
    }
}
