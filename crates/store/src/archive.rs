//! Reads a data folder as it was at one moment, also while its server runs.

use std::collections::BTreeMap;

use masthead_engine::{Record, State};

use crate::checkpoints::Start;
use crate::disk::Disk;
use crate::journal::{Segment, Segments};
use crate::{Error, Position};

/// The oldest segments are held open, so that retention cannot take them from under a reader.
const HELD_OPEN: usize = 128;

pub struct Archive<'a> {
    state: State,
    segments: Segments<'a>,
    first: usize,
    held: BTreeMap<usize, Segment<'a>>,
}

impl<'a> Archive<'a> {
    pub fn open(disk: &'a dyn Disk) -> Result<Archive<'a>, Error> {
        let Start { mut state, position, segments } = Start::find(disk, 0)?;
        let last = segments.starts().len() - 1;
        // Holding the last fixes the end of what is read.
        let mut held = BTreeMap::from([(last, segments.open(last)?)]);
        let mut first = 0;
        for index in 0..last.min(HELD_OPEN) {
            match segments.open(index) {
                Err(error) if error.is_not_found() && index == first => first += 1,
                opened => drop(held.insert(index, opened?)),
            }
        }
        let archive = Archive { state: State::default(), segments, first, held };
        archive.read_from(position, |records, _| {
            state.apply_all(&records);
            Ok::<_, Error>(())
        })?;
        Ok(Archive { state, ..archive })
    }

    /// The state after the last record.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// How many bytes of journal there are.
    pub fn size(&self) -> u64 {
        self.held.values().next_back().map_or(0, |last| last.start + last.size - self.start())
    }

    /// Hands over every batch that retention has kept, in order, with the bytes read so far. Each call reads the same.
    pub fn read<E: From<Error>>(&self, mut take: impl FnMut(Vec<Record>, u64) -> Result<(), E>) -> Result<(), E> {
        self.read_from(self.start(), |records, end| take(records, end - self.start()))
    }

    fn start(&self) -> Position {
        self.segments.starts()[self.first]
    }

    fn read_from<E: From<Error>>(
        &self,
        from: Position,
        mut take: impl FnMut(Vec<Record>, Position) -> Result<(), E>,
    ) -> Result<(), E> {
        for index in self.segments.index_of(from)..self.segments.starts().len() {
            match self.held.get(&index) {
                Some(segment) => segment.read(from, &mut take)?,
                None => self.segments.open(index)?.read(from, &mut take)?,
            };
        }
        Ok(())
    }
}
