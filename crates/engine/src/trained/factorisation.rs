//! Latent factors for users and items: RLFM, fLDA and their special cases.

use masthead_models::factors::{Description, Factors, ItemFactors, UserFactors};
use serde::{Deserialize, Serialize};

use super::{Entry, Evidence, Family, ItemWords, Link, Score, Sketch, Subject};
use crate::{Item, Span};

/// Of a long text, topics are drawn for this many words from its start.
const LONGEST_DOCUMENT: usize = 400;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Factorisation {
    pub factors: Factors,
    pub words: ItemWords,
}

/// What topics are found in: the numbers of an item's words, and then its labels, each as a word of its own.
pub fn document(vocabulary: &ItemWords, words: &[String], features: &[Entry]) -> Vec<u32> {
    let mut numbers = vocabulary.vocabulary.numbers(words);
    numbers.truncate(LONGEST_DOCUMENT);
    let first_label = vocabulary.vocabulary.words().len() as u32;
    numbers.extend(features.iter().filter(|(_, value)| *value == 1.0).map(|(column, _)| first_label + column));
    numbers
}

fn describe(Subject { known, is_anonymous, row, module }: Subject<'_>) -> Description<'_> {
    Description { known, is_anonymous, features: row, words: &[], module }
}

impl Family for Factorisation {
    type User = UserFactors;
    type Item = ItemFactors;

    fn link(&self) -> Link {
        self.factors.link()
    }

    fn user(&self, user: Subject<'_>) -> UserFactors {
        self.factors.user(describe(user))
    }

    fn item(&self, subject: Subject<'_>, item: &Item) -> ItemFactors {
        if self.factors.knows_item(subject.known) {
            self.factors.item(describe(subject), &[])
        } else if self.factors.topics().is_some() {
            self.factors.item(describe(subject), &document(&self.words, &ItemWords::of(item), subject.row))
        } else {
            self.factors.item(Description { words: &self.words.row(&[], item), ..describe(subject) }, &[])
        }
    }

    #[inline]
    fn score(&self, user: &UserFactors, item: &ItemFactors, observation: &[Entry]) -> Score {
        self.factors.score(user, item, observation)
    }

    #[inline]
    fn mean(&self, user: &UserFactors, item: &ItemFactors, observation: &[Entry]) -> f64 {
        self.factors.mean(user, item, observation)
    }

    fn learn(&self, user: &mut UserFactors, item: &mut ItemFactors, observation: &[Entry], evidence: Evidence) {
        self.factors.learn(user, item, observation, evidence);
    }

    fn age_user(&self, user: &mut UserFactors, span: Span) {
        self.factors.age_user(user, span.as_seconds().max(0.0));
    }

    fn age_item(&self, item: &mut ItemFactors, span: Span) {
        self.factors.age_item(item, span.as_seconds().max(0.0));
    }

    fn sketch(&self, user: &UserFactors) -> Sketch {
        self.factors.sketch(user).collect()
    }

    fn unsketch(&self, sketch: &[u8]) -> Option<UserFactors> {
        self.factors.unsketch(sketch)
    }

    fn is_learnt(user: &UserFactors) -> bool {
        user.is_learnt()
    }

    fn user_size(user: &UserFactors) -> usize {
        user.size()
    }

    fn item_size(item: &ItemFactors) -> usize {
        item.size()
    }
}
