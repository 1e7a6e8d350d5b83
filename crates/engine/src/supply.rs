//! Items from a source, such as a feed or a table, that is read again and again while editors change the same items.
//!
//! What the source said last is kept. A field that still has that value follows the source, and any other is an editor's.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::catalog::{Catalog, Edit, ItemsChange, Module};
use crate::features::Value;
use crate::item::ItemPatch;
use crate::keys::{ItemKey, ModuleKey};
use crate::rules::{Effect, Standing};
use crate::{Features, Item, Refusal, Span, Time, limits, link};

/// An item that an editor removed stays out even if it leaves its sources and is back within this time.
const REMOVAL_LASTS: Span = Span::days(30);

/// An item as its source last described it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Supplied {
    pub(crate) item: Item,
    /// Those that list it now. The first is the one that it follows.
    sources: Vec<String>,
    /// By an editor.
    pub(crate) is_removed: bool,
}

impl Supplied {
    pub(crate) fn is_listed(&self) -> bool {
        !self.sources.is_empty()
    }

    /// For an item that its module no longer has.
    pub(crate) fn is_worth_keeping(&self, now: Time) -> bool {
        self.is_listed() || self.is_removed && self.item.ends.is_some_and(|ends| now < ends + REMOVAL_LASTS)
    }
}

/// How the items that a source lists are told from each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Identity {
    Id,
    /// As for a feed, whose ids may change, or may mean something else in another feed.
    LinkOrId,
}

impl Catalog {
    /// The change that follows from `source` listing these items and no others. None if there is nothing new.
    pub fn prepare_supply(
        &self,
        module: &str,
        (source, identity): (&str, Identity),
        patches: Vec<ItemPatch>,
        now: Time,
    ) -> Result<Option<ItemsChange>, Refusal> {
        let most = limits::LIVE_ITEMS + limits::SCHEDULED_ITEMS;
        if patches.len() > most {
            return Err(Refusal::new("items", format!("the limit is {most} items from one source")));
        }
        let (mut listed, empty) = (self.merge(module, patches, None)?, Module::new(module));
        let own = self.module(ModuleKey::of(module)).map_or(&empty, |own| own);
        if identity == Identity::LinkOrId {
            own.recognise(source, &mut listed);
        }
        let Some(edit) = own.supply(source, listed, &self.promoted(now), now) else { return Ok(None) };
        own.check_room_for(edit.items(), now)?;
        Ok(Some(ItemsChange { module: module.into(), edit }))
    }

    /// The items that outlast their sources, for as long as a rule promotes them.
    pub(crate) fn promoted(&self, now: Time) -> HashSet<ItemKey> {
        let current = self.rules().entries().filter(|(_, entry)| {
            let is_promotion = match entry.rule.effect {
                Effect::Pin { .. } | Effect::Minimum { .. } => true,
                // One with no end would keep its item for ever, long after it had faded.
                Effect::Boost { factor, half_life, .. } => factor > 1.0 && now - entry.rule.start() < half_life,
                _ => false,
            };
            is_promotion && matches!(entry.standing(now), Standing::Active | Standing::Scheduled)
        });
        current.filter_map(|(_, entry)| entry.rule.item().map(ItemKey::of)).collect()
    }
}

impl Module {
    /// Gives each entry of a feed the id that its story already has here.
    fn recognise(&self, source: &str, listed: &mut Vec<Item>) {
        let hash = |item: &Item| Some(link::hashes(item.url.as_ref()?)?[0]);
        let known = self.listings.values().map(|own| &own.item).chain(self.supplied.values().map(|own| &own.item));
        let (by_link, mut seen): (HashMap<_, _>, _) =
            (known.filter_map(|own| Some((hash(own)?, &own.id))).collect(), HashSet::default());
        listed.retain_mut(|item| {
            let namesake = self.supplied.get(&ItemKey::of(&item.id));
            let is_anothers = namesake.is_some_and(|own| own.sources.first().is_some_and(|first| first != source));
            match hash(item).map(|own| (own, by_link.get(&own))) {
                Some((_, Some(id))) => item.id.clone_from(id),
                Some((own, None)) if is_anothers => item.id = format!("{own:016x}"),
                _ => {}
            }
            // A feed may give the time of the latest correction, which does not make a story new.
            let first_seen = self.supplied.get(&ItemKey::of(&item.id)).and_then(|own| own.item.starts);
            item.starts = item.starts.into_iter().chain(first_seen).min();
            seen.insert(ItemKey::of(&item.id).0) && hash(item).is_none_or(|own| seen.insert(own))
        });
    }

