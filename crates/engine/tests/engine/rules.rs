//! Random rules over random pages, against a plain reading of each rule.

use std::collections::{BTreeSet, HashMap};

use masthead_engine::catalog::{Edit, ItemsChange};
use masthead_engine::condition::Conditions;
use masthead_engine::join::Ticket;
use masthead_engine::keys::{ItemKey, UserKey};
use masthead_engine::rank::{Ask, User, Visitor, seeded};
use masthead_engine::record::{Chooser, Control, Visit};
use masthead_engine::rules::{Amendment, Standing};
use masthead_engine::{Item, Ranker, Span, Time};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use serde_json::{Value, json};

use crate::traffic::{START, Traffic, ask, assert_near};

const ITEMS: usize = 14;
const CONFIG: &str = "buckets = { random.share = 0.25, editorial.share = 0.1, bold.share = 0.2 }\n\
                      policies.bold = { exploration = 'epsilon-greedy', epsilon = 0.3 }\nmodules.side.policy = 'thompson'";
/// The two modules have some items in common.
const POOLS: [(&str, std::ops::Range<usize>); 2] = [("front", 0..10), ("side", 6..ITEMS)];

fn item(id: usize) -> Item {
    Item {
        features: serde_json::from_value(json!({"section": id % 3, "opinion": id.is_multiple_of(4)})).unwrap(),
        language: [None, Some("en-GB"), Some("FR")][id / 2 % 3].map(String::from),
        starts: Some(START - Span::minutes(id as i64)),
        ..Item::new(id.to_string())
    }
}

fn visitor(number: u64, lot: u64) -> Visitor {
    let features = json!({"age": 15 + 10 * number, "language": ([Value::Null, json!("en"), json!(["fr-CA"])][number as usize % 3])});
    Visitor { user: Some(User { key: UserKey(number), lot }), features: serde_json::from_value(features).unwrap() }
}

fn random_rule(rng: &mut Rng, now: Time) -> Value {
    let (module, pool) = POOLS.choose(rng).unwrap().clone();
    let id = rng.random_range(pool).to_string();
    let mut rule = match rng.random_range(0..16) {
        0..=2 => json!({"type": "pin", "item": id, "slot": rng.random_range(1..=4), "module": module}),
        3 => json!({"type": "pull", "item": id}),
        4 => json!({"type": "boost", "item": id, "factor": rng.random_range(0.2..6.0)}),
        5 | 6 => json!({"type": "minimum", "item": id, "share": rng.random_range(0.05..0.3)}),
        7 => json!({"type": "max_age", "age": "12m"}),
        8 | 9 => json!({"type": "at_most", "count": rng.random_range(1..3), "each": "Section"}),
        10 => json!({"type": "at_most", "count": rng.random_range(0..2), "items": {"opinion": true}}),
        11 => json!({"type": "target", "items": {"section": 1}, "users": {"age": {"above": 30}}}),
        12 => json!({"type": "language"}),
        13 => [json!({"type": "hide_read"}), json!({"type": "frequency_cap", "times": 3})].choose(rng).unwrap().clone(),
        14 => json!({"type": "exempt", "item": id}),
        _ => json!({"type": "editors_order", "module": module}),
    };
    if rng.random_bool(0.5) {
        rule["module"] = module.into();
    }
    let starts = now + Span::seconds(5 * rng.random_range(0..3));
    (rule["starts"], rule["ends"]) = (json!(starts), json!(starts + Span::seconds(5 * rng.random_range(1..40))));
    rule
}

fn site(seed: u64) -> Traffic {
    let mut traffic = Traffic::new(CONFIG, 0, seed);
    for (module, pool) in POOLS {
        traffic
            .control(Control::Items(ItemsChange { module: module.into(), edit: Edit::Put(pool.map(item).collect()) }));
    }
    traffic
}

/// The rules that hold in a module, as JSON.
fn active(traffic: &Traffic, module: &str) -> Vec<Value> {
    let active = traffic.state.catalog().rules().active(traffic.now).into_iter();
    active.filter(|(_, rule)| rule.is_for(module)).map(|(_, rule)| json!(rule)).collect()
}

