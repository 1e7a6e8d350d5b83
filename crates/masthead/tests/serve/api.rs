use serde_json::{Value, json};

use crate::client::{OPENAPI, click, slate, time};
use crate::process::{Site, failure};

const EDITORS_ONLY: &str = "buckets = { editorial.share = 1, random.share = 0 }";
const ITEMS: &str = "/v1/modules/front/items";

#[test]
fn clicks_move_the_ranking_and_the_report_shows_the_lift() {
    let site = Site::new("buckets.random.share = 0.2");
    let server = site.serve("--clock manual --seed 1");
    server.stock("front", 8);
    let mut on_top = 0;
    for second in 0..30 {
        server.set_clock(second);
        let visits: Vec<_> = (0..40).map(|_| server.rank(1)).filter(|visit| slate(visit) == ["5"]).collect();
        on_top = visits.len();
        let clicks: Value = visits.iter().map(|visit| click(visit, 1)).collect();
        assert_eq!(server.post("/v1/events", clicks).ok()["accepted"], on_top);
    }
    assert!(on_top >= 25, "{on_top}");
    server.set_clock(30);
    let report = server.get("/v1/modules/front/report").ok();
    assert_eq!(report["visits"], 1_200);
    assert!(report["buckets"][0]["over_random"]["low"].as_f64().unwrap() > 2.0, "{report}");
}

#[test]
fn on_the_system_clock_a_click_is_learnt_without_being_asked() {
    let site = Site::new(
        "policy = 'greedy'\npolicies.greedy.exploration = 'greedy'\nbuckets = { random.share = 0, editorial.share = 0 }",
    );
    let server = site.serve("");
    server.stock("front", 30);
    let visits = (0..20)
        .map(|_| server.post("/v1/rank", json!({"modules": [{"id": "front", "slots": 1, "candidates": ["7"]}]})).ok());
    server.post("/v1/events", visits.map(|visit| click(&visit, 1)).collect::<Value>()).ok();
    let learnt = (0..600).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        slate(&server.rank(1)) == ["7"]
    });
    assert!(learnt);
    server.post("/v1/clock", json!({"time": time(0)})).assert_refused(409, "--clock manual");
}

#[test]
fn a_seed_repeats_the_slates_but_never_the_tokens() {
    let [first, second] = [(); 2].map(|()| {
        let site = Site::new("buckets.random.share = 0.5");
        let server = site.serve("--clock manual --seed 9");
        server.stock("front", 10);
        let visit = |user: i64| {
            server.set_clock(user);
            let visit = server
                .post("/v1/rank", json!({"modules": [{"id": "front", "slots": 3}], "user": {"id": user.to_string()}}))
                .ok();
            server.post("/v1/events", json!([click(&visit, 2)])).ok();
            visit
        };
        (0..40).map(visit).collect::<Vec<_>>()
    });
    assert!(first.iter().zip(&second).all(|(a, b)| a["modules"] == b["modules"] && a["visit"] != b["visit"]));
}

#[test]
fn items_are_ranked_from_their_upload_and_from_their_start_up_to_their_end() {
    let site = Site::new(&format!("epoch = '5m'\n{EDITORS_ONLY}"));
    let server = site.serve("--clock manual");
    server.set_clock(0);
    server.post(ITEMS, json!([{"id": "a/1", "title": "<A>", "ends": time(20)}, {"id": "b", "starts": time(10)}])).ok();
    server.post(ITEMS, json!([{"id": "a/1", "url": "/a", "features": {}}])).ok();
    assert_eq!(
        server.rank(4)["modules"],
        json!([{"id": "front", "items": [{"id": "a/1", "title": "<A>", "url": "/a"}]}])
    );
    for (second, expected) in [(9, &["a/1"][..]), (10, &["b", "a/1"]), (19, &["b", "a/1"]), (20, &["b"])] {
        server.set_clock(second);
        assert_eq!(slate(&server.rank(4)), expected);
    }
    server.post("/v1/clock", json!({"time": time(19)})).assert_refused(409, "time: is before the clock");

    server.send("DELETE", &format!("{ITEMS}/a%2F1"), "").ok();
    server.send("DELETE", &format!("{ITEMS}/a%2F1"), "").assert_refused(404, "no item `a/1`");
    server.send("PUT", ITEMS, json!([{"id": "c"}, {"id": "d", "priority": 1}])).ok();
    assert_eq!(slate(&server.rank(4)), ["d", "c"]);
    server.send("PUT", ITEMS, server.get(ITEMS).ok()).ok();
    assert_eq!(slate(&server.rank(4)), ["d", "c"]);
    server.send("PUT", ITEMS, "[]").ok();
    assert!(slate(&server.rank(4)).is_empty());
}

