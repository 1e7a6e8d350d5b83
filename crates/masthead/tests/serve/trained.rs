//! Trained models from files: in a server, in `simulate` and in `evaluate`.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs;

use masthead_engine::rank::seeded;
use masthead_lab::train::Kind;
use rand::RngExt;
use serde_json::{Value, json};

use crate::client::{click, slate};
use crate::process::{Server, Site, failure};

/// Nothing but the model tells one user from another, and nothing sinks for having been read.
const MODEL_ALONE: &str = "policy = 'own'\nbuckets = { random.share = 0, editorial.share = 0 }\n\
    models.m.file = 'm.model'\n\
    policies.own = { trained = 'm', exploration = 'greedy', fatigue = false, interests = false }";
const ITEMS: usize = 8;

/// Users with even numbers like the even items and the others the odd ones, which no feature gives away.
fn train_on_camps(site: &Site, respond: impl Fn(bool, f64) -> u8) {
    let (mut table, mut rng) = (String::from("user,item,response\n"), seeded(1, []));
    for (user, item) in (0..300).flat_map(|user| (0..4 * ITEMS).map(move |item| (user, item % ITEMS))) {
        writeln!(table, "reader-{user},{item},{}", respond(user % 2 == item % 2, rng.random())).unwrap();
    }
    fs::write(site.path("camps.csv"), table).unwrap();
    site.run("train rlfm --observations camps.csv --rank 2 --out m.model");
}

fn visit(server: &Server, user: &str, module: Value) -> Value {
    server.post("/v1/rank", json!({"modules": [module], "user": {"id": user}})).ok()
}

/// Of the items but 0 and 1, which are all that anyone clicks, the remainder by 2 of the best three.
fn camps_shown(server: &Server, user: &str) -> Vec<usize> {
    let candidates: Vec<_> = (2..ITEMS).map(|item| item.to_string()).collect();
    let visit = visit(server, user, json!({"id": "front", "slots": 3, "candidates": candidates}));
    slate(&visit).iter().map(|item| item.parse::<usize>().unwrap() % 2).collect()
}

fn one_click_moves_a_newcomer_to_their_camp(site: &Site) {
    let server = site.serve("--clock manual");
    server.set_clock(0);
    server.stock("front", ITEMS);
    server.set_clock(1);
    assert_eq!([camps_shown(&server, "reader-10"), camps_shown(&server, "reader-11")], [[0; 3], [1; 3]]);
    assert_eq!(camps_shown(&server, "twin"), camps_shown(&server, "other twin"));

    for (user, item) in [("even", "0"), ("odd", "1")] {
        let visit = visit(&server, user, json!({"id": "front", "slots": 1, "candidates": [item]}));
        server.post("/v1/events", json!([click(&visit, 1)])).ok();
    }
    server.set_clock(2);
    assert_eq!([camps_shown(&server, "even"), camps_shown(&server, "odd")], [[0; 3], [1; 3]]);

    drop(server);
    let server = site.serve("--clock manual");
    assert_eq!([camps_shown(&server, "even"), camps_shown(&server, "odd")], [[0; 3], [1; 3]]);
    assert_eq!(server.get("/v1/models").ok()[0]["version"], 1);
    for file in site.files("") {
        assert!(!fs::read(&file).unwrap().windows(7).any(|bytes| bytes == b"reader-"), "{file:?} has a raw id");
    }

    // A new version is told of the same clicks, by the journal.
    site.run("train rlfm --observations camps.csv --rank 2 --seed 2 --out m.model");
    server.set_clock(3);
    assert_eq!(server.get("/v1/models").ok()[0]["version"], 2);
    assert_eq!([camps_shown(&server, "even"), camps_shown(&server, "odd")], [[0; 3], [1; 3]]);
}

#[test]
fn rlfm_on_clicks_knows_its_users_and_follows_a_click_within_an_epoch_and_through_a_crash() {
    let site = Site::new(MODEL_ALONE);
    train_on_camps(&site, |is_liked, luck| (luck < if is_liked { 0.3 } else { 0.02 }).into());
    one_click_moves_a_newcomer_to_their_camp(&site);
}

#[test]
fn rlfm_on_ratings_knows_its_users_and_follows_a_click_within_an_epoch_and_through_a_crash() {
    let site = Site::new(MODEL_ALONE);
    train_on_camps(&site, |is_liked, luck| if is_liked { 4 } else { 1 } + u8::from(luck < 0.5));
    one_click_moves_a_newcomer_to_their_camp(&site);
}

