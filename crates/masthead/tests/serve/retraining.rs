//! Training on a server's own traffic: by hand from its data folder, and on its schedule.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};
use std::{fs, thread};

use masthead_engine::rank::seeded;
use rand::RngExt;
use serde_json::{Value, json};

use crate::client::{Client, click, slate, time};
use crate::process::{Server, Site, failure};

const HABITS: [&str; 2] = ["chess", "sport"];

fn start(model: &str) -> (Site, Server) {
    let site = Site::new(&format!(
        "policy = 'own'\nbuckets.random.share = 0.5\nmodels.m = {{ {model} }}\n\
         policies.own = {{ trained = 'm', exploration = 'greedy', tastes = false, fatigue = false, interests = false }}"
    ));
    let server = site.serve("--clock manual --seed 1");
    server.set_clock(0);
    let item = |id: usize| json!({"id": id.to_string(), "features": {"section": format!("section {id}")}});
    server.post("/v1/modules/front/items", (0..4).map(item).collect::<Value>()).ok();
    (site, server)
}

fn visit(server: &Client, user: Value) -> Value {
    server.post("/v1/rank", json!({"modules": [{"id": "front", "slots": 1}], "user": user})).ok()
}

fn with_habit(number: usize) -> Value {
    json!({"features": {"habit": HABITS[number % 2]}})
}

/// Visitors with even numbers click item 1, and the others item 2. Each second has 100 visits.
fn read(server: &Client, seconds: RangeInclusive<i64>, user: impl Fn(usize) -> Value) {
    for second in seconds {
        let mut rng = seeded(second as u64, []);
        let clicks = (0..100).filter_map(|number| {
            let visit = visit(server, user(number));
            let is_liked = slate(&visit)[0] == (1 + number % 2).to_string();
            rng.random_bool(if is_liked { 0.5 } else { 0.05 }).then(|| click(&visit, 1))
        });
        server.post("/v1/events", clicks.collect::<Value>()).ok();
        server.set_clock(second);
    }
}

/// Half of all visits fall in the random bucket, so this is what most get.
fn favourites(server: &Client) -> [String; 2] {
    [0, 1].map(|number| {
        let shown: Vec<String> = (0..40).map(|_| slate(&visit(server, with_habit(number)))[0].into()).collect();
        shown.iter().max_by_key(|id| shown.iter().filter(|other| other == id).count()).unwrap().clone()
    })
}

fn status(server: &Client) -> Value {
    server.get("/v1/models").ok()[0].take()
}

fn reconfigure(site: &Site, from: &str, to: &str) {
    let config = fs::read_to_string(site.path("masthead.toml")).unwrap();
    fs::write(site.path("masthead.toml"), config.replace(from, to)).unwrap();
}

#[test]
fn train_reads_a_folder_in_use_as_it_would_its_export_and_joins_raw_ids() {
    let (site, server) = start("kind = 'logistic'");
    read(&server, 1..=10, |number| json!({"id": format!("reader-{number}")}));
    server.send("DELETE", "/v1/modules/front/items/3", "").ok();
    let users = (0..100).map(|number| format!("reader-{number},{}\n", HABITS[number % 2]));
    fs::write(site.path("users.csv"), format!("id,habit\n{}", users.collect::<String>())).unwrap();
    fs::write(site.path("items.csv"), "id,section\n0,section 0\n1,section 1\n2,section 2\n3,section 3\n").unwrap();

    site.run("export --data data --out log.parquet");
    let exported = site.run("train logistic --observations log.parquet --items items.csv --out exported.model");
    let direct = site.run("train logistic --data data --out direct.model");
    assert_eq!(direct, exported);
    // No interest is a term: each came from a click that it would seem to foretell.
    assert_eq!(json!([direct["observations"], direct["user_terms"], direct["item_terms"]]), json!([1_000, 0, 4]));
    assert!(fs::read(site.path("direct.model")).unwrap() == fs::read(site.path("exported.model")).unwrap());

    let joined = site.run("train logistic --observations data --users users.csv --out joined.model");
    assert_eq!(json!([joined["user_terms"], joined["warnings"]]), json!([2, []]));
    let fresh = Server::start(
        site.command("serve --data fresh --listen 127.0.0.1:0 --clock manual --seed 1 --model joined.model"),
    );
    fresh.stock("front", 4);
    assert_eq!(favourites(&fresh), ["1", "2"]);

    fs::write(site.path("users.csv"), "id,habit\nstranger,chess\n").unwrap();
    let refusal = failure(site.command("train logistic --data data --users users.csv --out none.model"));
    assert!(refusal.contains("users.csv: none of these users") && !site.path("none.model").exists(), "{refusal}");
}

