//! The baselines of collaborative filtering. They ignore modules, words and the features of observations.
//!
//! Each is fitted to the first four fifths of the observations, to choose its damping and its share of content on the
//! rest, and then to them all.

mod fit;

use masthead_engine::trained::neighbourhood::{Content, Neighbourhood, Parts, Peers};
use masthead_engine::trained::{Evidence, Family, Subject};
use masthead_models::Tally;
use masthead_models::sparse::Sparse;
use masthead_tables::Progress;
use rayon::prelude::*;

use super::{Dataset, Error, Kind, Observation, Settings};

const VALIDATION_SHARE: f64 = 0.2;
/// The dampings tried are the items' shrink times these powers of 2.
const DAMPINGS: std::ops::RangeInclusive<i32> = -8..=5;
const SHARES: [f64; 10] = [0.0, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0];

/// What sets a kind apart.
#[derive(Clone, Copy)]
struct Design {
    peers: Peers,
    is_online: bool,
    features: FeatureUse,
}

#[derive(Clone, Copy)]
enum FeatureUse {
    None,
    Blend,
    FillUp,
    Bots,
}

macro_rules! kinds {
    ($($name:literal: $peers:ident, $features:ident, online = $is_online:literal;)*) => {$(
        inventory::submit!(Kind::new($name, |data, settings, progress| {
            let design = Design { peers: Peers::$peers, is_online: $is_online, features: FeatureUse::$features };
            Ok(data.model(settings.kind, fit(design, data, settings, progress)?))
        }).baseline().knowing_users());
    )*};
}

kinds! {
    "item-neighbours": Items, None, online = false;
    "user-neighbours": Users, None, online = false;
    "blend": Items, Blend, online = false;
    "fill-up": Items, FillUp, online = false;
    "filterbot": Items, Bots, online = false;
    "online-uu": Users, None, online = true;
    "online-plsi": Clusters, None, online = true;
}

fn fit(design: Design, data: &Dataset, settings: &Settings, progress: Progress<'_>) -> Result<Neighbourhood, Error> {
    let mut data = Dataset { observation_features: Sparse::from_rows(0, [[]; 0]), ..data.clone() };
    data.modules.truncate(1);
    data.observations.iter_mut().for_each(|observation| observation.module = 0);
    let count = data.observations.len();
    let later = data.observations.split_off(count - (count as f64 * VALIDATION_SHARE) as usize);
    let Neighbourhood { damping, share, .. } = validated(fit::neighbourhood(design, &data, settings)?, &data, &later);
    progress(1, 2);
    data.observations.extend(later);
    Ok(Neighbourhood { damping, share, ..fit::neighbourhood(design, &data, settings)? })
}

fn validated(mut model: Neighbourhood, earlier: &Dataset, later: &[Observation]) -> Neighbourhood {
    let parts = parts(&model, earlier, later);
    let shares = if model.content == Content::None { &SHARES[..1] } else { &SHARES };
    let mut best = (f64::INFINITY, model.damping, model.share);
    for (power, &share) in DAMPINGS.flat_map(|power| shares.iter().map(move |share| (power, share))) {
        (model.damping, model.share) = (model.items.shrink * f64::from(power).exp2(), share);
        let loss_of = |(parts, observation): (&Parts, &Observation)| {
            loss(model.response(*parts), observation.evidence(model.link))
        };
        let runs = parts.par_chunks(1 << 14).zip(later.par_chunks(1 << 14));
        let losses: Vec<f64> = runs.map(|(parts, later)| parts.iter().zip(later).map(loss_of).sum()).collect();
        let total: f64 = losses.iter().sum();
        // Where the later rows cannot tell, as when all their items are new, the middle of the grid stands.
        let doubt = 1e-9 * total.abs() * (f64::from(power.abs()) + (share - 0.5).abs());
        if total + doubt < best.0 && !later.is_empty() {
            best = (total + doubt, model.damping, share);
        }
    }
    Neighbourhood { damping: best.1, share: best.2, ..model }
}

fn loss(response: f64, evidence: Evidence) -> f64 {
    match evidence {
        Evidence::Rating { value, weight } => weight * (value - response).powi(2),
        Evidence::Clicks(Tally { clicks, exposure }) => exposure * response - clicks * response.ln(),
    }
}

/// A kind that is made to learn online, which is one that forgets, does so here too.
fn parts(model: &Neighbourhood, earlier: &Dataset, later: &[Observation]) -> Vec<Parts> {
    let Some(start) = earlier.observations.last().map(|last| last.time) else { return Vec::new() };
    let user = |(user, row): (u32, _)| {
        model.user(Subject { known: (!earlier.is_anonymous(user)).then_some(user), row, ..Subject::default() })
    };
    let item = |(item, row): (u32, _)| {
        let known = (model.items.members[item as usize].weight > 0.0).then_some(item);
        (model.item(Subject { known, row, ..Subject::default() }, &earlier.items[item as usize]), start)
    };
    let mut users: Vec<_> = (0..).zip(earlier.user_features.rows()).map(user).collect();
    let mut items: Vec<_> = (0..).zip(earlier.item_features.rows()).map(item).collect();
    let of = |observation: &Observation| {
        let (user, (item, now)) = (&mut users[observation.user as usize], &mut items[observation.item as usize]);
        model.age_item(item, observation.time - std::mem::replace(now, observation.time));
        let parts = model.parts(user, item);
        if model.half_life.is_some() {
            model.learn(user, item, &[], observation.evidence(model.link));
        }
        parts
    };
    later.iter().map(of).collect()
}