/// The favourite is clicked half of the time, and the others one time in twenty.
fn train_for(site: &Site, favourite: usize) {
    let rate = |item| if item == favourite { 0.5 } else { 0.05 };
    let rows = (0..400).map(|row| format!("{row},{},{},20\n", row % 4, rate(row % 4)));
    fs::write(site.path("rates.csv"), format!("user,item,response,weight\n{}", rows.collect::<String>())).unwrap();
    site.run("train logistic --observations rates.csv --out m.model");
}

#[test]
fn a_rollback_outlasts_a_restart_and_the_watched_file_until_that_changes() {
    let site = Site::new(MODEL_ALONE);
    let best = |server: &Server| slate(&server.rank(1))[0].to_owned();
    train_for(&site, 1);
    let server = site.serve("--clock manual");
    server.set_clock(0);
    server.stock("front", 4);
    let estimates = &server.get("/v1/modules/front/report").ok()["items"];
    let [other, favourite] = [0, 1].map(|item| estimates[item]["estimate"].as_f64().unwrap());
    assert!((other - 0.05).abs() < 0.03 && (favourite - 0.5).abs() < 0.1, "{estimates}");
    server.post("/v1/models/m/rollback", "").assert_refused(409, "no earlier version");
    server.post("/v1/models/kmeans/rollback", "").assert_refused(404, "no model `kmeans` in use");

    train_for(&site, 2);
    server.set_clock(1);
    assert_eq!(best(&server), "2");
    drop(server);
    let server = site.serve("--clock manual");
    let status = server.post("/v1/models/m/rollback", "").ok();
    assert_eq!(json!([status["version"], status["restores"], best(&server)]), json!([3, 1, "1"]));
    server.post("/v1/models/m/rollback", "").assert_refused(409, "rolled back already");

    server.terminate();
    server.wait();
    let server = site.serve("--clock manual");
    train_for(&site, 2);
    server.set_clock(2);
    let outcome = &server.get("/v1/models").ok()[0]["last_attempt"]["outcome"];
    assert_eq!(json!([outcome, best(&server)]), json!(["withdrawn", "1"]));
    server.post("/v1/models/m/refit", "").ok();
    assert_eq!(best(&server), "2");

    fs::write(site.path("m.model"), "half a file").unwrap();
    server.set_clock(3);
    assert_eq!(json!([server.get("/v1/alarms").ok()[0]["kind"], best(&server)]), json!(["model_failing", "2"]));
    train_for(&site, 3);
    server.set_clock(4);
    assert_eq!(json!([server.get("/v1/alarms").ok(), best(&server)]), json!([[], "3"]));
}

#[test]
fn a_model_that_cannot_serve_is_refused_at_the_start_with_the_reason() {
    let site = Site::new(MODEL_ALONE);
    let refuses = |expected: &str| {
        let refusal = failure(site.serve_command(""));
        assert!(refusal.contains(expected), "{refusal}");
    };
    let configure = |text: &str| fs::write(site.path("masthead.toml"), text).unwrap();
    train_for(&site, 1);
    configure("policy = 'own'\nmodels.m.file = 'm.model'\npolicies.own.segments = 'm'");
    refuses("m.model: this is a trained model");

    configure(MODEL_ALONE);
    site.run("train popularity --observations rates.csv --out m.model");
    refuses("m.model: popularity is a baseline");
    fs::write(site.path("users.csv"), "id,habits\na,chess\nb,sport\n").unwrap();
    site.run("segment kmeans --users users.csv --segments 2 --out m.model");
    refuses("m.model: this is a segmentation");
    fs::File::create(site.path("m.model")).unwrap().set_len(300_000_000).unwrap();
    refuses("takes 300 MB, and the limit for one that serves is 256 MB");

    for (table, expected) in [
        ("kind = 'blend'", "line 4, column 8: blend is a baseline"),
        ("kind = 'kmean'", "line 4, column 8: there is no kind `kmean`"),
        ("kind = 'gbdt'\nprior = 'bart'", "line 4, column 8: prior is for feature-only, flda, lda, rlfm"),
        ("kind = 'rlfm'\nusers = 'absent.csv'", "absent.csv"),
    ] {
        configure(&format!("policy = 'own'\npolicies.own.trained = 'm'\n[models.m]\n{table}"));
        refuses(expected);
    }
}

