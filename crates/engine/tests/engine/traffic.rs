//! Drives a state and its rankers as a server would, and keeps the journal.

use std::collections::HashMap;
use std::sync::Arc;

use masthead_engine::catalog::{Edit, ItemsChange};
use masthead_engine::config::Recipe;
use masthead_engine::features::Value;
use masthead_engine::installed::Fitted;
use masthead_engine::join::{Claim, Joined, Marks, Ticket};
use masthead_engine::keys::ModelKey;
use masthead_engine::learn::Warming;
use masthead_engine::rank::{Ask, Basis, Visitor, seeded};
use masthead_engine::record::{Control, Visit};
use masthead_engine::report::Report;
use masthead_engine::rules::{Amendment, Rule};
use masthead_engine::segmentation::Segmentation;
use masthead_engine::trained::Trained;
use masthead_engine::{Config, Item, Lesson, Ranker, Record, Refusal, Span, State, Time};
use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

pub const START: Time = Time(1_800_000_000_000);

#[derive(Clone)]
pub struct Traffic {
    pub state: State,
    pub journal: Vec<Record>,
    pub now: Time,
    pub slots: usize,
    pub delay: Span,
    pub seed: u64,
    pub rng: Xoshiro256PlusPlus,
    /// Clicks on their way, oldest first.
    pub clicks: Vec<(Time, Ticket, String)>,
}

pub fn ask(slots: usize) -> Ask<'static> {
    Ask::new("front", slots)
}

pub fn person(woman: bool, age: u8) -> Visitor {
    let gender = Value::Category(if woman { "female" } else { "male" });
    Visitor { user: None, features: [("gender", gender), ("age", Value::Number(age.into()))].into_iter().collect() }
}

impl Traffic {
    /// A module of items named `0`, `1` and so on.
    pub fn new(config: &str, items: usize, seed: u64) -> Traffic {
        let (state, rng) = (State::default(), seeded(seed, [7]));
        let mut traffic =
            Traffic { state, journal: Vec::new(), now: START, slots: 1, delay: Span(0), seed, rng, clicks: Vec::new() };
        traffic.control(Control::Configured(Arc::new(Config::from_toml(config).unwrap())));
        traffic.edit(Edit::Put((0..items).map(|id| Item::new(id.to_string())).collect()));
        for (name, recipe) in traffic.state.config().clone().models_in_use() {
            match recipe {
                Recipe::Rules(rules) => traffic.install(name, Fitted::Segments(Segmentation::by_rules(rules.clone()))),
                Recipe::LinUcb => traffic.install(name, Fitted::Trained(Trained::untrained_linucb().into())),
                _ => {}
            }
        }
        traffic
    }

    /// Warms the model on the journal, and swaps it in.
    pub fn install(&mut self, name: &str, fitted: Fitted) {
        let (mut marks, mut lessons) = (HashMap::<_, Marks>::new(), Vec::new());
        for record in self.journal.iter().rev() {
            match record {
                Record::Event(event) => marks.entry(event.visit).or_default().recall(event),
                Record::Visit(visit) => lessons.extend(Lesson::of(visit, marks.entry(visit.id).or_default())),
                _ => {}
            }
        }
        lessons.reverse();
        self.state.advance(self.now);
        let (warming, recipe) =
            (Warming::new(&self.state, ModelKey::of(name)), self.state.config().models[name].clone());
        self.control(Control::Installed(Arc::new(warming.warm(recipe, fitted.into(), &lessons))));
    }

    pub fn control(&mut self, control: Control) {
        self.record(Record::Control(self.now, control));
    }

    pub fn edit(&mut self, edit: Edit) {
        self.control(Control::Items(ItemsChange { module: "front".into(), edit }));
    }

    pub fn amend(&mut self, amendment: Amendment) -> Result<(), Refusal> {
        self.state.catalog().rules().check(&amendment, self.now)?;
        self.control(Control::Rules(amendment, "desk".into()));
        Ok(())
    }

