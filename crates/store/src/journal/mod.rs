//! The journal on disk.
//!
//! The control stream and all partitions share one sequence of files. That is a stronger order than the engine asks
//! for, and lets one sync acknowledge everything that is waiting.

mod appender;
mod frame;
mod segment;

use masthead_engine::Time;
use masthead_engine::config::Retention;

use crate::disk::Disk;
use crate::{Error, Position};
pub(crate) use appender::Appender;
pub(crate) use segment::{Segment, segment_starts};

/// The segments as they were at one moment, oldest first. There is at least one.
pub(crate) struct Segments<'a> {
    disk: &'a dyn Disk,
    starts: Vec<Position>,
    durable: Position,
}

impl<'a> Segments<'a> {
    /// `durable` is a position that the journal is known to have reached.
    pub fn list(disk: &'a dyn Disk, durable: Position) -> Result<Segments<'a>, Error> {
        let starts = segment_starts(disk)?;
        if starts.is_empty() {
            return Err(Error::NoJournal(disk.path("")));
        }
        Ok(Segments { disk, starts, durable })
    }

    pub fn starts(&self) -> &[Position] {
        &self.starts
    }

    pub fn open(&self, index: usize) -> Result<Segment<'a>, Error> {
        Segment::open(self.disk, self.starts[index], self.starts.get(index + 1).copied(), self.durable)
    }

    /// The segments that hold `position` and what follows it, each opened in its turn.
    pub fn from(&self, position: Position) -> impl Iterator<Item = Result<Segment<'a>, Error>> {
        (self.index_of(position)..self.starts.len()).map(|index| self.open(index))
    }

    /// The segment that holds `position`, or the first if retention has taken that one.
    pub fn index_of(&self, position: Position) -> usize {
        self.starts.partition_point(|&start| start <= position).saturating_sub(1)
    }

    /// Removes the oldest segments that `retention` does not cover, sparing all from `needed` on.
    pub fn trim(&self, retention: Retention, needed: Position, now: Time) -> Result<(), Error> {
        let spare = self.index_of(needed);
        // The journal grows by up to a segment between calls, so room is left for one.
        let room = retention.bytes - retention.bytes / appender::SEGMENTS_A_RETENTION;
        let mut expired = self.starts.partition_point(|&start| self.durable.saturating_sub(start) > room);
        for index in expired.max(1)..=spare {
            match self.open(index).and_then(|segment| segment.created()) {
                Ok(created) if created < now - retention.age => expired = index,
                Ok(Time::MAX) | Err(Error::Damaged(_)) => {}
                Ok(_) => break,
                Err(error) => return Err(error),
            }
        }
        for &start in &self.starts[..expired.min(spare)] {
            // One at a time, so that a power cut cannot leave a hole among those that remain.
            let name = segment::name(start);
            self.disk.remove(&name).and_then(|()| self.disk.sync_names()).map_err(self.disk.at(&name))?;
        }
        Ok(())
    }
}
