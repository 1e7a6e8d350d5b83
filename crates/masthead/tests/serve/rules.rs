//! What editors and the business steer by.

use serde_json::{Value, json};

use crate::client::{Client, click, slate, time};
use crate::export::rows;
use crate::process::Site;

fn showing(server: &Client, item: &str) -> Value {
    server.get(&format!("/v1/modules/front/items/{item}/showing")).ok()
}

/// Items with lower ids are clicked more.
fn teach(server: &Client, seconds: std::ops::Range<i64>) {
    for second in seconds {
        let visits = (0..30).map(|_| server.rank(2)).enumerate();
        let clicks = visits.filter(|(number, visit)| {
            number % 10 < 6_usize.saturating_sub(2 * slate(visit)[0].parse::<usize>().unwrap())
        });
        server.post("/v1/events", clicks.map(|(_, visit)| click(&visit, 1)).collect::<Value>()).ok();
        server.set_clock(second + 1);
    }
}

#[test]
fn a_pull_holds_from_the_next_request_in_every_module_and_outlives_an_upload_and_a_crash() {
    let site = Site::new("");
    let server = site.serve("");
    ["front", "side"].iter().for_each(|module| server.stock(module, 3));
    let key = server.post("/v1/keys", json!({"name": "night desk", "role": "editor"})).ok()["key"].take();
    let pulled = server
        .with_key(key.as_str())
        .post("/v1/rules", json!({"type": "pull", "item": "1", "note": "legal", "ends": "9999-12-31T23:59:59Z"}))
        .ok();
    let is_gone = |server: &Client| {
        let visits =
            ["front", "side"].map(|id| server.post("/v1/rank", json!({"modules": [{"id": id, "slots": 3}]})).ok());
        visits.iter().all(|visit| slate(visit).len() == 2 && !slate(visit).contains(&"1"))
    };
    assert!(is_gone(&server));
    server.send("DELETE", "/v1/modules/front/items/1", "").ok();
    server.stock("front", 3);
    drop(server);
    let server = site.serve("");
    assert!(is_gone(&server));
    let why = showing(&server, "1");
    assert_eq!((&why["status"], &why["rules"]), (&json!("ruled_out"), &json!([pulled["id"]])));

    let ended = server.send("DELETE", "/v1/rules/1", "").ok();
    let trail: Vec<_> =
        ended["trail"].as_array().unwrap().iter().map(|act| (act["by"].clone(), act["act"].clone())).collect();
    assert_eq!(json!(trail), json!([["night desk", "added"], ["admin", "ended"]]));
    assert!(!is_gone(&server) && server.get("/v1/rules").ok() == json!([]));
    assert_eq!(server.get("/v1/rules?all=true&module=side").ok(), json!([ended]));
    server.post("/v1/rules/1/undo", "").ok();
    assert!(is_gone(&server));
}

#[test]
fn a_pin_has_a_price_before_and_while_it_runs_and_its_rows_are_marked() {
    let site = Site::new("buckets.random.share = 0.3");
    let server = site.serve("--clock manual --seed 1");
    server.set_clock(0);
    server.stock("front", 6);
    let pin = json!({"type": "pin", "module": "front", "item": "5", "slot": 1, "ends": time(40)});
    assert_eq!(server.post("/v1/rules/price", &pin).ok()["price"], Value::Null);
    teach(&server, 0..30);
    assert_eq!([0, 5].map(|item| showing(&server, &item.to_string())["status"].take()), ["showing", "outranked"]);

    let before = server.post("/v1/rules/price", &pin).ok();
    assert!(before["price"]["low"].as_f64().unwrap() > 0.0, "{before}");
    server.post("/v1/rules", &pin).ok();
    let prices =
        [before, server.get("/v1/rules/1/price").ok()].map(|own| own["price"]["clicks_an_hour"].as_f64().unwrap());
    assert!((prices[1] / prices[0] - 1.0).abs() < 0.05, "{prices:?}");
    let explained = server.post("/v1/rank", json!({"modules": [{"id": "front", "slots": 2}], "explain": true})).ok();
    let chosen_by = |slot: usize| &explained["modules"][0]["items"][slot]["explanation"]["chosen_by"];
    assert!(slate(&explained)[0] == "5" && chosen_by(0) == "pin" && chosen_by(1) == "policy");
    server.set_clock(40);
    assert_eq!(server.get("/v1/rules/1").ok()["standing"], "ended");

    let rows = rows(&site);
    let ruled: Vec<_> =
        rows.iter().filter(|row| row["ruled"] == 1).map(|row| (&row["item"], row["propensity"].as_f64())).collect();
    assert_eq!(ruled, [(&json!("5"), Some(1.0))]);
    assert_eq!(rows.last().unwrap()["pool"].as_array().unwrap().len(), 5);
}

