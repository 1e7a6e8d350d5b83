//! A `[policies.NAME]` table: a preset, and the parts that differ from it.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::Recipe;
use super::exploration_table::Settings;
use super::file::{Fault, find_model, within};
use super::shaping_table::ShapingTable;
use crate::interpretation::{Engagement, Interpretation, Position};
use crate::keys::ShapingKey;
use crate::policy::{self, LearnFrom, Learning, Model, ModelKind, Parts, presets};
use crate::shaping::Shaping;
use crate::users::MOST_PAST_CLICKS;
use crate::{Policy, Span, limits};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, remote = "Self")]
pub(super) struct PolicyTable {
    preset: Option<Spanned<String>>,
    engagement: Option<Spanned<EngagementName>>,
    position: Option<Spanned<PositionName>>,
    least_clicks: Option<Spanned<u8>>,
    first_dropped_slot: Option<Spanned<u8>>,
    segments: Option<Spanned<String>>,
    model: Option<ModelName>,
    exploration: Option<Spanned<String>>,
    #[serde(skip)]
    pub exploration_settings: Settings,
    learn_from: Option<LearnFrom>,
    fading: Option<bool>,
    heed_editors: Option<bool>,
    tastes: Option<bool>,
    fatigue: Option<bool>,
    interests: Option<bool>,
    item_features: Option<bool>,
    occasions: Option<bool>,
    trained: Option<Spanned<String>>,
    shaping: Option<ShapingTable>,
    half_life: Option<Spanned<Span>>,
    literal: Option<Spanned<bool>>,
    drift: Option<Spanned<f64>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum EngagementName {
    All,
    WithoutClickOther,
    ClicksOnly,
    History,
    SoftHistory,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum PositionName {
    Equal,
    ClickWeights,
    DiscountedViews,
    DroppedViews,
    DroppedSlots,
    ClickContext,
    Choice,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ModelName {
    Emp,
    GammaPoisson,
}

impl PolicyTable {
    /// Its shaping, if it has any, joins `shapings`.
    pub fn resolve(
        self,
        models: &BTreeMap<String, Recipe>,
        shapings: &mut BTreeMap<ShapingKey, Shaping>,
    ) -> Result<Policy, Fault> {
        self.resolve_over(policy::auto(), models, shapings)
    }

    /// `usual` is what it starts from if it names no preset.
    pub fn resolve_over(
        mut self,
        usual: Learning,
        models: &BTreeMap<String, Recipe>,
        shapings: &mut BTreeMap<ShapingKey, Shaping>,
    ) -> Result<Policy, Fault> {
        let preset = self.preset(usual)?;
        let mut learning = Learning {
            interpretation: self.interpretation(preset.interpretation)?,
            segments: self.segments.as_ref().map(|name| find_model(models, name)).transpose()?.or(preset.segments),
            model: Model {
                kind: self.model(preset.model.kind)?,
                fading: self.fading.unwrap_or(preset.model.fading),
                heed_editors: self.heed_editors.unwrap_or(preset.model.heed_editors),
            },
            parts: Parts {
                tastes: self.tastes.unwrap_or(preset.parts.tastes),
                fatigue: self.fatigue.unwrap_or(preset.parts.fatigue),
                interests: self.interests.unwrap_or(preset.parts.interests),
                item_features: self.item_features.unwrap_or(preset.parts.item_features),
                occasions: self.occasions.unwrap_or(preset.parts.occasions),
            },
            trained: self.trained.as_ref().map(|name| find_model(models, name)).transpose()?.or(preset.trained),
            exploration: self.exploration_settings.resolve(self.exploration.as_ref(), preset.exploration)?,
            learn_from: self.learn_from.unwrap_or(preset.learn_from),
            shaping: None,
        };
        if let Some(shaping) = self.shaping.take().map(|table| table.resolve(&learning)).transpose()? {
            learning.shaping = Some(shaping.key());
            shapings.insert(shaping.key(), shaping);
        }
        let dropping = "`first_dropped_slot` needs position = \"dropped-views\" or \"dropped-slots\"";
        let left = [
            (self.least_clicks.map(|value| value.span()), "`least_clicks` needs engagement = \"history\""),
            (self.first_dropped_slot.map(|value| value.span()), dropping),
            (self.half_life.map(|value| value.span()), "`half_life` needs model = \"emp\""),
            (self.literal.map(|value| value.span()), "`literal` needs model = \"emp\""),
            (self.drift.map(|value| value.span()), "`drift` needs model = \"gamma-poisson\""),
        ];
        Fault::first(left).map_or(Ok(Policy::Learning(learning)), Err)
    }

    fn preset(&self, usual: Learning) -> Result<Learning, Fault> {
        let Some(name) = &self.preset else { return Ok(usual) };
        let learning = presets().into_iter().filter_map(|(name, policy)| Some((name, *policy.learning()?)));
        learning.clone().find(|(preset, _)| preset == name.get_ref()).map(|(_, learning)| learning).ok_or_else(|| {
            let names: Vec<&str> = learning.map(|(name, _)| name).collect();
            Fault::new(name.span(), format!("`preset` must be a preset that learns: {}", names.join(", ")))
        })
    }

    fn interpretation(&mut self, preset: Interpretation) -> Result<Interpretation, Fault> {
        let mut engagement = match self.engagement.as_ref().map(Spanned::get_ref) {
            None => preset.engagement,
            Some(EngagementName::All) => Engagement::All,
            Some(EngagementName::WithoutClickOther) => Engagement::WithoutClickOther,
            Some(EngagementName::ClicksOnly) => Engagement::ClicksOnly,
            Some(EngagementName::SoftHistory) => Engagement::SoftHistory,
            Some(EngagementName::History) => Engagement::History { least_clicks: 1 },
        };
        if let Engagement::History { least_clicks } = &mut engagement {
            *least_clicks =
                within(self.least_clicks.take(), "least_clicks", 1..=MOST_PAST_CLICKS)?.unwrap_or(*least_clicks);
        }
        let spans = [self.position.as_ref().map(Spanned::span), self.first_dropped_slot.as_ref().map(Spanned::span)];
        let span =
            spans.into_iter().flatten().chain(self.engagement.as_ref().map(Spanned::span)).next().unwrap_or_default();
        let mut first = |usual: Option<u8>| {
            let first = within(self.first_dropped_slot.take(), "first_dropped_slot", 1..=limits::SLOTS as u8)?;
            first.or(usual).ok_or_else(|| Fault::new(span.clone(), "this needs `first_dropped_slot`"))
        };
        let position = match (self.position.as_ref().map(Spanned::get_ref), preset.position) {
            (None, Position::DroppedViews { first: usual }) => Position::DroppedViews { first: first(Some(usual))? },
            (None, Position::DroppedSlots { first: usual }) => Position::DroppedSlots { first: first(Some(usual))? },
            (None, usual) => usual,
            (Some(PositionName::Equal), _) => Position::Equal,
            (Some(PositionName::ClickWeights), _) => Position::ClickWeights,
            (Some(PositionName::DiscountedViews), _) => Position::DiscountedViews,
            (Some(PositionName::DroppedViews), _) => Position::DroppedViews { first: first(None)? },
            (Some(PositionName::DroppedSlots), _) => Position::DroppedSlots { first: first(None)? },
            (Some(PositionName::ClickContext), _) => Position::ClickContext,
            (Some(PositionName::Choice), _) => Position::Choice,
        };
        let reason = match (position, engagement) {
            (Position::DroppedSlots { first: 1 }, _) => "dropping every slot leaves nothing to learn from",
            (Position::Choice, Engagement::All | Engagement::ClicksOnly) => return Ok(Interpretation::CHOICE),
            (Position::Choice, _) => "a choice model learns from click visits alone, so it takes no other `engagement`",
            _ => return Ok(Interpretation { engagement, position }),
        };
        Err(Fault::new(span, reason))
    }

    fn model(&mut self, preset: ModelKind) -> Result<ModelKind, Fault> {
        let mut model = match self.model {
            None => preset,
            Some(ModelName::Emp) => policy::EMP,
            Some(ModelName::GammaPoisson) => policy::GAMMA_POISSON,
        };
        match &mut model {
            ModelKind::Emp { half_life_hours, literal } => {
                let half_life = within(self.half_life.take(), "half_life", Span::minutes(1)..=Span::days(3_650))?;
                *half_life_hours = half_life.map(|span| span.as_seconds() / 3_600.0).or(*half_life_hours);
                *literal = self.literal.take().map_or(*literal, Spanned::into_inner);
            }
            ModelKind::GammaPoisson { drift } => *drift = within(self.drift.take(), "drift", 0.0..=10.0)?.or(*drift),
        }
        Ok(model)
    }
}
