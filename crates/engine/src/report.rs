//! What a module has done for the site.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::Arc;

use masthead_models::lift::{Count, Lift, Sample};
use masthead_models::outcomes::Values;
use masthead_models::rivalry::Drawn;
use serde::{Deserialize, Serialize};

use crate::catalog::{Listing, Module};
use crate::config::{Bucket, MAIN_BUCKET};
use crate::installed::SegmentKey;
use crate::keys::{ItemKey, ModelKey, ModuleKey};
use crate::learn::{ModuleLearner, Subject, TestedBucket};
use crate::rank::as_gamma;
use crate::trained::Link;
use crate::variant::Variant;
use crate::{Features, Policy, State, Time};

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
    /// None until the random bucket has had enough clicks on pages of several modules.
    pub drawn_by_other_modules: Option<Drawn>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct BucketReport {
    pub name: String,
    /// None for a bucket that the config no longer has.
    pub policy: Option<String>,
    pub share: f64,
    #[serde(flatten)]
    pub totals: Totals,
    #[serde(flatten)]
    pub lifts: Lifts,
    /// From the top slot down.
    pub slots: Vec<Showings>,
    /// The total of each outcome, by name.
    pub outcome_totals: BTreeMap<String, f64>,
    /// The latest that had traffic.
    pub hours: Vec<Hour>,
    /// Those of each model in use, since it was last swapped.
    pub segments: Vec<SegmentReport>,
}

/// Each is none for that baseline itself, and while there are too few clicks to say.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Lifts {
    pub over_random: Option<Lift>,
    pub over_editorial: Option<Lift>,
    pub over_main: Option<Lift>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SegmentReport {
    pub model: String,
    pub name: String,
    #[serde(flatten)]
    pub count: Count,
    /// Over the same segment in the other buckets.
    #[serde(flatten)]
    pub lifts: Lifts,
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
    /// The main bucket's belief about the click rate in slot 1, if its policy learns click rates. A trained model's is
    /// for a visitor of whom nothing is known.
    pub estimate: Option<f64>,
    pub standard_deviation: Option<f64>,
    /// What the policy ranks by instead, if it leaves out visits or predicts ratings. Only its order has a meaning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<VariantReport>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outcomes: BTreeMap<String, OutcomeReport>,
}

/// What a click on an item is expected to bring.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OutcomeReport {
    pub estimate: f64,
    pub standard_deviation: f64,
    /// By the name of a model in use, and then of its segment.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub segments: BTreeMap<String, BTreeMap<String, f64>>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct VariantReport {
    #[serde(flatten)]
    pub variant: Variant,
    #[serde(flatten)]
    pub totals: Showings,
    pub chance_of_being_best: f64,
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
    pub(crate) fn new(module: &Module, learner: &ModuleLearner, state: &State) -> Report {
        let now = state.now();
        Report {
            module: module.id.clone(),
            time: now,
            totals: Totals::sum(learner.totals.values()),
            test_since: learner.test.since,
            buckets: buckets(&module.id, learner, state),
            items: items(module, learner, state),
            slot_weights: learner.interpreter.slot_weights().to_vec(),
            median_click_delay_seconds: learner.delay.seconds_for(0.5),
            gaps: learner.gaps(),
            drawn_by_other_modules: learner.rivalry.drawn(),
        }
    }
}

fn buckets(module: &str, learner: &ModuleLearner, state: &State) -> Vec<BucketReport> {
    let (config, names, tested) = (state.config(), state.bucket_names(), &learner.test.tested);
    let report = |(bucket, own): (&Bucket, &TestedBucket)| BucketReport {
        name: bucket.name.clone(),
        policy: Some(config.policy_in(bucket, module).name.clone()),
        share: bucket.share,
        totals: learner.totals.get(&bucket.key()).copied().unwrap_or_default(),
        lifts: lifts(bucket, own, tested, |own| Some(&own.sample)),
        slots: own.slots.clone(),
        outcome_totals: own.outcomes.clone(),
        hours: own.hours.iter().map(|(&from, &count)| Hour { from, count }).collect(),
        segments: segments(bucket, own, tested, state),
    };
    let current = config.buckets.iter().zip(tested).map(report);
    let past = learner.totals.iter().filter(|(key, _)| config.buckets.iter().all(|bucket| bucket.key() != **key));
    let past = past.map(|(key, &totals)| BucketReport {
        name: names.get(key).cloned().unwrap_or_default(),
        totals,
        ..Default::default()
    });
    current.chain(past).collect()
}

