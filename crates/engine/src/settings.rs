//! What is set while the server runs, from the console or the API. It is laid over the config.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::config::NamedPolicy;
use crate::shaping::{Goal, Measure, Shaping};
use crate::{Config, Policy, Refusal, Span, limits};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// An IANA name, such as `Europe/Oslo`.
    pub time_zone: Option<String>,
    /// Where alarms are posted.
    pub webhook: Option<String>,
    pub modules: BTreeMap<String, ModuleSettings>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModuleSettings {
    /// It is also public if the config says so.
    pub public: bool,
    pub feeds: Vec<Feed>,
    pub trade_off: Option<TradeOff>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `url`")]
pub struct Feed {
    pub url: String,
    #[serde(default = "usual_pause")]
    pub every: Span,
    /// Its host may be on the server's private network.
    #[serde(default)]
    pub private: bool,
}

/// Shapes the module in the main bucket.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `outcome` and `keep_clicks`")]
pub struct TradeOff {
    pub outcome: String,
    pub keep_clicks: f64,
}

fn usual_pause() -> Span {
    Span::minutes(2)
}

impl Settings {
    /// The config that is in force. A trade-off that its policy cannot serve is passed over.
    pub fn over(&self, given: &Config) -> Config {
        let mut config = given.clone();
        for (id, settings) in &self.modules {
            let shaped = settings.trade_off.as_ref().and_then(|trade_off| trade_off.shape(given, id).ok());
            let module = config.modules.entry(id.clone()).or_default();
            module.public |= settings.public;
            if let Some((policy, shaping)) = shaped {
                module.policy = Some(policy);
                config.shapings.insert(shaping.key(), shaping);
            }
        }
        config
    }
}

impl TradeOff {
    /// The module's policy with this click floor, and with any floors and targets that the config gives its sections.
    pub fn shape(&self, given: &Config, module: &str) -> Result<(NamedPolicy, Shaping), Refusal> {
        limits::check_id(&self.outcome).map_err(|reason| Refusal::new("trade_off.outcome", reason))?;
        if !(0.0..=1.0).contains(&self.keep_clicks) {
            return Err(Refusal::new("trade_off.keep_clicks", "must be from 0 to 1, such as 0.95"));
        }
        let NamedPolicy { name, policy } = given.policy_in(&given.buckets[0], module);
        let Some(mut learning) = policy.learning().filter(|own| own.obstacle_to_shaping().is_none()).copied() else {
            return Err(Refusal::new(
                "trade_off",
                format!("policy `{name}` cannot be shaped, as it ranks by no click rates"),
            ));
        };
        let before = learning.shaping.and_then(|key| given.shapings.get(&key));
        let (floors, targets) = match before.map(|own| &own.goal) {
            Some(Goal::Constrained { floors, targets, .. }) => (floors.clone(), targets.clone()),
            _ => Default::default(),
        };
        let shaping = Shaping {
            measure: Measure { outcome: self.outcome.clone(), at_least: None },
            goal: Goal::Constrained { keep_clicks: self.keep_clicks, floors, targets },
            section: before.map_or(Shaping::USUAL_SECTION, |own| &own.section).into(),
        };
        learning.shaping = Some(shaping.key());
        Ok((NamedPolicy { name: name.clone(), policy: Policy::Learning(learning) }, shaping))
    }
}