#[test]
fn a_retrained_model_serves_only_if_it_wins_and_a_rollback_holds_for_a_period() {
    let (site, server) = start("kind = 'logistic', refit_every = '5m'");
    assert_eq!(server.post("/v1/models/m/refit", "").ok()["last_attempt"]["outcome"], "too_little_traffic");
    read(&server, 1..=19, with_habit);
    assert_eq!(status(&server)["version"], Value::Null);
    read(&server, 20..=20, with_habit);
    let Value::Object(first) = status(&server) else { panic!() };
    let contest = &first["last_attempt"]["held_out"];
    assert_eq!(json!([first["version"], first["since"], contest["rival"]]), json!([1, time(20), "no_model"]));
    assert!(contest["log_loss"].as_f64() < contest["rival_log_loss"].as_f64());
    assert!(first["trained_until"].as_str() < contest["from"].as_str());
    assert_eq!(favourites(&server), ["1", "2"]);

    // Without features, a model of factors cannot tell these anonymous visitors apart.
    drop(server);
    reconfigure(&site, "'logistic'", "'factor-only'");
    let server = site.serve("--clock manual --seed 1");
    let lost = server.post("/v1/models/m/refit", "").ok();
    let attempt = &lost["last_attempt"];
    assert_eq!(
        json!([lost["version"], attempt["outcome"], attempt["held_out"]["rival"]]),
        json!([1, "lost", "in_service"])
    );
    assert_eq!(favourites(&server), ["1", "2"]);

    // The first model knows nothing of a feature that visits have only now begun to send.
    drop(server);
    reconfigure(&site, "'factor-only'", "'logistic'");
    let server = site.serve("--clock manual --seed 1");
    let with_club = |number: usize| json!({"features": {"club": HABITS[number % 2]}});
    read(&server, 21..=40, with_club);
    assert_eq!(status(&server)["version"], 1);
    server.set_clock(320);
    assert_eq!(status(&server)["version"], 2, "{}", status(&server));

    server.post("/v1/models/m/rollback", "").ok();
    drop(server);
    let server = site.serve("--clock manual --seed 1");
    read(&server, 321..=340, with_club);
    server.set_clock(619);
    let held = status(&server);
    assert_eq!(json!([held["version"], held["restores"], held["last_attempt"]]), json!([3, 1, null]));
    server.set_clock(620);
    assert_eq!(status(&server)["version"], 4, "{}", status(&server));
}

fn eventually<T>(mut found: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(Instant::now() < deadline, "it never happened");
        thread::sleep(Duration::from_millis(20));
    }
}

/// The state, parent and niceness of a process.
fn process(id: &str) -> Option<(String, u32, i32)> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    Some((fields[0].into(), fields[1].parse().ok()?, fields[16].parse().ok()?))
}

/// Asks for a refit, and gives the id of the server's child once that has lowered its priority.
fn start_training(server: &Server) -> String {
    let client = Client::clone(server);
    thread::spawn(move || client.try_send("POST", "/v1/models/m/refit", "").ok());
    eventually(|| {
        let mut ids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        ids.find(|id| process(id).is_some_and(|(_, parent, niceness)| (parent, niceness) == (server.id(), 19)))
    })
}

#[test]
#[cfg(target_os = "linux")]
fn training_runs_at_low_priority_cannot_hurt_the_server_and_dies_with_it() {
    let (site, server) = start("kind = 'rlfm', rank = 62, sweeps = 100000");
    read(&server, 1..=15, |number| json!({"id": number.to_string()}));
    let files = site.files("");

    let child = start_training(&server);
    assert_eq!(status(&server)["last_attempt"]["outcome"], "running");
    assert!(std::process::Command::new("kill").args(["-9", &child]).status().unwrap().success());
    let alarm = eventually(|| server.get("/v1/alarms").ok().get(0).cloned());
    assert!(alarm["kind"] == "model_failing" && alarm["detail"].as_str().unwrap().contains("SIGKILL"), "{alarm}");
    assert_eq!(slate(&server.rank(1)).len(), 1);

    let child = start_training(&server);
    drop(server);
    eventually(|| process(&child).is_none_or(|(state, ..)| state == "Z").then_some(()));
    assert_eq!(site.files(""), files);
}
