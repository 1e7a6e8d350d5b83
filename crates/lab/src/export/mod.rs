//! The journal as an impression table.
//!
//! Events are read ahead of their visits only as far as the latest one lags, so memory follows the event window and
//! not the length of the journal.

mod columns;
mod rows;
mod survey;

use std::path::Path;

use masthead_engine::Record;
use masthead_store::Archive;
use masthead_store::disk::Folder;
use masthead_tables::{ImpressionColumns, ImpressionWriter, Progress};
use rows::Rows;
use serde::Serialize;

use crate::place::Destination;
use survey::Survey;

/// About how many thousandths of the work the survey is.
const SURVEY_SHARE: u64 = 150;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] masthead_store::Error),
    #[error(transparent)]
    Table(#[from] masthead_tables::Error),
}

#[derive(Debug, Serialize)]
pub struct Exported {
    pub visits: u64,
    pub rows: u64,
    pub clicks: u64,
    pub warnings: Vec<String>,
}

/// Writes what the folder at `data` holds at this moment. `progress` counts thousandths of the work.
pub fn export(data: &Path, out: &Path, progress: Progress<'_>) -> Result<Exported, Error> {
    let folder = Folder::visit(data);
    let archive = Archive::open(&folder)?;
    let destination = Destination::of(out)?;
    let out = &destination.local;
    // A bad name or place for the output should not wait for a long survey to be found out.
    drop(ImpressionWriter::create(out, &ImpressionColumns::default())?);

    let mut survey = survey(&archive, progress)?;
    let columns = columns(&mut survey);
    let (mut table, mut clicks) = (ImpressionWriter::create(out, &columns)?, 0);
    join(&archive, &survey, &columns.outcomes, progress, |record, rows| {
        let Record::Visit(visit) = record else { return Ok(()) };
        let features = table.lay_out(Some(&visit.features))?;
        rows.of_visit(visit, |row| {
            clicks += u64::from(row.click);
            table.write_with(row, &features)
        })
    })?;
    let crowded = "there are too many names of features or outcomes for a table; the rarest have no column";
    let warnings =
        (survey.features.some_left_out || survey.outcomes.some_left_out).then(|| crowded.into()).into_iter().collect();
    let rows = table.finish()?;
    destination.deliver()?;
    Ok(Exported { visits: survey.visits, rows, clicks, warnings })
}

/// The first of the two passes, which share `progress`.
pub(crate) fn survey(archive: &Archive<'_>, progress: Progress<'_>) -> Result<Survey, masthead_store::Error> {
    Survey::of(archive, |done, total| progress(SURVEY_SHARE * done / total, 1_000))
}

/// Hands over each record in order, beside what turns a visit into rows that have its events.
pub(crate) fn join(
    archive: &Archive<'_>,
    survey: &Survey,
    outcomes: &[String],
    progress: Progress<'_>,
    mut take: impl FnMut(&Record, &mut Rows<'_>) -> masthead_tables::Result<()>,
) -> Result<(), Error> {
    let mut rows = Rows::new(archive.state(), survey, outcomes);
    let (mut unread, mut visits) = (archive.segments().start, 0);
    for segment in archive.segments() {
        while unread <= survey.reach(segment) {
            archive.read(unread, |records| {
                records.iter().for_each(|record| {
                    if let Record::Event(event) = record {
                        rows.add_event(event)
                    }
                });
                Ok::<_, Error>(())
            })?;
            unread += 1;
        }
        rows.begin_segment();
        archive.read(segment, |records| {
            for record in &records {
                match record {
                    Record::Visit(_) => visits += 1,
                    Record::Pool(pool) => rows.add_pool(pool),
                    _ => {}
                }
                take(record, &mut rows)?;
            }
            progress(SURVEY_SHARE + (1_000 - SURVEY_SHARE) * visits / survey.visits.max(1), 1_000);
            Ok::<_, Error>(())
        })?;
    }
    Ok(())
}

fn columns(survey: &mut Survey) -> ImpressionColumns {
    ImpressionColumns {
        gap: true,
        ruled: true,
        outcomes: survey.outcomes.columns().into_iter().map(|(name, ())| name).collect(),
        features: survey.features.columns(),
        ..ImpressionColumns::of_visits()
    }
}
