//! An HTTP client that holds every reply to the OpenAPI document.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

pub static OPENAPI: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../../server/src/assets/openapi.json")).unwrap());

#[derive(Clone)]
pub struct Client {
    pub address: String,
    key: Option<String>,
    headers: Vec<(String, String)>,
    agent: ureq::Agent,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// A string, if the reply is not JSON.
    pub body: Value,
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.status < 300, "{self:?}");
        self.body
    }

    #[track_caller]
    pub fn assert_refused(&self, status: u16, detail: &str) {
        assert!(self.status == status && self.body["detail"].as_str().unwrap().contains(detail), "{self:?}");
    }
}

impl Client {
    pub fn new(address: &str, key: Option<&str>) -> Client {
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        Client { address: address.into(), key: key.map(Into::into), headers: Vec::new(), agent }
    }

    pub fn with_key(&self, key: Option<&str>) -> Client {
        Client::new(&self.address, key)
    }

    pub fn with_header(&self, name: &str, value: &str) -> Client {
        let mut client = self.clone();
        client.headers.push((name.into(), value.into()));
        client
    }

    pub fn patch(&self, path: &str, body: impl ToString) -> Reply {
        self.send("PATCH", path, body)
    }

    /// A client with a new key of this role.
    pub fn as_role(&self, role: &str) -> Client {
        self.with_key(self.post("/v1/keys", json!({"name": role, "role": role})).ok()["key"].as_str())
    }

    pub fn try_send(&self, method: &str, path: &str, body: &str) -> Result<Reply, ureq::Error> {
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.address))
            .header("Origin", "https://news.example");
        if let Some(key) = &self.key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        // A server hangs up after a body that it has no use for, which the next request could run into.
        let body = if method == "GET" { "" } else { body };
        let (head, mut body) = self.agent.run(request.body(body)?)?.into_parts();
        let (text, content_type) = (body.read_to_string()?, body.mime_type().unwrap_or_default());
        let body = if content_type.ends_with("json") { serde_json::from_str(&text).unwrap() } else { text.into() };
        let reply = Reply { status: head.status.as_u16(), headers: head.headers, body };
        check(method, path.split('?').next().unwrap(), content_type, &reply);
        Ok(reply)
    }

    pub fn send(&self, method: &str, path: &str, body: impl ToString) -> Reply {
        self.try_send(method, path, &body.to_string()).unwrap()
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "")
    }

    pub fn post(&self, path: &str, body: impl ToString) -> Reply {
        self.send("POST", path, body)
    }

    /// Gives a module items named `0`, `1` and so on.
    pub fn stock(&self, module: &str, items: usize) {
        self.post(
            &format!("/v1/modules/{module}/items"),
            (0..items).map(|id| json!({"id": id.to_string()})).collect::<Value>(),
        )
        .ok();
    }

    pub fn rank(&self, slots: usize) -> Value {
        self.post("/v1/rank", json!({"modules": [{"id": "front", "slots": slots}]})).ok()
    }

    /// Sets a manual clock to so many seconds into 2026.
    pub fn set_clock(&self, seconds: i64) {
        self.post("/v1/clock", json!({"time": time(seconds)})).ok();
    }

    /// Visits and clicks.
    pub fn totals(&self) -> (u64, u64) {
        let report = self.get("/v1/modules/front/report").ok();
        (report["visits"].as_u64().unwrap(), report["clicks"].as_u64().unwrap())
    }
}

pub fn time(seconds: i64) -> String {
    masthead_engine::Time::from_second(1_767_225_600 + seconds).to_string()
}

/// The ids in a visit's first slate.
pub fn slate(visit: &Value) -> Vec<&str> {
    visit["modules"][0]["items"].as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap()).collect()
}

/// A click in a slot of a visit's first slate, counted from 1.
pub fn click(visit: &Value, slot: usize) -> Value {
    json!({"visit": visit["visit"], "type": "click", "module": visit["modules"][0]["id"], "item": slate(visit)[slot - 1]})
}

fn check(method: &str, path: &str, content_type: &str, reply: &Reply) {
    thread_local!(static COMPILED: RefCell<(boon::Schemas, HashMap<String, boon::SchemaIndex>)> = RefCell::default());
    let pointer = if reply.status >= 400 {
        assert_eq!(content_type, "application/problem+json");
        "/components/schemas/Problem".to_owned()
    } else if content_type == "application/json" && path != "/openapi.json" {
        let matches = |template: &&String| {
            template.split('/').count() == path.split('/').count()
                && template
                    .split('/')
                    .zip(path.split('/'))
                    .all(|(expected, part)| expected == part || expected.starts_with('{'))
        };
        let template = OPENAPI["paths"].as_object().unwrap().keys().find(matches).expect("the path is described");
        let template = template.replace('/', "~1").replace('{', "%7B").replace('}', "%7D");
        format!(
            "/paths/{template}/{}/responses/{}/content/application~1json/schema",
            method.to_lowercase(),
            reply.status
        )
    } else {
        return;
    };
    COMPILED.with_borrow_mut(|(schemas, indices)| {
        let index = *indices.entry(pointer).or_insert_with_key(|pointer| {
            let mut compiler = boon::Compiler::new();
            compiler.add_resource("file:///openapi.json", OPENAPI.clone()).unwrap();
            compiler.compile(&format!("file:///openapi.json#{pointer}"), schemas).unwrap()
        });
        schemas.validate(&reply.body, index).unwrap_or_else(|error| panic!("{method} {path}: {error:#}"));
    });
}

/// Waits for what another thread of the server is to do.
#[track_caller]
pub fn eventually(mut is_done: impl FnMut() -> bool) {
    let done = (0..1_200).any(|_| {
        is_done() || {
            std::thread::sleep(std::time::Duration::from_millis(50));
            false
        }
    });
    assert!(done, "it never happened");
}
