use std::fs;

use masthead_engine::rank::seeded;
use rand::RngExt;
use serde_json::{Value, json};

use crate::client::{click, slate};
use crate::process::{Site, failure};

pub fn rows(site: &Site) -> Vec<Value> {
    site.run("export --data data --out log.jsonl");
    fs::read_to_string(site.path("log.jsonl"))
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn a_row_joins_a_shown_item_to_its_events_however_late_they_came() {
    // Segments of an hour, so that the late click lies several past its visit.
    let site = Site::new(
        "journal.retention = '8h'\nmodules.side.wait_for_views = true\nbuckets = { editorial.share = 1, random.share = 0 }",
    );
    let server = site.serve("--clock manual");
    server.set_clock(0);
    server.stock("front", 4);
    server.stock("side", 3);
    let modules =
        json!([{"id": "front", "slots": 2, "candidates": ["3", "1", "gone", "0"]}, {"id": "side", "slots": 3}]);
    let visit = server
        .post("/v1/rank", json!({"modules": modules, "user": {"features": {"age": 34, "habits": ["h1", "h9"]}}}))
        .ok();
    let token = &visit["visit"];
    let early = json!([
        {"visit": token, "type": "view", "module": "side", "item": "2"},
        {"visit": token, "type": "outcome", "module": "front", "item": "1", "name": "seconds", "value": 41},
    ]);
    server.post("/v1/events", early).ok();
    (1..5).for_each(|hour| server.set_clock(hour * 3_600));
    server.post("/v1/events", json!([click(&visit, 2), {"visit": token, "type": "click_other"}])).ok();
    assert!(site.files("journal").len() > 3);

    let rows = rows(&site);
    let picked = |row: &Value| {
        json!([row["module"], row["slot"], row["item"], row["click"], row["outcome_seconds"], row["pool"]])
    };
    let expected = json!([
        ["front", 1, "3", 0, null, ["3", "1", "0"]],
        ["front", 2, "1", 1, 41.0, ["3", "1", "0"]],
        // The page has item 1 already.
        ["side", 2, "2", 0, null, ["0", "1", "2"]],
    ]);
    assert_eq!(rows.iter().map(picked).collect::<Value>(), expected);
    let shared = |row: &Value| {
        json!([row["time"], row["bucket"], row["propensity"], row["click_other"], row["age"], row["habits"]])
    };
    assert!(
        rows.iter()
            .all(|row| shared(row) == json!(["2026-01-01T00:00:00.000Z", "editorial", 1.0, 1, 34.0, ["h1", "h9"]])),
        "{rows:?}"
    );
}

#[test]
fn the_export_of_a_live_server_tells_evaluate_what_other_policies_would_get() {
    let rates = [0.1, 0.2, 0.9, 0.3];
    let site = Site::new("buckets = { random.share = 0.25, editorial.share = 0.25 }");
    let (server, mut rng) = (site.serve("--clock manual --seed 1"), seeded(1, []));
    server.set_clock(0);
    server.stock("front", rates.len());
    for second in 1..=40 {
        let visits = (0..100).map(|_| server.rank(1));
        let clicked = visits.filter(|visit| rng.random_bool(rates[slate(visit)[0].parse::<usize>().unwrap()]));
        server.post("/v1/events", clicked.map(|visit| click(&visit, 1)).collect::<Value>()).ok();
        server.set_clock(second);
    }
    for log in ["log.csv", "log.parquet"] {
        site.run(&format!("export --data data --out {log}"));
        let evaluation =
            site.run(&format!("evaluate {log} --policy random --policy editorial --policy auto --estimator ips"));
        assert_eq!((evaluation["rows"].as_u64().unwrap(), evaluation["clicks"].as_u64().unwrap()), server.totals());
        for (policy, truth) in [("random", 0.375), ("editorial", 0.1), ("auto", 0.88)] {
            let result =
                evaluation["results"].as_array().unwrap().iter().find(|result| result["policy"] == policy).unwrap();
            assert!((result["ctr"].as_f64().unwrap() - truth).abs() < 0.03, "{result}");
        }
    }
}

#[test]
fn a_folder_without_a_journal_is_named_and_leaves_no_output() {
    let site = Site::new("");
    assert!(failure(site.command("export --data . --out log.csv")).contains("is not a Masthead data folder"));
    assert!(failure(site.command("export --data nowhere --out log.csv")).contains("nowhere"));
    assert!(!site.path("log.csv").exists());
}

#[test]
fn the_widest_visit_exports_to_a_table_that_can_be_read_and_leaves_room_for_the_sites_own_features() {
    let site = Site::new("");
    let server = site.serve("--clock manual");
    server.stock("front", 2);
    let visit = |features: Value| {
        server.post("/v1/rank", json!({"modules": [{"id": "front", "slots": 1}], "user": {"features": features}}))
    };
    visit(json!({"n".repeat(513): 1})).assert_refused(400, "512");
    visit((0..4_096).map(|name| (format!("{name:0>200}"), 1)).collect()).ok();
    (0..2).for_each(|age| drop(visit(json!({"age": age})).ok()));
    server.set_clock(0);
    assert_eq!(site.run("export --data data --out log.csv")["warnings"].as_array().unwrap().len(), 1);
    assert_eq!(site.run("evaluate log.csv --policy random --features age")["rows"], 3);
}
