//! A module's pool, laid out for ranking. It holds until an item is edited, starts or ends.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::related::WordIndex;
use crate::catalog::{Listing, Module};
use crate::keys::{ItemKey, ModuleKey, PoolKey};
use crate::record::Pool;
use crate::users::tag;
use crate::{Item, Time, link};

/// Everything in ranking refers to an item by its index here, which is its place in the editors' order.
#[derive(Debug)]
pub(super) struct Lineup {
    pub module: Arc<Module>,
    pub until: Time,
    pub listings: Vec<(ItemKey, Arc<Listing>)>,
    /// Every index, in order.
    pub all: Vec<u16>,
    pub pool: Arc<Pool>,
    pub has_variants: bool,
    indices: HashMap<ItemKey, u16>,
    sorted_keys: Vec<ItemKey>,
    words: OnceLock<WordIndex>,
    by_tag: HashMap<u32, u16>,
    /// By each of [`link::hashes`]. None where the same page is on several hosts.
    by_link: OnceLock<HashMap<u64, Option<(ItemKey, u64)>>>,
    /// For each topic, its items, and its share of the topics of each. Made for the first user who has clicked.
    by_topic: OnceLock<HashMap<u32, Vec<(u16, f32)>>>,
}

impl Lineup {
    pub fn new(key: ModuleKey, module: &Arc<Module>, now: Time) -> Lineup {
        let listings: Vec<_> = module.pool(now).into_iter().map(|(key, listing)| (key, listing.clone())).collect();
        let keys = || listings.iter().map(|(key, _)| *key);
        let items = listings.iter().map(|(_, listing)| listing.item.id.clone()).collect();
        let mut sorted_keys: Vec<_> = keys().collect();
        sorted_keys.sort_unstable();
        Lineup {
            module: module.clone(),
            until: module.next_change(now),
            pool: Arc::new(Pool { key: PoolKey::of(key, keys()), module: module.id.clone(), items }),
            indices: keys().zip(0..).collect(),
            has_variants: listings.iter().any(|(_, listing)| !listing.variants.is_empty()),
            all: (0..listings.len() as u16).collect(),
            sorted_keys,
            words: OnceLock::new(),
            by_tag: keys().map(tag).zip(0..).collect(),
            by_link: OnceLock::new(),
            by_topic: OnceLock::new(),
            listings,
        }
    }

    pub fn index(&self, item: ItemKey) -> Option<u16> {
        self.indices.get(&item).copied()
    }

    #[inline]
    pub fn key(&self, index: u16) -> ItemKey {
        self.listings[usize::from(index)].0
    }

    pub fn item(&self, index: u16) -> &Item {
        &self.listings[usize::from(index)].1.item
    }

    /// Among the module's items, live or not. The host counts only where it must, so that relative links and a staging
    /// site's find their items too.
    pub fn key_of_link(&self, link: &str) -> Option<ItemKey> {
        let by_link = self.by_link.get_or_init(|| {
            let (mut by_link, live) = (HashMap::default(), self.listings.iter().map(|(key, own)| (key, own)));
            let links = live
                .chain(&self.module.listings)
                .filter_map(|(key, own)| Some((*key, link::hashes(own.item.url.as_ref()?)?)));
            for (key, hashes @ [whole, _]) in links {
                for hash in hashes {
                    let first = by_link.entry(hash).or_insert(Some((key, whole)));
                    *first = first.filter(|(_, other)| *other == whole);
                }
            }
            by_link
        });
        link::hashes(link)?.iter().find_map(|hash| *by_link.get(hash)?).map(|(key, _)| key)
    }

    pub fn shares_an_item_with(&self, other: &Lineup) -> bool {
        let (mut own, mut others) = (&self.sorted_keys[..], &other.sorted_keys[..]);
        while let (Some(one), Some(other)) = (own.first(), others.first()) {
            if one == other {
                return true;
            }
            (own, others) = (&own[usize::from(one < other)..], &others[usize::from(other < one)..]);
        }
        false
    }

    pub fn word_index(&self) -> &WordIndex {
        self.words.get_or_init(|| WordIndex::new(self))
    }

    pub fn index_of_tag(&self, tag: u32) -> Option<u16> {
        self.by_tag.get(&tag).copied()
    }

    pub fn about(&self, topic: u32) -> &[(u16, f32)] {
        let by_topic = self.by_topic.get_or_init(|| {
            let mut by_topic = HashMap::<_, Vec<_>>::default();
            for ((_, listing), index) in self.listings.iter().zip(0..) {
                let share = (listing.topics.len() as f32).sqrt().recip();
                listing.topics.iter().for_each(|&topic| by_topic.entry(topic).or_default().push((index, share)));
            }
            by_topic
        });
        by_topic.get(&topic).map_or(&[], Vec::as_slice)
    }

    /// The candidates that are live, each once, in their order.
    pub fn eligible(&self, candidates: &[ItemKey]) -> Vec<u16> {
        let mut listed = vec![false; self.listings.len()];
        let live = candidates.iter().filter_map(|&candidate| self.index(candidate));
        live.filter(|&index| !std::mem::replace(&mut listed[usize::from(index)], true)).collect()
    }
}
