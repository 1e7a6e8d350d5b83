//! Adds frames to the end of the journal.

use std::sync::Arc;

use masthead_engine::config::Retention;
use masthead_engine::{Record, Span, Time};

use super::frame::{self, Encoder};
use super::segment::{self, Segment};
use crate::disk::{Access, Disk, File};
use crate::{Error, Position};

/// A checkpoint follows a new segment, so this also bounds what a restart has to read.
const SEGMENT_BYTES: u64 = 32 << 20;
/// Retention removes whole segments, so its limits are split into at least this many.
pub(super) const SEGMENTS_A_RETENTION: u64 = 8;

pub(crate) struct Appender {
    disk: Arc<dyn Disk>,
    file: Box<dyn File>,
    start: Position,
    created: Time,
    /// Only a seal lies between these two lengths.
    synced: u64,
    written: u64,
    /// A write failed, and what it left beyond `synced` has yet to be cut off.
    littered: bool,
    encoder: Encoder,
}

impl Appender {
    /// Makes the first segment of a new journal.
    pub fn begin(disk: &dyn Disk, now: Time) -> Result<(), Error> {
        disk.write(&segment::name(0), &segment::header(now))
    }

    /// Goes on from `end`, in the segment at `start`. Cuts off any torn write, and syncs what a killed server had not.
    pub fn resume(disk: Arc<dyn Disk>, start: Position, end: Position) -> Result<Appender, Error> {
        let (name, length) = (segment::name(start), end - start);
        let segment = Segment::open(&*disk, start, None, end)?;
        let (created, torn) = (segment.created()?, segment.size - length);
        drop(segment);
        if torn > 0 {
            tracing::warn!("{}: dropped {torn} bytes of a write that never finished", disk.path(&name).display());
        }
        let open = || {
            let file = disk.open(&name, Access::Write)?;
            file.resize(length).and_then(|()| file.sync()).and_then(|()| disk.sync_names()).map(|()| file)
        };
        let file = open().map_err(disk.at(&name))?;
        Ok(Appender {
            disk,
            file,
            start,
            created,
            synced: length,
            written: length,
            littered: false,
            encoder: Encoder::default(),
        })
    }

    /// The end of what is durable.
    pub fn position(&self) -> Position {
        self.start + self.synced
    }

    /// Returns once the records are durable. After an error they are not in the journal, and it can be tried again.
    pub fn append(&mut self, records: &[Record]) -> Result<(), Error> {
        self.attempt(|appender| {
            let Appender { file, start, synced, written, encoder, .. } = appender;
            let frame = encoder.frame(records, *start + *written, *synced);
            file.write(*written, frame)?;
            file.sync()?;
            *written += frame.len() as u64;
            *synced = *written;
            Ok(())
        })?;
        // The records are safe whether or not this lands, and the next frame vouches for them too.
        match self.file.write(self.written, &frame::seal(self.position(), self.synced)) {
            Ok(()) => self.written += frame::HEADER as u64,
            Err(_) => self.littered = true,
        }
        Ok(())
    }

    pub fn is_full(&self, retention: Retention, now: Time) -> bool {
        let longest = Span(retention.age.0 / SEGMENTS_A_RETENTION as i64).min(Span::days(1));
        self.synced >= SEGMENT_BYTES.min(retention.bytes / SEGMENTS_A_RETENTION)
            || now - self.created >= longest
            || self.created == Time::MAX
    }

    /// Starts a new segment. After an error, call this again before appending: the new file may already exist.
    pub fn roll(&mut self, now: Time) -> Result<(), Error> {
        self.attempt(|appender| appender.file.sync())?;
        self.synced = self.written;
        let (start, length) = (self.position(), segment::HEADER as u64);
        let name = segment::name(start);
        self.disk.write(&name, &segment::header(now))?;
        self.file = self.disk.open(&name, Access::Write).map_err(self.disk.at(&name))?;
        (self.start, self.created, self.synced, self.written) = (start, now, length, length);
        Ok(())
    }

    /// After a failed sync the kernel may have dropped the pages, so everything unsynced is given up, never retried.
    fn attempt(&mut self, work: impl FnOnce(&mut Appender) -> std::io::Result<()>) -> Result<(), Error> {
        let done = self.clear_litter().and_then(|()| work(self));
        if done.is_err() {
            (self.written, self.littered) = (self.synced, true);
            // If this fails too, the next attempt begins with it.
            self.clear_litter().ok();
        }
        done.map_err(|cause| self.disk.at(&segment::name(self.start))(cause))
    }

    fn clear_litter(&mut self) -> std::io::Result<()> {
        if self.littered {
            self.file.resize(self.synced)?;
            self.littered = false;
        }
        Ok(())
    }
}
