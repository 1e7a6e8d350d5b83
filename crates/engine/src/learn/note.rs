//! What a record tells one module's learner.

use masthead_models::rivalry::Appeal;
use xxhash_rust::xxh3::xxh3_64;

use crate::installed::Profile;
use crate::interpretation::Conduct;
use crate::keys::{BucketKey, ModuleKey, UserKey};
use crate::record::{Chooser, Event, Revision, Slate, Spot, Visit, VisitId};
use crate::report::Showings;
use crate::{Features, Lesson, Time};

/// It says what happened, and leaves the interpretation to each policy. It needs no other record to be understood, so
/// the partitions' notes can be taken in any interleaving.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Note<'a> {
    pub module: ModuleKey,
    pub bucket: BucketKey,
    pub visited: Time,
    pub arrived: Time,
    pub user: Option<UserKey>,
    /// A hash of the user, or else of the visit. None for what is no part of any bucket test: a lesson, or a slate
    /// from while the editors' order was switched on.
    pub visitor: Option<u64>,
    /// An event has none.
    pub features: Option<&'a Features>,
    pub profile: &'a Profile,
    pub past_clicks: Option<u8>,
    /// The slate and its spots. Only a visit has these.
    pub placed: Option<(&'a Slate, &'a [Spot])>,
    pub appeal: Option<Appeal>,
    /// Whether this is the first that is heard of the slate.
    pub is_first: bool,
    pub conduct: Conduct,
    /// What was counted earlier, and the conduct that it was counted under.
    pub shown: (&'a [Spot], Conduct),
    pub newly_shown: &'a [Spot],
    pub click: Option<Spot>,
}

impl<'a> Note<'a> {
    /// `spots` are the slate's.
    pub fn of_visit(visit: &'a Visit, slate: &'a Slate, spots: &'a [Spot]) -> Note<'a> {
        Note {
            module: slate.module,
            bucket: visit.bucket,
            visited: visit.id.time,
            arrived: visit.id.time,
            user: visit.user,
            visitor: are_tested(spots).then(|| visitor(visit.user, visit.id)),
            placed: Some((slate, spots)),
            appeal: slate.appeal,
            features: Some(&visit.features),
            profile: &visit.profile,
            past_clicks: slate.past_clicks,
            is_first: true,
            conduct: Conduct::NonClick,
            shown: (&[], Conduct::NonClick),
            newly_shown: if slate.wait_for_views { &[] } else { spots },
            click: None,
        }
    }

    pub fn of_event(event: &'a Event, revision: &'a Revision) -> Note<'a> {
        Note {
            module: revision.module,
            bucket: event.bucket,
            visited: event.visit.time,
            arrived: event.arrived,
            user: event.user,
            visitor: are_tested(revision.shown.iter().chain(&revision.newly_shown))
                .then(|| visitor(event.user, event.visit)),
            placed: None,
            appeal: revision.appeal,
            features: None,
            profile: &event.profile,
            past_clicks: revision.past_clicks,
            is_first: false,
            conduct: revision.after,
            shown: (&revision.shown, revision.before),
            newly_shown: &revision.newly_shown,
            click: event.click().filter(|(module, _)| *module == revision.module).map(|(_, spot)| spot),
        }
    }

    /// The slate and then each click, as if they had all come at once. `spots` are the lesson's.
    pub fn of_lesson(lesson: &'a Lesson, profile: &'a Profile, spots: &'a [Spot]) -> impl Iterator<Item = Note<'a>> {
        let slate = Note {
            module: lesson.module,
            bucket: lesson.bucket,
            visited: lesson.time,
            arrived: lesson.time,
            user: lesson.user,
            visitor: None,
            placed: None,
            appeal: None,
            features: Some(&lesson.features),
            profile,
            past_clicks: lesson.past_clicks,
            is_first: true,
            conduct: lesson.conduct,
            shown: (&[], lesson.conduct),
            newly_shown: spots,
            click: None,
        };
        let clicked = Note { is_first: false, shown: (spots, lesson.conduct), newly_shown: &[], ..slate };
        std::iter::once(slate).chain(lesson.clicks().map(move |spot| Note { click: Some(spot), ..clicked }))
    }

    /// Its new showings and its click.
    pub fn counts(&self) -> impl Iterator<Item = (Spot, Showings)> + use<'a> {
        let shown = self.newly_shown.iter().map(|&spot| (spot, Showings { showings: 1, clicks: 0 }));
        shown.chain(self.click.map(|spot| (spot, Showings { showings: 0, clicks: 1 })))
    }

    /// What was counted earlier under a conduct that no longer holds.
    pub fn miscounted(&self) -> &'a [Spot] {
        if self.shown.1 == self.conduct { &[] } else { self.shown.0 }
    }
}

fn are_tested<'a>(spots: impl IntoIterator<Item = &'a Spot>) -> bool {
    spots.into_iter().next().is_none_or(|spot| spot.chooser != Chooser::Switch)
}

/// An anonymous visit is a user of its own. Its number is hashed, as dealing visits out in turn would hide chance.
fn visitor(user: Option<UserKey>, visit: VisitId) -> u64 {
    user.map_or_else(|| xxh3_64(&visit.number.to_le_bytes()), |user| user.0)
}
