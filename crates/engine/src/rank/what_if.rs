//! Serves a module's latest visitors again under other rules, to say what a rule costs and why an item is not showing.

use std::sync::Arc;

use masthead_models::Z_95;
use serde::Serialize;

use super::board::Board;
use super::brief::Brief;
use super::ruling::Ruling;
use super::{Ask, Ranker, page};
use crate::Time;
use crate::installed::Profile;
use crate::keys::{ItemKey, ModuleKey};
use crate::learn::{Panel, Panelist};
use crate::rules::{Amendment, Rule, RuleId};

/// Standard deviations of what the beliefs leave out. Over the next hour, all clicks change by a share with the traffic,
/// and each item's by another as it drifts and its rivals come and go. The last is of the exponent by which slots fall off.
const HOURLY_ERROR: f64 = 0.2;
const ITEM_ERROR: f64 = 0.3;
const SLOT_ERROR: f64 = 0.1;
/// An item that is in fewer slates than this is not called showing.
const LEAST_SHARE: f64 = 0.01;
const RULES_TRIED_IN_FULL: usize = 4;
const ITEMS_TRIED_IN_FULL: usize = 250;
const FEWEST_TRIED: usize = 16;

/// The clicks an hour that a rule loses at the present traffic, with a 95% interval. A gain is negative.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Price {
    pub clicks_an_hour: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Showing {
    pub status: Status,
    /// Of the main bucket's slates.
    pub share: f64,
    /// The rules that keep it from some visitors, or give its slot to another.
    pub rules: Vec<RuleId>,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Showing,
    NotStarted,
    Ended,
    NotOffered,
    RuledOut,
    Outranked,
}

type Rules = [(RuleId, Arc<Rule>)];

impl Ranker {
    /// That of adding a checked rule, were it to start now. None without traffic and a policy that learns click rates.
    pub fn price_of_adding(&self, rule: &Rule, now: Time) -> Option<Price> {
        let (book, started) = (self.basis.catalog.rules(), Rule { starts: Some(now), ends: None, ..rule.clone() });
        self.price(rule, &book.active(now), &book.amended(&Amendment::Add(started.into()), now).active(now), now)
    }

    /// That of keeping an active rule.
    pub fn price_of_keeping(&self, id: RuleId, now: Time) -> Option<Price> {
        let with = self.basis.catalog.rules().active(now);
        self.price(&with.iter().find(|(other, _)| *other == id)?.1, &without(&with, id), &with, now)
    }

    fn price(&self, rule: &Rule, without: &Rules, with: &Rules, now: Time) -> Option<Price> {
        let mut boards: Vec<_> = self.boards.values().filter(|board| rule.is_for(&board.lineup.module.id)).collect();
        boards.sort_unstable_by_key(|board| board.key);
        let losses = boards.into_iter().filter_map(|board| self.loss(board, rule, [without, with], now));
        let (mean, variance) = losses.reduce(|sum, own| (sum.0 + own.0, sum.1 + own.1))?;
        let reach = Z_95 * (variance + (HOURLY_ERROR * mean).powi(2)).sqrt();
        Some(Price { clicks_an_hour: mean, low: mean - reach, high: mean + reach })
    }

