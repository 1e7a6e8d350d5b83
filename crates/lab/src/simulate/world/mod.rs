//! A simulated news site: its stories, its readers and what they click.
//!
//! Stories, visits and each visit's luck depend on the settings and the seed alone. So every policy meets the same
//! traffic, and differences between policies are far less noisy than their totals. All that a policy changes is what
//! each reader has already seen, which its own copy of the world remembers for as long as the story is live.

mod headlines;
mod readers;
mod rhythm;
mod settings;
mod stories;
#[cfg(test)]
mod tests;

use foldhash::HashMap;
use headlines::SUBJECTS_A_CATEGORY;
use masthead_engine::keys::ItemKey;
use masthead_engine::rank::seeded;
use masthead_engine::{Refusal, Span, Time};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
pub(super) use readers::MEAN_ATTENTION;
pub use readers::Reader;
use readers::Tastes;
pub use settings::Settings;
pub(super) use settings::within;
use smallvec::SmallVec;
use stories::Newsroom;
pub use stories::Story;

/// A reader who looks at a module gets as far as slot `n` with probability `n` to the minus this.
const SLOT_BIAS: f64 = 0.6;
/// Each time that a reader has examined a story multiplies its appeal by this.
const FATIGUE: f64 = 0.7;
/// A click counts as this many examinations: few people read a story twice.
const FATIGUE_OF_A_CLICK: u8 = 6;
/// The chance of a click elsewhere on the page, in a visit that ignores every module and in one that does not.
const CLICK_OTHER: (f64, f64) = (0.4, 0.1);
/// The standard deviation of the logarithm of a click's delay.
const DELAY_SPREAD: f64 = 1.0;
/// The median over stories of the mean seconds for which one is read, and the standard deviations of their logarithm:
/// between categories, between the stories of one, and between readers.
const READING: (f64, [f64; 3]) = (45.0, [0.4, 0.4, 0.8]);
/// The most frequent reader comes this many times as often as the average one.
const MOST_LOYAL: f64 = 8.0;

/// Each use of random numbers has a stream of its own.
#[repr(u64)]
enum Stream {
    Tastes,
    Stories,
    Reader,
    Visit,
    Reading,
}

#[derive(Clone, Debug)]
pub struct World {
    settings: Settings,
    seed: u64,
    modules: Vec<String>,
    /// The chance that a reader who looks at a module gets as far as each slot.
    reach: Vec<f64>,
    tastes: Tastes,
    newsroom: Newsroom,
    live: HashMap<ItemKey, Live>,
}

#[derive(Clone, Debug)]
struct Live {
    story: Story,
    mean_seconds: f64,
    /// How often each reader has examined it.
    seen: HashMap<u32, u8>,
}

/// A reader coming to the page, before anything is shown.
#[derive(Clone, Debug, PartialEq)]
pub struct Arrival {
    pub time: Time,
    pub reader: Reader,
    /// For each module, how many slots the reader examines: 0 if they ignore it.
    pub depths: SmallVec<u8, 8>,
    /// When they click something outside the modules.
    pub click_other: Option<Time>,
    keenness: f64,
    luck: u64,
}

/// What a reader makes of an item in a slot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Response {
    /// The true probability of a click, given who the reader is and what they have seen before.
    pub chance: f64,
    pub click: Option<Time>,
    /// For how long the story is read after a click: on average, and this time.
    pub mean_seconds: f64,
    pub seconds: f64,
}

impl World {
    /// Midnight UTC on 5 January 2026.
    pub const START: Time = Time::from_second(1_767_571_200);

