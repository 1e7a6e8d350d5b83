//! Several servers on NATS.

use std::thread;

use serde_json::{Value, json};

use crate::client::{Client, click, eventually, slate};
use crate::nats::Nats;
use crate::process::{Server, Site, failure};

fn flags(nats: &Nats, more: &str) -> String {
    format!("--nats {} {more}", nats.urls())
}

/// They all start at once, as on a first deployment.
fn start<const N: usize>(nats: &Nats, config: &str, more: [&str; N]) -> ([Site; N], [Server; N]) {
    let sites = more.map(|_| Site::alone(config));
    let servers = thread::scope(|scope| {
        let start = |at: usize| sites[at].serve_command(&flags(nats, more[at]));
        std::array::from_fn(start).map(|command| scope.spawn(|| Server::start(command))).map(|own| own.join().unwrap())
    });
    (sites, servers)
}

fn stock(nodes: &[Server], items: usize) {
    nodes[0].stock("front", items);
    eventually(|| nodes.iter().all(|node| node.get("/v1/modules/front/report").status == 200));
}

/// Sends it until it is answered, as a site would. Gives how many were new.
fn send(node: &Client, event: &Value) -> u64 {
    let mut reply = None;
    eventually(|| reply.insert(node.post("/v1/events", json!([event]))).status == 200);
    reply.unwrap().ok()["accepted"].as_u64().unwrap()
}

fn is_stale(node: &Client) -> bool {
    node.get("/readyz").ok()["status"] == "stale"
}

