//! The kinds `constant` and `popularity`.

use masthead_engine::trained::popularity::Popularity;
use masthead_engine::trained::{Evidence, Link, Score};
use masthead_models::Tally;
use masthead_models::link::logit;

use super::{Dataset, Kind};

inventory::submit!(Kind::new("constant", |data, settings, _| Ok(data.model(settings.kind, constant(data)))).baseline());
inventory::submit! {
    Kind::new("popularity", |data, settings, _| Ok(data.model(settings.kind, popularity(data)))).baseline()
}

const ROUNDS: usize = 50;

fn constant(data: &Dataset) -> Popularity {
    let all = totals(data).into_iter().fold(Tally::default(), |all, item| all + item);
    let mean = all.clicks / all.exposure;
    let mean = if data.link == Link::Clicks { logit(mean.min(1.0 - 1e-6)) } else { mean };
    Popularity { link: data.link, prior: Score { mean, variance: 0.0 }, items: Vec::new() }
}

/// Each item's mean response, shrunk toward a prior that EM fits to all the items.
fn popularity(data: &Dataset) -> Popularity {
    let (totals, Popularity { mut link, mut prior, mut items }) = (totals(data), constant(data));
    prior.variance = 1.0;
    if let Link::Ratings { noise, .. } = &mut link {
        let mean = |item: u32| totals[item as usize].clicks / totals[item as usize].exposure;
        let squares = data
            .observations
            .iter()
            .map(|row| f64::from(row.exposure) * (f64::from(row.response) - mean(row.item)).powi(2));
        prior.variance = *noise;
        *noise = (*noise + squares.sum::<f64>()) / (1 + data.observations.len() - totals.len()) as f64;
    }
    for _ in 0..ROUNDS {
        let evidence = |total: &Tally| match link {
            Link::Ratings { .. } => Evidence::Rating { value: total.clicks / total.exposure, weight: total.exposure },
            Link::Clicks => Evidence::Clicks(*total),
        };
        items = totals.iter().map(|total| prior.after(link.step(prior, evidence(total)))).collect();
        prior.mean = items.iter().map(|item| item.mean).sum::<f64>() / items.len() as f64;
        let squares = items.iter().map(|item| (item.mean - prior.mean).powi(2) + item.variance);
        prior.variance = squares.sum::<f64>() / items.len() as f64;
    }
    Popularity { link, prior, items }
}

/// For ratings, `clicks` is their weighted sum.
fn totals(data: &Dataset) -> Vec<Tally> {
    let mut totals = vec![Tally::default(); data.items.len()];
    for row in &data.observations {
        let clicks = if data.link == Link::Clicks { row.response } else { row.response * row.exposure };
        totals[row.item as usize] += Tally { clicks: clicks.into(), exposure: row.exposure.into() };
    }
    totals
}
