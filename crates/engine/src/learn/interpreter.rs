//! Turns showings and clicks into observations, under any interpretation.

use masthead_models::Tally;
use masthead_models::exposure::{Examination, HistoryWeights, SlotWeights};
use serde::{Deserialize, Serialize};

use crate::interpretation::{Conduct, Engagement, Interpretation, Position};
use crate::limits;

/// A showing, apart from its item. The slot counts from 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct Showing {
    pub slot: u8,
    pub conduct: Conduct,
    pub past_clicks: Option<u8>,
}

/// How a module is read. All its policies share this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Interpreter {
    slot_weights: SlotWeights,
    deepest_slot: u8,
    examination: Examination,
    history: HistoryWeights,
}

impl Default for Interpreter {
    fn default() -> Interpreter {
        Interpreter {
            slot_weights: SlotWeights::new(limits::SLOTS),
            deepest_slot: 0,
            examination: Examination::default(),
            history: HistoryWeights::default(),
        }
    }
}

impl Showing {
    fn index(self) -> usize {
        usize::from(self.slot) - 1
    }

    fn deepest_click(self) -> Option<usize> {
        self.conduct.deepest_click().map(|slot| usize::from(slot) - 1)
    }
}

impl Interpreter {
    /// From the top slot down to the lowest that has been shown.
    pub fn slot_weights(&self) -> &[f64] {
        &self.slot_weights.weights()[..self.deepest_slot.into()]
    }

    pub fn slot_weight(&self, slot: u8) -> f64 {
        self.slot_weights.weights()[usize::from(slot) - 1]
    }

    /// `random` is whether it was served uniformly at random.
    pub(super) fn observe_showing(&mut self, showing: Showing, random: bool) {
        let weight = self.slot_weight(showing.slot);
        self.deepest_slot = self.deepest_slot.max(showing.slot);
        self.examination.observe_showings(showing.index(), showing.deepest_click(), weight, 1.0);
        self.history.observe(showing.past_clicks, Tally { clicks: 0.0, exposure: weight });
        if random {
            self.slot_weights.observe(showing.index(), 1.0, 0.0);
        }
    }

    pub(super) fn observe_change(&mut self, before: Showing, after: Showing) {
        self.examination.observe_showings(before.index(), before.deepest_click(), 0.0, -1.0);
        self.examination.observe_showings(after.index(), after.deepest_click(), 0.0, 1.0);
    }

    pub(super) fn observe_click(&mut self, showing: Showing, random: bool) {
        self.examination.observe_click();
        self.history.observe(showing.past_clicks, Tally { clicks: 1.0, exposure: 0.0 });
        if random {
            self.slot_weights.observe(showing.index(), 0.0, 1.0);
        }
    }

    pub(super) fn fit(&mut self) {
        self.slot_weights.fit();
        self.examination.fit(&self.slot_weights.weights()[..self.deepest_slot.into()]);
        self.history.fit();
    }

    pub(super) fn exposure(&self, how: Interpretation, showing: Showing) -> f64 {
        let by_position = match how.position {
            Position::Equal | Position::ClickWeights => 1.0,
            Position::DiscountedViews => self.slot_weight(showing.slot),
            Position::DroppedViews { first } | Position::DroppedSlots { first } => f64::from(showing.slot < first),
            Position::ClickContext => (self.examination.exposure(showing.index(), showing.deepest_click()))
                .unwrap_or_else(|| self.slot_weight(showing.slot)),
            Position::Choice => 0.0,
        };
        by_position * self.engaged(how.engagement, showing)
    }

    /// What a click adds to what its showing did.
    pub(super) fn click(&self, how: Interpretation, showing: Showing) -> Tally {
        let (clicks, exposure) = match how.position {
            Position::ClickWeights => (self.slot_weight(showing.slot).recip(), 0.0),
            Position::DroppedViews { first } if showing.slot >= first => (1.0, self.engaged(how.engagement, showing)),
            Position::DroppedSlots { first } if showing.slot >= first => (0.0, 0.0),
            _ => (1.0, 0.0),
        };
        Tally { clicks, exposure }
    }

    fn engaged(&self, engagement: Engagement, Showing { conduct, past_clicks, .. }: Showing) -> f64 {
        match (engagement, conduct) {
            (Engagement::SoftHistory, _) => self.history.weight(past_clicks),
            (Engagement::All, _) | (_, Conduct::Click { .. }) => 1.0,
            (_, Conduct::ClickOther) | (Engagement::ClicksOnly, _) => 0.0,
            (Engagement::WithoutClickOther, Conduct::NonClick) => 1.0,
            (Engagement::History { least_clicks }, Conduct::NonClick) => f64::from(past_clicks >= Some(least_clicks)),
        }
    }
}
