//! Finds a neighbourhood model's biases, neighbours and content.

use masthead_engine::trained::neighbourhood::{Content, Member, Neighbourhood, Peers, Side};
use masthead_engine::trained::{Entry, Link};
use masthead_models::Loss;
use masthead_models::neighbours::{Similarity, memberships, most_similar};
use masthead_models::regression::Bilinear;
use masthead_models::regression::bilinear::Fitter;
use masthead_models::sparse::Sparse;

use super::{Design, FeatureUse};
use crate::train::regression::{Layout, VARIANCE_ROUNDS, check_size, scales, usual_life};
use crate::train::{Dataset, Error, Settings};

const NEIGHBOURS: usize = 200;
const SIMILARITY: Similarity = Similarity::Cosine { shrink: 100.0 };
const CLUSTERS: usize = 16;
const SWEEPS: usize = 50;
const BIAS_ROUNDS: usize = 8;
/// A bot's residual for an item is held at zero by this many times the weight that holds an item's bias.
const BOT_SHRINK: f64 = 10.0;

/// All of a user's responses to an item.
#[derive(Clone, Copy)]
struct Pair {
    user: usize,
    item: usize,
    /// Of weight × (response − the mean of all).
    total: f64,
    weight: f64,
}

pub(super) fn neighbourhood(design: Design, data: &Dataset, settings: &Settings) -> Result<Neighbourhood, Error> {
    let (layout, Design { peers, is_online, features }) = (Layout::by_users(data), design);
    let mean = layout.whole_table().mean();
    let mean = if data.link == Link::Clicks { mean.clamp(1e-6, 1.0 - 1e-6) } else { mean };
    let mut pairs = Vec::new();
    for (&(item, _), cells) in layout.keys.iter().zip(&layout.cells) {
        pairs.extend(cells.iter().map(|cell| {
            let weight = f64::from(cell.weight);
            Pair {
                user: cell.user as usize,
                item: item as usize,
                total: weight * (f64::from(cell.target) - mean),
                weight,
            }
        }));
    }
    let (users, items) = biases(&layout, &pairs, !is_online);
    let mut model = Neighbourhood {
        link: data.link,
        mean,
        peers,
        neighbours: Vec::new(),
        damping: items.shrink,
        users,
        items,
        half_life: is_online.then(|| usual_life(&layout) / 4.0),
        content: Content::None,
        share: 0.0,
    };
    model.content = content(features, &model, &layout, &pairs, settings)?;
    pairs.retain(|pair| !data.is_anonymous(pair.user as u32));
    model.neighbours = neighbours(&model, data, &pairs, settings);
    fill_records(&mut model, &layout, &pairs);
    model.users.members.truncate(data.user_ids.len());
    Ok(model)
}

/// Alternates between the sides. Each shrinks by the noise over the variance of its biases, which EM finds meanwhile.
fn biases(layout: &Layout<'_>, pairs: &[Pair], of_users_too: bool) -> (Side, Side) {
    let (data, (scale, noise)) = (layout.data, scales(layout, Loss::Squared));
    let side = |count, shrink| Side { shrink, members: vec![Member::default(); count] };
    let first_shrink = 4.0 * noise / scale;
    let mut sides = [
        side(data.items.len(), first_shrink),
        side(data.users(), if of_users_too { first_shrink } else { f64::INFINITY }),
    ];
    let noise = match data.link {
        Link::Clicks => noise,
        // Much of the whole variance of ratings is the biases' own.
        Link::Ratings { .. } => 0.7 * noise,
    };
    for own in (0..BIAS_ROUNDS).flat_map(|_| 0..1 + usize::from(of_users_too)) {
        let mut members = vec![Member::default(); sides[own].members.len()];
        for pair in pairs.iter().filter(|pair| own == 0 || !data.is_anonymous(pair.user as u32)) {
            let (numbers, other) = ([pair.item, pair.user], &sides[1 - own]);
            let member = &mut members[numbers[own]];
            member.total += pair.total - pair.weight * other.bias(&other.members[numbers[1 - own]]);
            member.weight += pair.weight;
        }
        let side = &mut sides[own];
        side.members = members;
        let squares: f64 = side.members.iter().map(|member| side.bias(member).powi(2)).sum();
        let effective: f64 = side.members.iter().map(|member| member.weight / (member.weight + side.shrink)).sum();
        side.shrink = (effective + 1.0) / (squares / noise + first_shrink.recip());
    }
    let [items, users] = sides;
    (users, items)
}

