//! Warnings about one policy's results.

use masthead_engine::interpretation::{Conduct, Engagement};
use masthead_engine::policy::LearnFrom;
use masthead_engine::{Features, Policy};

use super::log::Log;
use super::pools::Pools;
use super::replay::Run;

/// Reasons to distrust a policy's results that come from how it works, each to follow its name.
pub fn doubts(policy: Policy, run: &Run<'_>, log: &Log, pools: &Pools) -> Vec<String> {
    let mut doubts = Vec::new();
    doubts.extend(of_parts(policy, run, log).map(String::from));
    if policy.learning().is_some_and(|learning| learning.trained.is_some()) && !run.has_trained {
        doubts.push("served without its trained model, which had too few clicks or never won on held-out rows".into());
    }
    if run.is_undated {
        doubts.push("was trained on rows without times. If they are this log's, it looks better than it is".into());
    }
    if policy.learning().is_some() && log.outcome.is_some() {
        doubts.push("learns from clicks, and not from the outcome that it is judged by".into());
    }
    let (learnt, rows) = (run.learnt_rows, log.len);
    match policy {
        Policy::Editorial if !pools.know_editors_order => doubts.push(
            "takes the newest item first, since neither a pool column nor --items gives the editors' order".into(),
        ),
        Policy::Learning(_) if log.span[0] == log.span[1] => {
            doubts.push("learnt nothing in time to use it, since all rows have the same time".into());
        }
        Policy::Learning(learning) if learning.learn_from == LearnFrom::Random => doubts.push(match learnt {
            0 => "learns only from rows served uniformly at random, and the log has none".into(),
            _ => format!("learnt from all {learnt} uniformly random rows, as if they were the site's random bucket"),
        }),
        Policy::Learning(_) if log.is_shared_with(policy) => doubts.push(
            "learnt from every row, as it would in a test bucket beside the logged ones. Serving alone, it would have \
             to pay for its own exploration"
                .into(),
        ),
        Policy::Learning(_) if 2 * learnt < rows => doubts.push(format!(
            "learnt only from the {learnt} of {rows} rows that replay kept, and least about the items that the log \
             seldom shows. Live it would learn faster, so these figures likely understate it"
        )),
        _ => {}
    }
    doubts
}

/// The parts of the policy that the log left idle.
fn of_parts(policy: Policy, run: &Run<'_>, log: &Log) -> impl Iterator<Item = &'static str> {
    let segments = policy.learning().and_then(|learning| learning.segments).and_then(|_| {
        let Some(model) = &run.model else {
            return Some("had no segments, since the log has too few visits, features or clicks to fit them on");
        };
        let mut first = None;
        let mut is_the_first = |features: &Features| {
            let place = model.segmentation().map(|own| own.segment_of(features));
            *first.get_or_insert(place) == place
        };
        (log.stretches().all(|stretch| stretch.visits.all_features().iter().all(&mut is_the_first)))
            .then_some("put every visit in one segment; does the log have the features that its segments go by?")
    });
    let filters = policy.learning().is_some_and(|own| own.interpretation.engagement == Engagement::WithoutClickOther);
    let none_elsewhere = filters
        && log.stretches().all(|own| own.visits.all().iter().all(|visit| visit.conduct() != Conduct::ClickOther));
    let engagement = "left out no visit, since none clicked elsewhere; a click_other column would say which did";
    segments.into_iter().chain(none_elsewhere.then_some(engagement))
}
