//! A web server on loopback, for feeds and webhooks.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Default)]
pub struct Mock {
    pub address: String,
    /// By path: the status with any headers, and the body.
    replies: Arc<Mutex<HashMap<String, (String, String)>>>,
    bodies: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    pub fn start() -> Mock {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Mock { address: format!("http://{}", listener.local_addr().unwrap()), ..Mock::default() };
        let own = mock.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok).map(BufReader::new) {
                let head: Vec<_> =
                    (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let length =
                    head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
                let mut body = String::new();
                (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
                own.bodies.lock().unwrap().push(body);
                let reply = own.replies.lock().unwrap().get(head[0].split(' ').nth(1).unwrap()).cloned();
                let (status, body) = reply.unwrap_or(("404 Not Found".into(), String::new()));
                write!(
                    stream.get_mut(),
                    "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                    body.len()
                )
                .ok();
            }
        });
        mock
    }

    /// Gives the path's address.
    pub fn answer(&self, path: &str, status: &str, body: &str) -> String {
        self.replies.lock().unwrap().insert(path.into(), (status.into(), body.into()));
        format!("{}{path}", self.address)
    }

    /// The body of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.bodies.lock().unwrap().clone()
    }
}
