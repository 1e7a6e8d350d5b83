//! What a policy needs of a log, and what is wrong when the log lacks it.

use masthead_engine::Policy;
use masthead_engine::interpretation::{Engagement, Position};
use masthead_engine::policy::Parts;

use super::log::Log;
use super::visits::{Detail, Shape};

pub fn detail(policy: Policy) -> Detail {
    match policy.learning() {
        Some(learning) if learning.segments.or(learning.trained).is_some() || learning.parts != Parts::NONE => {
            Detail::Features
        }
        _ if heeds_conduct(policy) || heeds_past_clicks(policy) => Detail::Visits,
        _ => Detail::Rows,
    }
}

/// Whether what a row teaches depends on the rest of its visit.
pub fn heeds_conduct(policy: Policy) -> bool {
    policy.learning().map(|learning| learning.interpretation).is_some_and(|how| {
        !matches!(how.engagement, Engagement::All | Engagement::SoftHistory)
            || matches!(how.position, Position::ClickContext | Position::Choice)
    })
}

pub fn heeds_past_clicks(policy: Policy) -> bool {
    let engagement = policy.learning().map(|learning| learning.interpretation.engagement);
    matches!(engagement, Some(Engagement::History { .. } | Engagement::SoftHistory))
}

/// Why the log cannot judge the policy, if it cannot. The reason follows the policy's name.
pub fn unmet(policy: Policy, log: &Log) -> Option<String> {
    if policy == Policy::Related {
        return Some("ranks by the item that a request names, which a log does not hold".into());
    }
    if policy.learning().is_some_and(|learning| learning.shaping.is_some()) {
        return Some("is shaped by outcomes, which are not replayed; give it a bucket, or try it in `simulate`".into());
    }
    if heeds_past_clicks(policy) && !log.columns.past_clicks && !log.columns.user {
        return Some("learns by each user's past clicks, and the log has no past_clicks or user column".into());
    }
    if !heeds_conduct(policy) {
        return None;
    }
    // For each module: its rows, those that are alone in their visit, and those of visits that repeat a slot.
    let mut counts = vec![[0_usize; 3]; log.modules.values.len()];
    for stretch in log.stretches() {
        for row in &stretch.rows {
            let [rows, alone, jumbled] = &mut counts[log.listing(row).module as usize];
            let shape = stretch.visits.of(row).shape();
            *rows += 1;
            *alone += usize::from(shape == Shape::OneRow);
            *jumbled += usize::from(shape == Shape::Jumbled);
        }
    }
    let advice = match log.columns.visit {
        true => "",
        false => ". Without a visit column, a visit is the rows of one user and time",
    };
    log.modules.values.iter().zip(counts).find_map(|(module, [rows, alone, jumbled])| {
        let place = if module.is_empty() { "the log".into() } else { format!("the module {module:?}") };
        match policy.unfit_for_one_slot() {
            _ if 2 * jumbled > rows => Some(format!(
                "learns by what each visit did, and most visits of {place} show a slot twice, so they are not single \
                 page views{advice}"
            )),
            Some(reason) if 2 * alone > rows => {
                Some(format!("{reason}, and {place} mostly has one row a visit{advice}"))
            }
            _ => None,
        }
    })
}
