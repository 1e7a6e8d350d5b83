//! Solves a module's shaping program on its latest visitors, and prices its items by the solution.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use masthead_models::outcomes::Values;
use masthead_models::shaping::{Cell, Demand, Prices, Program, Segment, Supply};
use serde::Serialize;
use smallvec::SmallVec;

use super::Ranker;
use super::board::Board;
use super::lineup::Lineup;
use super::planner::{Factors, Planner};
use crate::config::Bucket;
use crate::installed::Profile;
use crate::keys::{ModelKey, ModuleKey};
use crate::settings::TradeOff;
use crate::shaping::{CurvePoint, Shaped, Shaping};
use crate::{Item, Time};

/// The most sections that a program tells apart, besides those that it has demands for.
const MOST_SECTIONS: usize = 256;

/// What a shaped policy knows for an epoch.
#[derive(Debug)]
pub(super) struct Shaper {
    pub shaping: Shaping,
    /// None until there has been an outcome.
    pub values: Option<Arc<Values>>,
    pub shaped: Option<Arc<Shaped>>,
    /// The model by whose segments values differ.
    pub segments: Option<ModelKey>,
    /// For each item of the lineup, its section in the plan.
    pub sections: OnceLock<Vec<Option<u16>>>,
}

/// Supplies are for an hour, were the bucket to serve every visit.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ShapingReport {
    pub bucket: String,
    pub outcome: String,
    /// None while there is no plan, when the policy serves unshaped.
    pub solved: Option<Time>,
    pub fault: Option<String>,
    pub before: Option<SupplyReport>,
    pub after: Option<SupplyReport>,
    pub curve: Vec<CurvePoint>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SupplyReport {
    pub clicks: f64,
    pub value: f64,
    pub sections: BTreeMap<String, f64>,
}

/// A program with the names of its sections, and its demands.
type Posed = (Program, Vec<String>, Vec<Demand>);

impl Shaper {
    /// `factors` times the price of a click on each item, under each ranking of the plan.
    pub fn priced(&self, factors: Factors, lineup: &Lineup, profile: &Profile) -> SmallVec<(f64, Factors), 1> {
        let Some((values, shaped)) = self.values.as_ref().zip(self.shaped.as_ref()) else {
            return [(1.0, factors)].into();
        };
        let sections = self.sections.get_or_init(|| self.number(lineup, &shaped.sections));
        let own = self.values_for(values, lineup, profile);
        let priced = |(share, prices): &(f64, Prices)| {
            // A usual click keeps its scale, so that it can be weighed against those of other modules.
            let unit = prices.value * values.usual + prices.click.abs();
            let unit = if unit > 0.0 { unit } else { 1.0 };
            let each = factors.iter().zip(&own).zip(sections);
            (
                *share,
                each.map(|((factor, value), section)| factor * (prices.of(*value, *section) / unit) as f32).collect(),
            )
        };
        shaped.plan.mixture.iter().map(priced).collect()
    }

    fn values_for(&self, values: &Values, lineup: &Lineup, profile: &Profile) -> SmallVec<f64, 64> {
        let segment = profile.segments().iter().find(|key| Some(key.model) == self.segments).map(|key| key.number());
        let value = |item: u64| values.of(item, segment).map_or(values.usual, |belief| belief.mean());
        lineup.listings.iter().map(|(item, _)| value(item.0)).collect()
    }

    fn section_of(&self, item: &Item) -> Option<String> {
        item.features.categories(&self.shaping.section).next()
    }

    fn number(&self, lineup: &Lineup, names: &[String]) -> Vec<Option<u16>> {
        let number = |name: String| names.iter().position(|other| *other == name).map(|at| at as u16);
        lineup.listings.iter().map(|(_, listing)| self.section_of(&listing.item).and_then(number)).collect()
    }
}

impl Ranker {
    /// The plan that is to serve `bucket` next. If the demands cannot be met, it is the last one that met them, or else
    /// one for the click floor alone. None until there are visits and outcomes.
    pub(crate) fn reshape(&self, module: ModuleKey, bucket: usize, now: Time) -> Option<Shaped> {
        let board = self.boards.get(&module)?;
        let (planner, shaper) = board.shaper(bucket)?;
        let (program, sections, demands) = self.pose(board, planner, shaper, now)?;
        let solve = |demands| shaper.shaping.goal.solve(&program, demands, &sections);
        let (plan, fault) = match (solve(&demands), &shaper.shaped) {
            (Ok(plan), _) => (plan, None),
            (Err(fault), Some(last)) => return Some(Shaped { tried: now, fault: Some(fault), ..(**last).clone() }),
            (Err(fault), None) => (solve(&[]).ok()?, Some(fault)),
        };
        let before = program.ranked_by(Prices::CLICKS).supply;
        Some(Shaped { solved: now, sections, before, plan, tried: now, fault })
    }

