//! What the journal holds: everything that came in, and everything that was decided.
//!
//! These types are stored. Changing one means a new version of the journal's format.

use std::ops::Range;
use std::sync::Arc;

use masthead_models::rivalry::Appeal;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::access::Credential;
use crate::catalog::ItemsChange;
use crate::installed::{Installation, Profile};
use crate::interpretation::Conduct;
use crate::join::Mark;
use crate::keys::{BucketKey, ItemKey, ModuleKey, OutcomeKey, PoolKey, UserKey, VariantKey};
use crate::rules::Amendment;
use crate::settings::Settings;
use crate::users::Familiarity;
use crate::{Config, Features, Lesson, Time};

/// Traffic is split into this many partitions, and only a partition is ordered.
pub const PARTITIONS: u64 = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Record {
    Visit(Visit),
    Event(Event),
    Credit(Credit),
    /// Spells out a pool, ahead of the visits that name it by its key.
    Pool(Arc<Pool>),
    Control(Time, Control),
    /// From a log that was imported.
    Lesson(Lesson),
    /// Ends each frame that a node has copied from its cluster's stream.
    Followed(Followed),
}

/// How far a node has got in its cluster's stream, by the stream's own numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Followed {
    /// 0 for a server that is alone.
    pub cluster: u64,
    pub sequence: u64,
    /// The latest that any message has had.
    pub time: Time,
    /// That of the latest change that later ones must have been checked against.
    pub last_change: u64,
}

/// The one ordered stream that every partition shares.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Control {
    Configured(Arc<Config>),
    Items(ItemsChange),
    /// With the name of whoever made it.
    Rules(Amendment, String),
    Granted(Credential),
    Revoked(String),
    /// A manual clock was set.
    Clock,
    /// Events could not be stored during these times, so the visits of then lack their clicks.
    Outage(Range<Time>),
    Installed(Arc<Installation>),
    Set(Arc<Settings>),
    Forgotten(UserKey),
    /// The journal has nothing left of those who were forgotten before this time.
    Erased(Time),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pool {
    pub key: PoolKey,
    pub module: String,
    /// The live items, in the editors' order.
    pub items: Vec<String>,
}

/// A run is one life of one server. It numbers its visits in the order in which it journals them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VisitId {
    pub time: Time,
    #[serde(with = "postcard::fixint::le")]
    pub run: u32,
    pub number: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Visit {
    pub id: VisitId,
    pub user: Option<UserKey>,
    pub bucket: BucketKey,
    /// Those that were sent, and the user's interests.
    pub features: Features,
    pub profile: Profile,
    pub slates: Vec<Slate>,
    /// None if a crash lost the visit and its token brought it back, without features, pools or propensities.
    pub versions: Option<Versions>,
}

/// What the ranker knew.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Versions {
    pub snapshot: Time,
    pub catalog: u64,
    pub config: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slate {
    pub module: ModuleKey,
    pub wait_for_views: bool,
    /// The user's recent clicks in the module. None for an anonymous visit.
    pub past_clicks: Option<u8>,
    /// How many were asked for.
    pub slots: u8,
    /// Only for a page of several random slates.
    pub appeal: Option<Appeal>,
    pub pool: Option<PoolKey>,
    /// Indices into the pool, if the request or the rules restricted it.
    pub eligible: Option<Vec<u16>>,
    /// The request's candidates, likewise, whatever the rules made of them.
    pub candidates: Option<Vec<u16>>,
    /// From the top slot down.
    pub placements: Vec<Placement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub item: ItemKey,
    pub variant: Option<VariantKey>,
    pub familiarity: Familiarity,
    pub chooser: Chooser,
    pub propensity: Option<Propensity>,
}

/// What gave an item its slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Chooser {
    /// That of the visit's bucket, within the rules.
    #[default]
    Policy,
    Pin,
    /// A steady module kept it from the user's last visit.
    Hold,
    /// The module was switched to the editors' order.
    Switch,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Propensity {
    /// P(this item in this slot), in the visit's bucket.
    pub in_slot: f64,
    /// P(this item in this slot, given the slots above), in the visit's bucket.
    pub given_above: f64,
    /// P(this item in this slot), before the bucket is drawn. Unlike a fixed bucket's own, it covers the whole pool.
    pub across_buckets: f64,
}

