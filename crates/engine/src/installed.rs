//! The fitted models that a site has in service, and what they make of a visitor.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::config::Recipe;
use crate::keys::{ModelKey, ModuleKey};
use crate::learn::ModelLearner;
use crate::segmentation::Segmentation;
use crate::{Features, Time};

/// A model that was fitted, or read from a file, as its recipe says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Installed {
    /// Rises with each model that takes this one's place.
    pub version: u32,
    pub since: Time,
    /// How many slates the site had served by then.
    pub slates: u64,
    pub recipe: Recipe,
    pub segmentation: Segmentation,
}

/// A model swap. It carries what the new model learnt from earlier traffic, so that replaying it needs none of that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Installation {
    pub key: ModelKey,
    pub model: Arc<Installed>,
    pub(crate) warmed: Vec<(ModuleKey, ModelLearner)>,
}

pub type Models = BTreeMap<ModelKey, Arc<Installed>>;

/// What the models made of a visitor. The visit's token carries it, so that a late click needs no features.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Profile {
    segments: SmallVec<[SegmentKey; 2]>,
}

/// A segment of one version of one model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SegmentKey {
    pub model: ModelKey,
    pub version: u32,
    pub index: u8,
}

impl Profile {
    pub fn of(features: &Features, models: &Models) -> Profile {
        let place = |(&model, installed): (&ModelKey, &Arc<Installed>)| SegmentKey {
            model,
            version: installed.version,
            index: installed.segmentation.segment_of(features) as u8,
        };
        Profile { segments: models.iter().map(place).collect() }
    }

    pub fn segments(&self) -> &[SegmentKey] {
        &self.segments
    }

    /// None if the visit was decided under another version.
    pub fn segment(&self, model: ModelKey, version: u32) -> Option<usize> {
        let found = self.segments.iter().find(|key| (key.model, key.version) == (model, version));
        found.map(|key| key.index.into())
    }
}
