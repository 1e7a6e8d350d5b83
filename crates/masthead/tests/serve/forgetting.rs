use std::fs;

use serde_json::{Value, json};

use crate::client::{Client, click, eventually};
use crate::export::rows;
use crate::process::Site;

const THEIRS: &str = "Qx7-Zk2-Wv9";
const ANOTHERS: &str = "Jm4_Hb8_Tc5";

fn visit(server: &Client, user: &str, mark: &str) -> Value {
    server
        .post(
            "/v1/rank",
            json!({"modules": [{"id": "front", "slots": 2}], "user": {"id": user, "features": {"mark": mark}}}),
        )
        .ok()
}

#[test]
fn a_user_leaves_ranking_and_exports_at_once_and_the_disk_within_days() {
    let site = Site::new("");
    let server = site.serve("--clock manual");
    server.set_clock(0);
    server.stock("front", 2);
    server.post("/v1/rules", json!({"type": "hide_read"})).ok();
    let [theirs, anothers] =
        [("a/b@mail.example", THEIRS), ("u2", ANOTHERS)].map(|(user, mark)| visit(&server, user, mark));
    server.post("/v1/events", json!([click(&theirs, 1), click(&anothers, 1)])).ok();
    server.set_clock(1);
    let unread = |user| visit(&server, user, "")["modules"][0]["items"].as_array().unwrap().len();
    assert_eq!(unread("a/b@mail.example"), 1);

    assert_eq!(server.as_role("editor").send("DELETE", "/v1/users/u2", "").status, 403);
    server.as_role("serving").send("DELETE", "/v1/users/a%2Fb@mail.example", "").ok();
    server.set_clock(2);
    server.post("/v1/events", json!([click(&theirs, 2)])).ok();
    server.set_clock(3);
    assert_eq!((unread("a/b@mail.example"), unread("u2")), (2, 1));
    server.set_clock(4);
    let exported = rows(&site);
    assert_eq!(exported.len(), 5);
    assert!(exported.iter().all(|row| row["mark"] != THEIRS));

    let is_stored = |mark: &str| {
        site.files("")
            .iter()
            .any(|file| fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(mark)))
    };
    assert!(is_stored(THEIRS));
    for day in 1..=4 {
        // The second puts the first on disk, after the new segment that it calls for.
        (0..2).for_each(|second| server.set_clock(day * 86_410 + second));
    }
    eventually(|| !is_stored(THEIRS));
    assert!(is_stored(ANOTHERS));
    drop(server);
    site.run("verify --data data");
    site.files("checkpoint").into_iter().chain(site.files("ledger")).for_each(|file| fs::remove_file(file).unwrap());
    assert_eq!((site.serve("--clock manual").totals(), rows(&site)), ((3, 1), exported));
}

#[test]
fn a_visit_just_after_the_forgetting_is_a_new_users_even_if_the_clock_has_not_moved() {
    let site = Site::alone("");
    let server = site.serve("--clock manual");
    server.stock("front", 2);
    let before = visit(&server, "u1", THEIRS);
    server.send("DELETE", "/v1/users/u1", "").ok();
    let after = visit(&server, "u1", ANOTHERS);
    server.post("/v1/events", json!([click(&before, 1), click(&before, 2), click(&after, 1)])).ok();
    server.set_clock(0);
    assert_eq!(server.totals(), (2, 1));
}
