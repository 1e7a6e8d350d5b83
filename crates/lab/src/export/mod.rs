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
    // A bad name or place for the output should not wait for a long survey to be found out.
    drop(ImpressionWriter::create(out, &ImpressionColumns::default())?);

    let mut survey = Survey::default();
    let segments = archive.segments();
    for (done, segment) in (1..).zip(segments.clone()) {
        survey.add_segment(&archive, segment)?;
        progress(SURVEY_SHARE * done / segments.len() as u64, 1_000);
    }
    archive
        .state()
        .catalog()
        .modules()
        .flat_map(|(_, module)| module.items())
        .for_each(|item| survey.add_item(&item.id));

    let columns = columns(&mut survey);
    let mut table = ImpressionWriter::create(out, &columns)?;
    let mut rows = Rows::new(archive.state(), &survey, &columns.outcomes);
    let (mut unread, mut visits) = (segments.start, 0);
    for segment in segments {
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
            visits += records.iter().filter(|record| matches!(record, Record::Visit(_))).count() as u64;
            progress(SURVEY_SHARE + (1_000 - SURVEY_SHARE) * visits / survey.visits.max(1), 1_000);
            records.into_iter().try_for_each(|record| Ok::<_, Error>(rows.write(record, &mut table)?))
        })?;
    }
    let crowded = "there are too many names of features or outcomes for a table; the rarest have no column";
    let warnings =
        (survey.features.some_left_out || survey.outcomes.some_left_out).then(|| crowded.into()).into_iter().collect();
    Ok(Exported { visits, rows: table.finish()?, clicks: rows.clicks, warnings })
}

fn columns(survey: &mut Survey) -> ImpressionColumns {
    ImpressionColumns {
        gap: true,
        outcomes: survey.outcomes.columns().into_iter().map(|(name, ())| name).collect(),
        features: survey.features.columns(),
        ..ImpressionColumns::of_visits()
    }
}
