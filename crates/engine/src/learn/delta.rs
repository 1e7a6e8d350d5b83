//! A partition's half of learning: visits and events in, counts that simply add up out.

use foldhash::HashMap;
use masthead_models::lift::{Count, GROUPS};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use crate::installed::Profile;
use crate::interpretation::Conduct;
use crate::keys::{BucketKey, ModuleKey, UserKey};
use crate::record::{Action, Event, Spot, Visit, VisitId};
use crate::report::Totals;
use crate::{Lesson, Time};

/// What some traffic adds. Deltas can be merged in any order and grouping, so threads and nodes combine alike.
///
/// It says what happened, and leaves each policy's interpretation of that to the reducer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Delta {
    pub(super) showings: HashMap<Occasion, HashMap<Spot, u64>>,
    pub(super) amendments: Vec<Amendment>,
    pub(super) totals: HashMap<(ModuleKey, BucketKey), Totals>,
    pub(super) groups: HashMap<Group, Count>,
}

/// All that any policy tells slates apart by. The order of the fields is the order in which the reducer takes them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Occasion {
    /// In seconds, as is `visited`.
    pub arrived: i64,
    pub module: ModuleKey,
    pub visited: i64,
    pub bucket: BucketKey,
    pub past_clicks: Option<u8>,
    pub conduct: Conduct,
    pub profile: Profile,
}

/// A click, a change in a visit's conduct, or both.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Amendment {
    pub occasion: Occasion,
    /// The conduct under which `shown` was counted.
    pub before: Conduct,
    pub shown: SmallVec<[Spot; 4]>,
    pub click: Option<Spot>,
}

/// For bucket tests: the visits of one second by one group of users.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Group {
    pub module: ModuleKey,
    pub bucket: BucketKey,
    pub visited: i64,
    pub number: u8,
    pub profile: Profile,
}

impl Delta {
    pub fn add_visit(&mut self, visit: &Visit) {
        let second = visit.id.time.second();
        for slate in &visit.slates {
            let occasion = Occasion {
                arrived: second,
                module: slate.module,
                visited: second,
                bucket: visit.bucket,
                past_clicks: slate.past_clicks,
                conduct: Conduct::NonClick,
                profile: visit.profile.clone(),
            };
            self.totals_of(slate.module, visit.bucket).visits += 1;
            self.group_of(&occasion, visit.user, visit.id).visits += 1;
            if !slate.wait_for_views {
                self.add_showings(occasion, slate.spots());
            }
        }
    }

    pub fn add_event(&mut self, event: &Event) {
        for revision in &event.revisions {
            let occasion = Occasion {
                arrived: event.arrived.second(),
                module: revision.module,
                visited: event.visit.time.second(),
                bucket: event.bucket,
                past_clicks: revision.past_clicks,
                conduct: revision.after,
                profile: event.profile.clone(),
            };
            let click = event.click().filter(|(module, _)| *module == revision.module).map(|(_, spot)| spot);
            if click.is_some() {
                self.group_of(&occasion, event.user, event.visit).clicks += 1;
            }
            if !revision.newly_shown.is_empty() {
                self.add_showings(occasion.clone(), revision.newly_shown.iter().copied());
            }
            if click.is_some() || revision.before != revision.after {
                self.amend(Amendment { occasion, before: revision.before, shown: revision.shown.clone(), click });
            }
        }
        match &event.action {
            Action::ClickOther { modules } => {
                modules.iter().for_each(|&module| self.totals_of(module, event.bucket).clicks_other += 1);
            }
            Action::Outcome { module, .. } => self.totals_of(*module, event.bucket).outcomes += 1,
            Action::View | Action::Click { .. } => {}
        }
    }

    /// As if its events had come with it. It is no part of any bucket test.
    pub fn add_lesson(&mut self, lesson: &Lesson, profile: Profile) {
        let Lesson { module, bucket, past_clicks, conduct, .. } = *lesson;
        let second = Time::second(lesson.time);
        let occasion = Occasion { arrived: second, module, visited: second, bucket, past_clicks, conduct, profile };
        let shown = lesson.showings.iter().map(|(spot, _)| *spot);
        for spot in lesson.clicks() {
            let occasion = occasion.clone();
            self.amend(Amendment { occasion, before: conduct, shown: shown.clone().collect(), click: Some(spot) });
        }
        self.totals_of(module, bucket).visits += 1;
        self.add_showings(occasion, shown);
    }

    pub fn merge(&mut self, other: Delta) {
        for (occasion, spots) in other.showings {
            let own = self.showings.entry(occasion).or_default();
            spots.into_iter().for_each(|(spot, count)| *own.entry(spot).or_default() += count);
        }
        self.amendments.extend(other.amendments);
        other.totals.into_iter().for_each(|(key, totals)| *self.totals.entry(key).or_default() += totals);
        other.groups.into_iter().for_each(|(key, count)| *self.groups.entry(key).or_default() += count);
    }

    fn add_showings(&mut self, occasion: Occasion, spots: impl Iterator<Item = Spot>) {
        let totals = self.totals.entry((occasion.module, occasion.bucket)).or_default();
        let counts = self.showings.entry(occasion).or_default();
        for spot in spots {
            *counts.entry(spot).or_default() += 1;
            totals.showings += 1;
        }
    }

    fn amend(&mut self, amendment: Amendment) {
        let Occasion { module, bucket, .. } = amendment.occasion;
        self.totals_of(module, bucket).clicks += u64::from(amendment.click.is_some());
        self.amendments.push(amendment);
    }

    /// An anonymous visit is a user of its own. Its number is hashed, as dealing visits out in turn would hide chance.
    fn group_of(&mut self, occasion: &Occasion, user: Option<UserKey>, visit: VisitId) -> &mut Count {
        let hash = user.map_or_else(|| xxh3_64(&visit.number.to_le_bytes()), |user| user.0);
        let Occasion { module, bucket, visited, .. } = *occasion;
        let (number, profile) = ((hash % GROUPS as u64) as u8, occasion.profile.clone());
        self.groups.entry(Group { module, bucket, visited, number, profile }).or_default()
    }

    fn totals_of(&mut self, module: ModuleKey, bucket: BucketKey) -> &mut Totals {
        self.totals.entry((module, bucket)).or_default()
    }
}
