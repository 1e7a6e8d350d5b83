use std::fs;

use serde_json::{Value, json};

use crate::client::{Client, eventually, time};
use crate::mock::Mock;
use crate::process::{Site, failure};

const MODULE: &str = "/v1/modules/front";
const ITEMS: &str = "/v1/modules/front/items";

fn publish(mock: &Mock, path: &str, stories: &[(&str, &str)]) -> String {
    let entry = |(id, title): &(&str, &str)| {
        format!(
            "<item><guid>{id}</guid><title>{title}</title><link>/{id}</link><description>{title}</description></item>"
        )
    };
    let entries: String = stories.iter().map(entry).collect();
    mock.answer(path, "200 OK", &format!("<rss version='2.0'><channel>{entries}</channel></rss>"))
}

/// The titles of the live items, in order of id.
fn live(server: &Client) -> Vec<String> {
    let mut items = server.get("/v1/modules/front/report").ok()["items"].as_array().unwrap().clone();
    items.sort_by_key(|item| item["id"].to_string());
    items.iter().map(|item| item["title"].as_str().unwrap().into()).collect()
}

#[test]
fn a_feed_is_read_on_schedule_and_an_editors_changes_outlive_it_and_a_restart() {
    let (site, mock) = (Site::new(""), Mock::start());
    let server = site.serve("--clock manual");
    server.set_clock(0);
    let url = publish(&mock, "/rss", &[("a", "A"), ("b", "B"), ("c", "C"), ("d", "D"), ("e", "E")]);
    let module = server.patch(MODULE, json!({"feeds": [{"url": url, "private": true}]})).ok();
    assert_eq!(module["feeds"][0]["reading"]["items"], 5);
    server.post(ITEMS, json!([{"id": "a", "title": "Mine"}, {"id": "own", "title": "Own"}])).ok();
    server.send("DELETE", &format!("{ITEMS}/b"), "").ok();
    let pin = server.post("/v1/rules", json!({"type": "pin", "module": "front", "item": "d", "slot": 1})).ok();

    publish(&mock, "/rss", &[("a", "A2"), ("b", "B2"), ("c", "C2"), ("f", "F")]);
    server.set_clock(120);
    eventually(|| live(&server) == ["Mine", "C2", "D", "F", "Own"]);
    let items = server.get(ITEMS).ok();
    assert_eq!(items.as_array().unwrap().iter().find(|item| item["id"] == "a").unwrap()["text"], "A2");

    server.send("DELETE", &format!("/v1/rules/{}", pin["id"]), "").ok();
    drop(server);
    publish(&mock, "/rss", &[("a", "A3"), ("b", "B3"), ("e", "E2")]);
    let server = site.serve("--clock manual");
    eventually(|| live(&server) == ["Mine", "E2", "Own"]);
    server.patch(MODULE, json!({"feeds": []})).ok();
    assert_eq!(live(&server), ["Own"]);
}

#[test]
fn a_story_in_two_feeds_stays_until_both_have_dropped_it() {
    let (site, mock) = (Site::new(""), Mock::start());
    let server = site.serve("");
    let feeds = ["/top", "/sport"].map(|path| json!({"url": publish(&mock, path, &[("a", "A")]), "private": true}));
    server.patch(MODULE, json!({"feeds": feeds})).ok();
    for (path, expected) in [("/top", &["A", "B"][..]), ("/sport", &["B"])] {
        publish(&mock, path, &[("b", "B")]);
        server.post(&format!("{MODULE}/refresh"), "").ok();
        assert_eq!(live(&server), expected);
    }
}

#[test]
fn a_story_is_known_by_its_link_and_what_has_ended_stays_ended() {
    let (site, mock) = (Site::new(""), Mock::start());
    let server = site.serve("--clock manual");
    server.set_clock(0);
    let feed = |path, guid, link| {
        let item = format!("<item><guid>{guid}</guid><title>{link}</title><link>{link}</link></item>");
        json!({"url": mock.answer(path, "200 OK", &format!("<rss version='2.0'><channel>{item}</channel></rss>")), "private": true})
    };
    server.patch(MODULE, json!({"feeds": [feed("/one", "12", "/a"), feed("/two", "12", "/b")]})).ok();
    let report = server.get("/v1/modules/front/report").ok();
    let id_of =
        |title| report["items"].as_array().unwrap().iter().find(|item| item["title"] == title).unwrap()["id"].clone();
    server.post(ITEMS, json!([{"id": id_of("/a"), "ends": time(60)}])).ok();
    server
        .post("/v1/rules", json!({"type": "pin", "module": "front", "item": id_of("/b"), "slot": 1, "ends": time(600)}))
        .ok();
    server.patch(MODULE, json!({"feeds": [feed("/one", "12-v2", "/a")]})).ok();
    server.set_clock(60);
    assert_eq!(live(&server), ["/b"]);
    server.set_clock(3 * 86_400);
    server.post(&format!("{MODULE}/refresh"), "").ok();
    assert_eq!(live(&server), [""; 0]);
}

