//! The raw features of a user or an item, kept as they were sent.

use std::fmt;

use masthead_models::personal::Trait;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::limits;

/// Named numbers, categories and sets of categories.
///
/// They are packed into one buffer, so that a visit's features cost one allocation to parse and one copy to journal.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Features {
    packed: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value<'a> {
    Number(f64),
    Category(&'a str),
    Set(Vec<&'a str>),
}

/// A feature's number, its category, or one member of its set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term<'a> {
    Number(f64),
    Label(&'a str),
}

/// A feature is packed as its `Name` and then a `Number`, a `Category`, or any count of `Member`s.
#[derive(Serialize)]
enum Piece<T> {
    Name(T),
    Number(f64),
    Category(T),
    Member(T),
}

impl Features {
    pub fn is_empty(&self) -> bool {
        self.packed.is_empty()
    }

    /// Bytes held, for queues that are bounded by size.
    pub fn size(&self) -> usize {
        self.packed.capacity()
    }

    pub fn push(&mut self, name: &str, value: &Value<'_>) {
        self.pack(&Piece::Name(name));
        match value {
            Value::Number(number) => self.pack(&Piece::Number(*number)),
            Value::Category(category) => self.pack(&Piece::Category(category)),
            Value::Set(members) => members.iter().for_each(|member| self.pack(&Piece::Member(member))),
        }
    }

    /// The features in the order given.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Value<'_>)> {
        let mut pieces = self.pieces().peekable();
        std::iter::from_fn(move || {
            let Piece::Name(name) = pieces.next()? else { return None };
            let mut members = Vec::new();
            loop {
                match pieces.next_if(|piece| !matches!(piece, Piece::Name(_))) {
                    Some(Piece::Number(number)) => return Some((name, Value::Number(number))),
                    Some(Piece::Category(category)) => return Some((name, Value::Category(category))),
                    Some(Piece::Member(member)) => members.push(member),
                    _ => return Some((name, Value::Set(members))),
                }
            }
        })
    }

    /// Each with its feature's name. Unlike [`Features::iter`], this allocates nothing.
    pub fn terms(&self) -> impl Iterator<Item = (&str, Term<'_>)> {
        self.terms_named(|_| true)
    }

    /// Those of the features whose names are wanted. The others are skipped without being read as text.
    pub(crate) fn terms_named(&self, is_wanted: impl Fn(&[u8]) -> bool) -> impl Iterator<Item = (&str, Term<'_>)> {
        let mut name = None;
        self.raw_pieces().filter_map(move |piece| match piece {
            Piece::Name(next) => {
                name = is_wanted(next).then(|| str::from_utf8(next).ok()).flatten();
                None
            }
            Piece::Number(number) => Some((name?, Term::Number(number))),
            Piece::Category(label) | Piece::Member(label) => Some((name?, Term::Label(str::from_utf8(label).ok()?))),
        })
    }

    /// Its terms with hashes for names.
    pub fn traits(&self) -> impl Iterator<Item = Trait> {
        let mut name = 0;
        self.raw_pieces().filter_map(move |piece| match piece {
            Piece::Name(next) => {
                name = xxh3_64(next);
                None
            }
            Piece::Number(number) => {
                Some(Trait::Number { feature: name as u32, number: (number as f32).clamp(f32::MIN, f32::MAX) })
            }
            Piece::Category(label) | Piece::Member(label) => {
                Some(Trait::Label { feature: name as u32, label: xxh3_64_with_seed(label, name) as u32 })
            }
        })
    }

    /// The categories or numbers of one feature, in lower case. Its name may be in any.
    pub fn categories(&self, feature: &str) -> impl Iterator<Item = String> {
        self.terms().filter(move |(name, _)| name.eq_ignore_ascii_case(feature)).map(|(_, term)| match term {
            Term::Label(label) => label.to_lowercase(),
            Term::Number(number) => number.to_string(),
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.raw_pieces().any(|piece| matches!(piece, Piece::Name(own) if own == name.as_bytes()))
    }

    fn pack(&mut self, piece: &Piece<&str>) {
        postcard::to_extend(piece, &mut self.packed).expect("writing to a vector cannot fail");
    }

    fn pieces(&self) -> impl Iterator<Item = Piece<&str>> {
        self.raw_pieces().map_while(|piece| {
            Some(match piece {
                Piece::Name(text) => Piece::Name(str::from_utf8(text).ok()?),
                Piece::Number(number) => Piece::Number(number),
                Piece::Category(text) => Piece::Category(str::from_utf8(text).ok()?),
                Piece::Member(text) => Piece::Member(str::from_utf8(text).ok()?),
            })
        })
    }

    /// Every visit is read several times, mostly to be hashed, which needs no check that its text is UTF-8.
    fn raw_pieces(&self) -> impl Iterator<Item = Piece<&[u8]>> {
        let mut rest = self.packed.as_slice();
        std::iter::from_fn(move || {
            let kind = *rest.split_off_first()?;
            if kind == 1 {
                return Some(Piece::Number(f64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?)));
            }
            let length;
            (length, rest) = postcard::take_from_bytes(rest).ok()?;
            let text = rest.split_off(..length)?;
            Some(match kind {
                0 => Piece::Name(text),
                2 => Piece::Category(text),
                _ => Piece::Member(text),
            })
        })
    }
}

impl<'a> FromIterator<(&'a str, Value<'a>)> for Features {
    fn from_iter<I: IntoIterator<Item = (&'a str, Value<'a>)>>(pairs: I) -> Features {
        let mut features = Features::default();
        pairs.into_iter().for_each(|(name, value)| features.push(name, &value));
        features
    }
}

impl fmt::Debug for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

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
            deserializer.deserialize_any(Object)
        } else {
            Ok(Features { packed: serde_bytes::deserialize(deserializer)? })
        }
    }
}

struct Object;

impl<'de> Visitor<'de> for Object {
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
        let mut count = 0;
        loop {
            let before = features.packed.len();
            if map.next_key_seed(Packer { features: &mut features, place: Place::Name })?.is_none() {
                return Ok(features);
            }
            match map.next_value_seed(Packer { features: &mut features, place: Place::Value })? {
                0 => features.packed.truncate(before),
                packed => count += packed,
            }
            if count > limits::FEATURES {
                return Err(de::Error::custom(format_args!("more than the limit of {} features", limits::FEATURES)));
            }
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
