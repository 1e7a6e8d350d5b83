//! Reads a data folder as it was at one moment, also while its server runs.

use std::collections::BTreeMap;
use std::ops::Range;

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
    held: BTreeMap<usize, Segment<'a>>,
}

impl<'a> Archive<'a> {
    pub fn open(disk: &'a dyn Disk) -> Result<Archive<'a>, Error> {
        let Start { mut state, position, segments } = Start::find(disk, 0)?;
        let last = segments.starts().len() - 1;
        let mut held = BTreeMap::new();
        // Holding the last fixes the end of what is read.
        for index in (0..last.min(HELD_OPEN)).chain([last]) {
            match segments.open(index) {
                Err(error) if error.is_not_found() && held.is_empty() && index < last => {}
                opened => drop(held.insert(index, opened?)),
            }
        }
        let archive = Archive { state: State::default(), segments, held };
        for index in archive.segments.index_of(position)..=last {
            archive.read_from(index, position, |records| {
                state.apply_all(&records);
                Ok::<_, Error>(())
            })?;
        }
        Ok(Archive { state, ..archive })
    }

    /// The state after the last record.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// The segments that retention has kept. Each spells out the pools that its visits name.
    pub fn segments(&self) -> Range<usize> {
        self.held.keys().next().copied().unwrap_or(0)..self.segments.starts().len()
    }

    /// Hands over a segment's records in order, a batch at a time, less those of forgotten users. Every call reads the same.
    pub fn read<E: From<Error>>(
        &self,
        segment: usize,
        mut take: impl FnMut(Vec<Record>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.read_from(segment, 0, |mut records| {
            self.state.tombstones().erase(&mut records);
            take(records)
        })
    }

    fn read_from<E: From<Error>>(
        &self,
        index: usize,
        from: Position,
        mut take: impl FnMut(Vec<Record>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut read = |segment: &Segment<'_>| segment.read(from, |records, _| take(records)).map(drop);
        match self.held.get(&index) {
            Some(segment) => read(segment),
            None => read(&self.segments.open(index)?),
        }
    }
}
