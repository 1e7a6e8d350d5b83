//! What is known of one visitor, laid out for one module.

use smallvec::SmallVec;

use super::lineup::Lineup;
use crate::Time;
use crate::keys::{ItemKey, ModelKey, ModuleKey, UserKey};
use crate::trained::UserBelief;
use crate::users::{Familiarity, Remembered};

#[derive(Clone, Debug, Default)]
pub struct Viewer {
    pub past_clicks: Option<u8>,
    /// For each item of the lineup, or empty if the visitor is new to them all.
    pub(super) familiarity: SmallVec<Familiarity, 64>,
    /// Those of the trained models that serve the module, each with its version.
    pub(super) beliefs: Vec<(ModelKey, u32, UserBelief)>,
    /// The slate that a steady module keeps for them.
    pub(super) held: SmallVec<ItemKey, 4>,
}

impl Viewer {
    pub(super) fn of(user: UserKey, module: ModuleKey, lineup: &Lineup, users: &Remembered, now: Time) -> Viewer {
        let mut familiarity = SmallVec::<Familiarity, 64>::new();
        let items = lineup.listings.len();
        users.for_each_sighting(user, |tag, history| {
            if let Some(index) = lineup.index_of_tag(tag) {
                familiarity.resize(items, Familiarity::default());
                familiarity[usize::from(index)].history = history;
            }
        });
        let past_clicks = users.with_memory(user, |memory| {
            let Some(memory) = memory else { return 0 };
            let mut likings: SmallVec<f32, 64> = smallvec::from_elem(0.0, items);
            for (topic, liking) in memory.likings() {
                lineup.about(topic).iter().for_each(|&(index, share)| likings[usize::from(index)] += share * liking);
            }
            familiarity.resize(items, Familiarity::default());
            familiarity.iter_mut().zip(likings).for_each(|(own, liking)| *own = own.with_liking(liking));
            memory.past_clicks(module, now)
        });
        Viewer { past_clicks: Some(past_clicks), familiarity, ..Viewer::default() }
    }

    pub(super) fn familiarity(&self, index: u16) -> Familiarity {
        self.familiarity.get(usize::from(index)).copied().unwrap_or_default()
    }
}
