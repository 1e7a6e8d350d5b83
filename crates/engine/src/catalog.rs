//! The modules, their items, and the rules for those.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet};
use masthead_models::personal::Term;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::cached::Cached;
use crate::item::ItemPatch;
use crate::keys::{ItemKey, ModuleKey, VariantKey};
use crate::rules::{Amendment, Rulebook};
use crate::supply::Supplied;
use crate::variant::Variant;
use crate::{Config, Item, Refusal, Span, Time, limits};

/// An ended item stays this long, for reports and in case an editor extends it.
const ENDED_ITEMS_STAY: Span = Span::hours(24);

/// Bounds what one outlandish priority can do to an item's prior.
const MOST_STANDING: f64 = 2.5;

/// Cheap to clone: a change copies only the module that it touches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    version: u64,
    modules: BTreeMap<ModuleKey, Arc<Module>>,
    /// The modules that take their items from another, each with that one's id.
    borrowers: BTreeMap<ModuleKey, String>,
    rules: Arc<Rulebook>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Module {
    pub id: String,
    pub listings: BTreeMap<ItemKey, Arc<Listing>>,
    pub(crate) supplied: BTreeMap<ItemKey, Arc<Supplied>>,
    /// The mean and standard deviation of the items' priorities, as of the last change.
    usual_priority: (f64, f64),
}

/// An item, and when it first came into its module.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub item: Item,
    arrival: Arrival,
    pub(crate) terms: Vec<Term>,
    /// Hashes of the item's topics.
    pub(crate) topics: Vec<u32>,
    pub(crate) variants: Vec<VariantKey>,
    #[serde(skip)]
    words: Cached<Vec<u32>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Arrival {
    time: Time,
    upload: u64,
    place: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemsChange {
    pub module: String,
    pub edit: Edit,
}

/// Items are whole here: merging is done before a change reaches the journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Edit {
    Put(Vec<Item>),
    ReplaceAll(Vec<Item>),
    Remove(String),
    /// Puts items, and notes what their sources now say.
    Supply(Vec<Item>, Vec<Supplied>),
}

impl Edit {
    /// Those that it writes.
    pub fn items(&self) -> &[Item] {
        match self {
            Edit::Put(items) | Edit::ReplaceAll(items) | Edit::Supply(items, _) => items,
            Edit::Remove(_) => &[],
        }
    }
}

impl Listing {
    /// From which its age counts.
    pub fn published(&self) -> Time {
        self.item.starts.unwrap_or(self.arrival.time)
    }

    pub(crate) fn words(&self) -> &[u32] {
        self.words.get_or_init(|| self.item.words())
    }

    /// By priority, then newest first. Items of one upload keep the order in which it listed them.
    fn editors_order(&self, other: &Listing) -> Ordering {
        let age = |listing: &Listing| (listing.published(), listing.arrival.upload);
        (other.item.priority.partial_cmp(&self.item.priority).unwrap_or(Ordering::Equal))
            .then(age(other).cmp(&age(self)))
            .then(self.arrival.place.cmp(&other.arrival.place))
    }
}

impl Module {
    pub(crate) fn new(id: &str) -> Module {
        Module { id: id.into(), listings: BTreeMap::new(), supplied: BTreeMap::new(), usual_priority: (0.0, 0.0) }
    }

