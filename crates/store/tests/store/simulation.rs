//! The engine and the store under random visits, events, edits, rules, jumps of the clock, failed writes and crashes,
//! held to the [`Reference`] after every step. `MASTHEAD_TEST_SEEDS=N` runs more.

use std::collections::BTreeSet;
use std::panic::catch_unwind;

use masthead_engine::catalog::{Edit, ItemsChange};
use masthead_engine::join::{Claim, Kind, Ticket};
use masthead_engine::keys::UserKey;
use masthead_engine::rank::{Ask, User, Visitor, seeded};
use masthead_engine::record::{Control, Credit};
use masthead_engine::report::Report;
use masthead_engine::rules::{self, Amendment};
use masthead_engine::{Item, Record, Span, Time};
use masthead_store::Receipt;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::json;

use crate::memory_disk::MemoryDisk;
use crate::node::{Node, START, journal};
use crate::reference::{Change, Effect, Event, MODULES, Reference, Rule, Visit};

const CONFIG: &str = "event_window = '2h'\njournal.retention = '4h'\nmodules.front = {}\n\
                      modules.side.wait_for_views = true\nbuckets.random.share = 0.2";
const POLICIES: [&str; 4] = ["auto", "emp", "thompson", "bayes-plan"];
const USERS: u64 = 12;

struct Simulation {
    node: Node,
    policy: &'static str,
    reference: Reference,
    /// One for each of the reference's visits.
    tickets: Vec<Ticket>,
    /// Visits that were answered and are not known to be on disk.
    queued: Vec<usize>,
    /// What was refused since the last write, by its time. It must not count, unless a crash shows that it was written.
    refused: Vec<(Time, Demand)>,
    rng: Xoshiro256PlusPlus,
}

enum Demand {
    Change(Change),
    Events(Vec<(usize, Event)>),
}

impl Simulation {
    fn new(seed: u64) -> Simulation {
        let policy = POLICIES[seed as usize % POLICIES.len()];
        let node = Node::open(&MemoryDisk::default(), &config(policy), START).unwrap();
        let (reference, rng) = (Reference::default(), seeded(seed, []));
        Simulation { node, policy, reference, tickets: Vec::new(), queued: Vec::new(), refused: Vec::new(), rng }
    }

    fn step(&mut self) {
        let longest = match self.rng.random_range(0..300) {
            0 => Span::days(40),
            1..10 => Span::hours(3),
            _ => Span::seconds(40),
        };
        self.node.now = self.node.now + Span(self.rng.random_range(1..longest.0));
        match self.rng.random_range(0..100) {
            0..35 => self.visit(),
            35..65 => self.send_events(),
            65..85 => self.make_change(),
            85..89 => self.break_disk(),
            89..96 => self.mend_disk(),
            _ => self.crash(),
        }
        for (module, report) in self.reports().into_iter().enumerate() {
            assert_eq!(report.totals, self.reference.totals(module), "{}", report.module);
            let mut beliefs = report.items.iter().flat_map(|item| [item.estimate, item.standard_deviation]);
            assert!(beliefs.all(|value| value.is_some_and(|value| value.is_finite() && value > 0.0)), "{report:?}");
        }
    }

    fn visit(&mut self) {
        let (now, slots) = (self.node.now, [(); 2].map(|()| self.rng.random_range(1..=4)));
        let user = self.rng.random_bool(0.7).then(|| self.rng.random_range(0..USERS));
        let visitor = Visitor {
            user: user.map(|user| User { key: UserKey(user), lot: u64::MAX / USERS * user }),
            ..Visitor::default()
        };
        let (ranker, asks) = (self.node.ranker(), [0, 1].map(|module| Ask::new(MODULES[module], slots[module])));
        let ranked = ranker.rank(&asks, visitor, now, &mut self.rng).unwrap();
        let mut ids = ranked.items.iter().map(|item| item.id.clone());
        let slates =
            [0, 1].map(|module| ids.by_ref().take(ranked.visit.slates[module].placements.len()).collect::<Vec<_>>());
        for (module, slate) in slates.iter().enumerate() {
            let (eligible, shown) =
                (self.reference.eligible(module, now), BTreeSet::from_iter(slate.iter().map(String::as_str)));
            assert!(shown.is_subset(&eligible), "{slate:?} of {eligible:?}");
            assert_eq!([slate.len(), shown.len()], [slots[module].min(eligible.len()); 2], "{slate:?} of {eligible:?}");
            for rule in self.reference.rules_in_force(module, now).filter(|rule| eligible.contains(rule.item.as_str()))
            {
                if let Effect::Pin(slot) = rule.effect {
                    assert!(slate.get(slot - 1).is_none_or(|id| *id == rule.item), "{slate:?} under {rule:?}");
                }
            }
        }
        self.queued.push(self.tickets.len());
        self.tickets.push(self.node.store.writer.intake().visit(ranked.visit, ranked.pools));
        let (is_stored, counts, events) = Default::default();
        self.reference.visits.push(Visit { time: now, user, slates, is_stored, counts, events });
    }

