//! One model of one module: its interpretation of the traffic that teaches it, and its estimates for each segment.

use masthead_models::exposure::Delay;
use masthead_models::popularity::{Affinities, AffinityEstimates, Estimates, Model, Popularity, Standings};
use masthead_models::{Gamma, Tally};
use serde::{Deserialize, Serialize};

use super::delta::{Amendment, Occasion};
use super::interpreter::{Interpreter, Showing};
use crate::config::Bucket;
use crate::installed::{Installed, Profile};
use crate::interpretation::{Interpretation, Position};
use crate::keys::{BucketKey, ItemKey, ModelKey};
use crate::policy::{LearnFrom, Learning};
use crate::record::Spot;

/// A choice model's scores have no scale of their own. They are kept near this, where a new model's prior starts.
const USUAL_SCORE: f64 = 0.02;

/// All of a policy but its exploration. Policies that differ only in that share what they learn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    interpretation: Interpretation,
    pub segments: Option<ModelKey>,
    model: Model,
    source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Source {
    RandomBuckets,
    Bucket(BucketKey),
    All,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModelLearner {
    pub subject: Subject,
    /// The second of the first visit that it could have learnt from.
    since: i64,
    whole: Popularity,
    /// The whole's estimates as of the last settling, where observations depend on them.
    levels: Estimates,
    /// None until the subject's segmentation is installed. It comes with that one's version.
    segments: Option<(u32, Affinities)>,
}

/// What a model believes at one moment.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Beliefs {
    whole: Estimates,
    segments: Option<(ModelKey, u32, AffinityEstimates)>,
}

impl Subject {
    pub fn of(learning: &Learning, bucket: &Bucket) -> Subject {
        let source = match learning.learn_from {
            LearnFrom::Random => Source::RandomBuckets,
            LearnFrom::Own => Source::Bucket(bucket.key()),
            LearnFrom::All => Source::All,
        };
        Subject { interpretation: learning.interpretation, segments: learning.segments, model: learning.model, source }
    }

    /// `random` is whether the bucket's policy is.
    pub fn learns_from(&self, bucket: BucketKey, random: bool) -> bool {
        match self.source {
            Source::RandomBuckets => random,
            Source::Bucket(own) => own == bucket,
            Source::All => true,
        }
    }
}

impl ModelLearner {
    pub fn new(subject: Subject, installed: Option<&Installed>, since: i64) -> ModelLearner {
        ModelLearner {
            subject,
            since,
            whole: Popularity::new(subject.model),
            levels: Estimates::unlearnt(subject.model),
            segments: installed.map(|model| (model.version, Affinities::new(model.segmentation.segments().len()))),
        }
    }

    /// Takes the segments of a learner that was warmed beside this one, and its whole too if that has seen more.
    pub fn adopt(&mut self, warmed: &ModelLearner) {
        if warmed.since < self.since {
            *self = warmed.clone();
        } else {
            self.segments.clone_from(&warmed.segments);
        }
    }

    /// Without `by_segment`, only the whole learns.
    pub(super) fn show(&mut self, at: &Occasion, spot: Spot, count: f64, interpreter: &Interpreter, by_segment: bool) {
        let exposure = count * interpreter.exposure(self.subject.interpretation, at.showing(spot));
        self.observe(at, spot.item, Tally { clicks: 0.0, exposure }, by_segment);
    }

    pub(super) fn amend(&mut self, amendment: &Amendment, interpreter: &Interpreter) {
        let (Amendment { occasion: at, before, shown, click }, how) = (amendment, self.subject.interpretation);
        for &spot in shown.iter().filter(|_| how.heeds_conduct()) {
            let (now, was) = (at.showing(spot), Showing { conduct: *before, ..at.showing(spot) });
            let exposure = interpreter.exposure(how, now) - interpreter.exposure(how, was);
            self.observe(at, spot.item, Tally { clicks: 0.0, exposure }, true);
        }
        let Some(click) = *click else { return };
        if how.position == Position::Choice {
            self.share_out_a_choice(
                at,
                shown.iter().copied().filter(|&spot| spot != click).chain([click]),
                interpreter,
            );
        }
        self.observe(at, click.item, interpreter.click(how, at.showing(click)), true);
    }