/// Of weight × what the mean and both biases leave.
fn residual(Neighbourhood { users, items, .. }: &Neighbourhood, pair: &Pair) -> f64 {
    pair.total - pair.weight * (users.bias(&users.members[pair.user]) + items.bias(&items.members[pair.item]))
}

fn content(
    features: FeatureUse,
    model: &Neighbourhood,
    layout: &Layout<'_>,
    pairs: &[Pair],
    settings: &Settings,
) -> Result<Content, Error> {
    let regression = || -> Result<Bilinear, Error> {
        let layout = &Layout::by_features(layout.data, 0, 0);
        check_size(layout)?;
        let (table, (scale, noise)) = (layout.whole_table(), scales(layout, Loss::Squared));
        let mut fitter = Fitter::new(&table, Loss::Squared, table.items.width(), scale, noise);
        fitter.learn_variances(&table, VARIANCE_ROUNDS, settings.seed);
        fitter.settle(&table);
        Ok(fitter.model())
    };
    let data = layout.data;
    Ok(match features {
        FeatureUse::Blend => Content::Blend(regression()?),
        FeatureUse::FillUp => {
            let (regression, means) = (regression()?, mean_user(data, pairs));
            let about_the_mean_user = |row| {
                let mut line = regression.item(row);
                line[0] = -line[1..].iter().zip(&means).map(|(slope, mean)| slope * mean).sum::<f32>();
                line
            };
            Content::FillUp { lines: data.item_features.rows().map(about_the_mean_user).collect(), regression }
        }
        FeatureUse::Bots => {
            check_size(layout)?;
            bots(model, data, pairs)
        }
        FeatureUse::None => Content::None,
    })
}

fn mean_user(data: &Dataset, pairs: &[Pair]) -> Vec<f32> {
    let (total, mut means) = (pairs.iter().map(|pair| pair.weight).sum::<f64>(), vec![0.0; data.user_features.width()]);
    for pair in pairs {
        for &(column, value) in data.user_features.row(pair.user) {
            means[column as usize] += f64::from(value) * pair.weight / total;
        }
    }
    means.into_iter().map(|mean| mean as f32).collect()
}

/// A bot for each user term responds to an item as those users did. One for each item term has those items' mean bias.
fn bots(model: &Neighbourhood, data: &Dataset, pairs: &[Pair]) -> Content {
    let add = |sums: &mut [(f64, f64)], row: &[Entry], total: f64, weight: f64| {
        for &(column, value) in row {
            let (sums, value) = (&mut sums[column as usize], f64::from(value));
            *sums = (sums.0 + value * total, sums.1 + value * value * weight);
        }
    };
    let ratios = |sums: Vec<(f64, f64)>| sums.into_iter().map(|(total, weight)| (total / weight) as f32);
    let mut lines = vec![vec![0.0; data.user_features.width() + 1]; data.items.len()];
    for pairs in pairs.chunk_by(|one, other| one.item == other.item) {
        let mut sums = vec![(0.0, BOT_SHRINK * model.items.shrink); data.user_features.width()];
        pairs
            .iter()
            .for_each(|pair| add(&mut sums, data.user_features.row(pair.user), residual(model, pair), pair.weight));
        lines[pairs[0].item].splice(1.., ratios(sums));
    }
    let mut sums = vec![(0.0, 1.0); data.item_features.width()];
    for (row, item) in data.item_features.rows().zip(&model.items.members).filter(|(_, item)| item.weight > 0.0) {
        add(&mut sums, row, model.items.bias(item), 1.0);
    }
    Content::Bots { biases: ratios(sums).collect(), lines }
}

