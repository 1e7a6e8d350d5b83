//! One user's recent clicks, and the interests that they show.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::Deed;
use super::generations::Kept;
use crate::catalog::{Catalog, Listing};
use crate::features::Value;
use crate::keys::ModuleKey;
use crate::{Features, Span, Time};

/// The feature that holds a user's interests, unless the site sends one of this name itself.
pub const INTERESTS: &str = "interests";
/// A user's clicks in all modules are remembered up to this many.
pub const MOST_PAST_CLICKS: u8 = 32;
const PAST: Span = Span::days(14);
/// Twice as many interests are tracked as are told, so that a new one has room to grow.
const INTERESTS_TOLD: usize = 8;
/// What is left of the earlier interests after each click.
const KEPT_A_CLICK: f32 = 0.9;
/// Those weaker than this share of the strongest are not told.
const LEAST_SHARE: f32 = 0.4;
/// A user's showings and clicks are counted for this many topics.
const TOPICS: usize = 48;
/// A topic's liking counts for half once it was due this many clicks.
const LIKING_CLICKS: f32 = 3.0;
/// Counting starts with a user's first click, which is taken to have followed this much exposure, a fifth of it to the
/// topics that were clicked.
const FIRST_EXPOSURE: f32 = 5.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// Oldest first.
    clicks: Vec<(ModuleKey, Time)>,
    /// Strongest first.
    interests: Vec<(String, f32)>,
    topics: Vec<(u32, Count)>,
    all: Count,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Count {
    clicks: f32,
    exposure: f32,
}

impl Memory {
    /// In the module, over the 14 days before `now`.
    pub fn past_clicks(&self, module: ModuleKey, now: Time) -> u8 {
        self.clicks.iter().filter(|&&(other, time)| other == module && time >= now - PAST).count() as u8
    }

    pub fn add_interests_to(&self, features: &mut Features) {
        let Some((_, strongest)) = self.interests.first().filter(|_| !features.has(INTERESTS)) else { return };
        let told = self.interests.iter().take(INTERESTS_TOLD).filter(|(_, weight)| *weight >= LEAST_SHARE * strongest);
        features.push(INTERESTS, &Value::Set(told.map(|(topic, _)| topic.as_str()).collect()));
    }

    /// For each topic, by its tag, how far the user's clicks on it are above their usual.
    pub(crate) fn likings(&self) -> impl Iterator<Item = (u32, f32)> {
        let usual = self.all.clicks / self.all.exposure;
        let liking = move |own: Count| (own.clicks - usual * own.exposure) / (LIKING_CLICKS + usual * own.exposure);
        self.topics.iter().map(move |&(topic, own)| (topic, liking(own)))
    }

    pub(super) fn add(&mut self, deed: &Deed, catalog: &Catalog) {
        let listing = |item| catalog.module(deed.module).and_then(|module| module.listings.get(item)).map(|own| &**own);
        let is_first = self.all.exposure == 0.0;
        if is_first {
            self.all.exposure = FIRST_EXPOSURE;
        }
        for (slot, item) in &deed.shown {
            self.count(listing(item), Count { clicks: 0.0, exposure: f32::from(*slot).sqrt().recip() });
        }
        if let Some(item) = &deed.click {
            self.count(listing(item), Count { clicks: 1.0, exposure: is_first.into() });
            self.add_click(deed.module, deed.time, listing(item).map(|own| own.item.topics()).unwrap_or_default());
        }
    }

    fn count(&mut self, listing: Option<&Listing>, added: Count) {
        let add = |count: &mut Count| {
            *count = Count { clicks: count.clicks + added.clicks, exposure: count.exposure + added.exposure }
        };
        add(&mut self.all);
        for topic in listing.into_iter().flat_map(|listing| &listing.topics) {
            let at = self.topics.iter().position(|(other, _)| other == topic).unwrap_or_else(|| {
                let weight = |at: &usize| (10.0 * self.topics[*at].1.clicks + self.topics[*at].1.exposure).to_bits();
                let weakest = (0..self.topics.len()).min_by_key(weight).filter(|_| self.topics.len() == TOPICS);
                weakest.map(|at| self.topics.swap_remove(at));
                self.topics.push((*topic, Count::default()));
                self.topics.len() - 1
            });
            add(&mut self.topics[at].1);
        }
    }

    fn add_click(&mut self, module: ModuleKey, time: Time, topics: Vec<String>) {
        self.clicks.drain(..(self.clicks.len() + 1).saturating_sub(MOST_PAST_CLICKS.into()));
        self.clicks.push((module, time));
        self.interests.iter_mut().for_each(|(_, weight)| *weight *= KEPT_A_CLICK);
        for topic in topics {
            match self.interests.iter_mut().find(|(other, _)| *other == topic) {
                Some((_, weight)) => *weight += 1.0,
                None => self.interests.push((topic, 1.0)),
            }
        }
        self.interests.sort_by(|one, other| other.1.total_cmp(&one.1));
        self.interests.truncate(2 * INTERESTS_TOLD);
        self.clicks.shrink_to_fit();
        self.interests.shrink_to_fit();
    }
}

/// A user's `latest` features with their `first` interests, for learning from all their clicks. Later interests come
/// from those very clicks, and would seem to foretell them.
pub fn with_interests_of<'f>(first: &Features, latest: &'f Features) -> Cow<'f, Features> {
    if std::ptr::eq(first, latest) || !latest.has(INTERESTS) {
        return Cow::Borrowed(latest);
    }
    let interests = first.iter().filter(|(name, _)| *name == INTERESTS);
    Cow::Owned(latest.iter().filter(|(name, _)| *name != INTERESTS).chain(interests).collect())
}

impl Kept for Memory {
    const GENERATION: Span = Span::days(30);

    fn heap(&self) -> usize {
        let names: usize = self.interests.iter().map(|(topic, _)| topic.len().next_multiple_of(16)).sum();
        let topics = self.topics.len().next_power_of_two() * size_of::<(u32, Count)>();
        size_of_val(&*self.clicks) + size_of_val(&*self.interests) + names + topics
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn interests_follow_what_is_clicked_most_and_give_way_to_the_sites_own() {
        let mut memory = Memory::default();
        for topic in ["opera", "sport", "sport", "sport", "chess", "chess"] {
            memory.add_click(ModuleKey(1), Time(0), vec![topic.into()]);
        }
        for (sent, told) in [(json!({}), json!(["sport", "chess"])), (json!({"interests": "own"}), json!("own"))] {
            let mut features = serde_json::from_value(sent).unwrap();
            memory.add_interests_to(&mut features);
            assert_eq!(json!(features), json!({"interests": told}));
        }
        let asked = [(1, 14), (1, 15), (2, 0)];
        let counts = asked.map(|(module, days)| memory.past_clicks(ModuleKey(module), Time(0) + Span::days(days)));
        assert_eq!(counts, [6, 0, 0]);
    }
}
