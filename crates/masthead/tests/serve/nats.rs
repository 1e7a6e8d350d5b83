//! Starts and stops NATS servers.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::client::eventually;

pub struct Nats {
    folder: TempDir,
    /// For each server: its ports for clients, for the other servers and for monitoring.
    ports: Vec<[u16; 3]>,
    children: Vec<Option<Child>>,
}

impl Nats {
    pub fn start(servers: usize) -> Nats {
        let listeners: Vec<_> =
            (0..servers).map(|_| [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap())).collect();
        let ports = listeners.into_iter().map(|own| own.map(|each| each.local_addr().unwrap().port())).collect();
        let mut nats = Nats { folder: TempDir::new().unwrap(), ports, children: (0..servers).map(|_| None).collect() };
        (0..servers).for_each(|server| nats.revive(server));
        nats
    }

    pub fn urls(&self) -> String {
        self.addresses(0)
    }

    /// This is `kill -9`.
    pub fn kill(&mut self, server: usize) {
        if let Some(mut child) = self.children[server].take() {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    }

    pub fn revive(&mut self, server: usize) {
        let [clients, routes, monitor] = self.ports[server];
        let mut flags = format!("-js -a 127.0.0.1 -p {clients} -m {monitor} -n n{server} -sd {server}");
        if self.ports.len() > 1 {
            flags +=
                &format!(" --cluster_name test --cluster nats://127.0.0.1:{routes} --routes {}", self.addresses(1));
        }
        let mut command = Command::new("nats-server");
        command.args(flags.split(' ')).current_dir(self.folder.path()).stderr(Stdio::null());
        self.children[server] = Some(command.spawn().expect("nats-server is on the PATH"));
        eventually(|| TcpStream::connect(("127.0.0.1", clients)).is_ok());
    }

    /// Of Masthead's stream.
    pub fn leader(&self) -> usize {
        let url = format!("http://127.0.0.1:{}/jsz?streams=true", self.ports[0][2]);
        let report: serde_json::Value = ureq::get(url).call().unwrap().body_mut().read_json().unwrap();
        let streams = report["account_details"][0]["stream_detail"].as_array().unwrap();
        let stream = streams.iter().find(|stream| stream["name"] == "MASTHEAD").unwrap();
        stream["cluster"]["leader"].as_str().unwrap()[1..].parse().unwrap()
    }

    fn addresses(&self, port: usize) -> String {
        self.ports.iter().map(|ports| format!("nats://127.0.0.1:{}", ports[port])).collect::<Vec<_>>().join(",")
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        (0..self.children.len()).for_each(|server| self.kill(server));
    }
}
