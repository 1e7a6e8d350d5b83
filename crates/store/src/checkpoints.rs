//! Checkpoints: the state as of a position in the journal, so that a restart reads only the tail.

use std::sync::Arc;

use masthead_engine::config::Retention;
use masthead_engine::forgetting::Tombstones;
use masthead_engine::{Span, State, Time};

use crate::disk::{Disk, numbered_name};
use crate::envelope::Format;
use crate::journal::Segments;
use crate::{Erasure, Error, Position, Progress};

const KIND: &str = "checkpoint";
const FORMAT: Format = Format { magic: *b"MASTCKPT", version: 1 };

pub(crate) fn positions(disk: &dyn Disk) -> Result<Vec<Position>, Error> {
    disk.numbered(KIND)
}

pub(crate) fn name(position: Position) -> String {
    numbered_name(KIND, position)
}

pub(crate) fn read(disk: &dyn Disk, position: Position) -> Result<State, Error> {
    FORMAT.unwrap(&disk.read(&name(position))?, disk.path(&name(position)))
}

/// Where reading starts: the newest checkpoint that is whole or, if there is none, the beginning.
pub(crate) struct Start<'a> {
    pub state: State,
    pub position: Position,
    pub segments: Segments<'a>,
}

impl<'a> Start<'a> {
    /// `durable` is a position that the journal is known, from elsewhere, to have reached.
    pub fn find(disk: &'a dyn Disk, durable: Position) -> Result<Start<'a>, Error> {
        let positions = positions(disk)?;
        let mut found = None;
        for &position in positions.iter().rev() {
            match read(disk, position) {
                Ok(state) => found = Some((state, position)),
                Err(Error::Damaged(damage)) => {
                    tracing::warn!("{damage}; reading the journal from further back instead")
                }
                Err(error) => return Err(error),
            }
            if found.is_some() {
                break;
            }
        }
        let (state, position) = found.unwrap_or_default();
        let segments = Segments::list(disk, positions.last().map_or(durable, |&newest| newest.max(durable)))?;
        if position < segments.starts()[0] {
            return Err(Error::Lost {
                path: disk.path(""),
                what: "no whole checkpoint covers the part of the journal that is gone",
            });
        }
        Ok(Start { state, position, segments })
    }
}

/// Keeps the two newest checkpoints and the journal behind them, and lets retention have the rest.
#[derive(Debug)]
pub struct Keeper {
    disk: Arc<dyn Disk>,
    /// The older and the newer.
    kept: [Position; 2],
}

impl Keeper {
    pub(crate) fn new(disk: Arc<dyn Disk>, newest: Position) -> Result<Keeper, Error> {
        let older = positions(&*disk)?.into_iter().rfind(|&position| position < newest).unwrap_or(0);
        Ok(Keeper { disk, kept: [older, newest] })
    }

    /// The position of the newest checkpoint.
    pub fn position(&self) -> Position {
        self.kept[1]
    }

    /// A checkpoint's bytes, made apart from [`Keeper::save`] so that the state need not be held while the disk works.
    pub fn encode(state: &mut State) -> Vec<u8> {
        state.advance(state.now());
        FORMAT.wrap(state)
    }

    /// `position` is the end of the last batch that the state has taken in.
    pub fn save(&mut self, checkpoint: &[u8], position: Position) -> Result<(), Error> {
        self.disk.write(&name(position), checkpoint)?;
        if position > self.kept[1] {
            self.kept = [self.kept[1], position];
        }
        for stale in positions(&*self.disk)?.into_iter().filter(|position| !self.kept.contains(position)) {
            self.disk.remove(&name(stale)).map_err(self.disk.at(&name(stale)))?;
        }
        Ok(())
    }

    /// Removes the segments that neither `retention` nor a restart needs.
    pub fn trim(&self, retention: Retention, progress: Progress, now: Time) -> Result<(), Error> {
        Segments::list(&*self.disk, progress.journal)?.trim(retention, self.needed(progress), now)
    }

    /// The pass that is due for these tombstones, if any is.
    pub fn erasure(
        &self,
        tombstones: &Tombstones,
        event_window: Span,
        progress: Progress,
    ) -> Result<Option<Erasure>, Error> {
        Erasure::due(self.disk.clone(), self.needed(progress), tombstones, event_window)
    }

    /// A restart reads nothing before this.
    fn needed(&self, progress: Progress) -> Position {
        self.kept[0].min(progress.ledger)
    }
}