#[test]
fn each_event_of_a_batch_is_judged_alone() {
    let site = Site::new(EDITORS_ONLY);
    let server = site.serve("--clock manual");
    server.set_clock(0);
    server.stock("front", 3);
    server.stock("side", 3);
    let visit =
        server.post("/v1/rank", json!({"modules": [{"id": "front", "slots": 2}, {"id": "side", "slots": 3}]})).ok();
    let token = visit["visit"].as_str().unwrap();
    let events = json!([
        click(&visit, 1),
        {"visit": token, "type": "click", "module": "front", "item": "2"},
        {"visit": token, "type": "click", "module": "side", "item": "2"},
        click(&visit, 1),
        {"visit": token[1..], "type": "click_other"},
        {"visit": token, "type": "tap"},
        {"visit": token, "type": "outcome", "module": "front", "item": "0", "name": "seconds"},
        {"visit": token, "type": "outcome", "module": "front", "item": "0", "name": "seconds", "value": 41},
        {"visit": token, "type": "click_other"},
    ]);
    let receipt = server.post("/v1/events", &events).ok();
    let faults: Vec<_> = (receipt["rejected"].as_array().unwrap().iter())
        .map(|rejected| {
            (rejected["index"].as_u64().unwrap(), rejected["reason"].as_str().unwrap().split(':').next().unwrap())
        })
        .collect();
    assert_eq!(faults, [(1, "item"), (4, "visit"), (5, "type"), (6, "value")]);
    assert_eq!((&receipt["accepted"], &receipt["duplicates"]), (&json!(4), &json!(1)));

    server.set_clock(86_401);
    let late = server.post("/v1/events", json!([click(&visit, 2)])).ok();
    assert!(late["rejected"][0]["reason"].as_str().unwrap().contains("expired"));
    assert_eq!(server.totals(), (1, 1));
}

#[test]
fn mistakes_name_their_field() {
    let site = Site::new("");
    let server = site.serve("");
    server.stock("front", 1);
    let front = r#"{"id": "front", "slots": 1}"#;
    for (path, body, field) in [
        ("/v1/rank", r#"{"modules": [{"id": "front", "slots": "4"}]}"#.to_owned(), "modules[0].slots"),
        ("/v1/rank", format!(r#"{{"modules": [{front}, {{"id": "nope", "slots": 1}}]}}"#), "modules[1].id"),
        ("/v1/rank", format!(r#"{{"modules": [{front}, {front}]}}"#), "modules[1].id"),
        ("/v1/rank", format!(r#"{{"modules": [{front}], "user": {{"features": {{"a": {{}}}}}}}}"#), "user.features.a"),
        ("/v1/rank", format!(r#"{{"modules": [{front}], "usr": {{}}}}"#), "usr"),
        (ITEMS, r#"[{"id": "a"}, {"id": "b", "ends": "2026-01-01 10:00"}]"#.into(), "[1].ends"),
        (ITEMS, r#"[{"id": "a"}, {"id": "a"}]"#.into(), "[1].id"),
        (ITEMS, r#"[{"id": "a", "features": 3}]"#.into(), "[0].features"),
    ] {
        let reply = server.post(path, &body);
        assert_eq!((reply.status, &reply.body["field"]), (400, &json!(field)), "{body}");
    }
    assert_eq!(server.get(ITEMS).ok().as_array().unwrap().len(), 1);
    server.post("/v1/rank", "{\"modules\": [").assert_refused(400, "line 1 column 13");
    server.get("/v1/modules/nope/report").assert_refused(404, "nope");
    server.get("/v2").assert_refused(404, "openapi.json");
    server.get("/v1/rank").assert_refused(405, "method");
}

#[test]
fn every_described_call_is_served_and_asks_for_a_key_if_it_says_so() {
    let site = Site::new("");
    let server = site.serve("");
    let stranger = server.with_key(None);
    assert_eq!(stranger.get("/openapi.json").ok(), *OPENAPI);
    for (path, item) in OPENAPI["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap().iter().filter(|(name, _)| *name != "parameters") {
            let reply = stranger.send(&method.to_uppercase(), &path.replace(['{', '}'], ""), "");
            assert_eq!(reply.status, if operation["security"] == json!([]) { 200 } else { 401 }, "{method} {path}");
        }
    }
}

#[test]
fn metrics_count_the_traffic_and_keep_names_as_text() {
    let site = Site::new(EDITORS_ONLY);
    let server = site.serve("--clock manual");
    server.stock("front", 2);
    server.stock("a%22%0Ab", 1);
    let visit = server.rank(1);
    server.post("/v1/events", json!([click(&visit, 1), click(&visit, 1)])).ok();
    server.set_clock(1);
    let metrics = server.get("/metrics").ok();
    for line in [
        r#"masthead_requests_total{call="rank",status="2xx"} 1"#,
        r#"masthead_events_total{result="duplicate"} 1"#,
        r#"masthead_clicks_total{module="front",bucket="editorial"} 1"#,
        r#"masthead_live_items{module="a\"\nb"} 1"#,
    ] {
        assert!(metrics.as_str().unwrap().lines().any(|found| found == line), "{line} is not in {metrics}");
    }
}

#[test]
fn a_mistake_in_the_config_is_placed_and_nothing_is_made() {
    let site = Site::new("[modules.front]\npublik = true");
    assert!(failure(site.serve_command("")).contains("masthead.toml, line 2, column 1: unknown field `publik`"));
    assert!(!site.path("data").exists());
}