/// `sample` picks the traffic to compare from each bucket.
fn lifts<'a>(
    bucket: &Bucket,
    own: &'a TestedBucket,
    tested: &'a [TestedBucket],
    sample: impl Fn(&'a TestedBucket) -> Option<&'a Sample>,
) -> Lifts {
    let over = |policy: Policy| {
        let baseline = tested.iter().filter(|own| own.policy == policy).filter_map(&sample).sum();
        sample(own).filter(|_| own.policy != policy)?.lift_over(&baseline)
    };
    let main = sample(own).zip(sample(&tested[0])).filter(|_| bucket.name != MAIN_BUCKET);
    Lifts {
        over_random: over(Policy::Random),
        over_editorial: over(Policy::Editorial),
        over_main: main.and_then(|(own, main)| own.lift_over(main)),
    }
}

fn segments(bucket: &Bucket, own: &TestedBucket, tested: &[TestedBucket], state: &State) -> Vec<SegmentReport> {
    let report = |(model, name, key): (&str, &str, SegmentKey)| SegmentReport {
        model: model.into(),
        name: name.into(),
        count: own.segments.get(&key).map(Sample::total).unwrap_or_default(),
        lifts: lifts(bucket, own, tested, |own| own.segments.get(&key)),
    };
    segments_in_use(state).map(report).collect()
}

/// Each with its model's name and its own.
fn segments_in_use(state: &State) -> impl Iterator<Item = (&str, &str, SegmentKey)> {
    let installed =
        state.config().models_in_use().filter_map(|(name, _)| Some((name, state.models().get(&ModelKey::of(name))?)));
    installed.flat_map(|(name, installed)| {
        let key = move |index| SegmentKey { model: ModelKey::of(name), version: installed.version, index };
        let segments = installed.segmentation().into_iter().flat_map(|own| own.segments());
        (0..=u8::MAX).zip(segments).map(move |(index, segment)| (name, segment.name.as_str(), key(index)))
    })
}

fn outcome(item: ItemKey, values: &Values, state: &State) -> Option<OutcomeReport> {
    let (whole, mut segments) = (values.of(item.0, None)?, BTreeMap::<_, BTreeMap<_, _>>::new());
    for (model, name, key) in segments_in_use(state) {
        segments.entry(model.into()).or_default().insert(name.into(), values.of(item.0, Some(key.number()))?.mean());
    }
    Some(OutcomeReport { estimate: whole.mean(), standard_deviation: whole.standard_deviation(), segments })
}

fn items(module: &Module, learner: &ModuleLearner, state: &State) -> Vec<ItemReport> {
    let (config, now) = (state.config(), state.now());
    let main = &config.buckets[0];
    let learning = config.policy_in(main, &module.id).policy.learning();
    let subject = learning.map(|learning| Subject::of(learning, main));
    let beliefs = subject.and_then(|subject| learner.beliefs(now, module, state.models()).of(subject).cloned());
    let is_rate = learning.is_some_and(|learning| learning.interpretation.gives_click_rates());
    let trained = beliefs.as_ref().and_then(|beliefs| beliefs.trained.as_ref());
    let trained = trained.and_then(|(_, installed, items)| Some((installed.trained()?, items)));
    let stranger = trained.map(|(model, _)| model.user(None, &Features::default(), &module.id));
    let is_rate = is_rate && trained.is_none_or(|(model, _)| model.link() == Link::Clicks);
    let values: Vec<_> = learner.outcomes.values(now, module).collect();
    let report = |(key, listing): (ItemKey, &Arc<Listing>)| {
        let of_trained = trained.and_then(|(model, items)| Some(as_gamma(model, stranger.as_ref()?, items.get(&key)?)));
        let belief = of_trained.or_else(|| Some(beliefs.as_ref()?.of(key, module.standing(&listing.item), None)));
        ItemReport {
            id: listing.item.id.clone(),
            title: listing.item.title.clone(),
            totals: learner.courses.get(&key).map(|course| course.totals).unwrap_or_default(),
            estimate: belief.filter(|_| is_rate).map(|belief| belief.mean()),
            standard_deviation: belief.filter(|_| is_rate).map(|belief| belief.standard_deviation()),
            variants: (listing.item.variants.iter().cloned().zip(state.reducer().variants.results(
                ModuleKey::of(&module.id),
                key,
                listing,
            )))
            .map(|(variant, (totals, chance_of_being_best))| VariantReport { variant, totals, chance_of_being_best })
            .collect(),
            outcomes: values
                .iter()
                .filter_map(|(name, own)| Some((name.to_string(), outcome(key, own, state)?)))
                .collect(),
            score: belief.filter(|_| !is_rate).map(|belief| belief.mean()),
        }
    };
    module.pool(now).into_iter().map(report).collect()
}
