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

    /// As the console asks, for someone who has opened the front page.
    fn ask(&self, call: &str) -> Value {
        let page = self.agent.get(&self.url).call().unwrap();
        let cookie = page.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
        let request = self.agent.get(format!("{}/v1/{call}", self.url)).header("Cookie", cookie);
        request.header("X-Masthead-Console", "1").call().unwrap().body_mut().read_json().unwrap()
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[test]
fn a_guest_sees_masthead_clearly_ahead_of_the_editors_by_the_end_of_the_morning() {
    let demo = Demo::start();
    assert_eq!(demo.ask("session"), json!({"name": "guest", "role": "editor"}));
    while demo.ask("site")["time"].as_str().unwrap() < "2026-01-05T13:00:00Z" {
        thread::sleep(Duration::from_millis(200));
    }
    let main = &demo.ask("modules/front/report")["buckets"][0];
    assert!(["over_editorial", "over_random"].iter().all(|over| main[over]["low"].as_f64().unwrap() > 0.0), "{main}");
    assert_eq!(demo.ask("health")["modules"][0]["status"], "ok");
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
