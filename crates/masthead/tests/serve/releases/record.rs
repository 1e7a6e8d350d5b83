//! Records this release's fixtures: every kind of model, and a data folder with every kind of record.

use std::fs;

use masthead_engine::rank::seeded;
use masthead_lab::train::Kind;
use rand::RngExt;
use serde_json::{Value, json};

use super::{copy, fixtures, read_folder, read_models};
use crate::client::{Client, click, time};
use crate::process::Site;

const CONFIG: &str = r#"modules.front.steady = "1m"
modules.side.wait_for_views = true
modules.also = { pool = "front", policy = "related" }

[models]
factors.file = "trained/rlfm.model"
slopes.file = "trained/reduced-rank.model"
groups.file = "segments/tree.model"
nightly = { kind = "logistic" }

[buckets]
random.share = 0.2
emp-agegender.share = 0.05
emp-kmeans.share = 0.05
linucb.share = 0.05
factors.share = 0.05
slopes.share = 0.05
nightly.share = 0.05
shaped.share = 0.05

[policies]
factors = { trained = "factors", exploration = "thompson" }
slopes = { trained = "slopes", exploration = "gittins", discount = 0.99 }
nightly = { trained = "nightly" }
shaped = { segments = "groups", position = "click-context", shaping = { outcome = "seconds", floors.s0 = 0.5 } }
"#;
const WORDS: [&str; 6] = ["harbour bridge", "cup final", "school budget", "winter storm", "film prize", "night trains"];
const ITEMS: usize = 24;
const USERS: usize = 40;

pub fn features(user: usize) -> Value {
    let gender = ["female", "male"][user % 2];
    json!({"age": 15 + user * 7 % 60, "gender": gender, "habits": [format!("h{}", user % 3), format!("g{}", user % 4)]})
}

fn title(item: usize) -> String {
    format!("{} {item}", WORDS[item % WORDS.len()])
}

fn chance(user: usize, item: usize) -> f64 {
    if user % 2 == item % 2 { 0.4 } else { 0.05 }
}

#[test]
#[ignore = "writes the fixtures, once for each release"]
fn record() {
    let (site, folder) = (Site::alone(CONFIG), fixtures().join(env!("CARGO_PKG_VERSION")));
    write_tables(&site);
    fit_models(&site);
    site.run("import log.csv --items items.csv --module front --data data");
    let server = site.serve("--clock manual --seed 1");
    let sent = use_everything(&server);
    server.terminate();
    assert!(server.wait().success());
    let unneeded = site.files("checkpoint").into_iter().rev().skip(1).chain([site.path("log.csv")]);
    unneeded.for_each(|path| fs::remove_file(path).unwrap());

    fs::create_dir_all(fixtures()).unwrap();
    fs::create_dir(&folder).expect("a release's fixtures are written once");
    copy(&site.path(""), &folder);
    let expected = json!({"folder": read_folder(&site, &sent), "models": read_models(&site), "sent": sent});
    fs::write(folder.join("expected.json"), format!("{expected:#}\n")).unwrap();
}

fn write_tables(site: &Site) {
    let mut rng = seeded(1, []);
    let mut rows = (-2_004..0).map(|second| {
        let (user, item) = (rng.random_range(0..USERS + 5), rng.random_range(0..ITEMS));
        let (own, is_clicked) = (features(user), rng.random_bool(chance(user, item)));
        format!(
            "{},u{user},{item},{is_clicked},{},{},h{}|g{}\n",
            time(second),
            own["age"],
            own["gender"],
            user % 3,
            user % 4
        )
    });
    for (name, count) in [("log.csv", 2_000), ("later.csv", 4)] {
        let rows: String = rows.by_ref().take(count).collect();
        fs::write(site.path(name), format!("time,user,item,click,age,gender,habits\n{rows}")).unwrap();
    }
    let items: String = (0..ITEMS).map(|item| format!("{item},{},s{}\n", title(item), item % 2)).collect();
    fs::write(site.path("items.csv"), format!("id,title,section\n{items}")).unwrap();
}

