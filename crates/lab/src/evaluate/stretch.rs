//! Some of a log's rows with their visits, and the temporary file that holds those for which memory has no room.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::row::Row;
use super::visits::Visits;

#[derive(Clone, Default)]
pub struct Stretch {
    pub rows: Vec<Row>,
    pub visits: Visits,
}

impl Stretch {
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.rows) + self.visits.bytes()
    }

    /// `rows` are of `visits`, and each visit's are together.
    pub fn copy_in(&mut self, rows: &[Row], visits: &Visits) {
        for together in rows.chunk_by(|one, other| one.visit == other.visit) {
            let visit = self.visits.copy_in(visits, &together[0]);
            self.rows.extend(together.iter().map(|row| Row { visit, ..*row }));
        }
    }
}

/// The file has no name, so it goes however the process ends.
pub struct Shelf {
    file: File,
    /// Where each stretch's rows start, and then its visits. The last is the end.
    offsets: Vec<u64>,
}

impl Shelf {
    pub fn new() -> io::Result<Shelf> {
        Ok(Shelf { file: tempfile::tempfile()?, offsets: vec![0] })
    }

    pub fn len(&self) -> usize {
        self.offsets.len() / 2
    }

    pub fn push(&mut self, stretch: &Stretch) -> io::Result<()> {
        self.write(&stretch.rows).and_then(|()| self.write(&stretch.visits))
    }

    pub fn get(&self, index: usize) -> Stretch {
        Stretch { rows: self.rows(index), visits: self.read(2 * index + 1) }
    }

    pub fn rows(&self, index: usize) -> Vec<Row> {
        self.read(2 * index)
    }

    fn write(&mut self, value: &impl Serialize) -> io::Result<()> {
        let (bytes, end) = (postcard::to_vec(value).expect("rows serialise"), self.offsets[self.offsets.len() - 1]);
        self.offsets.push(end + bytes.len() as u64);
        self.file.write_all_at(&bytes, end)
    }

    fn read<T: DeserializeOwned>(&self, at: usize) -> T {
        let mut bytes = vec![0; (self.offsets[at + 1] - self.offsets[at]) as usize];
        self.file.read_exact_at(&mut bytes, self.offsets[at]).expect("a disk gives back what it has just taken");
        postcard::from_bytes(&bytes).expect("this process wrote it")
    }
}