    fn send_events(&mut self) {
        let (visits, rng) = (&self.reference.visits, &mut self.rng);
        let draw = |_| {
            let back = *[0, 3, 40].choose(rng).unwrap();
            let visit = visits.len().checked_sub(1 + rng.random_range(0..=back))?;
            let (module, place) = (rng.random_range(0..2), rng.random_range(0..3));
            let event = [Event::View, Event::Click, Event::Click, Event::Outcome, |_, _| Event::ClickOther]
                .choose(rng)
                .unwrap();
            (place < visits[visit].slates[module].len()).then(|| (visit, event(module, place)))
        };
        let events: Vec<_> = (0..6).filter_map(draw).collect();
        let claims = events.iter().map(|&(visit, event)| (&self.tickets[visit], claim(&visits[visit], event)));
        let receipts = self.node.send(claims);
        let Ok(receipts) = receipts else { return self.refused.push((self.node.now, Demand::Events(events))) };
        self.note_write();
        for ((visit, event), receipt) in events.into_iter().zip(receipts) {
            let is_new = (!matches!(receipt, Receipt::Rejected(_))).then_some(receipt == Receipt::Accepted);
            assert_eq!(is_new, self.reference.store_event(visit, event, self.node.now), "{event:?} of visit {visit}");
        }
    }

    fn make_change(&mut self) {
        let (change, now) = (self.draw_change(), self.node.now);
        let control = control(change.clone(), now);
        if let Control::Rules(amendment, _) = &control
            && self.node.store.state.catalog().rules().check(amendment, now).is_err()
        {
            let (Change::End(rule) | Change::Undo(rule)) = change else { panic!("{change:?} was refused") };
            let (rule, is_off) = &self.reference.rules[rule];
            return assert!(*is_off || rule.ends <= now, "{rule:?} could not be changed");
        }
        if self.node.control(control).is_err() {
            return self.refused.push((now, Demand::Change(change)));
        }
        self.note_write();
        self.reference.apply(change, now);
    }

    /// A module has one pin at a time, which leaves nothing for the reference to settle between them.
    fn draw_change(&mut self) -> Change {
        let (now, rng) = (self.node.now, &mut self.rng);
        let (module, [soon, late]) =
            (rng.random_range(0..2), [60, 600].map(|most| now + Span::minutes(rng.random_range(1..most))));
        let item = format!("{}-{}", MODULES[module], rng.random_range(0..8));
        let has_pin = self.reference.rules_in_force(module, now).any(|rule| matches!(rule.effect, Effect::Pin(_)));
        let add = |effect| Change::Add(Rule { module, item: item.clone(), effect, ends: late });
        let rule = self.reference.rules.len().checked_sub(rng.random_range(1..4));
        match (rng.random_range(0..16), rule) {
            (0, _) => Change::Remove(module, item),
            (1, _) => Change::Forget(rng.random_range(0..USERS)),
            (2 | 3, _) => add(Effect::Pull),
            (4, _) => add(Effect::Boost),
            (5 | 6, _) if !has_pin => add(Effect::Pin(rng.random_range(1..=3))),
            (7, Some(rule)) => Change::End(rule),
            (8, Some(rule)) if self.reference.rules[rule].0.effect == Effect::Pull => Change::Undo(rule),
            _ => {
                let (starts, ends) =
                    (rng.random_bool(0.2).then_some(soon), rng.random_bool(0.5).then(|| late + Span::hours(1)));
                Change::Put(module, Item { starts, ends, ..Item::new(item) }.into())
            }
        }
    }

    /// A demand was met, so all that waited before it is on disk.
    fn note_write(&mut self) {
        self.queued.drain(..).for_each(|visit| self.reference.store_visit(visit));
        if self.node.store.writer.intake().failure().is_none() {
            self.refused.clear();
        }
    }

    fn break_disk(&mut self) {
        let platter = &mut *self.node.disk.platter();
        match self.rng.random_range(0..3) {
            0 => platter.full = true,
            1 => platter.syncs_fail = true,
            _ => platter.changes_left = Some(self.rng.random_range(0..12)),
        }
    }

    fn mend_disk(&mut self) {
        let platter = &mut *self.node.disk.platter();
        (platter.full, platter.syncs_fail, platter.changes_left) = (false, false, None);
    }

