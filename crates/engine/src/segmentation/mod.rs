//! A fitted segmentation: from a visitor's raw features to a segment.

mod encoder;
#[cfg(test)]
mod tests;

use masthead_models::segments::{Entry, Nearest, Tree};
use serde::{Deserialize, Serialize};

pub use self::encoder::{Encoder, Meaning, Scale, Term};
use crate::Features;

pub const MOST_SEGMENTS: usize = 256;

/// All that it takes to place a visitor. It is stored with postcard, so changing a field means a new version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segmentation {
    encoder: Encoder,
    rule: Rule,
    segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    /// A few words, which no other segment has.
    pub name: String,
    pub description: String,
    /// How many of the users that it was fitted on are in it.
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
        Segmentation { encoder, rule, segments }
    }

    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// An index into [`Segmentation::segments`]. The order of features does not matter, and unknown ones are ignored.
    pub fn segment_of(&self, features: &Features) -> usize {
        self.rule.segment_of(&self.encoder.encode(features)).into()
    }

    /// Where visitors with no known feature go: with the users who have no labels, and whose numbers are ordinary.
    pub fn default_segment(&self) -> usize {
        self.rule.segment_of(&[]).into()
    }
}
