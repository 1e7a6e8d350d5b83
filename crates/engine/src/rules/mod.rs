//! What editors have decided, at run time. Rules bind every bucket.

mod book;

use serde::{Deserialize, Serialize};

use crate::condition::Conditions;
use crate::{Refusal, Span, Time, limits};
pub use book::{Act, Amendment, Entry, RuleId, Rulebook, Standing};

const LONGEST_NOTE: usize = 2_000;

/// It holds from `starts` up to, but not at, `ends`. Binary formats keep it as its JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(expecting = "an object with a `type`")]
pub struct Rule {
    /// None for every module.
    pub module: Option<String>,
    pub starts: Option<Time>,
    pub ends: Option<Time>,
    pub note: Option<String>,
    #[serde(flatten)]
    pub effect: Effect,
}

/// `items` pick items by their features, and are met by all if there are none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Effect {
    Pin {
        item: String,
        slot: u8,
    },
    Pull {
        item: String,
    },
    /// The logarithm of the factor halves in each `half_life` from the start.
    Boost {
        item: String,
        factor: f64,
        #[serde(default = "usual_half_life")]
        half_life: Span,
    },
    /// The item is in at least this share of the slates that it may be in.
    Minimum {
        item: String,
        share: f64,
    },
    MaxAge {
        age: Span,
        #[serde(default)]
        items: Conditions,
    },
    /// With `each`, the count is for each category of that feature.
    AtMost {
        count: u8,
        #[serde(default)]
        items: Conditions,
        each: Option<String>,
    },
    /// The items are only for the users who meet these conditions.
    Target {
        item: Option<String>,
        #[serde(default)]
        items: Conditions,
        users: Conditions,
    },
    /// An item with a language is only for the users who read it, or who name none.
    Language {},
    HideRead {},
    FrequencyCap {
        times: u8,
    },
    /// The items are always new to a user: free of fatigue, hiding and frequency caps.
    Exempt {
        item: Option<String>,
        #[serde(default)]
        items: Conditions,
    },
    EditorsOrder {},
}

fn usual_half_life() -> Span {
    Span::hours(2)
}

impl Rule {
    pub fn is_for(&self, module: &str) -> bool {
        self.module.as_deref().is_none_or(|own| own == module)
    }

    pub(crate) fn goes_by_the_visitor(&self) -> bool {
        use Effect::{Exempt, FrequencyCap, HideRead, Language, Target};
        matches!(self.effect, Target { .. } | Language {} | HideRead {} | FrequencyCap { .. } | Exempt { .. })
    }

    /// The one that it names, if any.
    pub fn item(&self) -> Option<&str> {
        match &self.effect {
            Effect::Pin { item, .. }
            | Effect::Pull { item }
            | Effect::Boost { item, .. }
            | Effect::Minimum { item, .. } => Some(item),
            Effect::Target { item, .. } | Effect::Exempt { item, .. } => item.as_deref(),
            _ => None,
        }
    }

    /// Checks what can be told from the rule alone, and starts it no earlier than `now`.
    pub fn checked(self, now: Time) -> Result<Rule, Refusal> {
        for (field, id) in [("module", self.module.as_deref()), ("item", self.item())] {
            id.map_or(Ok(()), limits::check_id).map_err(|reason| Refusal::new(field, reason))?;
        }
        let starts = self.starts.map_or(now, |starts| starts.max(now));
        let (field, reason) = match &self.effect {
            _ if self.ends.is_some_and(|ends| ends <= starts) => ("ends", format!("must be after {starts}")),
            _ if self.note.as_ref().is_some_and(|note| note.len() > LONGEST_NOTE) => {
                ("note", format!("the limit is {LONGEST_NOTE} bytes"))
            }
            Effect::Pin { .. } if self.module.is_none() => ("module", "is needed for a pin".into()),
            Effect::Pin { slot, .. } if !(1..=limits::SLOTS).contains(&usize::from(*slot)) => {
                ("slot", format!("must be from 1 to {}", limits::SLOTS))
            }
            Effect::Boost { factor, .. } if !(0.001..=1_000.0).contains(factor) => {
                ("factor", "must be from 0.001 to 1000".into())
            }
            Effect::Boost { half_life: Span(..1_000), .. } => ("half_life", "must be at least 1s".into()),
            Effect::Minimum { share, .. } if !(0.0001..=1.0).contains(share) => {
                ("share", "must be from 0.0001 to 1, such as 0.1 for a tenth of slates".into())
            }
            Effect::MaxAge { age: Span(0), .. } => ("age", "must be more than 0".into()),
            Effect::AtMost { items, each: None, .. } if items.is_empty() => {
                ("each", "give `each`, `items` or both, or the rule would only shorten slates".into())
            }
            Effect::Target { users, .. } if users.is_empty() => ("users", "needs a condition".into()),
            Effect::Target { item: None, items, .. } | Effect::Exempt { item: None, items } if items.is_empty() => {
                ("item", "give `item` or `items`".into())
            }
            Effect::FrequencyCap { times } if !(1..=100).contains(times) => ("times", "must be from 1 to 100".into()),
            // The journal keeps a rule as its JSON, and must be able to read it again.
            _ if serde_json::from_value::<Rule>(serde_json::json!(self)).is_err() => {
                ("ends", "is out of range, or another time is".into())
            }
            _ => return Ok(Rule { starts: Some(starts), ..self }),
        };
        Err(Refusal::new(field, reason))
    }

    /// When it first holds, once it has been checked.
    pub(crate) fn start(&self) -> Time {
        self.starts.unwrap_or_default()
    }

    fn end(&self) -> Time {
        self.ends.unwrap_or(Time::MAX)
    }
}

/// Postcard cannot read what is tagged or flattened.
mod as_json {
    use std::sync::Arc;

    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    use super::Rule;

    pub fn serialize<S: Serializer>(rule: &Arc<Rule>, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::to_string(rule).expect("rules serialise").serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Rule>, D::Error> {
        serde_json::from_str(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
