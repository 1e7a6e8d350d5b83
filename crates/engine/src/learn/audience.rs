//! A sample of the site's visitors, and the projection that is fitted to it.

use std::sync::Arc;

use masthead_models::personal::{Change, Projection, Trait, Vector};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::Features;
use crate::installed::{Profile, Projector};
use crate::keys::UserKey;

const PLACES: usize = 16_384;
/// Visitors with very many traits share these out, and so make a smaller sample.
const MOST_TRAITS: usize = 32 * PLACES;
const TRAITS_A_VISITOR: usize = 512;
/// One visit in this many replaces whoever has its place, so that the sample follows the audience at little cost.
const RENEWAL: u64 = 16;
/// The first fit waits for this many visitors. Later ones come when the sample has doubled, or in intervals of a day.
const FIRST_FIT: usize = 128;
const REFIT_EVERY: i64 = 288;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Audience {
    /// A user always has the same place, so that regulars do not crowd out the rest. Empty until someone has features.
    sample: Vec<Box<[Trait]>>,
    visitors: usize,
    traits: usize,
    visits: u64,
    pub projector: Option<Projector>,
    /// From the version before, which late clicks still carry.
    change: Option<Box<Change>>,
    /// The interval of the last fit, and how many visitors it had.
    fitted: (i64, usize),
}

impl Audience {
    pub fn observe(&mut self, user: Option<UserKey>, features: &Features) {
        if features.is_empty() {
            return;
        }
        self.visits += 1;
        self.sample.resize_with(PLACES, Box::default);
        let place = &mut self.sample[place_of(user.map_or(self.visits, |user| user.0))];
        if if place.is_empty() { self.traits < MOST_TRAITS } else { self.visits.is_multiple_of(RENEWAL) } {
            let traits: Box<[Trait]> = features.traits().take(TRAITS_A_VISITOR).collect();
            if self.traits + traits.len() - place.len() <= MOST_TRAITS + TRAITS_A_VISITOR {
                self.visitors = self.visitors + usize::from(!traits.is_empty()) - usize::from(!place.is_empty());
                self.traits = self.traits + traits.len() - place.len();
                *place = traits;
            }
        }
    }

    /// Empties their place, whoever has it.
    pub fn forget(&mut self, user: UserKey) {
        let traits = self.sample.get_mut(place_of(user.0)).map(std::mem::take).unwrap_or_default();
        self.visitors -= usize::from(!traits.is_empty());
        self.traits -= traits.len();
    }

    /// Call as an interval begins. If the projection is replaced, gives the change from the old one.
    pub fn settle(&mut self, interval: i64) -> Option<&Change> {
        let (then, before) = self.fitted;
        if self.visitors < FIRST_FIT || (self.visitors < 2 * before && interval < then + REFIT_EVERY) {
            return None;
        }
        self.fitted = (interval, self.visitors);
        let visitors: Vec<_> = self.sample.iter().map(|traits| &**traits).filter(|traits| !traits.is_empty()).collect();
        let (projection, earlier) = (Projection::fit(&visitors), self.projector.take());
        self.change = earlier.as_ref().map(|earlier| projection.change_from(&earlier.projection, &visitors).into());
        let version = earlier.map_or(0, |earlier| earlier.version.wrapping_add(1));
        self.projector = Some(Projector { version, projection: Arc::new(projection) });
        self.change.as_deref()
    }

    /// Where the visitor is in the present projection. None if that can no longer be told.
    pub fn place(&self, profile: &Profile) -> Option<Vector> {
        let Some(((version, packed), projector)) = profile.projected.as_ref().zip(self.projector.as_ref()) else {
            return Some(Vector::default());
        };
        match projector.version.wrapping_sub(*version) {
            0 => Some(Projection::unpack(packed)),
            1 => {
                Some(self.change.as_ref()?.apply(&Projection::unpack(packed).map(f64::from)).map(|entry| entry as f32))
            }
            _ => None,
        }
    }

    /// The projection alone, never to be refitted.
    pub fn frozen(&self) -> Audience {
        Audience { projector: self.projector.clone(), traits: usize::MAX / 2, ..Audience::default() }
    }
}

fn place_of(visitor: u64) -> usize {
    xxh3_64(&visitor.to_le_bytes()) as usize % PLACES
}