fn fit_models(site: &Site) {
    ["trained", "segments"].into_iter().for_each(|folder| fs::create_dir(site.path(folder)).unwrap());
    let tables = "--observations log.csv --items items.csv";
    let priors =
        ["lasso", "forest", "gbdt", "bart"].map(|prior| (format!("rlfm-{prior}"), format!("rlfm --prior {prior}")));
    for (name, kind) in Kind::all().map(|kind| (kind.to_string(), kind.to_string())).chain(priors) {
        site.run(&format!("train {kind} {tables} --rank 2 --sweeps 20 --out trained/{name}.model"));
    }
    for method in ["kmeans", "tensor", "tree", "hierarchical"] {
        site.run(&format!("segment {method} --users log.csv {tables} --segments 3 --out segments/{method}.model"));
    }
}

/// Gives the secrets and the click that a later release must still know.
fn use_everything(server: &Client) -> Value {
    server.set_clock(0);
    let variants = json!([{"id": "plain", "title": "Plain"}, {"id": "bold", "title": "Bold", "image": "/bold.jpg"}]);
    let item = json!({"id": "0", "url": "/0", "text": "Words", "language": "en", "priority": 2, "ends": time(90_000), "variants": variants});
    server.post("/v1/modules/front/items", json!([item])).ok();
    server.send("DELETE", "/v1/modules/front/items/23", "").ok();
    server
        .send("PUT", "/v1/modules/side/items?source=cms", json!([{"id": "100", "title": "Weather"}, {"id": "101"}]))
        .ok();
    server.patch("/v1/site", json!({"time_zone": "Europe/Oslo"})).ok();
    server.patch("/v1/modules/side", json!({"trade_off": {"outcome": "seconds", "keep_clicks": 0.9}})).ok();
    let account = json!({"name": "desk", "password": "a long enough password"});
    server.post("/v1/accounts", json!({"name": "desk", "role": "editor", "password": account["password"]})).ok();
    let key = server.post("/v1/keys", json!({"name": "web", "role": "serving"})).ok()["key"].take();
    server.as_role("monitor");
    server.send("DELETE", "/v1/keys/monitor", "").ok();

    let (mut rng, mut last_click) = (seeded(2, []), Value::Null);
    for turn in 1..=30 {
        let mut events = Vec::new();
        for user in 0..USERS {
            let modules = json!([{"id": "front", "slots": 2}, {"id": "side", "slots": 1}]);
            let who = json!({"id": (user % 4 > 0).then(|| format!("u{user}")), "features": features(user)});
            let visit = server.post("/v1/rank", json!({"modules": modules, "user": who})).ok();
            let (token, item) = (&visit["visit"], click(&visit, 1)["item"].take());
            if rng.random_bool(chance(user, item.as_str().unwrap().parse().unwrap())) {
                last_click = click(&visit, 1);
                events.extend([last_click.clone(), json!({"visit": token, "type": "view", "module": "side"})]);
                events.push(json!({"visit": token, "type": "outcome", "module": "front", "item": item, "name": "seconds", "value": 9 + user}));
            }
            events.extend(rng.random_bool(0.05).then(|| json!({"visit": token, "type": "click_other"})));
        }
        events.push(json!({"user": "u1", "type": "outcome", "name": "order", "value": 5, "id": turn.to_string()}));
        server.post("/v1/events", Value::from(events)).ok();
        server.set_clock(turn * 200);
        if turn == 20 {
            add_rules(server);
            server.send("DELETE", "/v1/users/u2", "").ok();
        }
    }
    json!({"account": account, "key": key, "click": last_click})
}

fn add_rules(server: &Client) {
    let rules = json!([
        {"type": "editors_order", "module": "front"},
        {"type": "pin", "module": "front", "item": "1", "slot": 2, "ends": time(5_000), "note": "the lead"},
        {"type": "pull", "item": "2"},
        {"type": "boost", "item": "3", "factor": 2},
        {"type": "minimum", "item": "4", "share": 0.1},
        {"type": "max_age", "age": "36h"},
        {"type": "at_most", "count": 2, "each": "section"},
        {"type": "target", "item": "5", "users": {"age": {"above": 30}}},
        {"type": "language"},
        {"type": "hide_read"},
        {"type": "frequency_cap", "times": 50},
        {"type": "exempt", "items": {"section": "s0"}},
    ]);
    rules.as_array().unwrap().iter().for_each(|rule| drop(server.post("/v1/rules", rule).ok()));
    server.send("DELETE", "/v1/rules/1", "").ok();
    server.post("/v1/rules/3/undo", "{}").ok();
}
