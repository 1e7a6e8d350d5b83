use std::cmp::Reverse;
use std::sync::Arc;

use masthead_engine::catalog::Edit;
use masthead_engine::keys::BucketKey;
use masthead_engine::record::Control;
use masthead_engine::{Config, Item, Record, Span, State};

use crate::traffic::{Traffic, assert_near};

/// Three hours with late clicks, several slots, a quiet spell and an item that joins midway.
fn eventful(config: &str) -> Traffic {
    let mut traffic = Traffic { slots: 3, delay: Span::seconds(35), ..Traffic::new(config, 8, 1) };
    let chance = |item: usize, slot: usize| 0.01 * (item + 1) as f64 / slot as f64;
    traffic.run(Span::minutes(80), 4, chance);
    traffic.flush_clicks();
    traffic.now = traffic.now + Span::minutes(23);
    traffic.edit(Edit::Put(vec![Item::new("8")]));
    traffic.run(Span::minutes(80), 4, chance);
    traffic
}

fn assert_estimates_within(relative: f64, state: &State, traffic: &mut Traffic) {
    let (report, expected) = (state.report("front").unwrap(), traffic.report());
    assert_eq!(report.totals, expected.totals);
    for (item, expected) in report.items.iter().zip(&expected.items) {
        assert_near(item.estimate.unwrap(), expected.estimate.unwrap(), relative);
        assert_near(item.standard_deviation.unwrap(), expected.standard_deviation.unwrap(), relative);
    }
}

#[test]
fn the_length_of_an_epoch_changes_nothing_that_is_learnt() {
    for config in ["", "policy = 'emp'\nbuckets.random.share = 0.3"] {
        let mut traffic = eventful(config);
        for records_an_epoch in [1, 7, 300, usize::MAX] {
            let mut state = State::default();
            traffic.journal.chunks(records_an_epoch).for_each(|epoch| state.apply_all(epoch));
            state.advance(traffic.now);
            assert_estimates_within(0.0, &state, &mut traffic);
        }
    }
}

#[test]
fn the_order_in_which_partitions_are_read_hardly_matters() {
    let (mut traffic, mut state) = (eventful(""), State::default());
    let mut journal = traffic.journal.clone();
    let together = |a: &Record, b: &Record| a.time() == b.time() && a.partition().is_some() && b.partition().is_some();
    journal.chunk_by_mut(together).for_each(|records| records.sort_by_key(|record| Reverse(record.partition())));
    assert!(journal != traffic.journal);
    state.apply_all(&journal);
    state.advance(traffic.now);
    assert_estimates_within(1e-3, &state, &mut traffic);
}

#[test]
fn slow_clicks_do_not_make_a_busy_new_item_look_bad() {
    let mut traffic = Traffic { delay: Span::seconds(130), ..Traffic::new("", 5, 1) };
    traffic.run(Span::minutes(30), 60, |_, _| 0.05);
    traffic.edit(Edit::ReplaceAll(vec![Item::new("9")]));
    for _ in 0..4 {
        traffic.run(Span::minutes(1), 200, |_, _| 0.05);
        assert_near(traffic.estimate(9), 0.05, 0.25);
    }
    assert!((128..144).contains(&traffic.report().median_click_delay_seconds));
}

#[test]
fn slot_weights_are_learnt_so_that_a_low_slot_is_not_held_against_an_item() {
    let weights = [1.0, 0.3, 0.6];
    let mut traffic = Traffic { slots: 3, ..Traffic::new("buckets.random.share = 0.3", 3, 1) };
    let rates = [0.2, 0.1, 0.15];
    traffic.run(Span::hours(3), 30, |item, slot| rates[item] * weights[slot - 1]);
    traffic.report().slot_weights.iter().zip(weights).for_each(|(&learnt, weight)| assert_near(learnt, weight, 0.12));
    rates.into_iter().enumerate().for_each(|(item, rate)| assert_near(traffic.estimate(item), rate, 0.15));
}

#[test]
fn a_policy_learns_only_from_the_buckets_that_it_names() {
    for (learn_from, teachers) in
        [("random", &["random"][..]), ("own", &["main"]), ("all", &["main", "random", "editorial"])]
    {
        let mut traffic = Traffic::new(
            &format!(
                "policy = 'p'\npolicies.p.learn_from = '{learn_from}'\nbuckets = {{ random.share = 0.3, editorial.share = 0.3 }}"
            ),
            3,
            1,
        );
        traffic.run(Span::seconds(60), 20, |_, _| 0.3);
        for bucket in ["main", "random", "editorial"] {
            let mut state = State::default();
            state.apply_all(&traffic.journal[..2]);
            let untaught = state.report("front").unwrap().items[0].estimate;
            let in_bucket = traffic.journal.iter().filter(|record| match record {
                Record::Visit(visit) => visit.bucket == BucketKey::of(bucket),
                Record::Event(event) => event.bucket == BucketKey::of(bucket),
                _ => false,
            });
            state.apply_all(&in_bucket.cloned().collect::<Vec<_>>());
            assert_eq!(
                state.report("front").unwrap().items[0].estimate != untaught,
                teachers.contains(&bucket),
                "{learn_from} {bucket}"
            );
        }
    }
}

#[test]
fn a_new_config_keeps_the_totals_and_the_models_that_it_still_uses() {
    let mut traffic = eventful("buckets.ucb.share = 0.1");
    let before = traffic.report();
    traffic.control(Control::Configured(Arc::new(
        Config::from_toml("policy = 'p'\npolicies.p.exploration = 'greedy'").unwrap(),
    )));
    let after = traffic.report();
    assert_eq!((after.totals, &after.items), (before.totals, &before.items));
    let dropped = after.buckets.iter().find(|bucket| bucket.name == "ucb").unwrap();
    assert!(dropped.policy.is_none() && dropped.totals.visits > 0);
}

#[test]
fn the_state_stops_growing_as_items_come_and_go() {
    let mut traffic = Traffic::new("", 0, 1);
    // Fills the sample of visitors.
    traffic.run(Span::seconds(5), 100_000, |_, _| 0.1);
    let mut sizes = Vec::new();
    for batch in 0..240 {
        let item =
            |id: usize| Item { ends: Some(traffic.now + Span::hours(3)), ..Item::new((batch * 5 + id).to_string()) };
        traffic.edit(Edit::Put((0..5).map(item).collect()));
        traffic.run(Span::seconds(20), 20, |_, _| 0.1);
        traffic.now = traffic.now + Span::hours(1);
        sizes.push(postcard::to_vec(&traffic.state).unwrap().len() as f64);
    }
    assert_near(sizes[239], sizes[120], 0.05);
}