#[test]
fn mistakes_in_rules_are_refused_by_name() {
    let site = Site::new("modules.side.pool = 'front'");
    let server = site.serve("");
    server.stock("front", 2);
    for (rule, detail) in [
        (json!({"type": "pinn"}), "unknown variant `pinn`"),
        (json!({"type": "pin", "item": "0", "slot": 1}), "module: is needed"),
        (json!({"type": "pin", "module": "front", "item": "0"}), "missing field `slot`"),
        (json!({"type": "pin", "module": "front", "item": "0", "slot": 0}), "slot: must be from 1"),
        (json!({"type": "pin", "module": "frnot", "item": "0", "slot": 1}), "module: there is no module"),
        (json!({"type": "boost", "item": "9", "factor": 2}), "item: there is no item `9`"),
        (json!({"type": "pin", "module": "front", "item": "0", "slot": "1"}), "slot: invalid type"),
        (json!({"type": "hide_read", "modul": "front"}), "unknown field `modul`"),
        (json!({"type": "pull", "item": "0", "ends": time(0)}), "ends: must be after"),
        (json!({"type": "target", "item": "0", "users": {"age": {"over": 3}}}), "for `age`, a condition is"),
    ] {
        server.post("/v1/rules", rule).assert_refused(400, detail);
    }
    assert!(server.post("/v1/rules", json!({"type": "pull", "item": "9"})).ok()["warning"].is_string());
    server.post("/v1/rules/7/undo", "").assert_refused(404, "no rule 7");
    server.with_key(None).post("/v1/rules", json!({"type": "editors_order"})).assert_refused(401, "key");
    server.post("/v1/modules/side/items", json!([{"id": "x"}])).assert_refused(400, "shares the pool of `front`");
}

#[test]
fn a_request_can_exclude_filter_and_ask_for_related_items() {
    let site = Site::new(
        "modules.front.public = true\nmodules.more = { pool = 'front', policy = 'related' }\nbuckets = { random.share = 0, editorial.share = 0 }",
    );
    let server = site.serve("");
    let titles = ["Cup final", "Bridge closes", "Rain", "Old bridge to close"];
    let item = |(id, title): (usize, &str)| json!({"id": format!("a/{id}"), "title": title, "features": {"words": title.len()}});
    server.post("/v1/modules/front/items", titles.into_iter().enumerate().map(item).collect::<Value>()).ok();
    let rank = |module: Value| server.post("/v1/rank", json!({"modules": [module]})).ok();
    assert_eq!(
        slate(&rank(json!({"id": "front", "slots": 4, "exclude": ["a/0"], "filter": {"words": {"up_to": 9}}}))),
        ["a/2"]
    );
    assert_eq!(slate(&rank(json!({"id": "more", "slots": 4, "related_to": "a/1"}))), ["a/3", "a/0", "a/2"]);
    let related = server.with_key(None).get("/v1/modules/front/items/a%2F1/related").ok();
    assert!(related["items"].as_array().unwrap().len() == 1 && related["items"][0]["id"] == "a/3", "{related}");
    server.with_key(None).get("/v1/modules/front/items/a%2F1/showing").assert_refused(401, "key");
    server.get("/v1/modules/front/items/none/related").assert_refused(404, "no item");
}

#[test]
fn an_outcome_with_only_a_user_goes_to_their_last_click_once() {
    let site = Site::new("policy = 'own'\npolicies.own.shaping.outcome = 'subscription'\nmodules.front.public = true");
    let server = site.serve("--clock manual --seed 1");
    server.set_clock(0);
    server.stock("front", 2);
    for item in ["0", "1"] {
        let module = json!({"id": "front", "slots": 1, "candidates": [item]});
        let visit = server.post("/v1/rank", json!({"modules": [module], "user": {"id": "u7"}})).ok();
        server.post("/v1/events", json!([click(&visit, 1)])).ok();
    }
    server.set_clock(5 * 86_400);
    let outcome = |user: &str| json!({"type": "outcome", "user": user, "name": "subscription", "value": 9});
    assert_eq!(server.post("/v1/events", json!([outcome("u7"), outcome("u7"), outcome("nobody")])).ok()["accepted"], 3);
    assert_eq!(server.with_key(None).post("/v1/events", json!([outcome("u7")])).ok()["accepted"], 0);
    drop(server);

    let server = site.serve("--clock manual");
    server.set_clock(5 * 86_400 + 600);
    let report = server.get("/v1/modules/front/report").ok();
    let estimate = |item: usize| report["items"][item]["outcomes"]["subscription"]["estimate"].as_f64().unwrap();
    assert!(report["outcomes"] == 1 && estimate(1) > estimate(0), "{report}");
    let credited: Vec<_> = rows(&site).iter().map(|row| row["outcome_subscription"].as_f64()).collect();
    assert_eq!(credited, [None, Some(9.0)]);
    assert!(server.get("/v1/modules/front/shaping").ok()[0]["solved"].is_string());
}
