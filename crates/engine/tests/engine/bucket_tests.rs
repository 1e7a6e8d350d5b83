use std::sync::Arc;

use masthead_engine::join::Ticket;
use masthead_engine::keys::{BucketKey, ModuleKey, UserKey};
use masthead_engine::rank::{User, Visitor, seeded};
use masthead_engine::record::Control;
use masthead_engine::{Config, Record, Span, State};
use rand::RngExt;

use crate::traffic::{START, Traffic, ask};

const HALVES: &str = "buckets = { random.share = 0.5, editorial.share = 0 }";

#[test]
fn slots_and_hours_add_up_and_a_late_click_belongs_to_the_hour_of_its_visit() {
    let mut traffic = Traffic { slots: 2, delay: Span::days(1), ..Traffic::new(HALVES, 4, 1) };
    traffic.run(Span::hours(1), 1, |_, slot| f64::from(slot == 2));
    traffic.run(Span::hours(1), 1, |_, _| 0.0);
    traffic.flush_clicks();
    for bucket in traffic.report().buckets {
        let ([first, second], [top, below]) = (&bucket.hours[..], &bucket.slots[..]) else { panic!("{bucket:?}") };
        assert_eq!((first.from, first.count.clicks, second.count.clicks), (START, first.count.visits, 0));
        assert_eq!(first.count.visits + second.count.visits, bucket.totals.visits);
        assert_eq!((top.showings, top.clicks, below.clicks), (bucket.totals.visits, 0, bucket.totals.clicks));
    }
}

#[test]
fn a_change_of_shares_starts_the_test_again_so_that_a_busy_spell_is_no_lift() {
    let mut traffic = Traffic::new("buckets = { random.share = 0.9, editorial.share = 0 }", 4, 1);
    traffic.run(Span::minutes(10), 50, |_, _| 0.02);
    let configure =
        |traffic: &mut Traffic, text| traffic.control(Control::Configured(Arc::new(Config::from_toml(text).unwrap())));
    configure(&mut traffic, "buckets = { random.share = 0.1, editorial.share = 0 }");
    let changed = traffic.now;
    traffic.run(Span::minutes(10), 50, |_, _| 0.2);
    configure(&mut traffic, "epoch = '5m'\nbuckets = { random.share = 0.1, editorial.share = 0 }");
    let report = traffic.report();
    let lift = report.buckets[0].lifts.over_random.unwrap();
    assert!(report.test_since == changed && report.totals.visits == 12_000 && (lift.low..lift.high).contains(&0.0));
}

#[test]
fn a_few_avid_readers_widen_the_interval() {
    let width = |with_ids: bool| {
        let (mut traffic, mut rng) = (Traffic::new(HALVES, 4, 1), seeded(3, []));
        let ranker = traffic.ranker();
        for reader in 0..400 {
            let user = with_ids.then_some(User { key: UserKey(rng.random()), lot: rng.random() });
            for _ in 0..25 {
                let (visit, ids) = traffic.visit(&ranker, ask(1), Visitor { user, ..Visitor::default() });
                if reader % 5 == 0 {
                    traffic.click(&Ticket::of(&visit), &ids[0]);
                }
            }
        }
        let lift = traffic.report().buckets[0].lifts.over_random.unwrap();
        ((1.0 + lift.high) / (1.0 + lift.low)).ln()
    };
    // Each reader's 25 visits say no more than one would.
    assert!((4.0..7.0).contains(&(width(true) / width(false))));
}

#[test]
fn a_bucket_that_loses_visits_is_called_skewed() {
    let mut traffic = Traffic::new(HALVES, 4, 1);
    traffic.run(Span::minutes(10), 100, |_, _| 0.0);
    traffic.report();
    assert_eq!(traffic.state.skewed_buckets(ModuleKey::of("front")).count(), 0);
    let lost = |record: &&Record| matches!(record, Record::Visit(visit) if visit.bucket == BucketKey::of("random") && visit.id.number % 4 == 0);
    let mut state = State::default();
    state.apply_all(&traffic.journal.iter().filter(|record| !lost(record)).cloned().collect::<Vec<_>>());
    assert_eq!(state.skewed_buckets(ModuleKey::of("front")).collect::<Vec<_>>(), ["main", "random"]);
}
