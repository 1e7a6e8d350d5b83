use serde_json::{Value, json};

use crate::client::{click, slate};
use crate::process::Site;

#[test]
fn each_limit_can_be_reached_and_not_passed() {
    let site = Site::new("");
    let server = site.serve("");
    (0..21).for_each(|module| server.stock(&module.to_string(), 100));
    server.stock("front", 10_000);
    server.post("/v1/modules/front/items", json!([{"id": "one more"}])).assert_refused(400, "10000");

    let front = json!([{"id": "front", "slots": 1}]);
    let requests: [(usize, &dyn Fn(usize) -> Value); 5] = [
        (100, &|slots| json!({"modules": [{"id": "front", "slots": slots}]})),
        (
            20,
            &|count| json!({"modules": (0..count).map(|id| json!({"id": id.to_string(), "slots": 100})).collect::<Value>()}),
        ),
        (512, &|bytes| json!({"modules": front, "user": {"id": "u".repeat(bytes)}})),
        (512, &|bytes| json!({"modules": [{"id": "front", "slots": 1, "candidates": ["1", "c".repeat(bytes)]}]})),
        (
            4_096,
            &|count| json!({"modules": front, "user": {"features": (0..count).map(|n| (n.to_string(), n)).collect::<Value>()}}),
        ),
    ];
    for (limit, request) in requests {
        let visit = server.post("/v1/rank", request(limit)).ok();
        assert_eq!(server.post("/v1/events", json!([click(&visit, slate(&visit).len())])).ok()["accepted"], 1);
        server.post("/v1/rank", request(limit + 1)).assert_refused(400, &limit.to_string());
    }
    server.post("/v1/modules/side/items", json!([{"id": "é".repeat(257)}])).assert_refused(400, "[0].id: is 514 bytes");
    server.post(&format!("/v1/modules/{}/items", "m".repeat(513)), "[]").assert_refused(400, "module: is 513 bytes");
}

#[test]
fn a_body_past_its_limit_gets_a_refusal_that_the_sender_can_read() {
    let site = Site::new("");
    let server = site.serve("");
    let rank = r#"{"modules": [{"id": "front", "slots": 1}]}"#;
    for (path, body, limit) in
        [("/v1/modules/front/items", "[]", 32 << 20), ("/v1/events", "[]", 1 << 20), ("/v1/rank", rank, 1 << 20)]
    {
        let padded = |length: usize| body.to_owned() + &" ".repeat(length - body.len());
        server.post(path, padded(limit)).ok();
        server.post(path, padded(limit + 1)).assert_refused(413, "MiB");
        server.with_key(None).post(path, padded(limit)).assert_refused(401, "key");
    }
}

#[test]
fn idle_connections_past_the_limit_of_descriptors_keep_nobody_out() {
    let site = Site::new("");
    let server = site.serve("");
    server.stock("front", 2);
    let limit = ["--nofile=200:200", "--pid", &server.id().to_string()];
    assert!(std::process::Command::new("prlimit").args(limit).status().unwrap().success());
    let connect = |_| std::net::TcpStream::connect(server.address.trim_start_matches("http://")).unwrap();
    let _idle: Vec<_> = (0..300).map(connect).collect();
    let newcomer = server.with_key(Some(crate::process::ADMIN_KEY));
    newcomer.stock("front", 3);
    assert_eq!(crate::client::slate(&newcomer.rank(3)).len(), 3);
}

#[test]
fn a_large_reply_arrives_whole_and_gives_back_its_room() {
    let site = Site::alone("");
    let server = site.serve("");
    let item = json!({"id": "a", "text": "word ".repeat(1_800_000)});
    server.post("/v1/modules/front/items", json!([item])).ok();
    (0..32).for_each(|_| assert!(server.get("/v1/modules/front/items/a").ok()["text"] == item["text"]));
}

#[test]
fn strangers_who_stall_in_large_bodies_do_not_hold_up_a_caller_with_a_key() {
    let site = Site::alone("modules.front.public = true");
    let server = site.serve("");
    server.stock("front", 2);
    let stall = |number: usize| {
        let mut stream = std::net::TcpStream::connect(server.address.trim_start_matches("http://")).unwrap();
        let (path, length) = [("rank", 20_000), ("session", 1)][number % 2];
        let head = "X-Masthead-Console: 1\r\nTransfer-Encoding: chunked";
        let request = format!("POST /v1/{path} HTTP/1.1\r\n{head}\r\n\r\n{length:x}\r\n{}\r\n", " ".repeat(length));
        std::io::Write::write_all(&mut stream, request.as_bytes()).map(|()| stream).unwrap()
    };
    let _stalled: Vec<_> = (0..140).map(stall).collect();
    let visit = format!("{}{}", json!({"modules": [{"id": "front", "slots": 2}]}), " ".repeat(100_000));
    assert_eq!(crate::client::slate(&server.post("/v1/rank", visit).ok()).len(), 2);
}
