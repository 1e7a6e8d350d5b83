//! One model of one module: its interpretation of the traffic that teaches it, and each of its parts.

use std::ops::Range;

use masthead_models::Tally;
use masthead_models::exposure::Delay;
use masthead_models::personal::{Change, Vector};
use masthead_models::popularity::{Affinities, Estimates, Model, Popularity, Standing, Standings};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::beliefs::Beliefs;
use super::interpreter::{Interpreter, Showing};
use super::note::Note;
use super::personal::{Personal, Setting};
use super::trained::{Service, TrainedLearner};
use crate::catalog::Module;
use crate::config::Bucket;
use crate::installed::{Models, Profile};
use crate::interpretation::{Interpretation, Position};
use crate::keys::{BucketKey, ItemKey, ModelKey, UserKey};
use crate::policy::{LearnFrom, Learning, Parts};
use crate::record::Spot;
use crate::users::Users;
use crate::{Span, Time};

/// A choice model's scores have no scale of their own. They are kept near this, where a new model's prior starts.
const USUAL_SCORE: f64 = 0.02;

/// All of a policy but its exploration. Policies that differ only in that share what they learn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    interpretation: Interpretation,
    segments: Option<ModelKey>,
    trained: Option<ModelKey>,
    model: Model,
    pub parts: Parts,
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
    /// The whole's estimates as of the last settling, against which the other parts measure surprise.
    levels: Estimates,
    personal: Option<Box<Personal>>,
    /// None until the subject's segmentation is installed. It comes with that one's version.
    segments: Option<(u32, Affinities)>,
    /// None until the subject's trained model is installed. Until then the other parts serve.
    trained: Option<TrainedLearner>,
}

/// What a module's models share.
pub(super) struct Context<'a> {
    pub module: &'a Module,
    pub interpreter: &'a Interpreter,
    pub delay: &'a Delay,
    pub installed: &'a Models,
    /// False while clicks are known to be missing. The whole can take back what it learns then, and no other part can.
    pub is_tracked: bool,
}

impl Subject {
    pub fn of(learning: &Learning, bucket: &Bucket) -> Subject {
        let source = match learning.learn_from {
            LearnFrom::Random => Source::RandomBuckets,
            LearnFrom::Own => Source::Bucket(bucket.key()),
            LearnFrom::All => Source::All,
        };
        let Learning { interpretation, segments, trained, model, parts, .. } = *learning;
        Subject { interpretation, segments, trained, model, parts, source }
    }

    /// `random` is whether the bucket's policy is.
    pub fn learns_from(&self, bucket: BucketKey, random: bool) -> bool {
        match self.source {
            Source::RandomBuckets => random,
            Source::Bucket(own) => own == bucket,
            Source::All => true,
        }
    }

    pub fn uses(&self, model: ModelKey) -> bool {
        self.segments == Some(model) || self.trained == Some(model)
    }

    fn service<'a>(&self, installed: &'a Models, module: &'a Module) -> Option<Service<'a>> {
        let key = self.trained?;
        Some(Service { key, model: installed.get(&key)?.trained()?, module })
    }
}

impl ModelLearner {
    pub fn new(subject: Subject, installed: &Models, since: i64) -> ModelLearner {
        let [segments, trained] = [subject.segments, subject.trained].map(|key| installed.get(&key?));
        ModelLearner {
            subject,
            since,
            whole: Popularity::new(subject.model),
            levels: Estimates::unlearnt(subject.model),
            personal: (subject.parts != Parts::NONE).then(|| Personal::new(subject.parts).into()),
            segments: segments
                .and_then(|model| Some((model.version, Affinities::new(model.segmentation()?.segments().len())))),
            trained: trained.map(|model| TrainedLearner::new(model.version)),
        }
    }

    /// Takes the installed parts of a learner that was warmed beside this one, and its whole too if that has seen more.
    pub fn adopt(&mut self, warmed: &ModelLearner) {
        let ModelLearner { segments, trained, since, whole, levels, .. } = warmed.clone();
        (self.segments, self.trained) = (segments, trained);
        if since < self.since {
            (self.since, self.whole, self.levels) = (since, whole, levels);
        }
    }

