//! Outcomes, and policies that are shaped by them.

use masthead_engine::catalog::Edit;
use masthead_engine::join::{Claim, Kind, Ticket};
use masthead_engine::keys::ModuleKey;
use masthead_engine::{Item, Span};
use rand::RngExt;
use serde_json::json;

use crate::traffic::{Traffic, ask, assert_near, person};

const RATES: [f64; 3] = [0.3, 0.2, 0.1];

fn item(id: usize) -> Item {
    let features = serde_json::from_value(json!({"section": (["News", "Money", "Arts"][id])})).unwrap();
    Item { features, ..Item::new(id.to_string()) }
}

fn site(shaping: &str) -> Traffic {
    let config = format!(
        "policy = 'own'\nbuckets.random.share = 0.3\npolicies.own = {{ segments = 'age-gender', shaping = {{ outcome = 'seconds', {shaping} }} }}"
    );
    let mut traffic = Traffic::new(&config, 0, 1);
    traffic.edit(Edit::Put((0..3).map(item).collect()));
    traffic
}

/// `seconds` is told the item, whether the reader is a woman, and a lot. Gives the share of the main bucket's last slates that each item had, for women and men.
fn run(traffic: &mut Traffic, minutes: usize, seconds: impl Fn(usize, bool, f64) -> f64) -> [[f64; 3]; 2] {
    let mut counts = [[0.0; 3]; 2];
    for minute in 0..minutes {
        let ranker = traffic.ranker();
        for woman in [true, false].into_iter().cycle().take(300) {
            let (visit, ids) = traffic.visit(&ranker, ask(1), person(woman, 30));
            let (item, ticket): (usize, _) = (ids[0].parse().unwrap(), Ticket::of(&visit));
            let is_counted = 2 * minute >= minutes && visit.bucket == traffic.state.config().buckets[0].key();
            counts[usize::from(!woman)][item] += f64::from(is_counted);
            if traffic.rng.random_bool(RATES[item]) {
                traffic.click(&ticket, &ids[0]);
                let value = Some(seconds(item, woman, traffic.rng.random()));
                traffic.event(
                    &ticket,
                    &Claim { kind: Kind::Outcome, name: Some("seconds"), value, ..Claim::click("front", &ids[0]) },
                );
            }
        }
        traffic.now = traffic.now + Span::minutes(1);
    }
    counts.map(|own| own.map(|count| count / own.iter().sum::<f64>()))
}

#[test]
fn clicks_are_given_up_in_the_segment_where_that_gains_most() {
    // The floor allows half of all visits the second item, and women read that for longest.
    let mut traffic = site("keep_clicks = 0.833");
    let [women, men] =
        run(&mut traffic, 120, |item, woman, lot| 2.0 * lot * [10.0, if woman { 60.0 } else { 25.0 }, 10.0][item]);
    assert!(women[1] > 0.85 && men[0] > 0.85, "{women:?} {men:?}");
    let report = traffic.report();
    let segments = &report.items[1].outcomes["seconds"].segments["age-gender"];
    assert_near(segments["female, 21 to 40"], 60.0, 0.1);
    assert_near(segments["male, 21 to 40"], 25.0, 0.15);
}

#[test]
fn a_module_can_go_for_quality_clicks() {
    // The first has the most clicks and the last the most seconds, but the second is most often read for half a minute.
    let seconds = |item: usize, _, lot: f64| [[5.0, 40.0], [35.0, 40.0], [200.0, 200.0]][item][usize::from(lot < 0.3)];
    assert!(run(&mut site("at_least = 30"), 40, seconds).iter().all(|shares| shares[1] > 0.9));
    assert!(run(&mut site("lambda = 0"), 40, seconds).iter().all(|shares| shares[2] > 0.9));
}

#[test]
fn a_target_is_served_by_chance_and_its_plan_outlasts_a_program_with_no_solution() {
    let mut traffic = site("keep_clicks = 0.5, targets.arts = 0.25");
    let shares = run(&mut traffic, 80, |_, _, lot| lot);
    // Half of the slates then go to the arts, at a third of the click rate.
    assert_near(shares[0][2].midpoint(shares[1][2]), 0.5, 0.15);
    let solved = |traffic: &mut Traffic| {
        traffic.ranker().shaping_reports(ModuleKey::of("front"), traffic.now).unwrap().remove(0)
    };
    let good = solved(&mut traffic);
    assert!(good.fault.is_none() && good.curve.is_sorted_by(|one, next| one.value <= next.value + 1e-6));

    traffic.rule(json!({"type": "pull", "item": "2"}));
    run(&mut traffic, 15, |_, _, lot| lot);
    let kept = solved(&mut traffic);
    assert!(kept.fault.unwrap().contains("0.25 for `arts` cannot be met, and the nearest is 0.000"));
    assert_eq!((kept.solved, kept.after, traffic.state.shaping_faults().count()), (good.solved, good.after, 1));
}
