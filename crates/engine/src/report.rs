//! What a module has done for the site.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::Arc;

use masthead_models::lift::{Count, Lift, Sample};
use serde::{Deserialize, Serialize};

use crate::catalog::{Listing, Module};
use crate::config::{Bucket, MAIN_BUCKET};
use crate::keys::{BucketKey, ItemKey};
use crate::learn::{Arm, ModuleLearner, Subject};
use crate::{Config, Policy, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub visits: u64,
    pub showings: u64,
    pub clicks: u64,
    pub clicks_other: u64,
    pub outcomes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Showings {
    pub showings: u64,
    pub clicks: u64,
}

/// A time whose visits lack their clicks. It has no end while tracking is still broken.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Gap {
    pub from: Time,
    pub to: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    pub module: String,
    pub time: Time,
    #[serde(flatten)]
    pub totals: Totals,
    /// When the buckets last changed. Their lifts, slots and hours count from then, and their totals from the start.
    pub test_since: Time,
    pub buckets: Vec<BucketReport>,
    /// The live items, in the editors' order.
    pub items: Vec<ItemReport>,
    pub slot_weights: Vec<f64>,
    pub median_click_delay_seconds: i64,
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct BucketReport {
    pub name: String,
    /// None for a bucket that the config no longer has.
    pub policy: Option<String>,
    pub share: f64,
    #[serde(flatten)]
    pub totals: Totals,
    pub over_random: Option<Lift>,
    pub over_editorial: Option<Lift>,
    pub over_main: Option<Lift>,
    /// From the top slot down.
    pub slots: Vec<Showings>,
    /// The latest that had traffic.
    pub hours: Vec<Hour>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Hour {
    pub from: Time,
    #[serde(flatten)]
    pub count: Count,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ItemReport {
    pub id: String,
    pub title: Option<String>,
    #[serde(flatten)]
    pub totals: Showings,
    /// The main bucket's belief about the click rate in slot 1, if its policy learns.
    pub estimate: Option<f64>,
    pub standard_deviation: Option<f64>,
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Totals) {
        self.visits += other.visits;
        self.showings += other.showings;
        self.clicks += other.clicks;
        self.clicks_other += other.clicks_other;
        self.outcomes += other.outcomes;
    }
}

impl AddAssign for Showings {
    fn add_assign(&mut self, other: Showings) {
        self.showings += other.showings;
        self.clicks += other.clicks;
    }
}

impl Totals {
    pub(crate) fn sum<'a>(all: impl IntoIterator<Item = &'a Totals>) -> Totals {
        let mut sum = Totals::default();
        all.into_iter().for_each(|totals| sum += *totals);
        sum
    }
}

impl Gap {
    pub fn contains(&self, time: Time) -> bool {
        self.from <= time && self.to.is_none_or(|to| time < to)
    }
}

impl Report {
    pub(crate) fn new(
        module: &Module,
        learner: &ModuleLearner,
        config: &Config,
        bucket_names: &BTreeMap<BucketKey, String>,
        now: Time,
    ) -> Report {
        Report {
            module: module.id.clone(),
            time: now,
            totals: Totals::sum(learner.totals.values()),
            test_since: learner.test.since,
            buckets: buckets(&module.id, learner, config, bucket_names),
            items: items(module, learner, config, now),
            slot_weights: learner.slot_weights.weights()[..learner.deepest_slot.into()].to_vec(),
            median_click_delay_seconds: learner.delay.seconds_for(0.5),
            gaps: learner.gaps(),
        }
    }
}

fn buckets(
    module: &str,
    learner: &ModuleLearner,
    config: &Config,
    names: &BTreeMap<BucketKey, String>,
) -> Vec<BucketReport> {
    let arms = &learner.test.arms;
    let served_by = |policy| -> Sample { arms.iter().filter(|arm| arm.policy == policy).map(|arm| &arm.sample).sum() };
    let (random, editorial) = (served_by(Policy::Random), served_by(Policy::Editorial));
    let report = |(bucket, arm): (&Bucket, &Arm)| BucketReport {
        name: bucket.name.clone(),
        policy: Some(config.policy_in(bucket, module).name.clone()),
        share: bucket.share,
        totals: learner.totals.get(&bucket.key()).copied().unwrap_or_default(),
        over_random: arm.sample.lift_over(&random).filter(|_| arm.policy != Policy::Random),
        over_editorial: arm.sample.lift_over(&editorial).filter(|_| arm.policy != Policy::Editorial),
        over_main: arm.sample.lift_over(&arms[0].sample).filter(|_| bucket.name != MAIN_BUCKET),
        slots: arm.slots.clone(),
        hours: arm.hours.iter().map(|(&from, &count)| Hour { from, count }).collect(),
    };
    let current = config.buckets.iter().zip(arms).map(report);
    let past = learner.totals.iter().filter(|(key, _)| config.buckets.iter().all(|bucket| bucket.key() != **key));
    let past = past.map(|(key, &totals)| BucketReport {
        name: names.get(key).cloned().unwrap_or_default(),
        totals,
        ..Default::default()
    });
    current.chain(past).collect()
}

fn items(module: &Module, learner: &ModuleLearner, config: &Config, now: Time) -> Vec<ItemReport> {
    let main = &config.buckets[0];
    let estimates = match &config.policy_in(main, &module.id).policy {
        Policy::Learning(learning) => {
            learner.estimates(now, module).into_iter().find(|(other, _)| *other == Subject::of(learning, main))
        }
        Policy::Random | Policy::Editorial => None,
    };
    let report = |(key, listing): (ItemKey, &Arc<Listing>)| {
        let belief = estimates.as_ref().map(|(_, estimates)| estimates.of(key.0, module.standing(&listing.item)));
        ItemReport {
            id: listing.item.id.clone(),
            title: listing.item.title.clone(),
            totals: learner.item_totals.get(&key).copied().unwrap_or_default(),
            estimate: belief.map(|belief| belief.mean()),
            standard_deviation: belief.map(|belief| belief.standard_deviation()),
        }
    };
    module.pool(now).into_iter().map(report).collect()
}
