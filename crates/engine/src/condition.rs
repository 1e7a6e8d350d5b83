//! Conditions on features, as people write them in JSON and TOML.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Value, json};

use crate::Features;
use crate::features::Term;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Condition {
    /// The feature is one of these, or is a set that holds one, in any letter case.
    AnyOf(Vec<String>),
    /// No [`Condition::AnyOf`] of these holds. A feature that is missing is none of them.
    NoneOf(Vec<String>),
    Between {
        above: Option<f64>,
        up_to: Option<f64>,
    },
}

/// Each is on a feature, whose name may be in any letter case. In JSON, an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conditions(Vec<(String, Condition)>);

impl Condition {
    pub const SPELLING: &str =
        "a condition is a value, a list of values, a range with `above` or `up_to`, or `not` with a value or a list";

    pub fn parse(value: &Value) -> Option<Condition> {
        let label = |value: &Value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            _ => None,
        };
        let labels = |value: &Value| match value {
            Value::Array(values) if !values.is_empty() => values.iter().map(label).collect(),
            value => Some(vec![label(value)?]),
        };
        let Value::Object(parts) = value else { return labels(value).map(Condition::AnyOf) };
        if let Some(not) = parts.get("not").filter(|_| parts.len() == 1) {
            return labels(not).map(Condition::NoneOf);
        }
        let bound = |name| label(parts.get(name)?)?.parse::<f64>().ok().filter(|bound| bound.is_finite());
        let [above, up_to] = ["above", "up_to"].map(bound);
        let known = above.iter().chain(&up_to).count();
        (known > 0 && known == parts.len()).then_some(Condition::Between { above, up_to })
    }

    /// `terms` are all those of a user or an item.
    pub(crate) fn holds(&self, feature: &str, terms: &[(&str, Term<'_>)]) -> bool {
        let mut own = terms.iter().filter(|(name, _)| name.eq_ignore_ascii_case(feature));
        own.any(|(_, term)| self.names(*term)) != matches!(self, Condition::NoneOf(_))
    }

    /// A page may send `"34"` for a number, or `7` for a label.
    fn names(&self, term: Term<'_>) -> bool {
        match (self, term) {
            (Condition::AnyOf(labels) | Condition::NoneOf(labels), term) => labels.iter().any(|own| match term {
                Term::Label(label) => is_same_label(own, label),
                Term::Number(number) => own.parse() == Ok(number),
            }),
            (Condition::Between { above, up_to }, Term::Number(number)) => {
                above.is_none_or(|above| number > above) && up_to.is_none_or(|up_to| number <= up_to)
            }
            (Condition::Between { .. }, Term::Label(label)) => {
                label.parse().is_ok_and(|number| self.names(Term::Number(number)))
            }
        }
    }
}

pub(crate) fn is_same_label(one: &str, other: &str) -> bool {
    one.eq_ignore_ascii_case(other) || !one.is_ascii() && one.to_lowercase() == other.to_lowercase()
}

impl Conditions {
    /// The most in one rule or request, counting each value of a list.
    const MOST: usize = 256;

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn are_met_by(&self, features: &Features) -> bool {
        self.hold(&features.terms_named(|name| self.are_on(name)).collect::<smallvec::SmallVec<_, 8>>())
    }

    pub(crate) fn features(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|(feature, _)| feature)
    }

    pub(crate) fn are_on(&self, feature: &[u8]) -> bool {
        self.0.iter().any(|(own, _)| own.as_bytes().eq_ignore_ascii_case(feature))
    }

    pub(crate) fn hold(&self, terms: &[(&str, Term<'_>)]) -> bool {
        self.0.iter().all(|(feature, condition)| condition.holds(feature, terms))
    }
}

impl Serialize for Conditions {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(feature, condition)| {
            let spelt = match condition {
                Condition::AnyOf(labels) => json!(labels),
                Condition::NoneOf(labels) => json!({"not": labels}),
                Condition::Between { above, up_to } => [("above", above), ("up_to", up_to)]
                    .into_iter()
                    .filter_map(|(name, bound)| Some((name, (*bound)?)))
                    .collect(),
            };
            (feature, spelt)
        }))
    }
}

impl<'de> Deserialize<'de> for Conditions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Conditions, D::Error> {
        let parse = |(feature, value): (String, Value)| match Condition::parse(&value) {
            Some(condition) => Ok((feature, condition)),
            None => Err(de::Error::custom(format_args!("for `{feature:.64}`, {}", Condition::SPELLING))),
        };
        let conditions: Vec<_> =
            BTreeMap::deserialize(deserializer)?.into_iter().map(parse).collect::<Result<_, _>>()?;
        let size = |(_, condition): &(String, Condition)| match condition {
            Condition::AnyOf(labels) | Condition::NoneOf(labels) => labels.len(),
            Condition::Between { .. } => 1,
        };
        if conditions.iter().map(size).sum::<usize>() > Conditions::MOST {
            return Err(de::Error::custom(format_args!("the limit is {} values in conditions", Conditions::MOST)));
        }
        Ok(Conditions(conditions))
    }
}