#[test]
fn a_feed_reaches_a_private_address_only_as_far_as_an_admin_allows() {
    let (site, mock, other) = (Site::new(""), Mock::start(), Mock::start());
    let server = site.serve("");
    let (editor, url) = (server.as_role("editor"), publish(&other, "/rss", &[("a", "A")]));
    let error = |client: &Client, feed: Value| {
        client.patch(MODULE, json!({"feeds": [feed]})).ok()["feeds"][0]["reading"]["error"].as_str().map(String::from)
    };
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        let error = error(&editor, json!({"url": url.replace("127.0.0.1", host)})).unwrap();
        assert!(error.contains("only an admin can allow"), "{host}: {error}");
    }
    editor.patch(MODULE, json!({"feeds": [{"url": url, "private": true}]})).assert_refused(403, "feeds[0].private");
    editor.patch(MODULE, json!({"feeds": [{"url": "file:///feed.xml"}]})).assert_refused(400, "feeds[0].url");
    let redirect = mock.answer("/away", &format!("302 Found\r\nLocation: {url}"), "");
    assert!(error(&server, json!({"url": redirect, "private": true})).unwrap().contains("redirects to another host"));
    assert!(other.requests().is_empty());

    let moved = other.answer("/old", "301 Moved Permanently\r\nLocation: /rss", "");
    assert_eq!(error(&server, json!({"url": moved, "private": true})), None);
    assert_eq!(error(&editor, json!({"url": moved, "private": true, "every": "1m"})), None);
    assert_eq!(live(&server), ["A"]);
}

#[test]
fn a_feed_that_breaks_keeps_its_stories_and_the_webhook_hears_of_it() {
    let (site, mock, chat) = (Site::new(""), Mock::start(), Mock::start());
    let server = site.serve("--clock manual");
    server.patch("/v1/site", json!({"webhook": chat.answer("/hook", "500 Oops", "")})).ok();
    server.post("/v1/site/test-webhook", "").assert_refused(502, "500");
    chat.answer("/hook", "200 OK", "");
    assert!(server.as_role("editor").get("/v1/site").ok()["webhook"].is_null());
    server.patch(MODULE, json!({"feeds": [{"url": publish(&mock, "/rss", &[("a", "A")]), "private": true}]})).ok();
    let huge = " ".repeat(11 << 20);
    for (status, body, expected) in
        [("503 Busy", "", "503"), ("200 OK", "<html>", "not an RSS"), ("200 OK", &huge, "10 MiB")]
    {
        mock.answer("/rss", status, body);
        let reading = &server.post(&format!("{MODULE}/refresh"), "").ok()["feeds"][0]["reading"];
        assert!(reading["error"].as_str().unwrap().contains(expected) && live(&server) == ["A"], "{reading}");
    }
    server.set_clock(0);
    publish(&mock, "/rss", &[("a", "A")]);
    server.post(&format!("{MODULE}/refresh"), "").ok();
    server.set_clock(5);
    eventually(|| chat.requests().len() == 3);
    let told =
        |body: &String| serde_json::from_str(body).map(|own: Value| json!([own["kind"], own["raised"]])).unwrap();
    let expected = json!([["test", true], ["feed_failing", true], ["feed_failing", false]]);
    assert_eq!(chat.requests().iter().map(told).collect::<Value>(), expected);
}

#[test]
fn a_table_is_sent_by_command_and_editors_keep_their_changes() {
    let site = Site::new("");
    let server = site.serve("");
    let send = format!("items items.csv --module front --server {}", server.address);
    let write = |table| fs::write(site.path("items.csv"), table).unwrap();
    write("Stories\nID;Title;Section\n007;One;sport\n008;Two;news\n");
    assert_eq!(site.run(&send)["items"], 2);
    server.post(ITEMS, json!([{"id": "007", "features": {"section": "local"}}])).ok();
    write("id,title,section,desk\n007,New,sport,night\n009,Three,news,day\n");
    site.run(&send);
    assert_eq!(live(&server), ["New", "Three"]);
    let items = server.get(ITEMS).ok();
    let features = &items.as_array().unwrap().iter().find(|item| item["id"] == "007").unwrap()["features"];
    assert_eq!((&features["section"], &features["desk"]), (&json!("local"), &json!("night")));
    for (table, expected) in
        [("id,url\n1,javascript:go()\n", "item `1`, url: must be an http"), ("id,title\n", "has no rows")]
    {
        write(table);
        assert!(failure(site.command(&send)).contains(expected), "{expected}");
    }
}

#[test]
fn no_upload_can_give_an_item_a_link_that_runs_a_script() {
    let site = Site::new("");
    let server = site.serve("");
    let script = " Java\nScript:go()";
    for (item, field) in [
        (json!({"id": "a", "url": script}), "[0].url"),
        (json!({"id": "a", "image": script}), "[0].image"),
        (json!({"id": "a", "variants": [{"id": "v", "image": script}]}), "[0].variants[0].image"),
    ] {
        server.post(ITEMS, json!([item])).assert_refused(400, field);
        server.send("PUT", &format!("{ITEMS}?source=cms"), json!([item])).assert_refused(400, field);
    }
}