    /// Every item, live or not, in the editors' order.
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        let mut listings: Vec<_> = self.listings.values().collect();
        listings.sort_unstable_by(|a, b| a.editors_order(b));
        listings.into_iter().map(|listing| &listing.item)
    }

    /// The live items, in the editors' order.
    pub fn pool(&self, now: Time) -> Vec<(ItemKey, &Arc<Listing>)> {
        let live = self.listings.iter().filter(|(_, listing)| listing.item.is_live(now));
        let mut pool: Vec<_> = live.map(|(key, listing)| (*key, listing)).collect();
        pool.sort_unstable_by(|a, b| a.1.editors_order(b.1));
        pool
    }

    /// How far the item's priority is above the module's usual, in standard deviations, whatever scale editors use.
    pub fn standing(&self, item: &Item) -> f64 {
        let (mean, deviation) = self.usual_priority;
        // Priorities that are all alike, or too large to square, say nothing.
        let telling = deviation.is_finite() && deviation > 1e-9 * mean.abs();
        if telling { ((item.priority - mean) / deviation).clamp(-MOST_STANDING, MOST_STANDING) } else { 0.0 }
    }

    fn edit(&mut self, edit: &Edit, upload: u64, now: Time) {
        let listed = self.listed(edit.items(), upload, now);
        let removed: Vec<_> = match edit {
            Edit::Remove(id) => vec![ItemKey::of(id)],
            Edit::ReplaceAll(_) => self.listings.keys().copied().filter(|key| !listed.contains_key(key)).collect(),
            Edit::Put(_) | Edit::Supply(..) => Vec::new(),
        };
        self.listings.extend(listed);
        for key in removed {
            self.listings.remove(&key);
            self.supplied.entry(key).and_modify(|own| Arc::make_mut(own).is_removed = true);
        }
        if let Edit::Supply(_, supplied) = edit {
            self.supplied.extend(supplied.iter().map(|own| (ItemKey::of(&own.item.id), Arc::new(own.clone()))));
        }
        let (priorities, count) =
            (self.listings.values().map(|listing| listing.item.priority), self.listings.len().max(1) as f64);
        let mean = priorities.clone().sum::<f64>() / count;
        self.usual_priority =
            (mean, (priorities.map(|priority| (priority - mean).powi(2)).sum::<f64>() / count).sqrt());
    }

    /// An item that is already here keeps its arrival.
    fn listed(&self, items: &[Item], upload: u64, time: Time) -> BTreeMap<ItemKey, Arc<Listing>> {
        let list = |(place, item): (usize, &Item)| {
            let key = ItemKey::of(&item.id);
            let arrival = self.listings.get(&key).map_or(Arrival { time, upload, place }, |listing| listing.arrival);
            let unchanged = self.listings.get(&key).filter(|listing| listing.item == *item).cloned();
            let listing = unchanged.unwrap_or_else(|| {
                let topics = item.topics().iter().map(|topic| xxh3_64(topic.as_bytes()) as u32).collect();
                let variants = item.variants.iter().map(Variant::key).collect();
                Arc::new(Listing {
                    item: item.clone(),
                    arrival,
                    terms: item.terms(),
                    topics,
                    variants,
                    words: Cached::default(),
                })
            });
            (key, listing)
        };
        items.iter().enumerate().map(list).collect()
    }

    /// Refuses to put `items` if too many would then be live.
    pub(crate) fn check_room_for(&self, items: &[Item], now: Time) -> Result<(), Refusal> {
        let put: HashSet<_> = items.iter().map(|item| ItemKey::of(&item.id)).collect();
        let untouched = self.listings.iter().filter(|(key, _)| !put.contains(key));
        check_room(untouched.map(|(_, listing)| &listing.item).chain(items), now)
    }

    /// The next time after `now` at which an item starts or ends.
    pub fn next_change(&self, now: Time) -> Time {
        let times = self.listings.values().flat_map(|listing| [listing.item.starts, listing.item.ends]).flatten();
        times.filter(|&time| time > now).min().unwrap_or(Time::MAX)
    }
}

