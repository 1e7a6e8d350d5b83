//! Reads `masthead.toml`, and points at the line and column of any mistake.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::{Range, RangeInclusive};

use serde::Deserialize;
use toml::Spanned;

use super::guards::GuardsTable;
use super::policy_table::PolicyTable;
use super::recipe::{self, CheckTraining, ModelTable};
use super::{Bucket, Config, MAIN_BUCKET, ModuleConfig, NamedPolicy, Recipe, Retention, find_policy, roles};
use crate::keys::ModelKey;
use crate::policy::{LearnFrom, presets};
use crate::users::LONGEST_HOLD;
use crate::{Policy, Span, limits};

/// Small enough to cost little, and always there so that every site can see its lift.
const BASELINE_BUCKETS: [(&str, f64); 2] = [("random", 0.01), ("editorial", 0.01)];

#[derive(Debug, thiserror::Error)]
#[error("line {line}, column {column}: {reason}")]
pub struct ConfigError {
    pub line: usize,
    pub column: usize,
    pub reason: String,
}

/// A mistake, and the bytes of the file where it lies.
pub(super) struct Fault {
    span: Range<usize>,
    pub reason: String,
}

impl Fault {
    pub fn new(span: Range<usize>, reason: impl Into<String>) -> Fault {
        Fault { span, reason: reason.into() }
    }

