//! The ways in which a module's latest visitors can be told apart, for showing editors who gets what.

use std::collections::BTreeMap;

use super::Ranker;
use crate::features::Term;
use crate::keys::ModelKey;
use crate::learn::Panelist;

/// A smaller group says little, and could be one person.
const FEWEST_MEMBERS: usize = 5;
const MOST_GROUPINGS: usize = 8;
const MOST_GROUPS: usize = 8;

/// A model's segments, or a feature's values. Groups may overlap, and may leave visitors out.
pub(super) struct Grouping {
    pub name: String,
    /// Each with its members' places in the panel.
    pub groups: Vec<(String, Vec<usize>)>,
}

impl Ranker {
    /// The segments of the models in use, and then the features that tell the most visitors apart.
    pub(super) fn groupings(&self, panelists: &[&Panelist]) -> Vec<Grouping> {
        let of_models = self.basis.config.models_in_use().filter_map(|(name, _)| {
            let segmentation = self.basis.models.get(&ModelKey::of(name))?.segmentation()?;
            let segment = |own: &&Panelist| &*segmentation.segments()[segmentation.segment_of(&own.features)].name;
            Some(Grouping { name: name.into(), groups: by_label(panelists.iter().map(segment).zip(0..)) })
        });
        let mut features = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for (at, panelist) in panelists.iter().enumerate() {
            for (name, term) in panelist.features.terms() {
                match term {
                    Term::Label(label) => features.entry(name).or_default().0.push((label, at)),
                    Term::Number(number) => features.entry(name).or_default().1.push((number, at)),
                }
            }
        }
        let grouping = |(name, (labels, numbers)): (&str, (Vec<_>, Vec<_>))| Grouping {
            name: name.into(),
            groups: if labels.len() >= numbers.len() { by_label(labels) } else { by_thirds(numbers) },
        };
        let mut of_features: Vec<_> = features.into_iter().map(grouping).collect();
        let covered = |own: &Grouping| own.groups.iter().map(|(_, members)| members.len()).sum::<usize>();
        of_features.sort_by_key(|own| std::cmp::Reverse(covered(own).min(panelists.len())));
        of_models.chain(of_features).filter(|own| own.groups.len() > 1).take(MOST_GROUPINGS).collect()
    }
}

/// The largest groups, in order of name.
fn by_label<'a>(labels: impl IntoIterator<Item = (&'a str, usize)>) -> Vec<(String, Vec<usize>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (label, member) in labels {
        let members = groups.entry(label).or_default();
        members.extend((members.last() != Some(&member)).then_some(member));
    }
    let large = groups.into_iter().filter(|(_, members)| members.len() >= FEWEST_MEMBERS);
    let mut groups: Vec<_> = large.map(|(label, members)| (label.to_owned(), members)).collect();
    groups.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
    groups.truncate(MOST_GROUPS);
    groups.sort_unstable();
    groups
}

/// Equal numbers stay together.
fn by_thirds(mut numbers: Vec<(f64, usize)>) -> Vec<(String, Vec<usize>)> {
    numbers.sort_by(|one, other| one.0.total_cmp(&other.0));
    let cuts = [1, 2].map(|third| numbers[third * numbers.len() / 3].0);
    let third = |number: f64| cuts.iter().filter(|&&cut| number > cut || number == cut && cut > numbers[0].0).count();
    let thirds =
        numbers.chunk_by(|one, other| third(one.0) == third(other.0)).filter(|own| own.len() >= FEWEST_MEMBERS);
    let group = |own: &[(f64, usize)]| {
        let [least, most] = [own[0].0, own[own.len() - 1].0].map(|number| (number * 100.0).round() / 100.0);
        let name = if least == most { least.to_string() } else { format!("{least} to {most}") };
        (name, own.iter().map(|(_, member)| *member).collect())
    };
    thirds.map(group).collect()
}
