//! The marks of every visit that has had an event and can still get one, by which duplicates are dropped.
//!
//! A day of them may not fit in memory, so all but the latest sit in a B-tree on disk. That is only an index: it never
//! runs ahead of the journal, and can be rebuilt from it. Its keys start with the visit's time, so both new marks and
//! expired ones cluster at its ends.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use foldhash::HashMap;
use masthead_engine::Time;
use masthead_engine::join::Marks;
use masthead_engine::record::{Event, VisitId};
use redb::{BackendError, Database, ReadableDatabase, ReadableTable, StorageBackend, TableDefinition};

use crate::disk::{Access, Disk, File};
use crate::{Damage, Error, Position};

/// The name carries the format's version: an index of another is ignored, and this one rebuilt.
const NAME: &str = "ledger-1";
const MARKS: TableDefinition<(i64, u32, u64), &[u8]> = TableDefinition::new("marks");
/// The position in the journal up to which the marks are complete, and the time before which they are gone.
const BOUNDS: TableDefinition<(), (Position, i64)> = TableDefinition::new("bounds");
const CACHE_BYTES: usize = 16 << 20;
/// Saving holds up the journal, so it is done in steps small enough not to be felt.
const VISITS_A_SAVE: usize = 10_000;

pub(crate) struct Ledger {
    disk: Arc<dyn Disk>,
    /// None before the first save, and after an error, from which only reopening recovers.
    database: Option<Database>,
    /// The file has every event before this position, and `recent` the rest.
    saved: Position,
    closed_before: Time,
    newest_saved: Option<VisitId>,
    recent: HashMap<VisitId, Marks>,
    save_at: usize,
}

impl Ledger {
    /// A file that is missing or damaged gives an empty ledger, which the caller fills from the journal.
    pub fn open(disk: Arc<dyn Disk>) -> Result<Ledger, Error> {
        let mut ledger = Ledger {
            disk,
            database: None,
            saved: 0,
            closed_before: Time(0),
            newest_saved: None,
            recent: HashMap::default(),
            save_at: VISITS_A_SAVE,
        };
        // Pages are not checked as they are read, and a wrong one would let a click count twice.
        let checked = reopen(&*ledger.disk, true).map(|database| ledger.database = Some(database));
        match checked.and_then(|()| ledger.with_database(read_bounds)) {
            Ok(bounds) => (ledger.saved, ledger.closed_before, ledger.newest_saved) = bounds,
            Err(Error::Damaged(damage)) => {
                tracing::warn!("{damage}; rebuilding it from the journal");
                ledger.disk.remove(NAME).map_err(ledger.disk.at(NAME))?;
            }
            Err(error) if error.is_not_found() => {}
            Err(error) => return Err(error),
        }
        Ok(ledger)
    }

    pub fn saved(&self) -> Position {
        self.saved
    }

    /// The marks of earlier visits may be gone, so their events must be refused.
    pub fn closed_before(&self) -> Time {
        self.closed_before
    }

    pub fn close_before(&mut self, time: Time) {
        self.closed_before = self.closed_before.max(time);
    }

    pub fn marks(&mut self, visit: VisitId) -> Result<Marks, Error> {
        if let Some(marks) = self.recent.get(&visit) {
            return Ok(marks.clone());
        }
        if Some(visit) > self.newest_saved {
            return Ok(Marks::default());
        }
        self.with_database(|database| match database.begin_read()?.open_table(MARKS)?.get(key(visit))? {
            Some(bytes) => {
                postcard::from_bytes(bytes.value()).map_err(|error| redb::Error::Corrupted(error.to_string()))
            }
            None => Ok(Marks::default()),
        })
    }

    /// Takes marks whose events are durable.
    pub fn extend(&mut self, marks: impl IntoIterator<Item = (VisitId, Marks)>) {
        self.recent.extend(marks);
    }

    /// Takes an event that was read back from the journal.
    pub fn recall(&mut self, event: &Event) -> Result<(), Error> {
        let mut marks = self.marks(event.visit)?;
        marks.recall(event);
        self.extend([(event.visit, marks)]);
        Ok(())
    }

    pub fn is_due(&self) -> bool {
        self.recent.len() >= self.save_at
    }