fn ids(visit: &Visit, slate: usize) -> Vec<usize> {
    let id = |key| (0..ITEMS).find(|id| ItemKey::of(&id.to_string()) == key).unwrap();
    visit.slates[slate].placements.iter().map(|placement| id(placement.item)).collect()
}

/// One user's request for one module. `history` has the times that they were shown each item, and whether they clicked it.
struct Case<'a> {
    rules: Vec<Value>,
    user: u64,
    history: &'a HashMap<(u64, usize), (u64, bool)>,
    excluded: usize,
    is_filtered: bool,
    now: Time,
}

impl Case<'_> {
    fn of(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.rules.iter().filter(move |rule| rule["type"] == kind)
    }

    fn names(&self, kind: &str, id: usize) -> bool {
        self.of(kind).any(|rule| rule["item"].as_str() == Some(&id.to_string()))
    }

    fn is_barred(&self, id: usize) -> bool {
        let is_foreign = matches!((self.user % 3, id / 2 % 3), (1, 2) | (2, 1));
        self.names("pull", id)
            || id == self.excluded
            || self.is_filtered && id % 3 == 2
            || self.of("target").any(|_| id % 3 == 1 && 15 + 10 * self.user <= 30)
            || self.of("language").any(|_| is_foreign)
    }

    fn is_stale(&self, id: usize) -> bool {
        let history = self.history.get(&(self.user, id)).filter(|_| !self.names("exempt", id));
        let (times, is_read) = history.copied().unwrap_or_default();
        self.of("max_age").any(|_| self.now - item(id).starts.unwrap() >= Span::minutes(12))
            || self.of("hide_read").any(|_| is_read)
            || self.of("frequency_cap").any(|_| times >= 3)
    }

    /// Whether the caps leave room for the item beside these others.
    fn has_room(&self, id: usize, others: &[usize]) -> bool {
        self.of("at_most").all(|rule| {
            let is_alike =
                |other: &&usize| if rule["each"].is_null() { other.is_multiple_of(4) } else { *other % 3 == id % 3 };
            !is_alike(&&id)
                || (others.iter().filter(|other| **other != id).filter(is_alike).count() as u64)
                    < rule["count"].as_u64().unwrap()
        })
    }
}

#[test]
fn no_slate_breaks_a_rule_or_is_shorter_than_it_need_be() {
    let filter: Conditions = serde_json::from_value(json!({"section": {"not": 2}})).unwrap();
    let mut pins_seen = 0;
    for seed in 0..40 {
        let (mut traffic, mut rng, mut history) = (site(seed), seeded(seed, [1]), HashMap::new());
        for _ in 0..60 {
            match rng.random_range(0..8) {
                0 => drop(traffic.amend(Amendment::End(rng.random_range(1..20)))),
                1 => drop(traffic.amend(Amendment::Undo(rng.random_range(1..20)))),
                2..5 => drop(traffic.try_rule(random_rule(&mut rng, traffic.now))),
                _ => {}
            }
            let (ranker, mut next) = (traffic.ranker(), history.clone());
            for _ in 0..4 {
                let (user, excluded, is_filtered) =
                    (rng.random_range(0..40), rng.random_range(0..30), rng.random_bool(0.2));
                let exclude = [ItemKey::of(&excluded.to_string())];
                let asks = POOLS.map(|(module, _)| Ask {
                    exclude: &exclude,
                    filter: is_filtered.then_some(&filter),
                    ..Ask::new(module, rng.random_range(1..6))
                });
                let asks = &asks[..rng.random_range(1..=2)];
                let visit = traffic.page(&ranker, asks, visitor(user, rng.random())).0;
                let page: Vec<_> = (0..asks.len()).flat_map(|slate| ids(&visit, slate)).collect();
                assert_eq!(page.iter().collect::<BTreeSet<_>>().len(), page.len());
                for (at, ask) in asks.iter().enumerate() {
                    let case = Case {
                        rules: active(&traffic, ask.module),
                        user,
                        history: &history,
                        excluded,
                        is_filtered,
                        now: traffic.now,
                    };
                    pins_seen += check(&case, &ids(&visit, at), (ask.slots, at), &page);
                }
                page.iter().for_each(|&id| next.entry((user, id)).or_default().0 += 1);
                if let Some(&id) = ids(&visit, 0).choose(&mut rng).filter(|_| rng.random_bool(0.3)) {
                    traffic.click(&Ticket::of(&visit), &id.to_string());
                    next.entry((user, id)).or_default().1 = true;
                }
            }
            (history, traffic.now) = (next, traffic.now + Span::seconds(5));
        }
    }
    assert!(pins_seen > 1_000, "{pins_seen}");
}

