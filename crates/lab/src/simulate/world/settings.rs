//! The knobs of a world.

use std::fmt::Display;
use std::ops::RangeInclusive;

use masthead_engine::{Refusal, Span, limits};
use serde::{Deserialize, Serialize};

/// Bounds the memory of who has seen what.
const MOST_USERS: u32 = 10_000_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default = "Settings::usual", deny_unknown_fields)]
pub struct Settings {
    pub visits_a_day: u64,
    /// How many people make the visits. If none, half the visits of a day.
    pub users: Option<u32>,
    /// The share of users whose id, age, gender and habits the site does not know.
    pub anonymous: f64,
    /// Whether the site knows ids alone.
    pub no_features: bool,
    pub modules: usize,
    /// The live items of each module.
    pub pool: usize,
    pub slots: usize,
    /// An item lives from half to one and a half times this long.
    pub lifetime: Span,
    /// The click rate of a typical new item in slot 1.
    pub click_rate: f64,
    /// The median time from a visit to its click.
    pub click_delay: Span,
    /// The correlation between the editors' opinion of an item and its quality.
    pub editors_skill: f64,
    /// How far the stories of a page, in all its modules, draw clicks from each other: see [`World::crowding`](super::World::crowding).
    pub rivalry: f64,
}

impl Settings {
    pub const DEFAULT: Settings = Settings {
        visits_a_day: 50_000,
        users: None,
        anonymous: 0.6,
        no_features: false,
        modules: 1,
        pool: 30,
        slots: 4,
        lifetime: Span::hours(12),
        click_rate: 0.02,
        click_delay: Span::seconds(20),
        editors_skill: 0.5,
        rivalry: 0.0,
    };

    fn usual() -> Settings {
        Settings::DEFAULT
    }

    pub fn users(&self) -> u32 {
        self.users.unwrap_or((self.visits_a_day / 2).clamp(1, MOST_USERS.into()) as u32)
    }

    pub(super) fn check(&self) -> Result<(), Refusal> {
        within("visits_a_day", self.visits_a_day, 1..=100_000_000)?;
        within("users", self.users(), 1..=MOST_USERS)?;
        within("anonymous", self.anonymous, 0.0..=1.0)?;
        within("modules", self.modules, 1..=limits::MODULES_A_VISIT)?;
        within("pool", self.pool, 1..=limits::LIVE_ITEMS)?;
        within("slots", self.slots, 1..=limits::SLOTS)?;
        within("lifetime", self.lifetime, Span::minutes(30)..=Span::days(365))?;
        within("click_rate", self.click_rate, 0.0001..=0.1)?;
        within("click_delay", self.click_delay, Span(0)..=Span::hours(1))?;
        within("rivalry", self.rivalry, 0.0..=10.0)?;
        within("editors_skill", self.editors_skill, 0.0..=1.0)
    }
}

pub(crate) fn within<T: PartialOrd + Display>(name: &str, value: T, range: RangeInclusive<T>) -> Result<(), Refusal> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(Refusal::new(name, format!("must be from {} to {}, not {value}", range.start(), range.end())))
}