    /// For the first setting that was given although nothing took it, and so would be ignored in silence.
    pub fn first<const N: usize>(left: [(Option<Range<usize>>, &str); N]) -> Option<Fault> {
        left.into_iter().find_map(|(span, reason)| Some(Fault::new(span?, reason)))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    policy: Option<Spanned<String>>,
    epoch: Option<Spanned<Span>>,
    event_window: Option<Spanned<Span>>,
    #[serde(default)]
    journal: JournalTable,
    #[serde(default)]
    public: GuardsTable,
    #[serde(default)]
    buckets: BTreeMap<Spanned<String>, BucketTable>,
    #[serde(default)]
    modules: BTreeMap<Spanned<String>, ModuleTable>,
    #[serde(default)]
    policies: BTreeMap<Spanned<String>, PolicyTable>,
    #[serde(default)]
    models: BTreeMap<Spanned<String>, ModelTable>,
    #[serde(default)]
    report_by: Vec<Spanned<String>>,
    user_megabytes: Option<Spanned<u64>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct JournalTable {
    retention: Option<Spanned<Span>>,
    max_megabytes: Option<Spanned<u64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BucketTable {
    share: Spanned<f64>,
    policy: Option<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ModuleTable {
    #[serde(default)]
    public: bool,
    #[serde(default)]
    wait_for_views: bool,
    policy: Option<Spanned<String>>,
    pool: Option<Spanned<String>>,
    steady: Option<Spanned<Span>>,
}

impl Config {
    /// Takes any `kind` of trained model on trust.
    pub fn from_toml(text: &str) -> Result<Config, ConfigError> {
        Config::from_toml_with(text, &|_| Ok(()))
    }

    pub fn from_toml_with(text: &str, check: CheckTraining<'_>) -> Result<Config, ConfigError> {
        let file = toml::from_str(text).map_err(|error| Fault::new(error.span().unwrap_or_default(), error.message()));
        file.and_then(|file: File| file.resolve(check)).map_err(|fault| {
            let before = text.get(..fault.span.start).unwrap_or(text);
            let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
            ConfigError { line: before.matches('\n').count() + 1, column, reason: fault.reason }
        })
    }
}

impl File {
    fn resolve(self, check: CheckTraining<'_>) -> Result<Config, Fault> {
        let mut models = recipe::presets();
        let last_model = self.models.keys().map(Spanned::span).max_by_key(|span| span.start);
        for (name, table) in self.models {
            if models.insert(name.get_ref().clone(), table.resolve(&name, check)?).is_some() {
                return Err(Fault::new(name.span(), format!("`{name}` is a preset; give this model another name")));
            }
        }
        let report_by = self.report_by.iter().map(|name| find_model(&models, name)).collect::<Result<_, _>>()?;
        let mut policies: BTreeMap<_, _> = presets().into_iter().map(|(name, policy)| (name.into(), policy)).collect();
        let own: Vec<_> = self.policies.keys().cloned().collect();
        let mut shapings = BTreeMap::new();
        for (name, table) in self.policies {
            if policies.insert(name.get_ref().clone(), table.resolve(&models, &mut shapings)?).is_some() {
                return Err(Fault::new(name.span(), format!("`{name}` is a preset; give this policy another name")));
            }
        }
        roles::check(&models, &policies, &own, &self.report_by)?;
        let mut uses = Uses { policies: &policies, used: Vec::new() };
        let main = uses.find(&self.policy.unwrap_or_else(|| Spanned::new(0..0, "auto".into())))?;
        let buckets = resolve_buckets(main, self.buckets, &mut uses)?;
        let mut modules = BTreeMap::new();
        for (id, table) in &self.modules {
            check_name(id, "a module's id")?;
            if let Some(owner) = &table.pool {
                check_name(owner, "a module's id")?;
                if self.modules.get(owner).is_some_and(|owner| owner.pool.is_some()) {
                    return Err(Fault::new(owner.span(), format!("`{owner}` has no pool of its own to share")));
                }
            }
            let module = ModuleConfig {
                public: table.public,
                wait_for_views: table.wait_for_views,
                policy: table.policy.as_ref().map(|name| uses.find(name)).transpose()?,
                pool: table.pool.clone().map(Spanned::into_inner),
                steady: within(table.steady.clone(), "steady", Span::seconds(1)..=LONGEST_HOLD)?,
            };
            modules.insert(id.get_ref().clone(), module);
        }
        uses.check_each_can_learn(&buckets)?;

        let epoch = within(self.epoch, "epoch", Span(100)..=Span::hours(1))?;
        let event_window = within(self.event_window, "event_window", Span::seconds(1)..=Span::days(30))?;
        let age = within(self.journal.retention, "retention", Span::minutes(1)..=Span::days(36_500))?;
        let megabytes = within(self.journal.max_megabytes, "max_megabytes", 1..=1_000_000_000)?;
        let user_megabytes = within(self.user_megabytes, "user_megabytes", 1..=1_000_000)?;
        let config = Config {
            epoch: epoch.unwrap_or(Span::seconds(1)),
            event_window: event_window.unwrap_or(Span::hours(24)),
            retention: Retention { age: age.unwrap_or(Span::days(35)), bytes: megabytes.unwrap_or(20_000) * 1_000_000 },
            buckets,
            modules,
            policies,
            models,
            shapings,
            report_by,
            user_bytes: user_megabytes.unwrap_or(256) * 1_000_000,
            guards: self.public.resolve()?,
        };
        if config.models_in_use().count() > limits::MODELS {
            let reason = format!("the limit is {} models in use", limits::MODELS);
            return Err(Fault::new(last_model.unwrap_or_default(), reason));
        }
        Ok(config)
    }
}

pub(super) fn find_model(models: &BTreeMap<String, Recipe>, name: &Spanned<String>) -> Result<ModelKey, Fault> {
    if models.contains_key(name.get_ref()) {
        return Ok(ModelKey::of(name.get_ref()));
    }
    let known: Vec<&str> = models.keys().map(String::as_str).collect();
    Err(Fault::new(name.span(), format!("there is no model `{name}`; the models are {}", known.join(", "))))
}

/// The file's buckets are laid over the baselines, so that adding a test does not take those away.
fn resolve_buckets(
    main: NamedPolicy,
    tables: BTreeMap<Spanned<String>, BucketTable>,
    uses: &mut Uses<'_>,
) -> Result<Vec<Bucket>, Fault> {
    let mut buckets = vec![Bucket { name: MAIN_BUCKET.into(), share: 1.0, policy: main }];
    for (name, share) in BASELINE_BUCKETS.into_iter().filter(|(name, _)| !tables.contains_key(*name)) {
        buckets.push(Bucket { name: name.into(), share, policy: uses.find(&Spanned::new(0..0, name.into()))? });
    }
    let taken = |buckets: &[Bucket]| buckets[1..].iter().map(|bucket| bucket.share).sum::<f64>();
    for (name, table) in tables {
        check_name(&name, "a bucket's name")?;
        if name.get_ref() == MAIN_BUCKET {
            let reason =
                "the main bucket takes what the others leave; set its policy with `policy` at the top of the file";
            return Err(Fault::new(name.span(), reason));
        }
        let share_span = table.share.span();
        let Some(share) = within(Some(table.share), "share", 0.0..=1.0)?.filter(|&share| share > 0.0) else { continue };
        let policy = uses.find(table.policy.as_ref().unwrap_or(&name))?;
        buckets.push(Bucket { name: name.get_ref().clone(), share, policy });
        if buckets.len() > limits::BUCKETS {
            return Err(Fault::new(name.span(), format!("the limit is {} buckets", limits::BUCKETS)));
        }
        if taken(&buckets) > 1.0 + 1e-9 {
            let shares: Vec<_> =
                buckets[1..].iter().map(|bucket| format!("{} {}", bucket.name, bucket.share)).collect();
            return Err(Fault::new(share_span, format!("the shares add up to more than 1: {}", shares.join(", "))));
        }
    }
    buckets[0].share = Some(1.0 - taken(&buckets)).filter(|&left| left > 1e-9).unwrap_or(0.0);
    Ok(buckets)
}

/// The policies that serve traffic, and where the file asks for each.
struct Uses<'a> {
    policies: &'a BTreeMap<String, Policy>,
    used: Vec<Spanned<NamedPolicy>>,
}

impl Uses<'_> {
    fn find(&mut self, name: &Spanned<String>) -> Result<NamedPolicy, Fault> {
        let policy = find_policy(self.policies, name.get_ref()).map_err(|reason| Fault::new(name.span(), reason))?;
        self.used.push(Spanned::new(name.span(), policy.clone()));
        Ok(policy)
    }

    fn check_each_can_learn(&self, buckets: &[Bucket]) -> Result<(), Fault> {
        let has_random = buckets.iter().any(|bucket| bucket.policy.policy == Policy::Random && bucket.share > 0.0);
        for used in &self.used {
            let NamedPolicy { name, policy: Policy::Learning(learning) } = used.get_ref() else { continue };
            let reason = match (learning.learn_from, learning.exploration.scheme.name) {
                (LearnFrom::Random, _) if !has_random => "learns from the random bucket, and there is none",
                (LearnFrom::Own, "greedy") => {
                    "is greedy and learns only from its own bucket, so it would never find a better item; give it \
                     an exploration, or learn_from = \"all\""
                }
                _ => continue,
            };
            return Err(Fault::new(used.span(), format!("policy `{name}` {reason}")));
        }
        Ok(())
    }
}

pub(super) fn check_name(name: &Spanned<String>, what: &str) -> Result<(), Fault> {
    limits::check_id(name.get_ref()).map_err(|reason| Fault::new(name.span(), format!("{what} {reason}")))
}

/// Unwraps a setting, if it was given, once it is found to lie in `range`.
pub(super) fn within<T: PartialOrd + Display>(
    setting: Option<Spanned<T>>,
    name: &str,
    range: RangeInclusive<T>,
) -> Result<Option<T>, Fault> {
    match setting {
        Some(value) if !range.contains(value.get_ref()) => {
            Err(Fault::new(value.span(), format!("`{name}` must be from {} to {}", range.start(), range.end())))
        }
        setting => Ok(setting.map(Spanned::into_inner)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::{Exploration, Learning, Model, ModelKind};

    #[test]
    fn a_test_bucket_joins_the_baselines_and_a_share_of_zero_removes_one() {
        let config = Config::from_toml(
            r#"
            buckets.editorial.share = 0
            buckets.trial = { share = 0.4, policy = "paper" }
            policies.paper = { preset = "emp", half_life = "90m", literal = true, exploration = "epsilon-greedy" }
            "#,
        )
        .unwrap();
        let shares: Vec<_> =
            config.buckets.iter().map(|bucket| (&*bucket.name, (bucket.share * 100.0).round())).collect();
        assert_eq!(shares, [("main", 59.0), ("random", 1.0), ("trial", 40.0)]);
        let expected = Learning {
            model: Model {
                kind: ModelKind::Emp { half_life_hours: Some(1.5), literal: true },
                fading: false,
                heed_editors: false,
            },
            exploration: Exploration::named("epsilon-greedy").unwrap(),
            learn_from: LearnFrom::Random,
            parts: crate::policy::Parts::NONE,
            ..crate::policy::auto()
        };
        assert_eq!(config.buckets[2].policy.policy, Policy::Learning(expected));
    }

    #[test]
    fn mistakes_name_their_place_and_cause() {
        for (text, expected) in [
            ("\nepoc = \"1s\"", "line 2, column 1: unknown field `epoc`, expected one of `policy`, `epoch`"),
            ("epoch = \"soon\"", "line 1, column 9: soon is not a length of time"),
            ("epoch = \"0s\"", "line 1, column 9: `epoch` must be from 100ms to 1h"),
            ("policy = \"tomson\"", "line 1, column 10: there is no policy `tomson`; the policies are auto, "),
            ("[buckets.ucb]\nshare = 0.99", "line 2, column 9: the shares add up to more than 1: random 0.01"),
            ("[buckets.ucb]\nshare = nan", "line 2, column 9: `share` must be from 0 to 1"),
            ("[policies.mine]\nepsilon = 0.1", "line 2, column 11: `epsilon` needs exploration = \"epsilon-greedy\""),
            ("[policies.a]\npreset = 'gittins'\ndiscount = 1", "line 3, column 12: `discount` must be from 0 to"),
            ("[policies.a]\npreset = 'gittins'\ndiscount = 0.9\nhorizon = 2", "line 4, column 11: `discount` takes"),
            ("[policies.a]\nepsilom = 0.1", "line 2, column 1: unknown field `epsilom`, expected one of `preset`"),
            ("[policies.a]\nspread = 'wide'", "line 2, column 10: invalid type"),
            ("[policies.a]\nexploration = 'ucb1'", "line 2, column 15: `exploration` must be \"batched-ucb\", "),
            ("[policies.a]\nsegments = \"kmean\"", "line 2, column 12: there is no model `kmean`; the models are age-"),
            ("[policies.a]\nleast_clicks = 2", "line 2, column 16: `least_clicks` needs engagement = \"history\""),
            ("[policies.a]\nposition = \"dropped-views\"", "line 2, column 12: this needs `first_dropped_slot`"),
            ("[models.a]\nsegments = 3", "line 1, column 9: a model needs one of"),
            ("[models.a]\nfile = \"m\"\nsegments = 3", "line 3, column 12: `segments` needs a `kind`"),
            ("[models.a]\nkind = \"tree\"\nsegments = 0", "line 3, column 12: expected auto, or a number"),
            ("[[models.a.rules]]\nname = \"x\"\nwhen.age = { over = 3 }", "line 3, column 12: a condition is"),
            ("[models.a]\nkind = 'tree'\nrank = 2", "line 3, column 8: `rank` needs a `kind` of trained model"),
            (
                "[policies.a]\ntrained = 'kmeans'",
                "line 1, column 11: policy `a` has `kmeans` as its trained model, and",
            ),
            ("[policies.a]\nsegments = 'linucb'", "line 1, column 11: policy `a` has `linucb` as its segments, and"),
            (
                "models.m.file = 'm'\npolicies.a.trained = 'm'\npolicies.b.segments = 'm'",
                "line 3, column 10: policy `b` has `m` as its segments",
            ),
            ("report_by = ['linucb']", "line 1, column 14: `linucb` is a trained model"),
            (
                "policies.a = { preset = 'linucb', segments = 'region' }",
                "line 1, column 10: policy `a` has a trained model, which scores each visitor",
            ),
            (
                "policies.a = { preset = 'linucb', position = 'choice' }",
                "line 1, column 10: policy `a` has a trained model, which learns click rates",
            ),
            (
                "policies.a = { preset = 'linucb', exploration = 'bayes-plan' }",
                "line 1, column 10: policy `a` has a trained model, which scores one visitor at a time",
            ),
            ("modules.a.pool = 'a'", "line 1, column 18: `a` has no pool of its own"),
            (
                "[policies.a.shaping]\noutcome = 's'\nkeep_clicks = 95",
                "line 3, column 15: `keep_clicks` must be from 0 to 1",
            ),
            ("[policies.a.shaping]\noutcome = 's'\nlambda = 0\nfloors.x = 1", "line 2, column 11: `lambda` takes the"),
            ("[policies.a]\nengagement = 'clicks-only'\nshaping.outcome = 's'", "line 3, column 19: shaping adds up"),
            ("public.proxies = ['lb.example']", "line 1, column 19: a proxy is an address or a network"),
            ("[policies.emp]", "line 1, column 11: `emp` is a preset"),
            ("policy = \"emp\"\nbuckets.random.share = 0", "line 1, column 10: policy `emp` learns from the random"),
            (
                "policy = \"a\"\npolicies.a = { preset = \"emp\", learn_from = \"own\" }",
                "line 1, column 10: policy `a` is greedy",
            ),
        ] {
            let error = Config::from_toml(text).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
