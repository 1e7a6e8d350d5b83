use masthead_engine::record::Control;
use masthead_engine::{Span, Time};

use crate::traffic::{START, Traffic, assert_near};

const RATES: [f64; 6] = [0.12, 0.06, 0.05, 0.04, 0.03, 0.02];

fn healthy() -> Traffic {
    let mut traffic = Traffic { slots: 2, delay: Span::seconds(10), ..Traffic::new("", RATES.len(), 1) };
    traffic.run(Span::minutes(90), 10, |item, slot| RATES[item] / slot as f64);
    assert_eq!(traffic.report().gaps, []);
    traffic
}

#[track_caller]
fn assert_about(time: Time, expected: Time) {
    assert!((time - expected).0.abs() <= 30_000, "{time} against {expected}");
}

#[test]
fn when_clicks_stop_learning_freezes_and_the_silence_is_marked_and_never_learnt() {
    for silence in [Span::minutes(20), Span::hours(27)] {
        let mut traffic = healthy();
        let (before, broke) = (traffic.estimate(0), traffic.now);
        traffic.run(Span::minutes(20), 10, |_, _| 0.0);
        traffic.run(silence, 1, |_, _| 0.0);
        assert_near(traffic.estimate(0), before, 0.02);
        let open = *traffic.report().gaps.last().unwrap();
        assert!(open.to.is_none());
        assert_about(open.from, broke);

        let mended = traffic.now;
        traffic.run(Span::minutes(15), 10, |item, slot| RATES[item] / slot as f64);
        let [gap] = traffic.report().gaps[..] else { panic!("{:?}", traffic.report().gaps) };
        assert_about(gap.from, broke);
        assert_about(gap.to.unwrap(), mended);
        assert_near(traffic.estimate(0), RATES[0], 0.2);
    }
}

#[test]
fn a_site_that_never_sent_a_click_is_told_so_and_learns_nothing() {
    let mut traffic = Traffic::new("", 6, 1);
    let prior = traffic.estimate(0);
    traffic.run(Span::minutes(10), 400, |_, _| 0.0);
    assert_eq!(traffic.report().gaps[0].from, START);
    assert_near(traffic.estimate(0), prior, 1e-9);
}

#[test]
fn one_story_going_cold_is_learnt_and_is_no_fault() {
    for seed in 0..10 {
        let mut traffic = Traffic::new("", 8, seed);
        traffic.run(Span::minutes(30), 5, |item, _| if item == 0 { 0.3 } else { 0.01 });
        traffic.run(Span::minutes(60), 5, |item, _| if item == 0 { 0.0 } else { 0.01 });
        assert_eq!(traffic.report().gaps, []);
        assert!(traffic.estimate(0) < 0.15);
    }
}

#[test]
fn clicks_sent_in_one_late_batch_leave_no_gap_and_all_count() {
    let mut traffic = Traffic { delay: Span::days(1), ..healthy() };
    traffic.flush_clicks();
    traffic.run(Span::hours(2), 10, |item, slot| 2.0 * RATES[item] / slot as f64);
    traffic.flush_clicks();
    assert_eq!(traffic.report().gaps, []);
    assert!(traffic.estimate(0) > 1.5 * RATES[0]);
}

#[test]
fn an_outage_of_the_journal_is_a_gap_however_short() {
    let mut traffic = healthy();
    let (before, from) = (traffic.estimate(0), traffic.now);
    traffic.run(Span::seconds(60), 1_000, |_, _| 0.0);
    assert!(traffic.estimate(0) < 0.7 * before);
    traffic.control(Control::Outage(from..traffic.now));
    assert_near(traffic.estimate(0), before, 0.02);
    assert_eq!(traffic.report().gaps[0].from, from);
}
