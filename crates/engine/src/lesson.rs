//! A slate of the past, with all that followed from it.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::interpretation::Conduct;
use crate::join::{Mark, Marks};
use crate::keys::{BucketKey, ModuleKey, UserKey};
use crate::record::{Spot, Visit};
use crate::users::Deed;
use crate::{Features, Time};

/// What logs are replayed as, and what new models are fitted and warmed on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    pub time: Time,
    pub module: ModuleKey,
    pub bucket: BucketKey,
    pub user: Option<UserKey>,
    /// As they were at the visit, with the user's interests.
    pub features: Features,
    pub past_clicks: Option<u8>,
    pub conduct: Conduct,
    /// Each with whether it was clicked. A replay may keep only some of a slate's.
    pub showings: SmallVec<(Spot, bool), 4>,
}

impl Lesson {
    /// One for each of the visit's slates. `marks` are the events that it had.
    pub fn of<'a>(visit: &'a Visit, marks: &'a Marks) -> impl Iterator<Item = Lesson> + 'a {
        (0..).zip(&visit.slates).map(|(index, slate)| Lesson {
            time: visit.id.time,
            module: slate.module,
            bucket: visit.bucket,
            user: visit.user,
            features: visit.features.clone(),
            past_clicks: slate.past_clicks,
            conduct: marks.conduct(index),
            showings: (slate.spots())
                .filter(|spot| !slate.wait_for_views || marks.show(index, spot.slot))
                .map(|spot| (spot, marks.has(Mark::Click { slate: index, slot: spot.slot })))
                .collect(),
        })
    }

    /// What its user did, if it has one.
    pub(crate) fn deeds(&self) -> impl Iterator<Item = Deed> {
        self.showings.iter().filter_map(|&(Spot { slot, item, .. }, clicked)| {
            let (shown, click) = ([(slot, item)][..].into(), clicked.then_some(item));
            Some(Deed { user: self.user?, time: self.time, module: self.module, shown, click })
        })
    }

    pub fn clicks(&self) -> impl Iterator<Item = Spot> {
        self.showings.iter().filter_map(|&(spot, clicked)| clicked.then_some(spot))
    }
}
