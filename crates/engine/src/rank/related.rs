//! The items of a pool that go with a given one: by partial correlation, and by text where clicks do not yet say.

use foldhash::HashMap;
use masthead_models::bandits::Scores;
use serde::Serialize;

use super::board::Board;
use super::brief::Brief;
use super::lineup::Lineup;
use super::viewer::Viewer;
use super::{Ask, Ranker};
use crate::keys::{ItemKey, ModuleKey};
use crate::{Features, Item, Time};

/// The partial correlation that the same text is worth. Few pairs of stories reach a tenth.
const TEXT_WEIGHT: f32 = 0.1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Kinship {
    pub partial_correlation: f32,
    /// The cosine of their words, weighted by rarity.
    pub text_similarity: f32,
}

/// For each word, its weight and the live items that have it, each with 1 over its length.
#[derive(Debug)]
pub(super) struct WordIndex(HashMap<u32, (f32, Vec<(u16, f32)>)>);

impl Kinship {
    fn score(self) -> f32 {
        self.partial_correlation + TEXT_WEIGHT * self.text_similarity
    }
}

impl WordIndex {
    pub fn new(lineup: &Lineup) -> WordIndex {
        let (listings, mut index) = (&lineup.module.listings, HashMap::<u32, (f32, Vec<_>)>::default());
        listings.values().flat_map(|listing| listing.words()).for_each(|&word| index.entry(word).or_default().0 += 1.0);
        index.values_mut().for_each(|(weight, _)| *weight = ((1.0 + listings.len() as f32) / *weight).ln().powi(2));
        let mut index = WordIndex(index);
        for ((_, listing), item) in lineup.listings.iter().zip(0..) {
            let scale = index.length(listing.words()).recip();
            listing.words().iter().for_each(|word| index.0.entry(*word).or_default().1.push((item, scale)));
        }
        index
    }

    fn length(&self, words: &[u32]) -> f32 {
        words.iter().map(|word| self.0[word].0).sum::<f32>().sqrt()
    }
}

impl Board {
    /// For each item of the lineup. All are 0 for an item that the module does not have.
    fn kinships(&self, to: ItemKey, relations: &[(ItemKey, f32)]) -> Vec<Kinship> {
        let (index, mut kinships) = (self.lineup.word_index(), vec![Kinship::default(); self.lineup.all.len()]);
        let words = self.lineup.module.listings.get(&to).map_or(&[][..], |listing| listing.words());
        let length = index.length(words);
        for (weight, items) in words.iter().map(|word| &index.0[word]) {
            items
                .iter()
                .for_each(|&(item, scale)| kinships[usize::from(item)].text_similarity += weight * scale / length);
        }
        for (item, correlation) in relations.iter().filter_map(|&(key, own)| Some((self.lineup.index(key)?, own))) {
            kinships[usize::from(item)].partial_correlation = correlation;
        }
        kinships
    }

    /// Items that tie keep the editors' order.
    pub(super) fn scores_related_to(&self, to: ItemKey) -> Scores {
        let relations = self.snapshot.relations.get(&self.key).and_then(|relations| relations.get());
        let kinships = self.kinships(to, relations.map_or(&[], |relations| relations.of(to)));
        Scores::new(kinships.len(), 1, |_, item| kinships[item].score().into())
    }
}

impl Ranker {
    /// The live items that go with one of the module's and that the rules allow a stranger, best first.
    ///
    /// None if the module has no such item. The first call in five minutes fits the relations, which takes a while.
    pub fn related(&self, module: ModuleKey, to: ItemKey, now: Time) -> Option<Vec<(&Item, Kinship)>> {
        let board = self.boards.get(&module).filter(|board| board.lineup.module.listings.contains_key(&to))?;
        let fit = || crate::related::Relations::fit(&board.lineup.module, &self.basis.users);
        let relations = board.snapshot.relations.get(&module).map(|relations| relations.get_or_init(fit).of(to));
        let kinships = board.kinships(to, relations.unwrap_or_default());
        // With no slots, no pin holds.
        let ask = Ask { related_to: Some(to), ..Ask::new(&board.lineup.module.id, 0) };
        let brief = Brief::new(board, board.ruling(), ask, Viewer::default(), &Features::default(), now);
        let all = brief
            .pool()
            .iter()
            .map(|&item| (&board.lineup.listings[usize::from(item)].1.item, kinships[usize::from(item)]));
        let mut related: Vec<_> = all.filter(|(_, kinship)| kinship.score() > 0.0).collect();
        related.sort_by(|one, other| other.1.score().total_cmp(&one.1.score()));
        Some(related)
    }
}