/// An event that has been joined to its visit: it is no duplicate, and says all that learning from it needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub arrived: Time,
    pub visit: VisitId,
    pub mark: Mark,
    pub user: Option<UserKey>,
    pub bucket: BucketKey,
    pub profile: Profile,
    pub action: Action,
    /// One for the slate that was viewed or clicked, and one for each other whose conduct changes.
    pub revisions: Vec<Revision>,
}

/// An outcome that came with a user and no visit. It is for their last click, unless it is a duplicate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Credit {
    pub arrived: Time,
    pub user: UserKey,
    pub name: String,
    pub value: f64,
    /// A hash of the sender's id for it.
    pub id: Option<OutcomeKey>,
}

/// What an event changes about one slate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub module: ModuleKey,
    pub past_clicks: Option<u8>,
    pub appeal: Option<Appeal>,
    pub before: Conduct,
    pub after: Conduct,
    /// What counted as shown before. It is left empty for a view, which changes nothing about that.
    pub shown: SmallVec<Spot, 4>,
    /// What counts as shown from now on, in a module that waits for views.
    pub newly_shown: SmallVec<Spot, 1>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    View,
    Click { module: ModuleKey, spot: Spot },
    ClickOther { modules: SmallVec<ModuleKey, 2> },
    Outcome { module: ModuleKey, spot: Spot, name: String, value: f64 },
}

/// An item in its slot.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spot {
    /// Counted from 1.
    pub slot: u8,
    pub item: ItemKey,
    pub variant: Option<VariantKey>,
    pub familiarity: Familiarity,
    pub chooser: Chooser,
}

impl Spot {
    /// For a visitor who is new to the item.
    pub fn new(slot: u8, item: ItemKey) -> Spot {
        Spot { slot, item, variant: None, familiarity: Familiarity::default(), chooser: Chooser::Policy }
    }
}

impl Record {
    pub fn time(&self) -> Option<Time> {
        match self {
            Record::Visit(visit) => Some(visit.id.time),
            Record::Event(event) => Some(event.arrived),
            Record::Credit(credit) => Some(credit.arrived),
            Record::Control(time, _) | Record::Lesson(Lesson { time, .. }) => Some(*time),
            Record::Pool(_) | Record::Followed(_) => None,
        }
    }

    /// The partition of a visit or event: by user, or else by visit. All of a visit's records share one.
    pub fn partition(&self) -> Option<u64> {
        let (user, visit) = self.origin()?;
        Some(user.map_or(visit.number, |user| user.0) % PARTITIONS)
    }

    /// The user and the visit that traffic is of. A credit or a lesson has a visit's time alone.
    pub(crate) fn origin(&self) -> Option<(Option<UserKey>, VisitId)> {
        match self {
            Record::Visit(visit) => Some((visit.user, visit.id)),
            Record::Event(event) => Some((event.user, event.visit)),
            Record::Credit(credit) => Some((Some(credit.user), VisitId { time: credit.arrived, ..VisitId::default() })),
            Record::Lesson(lesson) => Some((lesson.user, VisitId { time: lesson.time, ..VisitId::default() })),
            Record::Pool(_) | Record::Control(..) | Record::Followed(_) => None,
        }
    }
}

impl Event {
    pub fn click(&self) -> Option<(ModuleKey, Spot)> {
        if let Action::Click { module, spot } = self.action { Some((module, spot)) } else { None }
    }
}

impl Pool {
    /// About how many bytes it holds.
    pub fn size(&self) -> usize {
        size_of::<Pool>() + self.items.iter().map(|id| size_of::<String>() + id.len()).sum::<usize>()
    }
}

impl Visit {
    /// About how many bytes it holds, for queues that are bounded by size.
    pub fn size(&self) -> usize {
        let slate = |slate: &Slate| {
            let lists = [&slate.eligible, &slate.candidates].map(|list| list.as_deref().map_or(0, size_of_val));
            size_of::<Slate>() + size_of_val(&*slate.placements) + lists[0] + lists[1]
        };
        size_of::<Visit>() + self.features.size() + self.slates.iter().map(slate).sum::<usize>()
    }
}

impl Slate {
    pub fn spots(&self) -> impl Iterator<Item = Spot> {
        (1..).zip(&self.placements).map(|(slot, &Placement { item, variant, familiarity, chooser, .. })| Spot {
            chooser,
            slot,
            item,
            variant,
            familiarity,
        })
    }
}