    pub fn try_rule(&mut self, rule: serde_json::Value) -> Result<(), Refusal> {
        self.amend(Amendment::Add(serde_json::from_value::<Rule>(rule).unwrap().checked(self.now)?.into()))
    }

    pub fn rule(&mut self, rule: serde_json::Value) {
        self.try_rule(rule).unwrap();
    }

    pub fn ranker(&mut self) -> Ranker {
        let snapshot = self.state.publish(self.now);
        Ranker::new(Basis::new(&self.state, snapshot), self.now, self.seed)
    }

    pub fn visit(&mut self, ranker: &Ranker, ask: Ask<'_>, visitor: Visitor) -> (Visit, Vec<String>) {
        self.page(ranker, &[ask], visitor)
    }

    /// The ids are those of one slate after another.
    pub fn page(&mut self, ranker: &Ranker, asks: &[Ask<'_>], visitor: Visitor) -> (Visit, Vec<String>) {
        let ranked = ranker.rank(asks, visitor, self.now, &mut self.rng).unwrap();
        let (mut visit, ids) = (ranked.visit, ranked.items.iter().map(|item| item.id.clone()).collect());
        visit.id.number = self.journal.len() as u64;
        self.record(Record::Visit(visit.clone()));
        (visit, ids)
    }

    /// Serves `visits` every 5 seconds. `chance` is of a click on an item in a slot, counted from 1.
    pub fn run(&mut self, span: Span, visits: usize, chance: impl Fn(usize, usize) -> f64) {
        self.run_by_gender(span, visits, |item, slot, _| chance(item, slot));
    }

    /// The visitors are 30 years old, and are women and men by turns. `chance` is also told whether it is a woman.
    pub fn run_by_gender(&mut self, span: Span, visits: usize, chance: impl Fn(usize, usize, bool) -> f64) {
        let end = self.now + span;
        while self.now < end {
            let ranker = self.ranker();
            for woman in [true, false].into_iter().cycle().take(visits) {
                let (visit, ids) = self.visit(&ranker, ask(self.slots), person(woman, 30));
                for (slot, id) in (1..).zip(ids) {
                    if self.rng.random_bool(chance(id.parse().unwrap(), slot, woman)) {
                        self.clicks.push((self.now + self.delay, Ticket::of(&visit), id));
                    }
                }
            }
            let due = self.clicks.partition_point(|(time, ..)| *time <= self.now);
            for (_, ticket, id) in self.clicks.drain(..due).collect::<Vec<_>>() {
                self.click(&ticket, &id);
            }
            self.now = self.now + Span::seconds(5);
        }
    }

    pub fn click(&mut self, ticket: &Ticket, id: &str) {
        self.event(ticket, &Claim::click("front", id));
    }

    pub fn event(&mut self, ticket: &Ticket, claim: &Claim<'_>) {
        let checked = ticket.check(claim).unwrap();
        let Joined::New(event) = ticket.join(&checked, &mut Marks::default(), self.now) else { panic!("no marks yet") };
        self.record(Record::Event(event));
    }

    /// Sends every click that is on its way, now.
    pub fn flush_clicks(&mut self) {
        std::mem::take(&mut self.clicks).iter().for_each(|(_, ticket, id)| self.click(ticket, id));
    }

    pub fn report(&mut self) -> Report {
        self.state.advance(self.now);
        self.state.report("front").unwrap()
    }

    pub fn estimate(&mut self, item: usize) -> f64 {
        self.report().items.iter().find(|report| report.id == item.to_string()).unwrap().estimate.unwrap()
    }

    fn record(&mut self, record: Record) {
        self.state.apply(&record);
        self.journal.push(record);
    }
}

#[track_caller]
pub fn assert_near(value: f64, expected: f64, relative: f64) {
    assert!((value / expected - 1.0).abs() <= relative, "{value} is not within {relative} of {expected}");
}
