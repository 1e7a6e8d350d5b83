//! The settings of a policy's exploration. They stand among its other keys, and only the schemes know their names.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::value::{self, MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::file::{Fault, within};
use super::policy_table::PolicyTable;
use crate::policy::{Exploration, Scheme};

#[derive(Default)]
pub(super) struct Settings(Vec<(String, Spanned<f64>)>);

impl Settings {
    /// Naming a scheme starts from its defaults, and not from the preset's settings.
    pub fn resolve(&self, scheme: Option<&Spanned<String>>, preset: Exploration) -> Result<Exploration, Fault> {
        let named = |name: &Spanned<String>| {
            let unknown = || Fault::new(name.span(), format!("`exploration` must be {}", schemes(|_| true)));
            Exploration::named(name.get_ref()).ok_or_else(unknown)
        };
        let mut exploration = scheme.map_or(Ok(preset), named)?;
        for (name, value) in &self.0 {
            let Some(setting) = exploration.scheme.setting(name) else {
                let schemes = schemes(|scheme| scheme.setting(name).is_some());
                return Err(Fault::new(value.span(), format!("`{name}` needs exploration = {schemes}")));
            };
            if let Some((other, value)) = self.0.iter().find(|(other, _)| Some(other.as_str()) == setting.replaces) {
                return Err(Fault::new(
                    value.span(),
                    format!("`{name}` takes the place of `{other}`; give one of them"),
                ));
            }
            within(Some(value.clone()), name, setting.range.clone())?;
            exploration = exploration.with(name, *value.get_ref()).expect("the scheme has the setting");
        }
        Ok(exploration)
    }
}

fn schemes(is_wanted: impl Fn(&Scheme) -> bool) -> String {
    let wanted = Scheme::all().into_iter().filter(|scheme| is_wanted(scheme));
    let mut names: Vec<_> = wanted.map(|scheme| format!("{:?}", scheme.name)).collect();
    let last = names.pop().unwrap_or_default();
    if names.is_empty() { last } else { format!("{} or {last}", names.join(", ")) }
}

/// `#[serde(flatten)]` would do this, but it loses the places of mistakes.
impl<'de> Deserialize<'de> for PolicyTable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<PolicyTable, D::Error> {
        deserializer.deserialize_map(Settings::default())
    }
}

impl<'de> Visitor<'de> for Settings {
    type Value = PolicyTable;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, table: A) -> Result<PolicyTable, A::Error> {
        let mut policy = PolicyTable::deserialize(MapAccessDeserializer::new(Sieve { table, kept: &mut self }))?;
        policy.exploration_settings = self;
        Ok(policy)
    }
}

/// A table without its settings of exploration, which it keeps aside.
struct Sieve<'a, A> {
    table: A,
    kept: &'a mut Settings,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Sieve<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, mut field: K) -> Result<Option<K::Value>, A::Error> {
        loop {
            match self.table.next_key_seed(KeySeed(field))? {
                None => return Ok(None),
                Some(Key::Field(field)) => return Ok(Some(field)),
                Some(Key::Setting(name, unused)) => {
                    self.kept.0.push((name, self.table.next_value()?));
                    field = unused;
                }
            }
        }
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, value: V) -> Result<V::Value, A::Error> {
        self.table.next_value_seed(value)
    }
}

struct KeySeed<K>(K);

enum Key<K, F> {
    Setting(String, K),
    Field(F),
}

impl<'de, K: DeserializeSeed<'de>> DeserializeSeed<'de> for KeySeed<K> {
    type Value = Key<K, K::Value>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        let key = String::deserialize(deserializer)?;
        let settings = Scheme::all().into_iter().flat_map(|scheme| scheme.settings);
        let names = BTreeSet::from_iter(settings.map(|setting| setting.name));
        if names.contains(key.as_str()) {
            return Ok(Key::Setting(key, self.0));
        }
        let unknown = |fields| Error::custom(format!("{fields}, `{}`", Vec::from_iter(names).join("`, `")));
        self.0.deserialize(StrDeserializer::<value::Error>::new(&key)).map(Key::Field).map_err(unknown)
    }
}
