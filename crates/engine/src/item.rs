//! A story, as editors describe it.

use masthead_models::personal::{self, Trait};
use masthead_models::text::words;
use serde::{Deserialize, Deserializer, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::features::FeaturePatch;
use crate::features::Term;
use crate::keys::VariantKey;
use crate::variant::{self, Variant};
use crate::{Features, Refusal, Time, limits, link};

/// A click on an item teaches at most this many interests, of at most this many bytes.
const TOPICS: (usize, usize) = (8, 64);
/// What is expected of an item goes by this many of its features' terms, and of its title's words.
const TERMS: (usize, usize) = (40, 24);
/// Items are compared by this much of their text.
const TEXT_BYTES: usize = 1_000;
/// The term that every item has.
pub(crate) const ANY_ITEM: personal::Term = personal::Term { group: 0, key: 0, value: 1.0 };
const TITLE: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: String,
    pub title: Option<String>,
    pub text: Option<String>,
    pub url: Option<String>,
    pub image: Option<String>,
    pub language: Option<String>,
    /// Higher comes first in the editors' order.
    pub priority: f64,
    pub starts: Option<Time>,
    pub ends: Option<Time>,
    pub features: Features,
    /// If there are any, each showing is of one of them.
    pub variants: Vec<Variant>,
}

impl Item {
    pub fn new(id: impl Into<String>) -> Item {
        Item { id: id.into(), ..Item::default() }
    }

    /// An item is live from `starts` up to, but not at, `ends`.
    pub fn is_live(&self, now: Time) -> bool {
        self.starts.is_none_or(|starts| starts <= now) && !self.has_ended(now)
    }

    pub fn has_ended(&self, now: Time) -> bool {
        self.ends.is_some_and(|ends| ends <= now)
    }

    pub fn variant(&self, key: VariantKey) -> Option<&Variant> {
        self.variants.iter().find(|variant| variant.key() == key)
    }

    pub fn check(&self) -> Result<(), Refusal> {
        limits::check_id(&self.id).map_err(|reason| Refusal::new("id", reason))?;
        link::check("url", self.url.as_deref())?;
        link::check("image", self.image.as_deref())?;
        variant::check(&self.variants)?;
        match self.starts.zip(self.ends) {
            Some((starts, ends)) if ends < starts => {
                Err(Refusal::new("ends", format!("is before the start, {starts}")))
            }
            _ => Ok(()),
        }
    }

    /// What it is about: its categories, as `feature:category`, or else the longest words of its title.
    pub fn topics(&self) -> Vec<String> {
        let labels = self.features.terms().filter_map(|(name, term)| match term {
            Term::Label(label) if label != "false" => Some(format!("{name}:{label}")),
            _ => None,
        });
        let mut topics: Vec<String> = labels.filter(|topic| topic.len() <= TOPICS.1).take(TOPICS.0).collect();
        if let Some(title) = self.title.as_deref().filter(|_| topics.is_empty()) {
            topics = words(title, self.language.as_deref());
            topics.retain(|word| word.len() <= TOPICS.1);
            // The longer a word, the more it is likely to tell.
            topics.sort_unstable_by(|one, other| (other.len(), one).cmp(&(one.len(), other)));
            topics.dedup();
            topics.truncate(TOPICS.0);
        }
        topics
    }

    /// Hashes of its categories and of the words with which its title and text begin, each once.
    pub(crate) fn words(&self) -> Vec<u32> {
        let labels = self
            .features
            .traits()
            .filter_map(|each| if let Trait::Label { label, .. } = each { Some(label) } else { None });
        let texts =
            [&self.title, &self.text].into_iter().flatten().map(|text| &text[..text.floor_char_boundary(TEXT_BYTES)]);
        let words =
            texts.flat_map(|text| words(text, self.language.as_deref())).map(|word| xxh3_64(word.as_bytes()) as u32);
        let mut hashes: Vec<_> = labels.take(TERMS.0).chain(words).collect();
        hashes.sort_unstable();
        hashes.dedup();
        hashes
    }

    /// Its features and the words of its title, each once. However many members a set has, it weighs the same.
    pub(crate) fn terms(&self) -> Vec<personal::Term> {
        let features = self.features.traits().map(|each| match each {
            Trait::Label { feature, label } => (feature, label, 1.0),
            // A small number is taken as a score, and a large one by its size, in half octaves.
            Trait::Number { feature, number } if number.abs() <= 3.0 => (feature, 0, number),
            Trait::Number { feature, number } => {
                (feature, (2.0 * number.abs().log2()).copysign(number) as i32 as u32, 1.0)
            }
        });
        let title = words(self.title.as_deref().unwrap_or_default(), self.language.as_deref());
        let title = title.iter().take(TERMS.1).map(|word| (TITLE, xxh3_64(word.as_bytes()) as u32, 1.0));
        let mut terms: Vec<_> = features.take(TERMS.0).chain(title).filter(|term| term.2 != 0.0).collect();
        terms.sort_unstable_by_key(|&(group, key, _)| (group, key));
        terms.dedup_by_key(|&mut (group, key, _)| (group, key));
        let weighted = terms.chunk_by(|one, other| one.0 == other.0).flat_map(|set| {
            set.iter().map(|&(group, key, value)| personal::Term {
                group,
                key,
                value: value / (set.len() as f32).sqrt(),
            })
        });
        std::iter::once(ANY_ITEM).chain(weighted).collect()
    }
}

/// An uploaded item. A field left out keeps its value, and a null clears it; features are merged by name likewise.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ItemPatch {
    pub id: String,
    #[serde(default, deserialize_with = "given")]
    title: Option<Option<String>>,
    #[serde(default, deserialize_with = "given")]
    text: Option<Option<String>>,
    #[serde(default, deserialize_with = "given")]
    url: Option<Option<String>>,
    #[serde(default, deserialize_with = "given")]
    image: Option<Option<String>>,
    #[serde(default, deserialize_with = "given")]
    language: Option<Option<String>>,
    #[serde(default, deserialize_with = "given")]
    priority: Option<Option<f64>>,
    #[serde(default, deserialize_with = "given")]
    starts: Option<Option<Time>>,
    #[serde(default, deserialize_with = "given")]
    ends: Option<Option<Time>>,
    #[serde(default, deserialize_with = "given")]
    features: Option<FeaturePatch>,
    #[serde(default, deserialize_with = "given")]
    variants: Option<Option<Vec<Variant>>>,
}

/// Tells a null, which is given, from a field that is left out.
pub fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// One that sets every field.
impl From<Item> for ItemPatch {
    fn from(item: Item) -> ItemPatch {
        ItemPatch::deserialize(serde_json::json!(item)).expect("an item is a valid upload")
    }
}

impl ItemPatch {
    /// Merges this into `item`, or into a blank one.
    pub fn apply(self, item: Option<Item>) -> Result<Item, Refusal> {
        let item = item.unwrap_or_default();
        let features = match self.features {
            None => item.features,
            Some(patch) => patch.over(&item.features).map_err(|reason| Refusal::new("features", reason))?,
        };
        let item = Item {
            id: self.id,
            title: self.title.unwrap_or(item.title),
            text: self.text.unwrap_or(item.text),
            url: self.url.unwrap_or(item.url),
            image: self.image.unwrap_or(item.image),
            language: self.language.unwrap_or(item.language),
            priority: self.priority.map_or(item.priority, Option::unwrap_or_default),
            starts: self.starts.unwrap_or(item.starts),
            ends: self.ends.unwrap_or(item.ends),
            features,
            variants: self.variants.map_or(item.variants, Option::unwrap_or_default),
        };
        item.check().map(|()| item)
    }
}
