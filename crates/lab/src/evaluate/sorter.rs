//! Puts more rows than fit in memory into order of time: sorted runs go to disk, and are merged a stretch at a time.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use masthead_engine::Time;

use super::stretch::{Shelf, Stretch};

/// Merging holds one block of each run.
const ROWS_A_BLOCK: usize = 4_096;
const MOST_BINS: usize = 1 << 18;

pub struct Sorter {
    shelf: Shelf,
    /// The blocks of each.
    runs: Vec<Range<usize>>,
    /// The rows in each bin of time. Stretches are cut by these, so that they owe nothing to the order of the file.
    bins: BTreeMap<i64, usize>,
    /// A bin is a millisecond, doubled this many times.
    doublings: u32,
}

impl Sorter {
    pub fn new() -> io::Result<Sorter> {
        Ok(Sorter { shelf: Shelf::new()?, runs: Vec::new(), bins: BTreeMap::new(), doublings: 0 })
    }

    /// Empties `run`, which keeps its room. Each of its visits is of one instant.
    pub fn add(&mut self, run: &mut Stretch) -> io::Result<()> {
        // On this thread alone, as the caller holds a lock that the others may be waiting for.
        run.rows.sort_unstable_by_key(|row| (row.time, row.visit));
        let (first, mut rest) = (self.shelf.len(), &run.rows[..]);
        while !rest.is_empty() {
            let is_apart = |&at: &usize| run.visits.all().is_empty() || rest[at].visit != rest[at - 1].visit;
            let (length, mut block) =
                ((ROWS_A_BLOCK..rest.len()).find(is_apart).unwrap_or(rest.len()), Stretch::default());
            block.copy_in(rest.split_off(..length).expect("it has that many"), &run.visits);
            self.count(&block);
            self.shelf.push(&block)?;
        }
        self.runs.push(first..self.shelf.len());
        run.rows.clear();
        run.visits.clear();
        Ok(())
    }

    /// Stretches of whole instants, of about so many rows, in order of time. Within one, rows are in no order.
    pub fn stretches(self, rows_each: usize) -> impl Iterator<Item = Stretch> {
        let (mut ends, mut rows) = (Vec::new(), 0);
        for (bin, count) in &self.bins {
            rows += count;
            if rows >= rows_each {
                ends.push(Time((bin + 1) << self.doublings));
                rows = 0;
            }
        }
        ends.extend((rows > 0).then_some(Time::MAX));
        let mut cursors: Vec<_> = self.runs.iter().map(|blocks| (blocks.clone(), Stretch::default(), 0)).collect();
        ends.into_iter().map(move |end| {
            let mut stretch = Stretch::default();
            for (blocks, block, taken) in &mut cursors {
                loop {
                    let until = block.rows.partition_point(|row| row.time < end);
                    stretch.copy_in(&block.rows[std::mem::replace(taken, until)..until], &block.visits);
                    let Some(next) = (until == block.rows.len()).then(|| blocks.next()).flatten() else { break };
                    (*block, *taken) = (self.shelf.get(next), 0);
                }
            }
            stretch
        })
    }

    fn count(&mut self, block: &Stretch) {
        let doublings = self.doublings;
        for together in block.rows.chunk_by(|one, other| one.time.0 >> doublings == other.time.0 >> doublings) {
            *self.bins.entry(together[0].time.0 >> doublings).or_default() += together.len();
        }
        while self.bins.len() > MOST_BINS {
            self.doublings += 1;
            for (bin, count) in std::mem::take(&mut self.bins) {
                *self.bins.entry(bin >> 1).or_default() += count;
            }
        }
    }
}
