//! Finds the items that meet a rule's conditions. Rules are mostly on a few features with few values, so each set of
//! values is tried once, however many items have it.

use foldhash::HashMap;

use super::lineup::Lineup;
use crate::condition::Conditions;
use crate::features::Term;

/// Some terms, and the items that have just those.
type Alike<'a> = (Vec<(&'a str, Term<'a>)>, Vec<u16>);

pub(super) struct Picker<'a> {
    pub lineup: &'a Lineup,
    /// By the features that conditions are on.
    groups: HashMap<Vec<String>, Vec<Alike<'a>>>,
}

impl<'a> Picker<'a> {
    pub fn new(lineup: &'a Lineup) -> Picker<'a> {
        Picker { lineup, groups: HashMap::default() }
    }

    /// In the lineup's order. A rule that names an item can pick no other.
    pub fn pick(&mut self, conditions: &Conditions, named: Option<u16>) -> Vec<u16> {
        let lineup = self.lineup;
        if let Some(item) = named {
            return Vec::from_iter(conditions.are_met_by(&lineup.item(item).features).then_some(item));
        }
        let groups =
            self.groups.entry(conditions.features().cloned().collect()).or_insert_with(|| group(lineup, conditions));
        let met = groups.iter().filter(|(terms, _)| conditions.hold(terms));
        let mut picked: Vec<u16> = met.flat_map(|(_, items)| items).copied().collect();
        picked.sort();
        picked
    }
}

fn group<'a>(lineup: &'a Lineup, conditions: &Conditions) -> Vec<Alike<'a>> {
    let key = |&(name, term): &(&'a str, Term<'a>)| match term {
        Term::Label(label) => (name, Some(label), 0),
        Term::Number(number) => (name, None, number.to_bits()),
    };
    let mut groups = HashMap::<Vec<_>, Alike<'a>>::default();
    for &item in &lineup.all {
        let terms: Vec<_> = lineup.item(item).features.terms_named(|name| conditions.are_on(name)).collect();
        groups.entry(terms.iter().map(key).collect()).or_insert((terms, Vec::new())).1.push(item);
    }
    groups.into_values().collect()
}