    /// In one module, with its variance.
    fn loss(&self, board: &Board, rule: &Rule, rules: [&Rules; 2], now: Time) -> Option<(f64, f64)> {
        let (planner, panel) = board.planner_of_click_rates().zip(board.panel().filter(|panel| !panel.is_empty()))?;
        let (rulings, items) = (rules.map(|rules| ruling(rules, board, now)), board.lineup.all.len());
        let (mut losses, mut by_item) = (Vec::new(), vec![[0.0; 2]; items]);
        let (mut by_slot, mut by_pins) = (0.0, 0.0);
        // A rule that goes by the visitor may touch only a few, whom a part of the panel could miss.
        let one_in = if rule.goes_by_the_visitor() { 1 } else { thinning(board, &rulings[1]) };
        for panelist in panel.visitors().step_by(one_in) {
            let briefs = rulings.each_ref().map(|ruling| self.recall(board, ruling, panelist, now));
            let profile = self.profile(&panelist.features);
            // An exemption changes what is believed of a visitor, and not what they do.
            let (rates, mut loss) = (planner.rates(&profile, &briefs[1].viewer), 0.0);
            for (brief, sign) in briefs.iter().zip([1.0, -1.0]) {
                // A pin also stops its slot from following whatever changes.
                let fixed = brief
                    .fixed
                    .iter()
                    .map(|&(slot, item, _)| board.slot_weight(slot.into()) * rates[usize::from(item)].mean());
                by_pins += sign * fixed.sum::<f64>() * ITEM_ERROR;
                for (bucket, share) in board.shares().enumerate() {
                    page::compose(&[brief], bucket, &profile)[0].for_each_chance(|item, slot, chance| {
                        let (exposure, rate) =
                            (sign * share * chance * board.slot_weight(slot), rates[usize::from(item)]);
                        loss += exposure * rate.mean();
                        by_item[usize::from(item)][0] += exposure * rate.standard_deviation();
                        by_item[usize::from(item)][1] += exposure * rate.mean() * ITEM_ERROR;
                        by_slot += exposure * rate.mean() * (slot as f64).ln_1p() * SLOT_ERROR;
                    });
                }
            }
            losses.push(loss);
        }
        let count = losses.len() as f64;
        let (mean, scale) = (losses.iter().sum::<f64>() / count, panel.slates_seen_an_hour(now) / count);
        let errors =
            losses.iter().map(|loss| loss - mean).chain(by_item.into_iter().flatten()).chain([by_slot, by_pins]);
        Some((scale * count * mean, scale * scale * errors.map(|error| error * error).sum::<f64>()))
    }

    /// None if the module has no such item.
    pub fn showing(&self, module: ModuleKey, key: ItemKey, now: Time) -> Option<Showing> {
        let board = self.boards.get(&module)?;
        let item = &board.lineup.module.listings.get(&key)?.item;
        let Some(index) = board.lineup.index(key) else {
            let (status, reason) = match item.ends.filter(|_| item.has_ended(now)) {
                Some(ends) => (Status::Ended, format!("it ended at {ends}")),
                None => (Status::NotStarted, format!("it starts at {}", item.starts.unwrap_or(now))),
            };
            return Some(Showing { status, share: 0.0, rules: Vec::new(), reason });
        };
        let panelists = board.panelists().into_iter().map(|own| (own, self.profile(&own.features)));
        let trial = Trial { ranker: self, board, index, now, panelists: panelists.collect() };
        if trial.eligible(&[]) == 0.0 {
            let reason = "the latest pages have not had it among their candidates".into();
            return Some(Showing { status: Status::NotOffered, share: 0.0, rules: Vec::new(), reason });
        }
        let mut active = self.basis.catalog.rules().active(now);
        active.retain(|(_, rule)| rule.is_for(&board.lineup.module.id));
        active.retain(|(_, rule)| rule.item().is_none_or(|id| board.lineup.index(ItemKey::of(id)).is_some()));
        let usual = thinning(board, board.ruling());
        let (is_eligible, share) = (trial.eligible(&active), trial.shown(&active, usual));
        // A try for each rule is most of the work, so many rules are each tried on fewer.
        let one_in = (usual * active.len().div_ceil(RULES_TRIED_IN_FULL)).clamp(1, sparsest(board));
        let with_all = if one_in == usual { share } else { trial.shown(&active, one_in) };
        let is_in_the_way = |(id, rule): &&(RuleId, Arc<Rule>)| {
            is_eligible < 1.0 && trial.eligible(&[(*id, rule.clone())]) < 1.0
                || trial.shown(&without(&active, *id), one_in) > with_all + LEAST_SHARE
        };
        let rules: Vec<_> = active.iter().filter(is_in_the_way).map(|(id, _)| *id).collect();
        let named = rules.iter().map(RuleId::to_string).collect::<Vec<_>>().join(", ");
        let (status, reason) = if share >= LEAST_SHARE {
            (Status::Showing, format!("it is in {:.0}% of slates", 100.0 * share))
        } else if is_eligible == 0.0 {
            (Status::RuledOut, format!("it is kept from every recent visitor by rule {named}"))
        } else if !rules.is_empty() && trial.shown(&[], usual) >= LEAST_SHARE {
            (Status::RuledOut, format!("it would be showing but for rule {named}"))
        } else {
            (Status::Outranked, self.standing_in_words(index, board))
        };
        Some(Showing { status, share, rules, reason })
    }

