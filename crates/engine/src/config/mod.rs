//! A site's settings, checked and complete. `masthead.toml` is read into these.

mod exploration_table;
mod file;
mod grid;
mod guards;
mod policy_table;
mod recipe;
mod roles;
mod shaping_table;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::keys::{BucketKey, ModelKey, ShapingKey};
use crate::policy::{Learning, auto};
use crate::shaping::Shaping;
use crate::{Policy, Span};
pub use file::ConfigError;
pub use guards::Guards;
pub use recipe::{CheckTraining, Fit, Recipe, Segmenting, Training};

/// The bucket that takes the traffic which the others leave.
pub const MAIN_BUCKET: &str = "main";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    /// How often a snapshot is published.
    pub epoch: Span,
    /// How long after its visit an event still counts.
    pub event_window: Span,
    pub retention: Retention,
    /// The main bucket comes first. Shares sum to 1, and only the main bucket's may be 0.
    pub buckets: Vec<Bucket>,
    pub modules: BTreeMap<String, ModuleConfig>,
    /// The presets and the site's own.
    pub policies: BTreeMap<String, Policy>,
    /// The presets and the site's own.
    pub models: BTreeMap<String, Recipe>,
    /// Those of the policies.
    pub shapings: BTreeMap<ShapingKey, Shaping>,
    /// Models by whose segments bucket tests are reported, besides those that policies use.
    pub report_by: Vec<ModelKey>,
    /// The most memory for what is remembered of users.
    pub user_bytes: u64,
    pub guards: Guards,
}

/// The journal is kept for `age`, or until it outgrows `bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retention {
    pub age: Span,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bucket {
    pub name: String,
    pub share: f64,
    pub policy: NamedPolicy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedPolicy {
    pub name: String,
    pub policy: Policy,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModuleConfig {
    /// Browsers and apps may rank it, and send its events, without a key.
    pub public: bool,
    /// A slot counts as shown only once a `view` or a `click` says so.
    pub wait_for_views: bool,
    /// Takes the place of the main bucket's policy.
    pub policy: Option<NamedPolicy>,
    /// The module whose items it has in place of its own.
    pub pool: Option<String>,
    /// For how long a user keeps their slate.
    pub steady: Option<Span>,
}

impl Bucket {
    pub fn key(&self) -> BucketKey {
        BucketKey::of(&self.name)
    }
}

impl Default for Config {
    fn default() -> Config {
        Config::from_toml("").expect("the defaults are valid")
    }
}

/// The `BUCKET/KEY` of `s3://BUCKET/KEY`.
pub fn place_in_s3(path: &Path) -> Option<&str> {
    path.to_str()?.strip_prefix("s3://")
}

impl Config {
    /// Looks up a preset or one of the site's policies. The error lists them.
    pub fn policy(&self, name: &str) -> Result<NamedPolicy, String> {
        find_policy(&self.policies, name)
    }

    /// The policy that serves `module` in `bucket`.
    pub fn policy_in<'a>(&'a self, bucket: &'a Bucket, module: &str) -> &'a NamedPolicy {
        let own = self.modules.get(module).and_then(|module| module.policy.as_ref());
        own.filter(|_| bucket.name == MAIN_BUCKET).unwrap_or(&bucket.policy)
    }

    /// The buckets in which `module` is shaped, by their places.
    pub fn shapings_in(&self, module: &str) -> impl Iterator<Item = (usize, ShapingKey, &Shaping)> {
        self.buckets.iter().enumerate().filter_map(move |(at, bucket)| {
            let key = self.policy_in(bucket, module).policy.learning()?.shaping?;
            Some((at, key, self.shapings.get(&key)?))
        })
    }

    /// The models that serve traffic or reports, by name.
    pub fn models_in_use(&self) -> impl Iterator<Item = (&str, &Recipe)> {
        let of_modules = self.modules.values().filter_map(|module| module.policy.as_ref());
        let policies = self.buckets.iter().map(|bucket| &bucket.policy).chain(of_modules);
        let mut keys: Vec<_> = (policies.filter_map(|named| named.policy.learning()))
            .flat_map(|learning| [learning.segments, learning.trained])
            .flatten()
            .collect();
        keys.extend(&self.report_by);
        let models = self.models.iter().map(|(name, recipe)| (name.as_str(), recipe));
        models.filter(move |(name, _)| keys.contains(&ModelKey::of(name)))
    }

    /// Whether some policy takes this model as its trained one, and not as its segments.
    pub fn is_trained(&self, model: ModelKey) -> bool {
        self.policies.values().any(|policy| policy.learning().is_some_and(|learning| learning.trained == Some(model)))
    }

    /// This config with its models' files taken to be in or under `folder`, unless their paths are absolute.
    pub fn with_files_in(mut self, folder: &Path) -> Config {
        for recipe in self.models.values_mut() {
            if let Recipe::File(path) | Recipe::Trained(Training { users: Some(path), .. }, _) = recipe
                && place_in_s3(path).is_none()
            {
                *path = folder.join(&path);
            }
        }
        self
    }

    /// This config with `auto` and the trained model in `file` serving the main bucket, both under `name`.
    pub fn with_trained_file(mut self, name: &str, file: PathBuf) -> Result<Config, String> {
        let policy = Policy::Learning(Learning { trained: Some(ModelKey::of(name)), ..auto() });
        let model_before = self.models.insert(name.into(), Recipe::File(file));
        if self.policies.insert(name.into(), policy).is_some() || model_before.is_some() {
            return Err(format!("the config has a policy or a model of its own named `{name}`"));
        }
        Ok(self.with_main_policy(NamedPolicy { name: name.into(), policy }))
    }

    /// This config with `policy` serving every module in the main bucket.
    pub fn with_main_policy(mut self, policy: NamedPolicy) -> Config {
        self.buckets[0].policy = policy;
        self.modules.values_mut().for_each(|module| module.policy = None);
        self
    }

    /// This config with all traffic in the main bucket.
    pub fn without_other_buckets(mut self) -> Config {
        self.buckets.truncate(1);
        self.buckets[0].share = 1.0;
        self
    }
}

fn find_policy(policies: &BTreeMap<String, Policy>, name: &str) -> Result<NamedPolicy, String> {
    match policies.get(name) {
        Some(&policy) => Ok(NamedPolicy { name: name.into(), policy }),
        None => {
            let known: Vec<&str> = policies.keys().map(String::as_str).collect();
            Err(format!("there is no policy `{name}`; the policies are {}", known.join(", ")))
        }
    }
}
