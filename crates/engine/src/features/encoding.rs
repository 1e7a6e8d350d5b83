//! Features as JSON, and as bytes in the journal.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Features, Piece, Value};
use crate::limits;

impl Serialize for Features {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_map(self.iter())
        } else {
            serializer.serialize_bytes(&self.packed)
        }
    }
}

/// In JSON, an object whose values are numbers, strings, booleans or lists. A null is a feature left out.
impl<'de> Deserialize<'de> for Features {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Features, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(Object { nulls: None })
        } else {
            Ok(Features { packed: serde_bytes::deserialize(deserializer)? })
        }
    }
}

/// An upload's features, to be merged into an item's by name. A null clears one, and in place of the object, all.
#[derive(Clone, Debug)]
pub(crate) struct FeaturePatch {
    given: Features,
    /// The names that were null. None if there was no object.
    nulls: Option<Features>,
}

impl<'de> Deserialize<'de> for FeaturePatch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<FeaturePatch, D::Error> {
        let mut nulls = None;
        Ok(FeaturePatch { given: deserializer.deserialize_any(Object { nulls: Some(&mut nulls) })?, nulls })
    }
}

impl FeaturePatch {
    /// In order of name, so that equal features are equal however they were sent.
    pub fn over(&self, before: &Features) -> Result<Features, String> {
        let mut merged = BTreeMap::from_iter(before.iter().filter(|_| self.nulls.is_some()));
        self.nulls.iter().flat_map(Features::iter).for_each(|(name, _)| drop(merged.remove(name)));
        merged.extend(self.given.iter());
        let size = |value: &Value<'_>| if let Value::Set(members) = value { members.len().max(1) } else { 1 };
        check_count(merged.values().map(size).sum()).map(|()| merged.into_iter().collect())
    }
}

fn check_count(count: usize) -> Result<(), String> {
    if count > limits::FEATURES { Err(format!("more than the limit of {} features", limits::FEATURES)) } else { Ok(()) }
}

struct Object<'n> {
    /// Where to note the names that are null.
    nulls: Option<&'n mut Option<Features>>,
}

impl<'de> Visitor<'de> for Object<'_> {
    type Value = Features;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of features")
    }

    fn visit_unit<E>(self) -> Result<Features, E> {
        Ok(Features::default())
    }

    /// Some languages cannot tell an empty object from an empty list.
    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Features, A::Error> {
        match list.next_element::<de::IgnoredAny>()? {
            None => Ok(Features::default()),
            Some(_) => Err(de::Error::invalid_type(de::Unexpected::Seq, &self)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Features, A::Error> {
        let mut features = Features { packed: Vec::with_capacity(256) };
        let (mut count, mut nulls) = (0, self.nulls.map(Option::get_or_insert_default));
        loop {
            let before = features.packed.len();
            if map.next_key_seed(Packer { features: &mut features, place: Place::Name })?.is_none() {
                return Ok(features);
            }
            match map.next_value_seed(Packer { features: &mut features, place: Place::Value })? {
                0 => {
                    nulls.iter_mut().for_each(|nulls| nulls.packed.extend(&features.packed[before..]));
                    features.packed.truncate(before);
                }
                packed => count += packed,
            }
            check_count(count).map_err(de::Error::custom)?;
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Name,
    Value,
    Member,
}

/// Packs what it reads straight into the buffer, and yields how many features that made.
struct Packer<'f> {
    features: &'f mut Features,
    place: Place,
}

impl Packer<'_> {
    /// A number is a quantity on its own, and a label inside a set.
    fn number<E: de::Error>(self, number: f64, label: impl fmt::Display) -> Result<usize, E> {
        if self.place != Place::Value {
            return self.visit_str(&label.to_string());
        }
        self.features.pack(&Piece::Number(number));
        Ok(1)
    }
}

impl<'de> DeserializeSeed<'de> for Packer<'_> {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<usize, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Packer<'_> {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.place {
            Place::Value => "a number, a string, a boolean or a list of categories",
            Place::Name | Place::Member => "a string",
        })
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<usize, E> {
        if self.place == Place::Name && text.len() > limits::ID_BYTES {
            return Err(E::custom(format_args!("a name is longer than the limit of {} bytes", limits::ID_BYTES)));
        }
        self.features.pack(&match self.place {
            Place::Name => Piece::Name(text),
            Place::Value => Piece::Category(text),
            Place::Member => Piece::Member(text),
        });
        Ok(1)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<usize, E> {
        self.visit_str(if flag { "true" } else { "false" })
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<usize, E> {
        self.number(number as f64, number)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<usize, E> {
        self.number(number as f64, number)
    }

    /// JSON has only finite numbers, but Python's NaN is a missing value.
    fn visit_f64<E: de::Error>(self, number: f64) -> Result<usize, E> {
        match number {
            _ if number.is_nan() => Ok(0),
            _ if number.is_infinite() => Err(E::custom("a number must be finite")),
            _ => self.number(number, number),
        }
    }

    fn visit_unit<E>(self) -> Result<usize, E> {
        Ok(0)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<usize, A::Error> {
        if self.place != Place::Value {
            return Err(de::Error::invalid_type(de::Unexpected::Seq, &self));
        }
        let mut members = 0;
        while let Some(packed) = list.next_element_seed(Packer { features: self.features, place: Place::Member })? {
            members += packed;
        }
        Ok(members.max(1))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_kind_of_feature_survives_json_and_the_journal() {
        let sent = r#"{"age": 34, "none": [], "gone": null, "member": true, "habits": ["h\"1", 7], "city": "Oslo"}"#;
        let features: Features = serde_json::from_str(sent).unwrap();
        let stored: Features = postcard::from_bytes(&postcard::to_vec(&features).unwrap()).unwrap();
        assert_eq!(
            serde_json::to_value(stored).unwrap(),
            json!({"age": 34.0, "none": [], "member": "true", "habits": ["h\"1", "7"], "city": "Oslo"})
        );
    }

    #[test]
    fn members_of_sets_count_toward_the_limit() {
        let with = |members: usize| serde_json::from_value::<Features>(json!({"a": 1, "set": vec!["x"; members]}));
        assert!(with(limits::FEATURES - 1).is_ok());
        assert!(with(limits::FEATURES).unwrap_err().to_string().contains("4096"));
    }

    #[test]
    fn nested_values_are_refused() {
        assert!(serde_json::from_str::<Features>(r#"{"a": {"b": 1}}"#).is_err());
        assert!(serde_json::from_str::<Features>(r#"{"a": [["b"]]}"#).is_err());
    }
}