/// `module` is an index into the pools. Gives how many pins held.
fn check(case: &Case<'_>, slate: &[usize], (slots, module): (usize, usize), page: &[usize]) -> usize {
    let pins = case
        .of("pin")
        .map(|pin| (pin["item"].as_str().unwrap().parse().unwrap(), pin["slot"].as_u64().unwrap() as usize));
    let pins: Vec<(usize, _)> = pins.filter(|&(id, slot)| slot <= slots && !case.is_barred(id)).collect();
    let told = format!("{slate:?} of {page:?} in {slots} slots, for user {}: {:?}", case.user, case.rules);
    for &(id, slot) in &pins {
        // An earlier module may have pinned the same item, and a short slate has its pins as low as it can.
        let lost = module > 0 && page[..page.len() - slate.len()].contains(&id);
        let at = slate.iter().position(|&other| other == id);
        assert!(lost || at == Some(slot - 1) || slate.len() < slots && at.is_some_and(|at| at < slot), "{told}");
    }
    for &id in slate {
        assert!(!case.is_barred(id), "{id} in {told}");
        assert!(pins.iter().any(|pin| pin.0 == id) || !case.is_stale(id) && case.has_room(id, slate), "{id} in {told}");
    }
    let could_join =
        |id: &usize| !page.contains(id) && !case.is_barred(*id) && !case.is_stale(*id) && case.has_room(*id, slate);
    assert!(slate.len() == slots || !POOLS[module].1.clone().any(|id| could_join(&id)), "{told}");
    pins.len()
}

