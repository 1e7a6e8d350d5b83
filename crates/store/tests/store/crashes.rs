use std::collections::{BTreeSet, HashSet};

use masthead_engine::keys::{ItemKey, ModuleKey};
use masthead_engine::rank::seeded;
use masthead_engine::{Features, Record, Span};
use masthead_store::Receipt::{self, Accepted, Duplicate};
use rand::RngExt;

use crate::node::{ITEMS, Node, START, journal};

/// Segments of 30 minutes, so that checkpoints and the ledger's file come into play, and none expires.
const SHORT_SEGMENTS: &str = "journal.retention = '4h'";

/// Works until the disk dies at a random moment, even during recovery, and restarts on what is left, 20 times over.
fn survive_crashes(seed: u64) {
    let mut rng = seeded(seed, []);
    let mut node = Node::new(SHORT_SEGMENTS);
    let (mut tickets, mut sent, mut acknowledged, mut uploaded) =
        (vec![node.visit()], BTreeSet::new(), BTreeSet::new(), Vec::new());
    for round in 0..20 {
        node.disk.platter().changes_left = Some(rng.random_range(0..60));
        for turn in 0..8 {
            node.now = node.now + Span::seconds(rng.random_range(0..170));
            tickets.extend(node.visits(rng.random_range(0..4), &Features::default()));
            let batch: Vec<_> = (0..rng.random_range(1..5))
                .map(|_| (rng.random_range(0..tickets.len()), ITEMS[rng.random_range(0..2)]))
                .collect();
            let receipts = node.click(&batch.iter().map(|&(visit, item)| (&tickets[visit], item)).collect::<Vec<_>>());
            for (&click, receipt) in batch.iter().zip(receipts.iter().flatten()) {
                let first_word = acknowledged.insert(click);
                assert!(*receipt == Duplicate || (*receipt == Accepted && first_word), "seed {seed}: counted twice");
                assert!(!sent.insert(click) || *receipt == Accepted, "seed {seed}: called a duplicate of nothing");
            }
            sent.extend(batch);
            let id = format!("{round}-{turn}");
            if rng.random_bool(0.2) && node.upload("side", &[&id]).is_ok() {
                uploaded.push(id);
            }
        }
        tickets.extend(node.visits(2, &Features::default()));

        let (mut disk, now) = (node.disk.clone(), node.now);
        node = loop {
            let survival = [0.0, 0.5, 0.95][rng.random_range(0..3)];
            disk = if rng.random_bool(0.3) { disk.after_kill() } else { disk.after_power_cut(survival, &mut rng) };
            let doomed = rng.random_bool(0.3);
            disk.platter().changes_left = doomed.then(|| rng.random_range(0..8));
            match Node::open(&disk, SHORT_SEGMENTS, now) {
                Ok(node) if !doomed => break node,
                opened => assert!(doomed, "seed {seed}: {}", opened.err().unwrap()),
            }
        };
        assert!((acknowledged.len()..=sent.len()).contains(&(node.totals().1 as usize)), "seed {seed}");
    }

    let resend = |node: &mut Node, clicks: &BTreeSet<(usize, &str)>| -> Vec<Receipt> {
        node.click(&clicks.iter().map(|&(visit, item)| (&tickets[visit], item)).collect::<Vec<_>>()).unwrap()
    };
    assert!(resend(&mut node, &acknowledged).iter().all(|receipt| *receipt == Duplicate), "seed {seed}: lost a click");
    resend(&mut node, &sent);
    let mut visits = HashSet::new();
    for record in journal(&node.disk).unwrap() {
        match record {
            Record::Visit(visit) => assert!(visits.insert(visit.id), "seed {seed}: a visit is there twice"),
            Record::Event(event) => assert!(visits.contains(&event.visit), "seed {seed}: an event lacks its visit"),
            _ => {}
        }
    }
    assert_eq!(node.totals(), (visits.len() as u64, sent.len() as u64), "seed {seed}");
    let side = node.store.state.catalog().module(ModuleKey::of("side"));
    assert!(
        uploaded.iter().all(|id| side.unwrap().listings.contains_key(&ItemKey::of(id))),
        "seed {seed}: lost an item"
    );
}

#[test]
fn no_acknowledged_click_is_lost_or_counted_twice_when_unsynced_bytes_are_thrown_away() {
    (0..100).for_each(survive_crashes);
}

#[test]
fn a_lost_visit_is_restored_from_its_ticket_once_across_restarts() {
    let mut node = Node::new("");
    let kept = node.visit();
    node.step();
    let lost = node.visit();
    for (item, totals) in [("a", (2, 2)), ("b", (2, 4))] {
        node = Node::open(&node.disk.after_kill(), "", START).unwrap();
        assert_eq!(
            node.click(&[(&kept, item), (&lost, item), (&lost, item)]).unwrap(),
            [Accepted, Accepted, Duplicate]
        );
        assert_eq!(node.totals(), totals);
    }
    assert_eq!(node.report().totals.showings, 4);
}

#[test]
fn duplicates_are_found_among_more_visits_than_the_ledger_keeps_in_memory() {
    let mut node = Node::new("");
    let tickets = node.visits(25_000, &Features::default());
    let clicks: Vec<_> = tickets.iter().map(|ticket| (ticket, "a")).collect();
    for expected in [Accepted, Duplicate, Duplicate] {
        assert!(clicks.chunks(1_000).flat_map(|clicks| node.click(clicks).unwrap()).all(|receipt| receipt == expected));
        node = Node::open(&node.disk.after_kill(), "", START).unwrap();
    }
    assert_eq!((node.disk.files("ledger").len(), node.totals()), (1, (25_000, 25_000)));
}

#[test]
fn widening_the_event_window_does_not_reopen_visits_whose_marks_are_gone() {
    let mut node = Node::new("event_window = '1m'\njournal.retention = '8m'");
    let ticket = node.visit();
    node.click(&[(&ticket, "a")]).unwrap();
    for _ in 0..3 {
        node.now = node.now + Span::minutes(2);
        node.visit();
        node.step();
    }
    let mut node = Node::open(&node.disk.after_kill(), "", node.now).unwrap();
    assert!(matches!(node.click(&[(&ticket, "a")]).unwrap()[..], [Receipt::Rejected(_)]));
}
