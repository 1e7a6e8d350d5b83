//! What a module has done for the site, over all time.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::Arc;

use masthead_models::lift::{Lift, Sample};
use serde::{Deserialize, Serialize};

use crate::catalog::{Listing, Module};
use crate::keys::{BucketKey, ItemKey};
use crate::learn::{ModuleLearner, Subject};
use crate::{Config, Policy, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub visits: u64,
    pub showings: u64,
    pub clicks: u64,
    /// The sum over visits of the square of their clicks, from which the variance follows.
    pub squared_clicks: u64,
    pub clicks_other: u64,
    pub outcomes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ItemTotals {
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
    pub buckets: Vec<BucketReport>,
    /// The live items, in the editors' order.
    pub items: Vec<ItemReport>,
    pub slot_weights: Vec<f64>,
    pub median_click_delay_seconds: i64,
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BucketReport {
    pub name: String,
    /// None for a bucket that the config no longer has.
    pub policy: Option<String>,
    pub share: f64,
    #[serde(flatten)]
    pub totals: Totals,
    pub over_random: Option<Lift>,
    pub over_editorial: Option<Lift>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ItemReport {
    pub id: String,
    pub title: Option<String>,
    #[serde(flatten)]
    pub totals: ItemTotals,
    /// The main bucket's belief about the click rate in slot 1, if its policy learns.
    pub estimate: Option<f64>,
    pub standard_deviation: Option<f64>,
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Totals) {
        self.visits += other.visits;
        self.showings += other.showings;
        self.clicks += other.clicks;
        self.squared_clicks += other.squared_clicks;
        self.clicks_other += other.clicks_other;
        self.outcomes += other.outcomes;
    }
}

impl Totals {
    pub(crate) fn sum<'a>(all: impl IntoIterator<Item = &'a Totals>) -> Totals {
        let mut sum = Totals::default();
        all.into_iter().for_each(|totals| sum += *totals);
        sum
    }

    fn sample(self) -> Sample {
        Sample { visits: self.visits as f64, clicks: self.clicks as f64, squared_clicks: self.squared_clicks as f64 }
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
    let served_by = |policy: Policy| {
        let buckets = config.buckets.iter().filter(|bucket| config.policy_in(bucket, module).policy == policy);
        Totals::sum(buckets.filter_map(|bucket| learner.totals.get(&bucket.key()))).sample()
    };
    let current = config.buckets.iter().map(|bucket| {
        let totals = learner.totals.get(&bucket.key()).copied().unwrap_or_default();
        let policy = config.policy_in(bucket, module);
        let over = |baseline| totals.sample().lift_over(served_by(baseline)).filter(|_| policy.policy != baseline);
        BucketReport {
            name: bucket.name.clone(),
            policy: Some(policy.name.clone()),
            share: bucket.share,
            totals,
            over_random: over(Policy::Random),
            over_editorial: over(Policy::Editorial),
        }
    });
    let past = learner.totals.iter().filter(|(key, _)| config.buckets.iter().all(|bucket| bucket.key() != **key));
    let past = past.map(|(key, &totals)| BucketReport {
        name: names.get(key).cloned().unwrap_or_default(),
        policy: None,
        share: 0.0,
        totals,
        over_random: None,
        over_editorial: None,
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
