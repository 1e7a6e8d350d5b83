use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

static SECTIONS: [[Term; 2]; 2] = [section(0), section(1)];

const fn section(key: u32) -> [Term; 2] {
    [Term { group: 0, key: 0, value: 1.0 }, Term { group: 1, key, value: 1.0 }]
}

/// Each item is in the section of its parity.
fn listed(items: std::ops::Range<u64>) -> BTreeMap<u64, &'static [Term]> {
    items.map(|item| (item, &SECTIONS[item as usize % 2][..])).collect()
}

/// A new item starts every six hours and lives for a day. Each gets four clicks in five minutes, from two segments.
fn run(hours: i64, mut outcome: impl FnMut(u64, u64, &mut Xoshiro256PlusPlus) -> (i64, f64)) -> Values {
    let (mut outcomes, mut rng) = (Outcomes::default(), Xoshiro256PlusPlus::seed_from_u64(1));
    let mut on_their_way = Vec::new();
    let live = |now: i64| now as u64 / 21_600..now as u64 / 21_600 + 4;
    for now in (0..hours * 3_600).step_by(300) {
        for (item, segment) in live(now).flat_map(|item| [0, 1, 0, 1].map(|segment| (item, segment))) {
            outcomes.observe_click(item, &[segment], now);
            let (lag, value) = outcome(item, segment, &mut rng);
            on_their_way.extend((value != 0.0).then_some((now + lag, now, item, segment, value)));
        }
        for (due, visited, item, segment, value) in on_their_way.extract_if(.., |(due, ..)| *due <= now) {
            outcomes.observe(7, item, &[segment], (visited, due), value);
        }
        outcomes.settle(1, now, &listed(live(now)));
    }
    outcomes.values(7, hours * 3_600 - 300, &listed(0..1_000)).unwrap()
}

#[track_caller]
fn assert_value(values: &Values, item: u64, segment: Option<u64>, expected: f64, relative: f64) {
    let found = values.of(item, segment).unwrap().mean();
    assert!((found / expected - 1.0).abs() < relative, "item {item}: {found} against {expected}");
}

#[test]
fn planted_values_of_items_sections_and_segments_are_recovered() {
    let mean =
        |item: u64, segment: u64| [20.0, 60.0][item as usize % 2] * if (item, segment) == (11, 1) { 2.0 } else { 1.0 };
    let values = run(72, |item, segment, rng| (60, mean(item, segment) * rng.sample::<f64, _>(Exp1)));
    assert_value(&values, 12, None, 20.0, 0.1);
    assert_value(&values, 11, Some(0), 60.0, 0.15);
    assert_value(&values, 11, Some(1), 120.0, 0.15);
    assert_value(&values, 998, None, 20.0, 0.2);
    assert_value(&values, 999, None, 65.0, 0.2);
}

#[test]
fn slow_outcomes_do_not_make_a_new_item_look_worthless() {
    let values = run(120, |_, _, rng| (rng.random_range(4..12) * 3_600, f64::from(rng.random_bool(0.3))));
    (19..23).for_each(|item| assert_value(&values, item, None, 0.3, 0.15));
}

#[test]
fn outcomes_that_come_after_their_items_have_gone_still_teach_sections() {
    let values = run(360, |item, _, rng| (3 * 86_400, f64::from(rng.random_bool([0.02, 0.1][item as usize % 2]))));
    assert_value(&values, 998, None, 0.02, 0.3);
    assert_value(&values, 999, None, 0.1, 0.3);
}

#[test]
fn one_wild_value_moves_its_item_little() {
    let mut wild = Some(1e15);
    let values = run(24, |item, _, rng| (0, wild.take_if(|_| item == 3).unwrap_or(30.0 * rng.sample::<f64, _>(Exp1))));
    (3..7).for_each(|item| assert_value(&values, item, None, 30.0, 0.12));
}

#[test]
fn clicks_from_before_the_first_outcome_do_not_blow_up_an_estimate() {
    // The first outcome comes at once, or only after its click has been merged with the earlier one.
    for first_arrives in [1, 20] {
        let mut outcomes = Outcomes::default();
        for (hour, now) in (0..40).map(|hour| (hour, hour * 3_600)) {
            let clicked: &[u64] = if hour < 2 { &[0] } else { &[1, 2] };
            clicked.iter().for_each(|&item| outcomes.observe_click(item, &[], now));
            if hour == first_arrives {
                outcomes.observe(7, 0, &[], (3_600, now), 60.0);
            } else if hour > first_arrives {
                (1..3).for_each(|item| outcomes.observe(7, item, &[], (now, now), 60.0));
            }
            outcomes.settle(12, now + 3_600, &listed(0..3));
        }
        let found = outcomes.values(7, 40 * 3_600, &listed(0..3)).unwrap().of(0, None).unwrap().mean();
        assert!((30.0..130.0).contains(&found), "{found}");
    }
}
