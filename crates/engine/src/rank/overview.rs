//! What a module is showing now, to whom and why, found by serving its latest visitors again in the main bucket.

use std::collections::BTreeMap;

use serde::Serialize;

use super::board::Board;
use super::explain::{Appraisal, Cause, Reason, telling};
use super::{Ranker, page};
use crate::Time;
use crate::keys::ModuleKey;
use crate::learn::Panelist;
use crate::record::Chooser;

const MOST_ITEMS: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Overview {
    pub time: Time,
    /// How many were served again. With none, it is about one visitor of whom nothing is known.
    pub visitors: usize,
    /// Ids, the most shown first.
    pub items: Vec<String>,
    pub everyone: Group,
    pub groupings: Vec<Grouping>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Grouping {
    pub name: String,
    pub groups: Vec<Group>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Group {
    pub name: String,
    /// Of the visitors.
    pub share: f64,
    /// For each item, the share of the group's slates that have it.
    pub shown: Vec<f32>,
    /// For each item, the click rate that is expected of the group in slot 1. Empty if the policy learns none.
    pub estimates: Vec<f32>,
    /// The likeliest, from the top slot down.
    pub slate: Vec<Usual>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Usual {
    pub id: String,
    /// Of the group's slates that have it in this slot.
    pub share: f64,
    pub chosen_by: Chooser,
    /// Over those who are shown it.
    pub reasons: Vec<Reason>,
}

/// What one visitor would get.
struct Served {
    /// Each item and slot that can go together, with their chance.
    chances: BTreeMap<(u16, usize), f64>,
    /// For the items that can be shown.
    reasons: BTreeMap<u16, Vec<Reason>>,
    /// For each item of the lineup.
    rates: Vec<f32>,
}

impl Ranker {
    /// None if there is no such module.
    pub fn overview(&self, module: ModuleKey, now: Time) -> Option<Overview> {
        let board = self.boards.get(&module)?;
        let panelists = board.panelists();
        let served: Vec<_> = panelists.iter().map(|panelist| self.serve_again(board, panelist, now)).collect();
        let all: Vec<_> = served.iter().collect();
        let (shown, mut items) = (shown(&all, board), board.lineup.all.clone());
        items.sort_by(|&one, &other| shown[usize::from(other)].total_cmp(&shown[usize::from(one)]));
        items.truncate(MOST_ITEMS);
        let group = |name: String, members: &[&Served]| Group::new(name, members, all.len(), &items, board);
        let groupings = self.groupings(&panelists).into_iter().map(|grouping| {
            let members = |places: Vec<usize>| places.into_iter().map(|at| all[at]).collect::<Vec<_>>();
            let groups = grouping.groups.into_iter().map(|(name, places)| group(name, &members(places)));
            Grouping { name: grouping.name, groups: groups.collect() }
        });
        Some(Overview {
            time: now,
            visitors: board.panel().map_or(0, |panel| panel.visitors().count()),
            items: items.iter().map(|&index| board.lineup.item(index).id.clone()).collect(),
            everyone: group("everyone".into(), &all),
            groupings: groupings.collect(),
        })
    }

    fn serve_again(&self, board: &Board, panelist: &Panelist, now: Time) -> Served {
        let (brief, profile) = (self.recall(board, board.ruling(), panelist, now), self.profile(&panelist.features));
        let (mut chances, mut reasons) = (BTreeMap::new(), BTreeMap::new());
        page::compose(&[&brief], 0, &profile)[0]
            .for_each_chance(|item, slot, chance| *chances.entry((item, slot)).or_default() += chance);
        if let Some(planner) = board.planner(0).filter(|_| !brief.ruling.is_switched) {
            let appraisal = Appraisal::new(planner, &board.lineup, &profile, &brief.viewer);
            for &(item, _) in chances.keys() {
                reasons.entry(item).or_insert_with(|| appraisal.estimate(item, brief.viewer.familiarity(item)).reasons);
            }
        }
        let rates = board.planner_of_click_rates().map(|planner| planner.rates(&profile, &brief.viewer));
        Served { chances, reasons, rates: rates.iter().flatten().map(|rate| rate.mean() as f32).collect() }
    }
}

impl Group {
    fn new(name: String, members: &[&Served], visitors: usize, items: &[u16], board: &Board) -> Group {
        let (shown, count) = (shown(members, board), members.len() as f32);
        let estimate = |&item: &u16| {
            members.iter().map(|member| Some(member.rates.get(usize::from(item))? / count)).sum::<Option<f32>>()
        };
        Group {
            name,
            share: members.len() as f64 / visitors as f64,
            shown: items.iter().map(|&item| shown[usize::from(item)].min(1.0) as f32).collect(),
            estimates: items.iter().map_while(estimate).collect(),
            slate: usual_slate(members, board),
        }
    }
}

/// For each item of the lineup.
fn shown(members: &[&Served], board: &Board) -> Vec<f64> {
    let mut shown = vec![0.0; board.lineup.all.len()];
    for (&(item, _), chance) in members.iter().flat_map(|member| &member.chances) {
        shown[usize::from(item)] += chance / members.len() as f64;
    }
    shown
}

/// Each slot in turn takes the item that is most often in it or above it, and is not yet placed.
fn usual_slate(members: &[&Served], board: &Board) -> Vec<Usual> {
    let mut slots = BTreeMap::<usize, BTreeMap<u16, f64>>::new();
    for (&(item, slot), chance) in members.iter().flat_map(|member| &member.chances) {
        *slots.entry(slot).or_default().entry(item).or_default() += chance / members.len() as f64;
    }
    let (mut so_far, mut slate, ruling) = (BTreeMap::<u16, f64>::new(), Vec::new(), board.ruling());
    for (slot, shares) in slots {
        shares.iter().for_each(|(&item, share)| *so_far.entry(item).or_default() += share);
        let is_pinned = |item: u16| ruling.pins.contains(&(slot as u8, item));
        let best = so_far.iter().max_by(|one, other| one.1.total_cmp(other.1)).map(|(&item, _)| item);
        let Some(item) =
            shares.keys().copied().find(|&item| is_pinned(item)).or(best.filter(|item| so_far[item] > 0.0))
        else {
            break;
        };
        so_far.insert(item, f64::NEG_INFINITY);
        let by_policy = if ruling.is_switched { Chooser::Switch } else { Chooser::Policy };
        slate.push(Usual {
            id: board.lineup.item(item).id.clone(),
            share: shares.get(&item).map_or(0.0, |share| share.min(1.0)),
            chosen_by: if is_pinned(item) { Chooser::Pin } else { by_policy },
            reasons: usual_reasons(members, item),
        });
    }
    slate
}

/// The geometric mean of each factor, with each member weighted by their chance of being shown the item.
fn usual_reasons(members: &[&Served], item: u16) -> Vec<Reason> {
    let (mut logarithms, mut weights) = (BTreeMap::<Cause, f64>::new(), 0.0);
    for member in members {
        let weight: f64 = member.chances.range((item, 0)..=(item, usize::MAX)).map(|(_, chance)| chance).sum();
        weights += weight;
        for Reason { cause, factor } in member.reasons.get(&item).into_iter().flatten() {
            *logarithms.entry(*cause).or_default() += weight * factor.ln();
        }
    }
    telling(logarithms.into_iter().map(|(cause, sum)| Reason { cause, factor: (sum / weights).exp() }).collect())
}
