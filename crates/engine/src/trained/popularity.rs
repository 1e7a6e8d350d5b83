//! One score an item, the same for every user. With a prior of no variance, it is a constant.

use serde::{Deserialize, Serialize};

use super::{Entry, Evidence, Family, Link, Score, Sketch, Subject};
use crate::Item;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Popularity {
    pub link: Link,
    /// For an item that `items` lacks.
    pub prior: Score,
    pub items: Vec<Score>,
}

impl Family for Popularity {
    type User = ();
    type Item = Score;

    fn link(&self) -> Link {
        self.link
    }

    fn user(&self, _: Subject<'_>) {}

    fn item(&self, item: Subject<'_>, _: &Item) -> Score {
        item.known.and_then(|index| self.items.get(index as usize)).copied().unwrap_or(self.prior)
    }

    fn score(&self, _: &(), item: &Score, _: &[Entry]) -> Score {
        *item
    }

    fn learn(&self, _: &mut (), item: &mut Score, _: &[Entry], evidence: Evidence) {
        *item = item.after(self.link.step(*item, evidence));
    }

    fn sketch(&self, _: &()) -> Sketch {
        Sketch::new()
    }

    fn unsketch(&self, sketch: &[u8]) -> Option<()> {
        sketch.is_empty().then_some(())
    }

    fn user_size(_: &()) -> usize {
        0
    }

    fn item_size(_: &Score) -> usize {
        0
    }
}
