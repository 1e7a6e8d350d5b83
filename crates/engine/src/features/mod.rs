//! The raw features of a user or an item, kept as they were sent.

mod encoding;

use std::fmt;

use masthead_models::personal::Trait;
use serde::Serialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub(crate) use self::encoding::FeaturePatch;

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