    /// Gives the module's new and changed items their priors.
    pub(super) fn enlist(&mut self, module: &Module, installed: &Models) {
        self.personal.iter_mut().for_each(|personal| personal.enlist(module));
        let service = self.subject.service(installed, module);
        self.trained.iter_mut().zip(service).for_each(|(trained, service)| trained.enlist(service));
    }

    /// `place` is the visitor's, in the site's projection.
    pub(super) fn take(&mut self, note: &Note<'_>, place: Option<Vector>, context: &Context<'_>, users: &mut Users) {
        let observations = self.interpret(note, context.interpreter);
        if observations.is_empty() && !note.is_first {
            return;
        }
        let is_trusted = context.is_tracked || note.click.is_some();
        let setting = self.personal.as_mut().filter(|_| is_trusted).map(|personal| personal.setting(note, place));
        let segment = self.segment(note.profile).filter(|_| is_trusted).map(|(segment, _)| segment);
        for &(spot, seen) in &observations {
            let seen = self.observe_in_parts(setting.as_ref(), segment, spot, seen);
            self.whole.observe(spot.item.0, note.visited.second(), seen);
        }
        let service = self.subject.service(context.installed, context.module).filter(|_| is_trusted);
        if let Some((trained, service)) = self.trained.as_mut().zip(service) {
            let familiar = |spot: Spot| self.personal.as_ref().map_or(1.0, |own| own.familiar(spot.familiarity));
            let seen: SmallVec<_, 8> = (observations.iter())
                .map(|&(spot, seen)| (spot.item, Tally { exposure: seen.exposure * familiar(spot), ..seen }))
                .collect();
            trained.observe(note, &seen, usual_wait(context.delay), service, users);
        }
    }

    fn interpret(&self, note: &Note<'_>, interpreter: &Interpreter) -> SmallVec<(Spot, Tally), 8> {
        let (how, mut observations) = (self.subject.interpretation, SmallVec::<_, 8>::new());
        let exposure = |spot, conduct| interpreter.exposure(how, Showing { conduct, ..note.showing(spot) });
        let exposed = |spot, exposure| (spot, Tally { clicks: 0.0, exposure });
        observations.extend(note.newly_shown.iter().map(|&spot| exposed(spot, exposure(spot, note.conduct))));
        let again = note.miscounted().iter().filter(|_| how.heeds_conduct());
        observations
            .extend(again.map(|&spot| exposed(spot, exposure(spot, note.conduct) - exposure(spot, note.shown.1))));
        if let Some(click) = note.click {
            if how.position == Position::Choice {
                // In Luce's model an item is chosen with a chance of its slot's weight times its score, over the
                // slate's sum of those. Each weight over that sum is the exposure of Hunter's minorise-maximise update.
                let slate = note.shown.0.iter().chain(note.newly_shown);
                let pull = |spot: &Spot| {
                    let factor = self.segment(note.profile).map_or(1.0, |(at, own)| own.factor(spot.item.0, at));
                    interpreter.slot_weight(spot.slot) * factor * self.level(spot.item) / self.levels.usual()
                };
                let total = USUAL_SCORE * slate.clone().map(pull).sum::<f64>();
                observations.extend(slate.map(|&spot| exposed(spot, interpreter.slot_weight(spot.slot) / total)));
            }
            observations.push((click, interpreter.click(how, note.showing(click))));
        }
        observations.retain(|(_, seen)| *seen != Tally::default());
        observations
    }

    /// Each part learns given the others. Gives what is left to say of the item's level.
    fn observe_in_parts(
        &mut self,
        setting: Option<&Setting>,
        segment: Option<usize>,
        spot: Spot,
        mut seen: Tally,
    ) -> Tally {
        if setting.is_none() && segment.is_none() {
            return seen;
        }
        let (item, level) = (spot.item.0, self.level(spot.item));
        let mut segmented = self.segments.as_mut().map(|(_, affinities)| affinities).zip(segment);
        if let Some((personal, setting)) = self.personal.as_mut().zip(setting) {
            let affinity = segmented.as_ref().map_or(1.0, |(affinities, segment)| affinities.factor(item, *segment));
            seen = personal.observe(setting, spot, level * affinity, seen);
        }
        segmented.as_mut().map_or(seen, |(affinities, segment)| affinities.observe(item, *segment, level, seen))
    }

