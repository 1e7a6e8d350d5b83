//! The people who visit, and their tastes.

use std::array;

use masthead_engine::Features;
use masthead_engine::features::Value;
use masthead_engine::rank::{User, Visitor};
use masthead_engine::trained::user_key;
use rand::{Rng, RngExt};

use super::Settings;
use super::factor;
use super::headlines::{CATEGORIES, REGIONS, SUBJECTS, SUBJECTS_A_CATEGORY};
use super::stories::Story;

/// Hidden groups with tastes of their own, which only habits reveal.
const CIRCLES: usize = 12;
const GENDERS: [&str; 2] = ["female", "male"];
const AGES: std::ops::Range<u8> = 16..80;
const YEARS_A_BAND: u8 = 16;
const BANDS: usize = ((AGES.end - AGES.start) / YEARS_A_BAND) as usize;

const HABITS_A_CIRCLE: usize = 5;
const MOST_HABITS: usize = 6;
/// The chance that a habit is one of the reader's circle, and not just any.
const TELLING_HABIT: f64 = 0.7;

/// Standard deviations of the logarithms of tastes. As Bian et al. found, behaviour says more than demographics.
const DEMOGRAPHIC_SPREAD: f64 = 0.3;
const CIRCLE_SPREAD: f64 = 0.5;
const SUBJECT_SPREAD: f64 = 0.3;
/// A local story's draw in its own region and elsewhere. Over all regions it averages 1.
const LOCAL_DRAW: (f64, f64) = (2.0, 0.75);

/// The share of visits in which a module is looked at.
pub const MEAN_ATTENTION: f64 = 1.0 / 3.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Reader {
    pub number: u32,
    /// The site knows this reader's id, age, gender and habits. Of the others it knows only the region.
    pub known: bool,
    /// Otherwise the site knows no feature of theirs.
    described: bool,
    /// The chance of looking at a module. Most readers seldom do.
    pub attention: f64,
    pub circle: usize,
    age: u8,
    gender: usize,
    region: usize,
    /// A bit for each habit.
    habits: u64,
    /// A liking for each category that no feature reveals.
    quirks: [u8; CATEGORIES.len()],
    lot: u64,
}

/// What each group of readers multiplies a click rate by.
#[derive(Clone, Debug)]
pub(super) struct Tastes {
    by_age: [[f64; CATEGORIES.len()]; BANDS],
    by_gender: [[f64; CATEGORIES.len()]; GENDERS.len()],
    by_circle: [[f64; SUBJECTS.len()]; CIRCLES],
}

impl Reader {
    /// The names of the features that [`Reader::visitor`] can give, each with a value of its kind.
    pub const FEATURES: [(&str, Value<'static>); 4] = [
        ("region", Value::Category("")),
        ("age", Value::Number(0.0)),
        ("gender", Value::Category("")),
        ("habits", Value::Set(Vec::new())),
    ];

    pub(super) fn draw(number: u32, &Settings { anonymous, no_features, .. }: &Settings, rng: &mut impl Rng) -> Reader {
        let circle = rng.random_range(0..CIRCLES);
        let habits = (0..rng.random_range(0..=MOST_HABITS)).fold(0, |habits, _| {
            let of = if rng.random_bool(TELLING_HABIT) { circle } else { rng.random_range(0..CIRCLES) };
            habits | 1 << (of + CIRCLES * rng.random_range(0..HABITS_A_CIRCLE))
        });
        Reader {
            number,
            known: rng.random::<f64>() >= anonymous,
            described: !no_features,
            attention: rng.random::<f64>().powi(2),
            circle,
            age: rng.random_range(AGES),
            gender: rng.random_range(0..GENDERS.len()),
            region: rng.random_range(0..REGIONS.len()),
            habits,
            quirks: rng.next_u64().to_le_bytes(),
            lot: rng.random(),
        }
    }

    pub fn id(&self) -> Option<String> {
        self.known.then(|| format!("u{}", self.number))
    }

    /// All that the site knows of this reader.
    pub fn visitor(&self) -> Visitor {
        let [region, age, gender, habits] = Reader::FEATURES.map(|(name, _)| name);
        let mut features = Features::default();
        if self.described {
            features.push(region, &Value::Category(REGIONS[self.region].0));
        }
        if self.described && self.known {
            let held = HABITS.iter().enumerate().filter(|(bit, _)| self.habits >> bit & 1 == 1);
            features.push(age, &Value::Number(self.age.into()));
            features.push(gender, &Value::Category(GENDERS[self.gender]));
            features.push(habits, &Value::Set(held.map(|(_, name)| name.as_str()).collect()));
        }
        Visitor { user: self.id().map(|id| User { key: user_key(&id), lot: self.lot }), features }
    }
}

static HABITS: std::sync::LazyLock<[String; CIRCLES * HABITS_A_CIRCLE]> =
    std::sync::LazyLock::new(|| array::from_fn(|habit| format!("h{habit}")));

impl Tastes {
    pub fn draw(rng: &mut impl Rng) -> Tastes {
        let by_age = array::from_fn(|_| array::from_fn(|_| factor(DEMOGRAPHIC_SPREAD, rng)));
        let by_gender = array::from_fn(|_| array::from_fn(|_| factor(DEMOGRAPHIC_SPREAD, rng)));
        let by_circle = array::from_fn(|_| {
            let categories = CATEGORIES.map(|_| factor(CIRCLE_SPREAD, rng));
            array::from_fn(|subject| categories[subject / SUBJECTS_A_CATEGORY] * factor(SUBJECT_SPREAD, rng))
        });
        Tastes { by_age: balanced(by_age), by_gender: balanced(by_gender), by_circle: balanced(by_circle) }
    }

    /// How much more than the average reader this one likes the story.
    pub fn liking(&self, reader: &Reader, story: &Story) -> f64 {
        let category = story.subject / SUBJECTS_A_CATEGORY;
        let local =
            story.region.map_or(1.0, |region| if region == reader.region { LOCAL_DRAW.0 } else { LOCAL_DRAW.1 });
        self.by_age[usize::from((reader.age - AGES.start) / YEARS_A_BAND)][category]
            * self.by_gender[reader.gender][category]
            * self.by_circle[reader.circle][story.subject]
            * (0.5 + f64::from(reader.quirks[category]) / 255.0)
            * local
    }
}

/// Scales each topic to average 1 over the groups, so that tastes say who likes a story and not how many do.
fn balanced<const GROUPS: usize, const TOPICS: usize>(tastes: [[f64; TOPICS]; GROUPS]) -> [[f64; TOPICS]; GROUPS] {
    let means: [f64; TOPICS] = array::from_fn(|topic| tastes.iter().map(|row| row[topic]).sum::<f64>() / GROUPS as f64);
    tastes.map(|row| array::from_fn(|topic| row[topic] / means[topic]))
}