fn many_pages(traffic: &mut Traffic, ranker: &Ranker, asks: &[Ask<'_>], count: usize) -> Vec<Visit> {
    let mut page = || ranker.rank(asks, visitor(3, traffic.rng.random()), traffic.now, &mut traffic.rng).unwrap().visit;
    (0..count).map(|_| page()).collect()
}

#[test]
fn logged_propensities_match_observed_frequencies_under_random_rules() {
    for seed in 0..24 {
        let (mut traffic, mut rng) = (site(seed), seeded(seed, [2]));
        traffic.slots = 3;
        traffic.run(Span::minutes(6), 5, |item, _| 0.02 * item as f64);
        (0..seed % 8).for_each(|_| drop(traffic.try_rule(random_rule(&mut rng, traffic.now - Span::seconds(10)))));
        let (ranker, asks) = (traffic.ranker(), POOLS.map(|(module, _)| Ask::new(module, 3)));
        let asks = &asks[..1 + seed as usize % 3 % 2];
        let visits = many_pages(&mut traffic, &ranker, asks, 12_000);
        for module in 0..asks.len() {
            let slates: Vec<_> = visits.iter().map(|visit| (visit.bucket, ids(visit, module))).collect();
            for (sample, (bucket, slate)) in slates.iter().enumerate().take(12) {
                for (slot, placement) in visits[sample].slates[module].placements.iter().enumerate() {
                    let check = |logged: f64, among: &dyn Fn(&&(_, Vec<usize>)) -> bool| {
                        let expected = logged * slates.iter().filter(among).count() as f64;
                        let count =
                            slates.iter().filter(among).filter(|other| other.1.get(slot) == Some(&slate[slot])).count();
                        let reach = 5.0 * (expected * (1.0 - logged)).sqrt() + 1e-6;
                        assert!((count as f64 - expected).abs() <= reach, "seed {seed}: {count} against {expected}");
                    };
                    let logged = placement.propensity.unwrap();
                    check(logged.across_buckets, &|_| true);
                    check(logged.in_slot, &|other| other.0 == *bucket);
                    check(logged.given_above, &|other| other.0 == *bucket && other.1.starts_with(&slate[..slot]));
                }
            }
        }
    }
}

#[test]
fn under_caps_the_random_bucket_still_gives_every_item_every_free_slot() {
    let mut traffic = site(1);
    traffic.control(Control::Configured(
        masthead_engine::Config::from_toml("policy = 'random'").unwrap().without_other_buckets().into(),
    ));
    traffic.rule(json!({"type": "at_most", "count": 1, "each": "section"}));
    traffic.rule(json!({"type": "at_most", "count": 1, "items": {"opinion": true}}));
    let ranker = traffic.ranker();
    let visits = many_pages(&mut traffic, &ranker, &[ask(3)], 3_000);
    let cells: BTreeSet<_> = visits.iter().flat_map(|visit| ids(visit, 0).into_iter().enumerate()).collect();
    assert_eq!(cells.len(), 30);
}

#[test]
fn a_minimum_gets_its_share_in_every_bucket_and_a_boost_fades() {
    let mut traffic = site(1);
    traffic.slots = 2;
    traffic.run(Span::minutes(30), 20, |item, _| if item < 8 { 0.1 } else { 0.03 });
    let share = |traffic: &mut Traffic, id: usize| {
        let ranker = traffic.ranker();
        let mut by_bucket = HashMap::<_, Vec<bool>>::new();
        for visit in many_pages(traffic, &ranker, &[ask(2)], 8_000) {
            by_bucket.entry(visit.bucket).or_default().push(ids(&visit, 0).contains(&id));
        }
        let shares = by_bucket.values().map(|own| own.iter().filter(|is| **is).count() as f64 / own.len() as f64);
        shares.fold(1.0, f64::min)
    };
    assert!(share(&mut traffic, 9) < 0.05 && share(&mut traffic, 8) < 0.05);
    traffic.rule(json!({"type": "minimum", "item": "9", "share": 0.3}));
    assert_near(share(&mut traffic, 9), 0.3, 0.15);
    assert!(
        traffic.try_rule(json!({"type": "minimum", "item": "1", "share": 0.8})).unwrap_err().reason.contains("1.1")
    );
    traffic.rule(json!({"type": "boost", "item": "8", "factor": 50, "half_life": "1m"}));
    assert!(share(&mut traffic, 8) > 0.7);
    traffic.now = traffic.now + Span::minutes(10);
    assert!(share(&mut traffic, 8) < 0.05);
}

#[test]
fn a_new_pin_replaces_the_old_for_good_unless_it_is_undone() {
    let mut traffic = site(1);
    let pin = |id: &str, slot: u8| json!({"type": "pin", "module": "front", "item": id, "slot": slot});
    let standings = |traffic: &Traffic| -> Vec<_> {
        traffic.state.catalog().rules().entries().map(|(_, entry)| entry.standing(traffic.now)).collect()
    };
    [pin("1", 1), pin("2", 2), pin("2", 1)].into_iter().for_each(|rule| traffic.rule(rule));
    assert_eq!(standings(&traffic), [Standing::Replaced, Standing::Replaced, Standing::Active]);
    traffic.amend(Amendment::Undo(3)).unwrap();
    assert_eq!(standings(&traffic), [Standing::Active, Standing::Active, Standing::Undone]);

    let mut later = pin("3", 1);
    (later["starts"], later["ends"]) = (json!(START + Span::hours(1)), json!(START + Span::hours(2)));
    traffic.rule(later);
    for (minutes, first, last) in [
        (59, Standing::Active, Standing::Scheduled),
        (60, Standing::Replaced, Standing::Active),
        (120, Standing::Replaced, Standing::Ended),
    ] {
        traffic.now = START + Span::minutes(minutes);
        assert_eq!(standings(&traffic), [first, Standing::Active, Standing::Undone, last]);
    }
}

#[test]
fn a_pin_that_comes_back_gives_way_to_one_that_has_its_slot_by_then() {
    let mut traffic = site(1);
    let pin = |id: &str, minutes| json!({"type": "pin", "module": "front", "item": id, "slot": 1, "starts": START + Span::minutes(minutes)});
    [pin("1", 0), pin("2", 10)].into_iter().for_each(|rule| traffic.rule(rule));
    traffic.amend(Amendment::End(1)).unwrap();
    traffic.rule(pin("3", 20));
    [Amendment::Undo(1), Amendment::End(2)].into_iter().for_each(|amendment| traffic.amend(amendment).unwrap());
    for (minutes, item) in [(15, "1"), (20, "3")] {
        traffic.now = START + Span::minutes(minutes);
        assert_eq!(active(&traffic, "front").iter().map(|rule| &rule["item"]).collect::<Vec<_>>(), [item]);
    }
}

#[test]
fn the_switch_serves_the_editors_in_every_bucket_and_is_left_out_of_the_lift() {
    let mut traffic = site(1);
    traffic.run(Span::minutes(10), 10, |item, _| 0.03 * item as f64);
    let before = traffic.report();
    traffic.rule(json!({"type": "editors_order"}));
    traffic.run(Span::minutes(10), 10, |item, _| if item == 0 { 0.5 } else { panic!("{item} is not the newest") });
    let after = traffic.report();
    assert_eq!(after.totals.visits, 2 * before.totals.visits);
    assert!(
        after
            .buckets
            .iter()
            .zip(&before.buckets)
            .all(|(after, before)| after.lifts == before.lifts && after.slots == before.slots)
    );
}

#[test]
fn a_pinned_hit_does_not_pass_for_a_good_slot() {
    let mut traffic = Traffic { slots: 3, ..Traffic::new("buckets.random.share = 0.5", 6, 1) };
    traffic.rule(json!({"type": "pin", "module": "front", "item": "0", "slot": 3}));
    traffic.run(Span::hours(1), 20, |item, slot| if item == 0 { 0.9 } else { 0.1 } / slot as f64);
    assert_near(traffic.report().slot_weights[2], 1.0 / 3.0, 0.25);
}

#[test]
fn a_steady_module_keeps_a_users_slate_for_its_time_but_not_against_a_rule() {
    let mut traffic = Traffic::new("policy = 'random'\nmodules.front.steady = '10m'", 30, 1);
    let slate = |traffic: &mut Traffic| {
        let ranker = traffic.ranker();
        let [(visit, first), (_, again)] = [(); 2].map(|()| traffic.visit(&ranker, ask(4), visitor(1, 0)));
        assert_eq!(first, again);
        traffic.now = traffic.now + Span::minutes(3);
        (first, visit.slates[0].placements[0].chooser)
    };
    let (first, _) = slate(&mut traffic);
    assert_eq!(slate(&mut traffic), (first.clone(), Chooser::Hold));
    traffic.rule(json!({"type": "pull", "item": first[1]}));
    let (third, _) = slate(&mut traffic);
    assert!((0..4).all(|slot| (third[slot] == first[slot]) == (slot != 1)));
    let ranker = traffic.ranker();
    traffic.visit(&ranker, ask(1), visitor(1, 0));
    assert_eq!(slate(&mut traffic).0, third);
    assert_eq!(slate(&mut traffic).1, Chooser::Policy);
}

#[test]
fn a_new_headline_widens_the_belief_and_another_edit_does_not() {
    let mut traffic = Traffic::new("", 2, 1);
    traffic.run(Span::hours(2), 10, |_, _| 0.1);
    let doubts = |traffic: &mut Traffic| -> Vec<f64> {
        traffic.report().items.iter().map(|item| item.standard_deviation.unwrap() / item.estimate.unwrap()).collect()
    };
    let before = doubts(&mut traffic);
    traffic.edit(Edit::Put(vec![
        Item { title: Some("New".into()), ..Item::new("0") },
        Item { url: Some("/1".into()), ..Item::new("1") },
    ]));
    let after = doubts(&mut traffic);
    assert!(
        after[1] == before[1] && (after[0].powi(2) - before[0].powi(2) - 0.09).abs() < 0.02,
        "{before:?} {after:?}"
    );
}