    fn segment(&self, profile: &Profile) -> Option<(usize, &Affinities)> {
        let (version, affinities) = self.segments.as_ref()?;
        Some((profile.segment(self.subject.segments?, *version)?, affinities))
    }

    fn level(&self, item: ItemKey) -> f64 {
        self.levels.of(item.0, Standing::default()).mean()
    }

    pub(super) fn discard(&mut self, seconds: &Range<i64>) {
        self.whole.discard(seconds);
        self.trained.iter_mut().for_each(|trained| trained.discard(seconds));
    }

    pub(crate) fn forget(&mut self, is_forgotten: impl Fn(UserKey) -> bool) {
        self.trained.iter_mut().for_each(|trained| trained.forget(&is_forgotten));
    }

    pub(super) fn doubt(&mut self, item: ItemKey, now: Time) {
        self.whole.doubt(item.0, now.second());
    }

    pub(super) fn rebase(&mut self, change: &Change) {
        self.personal.iter_mut().for_each(|personal| personal.rebase(change));
    }

    /// Call once `intervals` more have begun. See [`Popularity::settle`] for the times.
    pub(super) fn settle(
        &mut self,
        intervals: i64,
        (mature, now): (i64, i64),
        context: &Context<'_>,
        users: &mut Users,
    ) {
        let (delay, module) = (self.delay(context.delay), context.module);
        let is_listed = |item| module.listings.contains_key(&ItemKey(item));
        self.whole.settle(mature, now, delay, standings(module, self.personal.as_deref()));
        if let Some(personal) = &mut self.personal {
            let surprises =
                personal.wants_surprises().then(|| self.whole.surprises(now, delay, standings(module, Some(personal))));
            personal.settle(intervals, &surprises.unwrap_or_default(), is_listed);
        }
        if self.personal.is_some()
            || self.subject.segments.is_some()
            || self.subject.interpretation.position == Position::Choice
        {
            self.levels = self.whole.estimates(now, delay, standings(module, self.personal.as_deref()));
        }
        self.segments.iter_mut().for_each(|(_, affinities)| affinities.settle(intervals, is_listed));
        if let Some((trained, service)) = self.trained.as_mut().zip(self.subject.service(context.installed, module)) {
            trained.release(Time::from_second(now) - usual_wait(delay), service, users);
            trained.settle(intervals, service);
        }
    }

    pub fn beliefs(&self, now: i64, delay: &Delay, module: &Module, installed: &Models) -> Beliefs {
        let personal = self.personal.as_deref();
        let (segments, trained) = (self.subject.segments, self.subject.trained);
        Beliefs {
            whole: self.whole.estimates(now, self.delay(delay), standings(module, personal)),
            promises: personal
                .map_or_else(Vec::new, |own| module.listings.keys().map(|&item| (item, own.promise(item.0))).collect()),
            pace: personal.map_or(1.0, Personal::pace),
            horizon: self.whole.horizon(),
            leanings: personal.map(|personal| personal.leanings(module)).unwrap_or_default(),
            segments: segments
                .zip(self.segments.as_ref())
                .map(|(key, (version, own))| (key, *version, own.estimates())),
            trained: (trained.zip(self.trained.as_ref()))
                .and_then(|(key, own)| Some((key, installed.get(&key)?.clone(), own.items.clone()))),
        }
    }

    /// Exposure that comes with a click has nothing to wait for.
    fn delay<'d>(&self, delay: &'d Delay) -> &'d Delay {
        static NONE: std::sync::LazyLock<Delay> = std::sync::LazyLock::new(Delay::none);
        if self.subject.interpretation.needs_several_slots() { &NONE } else { delay }
    }
}

impl Note<'_> {
    pub(super) fn showing(&self, spot: Spot) -> Showing {
        Showing { slot: spot.slot, conduct: self.conduct, past_clicks: self.past_clicks }
    }
}

fn usual_wait(delay: &Delay) -> Span {
    Span::seconds(delay.seconds_for(0.5))
}

fn standings(module: &Module, personal: Option<&Personal>) -> impl Standings {
    move |item| {
        let editors = module.standing(&module.listings.get(&ItemKey(item))?.item);
        Some(Standing { editors, features: personal.map_or(0.0, |personal| personal.promise(item)) })
    }
}
