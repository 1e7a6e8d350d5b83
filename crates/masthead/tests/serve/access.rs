use std::fs;
use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::client::{click, time};
use crate::process::{Server, Site};

fn rank(module: &str, rest: Value) -> Value {
    let mut request = rest;
    request["modules"] = json!([{"id": module, "slots": 1}]);
    request
}

#[test]
fn each_role_may_do_its_own_work_and_no_other_until_its_key_is_revoked() {
    let site = Site::new("");
    let server = site.serve("--clock manual");
    server.stock("front", 1);
    let keys = ["editor", "serving", "monitor"].map(|role| {
        (role, server.post("/v1/keys", json!({"name": role, "role": role})).ok()["key"].as_str().unwrap().to_owned())
    });
    server.post("/v1/keys", json!({"name": "editor", "role": "admin"})).assert_refused(409, "name");
    drop(server);

    let server = site.serve("--clock manual");
    let calls = [
        ("POST", "/v1/rank", rank("front", json!({"user": {"id": "anyone"}})), "serving"),
        ("POST", "/v1/events", json!([]), "serving"),
        ("POST", "/v1/modules/front/items", json!([]), "editor"),
        ("GET", "/v1/modules/front/report", Value::Null, "editor monitor"),
        ("GET", "/v1/models", Value::Null, "editor monitor"),
        ("POST", "/v1/models/any/rollback", Value::Null, ""),
        ("POST", "/v1/models/any/refit", Value::Null, ""),
        ("GET", "/metrics", Value::Null, "monitor"),
        ("GET", "/v1/keys", Value::Null, ""),
        ("GET", "/v1/signing-key", Value::Null, ""),
        ("POST", "/v1/keys", json!({"name": "mine", "role": "admin"}), ""),
        ("POST", "/v1/clock", json!({"time": time(0)}), ""),
    ];
    for (role, key) in keys {
        let caller = server.with_key(Some(&key));
        for (method, path, body, allowed) in &calls {
            assert_eq!(
                caller.send(method, path, body).status,
                if allowed.contains(role) { 200 } else { 403 },
                "{role} {path}"
            );
        }
        server.send("DELETE", &format!("/v1/keys/{role}"), "").ok();
        assert!(calls.iter().all(|(method, path, body, _)| caller.send(method, path, body).status == 401));
    }
}

#[test]
fn without_a_key_only_public_modules_and_proven_users_are_served() {
    let site = Site::new("modules.open.public = true");
    let server = site.serve("--clock manual");
    server.set_clock(0);
    server.stock("open", 2);
    server.stock("closed", 2);
    let browser = server.with_key(None);
    let ask = |rest: Value| browser.post("/v1/rank", rank("open", rest));

    let anonymous = ask(json!({}));
    assert_eq!(anonymous.headers["access-control-allow-origin"], "*");
    assert_eq!(browser.send("OPTIONS", "/v1/events", "").headers["access-control-allow-headers"], "Content-Type");
    assert!(anonymous.body.get("visitor").is_none());
    browser.post("/v1/rank", rank("closed", json!({}))).assert_refused(401, "modules[0].id");
    server.with_key(Some("wrong")).post("/v1/rank", rank("open", json!({}))).assert_refused(401, "not known");
    ask(json!({"user": {"id": "somebody-else"}})).assert_refused(403, "user.id");

    let visitor = ask(json!({"consent": true})).ok()["visitor"].clone();
    ask(json!({"user": {"id": visitor}})).ok();
    let signing_key = server.get("/v1/signing-key").ok()["key"].as_str().unwrap().to_owned();
    let token = |key: &str| {
        let signed =
            [r#"{"alg":"HS256"}"#, r#"{"sub":"u7","exp":1767225660}"#].map(|part| BASE64.encode(part)).join(".");
        let mac = Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes()).unwrap().chain_update(&signed);
        json!({"user": {"token": format!("{signed}.{}", BASE64.encode(mac.finalize().into_bytes()))}})
    };
    ask(token(&signing_key)).ok();
    ask(token("another key")).assert_refused(403, "user.token");
    server.post("/v1/rank", rank("open", json!({"user": {"id": "u7"}}))).ok();
    server.post("/v1/rank", rank("open", json!({"user": {"id": "u7"}, "consent": false}))).ok();

    let closed = server.post("/v1/rank", rank("closed", json!({}))).ok();
    let events = json!([click(&anonymous.body, 1), click(&closed, 1), {"visit": closed["visit"], "type": "click_other", "module": "open"}]);
    let receipt = browser.post("/v1/events", events).ok();
    assert_eq!((&receipt["accepted"], receipt["rejected"].as_array().unwrap().len()), (&json!(1), 2));
    server.set_clock(60);
    ask(token(&signing_key)).assert_refused(403, "expired");

    let users: Vec<_> = crate::export::rows(&site).into_iter().map(|row| row["user"].clone()).collect();
    let [nobody, issued, returned, signed, named, refused, _] = &users[..] else { panic!("{users:?}") };
    assert!(nobody.is_null() && refused.is_null() && issued == returned && signed == named && issued != signed);
}

#[test]
fn the_first_start_makes_a_private_admin_key_that_lasts() {
    let site = Site::new("");
    let start = || {
        let mut command = site.serve_command("");
        command.env_remove("MASTHEAD_ADMIN_KEY");
        Server::start(command)
    };
    drop(start());
    let key = fs::read_to_string(site.path("data/admin.key")).unwrap();
    let server = start();
    server.with_key(Some(key.trim())).get("/v1/keys").ok();
    assert_eq!(server.get("/v1/keys").status, 401);
    assert!(site.files("").iter().all(|file| fs::metadata(file).unwrap().permissions().mode() & 0o077 == 0));
}

#[test]
fn user_ids_keys_and_addresses_are_not_stored() {
    let site = Site::new("");
    let server = site.serve("");
    server.stock("front", 1);
    let key = server.post("/v1/keys", json!({"name": "web", "role": "serving"})).ok()["key"].clone();
    let visit = server
        .post(
            "/v1/rank",
            rank("front", json!({"user": {"id": "Zq7@mail.example", "features": {"kept": "Xy3-plainly"}}})),
        )
        .ok();
    server.post("/v1/events", json!([click(&visit, 1)])).ok();
    server.terminate();
    server.wait();
    let stored: String =
        site.files("").iter().map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()).collect();
    assert!(stored.contains("Xy3-plainly"), "compression would hide from this test what it looks for");
    for secret in ["Zq7@", "127.0.0.1", key.as_str().unwrap(), crate::process::ADMIN_KEY] {
        assert!(!stored.contains(secret), "{secret}");
    }
}