const WORLD: &str = "--visits-a-day 1500 --users 100 --pool 16 --slots 2 --modules 1 --click-rate 0.1 --lifetime 12h";
const EXPLORATIONS: [&str; 3] = ["greedy", "ucb", "thompson"];

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn every_kind_that_serves_works_offline_with_each_exploration() {
    let policy = |name| format!("policies.with-{name} = {{ trained = 'm', exploration = '{name}' }}\n");
    let site = Site::new(&format!("models.m.file = 'm.model'\n{}", EXPLORATIONS.map(policy).concat()));
    let policies = EXPLORATIONS.map(|name| format!("--policy with-{name}")).join(" ");
    site.run(&format!("simulate --policy random --days 1 {WORLD} --out first.csv"));
    site.run(&format!("simulate --policy random --days 2 {WORLD} --out both.csv --items-out items.csv"));
    let mut from = None;
    for kind in Kind::all().filter(|kind| kind.serves_live) {
        site.run(&format!("train {kind} --observations first.csv --items items.csv --out m.model"));
        let simulated = site.run(&format!("simulate --config masthead.toml {policies} --days 1 {WORLD}"));
        for result in &simulated["results"].as_array().unwrap()[..3] {
            assert!(number(&result["over_random"]) > 0.0, "{kind}: {result}");
        }
        let from = from.get_or_insert_with(|| {
            let refusal = failure(site.command("evaluate both.csv --policy auto --model m.model"));
            refusal.trim().split_once("--from ").expect(&refusal).1.to_owned()
        });
        let evaluated =
            site.run(&format!("evaluate both.csv --items items.csv --config masthead.toml {policies} --from {from}"));
        assert!(!evaluated["warnings"].to_string().contains("importance weight"), "{kind}: {evaluated}");
        assert!(evaluated["results"].as_array().unwrap().iter().all(|result| number(&result["ctr"]) > 0.0));
    }
}

#[test]
fn the_propensities_of_a_trained_model_match_its_frequencies() {
    let site = Site::new(&MODEL_ALONE.replace("greedy", "thompson"));
    train_on_camps(&site, |is_liked, luck| (luck < if is_liked { 0.3 } else { 0.02 }).into());
    let server = site.serve("--clock manual --seed 1");
    server.set_clock(0);
    server.stock("front", ITEMS);
    server.set_clock(1);
    let visits = 600;
    (0..visits).for_each(|_| drop(visit(&server, "newcomer", json!({"id": "front", "slots": 2}))));
    server.set_clock(2);
    let mut cells = HashMap::<_, (f64, f64)>::new();
    for row in crate::export::rows(&site) {
        let (count, propensity) = cells.entry(format!("{} in {}", row["item"], row["slot"])).or_default();
        (*count, *propensity) = (*count + 1.0, number(&row["propensity"]));
    }
    assert!(cells.len() > 2, "it explores");
    for (cell, (count, propensity)) in cells {
        let error = (f64::from(visits) * propensity * (1.0 - propensity)).sqrt();
        assert!((count - f64::from(visits) * propensity).abs() <= 4.0 * error, "{cell}: {count} at {propensity}");
    }
}

#[test]
fn offline_work_trains_a_model_on_its_own_traffic() {
    let site =
        Site::new("policy = 'own'\nmodels.m.kind = 'logistic'\npolicies.own = { preset = 'ucb', trained = 'm' }");
    let world = "--days 3 --visits-a-day 5000 --users 500 --pool 6 --slots 2 --modules 1 --click-rate 0.1";
    site.run(&format!("simulate --policy random {world} --out log.csv --items-out items.csv"));
    let results = &site.run(&format!("simulate --config masthead.toml --policy own --policy ucb {world}"))["results"];
    assert!(results[0]["clicks"] != results[1]["clicks"] && number(&results[0]["over_random"]) > 0.1, "{results}");
    let warnings =
        |flags| site.run(&format!("evaluate log.csv --config masthead.toml {flags}"))["warnings"].to_string();
    assert!(!warnings("--items items.csv").contains("without its trained model"));
    site.run("simulate --policy random --days 1 --visits-a-day 500 --out log.csv");
    assert!(warnings("").contains("without its trained model"));
}
