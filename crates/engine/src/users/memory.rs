//! One user's recent clicks, and the interests that they show.

use serde::{Deserialize, Serialize};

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
/// A map's entry, with its spare room, and the allocator's share.
const OVERHEAD: usize = 2 * size_of::<Memory>() + 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// Oldest first.
    clicks: Vec<(ModuleKey, Time)>,
    /// Strongest first.
    interests: Vec<(String, f32)>,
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

    pub(super) fn add_click(&mut self, module: ModuleKey, time: Time, topics: Vec<String>) {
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

    /// About how many bytes it holds.
    pub(super) fn size(&self) -> u64 {
        let topics: usize = self.interests.iter().map(|(topic, _)| topic.len().next_multiple_of(16)).sum();
        (OVERHEAD + size_of_val(&*self.clicks) + size_of_val(&*self.interests) + topics) as u64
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
