//! A fitted segmentation: from a visitor's raw features to a segment.

mod encoder;
mod method;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use masthead_models::segments::{Nearest, Tree};
use masthead_models::sparse::Entry;
use serde::{Deserialize, Serialize};

pub use self::encoder::{Encoder, Meaning, Scale, Term};
pub use self::method::{Count, Method};
pub use self::rules::SegmentRule;
use crate::{Features, features};

pub const MOST_SEGMENTS: usize = 256;
/// The segment of those whom no rule or value places.
pub const OTHERS: &str = "others";

/// All that it takes to place a visitor. It is stored with postcard, so changing a field means a new version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segmentation {
    placer: Placer,
    segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Placer {
    Fitted(Encoder, Rule),
    Rules(Vec<SegmentRule>),
    /// A feature, and the segment of each of its values.
    Values(String, BTreeMap<String, u8>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    /// A few words, which no other segment has.
    pub name: String,
    pub description: String,
    /// How many of the users that it was fitted on are in it. 0 for rules and values.
    pub users: u64,
}

/// Puts an encoded row in a cell, and each cell in a segment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub cells: Cells,
    /// For each cell.
    pub segments: Vec<u16>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cells {
    Nearest(Nearest),
    Tree(Tree),
}

impl Segment {
    fn others() -> Segment {
        Segment { name: OTHERS.into(), description: "everyone else".into(), users: 0 }
    }
}

impl Rule {
    /// A segment for each cell.
    pub fn new(cells: Cells) -> Rule {
        let count = match &cells {
            Cells::Nearest(nearest) => nearest.centres(),
            Cells::Tree(tree) => tree.splits.len() + 1,
        };
        Rule { cells, segments: (0..count as u16).collect() }
    }

    pub fn segment_of(&self, row: &[Entry]) -> u16 {
        self.segments[match &self.cells {
            Cells::Nearest(nearest) => nearest.place(row),
            Cells::Tree(tree) => tree.place(row),
        }]
    }
}

impl Segmentation {
    /// `rule` must have been fitted on the encoder's columns, and may give only indexes of `segments`.
    pub fn new(encoder: Encoder, rule: Rule, segments: Vec<Segment>) -> Segmentation {
        assert!(rule.segments.iter().all(|&segment| usize::from(segment) < segments.len()));
        Segmentation { placer: Placer::Fitted(encoder, rule), segments }
    }

    /// There are fewer rules than [`MOST_SEGMENTS`].
    pub fn by_rules(rules: Vec<SegmentRule>) -> Segmentation {
        let segments = rules.iter().map(SegmentRule::segment).chain([Segment::others()]).collect();
        Segmentation { placer: Placer::Rules(rules), segments }
    }

    /// A segment for each of `values`, which are fewer than [`MOST_SEGMENTS`].
    pub fn by_values(feature: &str, values: Vec<String>) -> Segmentation {
        let indexes = values.iter().cloned().zip(0..=u8::MAX).collect();
        let segment = |value| Segment { description: format!("{feature} is {value}"), name: value, users: 0 };
        let segments = values.into_iter().map(segment).chain([Segment::others()]).collect();
        Segmentation { placer: Placer::Values(feature.into(), indexes), segments }
    }

    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// An index into [`Segmentation::segments`]. The order of features does not matter, and unknown ones are ignored.
    pub fn segment_of(&self, features: &Features) -> usize {
        match &self.placer {
            Placer::Fitted(encoder, rule) => rule.segment_of(&encoder.encode(features)).into(),
            Placer::Rules(rules) => rules::first_met(rules, features),
            Placer::Values(feature, indexes) => {
                let own = features.terms().filter(|(name, _)| name == feature).filter_map(|(_, term)| match term {
                    features::Term::Label(label) => indexes.get(label),
                    features::Term::Number(number) => indexes.get(&number.to_string()),
                });
                own.min().map_or(indexes.len(), |&index| index.into())
            }
        }
    }

    /// Where visitors with no known feature go: with the users who have no labels, and whose numbers are ordinary.
    pub fn default_segment(&self) -> usize {
        self.segment_of(&Features::default())
    }
}
