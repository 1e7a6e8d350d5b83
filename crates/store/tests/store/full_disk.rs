use masthead_engine::features::Value;
use masthead_engine::{Features, Span};
use masthead_store::Receipt::Accepted;

use crate::memory_disk::Platter;
use crate::node::{Node, START, journal};

#[test]
fn writes_are_refused_visits_wait_and_the_outage_becomes_a_gap() {
    let faults: [fn(&mut Platter) -> &mut bool; 2] = [|disk| &mut disk.full, |disk| &mut disk.syncs_fail];
    // The longer outage also meets a new segment that cannot be made.
    for (fault, length) in faults.into_iter().flat_map(|fault| [(fault, Span::minutes(1)), (fault, Span::hours(2))]) {
        let mut node = Node::new("journal.retention = '8h'");
        *fault(&mut node.disk.platter()) = true;
        let tickets = node.visits(5_000, &Features::default());
        assert!(node.click(&[(&tickets[0], "a")]).unwrap_err().0.contains("no storage space"));
        node.now = node.now + length;
        assert!(node.upload("side", &["c"]).is_err() && node.store.writer.intake().failure().is_some());
        assert_eq!(node.totals(), (0, 0));

        *fault(&mut node.disk.platter()) = false;
        assert_eq!(node.click(&[(&tickets[0], "a")]).unwrap(), [Accepted]);
        assert!(node.store.writer.intake().failure().is_none());
        let restarted = Node::open(&node.disk.after_kill(), "", node.now).unwrap();
        assert_eq!(restarted.totals(), (5_000, 1));
        assert!(restarted.report().gaps[0].contains(START) && restarted.store.state.report("side").is_none());
        journal(&node.disk).unwrap();
    }
}

#[test]
fn waiting_visits_are_bounded_and_a_dropped_one_still_takes_its_click() {
    let mut node = Node::new("");
    node.disk.platter().full = true;
    let large: Features = [("text", Value::Category(&"x".repeat(1 << 20)))].into_iter().collect();
    let tickets = node.visits(100, &large);
    node.step();
    let dropped = node.store.writer.intake().dropped_visits();
    assert!((30..100).contains(&dropped));

    node.disk.platter().full = false;
    assert_eq!(node.click(&[(&tickets[99], "a"), (&tickets[99], "b")]).unwrap(), [Accepted, Accepted]);
    assert_eq!(node.totals(), (100 - dropped + 1, 2));
    assert!(node.report().gaps[0].contains(START));
}

#[test]
fn visits_that_a_restart_on_a_full_disk_lost_are_a_gap_once_some_come_back() {
    let mut node = Node::new("");
    node.visit();
    node.step();
    node.disk.platter().full = true;
    let mut clicked = Vec::new();
    for _ in 0..40 {
        node.now = node.now + Span::seconds(1);
        clicked.push(node.visits(50, &Features::default()).remove(49));
        node.step();
    }
    let disk = node.disk.after_kill();
    disk.platter().full = false;
    let mut node = Node::open(&disk, "", node.now).unwrap();
    let before = node.report().items[0].estimate.unwrap();
    clicked.iter().for_each(|ticket| assert_eq!(node.click(&[(ticket, "a")]).unwrap(), [Accepted]));
    assert_eq!((node.totals(), node.report().gaps.len()), ((41, 40), 1));
    assert!(node.report().items[0].estimate.unwrap() < 1.1 * before);
}
