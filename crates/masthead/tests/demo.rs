//! `masthead demo`, as a real process. `tests/browser` drives its page.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

struct Demo {
    child: Child,
    url: String,
    agent: ureq::Agent,
    /// Stands in for the system's folder of temporary files.
    temporary: TempDir,
}

fn command(address: &str, temporary: &TempDir) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_masthead"));
    command.args(["demo", "--listen", address]).env("TMPDIR", temporary.path());
    command
}

fn entries(folder: &TempDir) -> usize {
    fs::read_dir(folder.path()).unwrap().count()
}

impl Demo {
    fn start() -> Demo {
        let temporary = tempdir().unwrap();
        let mut child = command("127.0.0.1:0", &temporary).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let url = line.split(' ').find(|word| word.starts_with("http://127.0.0.1:")).unwrap().into();
        Demo { child, url, agent: ureq::Agent::config_builder().proxy(None).build().into(), temporary }
    }

    fn get(&self, path: &str) -> ureq::http::Response<ureq::Body> {
        self.agent.get(format!("{}{path}", self.url)).call().unwrap()
    }

    fn post(&self, path: &str, body: Value) -> Value {
        self.agent.post(format!("{}{path}", self.url)).send_json(body).unwrap().body_mut().read_json().unwrap()
    }

    fn scoreboard(&self) -> Value {
        self.get("/demo/scoreboard").body_mut().read_json().unwrap()
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[test]
fn the_page_is_served_under_a_strict_policy_and_a_browser_can_rank_and_click_with_no_key() {
    let demo = Demo::start();
    let mut page = demo.get("/");
    assert!(page.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'self';"));
    assert!(page.body_mut().read_to_string().unwrap().contains("Simulated readers"));

    let visitor = &demo.scoreboard()["visitors"]["main"];
    let ranked = demo.post("/v1/rank", json!({"modules": [{"id": "front", "slots": 7}], "user": {"id": visitor}}));
    let item = &ranked["modules"][0]["items"][6]["id"];
    let click = json!([{"visit": ranked["visit"], "type": "click", "module": "front", "item": item}]);
    assert_eq!(demo.post("/v1/events", click)["accepted"], 1);
}

#[test]
fn masthead_is_clearly_ahead_of_the_editors_and_they_of_random_within_four_simulated_hours() {
    let demo = Demo::start();
    let mut scoreboard = demo.scoreboard();
    while scoreboard["time"].as_str().unwrap() < "2026-01-05T11:00:00Z" {
        thread::sleep(Duration::from_millis(200));
        scoreboard = demo.scoreboard();
    }
    let buckets = scoreboard["buckets"].as_array().unwrap();
    let lowest_lift = |name: &str, over: &str| {
        buckets.iter().find(|bucket| bucket["name"] == name).unwrap()[over]["low"].as_f64().unwrap()
    };
    assert!(
        lowest_lift("main", "over_editorial") > 0.0 && lowest_lift("editorial", "over_random") > 0.0,
        "{buckets:?}"
    );
    assert!(scoreboard["points"].as_array().unwrap().len() > 50);
}

#[test]
fn every_usual_way_of_stopping_removes_the_folder() {
    for signal in ["-INT", "-TERM", "-HUP"] {
        let mut demo = Demo::start();
        assert_eq!(entries(&demo.temporary), 1);
        Command::new("kill").args([signal, &demo.child.id().to_string()]).status().unwrap();
        assert!(demo.child.wait().unwrap().success(), "{signal}");
        assert_eq!(entries(&demo.temporary), 0, "{signal}");
    }
}

#[test]
fn a_port_that_is_taken_is_named_with_the_remedy() {
    let (taken, temporary) = (TcpListener::bind("127.0.0.1:0").unwrap(), tempdir().unwrap());
    let address = taken.local_addr().unwrap().to_string();
    let output = command(&address, &temporary).output().unwrap();
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && output.stdout.is_empty() && entries(&temporary) == 0);
    assert!([&address, "--listen", "in use"].iter().all(|part| error.contains(part)), "{error}");
}
