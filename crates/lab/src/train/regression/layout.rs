//! A dataset, grouped by item. Here an item that is in two modules is two items.

use std::collections::BTreeMap;

use masthead_engine::trained::{Entry, ItemWords, Link};
use masthead_models::regression::{Cell, Table};
use masthead_models::sparse::{Patterns, Sparse};
use masthead_models::text::Vocabulary;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::train::Dataset;

/// A word has a column if at least this many items have it, and at most this share of those with any.
const LEAST_ITEMS_A_WORD: usize = 3;
const GREATEST_SHARE: f64 = 0.5;
/// One item in this many is held out, to stand for those to come.
const ONE_HELD_IN: usize = 4;

type StandIn<'a> = dyn Fn(u32) -> u32 + Sync + 'a;

pub(in crate::train) struct Layout<'a> {
    pub data: &'a Dataset,
    /// Each item's number in the dataset, and its module's, in order.
    pub keys: Vec<(u32, u32)>,
    /// For each item, the numbers of its observations, in order of time.
    pub histories: Vec<Vec<u32>>,
    pub first_module_column: Option<u32>,
    pub words: ItemWords,
    /// Features, module and words.
    pub rows: Sparse,
    /// A user's observations of an item are one cell, unless observations have features.
    pub cells: Vec<Vec<Cell>>,
}

impl<'a> Layout<'a> {
    /// For a model that knows users by their features alone. The first user with some features stands for all.
    pub fn by_features(data: &'a Dataset, most_words: usize, most_words_an_item: usize) -> Layout<'a> {
        let Patterns { first_rows, of_row } = data.user_features.patterns();
        Layout::new(data, (most_words, most_words_an_item), &|user| first_rows[of_row[user as usize] as usize])
    }

    pub fn by_users(data: &'a Dataset) -> Layout<'a> {
        Layout::new(data, (0, 0), &|user| user)
    }

    fn new(data: &'a Dataset, (most_words, most_words_an_item): (usize, usize), stand_in: &StandIn<'_>) -> Layout<'a> {
        let mut by_item = vec![BTreeMap::<u32, Vec<u32>>::new(); data.items.len()];
        for (index, observation) in (0..).zip(&data.observations) {
            by_item[observation.item as usize].entry(observation.module).or_default().push(index);
        }
        let keyed = |(item, modules): (u32, BTreeMap<_, _>)| {
            modules.into_iter().map(move |(module, all)| ((item, module), all))
        };
        let (keys, histories): (Vec<_>, Vec<Vec<u32>>) = (0..).zip(by_item).flat_map(keyed).unzip();

        let features = data.item_features.width() as u32;
        let first_module_column = (data.modules.len() > 1).then_some(features);
        let first_column = features + first_module_column.map_or(0, |_| data.modules.len() as u32);
        let words_of = |item| if most_words == 0 { Vec::new() } else { ItemWords::of(item) };
        let documents: Vec<_> = data.items.par_iter().map(words_of).collect();
        let vocabulary = Vocabulary::fit(&documents, LEAST_ITEMS_A_WORD, GREATEST_SHARE, most_words);
        let words = ItemWords { vocabulary, first_column, most_an_item: most_words_an_item };
        let row = |&(item, module): &(u32, u32)| {
            let module = first_module_column.map(|first| (first + module, 1.0));
            let features: Vec<Entry> = data.item_features.row(item as usize).iter().copied().chain(module).collect();
            words.row_of(&features, &documents[item as usize])
        };
        let rows = Sparse::from_rows(words.width(), keys.par_iter().map(row).collect::<Vec<_>>());
        let cells = histories.par_iter().map(|history| cells(data, history, stand_in)).collect();
        Layout { data, keys, histories, first_module_column, words, rows, cells }
    }

    /// With the cells of the items that are not `held`.
    pub fn table(&self, held: &[bool]) -> Table<'_> {
        let cells =
            self.cells.iter().zip(held).map(|(cells, &held)| if held { &[] } else { cells.as_slice() }).collect();
        Table {
            users: &self.data.user_features,
            items: &self.rows,
            observations: &self.data.observation_features,
            cells,
        }
    }

    pub fn whole_table(&self) -> Table<'_> {
        self.table(&vec![false; self.keys.len()])
    }

    /// Marks a random share of the items, in all their modules, and none if there are too few.
    pub fn held_out(&self, seed: u64) -> Vec<bool> {
        let mut lots: Vec<_> = self.data.items.iter().map(|item| xxh3_64_with_seed(item.id.as_bytes(), seed)).collect();
        let of_item = lots.clone();
        let (_, &mut first_kept, _) = lots.select_nth_unstable(of_item.len() / ONE_HELD_IN);
        self.keys.iter().map(|key| of_item[key.0 as usize] < first_kept).collect()
    }

    pub fn observation_row(&self, index: u32) -> &[Entry] {
        let features = &self.data.observation_features;
        if features.width() == 0 { &[] } else { features.row(index as usize) }
    }
}

fn cells(data: &Dataset, history: &[u32], stand_in: &StandIn<'_>) -> Vec<Cell> {
    let cell = |&index: &u32| {
        let observation = &data.observations[index as usize];
        let total =
            if data.link == Link::Clicks { observation.response } else { observation.response * observation.exposure };
        Cell { user: stand_in(observation.user), observation: index, target: total, weight: observation.exposure }
    };
    let mut cells: Vec<_> = history.iter().map(cell).collect();
    cells.sort_by_key(|cell| cell.user);
    let is_same = |one: &Cell, other: &Cell| one.user == other.user && data.observation_features.width() == 0;
    let merged = |same: &[Cell]| {
        let sum = |of: fn(&Cell) -> f32| same.iter().map(|cell| f64::from(of(cell))).sum::<f64>();
        let weight = sum(|cell| cell.weight);
        Cell { target: (sum(|cell| cell.target) / weight) as f32, weight: weight as f32, ..same[0] }
    };
    cells.chunk_by(is_same).map(merged).collect()
}
