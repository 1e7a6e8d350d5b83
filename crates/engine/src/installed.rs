//! The fitted models that a site has in service, and what they make of a visitor.

use std::collections::BTreeMap;
use std::sync::Arc;

use masthead_models::personal::{DIMENSIONS, Projection};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::config::Recipe;
use crate::keys::{ModelKey, ModuleKey};
use crate::learn::ModelLearner;
use crate::segmentation::Segmentation;
use crate::trained::{Sketch, Trained};
use crate::users::UserBeliefs;
use crate::{Features, Time};

/// A model that was fitted, or read from a file, as its recipe says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Installed {
    /// Rises with each model that takes this one's place.
    pub version: u32,
    pub since: Time,
    /// How many slates the site had served by then.
    pub slates: u64,
    /// The earlier version that a rollback brought back as this one.
    pub restores: Option<u32>,
    pub recipe: Recipe,
    pub fitted: Arc<Fitted>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fitted {
    Segments(Segmentation),
    Trained(Box<Trained>),
}

/// The projection in service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Projector {
    pub version: u8,
    pub projection: Arc<Projection>,
}

/// A model swap. It carries what the new model learnt from earlier traffic, so that replaying it needs none of that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Installation {
    pub key: ModelKey,
    pub model: Arc<Installed>,
    pub(crate) warmed: Vec<(ModuleKey, ModelLearner)>,
    pub(crate) users: UserBeliefs,
}

pub type Models = BTreeMap<ModelKey, Arc<Installed>>;

/// What the models made of a visitor. The visit's token carries it, so that a late click needs no features.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    segments: SmallVec<SegmentKey, 2>,
    /// A version of the projection, and the visitor's place in it. None at its centre.
    pub(crate) projected: Option<(u8, [i8; DIMENSIONS])>,
    /// For each module, and each version of a trained model that serves it.
    sketches: Vec<((ModuleKey, ModelKey, u32), Sketch)>,
}

/// A segment of one version of one model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SegmentKey {
    pub model: ModelKey,
    pub version: u32,
    pub index: u8,
}

impl SegmentKey {
    /// For models that know segments only as numbers.
    pub(crate) fn number(self) -> u64 {
        u64::from(self.model.0) << 32 | u64::from(self.version << 8) | u64::from(self.index)
    }
}

impl Installed {
    pub fn segmentation(&self) -> Option<&Segmentation> {
        if let Fitted::Segments(segmentation) = &*self.fitted { Some(segmentation) } else { None }
    }

    pub fn trained(&self) -> Option<&Trained> {
        if let Fitted::Trained(trained) = &*self.fitted { Some(trained) } else { None }
    }
}

impl Profile {
    pub(crate) fn of(features: &Features, models: &Models, projector: Option<&Projector>) -> Profile {
        let segments = models.iter().filter_map(|(&model, installed)| {
            let index = installed.segmentation()?.segment_of(features) as u8;
            Some(SegmentKey { model, version: installed.version, index })
        });
        let projector = projector.filter(|_| !features.is_empty());
        let projected = projector.map(|own| (own.version, own.projection.of(features.traits())));
        let projected = projected.filter(|(_, place)| *place != [0; DIMENSIONS]);
        Profile { segments: segments.collect(), projected, sketches: Vec::new() }
    }

    pub(crate) fn add_sketch(&mut self, module: ModuleKey, model: ModelKey, version: u32, sketch: Sketch) {
        self.sketches.push(((module, model, version), sketch));
    }

    pub(crate) fn sketch(&self, module: ModuleKey, model: ModelKey, version: u32) -> Option<&Sketch> {
        self.sketches.iter().find(|(of, _)| *of == (module, model, version)).map(|(_, sketch)| sketch)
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
