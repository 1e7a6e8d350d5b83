use std::collections::HashSet;

use masthead_engine::{Features, Record, Span};
use masthead_store::Receipt;

use crate::node::{Node, journal};

#[test]
fn the_journal_stays_within_its_size_while_totals_and_duplicates_outlive_it() {
    let config = "journal.max_megabytes = 1";
    let mut node = Node::new(config);
    let first = node.visit();
    node.click(&[(&first, "a")]).unwrap();
    for _ in 0..1_500 {
        node.now = node.now + Span::seconds(1);
        node.visits(200, &Features::default());
        node.step();
        assert!(node.disk.files("journal").iter().map(|(_, size)| size).sum::<usize>() < 1_020_000);
    }
    let mut node = Node::open(&node.disk.after_kill(), config, node.now).unwrap();
    assert_eq!((node.totals(), node.disk.files("checkpoint").len()), ((300_001, 1), 2));
    assert_eq!(node.click(&[(&first, "a")]).unwrap(), [Receipt::Duplicate]);

    let (mut pools, mut visits) = (HashSet::new(), 0);
    for record in journal(&node.disk).unwrap() {
        match record {
            Record::Pool(pool) => drop(pools.insert(pool.key)),
            Record::Visit(visit) => {
                assert!(pools.contains(&visit.slates[0].pool.unwrap()));
                visits += 1;
            }
            _ => {}
        }
    }
    assert!((10_000..200_000).contains(&visits), "{visits}");
}

#[test]
fn old_visits_go_even_when_no_new_ones_come_and_never_early() {
    let mut node = Node::new("journal.retention = '8d'");
    node.visit();
    for day in 0..11 {
        node.step();
        let kept = journal(&node.disk).unwrap().iter().any(|record| matches!(record, Record::Visit(_)));
        assert_eq!(kept, day < 10, "day {day}");
        node.now = node.now + Span::days(1);
    }
    assert_eq!(Node::open(&node.disk.after_kill(), "", node.now).unwrap().totals(), (1, 0));
}
