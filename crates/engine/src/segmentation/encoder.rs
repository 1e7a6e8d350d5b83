//! Turns raw features into a sparse row.

use foldhash::HashMap;
use masthead_models::sparse::Entry;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::features::{self, Features};

/// What one column of the row stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Term {
    pub feature: String,
    pub meaning: Meaning,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Meaning {
    /// 1 if the feature is this category, or is a set with this member.
    Label(String),
    Number(Scale),
}

/// Brings a number to the size of a label. A missing number, like 0, counts as `origin`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    pub origin: f64,
    pub unit: f64,
}

impl Scale {
    /// For a column of 0 and 1.
    pub const FLAG: Scale = Scale { origin: 0.0, unit: 1.0 };
    /// In units, so that one wild value cannot claim a segment.
    const FARTHEST: f64 = 3.0;

    /// Numbers are fitted in single precision, and so are placed in it.
    pub fn encode(self, number: f32) -> f32 {
        if number == 0.0 {
            return 0.0;
        }
        ((f64::from(number) - self.origin) / self.unit).clamp(-Scale::FARTHEST, Scale::FARTHEST) as f32
    }

    pub fn decode(self, value: f64) -> f64 {
        self.origin + value * self.unit
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Term>", into = "Vec<Term>")]
pub struct Encoder {
    terms: Vec<Term>,
    features: HashMap<Box<str>, Columns>,
}

/// Those of one feature.
#[derive(Clone, Debug, Default, PartialEq)]
struct Columns {
    number: Option<(u32, Scale)>,
    labels: HashMap<Box<str>, u32>,
}

impl From<Vec<Term>> for Encoder {
    fn from(terms: Vec<Term>) -> Encoder {
        let mut features = HashMap::<Box<str>, Columns>::default();
        for (term, column) in terms.iter().zip(0..) {
            let columns = features.entry(term.feature.as_str().into()).or_default();
            match &term.meaning {
                Meaning::Label(label) => columns.labels.extend([(label.as_str().into(), column)]),
                Meaning::Number(scale) => columns.number = Some((column, *scale)),
            }
        }
        Encoder { terms, features }
    }
}

impl From<Encoder> for Vec<Term> {
    fn from(encoder: Encoder) -> Vec<Term> {
        encoder.terms
    }
}

impl Encoder {
    pub fn knows(&self, feature: &str) -> bool {
        self.features.contains_key(feature)
    }

    /// Whether it knows no feature at all.
    pub fn is_blank(&self) -> bool {
        self.terms.is_empty()
    }

    /// The row is in order of column, so that sums over it round alike however the features were ordered.
    pub fn encode(&self, features: &Features) -> SmallVec<Entry, 64> {
        let mut row = SmallVec::<Entry, 64>::new();
        let mut latest = ("", None);
        for (name, term) in features.terms() {
            // The members of a set come together, and share one lookup.
            if !std::ptr::eq(name, latest.0) {
                latest = (name, self.features.get(name));
            }
            row.extend(latest.1.and_then(|columns| match term {
                features::Term::Number(number) => columns.of_number(number),
                features::Term::Label(label) => columns.of_label(label),
            }));
        }
        row.sort_unstable_by_key(|&(column, value)| u64::from(column) << 32 | u64::from(value.to_bits()));
        row.dedup_by_key(|entry| entry.0);
        row
    }
}

/// A page may send `7` where the table had the category `7`, or `"34"` and `true` where it had numbers.
impl Columns {
    fn of_number(&self, number: f64) -> Option<Entry> {
        match self.number {
            Some((column, scale)) => number.is_finite().then(|| (column, scale.encode(number as f32))),
            None => {
                let as_flag = || self.labels.get("true").filter(|_| number == 1.0);
                Some((*self.labels.get(number.to_string().as_str()).or_else(as_flag)?, 1.0))
            }
        }
    }

    fn of_label(&self, label: &str) -> Option<Entry> {
        match self.labels.get(label) {
            Some(column) => Some((*column, 1.0)),
            None if self.number.is_some() => self.of_number(if label == "true" { 1.0 } else { label.parse().ok()? }),
            None => None,
        }
    }
}
