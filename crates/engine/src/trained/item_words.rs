//! An item's title and text, as columns after those of its features.

use masthead_models::text::{Vocabulary, words};
use serde::{Deserialize, Serialize};

use super::Entry;
use crate::Item;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ItemWords {
    pub vocabulary: Vocabulary,
    pub first_column: u32,
    /// An item keeps this many words: those of greatest tf-idf weight.
    pub most_an_item: usize,
}

impl ItemWords {
    /// The title counts twice.
    pub fn of(item: &Item) -> Vec<String> {
        let texts = [&item.title, &item.title, &item.text];
        texts.into_iter().flatten().flat_map(|text| words(text, item.language.as_deref())).collect()
    }

    /// Of rows with words.
    pub fn width(&self) -> usize {
        self.first_column as usize + self.vocabulary.words().len()
    }

    /// `features`, and then the item's words.
    pub fn row(&self, features: &[Entry], item: &Item) -> Vec<Entry> {
        if self.vocabulary.words().is_empty() { features.to_vec() } else { self.row_of(features, &ItemWords::of(item)) }
    }

    /// The same, for words from [`ItemWords::of`].
    pub fn row_of(&self, features: &[Entry], words: &[String]) -> Vec<Entry> {
        let mut words = self.vocabulary.row(words);
        words.sort_by(|one, other| other.1.total_cmp(&one.1));
        words.truncate(self.most_an_item);
        words.sort_unstable_by_key(|entry| entry.0);
        features
            .iter()
            .copied()
            .chain(words.into_iter().map(|(word, weight)| (self.first_column + word, weight)))
            .collect()
    }
}
