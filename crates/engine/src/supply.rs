//! Items from a source, such as a feed or a table, that is read again and again while editors change the same items.
//!
//! What the source said last is kept. A field that still has that value follows the source, and any other is an editor's.

use std::collections::BTreeMap;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::catalog::{Catalog, Edit, ItemsChange, Module};
use crate::features::Value;
use crate::item::ItemPatch;
use crate::keys::{ItemKey, ModuleKey};
use crate::rules::{Effect, Standing};
use crate::{Features, Item, Refusal, Span, Time, limits};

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
    /// For an item that its module no longer has.
    pub(crate) fn is_worth_keeping(&self, now: Time) -> bool {
        !self.sources.is_empty() || self.is_removed && self.item.ends.is_some_and(|ends| now < ends + REMOVAL_LASTS)
    }
}

impl Catalog {
    /// The change that follows from `source` listing these items and no others. None if there is nothing new.
    ///
    /// An item that no source lists any more ends, but not while a rule promotes it.
    pub fn prepare_supply(
        &self,
        module: &str,
        source: &str,
        patches: Vec<ItemPatch>,
        now: Time,
    ) -> Result<Option<ItemsChange>, Refusal> {
        if patches.len() > limits::LIVE_ITEMS + limits::SCHEDULED_ITEMS {
            let most = limits::LIVE_ITEMS + limits::SCHEDULED_ITEMS;
            return Err(Refusal::new("items", format!("the limit is {most} items from one source")));
        }
        let (listed, empty) = (self.merge(module, patches, None)?, Module::new(module));
        let own = self.module(ModuleKey::of(module)).map_or(&empty, |own| own);
        let mut after = BTreeMap::new();
        let mut order: Vec<_> = listed.iter().map(|item| ItemKey::of(&item.id)).collect();
        for (&key, item) in order.iter().zip(listed) {
            let mut supplied = own.supplied.get(&key).map(|before| (**before).clone()).unwrap_or_default();
            if supplied.sources.iter().all(|other| other != source) {
                supplied.sources.push(source.into());
            }
            if supplied.sources[0] == source {
                supplied.item = item;
            }
            after.insert(key, supplied);
        }
        let promoted = self.promoted(now);
        for (&key, before) in &own.supplied {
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
            let (before, current) = (own.supplied.get(&key), own.listings.get(&key).map(|listing| &listing.item));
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
        if items.is_empty() && changed.is_empty() {
            return Ok(None);
        }
        own.check_room_for(&items, now)?;
        Ok(Some(ItemsChange { module: module.into(), edit: Edit::Supply(items, changed) }))
    }

    fn promoted(&self, now: Time) -> HashSet<ItemKey> {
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
