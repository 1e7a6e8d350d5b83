//! What has been learnt, frozen for ranking.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use masthead_models::Gamma;
use masthead_models::outcomes::Values;
use masthead_models::popularity::{AffinityEstimates, Estimates, Model, Standing};

use super::model::Subject;
use super::panel::Panel;
use super::personal::Leanings;
use super::trained::ItemBeliefs;
use super::variants::Shares;
use crate::Time;
use crate::cached::Cached;
use crate::installed::{Installed, Profile, Projector};
use crate::keys::{ItemKey, ModelKey, ModuleKey, OutcomeKey, ShapingKey};
use crate::related::Relations;
use crate::shaping::Shaped;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub time: Time,
    pub(crate) projector: Option<Projector>,
    pub(crate) variants: Shares,
    pub(crate) modules: HashMap<ModuleKey, ModuleBeliefs>,
    pub(crate) plans: Plans,
    /// Fitted by whoever first needs them.
    pub(crate) relations: BTreeMap<ModuleKey, Arc<Cached<Relations>>>,
}

pub(crate) type Plans = BTreeMap<(ModuleKey, ShapingKey), Arc<Shaped>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ModuleBeliefs {
    pub models: Vec<(Subject, Arc<Beliefs>)>,
    pub visits_a_second: f64,
    pub median_delay_seconds: i64,
    /// Down to the lowest slot that has been shown.
    pub slot_weights: Vec<f64>,
    pub usual_slots: usize,
    pub panel: Panel,
    /// Those of the measures that policies use.
    pub values: BTreeMap<OutcomeKey, Arc<Values>>,
}

/// What one model believes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Beliefs {
    pub whole: Estimates,
    /// In order of item, what its features add to the logarithm of its click rate.
    pub promises: Vec<(ItemKey, f64)>,
    /// What the present audience multiplies every item's level by.
    pub pace: f64,
    /// For about how many seconds what is known of an item stays worth knowing.
    pub horizon: f64,
    pub leanings: Leanings,
    pub segments: Option<(ModelKey, u32, AffinityEstimates)>,
    pub trained: Option<(ModelKey, Arc<Installed>, ItemBeliefs)>,
}

impl ModuleBeliefs {
    pub fn of(&self, subject: Subject) -> Option<&Arc<Beliefs>> {
        self.models.iter().find(|(other, _)| *other == subject).map(|(_, beliefs)| beliefs)
    }
}

impl Beliefs {
    pub fn unlearnt(model: Model) -> Beliefs {
        Beliefs {
            whole: Estimates::unlearnt(model),
            promises: Vec::new(),
            pace: 1.0,
            horizon: f64::MAX,
            leanings: Leanings::default(),
            segments: None,
            trained: None,
        }
    }

    /// The visitor's segment, if these beliefs are about the segments that the profile is in.
    pub fn segment(&self, profile: &Profile) -> Option<usize> {
        self.segments.as_ref().and_then(|(model, version, _)| profile.segment(*model, *version))
    }

    pub fn segments(&self) -> usize {
        self.segments.as_ref().map_or(0, |(.., affinities)| affinities.segments())
    }

    /// `editors` is the item's standing with them.
    pub fn standing(&self, item: ItemKey, editors: f64) -> Standing {
        let promise = self.promises.binary_search_by_key(&item, |(item, _)| *item);
        Standing { editors, features: promise.map_or(0.0, |at| self.promises[at].1) }
    }

    /// About an item's click rate in slot 1, for someone new to it, in a segment or else over all visitors.
    pub fn of(&self, item: ItemKey, editors: f64, segment: Option<usize>) -> Gamma {
        let level = self.whole.of(item.0, self.standing(item, editors)).times(self.pace);
        self.segments.as_ref().zip(segment).map_or(level, |((.., own), segment)| own.of(item.0, segment, level))
    }
}
