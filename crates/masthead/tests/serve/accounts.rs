use serde_json::json;

use crate::client::{Client, Reply};
use crate::process::{ADMIN_KEY, Site};

const PASSWORD: &str = "a long enough password";

fn try_sign_in(server: &Client, name: &str, password: &str) -> Reply {
    server
        .with_key(None)
        .with_header("X-Masthead-Console", "1")
        .post("/v1/session", json!({"name": name, "password": password}))
}

fn cookie(server: &Client, name: &str, password: &str) -> String {
    let cookie = try_sign_in(server, name, password).headers["set-cookie"].to_str().unwrap().to_owned();
    assert!(["HttpOnly", "SameSite=Strict", "Secure"].iter().all(|flag| cookie.contains(flag)), "{cookie}");
    format!("other=1; {}", cookie.split(';').next().unwrap())
}

fn console(server: &Client, cookie: &str) -> Client {
    server.with_key(None).with_header("Cookie", cookie).with_header("X-Masthead-Console", "1")
}

#[test]
fn an_account_signs_its_work_has_only_its_role_and_lasts_until_it_is_changed() {
    let site = Site::new("");
    let server = site.serve("");
    server.stock("front", 1);
    let admin = console(&server, &cookie(&server, "admin", ADMIN_KEY));
    admin
        .post("/v1/accounts", json!({"name": "desk", "role": "editor", "password": "short"}))
        .assert_refused(400, "password");
    admin
        .post("/v1/accounts", json!({"name": "admin", "role": "editor", "password": PASSWORD}))
        .assert_refused(409, "name");
    admin.post("/v1/accounts", json!({"name": "desk", "role": "editor", "password": PASSWORD})).ok();
    assert_eq!(
        (admin.get("/v1/accounts").ok()[0]["name"].as_str(), admin.get("/v1/keys").ok()),
        (Some("desk"), json!([]))
    );
    let first = cookie(&server, "desk", PASSWORD);
    drop(server);

    let server = site.serve("");
    let desk = console(&server, &first);
    assert_eq!(desk.post("/v1/rules", json!({"type": "pull", "item": "0"})).ok()["trail"][0]["by"], "desk");
    assert_eq!(desk.get("/v1/session").headers["cache-control"], "no-store");
    // As a form or a script on another site would send it.
    server.with_key(None).with_header("Cookie", &first).get("/v1/rules").assert_refused(401, "key");
    server.with_key(Some(PASSWORD)).get("/v1/rules").assert_refused(401, "not known");
    desk.patch("/v1/modules/front", json!({"public": true})).assert_refused(403, "public");
    for patch in [json!({"role": "admin", "current_password": PASSWORD}), json!({"password": "without the old one"})] {
        assert_eq!(desk.patch("/v1/accounts/desk", patch).status, 403);
    }
    desk.patch("/v1/accounts/desk", json!({"password": "another long one", "current_password": PASSWORD})).ok();
    assert_eq!((desk.get("/v1/session").status, try_sign_in(&server, "desk", PASSWORD).status), (401, 403));

    let desk = console(&server, &cookie(&server, "desk", "another long one"));
    server.patch("/v1/accounts/desk", json!({"role": "monitor"})).ok();
    assert_eq!(desk.get("/v1/session").ok()["role"], "monitor");
    server.send("DELETE", "/v1/accounts/desk", "").ok();
    assert_eq!(desk.get("/v1/session").status, 401);
}

#[test]
fn guessing_is_stopped_for_the_guesser_alone() {
    let site = Site::new("");
    let server = site.serve("");
    let from =
        |address| server.with_key(None).with_header("X-Forwarded-For", address).with_header("X-Masthead-Console", "1");
    let guess =
        |address, password| from(address).post("/v1/session", json!({"name": "admin", "password": password})).status;
    assert!((0..20).all(|_| guess("192.0.2.1", ADMIN_KEY) == 204));
    let statuses: Vec<_> = (0..12).map(|_| guess("192.0.2.1", "wrong")).collect();
    assert_eq!(
        (statuses[0], statuses[11], guess("192.0.2.1", ADMIN_KEY), guess("192.0.2.2", ADMIN_KEY)),
        (403, 429, 429, 204)
    );
}

#[test]
fn settings_take_effect_at_once_and_outlast_a_change_of_config() {
    let site = Site::new("modules.fixed.public = true");
    let server = site.serve("");
    server.patch("/v1/site", json!({"time_zone": "Mars/Olympus"})).assert_refused(400, "time_zone");
    server.patch("/v1/site", json!({"time_zone": "europe/oslo"})).ok();
    server.patch("/v1/modules/fixed", json!({"public": false})).assert_refused(409, "config file");
    server.patch("/v1/modules/front", json!({"public": true})).ok();
    server.with_key(None).rank(1);
    drop(server);
    std::fs::write(site.path("masthead.toml"), "epoch = '2s'").unwrap();
    let server = site.serve("");
    assert_eq!(server.get("/v1/site").ok()["time_zone"], "Europe/Oslo");
    server.with_key(None).rank(1);
    server.patch("/v1/modules/front", json!({"public": false})).ok();
    assert_eq!(server.with_key(None).post("/v1/rank", json!({"modules": [{"id": "front", "slots": 1}]})).status, 401);
}
