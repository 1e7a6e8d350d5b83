//! The kinds that are latent factor models.

use masthead_engine::keys::ItemKey;
use masthead_engine::segmentation::{Meaning, Term};
use masthead_engine::trained::factorisation::{Factorisation, document};
use masthead_engine::trained::{ItemWords, Trained, user_key};
use masthead_models::factors::{self, GREATEST_RANK, Observation, Prior, Problem, Side, Structure};
use masthead_models::sparse::{Patterns, Sparse};
use masthead_models::text::Vocabulary;
use masthead_models::topics::Corpus;
use masthead_tables::Progress;
use rayon::prelude::*;

use super::graph::Neighbours;
use super::{Dataset, Error, Kind, Settings};

/// With the bias, this fills one vector register.
const RANK: usize = 15;
const SWEEPS: usize = 200;
const WORDS: usize = 5_000;
const LEAST_ITEMS_A_WORD: usize = 3;
const GREATEST_SHARE_OF_ITEMS: f64 = 0.25;
const REGRESSED_WORDS_AN_ITEM: usize = 100;

const EVERY_OPTION: &[&str] = &["--prior", "--words", "--graph", "--context", "--user-factors"];
pub(super) const RLFM: Kind = Kind::new("rlfm", train).knowing_users().taking(EVERY_OPTION);
pub(super) const FACTOR_ONLY: Kind =
    Kind::new("factor-only", train).knowing_users().taking(&["--graph", "--context", "--user-factors"]);
const FEATURE_ONLY: Kind = Kind::new("feature-only", train).taking(&["--prior", "--words"]);
const FLDA: Kind = Kind { name: "flda", ..RLFM };
const LDA: Kind = Kind { name: "lda", ..RLFM };

inventory::submit!(RLFM);
inventory::submit!(FACTOR_ONLY);
inventory::submit!(FEATURE_ONLY);
inventory::submit!(FLDA);
inventory::submit!(LDA);

fn train(data: &Dataset, settings: &Settings, progress: Progress<'_>) -> Result<Trained, Error> {
    let (factors, words, neighbours) = pose(data, settings, None, |problem, own| factors::fit(problem, own, progress))?;
    let mut model = data.model(settings.kind, Factorisation { factors, words });
    match neighbours {
        Some(Neighbours { guests, .. }) if settings.graph.as_ref().is_some_and(|graph| graph.is_of_users) => {
            model.user_ids.extend(guests);
            model.users = model.user_ids.iter().map(|id| user_key(id)).collect();
        }
        Some(Neighbours { guests, .. }) => {
            model.items = model.items.keys().iter().copied().chain(guests.iter().map(|id| ItemKey::of(id))).collect();
        }
        None => {}
    }
    Ok(model)
}

