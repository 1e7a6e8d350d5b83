use serde_json::{Value, json};

use crate::client::{Client, click, slate};
use crate::process::Site;

const GOOGLEBOT: &str = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)";

fn reader(server: &Client, number: usize) -> Client {
    server.with_key(None).with_header("X-Forwarded-For", &format!("198.18.{}.{}", number / 256, number % 256))
}

#[test]
fn a_crawler_gets_the_editors_order_under_the_rules_and_teaches_nothing() {
    let site = Site::new("modules.front.public = true\nbuckets = { random.share = 1, editorial.share = 0 }");
    let server = site.serve("--clock manual");
    server.stock("front", 8);
    server.post("/v1/rules", json!({"type": "pull", "item": "1"})).ok();
    server.post("/v1/rules", json!({"type": "pin", "module": "front", "item": "7", "slot": 1})).ok();
    let crawler = server.with_key(None).with_header("User-Agent", GOOGLEBOT);
    for second in 0..5 {
        server.set_clock(second);
        let passed_on = json!({"modules": [{"id": "front", "slots": 4}], "user": {"agent": GOOGLEBOT}});
        for visit in [crawler.rank(4), server.post("/v1/rank", passed_on).ok()] {
            assert_eq!(slate(&visit), ["7", "0", "2", "3"]);
            assert_eq!(crawler.post("/v1/events", json!([click(&visit, 1)])).ok()["accepted"], 0);
        }
    }
    server.with_key(None).with_header("User-Agent", "Mozilla/5.0 (Linux; Android 11; CUBOT X50)").rank(4);
    server.set_clock(5);
    assert_eq!(server.totals(), (1, 0));
}

#[test]
fn a_client_that_clicks_in_a_loop_counts_as_one_reader_whatever_it_claims() {
    let site = Site::new("modules.front.public = true\npublic.requests_a_second = 10000");
    let server = site.serve("--clock manual --seed 1");
    server.set_clock(0);
    server.stock("front", 4);
    let send = |client: &Client, visit: &Value, id: &str| {
        client
            .post("/v1/events", json!([{"visit": visit["visit"], "type": "click", "module": "front", "item": id}]))
            .ok()
    };
    for number in 0..200 {
        let (reader, liked) = (reader(&server, number), ["0", "0", "1", "2"].get(number % 10));
        let visit = reader.rank(4);
        liked.map(|id| send(&reader, &visit, id));
    }
    let (ask, mut accepted) = (json!({"modules": [{"id": "front", "slots": 4}], "consent": true}), 0);
    for turn in 0..300 {
        let looper =
            server.with_key(None).with_header("X-Forwarded-For", &format!("198.19.0.{}, 192.0.2.1", turn % 256));
        accepted += send(&looper, &looper.post("/v1/rank", &ask).ok(), "3")["accepted"].as_u64().unwrap();
    }
    server.set_clock(600);
    let (visits, clicks) = server.totals();
    assert!(accepted == 1 && clicks == 81 && visits < 210, "{accepted} {visits} {clicks}");
    let report = server.get("/v1/modules/front/report").ok();
    let estimate = |at: usize| report["items"][at]["estimate"].as_f64().unwrap();
    assert!((0..3).all(|at| estimate(at) > 2.0 * estimate(3)), "{report}");
}

#[test]
fn a_public_event_can_be_resent_and_an_outcome_is_held_to_what_a_page_can_know() {
    let site = Site::new("modules.front.public = true");
    let server = site.serve("");
    server.stock("front", 1);
    let (reader, send) =
        (reader(&server, 1), |client: &Client, event: Value| client.post("/v1/events", json!([event])).ok());
    let visit = reader.rank(1);
    assert_eq!([0, 1].map(|_| send(&reader, click(&visit, 1))["duplicates"].clone()), [0, 1]);
    for (name, value, accepted) in [("revenue", 1.0, 0), ("seconds", 1e9, 0), ("seconds", 40.0, 1)] {
        let outcome = json!({"visit": visit["visit"], "type": "outcome", "module": "front", "item": "0", "name": name, "value": value});
        assert_eq!(send(&reader, outcome)["accepted"], accepted, "{name} {value}");
    }
}

#[test]
fn the_rate_limit_is_for_each_client_behind_a_listed_proxy_and_for_the_peer_otherwise() {
    for (proxies, is_told_apart) in [("['127.0.0.1']", true), ("[]", false)] {
        let site = Site::new(&format!(
            "modules.front.public = true\npublic = {{ requests_a_second = 1, proxies = {proxies} }}"
        ));
        let server = site.serve("");
        server.stock("front", 1);
        let (busy, ask) = (reader(&server, 1), json!({"modules": [{"id": "front", "slots": 1}]}));
        let refusal = (0..1_000).map(|_| busy.post("/v1/rank", &ask)).find(|reply| reply.status == 429).unwrap();
        assert!(
            refusal.headers.contains_key("retry-after") && refusal.headers.contains_key("access-control-allow-origin")
        );
        assert_eq!((2..10).all(|other| reader(&server, other).post("/v1/rank", &ask).status == 200), is_told_apart);
        server.rank(1);
    }
}
