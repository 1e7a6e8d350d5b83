//! A `[policies.NAME]` table: a preset, and the parts that differ from it.

use serde::Deserialize;
use toml::Spanned;

use super::file::{Fault, within};
use crate::policy::{self, Exploration, LearnFrom, Learning, Model, PRESETS};
use crate::{Policy, Span};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PolicyTable {
    preset: Option<Spanned<String>>,
    model: Option<ModelName>,
    exploration: Option<ExplorationName>,
    learn_from: Option<LearnFrom>,
    half_life: Option<Spanned<Span>>,
    literal: Option<Spanned<bool>>,
    drift: Option<Spanned<f64>>,
    epsilon: Option<Spanned<f64>>,
    optimism: Option<Spanned<f64>>,
    spread: Option<Spanned<f64>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ModelName {
    Emp,
    GammaPoisson,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ExplorationName {
    Greedy,
    EpsilonGreedy,
    Ucb,
    Thompson,
}

impl PolicyTable {
    pub fn resolve(mut self) -> Result<Policy, Fault> {
        let preset = self.preset()?;
        let learning = Learning {
            model: self.model(preset.model)?,
            exploration: self.exploration(preset.exploration)?,
            learn_from: self.learn_from.unwrap_or(preset.learn_from),
        };
        // Each part took its own settings, so any that is left would be ignored in silence.
        let left = [
            (self.half_life.map(|value| value.span()), "`half_life` needs model = \"emp\""),
            (self.literal.map(|value| value.span()), "`literal` needs model = \"emp\""),
            (self.drift.map(|value| value.span()), "`drift` needs model = \"gamma-poisson\""),
            (self.epsilon.map(|value| value.span()), "`epsilon` needs exploration = \"epsilon-greedy\""),
            (self.optimism.map(|value| value.span()), "`optimism` needs exploration = \"ucb\""),
            (self.spread.map(|value| value.span()), "`spread` needs exploration = \"thompson\""),
        ];
        match left.into_iter().find_map(|(span, reason)| Some(Fault::new(span?, reason))) {
            Some(fault) => Err(fault),
            None => Ok(Policy::Learning(learning)),
        }
    }

    fn preset(&self) -> Result<Learning, Fault> {
        let Some(name) = &self.preset else { return Ok(policy::AUTO) };
        let learning = PRESETS.iter().filter_map(|(name, policy)| match policy {
            Policy::Learning(learning) => Some((*name, *learning)),
            Policy::Random | Policy::Editorial => None,
        });
        learning.clone().find(|(preset, _)| preset == name.get_ref()).map(|(_, learning)| learning).ok_or_else(|| {
            let names: Vec<&str> = learning.map(|(name, _)| name).collect();
            Fault::new(name.span(), format!("`preset` must be a preset that learns: {}", names.join(", ")))
        })
    }

    fn model(&mut self, preset: Model) -> Result<Model, Fault> {
        let mut model = match self.model {
            None => preset,
            Some(ModelName::Emp) => policy::EMP,
            Some(ModelName::GammaPoisson) => policy::GAMMA_POISSON,
        };
        match &mut model {
            Model::Emp { half_life_hours, literal } => {
                let half_life = within(self.half_life.take(), "half_life", Span::minutes(1)..=Span::days(3_650))?;
                *half_life_hours = half_life.map(|span| span.as_seconds() / 3_600.0).or(*half_life_hours);
                *literal = self.literal.take().map_or(*literal, Spanned::into_inner);
            }
            Model::GammaPoisson { drift } => *drift = within(self.drift.take(), "drift", 0.0..=10.0)?.or(*drift),
        }
        Ok(model)
    }

    fn exploration(&mut self, preset: Exploration) -> Result<Exploration, Fault> {
        let mut exploration = match self.exploration {
            None => preset,
            Some(ExplorationName::Greedy) => Exploration::Greedy,
            Some(ExplorationName::EpsilonGreedy) => Exploration::EpsilonGreedy { epsilon: 0.05 },
            Some(ExplorationName::Ucb) => policy::UCB,
            Some(ExplorationName::Thompson) => policy::THOMPSON,
        };
        let (setting, given) = match &mut exploration {
            Exploration::Greedy => return Ok(exploration),
            Exploration::EpsilonGreedy { epsilon } => (epsilon, within(self.epsilon.take(), "epsilon", 0.0..=1.0)?),
            Exploration::Ucb { optimism } => (optimism, within(self.optimism.take(), "optimism", 0.0..=100.0)?),
            Exploration::Thompson { spread } => (spread, within(self.spread.take(), "spread", 0.01..=2.0)?),
        };
        *setting = given.unwrap_or(*setting);
        Ok(exploration)
    }
}