    pub fn new(settings: Settings, seed: u64) -> Result<World, Refusal> {
        settings.check()?;
        let others = (2..=settings.modules).map(|number| format!("module-{number}"));
        Ok(World {
            seed,
            modules: std::iter::once("front".into()).chain(others).collect(),
            reach: (1..=settings.slots).map(|slot| libm::pow(slot as f64, -SLOT_BIAS)).collect(),
            tastes: Tastes::draw(&mut seeded(seed, [Stream::Tastes as u64])),
            newsroom: Newsroom::new(&settings, seeded(seed, [Stream::Stories as u64])),
            live: HashMap::default(),
            settings,
        })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The modules' ids.
    pub fn modules(&self) -> &[String] {
        &self.modules
    }

    /// The visit with this number, counted from 0. Later numbers never have earlier times.
    pub fn arrival(&self, number: u64) -> Arrival {
        let visits_a_day = self.settings.visits_a_day;
        let mut rng = seeded(self.seed, [Stream::Visit as u64, number]);
        let share_of_day = ((number % visits_a_day) as f64 + rng.random::<f64>()) / visits_a_day as f64;
        let time = World::START + Span::days((number / visits_a_day) as i64) + rhythm::time_of_day(share_of_day);

        let draw = rng.random::<f64>();
        let who = (f64::from(self.settings.users()) * draw * (draw + (1.0 - draw) / MOST_LOYAL)) as u32;
        let reader = Reader::draw(who, &self.settings, &mut seeded(self.seed, [Stream::Reader as u64, who.into()]));

        let depth = |draw: f64| self.reach.partition_point(|reach| draw < reader.attention * reach) as u8;
        let depths: SmallVec<_, _> = self.modules.iter().map(|_| depth(rng.random())).collect();
        let elsewhere = if depths.iter().all(|&depth| depth == 0) { CLICK_OTHER.0 } else { CLICK_OTHER.1 };
        let luck = rng.random();
        let click_other = rng.random_bool(elsewhere).then(|| time + self.delay(&mut rng));
        Arrival { time, reader, depths, click_other, keenness: rhythm::keenness(time), luck }
    }

    /// The stories that have started by `now` and were not given before. Those that have ended are forgotten.
    pub fn publish(&mut self, now: Time) -> Vec<Story> {
        let stories: Vec<_> = std::iter::from_fn(|| self.newsroom.publish(now)).collect();
        if !stories.is_empty() {
            let (seed, (usual, [by_category, by_story, _])) = (self.seed, READING);
            let reading = |spread, which| factor(spread, &mut seeded(seed, [Stream::Reading as u64, which]));
            let fresh = |story: &Story| Live {
                mean_seconds: usual
                    * reading(by_category, (story.subject / SUBJECTS_A_CATEGORY) as u64)
                    * reading(by_story, ItemKey::of(&story.item.id).0),
                story: story.clone(),
                seen: HashMap::default(),
            };
            self.live.extend(stories.iter().map(|story| (ItemKey::of(&story.item.id), fresh(story))));
            self.live.retain(|_, live| !live.story.item.has_ended(now));
        }
        stories
    }

    /// Multiplies every chance on a page whose stories have this much appeal together, in units of a typical new story in
    /// slot 1. It is the multinomial logit's: a reader has only so much appetite.
    pub fn crowding(rivalry: f64, appeal: f64) -> f64 {
        (1.0 + rivalry * appeal).recip()
    }

    /// Lets a reader take in a whole page of items and their slots, before each is shown.
    pub fn lay_page(&self, arrival: &mut Arrival, page: impl Iterator<Item = (ItemKey, usize)>) {
        if self.settings.rivalry > 0.0 {
            let appeal = page.map(|(item, slot)| self.reach[slot - 1] * self.interest(arrival, item)).sum();
            arrival.keenness *= World::crowding(self.settings.rivalry, appeal);
        }
    }

    fn interest(&self, arrival: &Arrival, item: ItemKey) -> f64 {
        let (Live { story, seen, .. }, reader) = (&self.live[&item], &arrival.reader);
        let fatigue = seen.get(&reader.number).map_or(1.0, |&times| FATIGUE.powi(times.into()));
        story.appeal(arrival.time) * self.tastes.liking(reader, story) * arrival.keenness * fatigue
    }

    /// Shows a reader an item in a slot, counted from 1. The item must be live as of the last [`World::publish`].
    pub fn show(&mut self, arrival: &Arrival, item: ItemKey, slot: usize) -> Response {
        let (reader, interest) = (&arrival.reader, self.interest(arrival, item));
        let &mut Live { ref story, mean_seconds, ref mut seen } =
            self.live.get_mut(&item).expect("only live items are shown");
        let if_examined = (interest * self.settings.click_rate / MEAN_ATTENTION).min(1.0);
        let chance = reader.attention * self.reach[slot - 1] * if_examined;
        if slot > arrival.depths[story.module].into() {
            return Response { chance, click: None, mean_seconds, seconds: 0.0 };
        }
        // The luck goes with the item, so a reader who clicks it under one policy would click it under another.
        let mut rng = seeded(arrival.luck, [item.0]);
        let clicked = rng.random_bool(if_examined);
        let times = seen.entry(reader.number).or_default();
        *times = times.saturating_add(if clicked { FATIGUE_OF_A_CLICK } else { 1 });
        let (click, spread) = (clicked.then(|| arrival.time + self.delay(&mut rng)), READING.1[2]);
        let seconds =
            if clicked { mean_seconds * factor(spread, &mut rng) / libm::exp(0.5 * spread * spread) } else { 0.0 };
        Response { chance, click, mean_seconds, seconds }
    }

    fn delay(&self, rng: &mut impl Rng) -> Span {
        Span((self.settings.click_delay.0 as f64 * factor(DELAY_SPREAD, rng)) as i64)
    }
}

/// A log-normal number with median 1.
fn factor(spread: f64, rng: &mut impl Rng) -> f64 {
    libm::exp(spread * rng.sample::<f64, _>(StandardNormal))
}