impl Catalog {
    /// Rises with every change.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn module(&self, key: ModuleKey) -> Option<&Arc<Module>> {
        self.modules.get(&key)
    }

    pub fn modules(&self) -> impl Iterator<Item = (ModuleKey, &Arc<Module>)> {
        self.modules.iter().map(|(key, module)| (*key, module))
    }

    pub fn rules(&self) -> &Arc<Rulebook> {
        &self.rules
    }

    /// Refuses a change to the items of a module that has none of its own.
    pub fn check_owns_pool(&self, module: &str) -> Result<(), Refusal> {
        let refuse =
            |owner| Err(Refusal::new("module", format!("shares the pool of `{owner}`; change the items there")));
        self.borrowers.get(&ModuleKey::of(module)).map_or(Ok(()), refuse)
    }

    /// Checks an upload against the limits, and turns it into a change. Unless `replace`, it merges into what is there.
    pub fn prepare(
        &self,
        module: &str,
        patches: Vec<ItemPatch>,
        replace: bool,
        now: Time,
    ) -> Result<ItemsChange, Refusal> {
        let kept = self.module(ModuleKey::of(module)).filter(|_| !replace).map(|module| &**module);
        let items = self.merge(module, patches, kept)?;
        kept.unwrap_or(&Module::new(module)).check_room_for(&items, now)?;
        Ok(ItemsChange {
            module: module.into(),
            edit: if replace { Edit::ReplaceAll(items) } else { Edit::Put(items) },
        })
    }

    /// Refuses a module that is not there and cannot be added.
    pub fn check_module(&self, module: &str) -> Result<(), Refusal> {
        limits::check_id(module).map_err(|reason| Refusal::new("module", reason))?;
        if self.module(ModuleKey::of(module)).is_none() && self.modules.len() >= limits::MODULES {
            return Err(Refusal::new("module", format!("the limit is {} modules", limits::MODULES)));
        }
        Ok(())
    }

    /// The items that `patches` make of those in `kept`.
    pub(crate) fn merge(
        &self,
        module: &str,
        patches: Vec<ItemPatch>,
        kept: Option<&Module>,
    ) -> Result<Vec<Item>, Refusal> {
        self.check_module(module)?;
        self.check_owns_pool(module)?;
        let (mut items, mut places) = (Vec::new(), HashMap::new());
        for (place, patch) in patches.into_iter().enumerate() {
            let key = ItemKey::of(&patch.id);
            if let Some(first) = places.insert(key, place) {
                return Err(Refusal::new(format!("[{place}].id"), format!("repeats the id of item [{first}]")));
            }
            let before = kept.and_then(|module| module.listings.get(&key)).map(|listing| listing.item.clone());
            items.push(
                patch
                    .apply(before)
                    .map_err(|error| Refusal::new(format!("[{place}].{}", error.field), error.reason))?,
            );
        }
        Ok(items)
    }

    /// Adds the config's modules, and gives those that share a pool its items.
    pub(crate) fn configure(&mut self, config: &Config) {
        let pools = config.modules.iter().filter_map(|(id, module)| Some((ModuleKey::of(id), module.pool.clone()?)));
        self.borrowers = pools.collect();
        for id in config.modules.iter().flat_map(|(id, module)| module.pool.iter().chain([id])) {
            self.add_module(id);
        }
        config.modules.values().filter_map(|module| module.pool.as_ref()).for_each(|owner| drop(self.lend(owner)));
    }

    fn add_module(&mut self, id: &str) -> &mut Arc<Module> {
        self.modules.entry(ModuleKey::of(id)).or_insert_with(|| Module::new(id).into())
    }

    /// Gives the modules that it changed, and the items whose titles it did.
    pub(crate) fn apply(&mut self, change: &ItemsChange, now: Time) -> (Vec<ModuleKey>, Vec<ItemKey>) {
        self.version += 1;
        let upload = self.version;
        let module = Arc::make_mut(self.add_module(&change.module));
        let titles = change.edit.items().iter().map(|item| (ItemKey::of(&item.id), &item.title));
        let retitled =
            titles.filter(|(key, title)| module.listings.get(key).is_some_and(|own| own.item.title != **title));
        let retitled = retitled.map(|(key, _)| key).collect();
        module.edit(&change.edit, upload, now);
        (self.lend(&change.module), retitled)
    }

    pub(crate) fn amend_rules(&mut self, amendment: &Amendment, by: &str, now: Time) {
        self.version += 1;
        Arc::make_mut(&mut self.rules).apply(amendment, by, now);
    }

    /// Copies a module's items to those that share its pool, and gives it with them.
    fn lend(&mut self, owner: &str) -> Vec<ModuleKey> {
        let source = self.modules[&ModuleKey::of(owner)].clone();
        let borrowers = self.borrowers.iter().filter(|(_, from)| *from == owner).map(|(key, _)| *key);
        for key in borrowers.clone() {
            self.modules
                .entry(key)
                .and_modify(|own| *own = Arc::new(Module { id: own.id.clone(), ..(*source).clone() }));
        }
        borrowers.chain([ModuleKey::of(owner)]).collect()
    }

    /// Ends the items that only a rule was keeping. Forgets those that ended long ago, and the oldest of a module that holds more ended items than it may live ones.
    pub(crate) fn sweep(&mut self, now: Time) {
        let promoted = self.promoted(now);
        for module in self.modules.values_mut() {
            if let Some(edit) = module.supply("", Vec::new(), &promoted, now) {
                Arc::make_mut(module).edit(&edit, self.version, now);
            }
            // One that an editor has ended would otherwise come back with its source's next reading.
            let is_listed = |key: &ItemKey| module.supplied.get(key).is_some_and(|own| own.is_listed());
            let ends = module.listings.iter().filter_map(|(key, listing)| Some((listing.item.ends?, *key)));
            let mut ended: Vec<_> = ends.filter(|(ends, key)| *ends <= now && !is_listed(key)).collect();
            ended.sort_unstable();
            let stale = ended.partition_point(|(ends, _)| *ends + ENDED_ITEMS_STAY <= now);
            for (_, key) in &ended[..stale.max(ended.len().saturating_sub(limits::LIVE_ITEMS))] {
                Arc::make_mut(module).listings.remove(key);
            }
            let gone = module
                .supplied
                .iter()
                .filter(|(key, own)| !module.listings.contains_key(key) && !own.is_worth_keeping(now));
            for key in gone.map(|(key, _)| *key).collect::<Vec<_>>() {
                Arc::make_mut(module).supplied.remove(&key);
            }
        }
    }
}