/// Lends `solve` the data as a problem. Unless `words` are given, they are chosen from the items.
pub(super) fn pose<T>(
    data: &Dataset,
    settings: &Settings,
    words: Option<&ItemWords>,
    solve: impl FnOnce(Problem<'_>, factors::Settings) -> T,
) -> Result<(T, ItemWords, Option<Neighbours>), Error> {
    let Settings { kind, seed, .. } = *settings;
    let structure = match kind {
        _ if kind == FEATURE_ONLY => Structure::FeatureOnly,
        _ if kind == FLDA || kind == LDA => Structure::Topics { is_supervised: kind == FLDA },
        _ => Structure::Factors,
    };
    let prior = settings.prior.unwrap_or(if kind == FACTOR_ONLY { Prior::Zero } else { Prior::Linear });
    let (rank, sweeps) = (settings.rank.unwrap_or(RANK), settings.sweeps.unwrap_or(SWEEPS));
    if !(1..=GREATEST_RANK).contains(&rank) || sweeps == 0 {
        return Err(Error::Settings(format!("{kind} takes a rank from 1 to {GREATEST_RANK}, and at least one sweep")));
    }
    let has_topics = matches!(structure, Structure::Topics { .. });
    let most_words = if prior == Prior::Zero && !has_topics { 0 } else { settings.words.unwrap_or(WORDS) };
    let (words, texts) = read_items(data, most_words, words);
    let corpus = has_topics.then(|| corpus(data, &words, &texts, kind)).transpose()?;
    let word_rows = (!has_topics).then(|| {
        Sparse::from_rows(words.width(), texts.par_iter().map(|text| words.row_of(&[], text)).collect::<Vec<_>>())
    });
    drop(texts);

    let neighbours = settings.graph.as_ref().map(|graph| Neighbours::of(graph, data)).transpose()?;
    let is_of_users = settings.graph.as_ref().is_some_and(|graph| graph.is_of_users);
    let graph =
        |of_users: bool| neighbours.as_ref().filter(|_| is_of_users == of_users).map(|neighbours| &neighbours.weights);
    let (patterns, pattern_of) = distinct(&data.observation_features);
    let last = data.observations[data.observations.len() - 1].time;
    let observe = |(index, row): (usize, &super::Observation)| Observation {
        user: row.user,
        item: row.item,
        module: row.module,
        pattern: pattern_of.get(index).copied().unwrap_or(0),
        response: row.response,
        weight: row.exposure,
        age: (last - row.time).as_seconds(),
    };
    let problem = Problem {
        link: data.link,
        observations: data.observations.iter().enumerate().map(observe).collect(),
        users: Side { features: &data.user_features, words: None, named: data.user_ids.len(), graph: graph(true) },
        items: Side {
            features: &data.item_features,
            words: word_rows.as_ref(),
            named: data.items.len(),
            graph: graph(false),
        },
        modules: data.modules.len(),
        patterns: &patterns,
        contexts: contexts(data, &settings.contexts)?,
        corpus,
    };
    Ok((solve(problem, factors::Settings { structure, prior, rank, sweeps, seed }), words, neighbours))
}

/// A vocabulary of at most so many words, and the words of each item.
fn read_items(data: &Dataset, most: usize, given: Option<&ItemWords>) -> (ItemWords, Vec<Vec<String>>) {
    let texts: Vec<_> =
        data.items.par_iter().map(|item| if most == 0 { Vec::new() } else { ItemWords::of(item) }).collect();
    if let Some(words) = given {
        return (words.clone(), texts);
    }
    let vocabulary = Vocabulary::fit(&texts, LEAST_ITEMS_A_WORD, GREATEST_SHARE_OF_ITEMS, most);
    (ItemWords { vocabulary, first_column: 0, most_an_item: REGRESSED_WORDS_AN_ITEM }, texts)
}

fn corpus(data: &Dataset, words: &ItemWords, texts: &[Vec<String>], kind: Kind) -> Result<Corpus, Error> {
    if words.width() == 0 {
        return Err(Error::Settings(format!(
            "{kind} finds topics in the title and text columns of --items, and no word is in at least \
             {LEAST_ITEMS_A_WORD} of the observed items and at most a quarter of them"
        )));
    }
    let documents =
        texts.par_iter().zip(data.item_features.par_rows()).map(|(text, features)| document(words, text, features));
    Ok(Corpus { documents: documents.collect(), words: words.width() + data.item_features.width() })
}

/// The distinct rows, of which there is at least one, and which of them each row is.
fn distinct(rows: &Sparse) -> (Sparse, Vec<u32>) {
    if rows.width() == 0 {
        return (Sparse::from_rows(0, [[]]), Vec::new());
    }
    let Patterns { first_rows, of_row } = rows.patterns();
    (Sparse::from_rows(rows.width(), first_rows.iter().map(|&row| rows.row(row as usize).iter().copied())), of_row)
}

/// The columns of the labels of each named feature of the observations.
fn contexts(data: &Dataset, names: &[String]) -> Result<Vec<Vec<u32>>, Error> {
    let terms = Vec::<Term>::from(data.encoders.observation.clone());
    let mut contexts = Vec::new();
    for name in names {
        let is_label =
            |term: &Term| term.feature.eq_ignore_ascii_case(name) && matches!(term.meaning, Meaning::Label(_));
        let columns: Vec<_> =
            terms.iter().zip(0..).filter(|(term, _)| is_label(term)).map(|(_, column)| column).collect();
        if columns.is_empty() {
            return Err(Error::Data(format!(
                "--context {name} must name a feature of the observations that is a category"
            )));
        }
        contexts.extend(Some(columns).filter(|columns| !contexts.contains(columns)));
    }
    Ok(contexts)
}
