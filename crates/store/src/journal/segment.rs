//! One file of the journal: a header and then frames. It is named for the position of its first byte.

use std::ops::Range;

use masthead_engine::{Record, Time};

use super::frame::{self, Encoder, Found, Frames};
use crate::disk::{Access, Disk, File, numbered_name};
use crate::envelope::Format;
use crate::{Damage, Error, Position};

const KIND: &str = "journal";
const REWRITTEN: &str = "rewritten";
const FORMAT: Format = Format { magic: *b"MASTJRNL", version: 1 };
pub(super) const HEADER: usize = Format::OVERHEAD + 16;

pub(crate) fn segment_starts(disk: &dyn Disk) -> Result<Vec<Position>, Error> {
    disk.numbered(KIND)
}

pub(super) fn name(start: Position) -> String {
    numbered_name(KIND, start)
}

/// `rewritten` is the file's length if it has been rewritten, as it then no longer reaches to the next segment; or else 0.
fn header_of(created: Time, rewritten: u64) -> Vec<u8> {
    FORMAT.wrap(&(created.0.to_le_bytes(), rewritten.to_le_bytes()))
}

pub(super) fn header(created: Time) -> Vec<u8> {
    header_of(created, 0)
}

pub(crate) struct Segment<'a> {
    disk: &'a dyn Disk,
    pub start: Position,
    /// The size when it was opened. What a live server adds later is not read.
    pub size: u64,
    /// The position up to which it is known to have been synced.
    durable: Position,
    next: Option<Position>,
    file: Box<dyn File>,
}

impl<'a> Segment<'a> {
    /// `next` is the start of the following segment. For the last, `durable` is a position that it must reach.
    pub fn open(
        disk: &'a dyn Disk,
        start: Position,
        next: Option<Position>,
        durable: Position,
    ) -> Result<Segment<'a>, Error> {
        let failed = disk.at(&name(start));
        let file = disk.open(&name(start), Access::Read).map_err(&failed)?;
        let size = file.size().map_err(failed)?;
        let mut segment = Segment { disk, start, size, durable: next.unwrap_or(durable), next, file };
        match segment.header() {
            Ok((_, length @ 1..)) => segment.durable = start + length,
            // Whoever reads it will meet the error.
            _ => segment.size = size.min(next.map_or(u64::MAX, |next| next - start)),
        }
        Ok(segment)
    }

    /// Every record in earlier segments is from this time or before.
    pub fn created(&self) -> Result<Time, Error> {
        self.header().map(|(created, _)| created)
    }

    fn header(&self) -> Result<(Time, u64), Error> {
        let header = self.file.read_start(self.size.min(HEADER as u64)).map_err(self.disk.at(&name(self.start)))?;
        match FORMAT.unwrap(&header, self.disk.path(&name(self.start))) {
            Err(Error::Damaged(_)) => Err(Error::Damaged(self.damage(0..HEADER))),
            read => read.map(|(time, rewritten)| (Time(i64::from_le_bytes(time)), u64::from_le_bytes(rewritten))),
        }
    }

    /// Has `change` say of each batch whether it changed it, and if any, replaces the file in one step.
    ///
    /// Positions within the segment then lose their meaning, so no checkpoint may still name one.
    pub fn rewrite(&self, mut change: impl FnMut(&mut Vec<Record>) -> bool) -> Result<(), Error> {
        let (mut bytes, mut encoder, mut is_changed) = (vec![0; HEADER], Encoder::default(), false);
        self.read(0, |mut records, _| {
            is_changed |= change(&mut records);
            if !records.is_empty() {
                bytes.extend(encoder.frame(&records, self.start + bytes.len() as u64, bytes.len() as u64));
            }
            Ok::<_, Error>(())
        })?;
        if !is_changed {
            return Ok(());
        }
        let header = header_of(self.created()?, bytes.len() as u64);
        bytes[..HEADER].copy_from_slice(&header);
        // Under a name of its own at first, as the writer may be making a segment's draft.
        self.disk.write(REWRITTEN, &bytes)?;
        let name = name(self.start);
        self.disk.rename(REWRITTEN, &name).and_then(|()| self.disk.sync_names()).map_err(self.disk.at(&name))
    }

    /// Hands over each batch at or after `from` with the position that follows it, and gives the end of the last frame.
    pub fn read<E: From<Error>>(
        &self,
        from: Position,
        mut take: impl FnMut(Vec<Record>, Position) -> Result<(), E>,
    ) -> Result<Position, E> {
        self.created()?;
        let bytes = self.bytes()?;
        let mut frames = self.frames(&bytes);
        // Walking up to `from` costs only checksums, and a repair's hole may have swallowed the frame that began there.
        for (span, found) in frames.by_ref().skip_while(|(span, _)| self.start + span.end as u64 <= from) {
            let damaged = || Error::Damaged(self.damage(span.clone()));
            match found {
                Found::Records(payload) => {
                    let end = (self.start + span.end as u64).min(self.next.unwrap_or(Position::MAX));
                    take(payload.records().ok_or_else(damaged)?, end)?;
                }
                Found::Seal => {}
                Found::Hole => tracing::warn!("{}; a repair gave up the records there", self.damage(span)),
                Found::Damage => return Err(damaged().into()),
            }
        }
        if frames.offset > bytes.len() {
            return Err(Error::Damaged(self.damage(bytes.len()..frames.offset)).into());
        }
        Ok(self.start + frames.offset as u64)
    }

    /// The spans that fail their checksums, or are missing.
    pub fn damaged_spans(&self) -> Result<Vec<Range<usize>>, Error> {
        let header = match self.created() {
            Err(Error::Damaged(_)) => Some(0..HEADER),
            created => created.map(|_| None)?,
        };
        let bytes = self.bytes()?;
        let frames = self.frames(&bytes).filter(|(_, found)| matches!(found, Found::Damage));
        Ok(header.into_iter().chain(frames.map(|(span, _)| span)).collect())
    }

    pub fn damage(&self, bytes: Range<usize>) -> Damage {
        Damage { path: self.disk.path(&name(self.start)), bytes: Some(bytes) }
    }

    /// Covers damaged spans with holes, which keeps every later position as it was. A copy of the file is kept first.
    pub fn cover(&self, spans: &[Range<usize>]) -> Result<(), Error> {
        let name = name(self.start);
        self.disk.write(&format!("damaged-{name}"), &self.bytes()?)?;
        let patch = || {
            let file = self.disk.open(&name, Access::Write)?;
            for span in spans {
                file.resize(file.size()?.max(span.end as u64))?;
                // Its time is unknown. Retention then waits for a later segment to vouch for the age of earlier ones.
                let cover = if span.start == 0 { header(Time::MAX) } else { frame::hole(self.start, span).to_vec() };
                file.write(span.start as u64, &cover)?;
            }
            file.sync()
        };
        patch().map_err(self.disk.at(&name))
    }

    fn bytes(&self) -> Result<Vec<u8>, Error> {
        self.file.read_start(self.size).map_err(self.disk.at(&name(self.start)))
    }

    fn frames<'b>(&self, bytes: &'b [u8]) -> Frames<'b> {
        let durable = self.durable.saturating_sub(self.start) as usize;
        Frames { bytes, segment_start: self.start, offset: HEADER, durable }
    }
}
