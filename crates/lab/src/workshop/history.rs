//! A site's earlier traffic.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use foldhash::HashMap;
use masthead_engine::join::Marks;
use masthead_engine::record::VisitId;
use masthead_engine::{Lesson, Record, Time};
use masthead_store::disk::Folder;
use masthead_store::{Archive, Error};

/// Bounds the memory and time of a fit. A busy site's models are made from its latest traffic.
pub const MOST_LESSONS: usize = 500_000;
/// Bounds the search of a journal for the traffic of a small bucket.
const MOST_VISITS_READ: usize = 20 * MOST_LESSONS;

pub struct Wanted<'a> {
    pub times: RangeInclusive<Time>,
    pub keep: &'a dyn Fn(&Lesson) -> bool,
}

pub trait History {
    /// The latest [`MOST_LESSONS`] of those wanted, in order of time.
    fn lessons(&self, wanted: &Wanted<'_>) -> Result<Vec<Lesson>, Error>;
}

impl Wanted<'_> {
    fn includes(&self, lesson: &Lesson) -> bool {
        self.times.contains(&lesson.time) && (self.keep)(lesson)
    }
}

impl History for VecDeque<Lesson> {
    fn lessons(&self, wanted: &Wanted<'_>) -> Result<Vec<Lesson>, Error> {
        Ok(latest(self.iter().filter(|lesson| wanted.includes(lesson)).cloned().collect()))
    }
}

/// A server's data folder, which may be in use.
pub struct Journal(pub PathBuf);

impl History for Journal {
    /// Segments are read from the newest, so that each visit's events are known by the end of its own segment.
    fn lessons(&self, wanted: &Wanted<'_>) -> Result<Vec<Lesson>, Error> {
        let folder = Folder::visit(&self.0);
        let archive = Archive::open(&folder)?;
        let (mut lessons, mut marks, mut visits_read) = (Vec::new(), HashMap::<VisitId, Marks>::default(), 0);
        for segment in archive.segments().rev() {
            let mut reaches_back = false;
            archive.read(segment, |records| {
                for record in &records {
                    reaches_back |= record.time().is_some_and(|time| time < *wanted.times.start());
                    if let Record::Event(event) = record {
                        marks.entry(event.visit).or_default().recall(event);
                    }
                }
                Ok::<_, Error>(())
            })?;
            let mut found = VecDeque::new();
            archive.read(segment, |records| {
                for record in &records {
                    let Record::Visit(visit) = record else { continue };
                    let marks = marks.remove(&visit.id).unwrap_or_default();
                    // A visit that its token restored has no features, and would pass for a keen anonymous one.
                    found.extend(
                        Lesson::of(visit, &marks).filter(|each| visit.versions.is_some() && wanted.includes(each)),
                    );
                    visits_read += 1;
                }
                found.drain(..found.len().saturating_sub(MOST_LESSONS - lessons.len()));
                Ok::<_, Error>(())
            })?;
            lessons.extend(found);
            if reaches_back || lessons.len() == MOST_LESSONS || visits_read >= MOST_VISITS_READ {
                break;
            }
        }
        Ok(latest(lessons))
    }
}

fn latest(mut lessons: Vec<Lesson>) -> Vec<Lesson> {
    lessons.sort_by_key(|lesson| lesson.time);
    lessons.drain(..lessons.len().saturating_sub(MOST_LESSONS));
    lessons
}
