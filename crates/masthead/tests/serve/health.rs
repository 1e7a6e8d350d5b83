use serde_json::{Value, json};

use crate::client::{Client, click};
use crate::process::Site;

/// The checks that are not `ok`, as `kind status`.
fn troubles(server: &Client) -> Vec<String> {
    let health = server.get("/v1/health").ok();
    let checks = health["modules"][0]["checks"].as_array().unwrap().iter().filter(|check| check["status"] != "ok");
    checks.map(|check| format!("{} {}", check["kind"].as_str().unwrap(), check["status"].as_str().unwrap())).collect()
}

#[test]
fn the_checks_follow_a_module_from_nothing_through_each_usual_mistake() {
    let site = Site::new("");
    let server = site.serve("--clock manual");
    server.set_clock(0);
    server.patch("/v1/modules/front", json!({"public": true})).ok();
    assert_eq!(troubles(&server), ["pool waiting", "visits waiting"]);
    server.stock("front", 10);
    let rank = |module: Value| server.post("/v1/rank", json!({"modules": [module]})).ok();

    (0..30).for_each(|_| drop(rank(json!({"id": "front", "slots": 10, "wait_for_views": true}))));
    server.set_clock(1);
    assert_eq!(troubles(&server), ["views fault"]);
    let visits: Vec<_> = (0..100).map(|_| server.rank(10)).collect();
    server.set_clock(2);
    assert_eq!(troubles(&server), ["clicks fault"]);

    // One sender's retries are no cached token.
    let retrying = server.with_key(None).with_header("X-Forwarded-For", "192.0.2.100");
    (0..20).for_each(|_| drop(retrying.post("/v1/events", json!([click(&visits[0], 1)])).ok()));
    server.set_clock(3);
    assert_eq!(troubles(&server), [""; 0]);
    for reader in 0..12 {
        let reader = server.with_key(None).with_header("X-Forwarded-For", &format!("192.0.2.{reader}"));
        reader.post("/v1/events", json!([click(&visits[1], 1)])).ok();
    }
    assert_eq!(troubles(&server), ["tokens fault"]);
    assert_eq!(server.get("/v1/alarms").ok()[0]["kind"], "token_cached");

    server.set_clock(3 * 86_400);
    assert_eq!(troubles(&server), ["pool warning", "visits fault", "traffic warning"]);
    let matched = rank(json!({"id": "front", "slots": 2, "candidates": ["/gone", "3"], "match_links": true}));
    assert_eq!(matched["modules"][0]["candidates"], json!([null, "3"]));
    let behind_one_address = server.with_key(None);
    (0..200).for_each(|_| drop(behind_one_address.rank(1)));
    server.set_clock(3 * 86_400 + 1);
    assert_eq!(troubles(&server), ["pool warning", "candidates warning", "addresses warning", "traffic warning"]);
}
