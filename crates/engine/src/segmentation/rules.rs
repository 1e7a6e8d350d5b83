//! Segments that people spell out, as conditions on features (Bian et al., section 4.1.1).

use serde::{Deserialize, Serialize};

use super::Segment;
use crate::Features;
use crate::condition::Condition;

/// A visitor is in the segment of the first rule that they meet in full.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SegmentRule {
    pub name: String,
    /// Each is on a feature, whose name may be in any letter case.
    pub conditions: Vec<(String, Condition)>,
}

impl SegmentRule {
    /// The paper's Table 1. Other ages go with the unknown.
    pub fn age_and_gender() -> Vec<SegmentRule> {
        let genders = [["female", "f", "woman"], ["male", "m", "man"]];
        let rule = |spellings: [&str; 3], (above, up_to): (u8, u8)| SegmentRule {
            name: format!("{}, {} to {up_to}", spellings[0], above + 1),
            conditions: vec![
                ("gender".into(), Condition::AnyOf(spellings.map(String::from).into())),
                ("age".into(), Condition::Between { above: Some(above.into()), up_to: Some(up_to.into()) }),
            ],
        };
        genders.into_iter().flat_map(|gender| [(10, 20), (20, 40), (40, 80)].map(|ages| rule(gender, ages))).collect()
    }

    pub(super) fn segment(&self) -> Segment {
        let conditions = self.conditions.iter().map(|(feature, condition)| match condition {
            Condition::AnyOf(labels) => format!("{feature} is {}", labels.join(" or ")),
            Condition::NoneOf(labels) => format!("{feature} is not {}", labels.join(" or ")),
            Condition::Between { above, up_to } => {
                let bounds = [above.map(|bound| format!("above {bound}")), up_to.map(|bound| format!("up to {bound}"))];
                format!("{feature} is {}", bounds.into_iter().flatten().collect::<Vec<_>>().join(" and "))
            }
        });
        Segment { name: self.name.clone(), description: conditions.collect::<Vec<_>>().join("; "), users: 0 }
    }
}

/// The index of the first rule that is met, or else the number of rules.
pub(super) fn first_met(rules: &[SegmentRule], features: &Features) -> usize {
    let terms: smallvec::SmallVec<_, 32> = features.terms().collect();
    let holds = |(feature, condition): &(String, Condition)| condition.holds(feature, &terms);
    rules.iter().position(|rule| rule.conditions.iter().all(holds)).unwrap_or(rules.len())
}

#[cfg(test)]
mod tests {
    use crate::segmentation::{SegmentRule, Segmentation};

    #[test]
    fn age_and_gender_give_the_papers_seven_segments_however_they_are_spelt() {
        let seven = Segmentation::by_rules(SegmentRule::age_and_gender());
        assert_eq!(seven.segments().len(), 7);
        for (features, name) in [
            (r#"{"age": 20, "gender": "female"}"#, "female, 11 to 20"),
            (r#"{"Gender": "F", "Age": "21"}"#, "female, 21 to 40"),
            (r#"{"age": 80, "gender": "Male"}"#, "male, 41 to 80"),
            (r#"{"age": 10, "gender": "male"}"#, "others"),
            (r#"{"age": 81, "gender": "male"}"#, "others"),
            (r#"{"age": 30}"#, "others"),
        ] {
            assert_eq!(seven.segments()[seven.segment_of(&serde_json::from_str(features).unwrap())].name, name);
        }
    }
}