#[test]
fn nodes_share_items_rules_keys_and_clicks() {
    let nats = Nats::start(1);
    let ([site, _], nodes) = start(&nats, "", ["", ""]);
    stock(&nodes, 3);
    let [one, other] = &nodes;
    let visit =
        one.post("/v1/rank", json!({"modules": [{"id": "front", "slots": 2}], "user": {"features": {"age": 7}}})).ok();
    assert_eq!((send(other, &click(&visit, 1)), send(one, &click(&visit, 1))), (1, 0));
    eventually(|| one.totals() == (1, 1) && other.totals() == (1, 1));
    // The click did not overtake its visit, which would then lack its features.
    site.run("export --data data --out log.csv");
    assert!(std::fs::read_to_string(site.path("log.csv")).unwrap().lines().next().unwrap().ends_with(",age"));

    other.post("/v1/rules", json!({"type": "pull", "item": "1"})).ok();
    eventually(|| !slate(&one.rank(3)).contains(&"1"));
    let key = one.post("/v1/keys", json!({"name": "desk", "role": "editor"})).ok();
    eventually(|| other.with_key(key["key"].as_str()).get("/v1/modules").status == 200);

    // Far more than one message holds.
    let mut text = (0..400_000_u64).map(|at| format!("{:x}", at.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    let items =
        (0..400).map(|id| json!({"id": format!("long-{id}"), "text": text.by_ref().take(1_000).collect::<String>()}));
    one.post("/v1/modules/long/items", items.collect::<Value>()).ok();
    eventually(|| other.get("/v1/modules/long/report").status == 200);
}

#[test]
fn changes_that_nodes_make_at_once_are_all_kept() {
    let nats = Nats::start(1);
    let (_sites, nodes) = start(&nats, "", ["", ""]);
    stock(&nodes, 1);
    thread::scope(|scope| {
        for (node, name) in nodes.iter().zip(["a", "b"]) {
            let patch = move |at| json!([{"id": "0", "features": {format!("{name}{at}"): 1}}]);
            scope.spawn(move || (0..15).for_each(|at| drop(node.post("/v1/modules/front/items", patch(at)).ok())));
        }
    });
    let features = |node: &Server| node.get("/v1/modules/front/items").ok()[0]["features"].as_object().unwrap().len();
    eventually(|| nodes.iter().all(|node| features(node) == 30));
}

#[test]
fn a_node_asks_the_holder_about_a_user_that_it_does_not_hold() {
    let nats = Nats::start(1);
    let (_sites, nodes) = start(&nats, "", ["--users 1/2", "--users 2/2"]);
    stock(&nodes, 1);
    nodes[0].post("/v1/rules", json!({"type": "hide_read", "module": "front"})).ok();
    let rank = |node: &Server, user: usize| {
        node.post("/v1/rank", json!({"modules": [{"id": "front", "slots": 1}], "user": {"id": user.to_string()}})).ok()
    };
    (0..60).for_each(|user| _ = send(&nodes[0], &click(&rank(&nodes[0], user), 1)));
    let known = |node, users: std::ops::Range<usize>| users.filter(|&user| slate(&rank(node, user)).is_empty()).count();
    eventually(|| nodes.iter().all(|node| known(node, 0..10) == 10));

    eventually(|| known(&nodes[1], 59..60) == 1);
    let [one, other] = nodes;
    drop(other);
    let held = (10..60).filter(|&user| slate(&rank(&one, user)).is_empty()).count();
    assert!((8..=42).contains(&held), "{held}");
}

#[test]
fn no_click_is_lost_or_counted_twice_when_a_node_the_leader_and_then_all_of_nats_die() {
    let mut nats = Nats::start(3);
    let (sites, nodes) = start(&nats, "", ["", "", ""]);
    stock(&nodes, 3);
    let [one, other, doomed] = nodes;
    let mut clicks = Vec::new();
    let mut visit_and_click = |from: &Server, to: &Server| {
        for _ in 0..20 {
            clicks.push(click(&from.rank(2), 1));
            send(to, &clicks[clicks.len() - 1]);
        }
    };
    visit_and_click(&doomed, &one);
    drop(doomed);
    let leader = nats.leader();
    nats.kill(leader);
    visit_and_click(&one, &other);

    (0..3).for_each(|server| nats.kill(server));
    eventually(|| is_stale(&one));
    let spooled: Vec<_> = (0..20).map(|_| one.rank(2)).collect();
    assert!(spooled.iter().all(|visit| visit["stale"] == true));
    one.post("/v1/events", json!([click(&spooled[0], 1)])).assert_refused(503, "stale");
    one.post("/v1/rules", json!({"type": "pull", "item": "1"})).assert_refused(503, "stale");
    (0..3).for_each(|server| nats.revive(server));
    eventually(|| !is_stale(&one) && !is_stale(&other));
    assert_eq!(send(&other, &click(&spooled[0], 1)), 1);

    let back = sites[2].serve(&flags(&nats, ""));
    assert_eq!(clicks.iter().map(|click| send(&back, click)).sum::<u64>(), 0);
    eventually(|| [&one, &other, &back].iter().all(|node| node.totals() == (60, 41)));
    assert_eq!(one.get("/v1/rules").ok(), json!([]));
}

#[test]
fn a_servers_data_moves_into_a_cluster_by_way_of_a_backup() {
    let (nats, old, new) = (Nats::start(1), Site::alone(""), Site::alone(""));
    let server = old.serve("");
    server.stock("front", 3);
    let (clicked, unclicked) = (click(&server.rank(1), 1), click(&server.rank(1), 1));
    send(&server, &clicked);
    server.terminate();
    server.wait();

    let founder = old.serve(&flags(&nats, ""));
    assert!(failure(new.serve_command(&flags(&nats, ""))).contains("masthead restore"));
    std::fs::remove_dir_all(new.path("data")).unwrap();
    old.run("backup --data data --to backup");
    new.run(&format!("restore --from {} --data data", old.path("backup").display()));
    let joiner = new.serve(&flags(&nats, ""));
    assert_eq!((send(&joiner, &clicked), send(&joiner, &unclicked)), (0, 1));
    eventually(|| founder.totals() == (2, 2) && joiner.totals() == (2, 2));

    let mixed = failure(new.command(&format!("backup --data data --to {}", old.path("backup").display())));
    assert!(mixed.contains("the backup of another folder"), "{mixed}");
}

#[test]
fn a_folder_a_key_and_a_cluster_that_do_not_go_together_are_refused() {
    let (nats, other_nats) = (Nats::start(1), Nats::start(1));
    let ([member], nodes) = start(&nats, "", [""]);
    drop(nodes);
    assert!(failure(member.serve_command("")).contains("needs --nats"));
    assert!(failure(member.serve_command(&flags(&other_nats, ""))).contains("a cluster that this NATS does not have"));

    let stranger = Site::alone("");
    let mut command = stranger.serve_command(&flags(&nats, ""));
    command.env("MASTHEAD_ADMIN_KEY", "another-key");
    assert!(failure(command).contains("another admin key"));
    drop(stranger.serve(""));
    assert!(failure(stranger.serve_command(&flags(&nats, ""))).contains("did not begin from"));
}

#[test]
fn a_visit_whose_click_came_first_counts_once_on_the_node_that_ranked_it() {
    let mut nats = Nats::start(1);
    let (_sites, nodes) = start(&nats, "", ["", ""]);
    stock(&nodes, 3);
    let [cut_off, other] = &nodes;
    nats.kill(0);
    eventually(|| is_stale(cut_off));
    let visit = cut_off.rank(1);
    cut_off.signal("STOP");
    nats.revive(0);
    assert_eq!(send(other, &click(&visit, 1)), 1);
    cut_off.signal("CONT");
    send(cut_off, &click(&cut_off.rank(1), 1));
    eventually(|| nodes.iter().all(|node| node.totals() == (2, 2)));
}

#[test]
fn a_key_can_be_revoked_on_one_node_as_soon_as_another_has_made_it() {
    let nats = Nats::start(1);
    let (_sites, [one, other]) = start(&nats, "", ["", ""]);
    for name in 0..20 {
        one.post("/v1/keys", json!({"name": name.to_string(), "role": "editor"})).ok();
        assert_eq!(other.send("DELETE", &format!("/v1/keys/{name}"), "").status, 204);
    }
}

#[test]
fn a_new_cluster_can_be_founded_from_a_node_of_one_that_nats_has_lost() {
    let lost = Nats::start(1);
    let ([site], nodes) = start(&lost, "", [""]);
    stock(&nodes, 3);
    send(&nodes[0], &click(&nodes[0].rank(1), 1));
    drop(nodes);
    std::fs::remove_file(site.path("data/cluster")).unwrap();
    let nats = Nats::start(1);
    let founder = site.serve(&flags(&nats, ""));
    founder.stock("front", 4);
    send(&founder, &click(&founder.rank(4), 4));
    eventually(|| founder.totals() == (2, 2));
}