    /// Saves the marks, which must be complete up to `position`, and forgets the visits that are closed.
    ///
    /// A failure loses nothing: the marks stay in memory, and the journal that holds their events stays on disk.
    pub fn save(&mut self, position: Position) {
        let (recent, closed_before) = (std::mem::take(&mut self.recent), self.closed_before);
        let mut sorted: Vec<_> = recent.iter().collect();
        sorted.sort_unstable_by_key(|(visit, _)| **visit);
        let saved = self
            .create()
            .and_then(|()| self.with_database(|database| write(database, &sorted, position, closed_before)));
        match saved {
            Ok(()) => {
                (self.saved, self.newest_saved) = (position, self.newest_saved.max(sorted.last().map(|last| *last.0)))
            }
            Err(error) => {
                tracing::warn!("cannot save the ledger, and will try again: {error}");
                self.recent = recent;
            }
        }
        self.save_at = self.recent.len() + VISITS_A_SAVE;
    }

    fn create(&mut self) -> Result<(), Error> {
        if self.database.is_some() || exists(&*self.disk)? {
            return Ok(());
        }
        self.disk.make(NAME, |file| {
            connect(file, false).and_then(|database| write(&database, &[], 0, Time(0))).map_err(io::Error::other)
        })
    }

    fn with_database<T>(&mut self, work: impl FnOnce(&Database) -> Result<T, redb::Error>) -> Result<T, Error> {
        let database = self.database.take().map_or_else(|| reopen(&*self.disk, false), Ok)?;
        let result = guarded(&*self.disk, || work(&database))?;
        self.database = Some(database);
        Ok(result)
    }
}

fn read_bounds(database: &Database) -> Result<(Position, Time, Option<VisitId>), redb::Error> {
    let transaction = database.begin_read()?;
    let (saved, closed_before) =
        transaction.open_table(BOUNDS)?.get(())?.map(|bounds| bounds.value()).unwrap_or_default();
    let newest = transaction.open_table(MARKS)?.last()?.map(|(key, _)| key.value());
    Ok((saved, Time(closed_before), newest.map(|(time, run, number)| VisitId { time: Time(time), run, number })))
}

fn write(
    database: &Database,
    marks: &[(&VisitId, &Marks)],
    position: Position,
    closed_before: Time,
) -> Result<(), redb::Error> {
    let mut transaction = database.begin_write()?;
    // Without this, opening after a crash would read the whole file.
    transaction.set_quick_repair(true);
    let mut table = transaction.open_table(MARKS)?;
    for (visit, marks) in marks {
        table.insert(key(**visit), postcard::to_vec(marks).expect("marks serialise").as_slice())?;
    }
    table.retain_in(..(closed_before.0, 0, 0), |_, _| false)?;
    drop(table);
    transaction.open_table(BOUNDS)?.insert((), (position, closed_before.0))?;
    Ok(transaction.commit()?)
}

fn key(visit: VisitId) -> (i64, u32, u64) {
    (visit.time.0, visit.run, visit.number)
}

fn exists(disk: &dyn Disk) -> Result<bool, Error> {
    Ok(disk.names().map_err(disk.at(""))?.iter().any(|name| name == NAME))
}

fn reopen(disk: &dyn Disk, check: bool) -> Result<Database, Error> {
    let file = disk.open(NAME, Access::Write).map_err(disk.at(NAME))?;
    guarded(disk, || connect(file, check))
}

fn connect(file: Box<dyn File>, check: bool) -> Result<Database, redb::Error> {
    Ok(Database::builder()
        .set_cache_size(CACHE_BYTES)
        .set_check_integrity_on_open(check)
        .create_with_backend(Backend(file))?)
}

/// redb may panic on a damaged page, which should cost the ledger and not the server.
fn guarded<T>(disk: &dyn Disk, work: impl FnOnce() -> Result<T, redb::Error>) -> Result<T, Error> {
    let damaged = || Error::Damaged(Damage { path: disk.path(NAME), bytes: None });
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| damaged())?.map_err(|error| match error {
        redb::Error::Io(cause) if matches!(cause.kind(), io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof) => {
            damaged()
        }
        redb::Error::Io(cause) => disk.at(NAME)(cause),
        _ => damaged(),
    })
}

#[derive(Debug)]
struct Backend(Box<dyn File>);

impl StorageBackend for Backend {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.size()?)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.0.read(offset, out)?)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        Ok(self.0.resize(len)?)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(self.0.sync()?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        Ok(self.0.write(offset, data)?)
    }
}
