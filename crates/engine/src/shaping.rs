//! Click shaping in a policy: what it asks for, and the plan that serves it.

use masthead_models::shaping::{Demand, Infeasible, Plan, Prices, Program, Supply};
use serde::{Deserialize, Serialize};

use crate::keys::{OutcomeKey, ShapingKey};
use crate::{Span, Time};

/// The talk's ten minutes.
pub(crate) const SOLVED_EVERY: Span = Span::minutes(10);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shaping {
    pub measure: Measure,
    pub goal: Goal,
    /// The feature of items that names their section.
    pub section: String,
}

/// What a click is worth: its outcome of this name or, with `at_least`, 1 if the outcome reaches that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measure {
    pub outcome: String,
    pub at_least: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Goal {
    /// The most of `lambda` times the clicks, plus the rest times their value.
    Scalarized { lambda: f64 },
    /// The most value. Sections are by name: see [`Demand`].
    Constrained { keep_clicks: f64, floors: Vec<(String, f64)>, targets: Vec<(String, f64)> },
}

/// A module's plan in service. Supplies are for an hour.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shaped {
    pub solved: Time,
    /// The names of those that the plan and the supplies number.
    pub sections: Vec<String>,
    pub before: Supply,
    pub plan: Plan,
    /// When the program was last tried, and why that gave no plan, if it did not.
    pub tried: Time,
    pub fault: Option<String>,
}

/// The best supply under one click floor.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CurvePoint {
    pub keep_clicks: f64,
    pub clicks: f64,
    pub value: f64,
}

impl CurvePoint {
    /// The Pareto curve.
    pub fn all(program: &Program, demands: &[Demand]) -> Vec<CurvePoint> {
        let point = |(keep_clicks, Supply { clicks, value, .. })| CurvePoint { keep_clicks, clicks, value };
        program.curve(demands).into_iter().map(point).collect()
    }
}

impl Shaping {
    pub(crate) const USUAL_SECTION: &str = "section";

    pub fn key(&self) -> ShapingKey {
        ShapingKey(xxhash_rust::xxh3::xxh3_64(&postcard::to_vec(self).expect("settings serialise")))
    }
}

impl Measure {
    pub(crate) fn key(&self) -> OutcomeKey {
        OutcomeKey(OutcomeKey::of(&self.outcome).0 ^ self.at_least.map_or(0, |least| !least.to_bits()))
    }
}

impl Goal {
    /// The sections that it names.
    pub fn sections(&self) -> Vec<&str> {
        let Goal::Constrained { floors, targets, .. } = self else { return Vec::new() };
        floors.iter().chain(targets).map(|(name, _)| name.as_str()).collect()
    }

    /// `sections` name those of the program in lower case, and include all of [`Goal::sections`].
    pub fn demands(&self, sections: &[String]) -> Vec<Demand> {
        let number =
            |name: &str| sections.iter().position(|own| *own == name.to_lowercase()).unwrap_or_default() as u16;
        let Goal::Constrained { floors, targets, .. } = self else { return Vec::new() };
        let floors = floors.iter().map(|(name, ratio)| Demand::Floor { section: number(name), ratio: *ratio });
        floors
            .chain(targets.iter().map(|(name, share)| Demand::Target { section: number(name), share: *share }))
            .collect()
    }

    /// The error says which demands fail, by the names of `sections`.
    pub fn solve(&self, program: &Program, demands: &[Demand], sections: &[String]) -> Result<Plan, String> {
        let keep_clicks = match *self {
            Goal::Scalarized { lambda } => return Ok(program.ranked_by(Prices::scalarized(lambda))),
            Goal::Constrained { keep_clicks, .. } => keep_clicks,
        };
        let tell = |(demand, reached): (Demand, f64)| match demand {
            Demand::Floor { section, ratio } => format!(
                "the floor of {ratio} times the clicks of `{}` cannot be met, and the nearest is {reached:.3}",
                sections[usize::from(section)]
            ),
            Demand::Target { section, share } => format!(
                "the target of a share of {share} for `{}` cannot be met, and the nearest is {reached:.3}",
                sections[usize::from(section)]
            ),
        };
        program.solve(keep_clicks, demands).map_err(|Infeasible(missed)| {
            let missed: Vec<_> = missed.into_iter().map(tell).collect();
            format!("with a click floor of {keep_clicks} and the other demands, {}", missed.join("; "))
        })
    }
}