    /// One for each bucket in which the module is shaped. None if there is no such module.
    pub fn shaping_reports(&self, module: ModuleKey, now: Time) -> Option<Vec<ShapingReport>> {
        let board = self.boards.get(&module)?;
        let report = |(at, bucket): (usize, &Bucket)| {
            let (planner, shaper) = board.shaper(at)?;
            let (shaped, posed) = (shaper.shaped.as_deref(), self.pose(board, planner, shaper, now));
            let tell = |supply: &Supply, names: &[String]| SupplyReport {
                clicks: supply.clicks,
                value: supply.value,
                sections: names.iter().cloned().zip(supply.sections.iter().copied()).collect(),
            };
            Some(ShapingReport {
                bucket: bucket.name.clone(),
                outcome: shaper.shaping.measure.outcome.clone(),
                solved: shaped.map(|shaped| shaped.solved),
                fault: shaped.and_then(|shaped| shaped.fault.clone()),
                before: shaped.map(|shaped| tell(&shaped.before, &shaped.sections)),
                after: shaped.map(|shaped| tell(&shaped.plan.supply, &shaped.sections)),
                curve: posed.map(|(program, _, demands)| CurvePoint::all(&program, &demands)).unwrap_or_default(),
            })
        };
        Some(self.basis.config.buckets.iter().enumerate().filter_map(report).collect())
    }

    /// What the main bucket could trade for an outcome that has these `values`. Empty if it cannot be shaped.
    pub fn trade_off_curve(&self, module: ModuleKey, outcome: &str, values: Arc<Values>, now: Time) -> Vec<CurvePoint> {
        let curve = || {
            let (board, config) = (self.boards.get(&module)?, &self.basis.config);
            let trade_off = TradeOff { outcome: outcome.into(), keep_clicks: 1.0 };
            let (named, shaping) = trade_off.shape(config, &board.lineup.module.id).ok()?;
            let segments = named.policy.learning()?.segments;
            let shaper = Shaper { shaping, values: Some(values), shaped: None, segments, sections: OnceLock::new() };
            let (program, _, demands) = self.pose(board, board.planner(0)?, &shaper, now)?;
            Some(CurvePoint::all(&program, &demands))
        };
        curve().unwrap_or_default()
    }

    /// Each recent visitor is a segment, with their own click rates, eligible items and free slots.
    fn pose(&self, board: &Board, planner: &Planner, shaper: &Shaper, now: Time) -> Option<Posed> {
        let (values, panel) = shaper.values.as_ref().zip(board.panel().filter(|panel| !panel.is_empty()))?;
        let mut names = Vec::new();
        let demanded = shaper.shaping.goal.sections().into_iter().map(str::to_lowercase);
        for name in demanded.chain(board.lineup.listings.iter().filter_map(|(_, own)| shaper.section_of(&own.item))) {
            if names.len() < MOST_SECTIONS && !names.contains(&name) {
                names.push(name);
            }
        }
        let sections = shaper.number(&board.lineup, &names);
        let visits = panel.slates_seen_an_hour(now).max(1e-9) / panel.visitors().count() as f64;
        let segment = |panelist| {
            let brief = self.recall(board, board.ruling(), panelist, now);
            let profile = self.profile(&panelist.features);
            let (rates, values) =
                (planner.rates(&profile, &brief.viewer), shaper.values_for(values, &board.lineup, &profile));
            let open = brief.pool().iter().filter(|&&item| !brief.is_fixed(item)).map(|&item| usize::from(item));
            let cells =
                open.map(|at| Cell { rate: rates[at].mean(), value: values[at], section: sections[at] }).collect();
            Segment { visits, cells, slot_weights: brief.free_slots().map(|slot| board.slot_weight(slot)).collect() }
        };
        let program = Program { segments: panel.visitors().map(segment).collect(), sections: names.len() };
        let demands = shaper.shaping.goal.demands(&names);
        Some((program, names, demands))
    }
}
