//! The stories that editors publish, and how their appeal fades.

use std::array;
use std::collections::BTreeSet;
use std::f64::consts::LN_2;

use masthead_engine::features::Value;
use masthead_engine::{Item, Span, Time};
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::headlines::{CATEGORIES, HEADLINES_A_SUBJECT, REGIONS, SUBJECTS, SUBJECTS_A_CATEGORY, TOWN};
use super::{Settings, World, factor};

/// The standard deviation of the logarithm of quality, and the share of its variance that the subject explains.
const QUALITY_SPREAD: f64 = 0.6;
const SUBJECT_SHARE: f64 = 0.2;
/// Appeal halves in about this share of the usual lifetime.
const HALF_LIFE: f64 = 0.6;
const HALF_LIFE_SPREAD: f64 = 0.4;

const BREAKING_SHARE: f64 = 0.04;
/// Breaking news starts this many times higher, and fades this many times faster.
const BREAKING_BOOST: f64 = 3.0;
/// Editors lead with it, but credit it with less than its opening, knowing that it will not last.
const BREAKING_CREDIT: f64 = 2.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Story {
    /// An index into [`World::modules`].
    pub module: usize,
    /// What the site is told.
    pub item: Item,
    pub breaking: bool,
    pub(super) subject: usize,
    pub(super) region: Option<usize>,
    opening: f64,
    starts: Time,
    half_life_seconds: f64,
}

impl Story {
    /// The names of the features of its item, all of which are categories.
    pub const FEATURES: [&str; 3] = ["category", "breaking", "region"];

    /// Its click rate with the average reader, relative to that of a typical new story.
    pub fn appeal(&self, now: Time) -> f64 {
        self.opening * libm::exp2(-(now - self.starts).as_seconds() / self.half_life_seconds)
    }
}

/// Keeps each module's pool full: as one story ends, the next starts.
#[derive(Clone, Debug)]
pub(super) struct Newsroom {
    settings: Settings,
    rng: Xoshiro256PlusPlus,
    subject_quality: [f64; SUBJECTS.len()],
    /// Headlines are dealt in turn, so that a page of ordinary size never has one twice.
    deck: Vec<usize>,
    /// When a place in a pool falls vacant, its module, and a number that tells it from the others.
    vacancies: BTreeSet<(Time, usize, usize)>,
    published: usize,
}

impl Newsroom {
    pub fn new(settings: &Settings, mut rng: Xoshiro256PlusPlus) -> Newsroom {
        let mut deck: Vec<_> = (0..SUBJECTS.len() * HEADLINES_A_SUBJECT).collect();
        deck.shuffle(&mut rng);
        let places = (0..settings.modules).flat_map(|module| (0..settings.pool).map(move |place| (module, place)));
        Newsroom {
            settings: settings.clone(),
            subject_quality: array::from_fn(|_| rng.sample(StandardNormal)),
            deck,
            vacancies: places.map(|(module, place)| (World::START, module, place)).collect(),
            published: 0,
            rng,
        }
    }

    /// The next story, if it starts by `now`.
    pub fn publish(&mut self, now: Time) -> Option<Story> {
        let (vacant, module, place) = self.vacancies.first().copied().filter(|&(vacant, ..)| vacant <= now)?;
        let minutes = (self.settings.lifetime.as_seconds() / 60.0 * self.rng.random_range(0.5..1.5)) as i64;
        // The first stories are part way through their lives, or they would all age and end together.
        let age = if vacant == World::START { self.rng.random_range(0..minutes) } else { 0 };
        let starts = vacant - Span::minutes(age);
        let ends = starts + Span::minutes(minutes);
        self.vacancies.pop_first();
        self.vacancies.insert((ends, module, place));
        self.published += 1;
        Some(self.write(module, starts, ends))
    }

    fn write(&mut self, module: usize, starts: Time, ends: Time) -> Story {
        let Newsroom { settings, rng, .. } = self;
        let card = self.deck[self.published % self.deck.len()];
        let subject = card / HEADLINES_A_SUBJECT;
        let headline = SUBJECTS[subject].headlines[card % HEADLINES_A_SUBJECT];
        let (region, local) = (rng.random_range(0..REGIONS.len()), headline.contains(TOWN));
        let breaking = rng.random_bool(BREAKING_SHARE);
        let (boost, credit) = if breaking { (BREAKING_BOOST, BREAKING_CREDIT) } else { (1.0, 1.0) };
        let usual_half_life = HALF_LIFE * settings.lifetime.as_seconds();

        let quality = correlated(self.subject_quality[subject], SUBJECT_SHARE.sqrt(), rng);
        let opinion = correlated(quality, settings.editors_skill, rng);
        // The logarithm of the appeal to expect, given that opinion. Raising later stories by what earlier ones
        // have faded keeps the order right at every moment, with no need to edit a priority.
        let freshness = LN_2 * (starts - World::START).as_seconds() / usual_half_life;
        let priority = QUALITY_SPREAD * settings.editors_skill * opinion + libm::log(credit) + freshness;

        let values = [
            Some(CATEGORIES[subject / SUBJECTS_A_CATEGORY]),
            Some(if breaking { "true" } else { "false" }),
            local.then_some(REGIONS[region].0),
        ];
        let features = Story::FEATURES.into_iter().zip(values);
        let item = Item {
            title: Some(headline.replace(TOWN, REGIONS[region].1)),
            text: Some(SUBJECTS[subject].summary.into()),
            priority: (priority * 1e4).round() / 1e4,
            starts: Some(starts),
            ends: Some(ends),
            features: features.filter_map(|(name, value)| Some((name, Value::Category(value?)))).collect(),
            ..Item::new(format!("s{}", self.published))
        };
        Story {
            module,
            item,
            breaking,
            subject,
            region: local.then_some(region),
            opening: boost * libm::exp(QUALITY_SPREAD * quality),
            starts,
            half_life_seconds: usual_half_life * factor(HALF_LIFE_SPREAD, rng) / boost,
        }
    }
}

/// A standard normal number with this correlation to another.
fn correlated(other: f64, correlation: f64, rng: &mut Xoshiro256PlusPlus) -> f64 {
    correlation * other + (1.0 - correlation.powi(2)).sqrt() * rng.sample::<f64, _>(StandardNormal)
}