    /// In Luce's model an item is chosen with a chance of its slot's weight times its score, over the slate's sum of
    /// those. Taking each weight over that sum as exposure gives Hunter's minorise-maximise update for the scores.
    fn share_out_a_choice(&mut self, at: &Occasion, slate: impl Iterator<Item = Spot> + Clone, reader: &Interpreter) {
        let pull = |spot: Spot| {
            let factor = self.segment(&at.profile).map_or(1.0, |(segment, own)| own.factor(spot.item.0, segment));
            reader.slot_weight(spot.slot) * factor * self.level(spot.item) / self.levels.usual()
        };
        let total = USUAL_SCORE * slate.clone().map(pull).sum::<f64>();
        for spot in slate {
            self.observe(at, spot.item, Tally { clicks: 0.0, exposure: reader.slot_weight(spot.slot) / total }, true);
        }
    }

    fn observe(&mut self, at: &Occasion, item: ItemKey, mut seen: Tally, by_segment: bool) {
        if seen == Tally::default() {
            return;
        }
        if let Some((segment, _)) = self.segment(&at.profile).filter(|_| by_segment) {
            let level = self.level(item);
            seen = self.segments.as_mut().map_or(seen, |(_, own)| own.observe(item.0, segment, level, seen));
        }
        self.whole.observe(item.0, at.visited, seen);
    }

    fn segment(&self, profile: &Profile) -> Option<(usize, &Affinities)> {
        let (version, affinities) = self.segments.as_ref()?;
        Some((profile.segment(self.subject.segments?, *version)?, affinities))
    }

    fn level(&self, item: ItemKey) -> f64 {
        self.levels.of(item.0, 0.0).mean()
    }

    pub(super) fn discard(&mut self, seconds: &std::ops::Range<i64>) {
        self.whole.discard(seconds);
    }

    /// Call once `intervals` more have begun. See [`Popularity::settle`].
    pub(super) fn settle(&mut self, intervals: i64, mature: i64, now: i64, delay: &Delay, standings: impl Standings) {
        let delay = self.delay(delay);
        self.whole.settle(mature, now, delay, &standings);
        if self.subject.segments.is_some() || self.subject.interpretation.position == Position::Choice {
            self.levels = self.whole.estimates(now, delay, &standings);
        }
        self.segments.iter_mut().for_each(|(_, own)| own.settle(intervals, |item| standings(item).is_some()));
    }

    pub fn beliefs(&self, now: i64, delay: &Delay, standings: impl Standings) -> Beliefs {
        let segments = self.subject.segments.zip(self.segments.as_ref());
        Beliefs {
            whole: self.whole.estimates(now, self.delay(delay), standings),
            segments: segments.map(|(model, (version, affinities))| (model, *version, affinities.estimates())),
        }
    }

    /// Exposure that comes with a click has nothing to wait for.
    fn delay<'d>(&self, delay: &'d Delay) -> &'d Delay {
        static NONE: std::sync::LazyLock<Delay> = std::sync::LazyLock::new(Delay::none);
        if self.subject.interpretation.needs_several_slots() { &NONE } else { delay }
    }
}

impl Beliefs {
    pub fn unlearnt(model: Model) -> Beliefs {
        Beliefs { whole: Estimates::unlearnt(model), segments: None }
    }

    /// The visitor's segment, if these beliefs are about the segments that the profile is in.
    pub fn segment(&self, profile: &Profile) -> Option<usize> {
        self.segments.as_ref().and_then(|(model, version, _)| profile.segment(*model, *version))
    }

    pub fn segments(&self) -> usize {
        self.segments.as_ref().map_or(0, |(.., affinities)| affinities.segments())
    }

    /// About an item's click rate in slot 1, in a segment or else over all visitors.
    pub fn of(&self, item: ItemKey, standing: f64, segment: Option<usize>) -> Gamma {
        let level = self.whole.of(item.0, standing);
        self.segments.as_ref().zip(segment).map_or(level, |((.., own), segment)| own.of(item.0, segment, level))
    }
}

impl Occasion {
    pub(super) fn showing(&self, spot: Spot) -> Showing {
        Showing { slot: spot.slot, conduct: self.conduct, past_clicks: self.past_clicks }
    }
}
