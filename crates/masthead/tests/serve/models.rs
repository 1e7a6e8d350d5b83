use std::fs;

use masthead_engine::rank::seeded;
use rand::RngExt;
use serde_json::{Value, json};

use crate::client::{click, slate};
use crate::process::{Server, Site, failure};

const HABITS: [&str; 2] = ["chess", "sport"];

fn visit(server: &Server, habit: &str) -> Value {
    let user = json!({"features": {"habits": [habit]}});
    server.post("/v1/rank", json!({"modules": [{"id": "front", "slots": 1}], "user": user})).ok()
}

/// Readers of chess click item 1 and readers of sport item 2. Each second has 100 visits.
fn read(server: &Server, seconds: std::ops::RangeInclusive<i64>) {
    for second in seconds {
        let mut rng = seeded(second as u64, []);
        let clicks = (0..100).filter_map(|number| {
            let visit = visit(server, HABITS[number % 2]);
            let is_liked = slate(&visit)[0] == (1 + number % 2).to_string();
            rng.random_bool(if is_liked { 0.5 } else { 0.05 }).then(|| click(&visit, 1))
        });
        server.post("/v1/events", clicks.collect::<Value>()).ok();
        server.set_clock(second);
    }
}

/// Half of all visits fall in the random bucket, so this is what most get.
fn favourites(server: &Server) -> [String; 2] {
    HABITS.map(|habit| {
        let shown: Vec<String> = (0..60).map(|_| slate(&visit(server, habit))[0].into()).collect();
        shown.iter().max_by_key(|id| shown.iter().filter(|other| other == id).count()).unwrap().clone()
    })
}

fn segments(server: &Server) -> usize {
    server.get("/v1/modules/front/report").ok()["buckets"][0]["segments"].as_array().unwrap().len()
}

#[test]
fn a_server_fits_segments_to_its_own_traffic_and_keeps_them_through_a_crash() {
    let site = Site::new("policy = 'emp-kmeans'\nbuckets.random.share = 0.5");
    let server = site.serve("--clock manual --seed 1");
    server.set_clock(0);
    server.stock("front", 4);
    read(&server, 1..=19);
    assert_eq!(segments(&server), 0);
    read(&server, 20..=20);
    assert_eq!((segments(&server), favourites(&server)), (2, ["1", "2"].map(String::from)));
    drop(server);
    assert_eq!(favourites(&site.serve("--clock manual")), ["1", "2"]);
}

#[test]
fn a_new_file_is_warmed_and_swapped_in_while_a_missing_or_damaged_one_is_not() {
    let site = Site::new(
        "policy = 'mine'\nbuckets.random.share = 0.5\nmodels.own.file = 'own.model'\n\
         policies.mine = { preset = 'emp', segments = 'own' }",
    );
    let refusal = failure(site.serve_command("--clock manual"));
    assert!(refusal.contains("cannot load model `own`") && refusal.contains("own.model"), "{refusal}");

    fs::write(site.path("users.csv"), "id,habits\na,chess\nb,sport\n").unwrap();
    site.run("segment kmeans --users users.csv --segments 1 --out own.model");
    let server = site.serve("--clock manual --seed 1");
    server.set_clock(0);
    server.stock("front", 4);
    read(&server, 1..=10);
    let [chess, sport] = favourites(&server);
    assert_eq!(chess, sport);

    site.run("segment kmeans --users users.csv --segments 2 --out own.model");
    server.set_clock(11);
    assert_eq!(favourites(&server), ["1", "2"]);
    fs::write(site.path("own.model"), "half a file").unwrap();
    server.set_clock(12);
    assert_eq!(favourites(&server), ["1", "2"]);
}

#[test]
fn interests_from_clicks_reach_the_export() {
    let site = Site::new("");
    let server = site.serve("--clock manual");
    server.set_clock(0);
    server.post("/v1/modules/front/items", json!([{"id": "a", "features": {"section": "sport"}}])).ok();
    for second in 1..=2 {
        let visit =
            server.post("/v1/rank", json!({"modules": [{"id": "front", "slots": 1}], "user": {"id": "7"}})).ok();
        server.post("/v1/events", json!([click(&visit, 1)])).ok();
        server.set_clock(second);
    }
    let known: Value =
        crate::export::rows(&site).iter().map(|row| json!([row["past_clicks"], row["interests"]])).collect();
    assert_eq!(known, json!([[0, null], [1, ["section:sport"]]]));
}