/// Refuses items of which too many would be live at once, now or later.
fn check_room<'a>(items: impl Iterator<Item = &'a Item>, now: Time) -> Result<(), Refusal> {
    let lives = items.filter(|item| !item.has_ended(now));
    let mut steps: Vec<(Time, isize)> = lives
        .flat_map(|item| [(item.starts.unwrap_or(now).max(now), 1), (item.ends.unwrap_or(Time::MAX), -1)])
        .collect();
    if steps.iter().filter(|&&(time, step)| step > 0 && time > now).count() > limits::SCHEDULED_ITEMS {
        return Err(Refusal::new("items", format!("the limit is {} items yet to start", limits::SCHEDULED_ITEMS)));
    }
    steps.sort_unstable();
    let mut live = 0;
    for (time, step) in steps {
        live += step;
        if live > limits::LIVE_ITEMS as isize {
            return Err(Refusal::new(
                "items",
                format!("at {time} more than the limit of {} would be live", limits::LIVE_ITEMS),
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn upload(catalog: &mut Catalog, items: Value, replace: bool, now: Time) -> Result<(), Refusal> {
        let change = catalog.prepare("front", serde_json::from_value(items).unwrap(), replace, now)?;
        catalog.apply(&change, now);
        Ok(())
    }

    fn in_editors_order(catalog: &Catalog) -> Vec<&Item> {
        catalog
            .module(ModuleKey::of("front"))
            .unwrap()
            .pool(Time(100))
            .iter()
            .map(|(_, listing)| &listing.item)
            .collect()
    }

    #[test]
    fn an_upload_merges_fields_and_features_and_null_clears() {
        let mut catalog = Catalog::default();
        let first = json!([{"id": "a", "title": "One", "url": "/a", "text": "Body", "features": {"x": 1, "y": ["p"]}}]);
        upload(&mut catalog, first, false, Time(0)).unwrap();
        let second = json!([{"id": "a", "title": "Two", "url": null, "features": {"x": null, "z": "q"}}]);
        upload(&mut catalog, second, false, Time(1)).unwrap();
        let item = in_editors_order(&catalog)[0];
        assert_eq!(
            (item.title.as_deref(), item.url.as_deref(), item.text.as_deref()),
            (Some("Two"), None, Some("Body"))
        );
        assert_eq!(json!(item.features), json!({"y": ["p"], "z": "q"}));
    }

    #[test]
    fn editors_order_is_priority_then_newest_and_an_edit_does_not_make_an_item_new() {
        let mut catalog = Catalog::default();
        upload(
            &mut catalog,
            json!([{"id": "b"}, {"id": "c"}, {"id": "top", "priority": 1}, {"id": "x"}]),
            false,
            Time(0),
        )
        .unwrap();
        let replacement = json!([{"id": "c"}, {"id": "b"}, {"id": "a"}, {"id": "top", "priority": 1}]);
        upload(&mut catalog, replacement, true, Time(0)).unwrap();
        let ids: Vec<_> = in_editors_order(&catalog).iter().map(|item| &item.id).collect();
        assert_eq!(ids, ["top", "a", "b", "c"]);
    }

    #[test]
    fn the_limit_counts_items_that_are_live_together() {
        let mut catalog = Catalog::default();
        let full: Value = (0..limits::LIVE_ITEMS).map(|id| json!({"id": id.to_string(), "ends": Time(100)})).collect();
        upload(&mut catalog, full, false, Time(0)).unwrap();
        upload(&mut catalog, json!([{"id": "after", "starts": Time(100)}, {"id": "7"}]), false, Time(0)).unwrap();
        let overlap = upload(&mut catalog, json!([{"id": "during", "starts": Time(99)}]), false, Time(0));
        assert!(overlap.unwrap_err().reason.contains("10000"));
        catalog.sweep(Time(100) + ENDED_ITEMS_STAY);
        assert_eq!(catalog.module(ModuleKey::of("front")).unwrap().listings.len(), 1);
    }
}
