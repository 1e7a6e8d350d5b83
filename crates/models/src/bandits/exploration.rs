//! A scheme, and the values of its settings.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::round::Round;
use super::{Outlook, Scores};
use crate::Gamma;

const MOST_SETTINGS: usize = 4;

/// A way to explore. Each file in `schemes` submits one, which configs and the generic tests then find by themselves.
#[derive(Debug)]
pub struct Scheme {
    /// As configs and journals spell it.
    pub name: &'static str,
    pub settings: &'static [Setting],
    /// It shares out the batch as a whole, so its scores say who is picked and not what they are worth.
    pub plans_shares: bool,
    pub(super) plan: fn(Round<'_>) -> Scores,
}

inventory::collect!(Scheme);

#[derive(Debug)]
pub struct Setting {
    pub name: &'static str,
    pub range: RangeInclusive<f64>,
    pub default: Option<f64>,
    /// Another that has no effect once this one is set.
    pub replaces: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
pub struct Exploration {
    pub scheme: &'static Scheme,
    values: [Option<f64>; MOST_SETTINGS],
}

impl Scheme {
    /// By name.
    pub fn all() -> Vec<&'static Scheme> {
        let mut all = Vec::from_iter(inventory::iter::<Scheme>);
        all.sort_by_key(|scheme| scheme.name);
        all
    }

    pub fn setting(&self, name: &str) -> Option<&Setting> {
        self.place(name).map(|place| &self.settings[place])
    }

    fn place(&self, setting: &str) -> Option<usize> {
        self.settings.iter().position(|own| own.name == setting)
    }
}

impl Setting {
    pub(super) const fn new(name: &'static str, range: RangeInclusive<f64>, default: f64) -> Setting {
        Setting { name, range, default: Some(default), replaces: None }
    }

    /// Standard deviations that are added to a score.
    pub(super) const fn optimism(default: f64) -> Setting {
        Setting::new("optimism", 0.0..=100.0, default)
    }

    /// A factor on the standard deviation of a draw.
    pub(super) const fn spread(default: f64) -> Setting {
        Setting::new("spread", 0.01..=2.0, default)
    }

    /// A factor on each item's remaining traffic.
    pub(super) const fn horizon(default: f64) -> Setting {
        Setting::new("horizon", 0.001..=1_000.0, default)
    }
}

impl Exploration {
    /// With its defaults.
    pub fn named(name: &str) -> Option<Exploration> {
        let scheme = inventory::iter::<Scheme>().find(|scheme| scheme.name == name)?;
        Some(Exploration { scheme, values: std::array::from_fn(|place| scheme.settings.get(place)?.default) })
    }

    /// None if the scheme has no such setting.
    pub fn with(mut self, setting: &str, value: f64) -> Option<Exploration> {
        self.values[self.scheme.place(setting)?] = Some(value);
        Some(self)
    }

    pub fn get(&self, setting: &str) -> Option<f64> {
        self.values[self.scheme.place(setting)?]
    }

    /// Scores the items that `beliefs` describe. A scheme that needs several draws makes `draws`.
    pub fn plan(self, beliefs: &[Gamma], outlook: &Outlook<'_>, draws: usize, rng: &mut Xoshiro256PlusPlus) -> Scores {
        (self.scheme.plan)(Round { exploration: self, beliefs, outlook: *outlook, draws, rng })
    }
}

impl PartialEq for Exploration {
    fn eq(&self, other: &Exploration) -> bool {
        (self.scheme.name, self.values) == (other.scheme.name, other.values)
    }
}

/// By names, so that a new scheme or setting leaves stored ones as they are.
impl Serialize for Exploration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let values = self.scheme.settings.iter().filter_map(|own| Some((own.name, self.get(own.name)?)));
        (self.scheme.name, BTreeMap::from_iter(values)).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Exploration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Exploration, D::Error> {
        let (name, values) = <(String, BTreeMap<String, f64>)>::deserialize(deserializer)?;
        let set = |usual| values.iter().try_fold(usual, |own: Exploration, (setting, &value)| own.with(setting, value));
        Exploration::named(&name).and_then(set).ok_or_else(|| de::Error::custom("an unknown exploration"))
    }
}
