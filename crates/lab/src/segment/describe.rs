//! Says in words what sets each segment apart.

use masthead_engine::segmentation::{Cells, Meaning, Rule, Scale, Segment, Term};
use masthead_models::segments::Split;

use crate::columns::Columns;

const TRAITS_NAMED: usize = 2;
const TRAITS_DESCRIBED: usize = 4;
/// A trait is left out if its gap from everyone's mean is less than this share of the strongest trait's.
const LEAST_STRENGTH: f64 = 1.0 / 3.0;

/// The segments, and the sum of the users' squared distances from their means.
pub(super) fn segments(columns: &Columns, rule: &Rule, assignments: &[u16]) -> (Vec<Segment>, f64) {
    let Columns { terms, rows } = columns;
    let count = assignments.iter().max().map_or(0, |&last| usize::from(last) + 1);
    let (mut sizes, mut sums, mut objective) = (vec![0_u64; count], vec![vec![0.0; terms.len()]; count], 0.0);
    for (row, &segment) in rows.rows().zip(assignments) {
        sizes[usize::from(segment)] += 1;
        let sums = &mut sums[usize::from(segment)];
        for &(column, value) in row {
            sums[column as usize] += f64::from(value);
            objective += f64::from(value).powi(2);
        }
    }
    let mean_of = |column: usize| sums.iter().map(|sums| sums[column]).sum::<f64>() / assignments.len() as f64;
    let overall: Vec<f64> = (0..terms.len()).map(mean_of).collect();

    let mut segments: Vec<Segment> = Vec::new();
    for (index, (sums, users)) in sums.iter().zip(sizes).enumerate() {
        objective -= sums.iter().map(|sum| sum * sum).sum::<f64>() / users as f64;
        let traits = terms.iter().zip(sums).zip(&overall);
        let traits = traits.map(|((term, sum), &overall)| Trait { term, own: sum / users as f64, overall });
        let (mut name, description) = match &rule.cells {
            _ if count == 1 => ("everyone".into(), "all users".into()),
            Cells::Nearest(_) => by_traits(traits.collect()),
            Cells::Tree(tree) => {
                let leaf = rule.segments.iter().position(|&segment| usize::from(segment) == index);
                by_path(&tree.path(leaf.unwrap_or_default()), terms)
            }
        };
        if segments.iter().any(|other| other.name == name) {
            name = format!("{name} #{index}");
        }
        segments.push(Segment { name, description, users });
    }
    (segments, objective.max(0.0))
}

/// A term's mean in a segment, and over everyone.
struct Trait<'t> {
    term: &'t Term,
    own: f64,
    overall: f64,
}

impl Trait<'_> {
    /// What users have says more of them than what they lack.
    fn strength(&self) -> f64 {
        let gap = self.own - self.overall;
        if gap < 0.0 && scale(self.term).is_none() { -gap / 2.0 } else { gap.abs() }
    }

    fn name(&self) -> String {
        let subject = subject(self.term);
        match (scale(self.term), self.own > self.overall) {
            (None, true) => subject,
            (None, false) => format!("not {subject}"),
            (Some(_), true) => format!("high {subject}"),
            (Some(_), false) => format!("low {subject}"),
        }
    }

    fn description(&self) -> String {
        let (subject, means) = (subject(self.term), [self.own, self.overall]);
        let [own, overall] = match scale(self.term) {
            None => means.map(|share| format!("{:.0}%", 100.0 * share)),
            Some(scale) => means.map(|mean| rounded(scale.decode(mean), scale)),
        };
        let verb = if scale(self.term).is_some() { "averages" } else { "in" };
        format!("{subject} {verb} {own} (all users: {overall})")
    }
}

fn by_traits(mut traits: Vec<Trait<'_>>) -> (String, String) {
    traits.sort_by(|one, other| other.strength().total_cmp(&one.strength()));
    let least = traits.first().map_or(0.0, Trait::strength) * LEAST_STRENGTH;
    let strongest = |count| traits.iter().take(count).filter(move |each| each.strength() >= least);
    let names: Vec<_> = strongest(TRAITS_NAMED).map(Trait::name).collect();
    let descriptions: Vec<_> = strongest(TRAITS_DESCRIBED).map(Trait::description).collect();
    (names.join(", "), descriptions.join("; "))
}

/// The description is the whole path, and the name is its last conditions, with what users have before what they lack.
fn by_path(path: &[(Split, bool)], terms: &[Term]) -> (String, String) {
    let is_implied = |at: usize| {
        let (split, side) = path[at];
        path[at + 1..].iter().any(|(later, later_side)| later.column == split.column && *later_side == side)
    };
    let condition = |at: usize| {
        let (Split { column, threshold, .. }, is_above) = path[at];
        let (term, subject) = (&terms[column as usize], subject(&terms[column as usize]));
        match scale(term) {
            None if is_above => (false, subject),
            None => (true, format!("not {subject}")),
            Some(scale) => {
                let side = if is_above { "above" } else { "up to" };
                (false, format!("{subject} {side} {}", rounded(scale.decode(threshold.into()), scale)))
            }
        }
    };
    let mut conditions: Vec<_> = (0..path.len()).filter(|&at| !is_implied(at)).map(condition).collect();
    let description = conditions.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join(" and ");
    conditions.reverse();
    conditions.sort_by_key(|(is_lack, _)| *is_lack);
    let names: Vec<_> = conditions.into_iter().take(TRAITS_NAMED).map(|(_, text)| text).collect();
    (names.join(", "), description)
}

/// `None` for a term that users either have or lack.
fn scale(term: &Term) -> Option<Scale> {
    match term.meaning {
        Meaning::Number(scale) if scale != Scale::FLAG => Some(scale),
        _ => None,
    }
}

/// Control characters are replaced, as the text goes to terminals.
fn subject(term: &Term) -> String {
    let text = match &term.meaning {
        Meaning::Label(label) if label != "true" => format!("{}={label}", term.feature),
        _ => term.feature.clone(),
    };
    text.replace(char::is_control, "\u{fffd}")
}

/// To about a hundredth of the scale's unit.
fn rounded(number: f64, scale: Scale) -> String {
    let decimals = (2.0 - scale.unit.log10().floor()).clamp(0.0, 12.0) as usize;
    format!("{number:.decimals$}")
}
