//! The words worth a column, and their tf-idf weights.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::sparse::Entry;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Vocabulary {
    /// In order. A word's number is its place.
    words: Vec<String>,
    /// `1 + ln((1 + documents) / (1 + documents with the word))`
    rarities: Vec<f32>,
}

impl Vocabulary {
    /// The `most` commonest of the words that are in at least `least` documents and in at most `greatest_share` of
    /// those that have any. That share drops stop words, in any language.
    pub fn fit(documents: &[Vec<String>], least: usize, greatest_share: f64, most: usize) -> Vocabulary {
        let mut counts = HashMap::<&str, (usize, usize)>::new();
        for (document, words) in (1..).zip(documents) {
            for word in words {
                let (count, last_seen) = counts.entry(word).or_default();
                *count += usize::from(std::mem::replace(last_seen, document) != document);
            }
        }
        let total = documents.iter().filter(|words| !words.is_empty()).count() as f64;
        let counts = counts.into_iter().map(|(word, (count, _))| (word, count));
        let mut kept: Vec<_> =
            counts.filter(|&(_, count)| count >= least && count as f64 <= greatest_share * total).collect();
        kept.sort_unstable_by_key(|&(word, count)| (std::cmp::Reverse(count), word));
        kept.truncate(most);
        kept.sort_unstable();
        let rarity = |count: usize| (1.0 + ((1.0 + total) / (1.0 + count as f64)).ln()) as f32;
        let (words, rarities) = kept.into_iter().map(|(word, count)| (word.to_owned(), rarity(count))).unzip();
        Vocabulary { words, rarities }
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// The numbers of those words that are known, in the order given.
    pub fn numbers(&self, words: &[String]) -> Vec<u32> {
        words.iter().filter_map(|word| Some(self.words.binary_search(word).ok()? as u32)).collect()
    }

    /// `(1 + ln count) × rarity` for each known word, in order of number, scaled to a length of 1.
    pub fn row(&self, words: &[String]) -> Vec<Entry> {
        let mut numbers = self.numbers(words);
        numbers.sort_unstable();
        let entry = |same: &[u32]| (same[0], (1.0 + (same.len() as f32).ln()) * self.rarities[same[0] as usize]);
        let mut row: Vec<_> = numbers.chunk_by(u32::eq).map(entry).collect();
        let length = row.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
        row.iter_mut().for_each(|(_, weight)| *weight /= length);
        row
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn documents() -> Vec<Vec<String>> {
        let texts = ["the vote vote tax", "the tax cut", "the cup vote", "the cup tax"];
        texts.iter().map(|text| text.split(' ').map(String::from).collect()).collect()
    }

    #[test]
    fn rare_words_and_stop_words_are_left_out() {
        assert_eq!(Vocabulary::fit(&documents(), 2, 0.8, 10).words(), ["cup", "tax", "vote"]);
        assert_eq!(Vocabulary::fit(&documents(), 2, 0.8, 1).words(), ["tax"]);
    }

    /// The values are from scikit-learn's `TfidfVectorizer(sublinear_tf=True, min_df=2, max_df=0.8)`.
    #[test]
    fn weights_agree_with_scikit_learn() {
        let row = Vocabulary::fit(&documents(), 2, 0.8, 10).row(&documents()[0]);
        assert_eq!(row.iter().map(|entry| entry.0).collect::<Vec<_>>(), [1, 2]);
        assert!((row[0].1 - 0.431378).abs() < 1e-6 && (row[1].1 - 0.902172).abs() < 1e-6);
    }
}
