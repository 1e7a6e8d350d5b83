//! How well a policy would have foretold earlier traffic, with a trained model or without one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use masthead_models::personal::{Tastes, Vector, dot};

use super::{Beliefs, Surroundings, Warming};
use crate::catalog::{Edit, ItemsChange};
use crate::installed::{Installed, Models, Profile};
use crate::keys::{ItemKey, ModuleKey};
use crate::rank::as_gamma;
use crate::users::{BeliefKey, Users};
use crate::{Item, Lesson, Span, Time};

/// The judged traffic is cut into at most this many epochs.
const EPOCHS: i64 = 256;
const LEAST_CHANCE: f64 = 1e-9;

/// For each module and hour: the rate foretold for each showing, and whether it was clicked.
type Foretold = BTreeMap<(ModuleKey, Time), Vec<(f64, bool)>>;

impl Warming {
    /// Lists again the items of `lessons` that the catalog has forgotten, so that their showings can be judged.
    pub fn recall_items<'i>(&mut self, lessons: &[Lesson], known: impl Fn(ItemKey) -> Option<&'i Item>) {
        let mut shown = BTreeMap::<_, BTreeSet<_>>::new();
        for lesson in lessons {
            shown.entry(lesson.module).or_default().extend(lesson.showings.iter().map(|(spot, _)| spot.item));
        }
        for (module, items) in shown {
            let Some(module) = self.catalog.module(module) else { continue };
            let gone = items.into_iter().filter(|item| !module.listings.contains_key(item)).filter_map(&known);
            let change = ItemsChange { module: module.id.clone(), edit: Edit::Put(gone.cloned().collect()) };
            self.catalog.apply(&change, self.now());
        }
    }

    /// The mean log loss of the showings from `from` on, each foretold before it is learnt from. Earlier ones only teach.
    ///
    /// What is common to all of a module's items changes no slate, so each hour's rates are scaled to its clicks.
    pub fn log_loss(&self, model: Option<Arc<Installed>>, lessons: &[Lesson], from: Time) -> f64 {
        let (mut total, mut showings) = (0.0, 0);
        for hour in self.clone().foretell(model, lessons, from).values() {
            let clicks = hour.iter().filter(|(_, clicked)| *clicked).count();
            let scale = clicks as f64 / hour.iter().map(|(rate, _)| rate).sum::<f64>();
            let chance = |&(rate, clicked): &(f64, bool)| if clicked { scale * rate } else { 1.0 - scale * rate };
            total -= hour.iter().map(|each| chance(each).clamp(LEAST_CHANCE, 1.0).ln()).sum::<f64>();
            showings += hour.len();
        }
        total / showings as f64
    }

    fn foretell(mut self, model: Option<Arc<Installed>>, lessons: &[Lesson], from: Time) -> Foretold {
        let installed = &Models::from_iter(model.map(|model| (self.key, model)));
        self.start_over(installed, lessons);
        let epoch = Span((self.now() - from).0 / EPOCHS).max(Span::seconds(1));
        let Warming { mut catalog, mut reducer, .. } = self;
        let around = &mut Surroundings { catalog: &mut catalog, installed, users: &mut Users::default() };
        let (earlier, judged) = lessons.split_at(lessons.partition_point(|lesson| lesson.time < from));
        earlier.iter().for_each(|lesson| reducer.take_lesson(lesson, around));

        let mut foretold = Foretold::new();
        for lessons in judged.chunk_by(|one, other| one.time.floor(epoch) == other.time.floor(epoch)) {
            reducer.reach(lessons[0].time, around);
            let snapshot = reducer.snapshot(lessons[0].time, around.catalog, installed);
            for lesson in lessons {
                let module = snapshot.modules.get(&lesson.module);
                if let Some((module, (_, beliefs))) = module.and_then(|own| Some((own, own.models.first()?))) {
                    let profile = Profile::of(&lesson.features, installed, snapshot.projector.as_ref());
                    let place = reducer.audience.place(&profile).filter(|_| profile.projected.is_some());
                    let weight = |slot: u8| module.slot_weights.get(usize::from(slot) - 1).copied().unwrap_or(1.0);
                    let hour = foretold.entry((lesson.module, lesson.time.floor(Span::hours(1)))).or_default();
                    for (&(spot, clicked), rate) in lesson.showings.iter().zip(rates(lesson, beliefs, place, around)) {
                        let familiar = f64::from(beliefs.leanings.familiar(spot.familiarity).exp());
                        hour.extend(rate.map(|rate| (rate * familiar * weight(spot.slot), clicked)));
                    }
                }
                reducer.take_lesson(lesson, around);
            }
        }
        foretold
    }
}

/// For each showing, its item's click rate for this visitor, in slot 1 and were it new to them. None if it is unlisted.
fn rates(lesson: &Lesson, beliefs: &Beliefs, place: Option<Vector>, around: &mut Surroundings<'_>) -> Vec<Option<f64>> {
    let items = lesson.showings.iter().map(|(spot, _)| spot.item);
    let Some(module) = around.catalog.module(lesson.module) else { return Vec::new() };
    if let Some((key, installed, known)) = &beliefs.trained
        && let Some(model) = installed.trained()
    {
        let key = lesson.user.map(|user| BeliefKey::of(user, *key, installed.version, lesson.module));
        let kept = key.and_then(|key| around.users.belief(key, lesson.time, model)).map(|kept| kept.clone());
        let user = kept.unwrap_or_else(|| model.user(lesson.user, &lesson.features, &module.id));
        return items.map(|item| Some(as_gamma(model, &user, known.get(&item)?).mean())).collect();
    }
    let rate = |item| {
        let level = beliefs.of(item, module.standing(&module.listings.get(&item)?.item), None).mean();
        let tastes = beliefs.leanings.tastes(item);
        let score = |x: Vector| Tastes::score(dot(&tastes, &x), Tastes::knownness(&x), dot(&tastes, &tastes));
        Some(level * f64::from(place.map_or(0.0, score).exp()))
    };
    items.map(rate).collect()
}
