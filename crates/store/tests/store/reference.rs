//! What a site should hold, kept in the plainest way: nothing here is bounded, batched or stored.

use std::collections::{BTreeMap, BTreeSet};

use masthead_engine::report::Totals;
use masthead_engine::{Item, Span, Time};

/// The second waits for views.
pub const MODULES: [&str; 2] = ["front", "side"];
pub const EVENT_WINDOW: Span = Span::hours(2);

#[derive(Debug, Default)]
pub struct Reference {
    pub items: [BTreeMap<String, Item>; 2],
    /// In the order of their ids, each with whether it has been ended or undone.
    pub rules: Vec<(Rule, bool)>,
    pub visits: Vec<Visit>,
    forgotten: BTreeMap<u64, Time>,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub module: usize,
    pub item: String,
    pub effect: Effect,
    pub ends: Time,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Pull,
    Pin(usize),
    Boost,
}

#[derive(Debug)]
pub struct Visit {
    pub time: Time,
    pub user: Option<u64>,
    pub slates: [Vec<String>; 2],
    pub is_stored: bool,
    /// Each with whether it counts, which it does not once its user is forgotten.
    pub events: BTreeMap<Event, bool>,
    pub counts: bool,
}

/// The numbers are a module and a place in its slate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    View(usize, usize),
    Click(usize, usize),
    Outcome(usize, usize),
    ClickOther,
}

#[derive(Clone, Debug)]
pub enum Change {
    Put(usize, Box<Item>),
    Remove(usize, String),
    Add(Rule),
    End(usize),
    Undo(usize),
    Forget(u64),
}

impl Reference {
    pub fn apply(&mut self, change: Change, now: Time) {
        match change {
            Change::Put(module, item) => drop(self.items[module].insert(item.id.clone(), *item)),
            Change::Remove(module, id) => drop(self.items[module].remove(&id)),
            Change::Add(rule) => self.rules.push((rule, false)),
            Change::End(rule) => self.rules[rule].1 = true,
            Change::Undo(rule) => self.rules[rule].1 ^= true,
            Change::Forget(user) => drop(self.forgotten.insert(user, now)),
        }
    }

    pub fn rules_in_force(&self, module: usize, now: Time) -> impl Iterator<Item = &Rule> {
        let standing = self.rules.iter().filter(|(_, is_off)| !is_off).map(|(rule, _)| rule);
        standing.filter(move |rule| rule.module == module && now < rule.ends)
    }

    pub fn eligible(&self, module: usize, now: Time) -> BTreeSet<&str> {
        let is_live = |item: &&Item| item.starts.is_none_or(|at| at <= now) && item.ends.is_none_or(|at| now < at);
        let is_pulled =
            |id: &str| self.rules_in_force(module, now).any(|rule| rule.effect == Effect::Pull && rule.item == id);
        self.items[module].values().filter(is_live).map(|item| item.id.as_str()).filter(|id| !is_pulled(id)).collect()
    }

    pub fn store_visit(&mut self, visit: usize) {
        if !self.visits[visit].is_stored {
            (self.visits[visit].is_stored, self.visits[visit].counts) = (true, !self.is_forgotten(visit));
        }
    }

    /// Tells whether it is new, or gives none if it comes too late. The first event of a lost visit brings that back.
    pub fn store_event(&mut self, visit: usize, event: Event, now: Time) -> Option<bool> {
        if self.visits[visit].time < now - EVENT_WINDOW {
            return None;
        }
        self.store_visit(visit);
        let (counts, events) = (!self.is_forgotten(visit), &mut self.visits[visit].events);
        let is_new = !events.contains_key(&event);
        events.entry(event).or_insert(counts);
        Some(is_new)
    }

    pub fn totals(&self, module: usize) -> Totals {
        let mut totals = Totals::default();
        for visit in self.visits.iter().filter(|visit| visit.counts) {
            let has = |event| visit.events.get(&event) == Some(&true);
            totals.visits += 1;
            totals.clicks_other += u64::from(has(Event::ClickOther));
            for place in 0..visit.slates[module].len() {
                let [viewed, clicked, followed] =
                    [Event::View, Event::Click, Event::Outcome].map(|kind| has(kind(module, place)));
                totals.showings += u64::from(module == 0 || viewed || clicked);
                totals.clicks += u64::from(clicked);
                totals.outcomes += u64::from(followed);
            }
        }
        totals
    }

    fn is_forgotten(&self, visit: usize) -> bool {
        let Visit { user, time, .. } = self.visits[visit];
        user.and_then(|user| self.forgotten.get(&user)).is_some_and(|&forgotten| time <= forgotten)
    }
}
