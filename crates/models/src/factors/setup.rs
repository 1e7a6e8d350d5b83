//! Lays a problem out as layers, and says where the chain starts.

use std::collections::HashMap;

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::chain::{Bias, Chain, Role};
use super::effects::{Effects, grouped};
use super::field::Field;
use super::flexible::Flexible;
use super::layer::Layer;
use super::likelihood::Edge;
use super::regression::Columns;
use super::{Observation, Prior, Problem, Settings, Side, Structure};
use crate::link::{Link, logit};
use crate::sparse::Sparse;
use crate::topics::Sampler;

/// The variance of a bias at the start, and that of the sum of all products of factors, in standard units.
const BIAS_VARIANCE: f32 = 0.15;
const PRODUCT_VARIANCE: f32 = 0.1;

/// Where each group of columns is in a side's regressions. Only rated items have the last, which a newcomer lacks.
pub(super) const INTERCEPTS: usize = 0;
pub(super) const FEATURES: usize = 1;
pub(super) const WORDS: usize = 2;
pub(super) const RATERS: usize = 4;

impl<'a> Chain<'a> {
    pub fn new(problem: Problem<'a>, settings: Settings) -> Chain<'a> {
        let Problem { link, mut observations, users, items, modules, patterns, contexts, corpus } = problem;
        let (base, unit) = standardise(link, &mut observations);
        let mut rows = grouped(users.features.height(), observations.iter().map(|row| (row.user, *row))).1;
        drop(observations);
        if link == Link::Clicks {
            merge_repeats(&mut rows);
        }
        let mut random = Xoshiro256PlusPlus::seed_from_u64(settings.seed);
        let offset = if link == Link::Clicks { base as f32 } else { 0.0 };
        let edge =
            move |row: &Observation, partners| Edge { partners, response: row.response, weight: row.weight, offset };

        let rank = settings.rank;
        let variances = |factor: f32| [BIAS_VARIANCE].into_iter().chain(vec![factor; rank]).collect::<Vec<_>>();
        let (of_users, of_items) = match settings.structure {
            Structure::Topics { .. } => (variances(1.0), variances(0.0)),
            _ => {
                (variances((PRODUCT_VARIANCE / rank as f32).sqrt()), variances((PRODUCT_VARIANCE / rank as f32).sqrt()))
            }
        };
        let by_user = Effects::new(
            users.features.height(),
            of_users,
            rows.iter().map(|row| (row.user, edge(row, [row.item, row.module]))),
        );
        let by_item = Effects::new(
            items.features.height(),
            of_items,
            rows.iter().map(|row| (row.item, edge(row, [row.user, row.module]))),
        );
        let (user_layer, mut item_layer) = (side(users, by_user, settings), side(items, by_item, settings));
        // People choose what to rate, so who chose an item tells of it. Who was shown it does not.
        if link != Link::Clicks && settings.structure != Structure::FeatureOnly && settings.prior != Prior::Zero {
            item_layer.regressions.extend(raters(&item_layer.effects));
        }
        for id in 0..items.features.height() {
            let Effects { draws, variances, spreads, .. } = &mut item_layer.effects;
            for (draw, variance) in draws.row_mut(id).iter_mut().zip(&*variances).skip(1) {
                *draw = (spreads[id] * variance).sqrt() * random.sample::<f32, _>(StandardNormal);
            }
        }

        let by_module = rows.iter().filter(|_| modules > 1).map(|row| (row.module, edge(row, [row.user, row.item])));
        let mut by_module = Effects::new(modules, [1.0].into_iter().chain(vec![0.25; rank]).collect(), by_module);
        (0..modules).for_each(|module| by_module.centres.row_mut(module)[1..].fill(1.0));
        by_module.draws = by_module.centres.clone();

        let bias = |role, ids: Vec<u32>, count| {
            let edges = ids.iter().zip(&rows).map(|(&id, row)| (id, edge(row, [0, 0])));
            Bias { role, layer: Layer::new(Effects::new(count, vec![BIAS_VARIANCE / 3.0], edges)), ids }
        };
        let mut biases = Vec::new();
        if patterns.width() > 0 {
            let mut shared = bias(Role::Patterns, rows.iter().map(|row| row.pattern).collect(), patterns.height());
            shared.layer.effects.spreads.fill(0.0);
            shared.layer.regressions.push(Columns::new(patterns.transposed(), vec![BIAS_VARIANCE]));
            biases.push(shared);
        }
        let label = |columns: &[u32], row: &Observation| {
            patterns.row(row.pattern as usize).iter().map(|entry| entry.0).find(|column| columns.contains(column))
        };
        let labellings = (modules > 1).then_some(None).into_iter().chain(contexts.iter().map(Some));
        for columns in labellings.filter(|_| settings.structure != Structure::FeatureOnly) {
            for is_of_users in [true, false] {
                // The first id stands for the rows that have no such bias.
                let (mut keys, mut numbers) = (vec![(u32::MAX, 0)], HashMap::new());
                let number = |row: &Observation| {
                    let id = if is_of_users {
                        Some(row.user).filter(|user| (*user as usize) < users.named)
                    } else {
                        Some(row.item)
                    };
                    let key = id.zip(columns.map_or(Some(row.module), |columns| label(columns, row)));
                    key.map_or(0, |key| {
                        *numbers.entry(key).or_insert_with(|| {
                            keys.push(key);
                            keys.len() as u32 - 1
                        })
                    })
                };
                let (ids, count) = (rows.iter().map(number).collect(), keys.len());
                let mut local = bias(Role::Local { is_of_users, is_by_module: columns.is_none(), keys }, ids, count);
                local.layer.effects.spreads[0] = 0.0;
                biases.push(local);
            }
        }

        let topics = corpus.map(|corpus| Sampler::new(corpus, rank, random.random()));
        let (sides, modules) = ([users, items], Layer::new(by_module));
        Chain {
            settings,
            link,
            base,
            unit,
            rows,
            sides,
            users: user_layer,
            items: item_layer,
            modules,
            biases,
            topics,
            noise: 1.0,
            mean_noise: 1.0,
            misfit: 0.0,
            random,
        }
    }
}

/// Gives ratings a mean of 0 and a variance of 1. Returns the mean score, and the unit of scores.
fn standardise(link: Link, rows: &mut [Observation]) -> (f64, f64) {
    let sum = |of: fn(&Observation) -> f32| rows.iter().map(|row| f64::from(of(row))).sum::<f64>();
    let Link::Ratings { noise, .. } = link else {
        return (logit((sum(|row| row.response) / sum(|row| row.weight)).clamp(1e-9, 0.999)), 1.0);
    };
    let (mean, unit) = (sum(|row| row.response * row.weight) / sum(|row| row.weight), noise.sqrt());
    rows.iter_mut().for_each(|row| row.response = ((f64::from(row.response) - mean) / unit) as f32);
    (mean, unit)
}

/// Showings that have the same score are one binomial observation. `rows` are in order of user.
fn merge_repeats(rows: &mut Vec<Observation>) {
    let key = |row: &Observation| (row.user, row.item, row.module, row.pattern);
    let mut merged = Vec::new();
    for of_user in rows.chunk_by_mut(|one, other| one.user == other.user) {
        of_user.sort_by_key(key);
        merged.extend(of_user.chunk_by(|one, other| key(one) == key(other)).map(|same| {
            let sum = |of: fn(&Observation) -> f32| same.iter().map(|row| f64::from(of(row))).sum::<f64>() as f32;
            Observation { response: sum(|row| row.response), weight: sum(|row| row.weight), ..same[same.len() - 1] }
        }));
    }
    *rows = merged;
}

fn side<'a>(side: Side<'a>, mut effects: Effects, settings: Settings) -> Layer<'a> {
    let (ids, Settings { prior, structure, .. }) = (effects.ids(), settings);
    effects.spreads[if structure == Structure::FeatureOnly { 0 } else { side.named }..].fill(0.0);
    let field = side.graph.map(|graph| Field::new(graph, &mut effects));
    let share = |share: f32| effects.variances.iter().map(|variance| share * variance).collect::<Vec<_>>();
    let regression = |rows: Option<&Sparse>, of_variance: f32| {
        let rows = rows.filter(|_| prior != Prior::Zero);
        let squares =
            rows.iter().flat_map(|rows| rows.rows().flatten()).map(|entry| f64::from(entry.1).powi(2)).sum::<f64>();
        let columns = rows.map_or_else(|| Sparse::new(ids, vec![0], Vec::new()), Sparse::transposed);
        Columns::new(columns, share(of_variance / (squares / ids as f64).max(1.0) as f32))
    };
    let flexible = Flexible::new(prior, side.features, effects.draws.width);

    // Everyone has the first intercept, and the anonymous have a second.
    let intercepts =
        Sparse::from_rows(ids, [0, side.named].map(|first| (first as u32..ids as u32).map(|id| (id, 1.0))));
    let mut variances = share(if prior == Prior::Zero { 0.0 } else { 1.0 });
    variances[0] = 1.0;
    let is_linear = prior != Prior::Lasso || flexible.is_none();
    let regressions = vec![
        Columns::new(intercepts, variances).with_fixed_variances(),
        regression(is_linear.then_some(side.features), 0.3),
        regression(side.words, 0.3),
    ];
    Layer { regressions, flexible, field, ..Layer::new(effects) }
}

/// Regressions on how many rated each item, and on who did. An item's values for its raters have a length of 1.
fn raters(items: &Effects) -> [Columns; 2] {
    let (ids, users) = (items.ids(), items.edges.iter().map(|edge| edge.partners[0] as usize + 1).max().unwrap_or(0));
    let counts = || (0..ids).map(|id| (items.edges_of(id).len() as f32).ln());
    let mean = counts().sum::<f32>() / ids as f32;
    let how_many = Sparse::from_rows(ids, [(0..).zip(counts().map(|count| 0.5 * (count - mean)))]);
    let who = |id| {
        let mut raters: Vec<_> = items.edges_of(id).iter().map(|edge| edge.partners[0]).collect();
        raters.sort_unstable();
        raters.dedup();
        let value = 1.0 / (raters.len() as f32).sqrt();
        raters.into_iter().map(move |user| (user, value))
    };
    [
        Columns::new(how_many, items.variances.iter().map(|variance| 0.3 * variance).collect()),
        Columns::new(Sparse::from_rows(users, (0..ids).map(who)).transposed(), items.variances.clone()),
    ]
}
