//! Every rule of the site, with who did what to it and when.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Effect, Rule, as_json};
use crate::{Refusal, Span, Time, limits};

/// A rule that is over stays this long for the audit trail, unless there are more such than this.
const KEPT: (Span, usize) = (Span::days(90), 10_000);
/// A rule that is ended and undone over and over keeps its first change and its latest so many.
const CHANGES_KEPT: usize = 100;

pub type RuleId = u64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rulebook {
    entries: BTreeMap<RuleId, Arc<Entry>>,
    last_id: RuleId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    #[serde(with = "as_json")]
    pub rule: Arc<Rule>,
    /// Oldest first: when, by whom and what.
    pub trail: Vec<(Time, String, Act)>,
    /// The later pins that take its place, and from when.
    replacements: Vec<(RuleId, Time)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    Added,
    Ended,
    /// Takes back the adding, so that what the rule replaced holds again.
    Undone,
    /// Takes back an ending or an undoing.
    Restored,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Amendment {
    Add(#[serde(with = "as_json")] Arc<Rule>),
    End(RuleId),
    Undo(RuleId),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Scheduled,
    Active,
    Ended,
    Replaced,
    Undone,
}

impl Entry {
    pub fn standing(&self, now: Time) -> Standing {
        match self.last_act().1 {
            Act::Undone => Standing::Undone,
            _ if now < self.rule.start().min(self.end()) => Standing::Scheduled,
            _ if now < self.end() => Standing::Active,
            _ if self.replaced_by().is_some() => Standing::Replaced,
            _ => Standing::Ended,
        }
    }

    /// The pin that cuts this one short, or will.
    pub fn replaced_by(&self) -> Option<RuleId> {
        self.replacements.iter().find(|(_, from)| *from == self.end()).map(|(id, _)| *id)
    }

    fn end(&self) -> Time {
        let (time, act) = self.last_act();
        let ended = matches!(act, Act::Ended | Act::Undone).then_some(time);
        self.replacements.iter().map(|(_, from)| *from).chain(ended).fold(self.rule.end(), Time::min)
    }

    fn last_act(&self) -> (Time, Act) {
        self.trail.last().map(|&(time, _, act)| (time, act)).expect("a rule was added")
    }
}

impl Rulebook {
    /// Oldest first.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (RuleId, &Entry)> + Clone {
        self.entries.iter().map(|(&id, entry)| (id, &**entry))
    }

    pub fn get(&self, id: RuleId) -> Option<&Entry> {
        self.entries.get(&id).map(|entry| &**entry)
    }

    /// Those that hold at `now`, oldest first.
    pub fn active(&self, now: Time) -> Vec<(RuleId, Arc<Rule>)> {
        let active = self.entries().filter(|(_, entry)| entry.standing(now) == Standing::Active);
        active.map(|(id, entry)| (id, entry.rule.clone())).collect()
    }

    /// The next time after `now` at which a rule starts or ends.
    pub(crate) fn next_change(&self, now: Time) -> Time {
        let times = self.entries.values().flat_map(|entry| [entry.rule.start(), entry.end()]);
        times.filter(|&time| time > now).min().unwrap_or(Time::MAX)
    }

    /// Refuses an amendment that would change nothing, or would leave rules that cannot all be kept.
    pub fn check(&self, amendment: &Amendment, now: Time) -> Result<(), Refusal> {
        let (id, refuse) = (self.subject(amendment), |reason: &str| Err(Refusal::new("id", reason)));
        match (amendment, self.get(id)) {
            (Amendment::Add(_), _) => {}
            (_, None) => return refuse("there is no such rule"),
            (Amendment::End(_), Some(entry)) if entry.end() <= now => return refuse("the rule is already over"),
            (Amendment::End(_), _) => return Ok(()),
            (Amendment::Undo(_), _) => {}
        }
        self.amended(amendment, now).check_room(id, now)
    }

    /// A copy, to see what an amendment would do.
    pub fn amended(&self, amendment: &Amendment, now: Time) -> Rulebook {
        let mut book = self.clone();
        book.apply(amendment, "", now);
        book
    }

    pub(crate) fn apply(&mut self, amendment: &Amendment, by: &str, now: Time) {
        self.sweep(now);
        let id = self.subject(amendment);
        if let Amendment::Add(rule) = amendment {
            self.entries.insert(id, Entry { rule: rule.clone(), trail: Vec::new(), replacements: Vec::new() }.into());
            self.last_id = id;
        }
        let Some(entry) = self.entries.get_mut(&id).map(Arc::make_mut) else { return };
        let act = match amendment {
            Amendment::Add(_) => Act::Added,
            Amendment::End(_) => Act::Ended,
            Amendment::Undo(_) if matches!(entry.last_act().1, Act::Added | Act::Restored) => Act::Undone,
            Amendment::Undo(_) => Act::Restored,
        };
        // A pin that is ended before it starts never replaced anything.
        let frees_others = act == Act::Undone || act == Act::Ended && now < entry.rule.start();
        entry.trail.push((now, by.into(), act));
        if entry.trail.len() > CHANGES_KEPT {
            entry.trail.remove(1);
        }
        if frees_others {
            self.free_pins(id, now);
        } else if act != Act::Ended {
            self.replace_pins(id, now, |_| true);
        }
    }

    /// Brings back what this pin replaced, as far as no other pin has the place by now.
    fn free_pins(&mut self, id: RuleId, now: Time) {
        let was_replaced = |entry: &Entry| entry.replacements.iter().any(|(by, _)| *by == id);
        let (freed, others): (Vec<_>, Vec<_>) =
            self.entries.keys().partition(|other| was_replaced(&self.entries[other]));
        for other in &freed {
            self.entries
                .entry(*other)
                .and_modify(|entry| Arc::make_mut(entry).replacements.retain(|(by, _)| *by != id));
        }
        for other in others.into_iter().filter(|_| !freed.is_empty()) {
            self.replace_pins(other, now, |old| freed.contains(&old));
        }
    }

    /// The rule that it is about, or the id that its new one will get.
    pub fn subject(&self, amendment: &Amendment) -> RuleId {
        match amendment {
            Amendment::Add(_) => self.last_id + 1,
            Amendment::End(id) | Amendment::Undo(id) => *id,
        }
    }

    /// Ends the other pins of the same module that have this one's slot or item, from when the two would first clash.
    fn replace_pins(&mut self, id: RuleId, now: Time, may_end: impl Fn(RuleId) -> bool) {
        let (new, until) = (self.entries[&id].rule.clone(), self.entries[&id].end());
        let (Effect::Pin { item, slot }, true) = (&new.effect, until > now) else { return };
        for (_, old) in self
            .entries
            .iter_mut()
            .filter(|(other, old)| **other != id && may_end(**other) && old.rule.module == new.module)
        {
            let clashes = matches!(&old.rule.effect, Effect::Pin { item: own, slot: at } if own == item || at == slot);
            let from = now.max(new.start()).max(old.rule.start());
            // One that is already replaced is marked too, in case what replaced it is undone.
            let is_marked = old.replacements.iter().any(|(by, _)| *by == id);
            if clashes
                && !is_marked
                && from < until.min(old.rule.end())
                && (from < old.end() || old.replaced_by().is_some())
            {
                Arc::make_mut(old).replacements.push((id, from));
            }
        }
    }

    fn check_room(&self, id: RuleId, now: Time) -> Result<(), Refusal> {
        let Some(new) = self.get(id).filter(|entry| entry.end() > now) else { return Ok(()) };
        let current = self.entries().map(|(_, entry)| entry).filter(|entry| entry.end() > now);
        // A pull costs a visit nothing, and must never be refused for want of room.
        let is_counted = |entry: &&Entry| !matches!(entry.rule.effect, Effect::Pull { .. });
        if is_counted(&new) && current.clone().filter(is_counted).count() > limits::RULES {
            return Err(Refusal::new("type", format!("the limit is {} rules that are not over", limits::RULES)));
        }
        let share = |entry: &Entry| if let Effect::Minimum { share, .. } = entry.rule.effect { share } else { 0.0 };
        let minimums: Vec<_> = current.filter(|entry| share(entry) > 0.0 && share(new) > 0.0).collect();
        // The total is greatest as one of them starts, and in a module that one of them names.
        let mut modules: Vec<_> =
            minimums.iter().map(|entry| entry.rule.module.as_deref().unwrap_or_default()).collect();
        modules.sort_unstable();
        modules.dedup();
        for module in modules.into_iter().filter(|module| new.rule.is_for(module)) {
            let own: Vec<_> = minimums.iter().filter(|entry| entry.rule.is_for(module)).collect();
            for time in own.iter().map(|entry| entry.rule.start().max(now)) {
                let active = own.iter().filter(|entry| entry.standing(time) == Standing::Active);
                if active.clone().count() > limits::MINIMUMS {
                    return Err(Refusal::new("type", format!("the limit is {} minimums a module", limits::MINIMUMS)));
                }
                let total: f64 = active.map(|entry| share(entry)).sum();
                if total > 1.0 + 1e-9 {
                    let reason = format!("a module's minimums may add up to 1, and at {time} they would be {total:.4}");
                    return Err(Refusal::new("share", reason));
                }
            }
        }
        Ok(())
    }

    fn sweep(&mut self, now: Time) {
        let mut over: Vec<_> =
            self.entries().map(|(id, entry)| (entry.end(), id)).filter(|(end, _)| *end <= now).collect();
        over.sort_unstable();
        let stale = over.partition_point(|(end, _)| *end + KEPT.0 <= now).max(over.len().saturating_sub(KEPT.1));
        over[..stale].iter().for_each(|(_, id)| drop(self.entries.remove(id)));
    }
}