fn neighbours(model: &Neighbourhood, data: &Dataset, pairs: &[Pair], settings: &Settings) -> Vec<Vec<Entry>> {
    let users = data.user_ids.len();
    let by_item = |value: &dyn Fn(&Pair) -> Option<f64>| {
        let mut rows = vec![Vec::new(); data.items.len()];
        pairs.iter().for_each(|pair| rows[pair.item].extend(value(pair).map(|value| (pair.user as u32, value as f32))));
        rows
    };
    if model.half_life.is_some() {
        // A click, or a rating above the mean.
        let liked = |pair: &Pair| match model.link {
            Link::Clicks => Some(pair.total + pair.weight * model.mean).filter(|clicks| *clicks > 1e-6 * pair.weight),
            Link::Ratings { .. } => (pair.total > 0.0).then_some(1.0),
        };
        let likes = Sparse::from_rows(users, by_item(&liked)).transposed();
        return match model.peers {
            Peers::Clusters => {
                memberships(&likes, settings.rank.unwrap_or(CLUSTERS), settings.sweeps.unwrap_or(SWEEPS), settings.seed)
            }
            _ => most_similar(&likes, Similarity::Jaccard, NEIGHBOURS),
        };
    }
    let (mut rows, mut width) = (by_item(&|pair| Some(residual(model, pair) / pair.weight.sqrt())), users);
    if let Content::Bots { lines, .. } = &model.content {
        // Bots join the users: one for a user term with its residuals, and one for an item term who likes those items.
        let squares: f64 = pairs.iter().map(|pair| residual(model, pair).powi(2) / pair.weight).sum();
        let liking = (squares / pairs.len().max(1) as f64).sqrt() as f32;
        let first_of_items = (users + data.user_features.width()) as u32;
        for ((row, line), features) in rows.iter_mut().zip(lines).zip(data.item_features.rows()) {
            row.extend((users as u32..).zip(line[1..].iter().copied()).filter(|entry| entry.1 != 0.0));
            row.extend(features.iter().map(|&(column, value)| (first_of_items + column, liking * value)));
        }
        width = first_of_items as usize + data.item_features.width();
    }
    let rows = Sparse::from_rows(width, rows);
    most_similar(&if model.peers == Peers::Items { rows } else { rows.transposed() }, SIMILARITY, NEIGHBOURS)
}

/// `pairs` are in order of item and then of user, so each note lands at the end of its record.
fn fill_records(model: &mut Neighbourhood, layout: &Layout<'_>, pairs: &[Pair]) {
    let Neighbourhood { users, items, neighbours, peers, half_life, .. } = model;
    for pair in pairs {
        let for_user = pair.total - pair.weight * items.bias(&items.members[pair.item]);
        let for_item = pair.total - pair.weight * users.bias(&users.members[pair.user]);
        match peers {
            Peers::Items => users.members[pair.user].note(pair.item as u32, for_user, pair.weight),
            Peers::Users => items.members[pair.item].note(pair.user as u32, for_item, pair.weight),
            Peers::Clusters => {
                for &(cluster, share) in &neighbours[pair.user] {
                    items.members[pair.item].note(cluster, f64::from(share) * for_item, f64::from(share) * pair.weight);
                }
            }
        }
    }
    // An item's responses are all taken to be as old as its median one.
    let observations = &layout.data.observations;
    for (&(item, _), history) in layout.keys.iter().zip(&layout.histories) {
        let age = observations[observations.len() - 1].time - observations[history[history.len() / 2] as usize].time;
        half_life
            .iter()
            .for_each(|half_life| items.members[item as usize].fade((-age.as_seconds() / half_life).exp2()));
    }
}
