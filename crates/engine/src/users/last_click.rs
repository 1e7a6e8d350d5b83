//! A user's latest click, to which an outcome that comes without a visit is credited.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::generations::Kept;
use crate::Span;
use crate::installed::SegmentKey;
use crate::keys::{BucketKey, ModuleKey, OutcomeKey};
use crate::record::{Action, Credit, Event, Spot, VisitId};

/// A credit is known for a duplicate among the user's latest so many.
const CREDITS_KEPT: usize = 64;

/// What an outcome follows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Click {
    pub visit: VisitId,
    pub bucket: BucketKey,
    pub module: ModuleKey,
    pub spot: Spot,
    pub segments: SmallVec<SegmentKey, 1>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastClick {
    click: Click,
    /// Oldest first, with whether each had an id.
    credited: Vec<(OutcomeKey, bool)>,
}

impl Click {
    /// That which an event is, or is an outcome of.
    pub fn of(event: &Event) -> Option<Click> {
        let (Action::Click { module, spot } | Action::Outcome { module, spot, .. }) = event.action else { return None };
        Some(Click {
            visit: event.visit,
            bucket: event.bucket,
            module,
            spot,
            segments: event.profile.segments().into(),
        })
    }
}

impl LastClick {
    pub fn new(click: Click) -> LastClick {
        LastClick { click, credited: Vec::new() }
    }

    pub fn follow_with(&mut self, click: Click) {
        self.click = click;
        self.credited.retain(|(_, has_id)| *has_id);
    }

    /// The click that earns it, or none if it is a duplicate. Without an id, a name counts once for each click.
    pub fn credit(&mut self, credit: &Credit) -> Option<&Click> {
        let identity = (
            OutcomeKey(OutcomeKey::of(&credit.name).0 ^ credit.id.map_or(0, |id| id.0.rotate_left(1))),
            credit.id.is_some(),
        );
        if self.credited.contains(&identity) {
            return None;
        }
        self.credited.drain(..(self.credited.len() + 1).saturating_sub(CREDITS_KEPT));
        self.credited.push(identity);
        Some(&self.click)
    }
}

impl Kept for LastClick {
    const GENERATION: Span = Span::days(30);

    fn heap(&self) -> usize {
        size_of_val(&*self.credited)
            + if self.click.segments.spilled() { size_of_val(&*self.click.segments) } else { 0 }
    }
}
