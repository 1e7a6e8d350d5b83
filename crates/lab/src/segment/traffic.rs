//! Fits a segmentation to a site's own traffic.

use std::cmp::Reverse;

use foldhash::HashMap;
use masthead_engine::config::Segmenting;
use masthead_engine::features::Term;
use masthead_engine::keys::{ItemKey, ModuleKey};
use masthead_engine::learn::Warming;
use masthead_engine::segmentation::{Count, Method, OTHERS, Segmentation};
use masthead_engine::{Features, Lesson, limits};
use masthead_models::segments::selection::by_clickers;
use masthead_models::segments::{Response, Responses};
use masthead_models::sparse::Sparse;

use super::fit::{Fitted, Inputs};
use super::observed::{MOST_ITEM_TERMS, Observed, identities};
use super::{Columns, MOST_TERMS, describe};

/// A value with fewer slates than this is not worth a segment.
const FEWEST_SLATES: u64 = 20;

/// None if the visitors have no features or, where the method needs them, no clicks.
pub fn by_traffic(lessons: &[Lesson], segmenting: &Segmenting, site: &Warming, seed: u64) -> Option<Segmentation> {
    let Segmenting { method, count, min_support, min_clicker_ratio } = *segmenting;
    // A user whose features change is a new row, or else the interests that a click gave would seem to foretell it.
    let (mut rows, mut users) = (HashMap::default(), Vec::<&Features>::new());
    let (mut numbers, mut items) = (HashMap::default(), Vec::new());
    let mut responses = Vec::new();
    for lesson in lessons {
        let user =
            *rows.entry((lesson.user, &lesson.features)).or_insert_with(|| numbered(&mut users, &lesson.features));
        for &(spot, clicked) in &lesson.showings {
            let item = *numbers.entry(spot.item).or_insert_with(|| numbered(&mut items, (lesson.module, spot.item)));
            let exposure = site.slot_weight(lesson.module, spot.slot) as f32;
            responses.push(Response { user, item, clicks: clicked.into(), exposure });
        }
    }
    let responses = Responses::new(users.len(), items.len(), responses);
    let mut columns = Columns::of(users.into_iter().collect(), min_support, MOST_TERMS);
    if let Some(ratio) = min_clicker_ratio {
        let kept = by_clickers(&columns.rows, &responses, ratio);
        columns = columns.only(&kept);
    }
    let needs_clicks = matches!(method, Method::Tensor | Method::Tree) || count == Count::Auto;
    if columns.terms.is_empty() || (needs_clicks && responses.total().clicks == 0.0) {
        return None;
    }
    let items = (method == Method::Tensor).then(|| item_rows(&items, site).unwrap_or_else(|| identities(&responses)));
    let inputs = Inputs { method, seed, users: &columns.rows, observed: Some(&Observed { responses, items }) };
    let count = if let Count::UpTo(count) = count { count } else { inputs.choose_count(&|_, _| {}).0 };
    let Fitted { rule, assignments } = inputs.fit(count);
    let (segments, _) = describe::segments(&columns, &rule, &assignments);
    Some(Segmentation::new(columns.terms.into(), rule, segments))
}

/// A segment for each of the feature's commonest values and one for everyone else, or none if no value is common.
pub fn by_values(lessons: &[Lesson], feature: &str, most: usize) -> Option<Segmentation> {
    let mut slates = HashMap::<String, u64>::default();
    for (_, term) in lessons.iter().flat_map(|lesson| lesson.features.terms()).filter(|(name, _)| *name == feature) {
        let value = match term {
            Term::Label(label) => label.into(),
            Term::Number(number) => number.to_string(),
        };
        *slates.entry(value).or_default() += 1;
    }
    let is_fit = |value: &str| value != OTHERS && limits::check_id(value).is_ok();
    let mut values: Vec<_> =
        slates.into_iter().filter(|(value, slates)| *slates >= FEWEST_SLATES && is_fit(value)).collect();
    values.sort_unstable_by(|one, other| (Reverse(one.1), &one.0).cmp(&(Reverse(other.1), &other.0)));
    values.truncate(most - 1);
    values.sort_unstable();
    (!values.is_empty()).then(|| Segmentation::by_values(feature, values.into_iter().map(|(value, _)| value).collect()))
}

fn numbered<T>(all: &mut Vec<T>, new: T) -> u32 {
    all.push(new);
    all.len() as u32 - 1
}

/// None if no item has features. Those that the catalog has forgotten have none.
fn item_rows(items: &[(ModuleKey, ItemKey)], site: &Warming) -> Option<Sparse> {
    let none = Features::default();
    let features = |(module, item): &(ModuleKey, ItemKey)| {
        let listing = site.catalog().module(*module).and_then(|module| module.listings.get(item));
        listing.map_or(&none, |listing| &listing.item.features)
    };
    let columns = Columns::of(items.iter().map(features).collect(), 0.0, MOST_ITEM_TERMS);
    (!columns.terms.is_empty()).then_some(columns.rows)
}
