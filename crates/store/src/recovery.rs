//! Opens a data folder for a server: the newest checkpoint, plus the journal's tail.

use std::sync::Arc;

use masthead_engine::config::Retention;
use masthead_engine::record::{Control, Followed};
use masthead_engine::{Config, Record, Span, State, Time};

use crate::checkpoints::{self, Start};
use crate::disk::Disk;
use crate::journal::{Appender, segment_starts};
use crate::ledger::Ledger;
use crate::{Error, Keeper, Progress, Writer};

pub struct Recovered {
    pub state: State,
    pub writer: Writer,
    pub keeper: Keeper,
}

/// Brings the state up to the end of the journal, and records `config` if it is new. The caller must hold the folder.
pub fn recover(disk: Arc<dyn Disk>, config: Config, now: Time) -> Result<Recovered, Error> {
    crate::cluster::check_alone(&*disk)?;
    let mut recovered = reopen(disk, config.retention, now)?;
    let Recovered { state, writer, .. } = &mut recovered;
    if state.journaled().followed.cluster != 0 {
        let left = [Record::Followed(Followed::default())];
        writer.record_all(&left, state.now())?;
        state.apply_all(&left);
    }
    if state.config_version() == 0 || **state.given_config() != config {
        state.apply_all(&[writer.record(Control::Configured(Arc::new(config)), now.max(state.now()))?]);
    }
    writer.resume_from(state);
    Ok(recovered)
}

/// The writer has yet to be told of the state: see [`Writer::resume_from`].
pub(crate) fn reopen(disk: Arc<dyn Disk>, retention: Retention, now: Time) -> Result<Recovered, Error> {
    if segment_starts(&*disk)?.is_empty() && checkpoints::positions(&*disk)?.is_empty() {
        Appender::begin(&*disk, now)?;
    }
    let mut ledger = Ledger::open(disk.clone())?;
    let Start { mut state, position, segments } = Start::find(&*disk, ledger.saved())?;
    let (ledger_from, mut last, mut end) = (ledger.saved(), 0, 0);
    if ledger_from < segments.starts()[0] {
        // Retention has taken events that the ledger would need, so their visits cannot be checked for duplicates.
        ledger.close_before(segments.open(0)?.created()?.min(state.now()) + Span(1));
    }
    let from = position.min(ledger_from);
    for segment in segments.from(from) {
        let segment = segment?;
        last = segment.start;
        end = segment.read(from, |records, end| {
            if end > position {
                state.apply_all(&records);
            }
            for record in records.iter().filter(|_| end > ledger_from) {
                if let Record::Event(event) = record {
                    ledger.recall(event)?;
                }
            }
            // A frame of the last segment may not be synced yet, and the ledger must never run ahead of the disk.
            if ledger.is_due() && segments.starts().last() != Some(&segment.start) {
                ledger.save(end);
            }
            Ok::<_, Error>(())
        })?;
    }

    let appender = Appender::resume(disk.clone(), last, end)?;
    let keeper = Keeper::new(disk.clone(), position)?;
    // First, as lowering the retention is how one makes room on a full disk.
    keeper.trim(retention, Progress { journal: end, ledger: ledger.saved() }, now)?;
    Ok(Recovered { writer: Writer::new(appender, ledger), keeper, state })
}
