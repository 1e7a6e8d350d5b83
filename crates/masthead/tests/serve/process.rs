//! Starts and stops servers.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::{fs, thread};

use tempfile::TempDir;

use crate::client::Client;
use crate::nats::Nats;

pub const ADMIN_KEY: &str = "the-admin-key";

/// A data folder and a config file.
pub struct Site {
    folder: TempDir,
    /// Its own, when the tests are run on NATS.
    nats: Option<Nats>,
}

pub struct Server {
    child: Child,
    admin: Client,
}

impl Site {
    pub fn new(config: &str) -> Site {
        Site { nats: std::env::var_os("MASTHEAD_TEST_ON_NATS").map(|_| Nats::start(1)), ..Site::alone(config) }
    }

    /// For a test of what only a server that is alone does, or one that brings its own NATS.
    pub fn alone(config: &str) -> Site {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("masthead.toml"), config).unwrap();
        Site { folder, nats: None }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_masthead"));
        command.current_dir(self.folder.path()).args(arguments.split_whitespace()).env("MASTHEAD_ADMIN_KEY", ADMIN_KEY);
        command.envs(self.nats.as_ref().map(|nats| ("MASTHEAD_NATS", nats.urls())));
        command
    }

    pub fn serve_command(&self, flags: &str) -> Command {
        self.command(&format!("serve --data data --listen 127.0.0.1:0 --config masthead.toml {flags}"))
    }

    pub fn serve(&self, flags: &str) -> Server {
        Server::start(self.serve_command(flags))
    }

    /// The JSON that a command prints.
    pub fn run(&self, arguments: &str) -> serde_json::Value {
        let Output { status, stdout, stderr } = self.command(arguments).arg("--json").output().unwrap();
        assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
        serde_json::from_slice(&stdout).unwrap()
    }

    /// The data folder's files whose names begin with `prefix`, in order.
    pub fn files(&self, prefix: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path("data")).unwrap().map(Result::unwrap);
        let mut paths: Vec<_> = entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
            .map(|entry| entry.path())
            .collect();
        paths.sort();
        paths
    }
}

/// What a command that must fail says.
pub fn failure(mut command: Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

impl Server {
    pub fn start(mut command: Command) -> Server {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // Passed on in this way, the server's log is shown only for a test that fails.
        let log = BufReader::new(child.stderr.take().unwrap());
        thread::spawn(move || log.lines().map_while(Result::ok).for_each(|line| eprintln!("{line}")));
        let greeting = BufReader::new(child.stdout.take().unwrap()).lines().next().expect("the server starts").unwrap();
        Server { child, admin: Client::new(greeting.split_once("listening on ").unwrap().1, Some(ADMIN_KEY)) }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn terminate(&self) {
        self.signal("TERM");
    }

    pub fn signal(&self, name: &str) {
        assert!(Command::new("kill").args(["-s", name, &self.id().to_string()]).status().unwrap().success());
    }

    pub fn wait(mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }
}

impl Deref for Server {
    type Target = Client;
    fn deref(&self) -> &Client {
        &self.admin
    }
}

/// This is `kill -9`.
impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
