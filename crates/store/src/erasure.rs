//! Rewrites the journal without the users who have been forgotten.

use std::sync::Arc;

use masthead_engine::forgetting::Tombstones;
use masthead_engine::{Span, Time};

use crate::disk::Disk;
use crate::journal::Segments;
use crate::{Error, Position};

/// A pass over the segments that no restart needs. Retention must not be applied while it runs.
#[derive(Debug)]
pub struct Erasure {
    disk: Arc<dyn Disk>,
    needed: Position,
    tombstones: Tombstones,
    /// Nothing will be left of those who were forgotten before this.
    complete_before: Time,
}

impl Erasure {
    /// None unless it would be the end of some user's records. Those come for up to `event_window` after they are forgotten.
    pub(crate) fn due(
        disk: Arc<dyn Disk>,
        needed: Position,
        tombstones: &Tombstones,
        event_window: Span,
    ) -> Result<Option<Erasure>, Error> {
        let Some(oldest) = tombstones.oldest() else { return Ok(None) };
        let segments = Segments::list(&*disk, needed)?;
        let spared_from = segments.open(segments.index_of(needed))?.created()?;
        let complete_before = spared_from - event_window;
        // A repair may have lost the segment's time.
        let is_due = oldest < complete_before && spared_from < Time::MAX;
        Ok(is_due.then(|| Erasure { disk: disk.clone(), needed, tombstones: tombstones.clone(), complete_before }))
    }

    /// Gives the time for a [`Control::Erased`](masthead_engine::record::Control::Erased). It can be run again after a crash.
    pub fn run(self) -> Result<Time, Error> {
        let segments = Segments::list(&*self.disk, self.needed)?;
        for index in 0..segments.index_of(self.needed) {
            segments.open(index)?.rewrite(|records| self.tombstones.erase(records))?;
        }
        Ok(self.complete_before)
    }
}
