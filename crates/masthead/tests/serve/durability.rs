use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::client::{Client, click};
use crate::process::{ADMIN_KEY, Server, Site, failure};

/// Ranks and clicks until the server dies. Gives the clicks that were acknowledged, and those left to send again.
fn click_until_killed(client: &Client, mut unanswered: Vec<Value>) -> (Vec<Value>, Vec<Value>) {
    let mut acknowledged = Vec::new();
    loop {
        let Ok(reply) = client.try_send("POST", "/v1/events", &json!(unanswered).to_string()) else { break };
        assert_eq!(reply.ok()["rejected"], json!([]));
        acknowledged.append(&mut unanswered);
        for slot in [1, 2, 3] {
            let Ok(visit) = client.try_send("POST", "/v1/rank", r#"{"modules": [{"id": "front", "slots": 3}]}"#) else {
                break;
            };
            unanswered.push(click(&visit.ok(), slot));
        }
    }
    (acknowledged, unanswered)
}

#[test]
fn twenty_kills_under_load_lose_no_acknowledged_click_and_count_none_twice() {
    // A small journal, so that kills also land among new segments, checkpoints and retention.
    let site = Site::new("journal.max_megabytes = 1");
    site.serve("").stock("front", 10);
    let (mut acknowledged, mut unanswered) = (Vec::new(), vec![Vec::new(); 6]);
    for round in 0..20 {
        let server = site.serve("");
        let (counted, in_doubt) = (server.totals().1 as usize, unanswered.iter().map(Vec::len).sum::<usize>());
        assert!((acknowledged.len()..=acknowledged.len() + in_doubt).contains(&counted), "round {round}");
        let readers: Vec<_> = (unanswered.drain(..))
            .map(|retries| {
                let client = server.with_key(Some(ADMIN_KEY));
                thread::spawn(move || click_until_killed(&client, retries))
            })
            .collect();
        thread::sleep(Duration::from_millis(150 + round * 13));
        drop(server);
        for (answered, left) in readers.into_iter().map(|reader| reader.join().unwrap()) {
            acknowledged.extend(answered);
            unanswered.push(left);
        }
    }

    let (server, unanswered) = (site.serve(""), unanswered.concat());
    server.post("/v1/events", json!(unanswered)).ok();
    for batch in acknowledged.chunks(2_000) {
        assert_eq!(server.post("/v1/events", json!(batch)).ok()["duplicates"], batch.len());
    }
    server.stock("front", 10);
    assert_eq!(server.totals().1 as usize, acknowledged.len() + unanswered.len());
    assert!(acknowledged.len() > 100);
    println!("{} acknowledged clicks", acknowledged.len());
}

#[test]
fn visits_reach_the_disk_without_any_event() {
    let site = Site::new("");
    let server = site.serve("");
    server.stock("front", 2);
    server.rank(1);
    assert!((0..1_000).any(|_| site.run("export --data data --out log.csv")["visits"] == 1));
    drop(server);
    assert_eq!(site.serve("").totals(), (1, 0));
}

#[test]
fn a_graceful_stop_finishes_the_request_in_hand_and_keeps_every_visit_and_the_time() {
    let site = Site::new("");
    let server = site.serve("--clock manual");
    server.set_clock(500);
    server.stock("front", 2);
    let body = r#"{"modules": [{"id": "front", "slots": 1}]}"#;
    let address = server.address.trim_start_matches("http://");
    let mut slow = TcpStream::connect(address).unwrap();
    let head = format!("POST /v1/rank HTTP/1.1\r\nAuthorization: Bearer {ADMIN_KEY}\r\nExpect: 100-continue");
    write!(slow, "{head}\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
    slow.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    (0..50).for_each(|_| drop(server.rank(1)));

    server.terminate();
    while TcpStream::connect(address).is_ok() {
        thread::sleep(Duration::from_millis(5));
    }
    slow.write_all(body.as_bytes()).unwrap();
    assert!(std::io::read_to_string(slow).unwrap().starts_with("HTTP/1.1 200"));
    assert!(server.wait().success());

    let server = site.serve("--clock manual");
    assert_eq!((server.totals(), site.files("checkpoint").is_empty()), ((51, 0), false));
    server.post("/v1/clock", json!({"time": crate::client::time(499)})).assert_refused(409, "never moves back");
}

#[test]
fn a_second_server_on_the_same_folder_is_refused() {
    let site = Site::new("");
    let server = site.serve("");
    assert!(failure(site.serve_command("")).contains("data is in use by another Masthead server"));
    assert!(failure(site.command("verify --data data --repair")).contains("in use"));
    server.stock("front", 1);
}

#[test]
#[cfg(target_os = "linux")]
fn when_the_disk_takes_no_more_ranking_goes_on_and_writes_are_refused_until_it_does() {
    let site = Site::alone("");
    let server = site.serve("");
    server.stock("front", 3);
    let limit_files = |bytes: &str| {
        let limit =
            Command::new("prlimit").args(["--pid", &server.id().to_string(), &format!("--fsize={bytes}:")]).status();
        assert!(limit.unwrap().success());
    };
    limit_files(&(fs::metadata(&site.files("journal")[0]).unwrap().len() + 30).to_string());
    let clicks: Value = (0..30).map(|_| click(&server.rank(2), 1)).collect();
    server.post("/v1/events", &clicks).assert_refused(503, "cannot be written");
    server.post("/v1/modules/front/items", json!([{"id": "new"}])).assert_refused(503, "cannot be written");
    assert_eq!(server.get("/v1/alarms").ok()[0]["kind"], "journal_failing");
    assert_eq!((server.get("/readyz").status, crate::client::slate(&server.rank(9)).len()), (200, 3));

    limit_files("unlimited");
    assert_eq!(server.post("/v1/events", &clicks).ok()["accepted"], 30);
    assert_eq!(server.get("/v1/alarms").ok(), json!([]));
    drop(server);
    assert_eq!(site.serve("").totals(), (31, 30));
    assert!(crate::export::rows(&site).last().is_some_and(|row| row["gap"] == 1));
}

fn damaged(stop: impl FnOnce(Server)) -> Site {
    let site = Site::alone("");
    let server = site.serve("");
    server.stock("front", 3);
    (0..20).for_each(|_| drop(server.post("/v1/events", json!([click(&server.rank(1), 1)]))));
    stop(server);
    let mut journal = fs::read(&site.files("journal")[0]).unwrap();
    let middle = journal.len() / 2;
    journal[middle..middle + 30].fill(0xFF);
    fs::write(&site.files("journal")[0], journal).unwrap();
    site
}

#[test]
fn damage_that_a_start_needs_stops_it_until_it_is_repaired() {
    let site = damaged(drop);
    for command in [site.serve_command(""), site.command("export --data data --out log.csv")] {
        assert!(failure(command).contains("journal-00000000000000000000 is damaged from byte"));
    }
    assert!(!site.path("log.csv").exists() && failure(site.command("verify --data data")).contains("--repair"));
    assert_eq!(site.run("verify --data data --repair")["damage"].as_array().unwrap().len(), 1);
    assert!((18..20).contains(&site.serve("").totals().1));
}

#[test]
fn damage_behind_the_checkpoint_loses_no_total_and_raises_an_alarm() {
    let site = damaged(|server| {
        server.terminate();
        server.wait();
    });
    let server = site.serve("");
    assert_eq!(server.totals(), (20, 20));
    assert!((0..600).any(|_| {
        thread::sleep(Duration::from_millis(50));
        server.get("/v1/alarms").ok()[0]["kind"] == "data_damaged"
    }));
}