    fn standing_in_words(&self, index: u16, board: &Board) -> String {
        let Some(planner) = board.planner(0).filter(|_| !board.ruling().is_switched) else {
            return format!("it is number {} in the editors' order", index + 1);
        };
        let rates = planner.rates(&Profile::default(), &Default::default());
        let own = rates[usize::from(index)].mean();
        let better = rates.iter().filter(|other| other.mean() > own).count();
        format!("{better} of the {} live items are expected to get more clicks", rates.len())
    }

    /// A panelist's visit, with the history that they had then.
    pub(super) fn recall<'a>(&self, board: &'a Board, ruling: &'a Ruling, panelist: &Panelist, now: Time) -> Brief<'a> {
        let mut viewer = board.viewer(panelist.user, &panelist.features, &self.basis.users, now);
        viewer.held.clear();
        for spot in &panelist.slate {
            let index = board.lineup.index(spot.item).map(usize::from);
            index
                .and_then(|index| viewer.familiarity.get_mut(index))
                .into_iter()
                .for_each(|own| *own = spot.familiarity);
        }
        let candidates = board.panel().filter(|_| panelist.had_candidates).map(Panel::candidates);
        let ask = Ask { candidates, ..Ask::new(&board.lineup.module.id, panelist.slots.into()) };
        Brief::new(board, ruling, ask, viewer, &panelist.features, now)
    }
}

/// One item's lot among a module's latest visitors, under any rules.
struct Trial<'a> {
    ranker: &'a Ranker,
    board: &'a Board,
    index: u16,
    now: Time,
    panelists: Vec<(&'a Panelist, Profile)>,
}

impl Trial<'_> {
    /// The share of visitors for whom it is eligible.
    fn eligible(&self, rules: &Rules) -> f64 {
        self.mean(rules, 1, |brief, _| f64::from(brief.pool().contains(&self.index)))
    }

    /// The share of the main bucket's slates that have it.
    fn shown(&self, rules: &Rules, one_in: usize) -> f64 {
        let chance = |brief: &Brief<'_>, profile: &Profile| {
            let hands = page::compose(&[brief], 0, profile);
            (0..brief.ask.slots).map(|slot| hands[0].chance(self.index, slot)).sum()
        };
        self.mean(rules, one_in, chance).min(1.0)
    }

    fn mean(&self, rules: &Rules, one_in: usize, measure: impl Fn(&Brief<'_>, &Profile) -> f64) -> f64 {
        let (ruling, panelists) = (ruling(rules, self.board, self.now), self.panelists.iter().step_by(one_in));
        let of =
            |(own, profile): &(&Panelist, _)| measure(&self.ranker.recall(self.board, &ruling, own, self.now), profile);
        panelists.clone().map(of).sum::<f64>() / panelists.len() as f64
    }
}

/// One panelist in this many is served again, so that a large pool takes little longer than a small one.
fn thinning(board: &Board, ruling: &Ruling) -> usize {
    (board.lineup.all.len() * (1 + ruling.minimums.len())).div_ceil(ITEMS_TRIED_IN_FULL).clamp(1, sparsest(board))
}

fn sparsest(board: &Board) -> usize {
    (board.panelists().len() / FEWEST_TRIED).max(1)
}

fn ruling(rules: &Rules, board: &Board, now: Time) -> Ruling {
    Ruling::new(rules.iter().map(|(_, rule)| rule), &board.lineup, now)
}

fn without(rules: &Rules, id: RuleId) -> Vec<(RuleId, Arc<Rule>)> {
    rules.iter().filter(|(other, _)| *other != id).cloned().collect()
}
