//! A site's earlier traffic.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use foldhash::HashMap;
use masthead_engine::join::Marks;
use masthead_engine::keys::UserKey;
use masthead_engine::record::VisitId;
use masthead_engine::trained::user_key;
use masthead_engine::{Lesson, Record, Time};
use masthead_store::disk::Folder;
use masthead_store::{Archive, Error, UserHasher};

use crate::train::KnownItems;

/// Bounds the memory and time of a fit. A busy site's models are made from its latest traffic.
pub const MOST_LESSONS: usize = 500_000;
/// Bounds the search of a journal for the traffic of a small bucket.
const MOST_VISITS_READ: usize = 20 * MOST_LESSONS;

pub struct Wanted<'a> {
    pub times: RangeInclusive<Time>,
    pub keep: &'a dyn Fn(&Lesson) -> bool,
    pub items: bool,
}

pub struct Traffic {
    /// The latest [`MOST_LESSONS`] of those wanted, in order of time.
    pub lessons: Vec<Lesson>,
    /// Empty unless they were wanted.
    pub items: KnownItems,
}

pub trait History {
    fn traffic(&self, wanted: &Wanted<'_>) -> Result<Traffic, Error>;

    /// The key that lessons have for a raw id.
    fn user_key(&self, id: &str) -> UserKey;
}

impl Wanted<'_> {
    fn includes(&self, lesson: &Lesson) -> bool {
        self.times.contains(&lesson.time) && (self.keep)(lesson)
    }
}

/// Stands in for the journal in offline work.
#[derive(Debug, Default)]
pub(super) struct Memory {
    pub lessons: VecDeque<Lesson>,
    pub items: KnownItems,
}

impl History for Memory {
    fn traffic(&self, wanted: &Wanted<'_>) -> Result<Traffic, Error> {
        let lessons = latest(self.lessons.iter().filter(|lesson| wanted.includes(lesson)).cloned().collect());
        Ok(Traffic { lessons, items: if wanted.items { self.items.clone() } else { KnownItems::default() } })
    }

    fn user_key(&self, id: &str) -> UserKey {
        user_key(id)
    }
}

/// A server's data folder, which may be in use.
#[derive(Clone)]
pub struct Journal {
    pub folder: PathBuf,
    pub users: UserHasher,
}

impl History for Journal {
    /// Segments are read from the newest, so that each visit's events are known by the end of its own segment.
    fn traffic(&self, wanted: &Wanted<'_>) -> Result<Traffic, Error> {
        let (folder, mut items) = (Folder::visit(&self.folder), KnownItems::default());
        let archive = Archive::open(&folder)?;
        let (mut lessons, mut marks, mut visits_read) = (Vec::new(), HashMap::<VisitId, Marks>::default(), 0);
        for segment in archive.segments().rev() {
            let (mut reaches_back, mut described) = (false, KnownItems::default());
            archive.read(segment, |records| {
                for record in &records {
                    reaches_back |= record.time().is_some_and(|time| time < *wanted.times.start());
                    if let Record::Event(event) = record {
                        marks.entry(event.visit).or_default().recall(event);
                    } else if wanted.items {
                        described.add_record(record);
                    }
                }
                Ok::<_, Error>(())
            })?;
            let mut found = VecDeque::new();
            archive.read(segment, |records| {
                for record in &records {
                    if let Record::Lesson(lesson) = record {
                        found.extend(wanted.includes(lesson).then(|| lesson.clone()));
                    }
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
            items.add_earlier(described);
            if reaches_back || lessons.len() == MOST_LESSONS || visits_read >= MOST_VISITS_READ {
                break;
            }
        }
        Ok(Traffic { lessons: latest(lessons), items })
    }

    fn user_key(&self, id: &str) -> UserKey {
        self.users.key(id)
    }
}

fn latest(mut lessons: Vec<Lesson>) -> Vec<Lesson> {
    lessons.sort_by_key(|lesson| lesson.time);
    lessons.drain(..lessons.len().saturating_sub(MOST_LESSONS));
    lessons
}
