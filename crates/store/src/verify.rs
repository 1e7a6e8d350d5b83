//! Looks for damage in what a restart does not read, and lets a damaged folder be used again.

use std::ops::ControlFlow;
use std::sync::Arc;

use crate::disk::Disk;
use crate::journal::Segments;
use crate::ledger::Ledger;
use crate::{Damage, Error, checkpoints};

/// Checks the checkpoints and the journal, newest first, also while the server runs. `report` hears of each file.
pub fn verify(disk: &dyn Disk, mut report: impl FnMut(Vec<Damage>) -> ControlFlow<()>) -> Result<(), Error> {
    let positions = checkpoints::positions(disk)?;
    let segments = Segments::list(disk, positions.last().copied().unwrap_or(0))?;
    let in_checkpoints =
        positions.iter().map(|&position| damage_in(checkpoints::read(disk, position)).map(Vec::from_iter));
    let in_journal = (0..segments.starts().len()).rev().map(|index| {
        let segment = segments.open(index)?;
        Ok(segment.damaged_spans()?.into_iter().map(|span| segment.damage(span)).collect())
    });
    // A file that is gone has just been taken by retention.
    for found in in_checkpoints.chain(in_journal).filter(|found| !found.as_ref().is_err_and(Error::is_not_found)) {
        if report(found?).is_break() {
            break;
        }
    }
    Ok(())
}

/// Covers damage in the journal with holes, and sets aside damaged checkpoints, which a restart does without.
///
/// Gives what it found, and deletes none of it. The caller must hold the folder.
pub fn repair(disk: &Arc<dyn Disk>) -> Result<Vec<Damage>, Error> {
    let mut found = Vec::new();
    let positions = checkpoints::positions(&**disk)?;
    for &position in &positions {
        if let Some(damage) = damage_in(checkpoints::read(&**disk, position))? {
            let name = checkpoints::name(position);
            disk.rename(&name, &format!("damaged-{name}")).and_then(|()| disk.sync_names()).map_err(disk.at(&name))?;
            found.push(damage);
        }
    }

    let durable = positions.into_iter().fold(Ledger::open(disk.clone())?.saved(), u64::max);
    for segment in Segments::list(&**disk, durable)?.from(0) {
        let segment = segment?;
        let spans = segment.damaged_spans()?;
        if !spans.is_empty() {
            segment.cover(&spans)?;
            found.extend(spans.into_iter().map(|span| segment.damage(span)));
        }
    }
    Ok(found)
}

fn damage_in<T>(read: Result<T, Error>) -> Result<Option<Damage>, Error> {
    match read {
        Err(Error::Damaged(damage)) => Ok(Some(damage)),
        read => read.map(|_| None),
    }
}
