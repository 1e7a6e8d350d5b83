use std::ops::ControlFlow;
use std::sync::Arc;

use masthead_engine::Span;
use masthead_engine::join::Ticket;
use masthead_store::disk::Disk;
use masthead_store::{Damage, Error, Receipt};

use crate::memory_disk::MemoryDisk;
use crate::node::{Node, START, journal};

/// Segments of an hour.
const CONFIG: &str = "journal.retention = '8h'";
const SEAL: usize = 20;

/// Five clicked visits in each of `segments` segments, each in a frame of its own.
fn written(segments: i64) -> (Node, Vec<Ticket>) {
    let (mut node, mut tickets) = (Node::new(CONFIG), Vec::new());
    for hour in (0..segments).flat_map(|hour| [hour; 5]) {
        node.now = START + Span::hours(hour);
        tickets.push(node.visit());
        node.click(&[(tickets.last().unwrap(), "a")]).unwrap();
    }
    (node, tickets)
}

fn verify(disk: &MemoryDisk) -> Vec<Damage> {
    let mut all = Vec::new();
    masthead_store::verify(disk, |found| {
        all.extend(found);
        ControlFlow::Continue(())
    })
    .unwrap();
    all
}

fn repaired(disk: &MemoryDisk, node: &Node) -> Node {
    assert!(!masthead_store::repair(&(Arc::new(disk.clone()) as Arc<dyn Disk>)).unwrap().is_empty());
    assert_eq!(verify(disk), []);
    journal(disk).unwrap();
    Node::open(disk, CONFIG, node.now).unwrap()
}

#[test]
fn a_write_torn_at_any_byte_is_dropped_and_the_journal_goes_on() {
    let (mut node, _) = written(1);
    let (name, before) = node.disk.files("journal").remove(0);
    let ticket = node.visit();
    node.click(&[(&ticket, "a")]).unwrap();
    for length in before..node.disk.files("journal")[0].1 - SEAL {
        let disk = node.disk.after_kill();
        disk.tamper(&name, |bytes| bytes.truncate(length));
        let mut node = Node::open(&disk, CONFIG, START).unwrap();
        assert_eq!(node.totals(), (5, 5));
        assert_eq!(node.click(&[(&ticket, "a")]).unwrap(), [Receipt::Accepted]);
        assert_eq!(Node::open(&disk.after_kill(), CONFIG, START).unwrap().totals(), (6, 6));
    }
}

#[test]
fn any_flipped_byte_of_an_acknowledged_write_stops_a_start_and_is_placed() {
    let (node, _) = written(1);
    let (name, size) = node.disk.files("journal").remove(0);
    for at in 0..size - SEAL {
        let disk = node.disk.after_kill();
        disk.tamper(&name, |bytes| bytes[at] ^= 0x10);
        let Err(Error::Damaged(damage)) = Node::open(&disk, CONFIG, START) else { panic!("byte {at} went unnoticed") };
        assert!(damage.path.ends_with(&name) && damage.bytes.as_ref().unwrap().contains(&at));
        assert_eq!(verify(&disk), [damage]);
    }
}

#[test]
fn a_repair_gives_up_only_the_damaged_frame_and_keeps_a_copy() {
    let (node, _) = written(1);
    let (disk, (name, size)) = (node.disk.after_kill(), node.disk.files("journal").remove(0));
    disk.tamper(&name, |bytes| bytes[size - SEAL - 1] ^= 1);
    assert_eq!(repaired(&disk, &node).totals(), (4, 4));
    assert_eq!(disk.files("damaged"), [(format!("damaged-{name}"), size)]);
}

#[test]
fn damage_behind_the_checkpoint_does_not_stop_a_start_but_readers_and_checks_report_it() {
    let (node, _) = written(4);
    let (name, size) = node.disk.files("journal").remove(1);
    let harms: [&dyn Fn(&MemoryDisk); 4] = [
        &|disk| disk.tamper(&name, |bytes| bytes[3] ^= 1),
        &|disk| disk.tamper(&name, |bytes| bytes[size / 2] ^= 1),
        &|disk| disk.tamper(&name, |bytes| bytes.truncate(size - SEAL)),
        &|disk| disk.remove(&name).unwrap(),
    ];
    for harm in harms {
        let disk = node.disk.after_kill();
        harm(&disk);
        assert_eq!(Node::open(&disk, CONFIG, node.now).unwrap().totals(), (20, 20));
        assert!(matches!(journal(&disk), Err(Error::Damaged(_))) && verify(&disk).len() == 1);
        assert_eq!(repaired(&disk, &node).totals(), (20, 20));
    }
}

#[test]
fn a_journal_that_ends_before_its_checkpoint_is_damaged_and_not_torn() {
    let (node, _) = written(3);
    let disk = node.disk.after_kill();
    disk.remove(&disk.files("journal")[2].0).unwrap();
    assert!(matches!(Node::open(&disk, CONFIG, node.now), Err(Error::Damaged(_))));
    assert_eq!(repaired(&disk, &node).totals(), (10, 10));
}

#[test]
fn the_older_checkpoint_stands_in_for_a_damaged_one() {
    let (node, _) = written(4);
    let disk = node.disk.after_kill();
    disk.remove(&disk.files("journal")[0].0).unwrap();
    let [older, newer] = <[_; 2]>::try_from(disk.files("checkpoint")).unwrap();
    disk.tamper(&newer.0, |bytes| bytes[40] ^= 1);
    assert_eq!(Node::open(&disk, CONFIG, node.now).unwrap().report(), node.report());
    disk.tamper(&older.0, Vec::clear);
    assert!(matches!(Node::open(&disk, CONFIG, node.now), Err(Error::Lost { .. })));
}

#[test]
fn a_damaged_ledger_is_rebuilt_and_visits_that_the_journal_no_longer_covers_are_closed() {
    let (node, tickets) = written(4);
    let mut disk = node.disk.after_kill();
    disk.tamper("ledger-1", |bytes| bytes[..400].fill(7));
    disk.remove(&disk.files("journal")[0].0).unwrap();
    for hours in [0, 1] {
        let mut node = Node::open(&disk, CONFIG, node.now + Span::hours(hours)).unwrap();
        let receipts = node.click(&tickets.iter().map(|ticket| (ticket, "a")).collect::<Vec<_>>()).unwrap();
        assert!(receipts[..5].iter().all(|receipt| matches!(receipt, Receipt::Rejected(_))));
        assert!(receipts[10..].iter().all(|receipt| *receipt == Receipt::Duplicate));
        assert_eq!(node.totals(), (20, 20));
        disk = disk.after_kill();
    }
}

#[test]
fn no_damaged_page_of_the_ledger_lets_a_click_count_twice() {
    let mut node = Node::new(CONFIG);
    let tickets = node.visits(600, &Default::default());
    let clicks: Vec<_> = tickets.iter().map(|ticket| (ticket, "a")).collect();
    node.click(&clicks).unwrap();
    node.now = node.now + Span::hours(1);
    node.step();
    let harms: [fn(&mut [u8]); 2] = [|page| page.fill(0), |page| page[1_000] ^= 1];
    for (page, harm) in (0..40).flat_map(|page| harms.map(|harm| (page, harm))) {
        let disk = node.disk.after_kill();
        disk.tamper("ledger-1", |bytes| {
            bytes.as_chunks_mut::<4_096>().0.get_mut(page).into_iter().for_each(|page| harm(page))
        });
        let receipts = Node::open(&disk, CONFIG, node.now).unwrap().click(&clicks).unwrap();
        assert!(receipts.iter().all(|receipt| *receipt == Receipt::Duplicate), "page {page}");
    }
}
