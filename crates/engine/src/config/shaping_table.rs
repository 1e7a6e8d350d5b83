//! A policy's `shaping` table.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use masthead_models::shaping::MOST_DEMANDS;
use serde::Deserialize;
use toml::Spanned;

use super::file::{Fault, check_name, within};
use crate::policy::Learning;
use crate::shaping::{Goal, Measure, Shaping};

type BySection = BTreeMap<String, Spanned<f64>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ShapingTable {
    outcome: Spanned<String>,
    at_least: Option<Spanned<f64>>,
    lambda: Option<Spanned<f64>>,
    keep_clicks: Option<Spanned<f64>>,
    section: Option<String>,
    #[serde(default)]
    floors: BySection,
    #[serde(default)]
    targets: BySection,
}

impl ShapingTable {
    /// `learning` is the rest of the policy.
    pub fn resolve(self, learning: &Learning) -> Result<Shaping, Fault> {
        check_name(&self.outcome, "an outcome's name")?;
        let has_constraints = self.keep_clicks.is_some() || !self.floors.is_empty() || !self.targets.is_empty();
        let clash = if let Some(obstacle) = learning.obstacle_to_shaping() {
            Some(obstacle.into())
        } else if self.lambda.is_some() && has_constraints {
            Some("`lambda` takes the place of `keep_clicks`, `floors` and `targets`; give it or them".into())
        } else {
            (self.floors.len() + self.targets.len() > MOST_DEMANDS)
                .then(|| format!("the limit is {MOST_DEMANDS} floors and targets"))
        };
        if let Some(reason) = clash {
            return Err(Fault::new(self.outcome.span(), reason));
        }
        let at_least = within(self.at_least, "at_least", -1e100..=1e100)?;
        let goal =
            match within(self.lambda, "lambda", 0.0..=1.0)? {
                Some(lambda) => Goal::Scalarized { lambda },
                None => Goal::Constrained {
                    // Quality clicks are asked for instead of all clicks, and other values beside them.
                    keep_clicks: (within(self.keep_clicks, "keep_clicks", 0.0..=1.0)?)
                        .unwrap_or(if at_least.is_some() { 0.0 } else { 0.95 }),
                    floors: by_section(self.floors, "floors", 0.0..=100.0)?,
                    targets: by_section(self.targets, "targets", 0.0..=1.0)?,
                },
            };
        let measure = Measure { outcome: self.outcome.into_inner(), at_least };
        Ok(Shaping { measure, goal, section: self.section.unwrap_or_else(|| Shaping::USUAL_SECTION.into()) })
    }
}

fn by_section(table: BySection, name: &str, range: RangeInclusive<f64>) -> Result<Vec<(String, f64)>, Fault> {
    let check = |(section, value)| Ok((section, within(Some(value), name, range.clone())?.unwrap_or_default()));
    table.into_iter().map(check).collect()
}
