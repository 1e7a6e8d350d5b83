use serde_json::{Value, json};

use crate::client::{Client, slate};
use crate::process::Site;

/// North clicks item 0 and south item 1. Everyone sometimes clicks item 2, and reads it far longer.
fn teach(server: &Client) {
    for number in 0..1_500 {
        if number % 100 == 0 {
            server.set_clock(3 * number);
        }
        let (region, liked) = [("north", "0"), ("south", "1")][number as usize % 2];
        let visit = server
            .post(
                "/v1/rank",
                json!({"modules": [{"id": "front", "slots": 1}], "user": {"features": {"region": region}}}),
            )
            .ok();
        let (item, lot) = (slate(&visit)[0], number / 2 % 10);
        if item == liked && lot < 5 || item == "2" && lot < 3 {
            let click = json!({"visit": visit["visit"], "type": "click", "module": "front", "item": item});
            let mut read = click.clone();
            (read["type"], read["name"], read["value"]) =
                (json!("outcome"), json!("seconds"), json!(if item == "2" { 200 } else { 10 }));
            server.post("/v1/events", json!([click, read])).ok();
        }
    }
    server.set_clock(4_800);
}

fn usual(group: &Value) -> Vec<&str> {
    group["slate"].as_array().unwrap().iter().map(|slot| slot["id"].as_str().unwrap()).collect()
}

#[test]
fn editors_see_who_gets_what_how_it_has_done_and_what_a_trade_would_bring() {
    let site = Site::new("buckets.random.share = 0.5");
    let server = site.serve("--clock manual --seed 1");
    server.stock("front", 4);
    assert_eq!(server.get("/v1/modules/front/overview").ok()["visitors"], 0);
    teach(&server);
    let overview = server.get("/v1/modules/front/overview").ok();
    let groups = overview["groupings"][0]["groups"].as_array().unwrap();
    assert_eq!(
        groups.iter().map(|group| (group["name"].as_str().unwrap(), usual(group)[0])).collect::<Vec<_>>(),
        [("north", "0"), ("south", "1")]
    );
    assert!(groups[0]["slate"][0]["reasons"].as_array().unwrap().iter().any(|reason| reason["cause"] == "tastes"));

    let course = server.get("/v1/modules/front/items/2/course").ok();
    let sum = |field| course.as_array().unwrap().iter().map(|point| point[field].as_f64().unwrap()).sum::<f64>();
    let item = &server.get("/v1/modules/front/report").ok()["items"][2];
    assert_eq!([sum("clicks"), sum("exposure")], ["clicks", "showings"].map(|field| item[field].as_f64().unwrap()));

    let offers = server.get("/v1/modules/front/trade-offs").ok();
    let curve = offers[0]["curve"].as_array().unwrap();
    assert!(curve.last().unwrap()["value"].as_f64().unwrap() > 3.0 * curve[0]["value"].as_f64().unwrap(), "{offers}");
    server.patch("/v1/modules/front", json!({"trade_off": {"outcome": "seconds", "keep_clicks": 0.0}})).ok();
    server.set_clock(5_100);
    assert_eq!(usual(&server.get("/v1/modules/front/overview").ok()["everyone"]), ["2"]);
    server.post("/v1/rules", json!({"type": "pin", "module": "front", "item": "3", "slot": 1})).ok();
    let slot = &server.get("/v1/modules/front/overview").ok()["everyone"]["slate"][0];
    assert_eq!((&slot["id"], &slot["chosen_by"]), (&json!("3"), &json!("pin")));
}

#[test]
fn an_item_that_no_page_offers_is_not_said_to_be_showing() {
    let site = Site::new("");
    let server = site.serve("--clock manual");
    server.set_clock(0);
    let items = ["a", "b", "c"].map(|id| json!({"id": id, "url": format!("https://news.example/{id}/")}));
    server.post("/v1/modules/front/items", json!(items)).ok();
    let links = ["http://localhost/c?utm_source=x", "https://www.news.example/b"];
    let visit = server
        .post("/v1/rank", json!({"modules": [{"id": "front", "slots": 3, "candidates": links, "match_links": true}]}))
        .ok();
    assert_eq!(visit["modules"][0]["candidates"], json!(["c", "b"]));
    server.set_clock(1);
    assert!(!usual(&server.get("/v1/modules/front/overview").ok()["everyone"]).contains(&"a"));
    assert_eq!(server.get("/v1/modules/front/items/a/showing").ok()["status"], "not_offered");
}