    /// An item that no source lists any more ends, unless it is `promoted`.
    pub(crate) fn supply(
        &self,
        source: &str,
        listed: Vec<Item>,
        promoted: &HashSet<ItemKey>,
        now: Time,
    ) -> Option<Edit> {
        let mut after = BTreeMap::new();
        let mut order: Vec<_> = listed.iter().map(|item| ItemKey::of(&item.id)).collect();
        for (&key, item) in order.iter().zip(listed) {
            let mut supplied = self.supplied.get(&key).map(|before| (**before).clone()).unwrap_or_default();
            if supplied.sources.iter().all(|other| other != source) {
                supplied.sources.push(source.into());
            }
            if supplied.sources[0] == source {
                supplied.item = item;
            }
            after.insert(key, supplied);
        }
        for (&key, before) in &self.supplied {
            if !after.contains_key(&key)
                && (before.sources.is_empty() || before.sources.iter().any(|own| own == source))
            {
                let mut left = (**before).clone();
                left.sources.retain(|other| other != source);
                if left.sources.is_empty() && !left.item.has_ended(now) && !promoted.contains(&key) {
                    (left.item.starts, left.item.ends) = (left.item.starts.map(|starts| starts.min(now)), Some(now));
                }
                order.push(key);
                after.insert(key, left);
            }
        }

        let (mut items, mut changed) = (Vec::new(), Vec::new());
        for (key, supplied) in order.into_iter().filter_map(|key| after.remove_entry(&key)) {
            let (before, current) = (self.supplied.get(&key), self.listings.get(&key).map(|listing| &listing.item));
            let item = match current {
                Some(current) => {
                    Some(follow(current, before.map_or(&Item::default(), |own| &own.item), &supplied.item))
                }
                None if supplied.is_removed || supplied.sources.is_empty() || supplied.item.has_ended(now) => None,
                None => Some(supplied.item.clone()),
            };
            items.extend(item.filter(|item| Some(item) != current));
            changed.extend(Some(supplied).filter(|supplied| before.is_none_or(|before| **before != *supplied)));
        }
        (!items.is_empty() || !changed.is_empty()).then_some(Edit::Supply(items, changed))
    }
}

/// `current`, with each field that is as the source `had` it changed to what the source `has`.
fn follow(current: &Item, had: &Item, has: &Item) -> Item {
    fn field<T: PartialEq + Clone>(current: &T, had: &T, has: &T) -> T {
        if current == had { has } else { current }.clone()
    }
    let features = || {
        let [current, had, has] =
            [current, had, has].map(|item| item.features.iter().collect::<BTreeMap<&str, Value<'_>>>());
        let names = current.keys().chain(has.keys().filter(|name| !current.contains_key(*name)));
        let merged = names.filter_map(|name| Some((*name, field(&current.get(name), &had.get(name), &has.get(name))?)));
        merged.map(|(name, value)| (name, value.clone())).collect::<BTreeMap<_, _>>().into_iter().collect::<Features>()
    };
    let (starts, ends) = (field(&current.starts, &had.starts, &has.starts), field(&current.ends, &had.ends, &has.ends));
    Item {
        id: current.id.clone(),
        title: field(&current.title, &had.title, &has.title),
        text: field(&current.text, &had.text, &has.text),
        url: field(&current.url, &had.url, &has.url),
        image: field(&current.image, &had.image, &has.image),
        language: field(&current.language, &had.language, &has.language),
        priority: field(&current.priority, &had.priority, &has.priority),
        // One of these may be the editor's and the other the source's.
        starts: starts.map(|starts| starts.min(ends.unwrap_or(Time::MAX))),
        ends,
        features: if had.features == has.features { current.features.clone() } else { features() },
        variants: field(&current.variants, &had.variants, &has.variants),
    }
}
