//! Groups a log's items into the few topics that a heat map has room for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use masthead_engine::Item;
use masthead_engine::features::Value;

const MOST_TOPICS: usize = 12;
/// A feature with one of these names is taken at its word.
const USUAL_NAMES: [&str; 8] = ["topic", "topics", "category", "categories", "section", "genre", "genres", "tags"];

pub struct Topics {
    /// `None` if each item stands for itself.
    pub feature: Option<String>,
    /// Most clicked first, with the indexes of their items. Those of a set may overlap.
    pub topics: Vec<(String, Vec<usize>)>,
}

impl Topics {
    /// Refuses a feature that no item has.
    pub fn check(feature: &str, items: &[Item]) -> Result<(), String> {
        let names = feature_names(items);
        match names.iter().any(|name| name.eq_ignore_ascii_case(feature)) {
            true => Ok(()),
            false if names.is_empty() => {
                Err("--topic names a feature of the items, so it needs --items with features".into())
            }
            false => Err(format!("--topic names {feature:?}, and the features of --items are {names:?}")),
        }
    }

    /// By `feature`, or else by the most fitting one, or else the most clicked items. `clicks` has each item's.
    pub fn new(feature: Option<&str>, items: &[Item], clicks: &[usize]) -> Topics {
        let total = |members: &[usize]| members.iter().map(|member| clicks[*member]).sum::<usize>();
        let most_clicked = |mut topics: Vec<(String, Vec<usize>)>| {
            topics.sort_by_cached_key(|(_, members)| Reverse(total(members)));
            topics.truncate(topics.partition_point(|(_, members)| total(members) > 0).min(MOST_TOPICS));
            topics
        };
        let by = |name: &str| {
            let topics = most_clicked(group(items, |item| labels(item, name)));
            Topics { feature: Some(name.into()), topics }
        };
        // The entropy of the clicks on the topics shown: high for several topics of like size that cover the items.
        let all = clicks.iter().sum::<usize>() as f64;
        let fit = |Topics { feature, topics }: &Topics| {
            let shares = topics.iter().map(|(_, members)| total(members) as f64 / all).filter(|share| *share > 0.0);
            let is_usual = USUAL_NAMES.contains(&feature.as_deref().unwrap_or_default().to_lowercase().as_str());
            (is_usual, (-1e6 * shares.map(|share| share * share.ln()).sum::<f64>()) as u64)
        };
        let groups_items = |Topics { topics, .. }: &Topics| {
            topics.len() > 1 && topics.iter().map(|(_, members)| members.len()).sum::<usize>() > topics.len()
        };
        let is_label = |name: &&str| {
            let is_number = |(own, value): (&str, Value<'_>)| own == *name && matches!(value, Value::Number(_));
            *name != "module" && !items.iter().any(|item| item.features.iter().any(is_number))
        };
        let fitting = || feature_names(items).into_iter().filter(is_label).map(by).filter(groups_items).max_by_key(fit);
        feature.map(by).or_else(fitting).unwrap_or_else(|| {
            let name = |item: &Item| vec![item.title.clone().unwrap_or_else(|| item.id.clone())];
            Topics { feature: None, topics: most_clicked(group(items, name)) }
        })
    }
}

fn feature_names(items: &[Item]) -> BTreeSet<&str> {
    items.iter().flat_map(|item| item.features.iter()).map(|(name, _)| name).collect()
}

fn labels(item: &Item, feature: &str) -> Vec<String> {
    match item.features.iter().find(|(name, _)| name.eq_ignore_ascii_case(feature)) {
        Some((_, Value::Category(label))) => vec![label.into()],
        Some((_, Value::Set(labels))) => BTreeSet::from_iter(labels).into_iter().map(String::from).collect(),
        Some((_, Value::Number(number))) => vec![number.to_string()],
        None => Vec::new(),
    }
}

fn group(items: &[Item], labels_of: impl Fn(&Item) -> Vec<String>) -> Vec<(String, Vec<usize>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (index, item) in items.iter().enumerate() {
        labels_of(item).into_iter().for_each(|label| groups.entry(label).or_default().push(index));
    }
    groups.into_iter().collect()
}