    /// The restart may have another policy, and a clock that is behind.
    fn crash(&mut self) {
        let (now, before, disk) = (self.node.now, self.reports(), self.node.disk.clone());
        let is_all_written = self.node.store.writer.intake().failure().is_none();
        self.node.disk = match [0.0, 0.5, 0.95].get(self.rng.random_range(0..4)) {
            Some(&survival) => disk.after_power_cut(survival, &mut self.rng),
            None => disk.after_kill(),
        };
        self.mend_disk();
        let policy = if self.rng.random_bool(0.2) { POLICIES.choose(&mut self.rng).unwrap() } else { self.policy };
        let behind = Span::hours(self.rng.random_range(0..2));
        self.node = Node { now, ..Node::open(&self.node.disk, &config(policy), now - behind).unwrap() };
        self.adopt_survivors();
        if std::mem::replace(&mut self.policy, policy) == policy && is_all_written {
            assert_eq!(self.reports(), before, "a restart changed what was learnt");
        }
    }

    /// What was never acknowledged may or may not outlive a crash. Only for that is the journal asked.
    fn adopt_survivors(&mut self) {
        let records = journal(&self.node.disk).unwrap();
        let is_demand =
            |record: &&Record| !matches!(record, Record::Control(_, Control::Outage(_) | Control::Configured(_)));
        let has_survived = |(time, demand): &(Time, Demand)| match *demand {
            // Readers of the journal are not shown this, nor the user's visits.
            Demand::Change(Change::Forget(user)) => {
                let credit = Credit { arrived: *time, user: UserKey(user), name: String::new(), value: 0.0, id: None };
                self.node.store.state.tombstones().hide(&Record::Credit(credit))
            }
            _ => records.iter().filter(is_demand).any(|record| record.time() == Some(*time)),
        };
        let survivor = std::mem::take(&mut self.refused).into_iter().find(has_survived);
        for visit in std::mem::take(&mut self.queued) {
            let id = self.tickets[visit].visit;
            let went_before = survivor.as_ref().is_some_and(|(time, _)| id.time < *time);
            if went_before || records.iter().any(|record| matches!(record, Record::Visit(own) if own.id == id)) {
                self.reference.store_visit(visit);
            }
        }
        match survivor {
            Some((time, Demand::Change(change))) => self.reference.apply(change, time),
            Some((time, Demand::Events(events))) => {
                for (visit, event) in events {
                    self.reference.store_event(visit, event, time);
                }
            }
            None => {}
        }
    }

    /// Of a copy, so that looking changes nothing.
    fn reports(&self) -> [Report; 2] {
        let mut state = self.node.store.state.clone();
        state.advance(self.node.now);
        MODULES.map(|module| state.report(module).unwrap())
    }
}

fn config(policy: &str) -> String {
    format!("policy = '{policy}'\n{CONFIG}")
}

fn claim(visit: &Visit, event: Event) -> Claim<'_> {
    let click = |module: usize, place: usize| Claim::click(MODULES[module], &visit.slates[module][place]);
    match event {
        Event::ClickOther => Claim::CLICK_OTHER,
        Event::Click(module, place) => click(module, place),
        Event::View(module, place) => Claim { kind: Kind::View, ..click(module, place) },
        Event::Outcome(module, place) => {
            Claim { kind: Kind::Outcome, name: Some("seconds"), value: Some(9.0), ..click(module, place) }
        }
    }
}

fn control(change: Change, now: Time) -> Control {
    let items = |module: usize, edit| Control::Items(ItemsChange { module: MODULES[module].into(), edit });
    let amend = |amendment| Control::Rules(amendment, "desk".into());
    match change {
        Change::Put(module, item) => items(module, Edit::Put(vec![*item])),
        Change::Remove(module, id) => items(module, Edit::Remove(id)),
        Change::Forget(user) => Control::Forgotten(UserKey(user)),
        Change::End(rule) => amend(Amendment::End(rule as u64 + 1)),
        Change::Undo(rule) => amend(Amendment::Undo(rule as u64 + 1)),
        Change::Add(Rule { module, item, effect, ends }) => {
            let effect = match effect {
                Effect::Pull => json!({"type": "pull", "item": item}),
                Effect::Pin(slot) => json!({"type": "pin", "item": item, "slot": slot}),
                Effect::Boost => json!({"type": "boost", "item": item, "factor": 5}),
            };
            let rule = serde_json::from_value(effect).unwrap();
            let rule = rules::Rule { module: Some(MODULES[module].into()), ends: Some(ends), ..rule };
            amend(Amendment::Add(rule.checked(now).unwrap().into()))
        }
    }
}

#[test]
fn a_site_agrees_with_the_reference_through_any_sequence_of_traffic_and_faults() {
    for seed in 0..std::env::var("MASTHEAD_TEST_SEEDS").map_or(40, |seeds| seeds.parse().unwrap()) {
        let run = catch_unwind(|| {
            let mut simulation = Simulation::new(seed);
            (0..400).for_each(|_| simulation.step());
            assert!(simulation.reference.totals(0).clicks > 0);
        });
        assert!(run.is_ok(), "seed {seed}");
    }
}
