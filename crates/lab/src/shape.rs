//! Click shaping on a table of cells.

use std::collections::BTreeMap;

use masthead_engine::shaping::CurvePoint;
pub use masthead_engine::shaping::Goal;
use masthead_models::shaping::{Cell, MOST_DEMANDS, Prices, Program, Segment};
use masthead_tables::Cells;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shaped<'a> {
    pub clicks: f64,
    pub value: f64,
    /// Those of the plan with the most clicks.
    pub best_clicks: f64,
    pub value_at_best_clicks: f64,
    /// Only the cells that get a share, by segment.
    pub plan: Vec<Share<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sections: Vec<Section<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub curve: Vec<CurvePoint>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Share<'a> {
    pub segment: &'a str,
    pub item: &'a str,
    pub share: f64,
}

/// Its clicks without shaping, and with.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Section<'a> {
    pub section: &'a str,
    pub before: f64,
    pub after: f64,
}

/// The error says which demand cannot be met.
pub fn shape<'a>(cells: &'a Cells, goal: &Goal, with_curve: bool) -> Result<Shaped<'a>, String> {
    let (share, ratio) = (|own: &f64| (0.0..=1.0).contains(own), |own: &f64| (0.0..=100.0).contains(own));
    let is_in_range = match goal {
        Goal::Scalarized { lambda } => share(lambda),
        Goal::Constrained { keep_clicks, floors, targets } => {
            share(keep_clicks) && floors.iter().all(|own| ratio(&own.1)) && targets.iter().all(|own| share(&own.1))
        }
    };
    if !is_in_range {
        return Err("a share is from 0 to 1, such as 0.95 for 95%, and a floor from 0 to 100".into());
    }
    if goal.sections().len() > MOST_DEMANDS {
        return Err(format!("the limit is {MOST_DEMANDS} floors and targets"));
    }
    if let Some(unknown) = goal.sections().into_iter().find(|name| !cells.sections.contains(&name.to_lowercase())) {
        return Err(format!(
            "no row has the section `{unknown}`; the table has {:.400}",
            format!("{:?}", cells.sections)
        ));
    }
    let segment = |(_, visits, cells): &(_, f64, Vec<masthead_tables::Cell>)| Segment {
        visits: *visits,
        cells: cells.iter().map(|cell| Cell { rate: cell.ctr, value: cell.value, section: cell.section }).collect(),
        slot_weights: vec![1.0],
    };
    let program = Program { segments: cells.segments.iter().map(segment).collect(), sections: cells.sections.len() };
    let demands = goal.demands(&cells.sections);
    let (solved, before) = (goal.solve(&program, &demands, &cells.sections)?, program.ranked_by(Prices::CLICKS).supply);

    let mut plan = Vec::new();
    for ((segment, _, own), posed) in cells.segments.iter().zip(&program.segments) {
        let mut shares = BTreeMap::<_, f64>::new();
        for (share, prices) in &solved.mixture {
            posed.fill(prices, |at, _| *shares.entry(at).or_default() += share);
        }
        let total: f64 = shares.values().sum();
        plan.extend(shares.into_iter().map(|(at, share)| Share {
            segment,
            item: &cells.items[own[at].item as usize],
            share: share / total,
        }));
    }
    let sections = cells.sections.iter().zip(before.sections).zip(solved.supply.sections);
    Ok(Shaped {
        clicks: solved.supply.clicks,
        value: solved.supply.value,
        best_clicks: before.clicks,
        value_at_best_clicks: before.value,
        plan,
        sections: sections.map(|((section, before), after)| Section { section, before, after }).collect(),
        curve: if with_curve { CurvePoint::all(&program, &demands) } else { Vec::new() },
    })
}
