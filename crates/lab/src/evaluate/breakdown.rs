//! The results again for parts of the log: by time, by slot and by segment.

use std::cmp::Reverse;

use masthead_engine::{Span, Time};
use rayon::prelude::*;
use serde::Serialize;

use super::estimate::{Lift, Ratio, Sums};
use super::log::Log;
use super::row::Row;
use super::tastes::Tastes;
use super::{Estimator, PolicyResult};

const MOST_MODULES: usize = 6;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Breakdown {
    /// The steadiest of those that were asked for.
    pub estimator: Estimator,
    /// The times of the first and the last scored row.
    pub span: [Time; 2],
    /// For each policy, and last for the baseline.
    #[serde(skip)]
    pub overall: Vec<PolicyResult>,
    pub period: Span,
    /// Named by their starts.
    pub periods: Vec<Part<Time>>,
    pub slots: Vec<Part<usize>>,
    /// What made the segments, if there are any.
    pub segmentation: Option<String>,
    pub segments: Vec<Part<String>>,
    pub slot_bias: Vec<SlotBias>,
    pub tastes: Option<Tastes>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Part<Name> {
    pub name: Name,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    pub rows: usize,
    pub clicks: usize,
    /// For each policy, and last for the baseline.
    pub results: Vec<PolicyResult>,
}

/// How clicks fall off down a module, on the rows that were served at random.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SlotBias {
    pub module: String,
    /// Each slot's click rate, as a lift over slot 1's.
    pub slots: Vec<Lift>,
}

/// What each policy made of each row.
pub struct Weighed<'a> {
    pub rows: &'a [Row],
    pub estimator: Estimator,
    /// The name, and each row's weight under the estimator. The log's own policy has none. The baseline comes last.
    pub policies: Vec<(&'a str, Option<&'a [f32]>)>,
}

impl Weighed<'_> {
    /// `part_of` gives an index into `names`.
    pub fn by<Name>(&self, names: Vec<Name>, part_of: impl Fn(&Row) -> usize + Sync) -> Vec<Part<Name>> {
        let count = names.len();
        let sums = |weights: Option<&[f32]>| {
            let mut sums: Vec<_> = (0..count).map(|_| Sums::default()).collect();
            for (index, row) in self.rows.iter().enumerate() {
                sums[part_of(row)].add(
                    row.group,
                    weights.map_or(row.weight, |weights| weights[index]).into(),
                    row.value,
                );
            }
            sums
        };
        let (logged, baseline) = rayon::join(|| sums(None), || sums(self.policies[self.policies.len() - 1].1));
        let results_of = |&(policy, weights): &(&str, Option<&[f32]>)| {
            let own = sums(weights);
            let result = |part: usize| {
                let [own, baseline] = [&own[part], &baseline[part]].map(|clicks| Ratio {
                    clicks,
                    rows: if self.estimator == Estimator::Ips { &logged[part] } else { clicks },
                    corrections: &[],
                });
                PolicyResult::new(policy, self.estimator, &own, &baseline)
            };
            (0..count).map(result).collect()
        };
        let results: Vec<Vec<_>> = self.policies.par_iter().map(results_of).collect();

        let part = |(index, name): (usize, Name)| {
            let results = results.iter().map(|results| results[index].clone()).collect();
            Part { name, description: String::new(), rows: 0, clicks: 0, results }
        };
        let mut parts: Vec<_> = names.into_iter().enumerate().map(part).collect();
        for row in self.rows {
            let part = &mut parts[part_of(row)];
            part.rows += 1;
            part.clicks += usize::from(row.click);
        }
        parts
    }
}

/// For the modules of several slots that have most clicks in `random_rows`.
pub fn slot_bias<'r>(log: &Log, random_rows: impl Iterator<Item = &'r Row> + Clone) -> Vec<SlotBias> {
    let mut modules: Vec<_> = log.modules.values.iter().zip(0..).map(|(id, number)| (0, id, number, 0)).collect();
    for row in random_rows.clone() {
        let (clicks, .., slots) = &mut modules[log.listing(row).module as usize];
        *clicks += usize::from(row.click && row.slot == 1);
        *slots = row.slot.max(*slots);
    }
    modules.retain(|&(clicks, .., slots)| clicks > 0 && slots > 1);
    modules.sort_by_key(|&(clicks, id, ..)| (Reverse(clicks), id));
    let bias = |(_, id, number, slots): (usize, &String, u32, u8)| {
        let mut sums: Vec<_> = (0..slots).map(|_| Sums::default()).collect();
        for row in random_rows.clone().filter(|row| log.listing(row).module == number) {
            sums[usize::from(row.slot) - 1].add(row.group, row.weight.into(), row.click.into());
        }
        let slots = sums.iter().map(|slot| Ratio::of(slot).lift_over(&Ratio::of(&sums[0]))).collect();
        SlotBias { module: id.clone(), slots }
    };
    modules.into_iter().take(MOST_MODULES).map(bias).collect()
}
