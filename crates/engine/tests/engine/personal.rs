//! The parts of `auto`, each against a planted truth.

use masthead_engine::catalog::Edit;
use masthead_engine::features::Value;
use masthead_engine::join::Ticket;
use masthead_engine::keys::UserKey;
use masthead_engine::rank::{Cause, Estimate, User, Visitor, seeded};
use masthead_engine::record::Placement;
use masthead_engine::{Item, Span};
use rand::RngExt;

use crate::traffic::{Traffic, ask, assert_near, person};

const SECTIONS: [&str; 4] = ["sport", "opera", "travel", "money"];

fn item(id: usize) -> Item {
    Item {
        features: [("section", Value::Category(SECTIONS[id % 4]))].into_iter().collect(),
        ..Item::new(id.to_string())
    }
}

fn user(number: u64) -> Visitor {
    let mut rng = seeded(number, []);
    Visitor { user: Some(User { key: UserKey(rng.random()), lot: rng.random() }), ..Visitor::default() }
}

/// Each hour a new item takes the place of the oldest of 8. A minute has 40 visits of two slots.
/// `chance` is of a click in slot 1, by the visitor's number, on the item with this id.
fn run(
    hours: usize,
    people: u64,
    visitor: impl Fn(u64) -> Visitor,
    chance: impl Fn(u64, usize, Placement) -> f64,
) -> Traffic {
    // A policy that has learnt avoids what a visitor dislikes, so only random slates can say by how much they do.
    let mut traffic = Traffic::new("buckets.random.share = 0.3", 0, 1);
    for hour in 0..hours {
        traffic.edit(Edit::ReplaceAll((hour..hour + 8).map(item).collect()));
        for _ in 0..60 {
            let (ranker, first) = (traffic.ranker(), traffic.rng.random_range(0..people));
            for who in (first..first + 40).map(|who| who % people) {
                let (visit, ids) = traffic.visit(&ranker, ask(2), visitor(who));
                for ((slot, id), placement) in [1.0, 0.6].into_iter().zip(ids).zip(&visit.slates[0].placements) {
                    if traffic.rng.random_bool(slot * chance(who, id.parse().unwrap(), *placement)) {
                        traffic.click(&Ticket::of(&visit), &id);
                    }
                }
            }
            traffic.now = traffic.now + Span::minutes(1);
        }
    }
    traffic
}

/// For each item of a slate of all the live ones, by id.
fn estimates(traffic: &mut Traffic, visitor: Visitor) -> Vec<(usize, Estimate)> {
    let (ranker, visitor) = (traffic.ranker(), Visitor { user: visitor.user.or(user(u64::MAX).user), ..visitor });
    let ranked = ranker.rank(&[ask(100)], visitor, traffic.now, &mut traffic.rng).unwrap();
    let explained = ranker.explain(&ranked.visit).into_iter().map(|explanation| explanation.estimate.unwrap());
    let mut estimates: Vec<_> = ranked.items.iter().map(|item| item.id.parse().unwrap()).zip(explained).collect();
    estimates.sort_by_key(|(id, _)| *id);
    for (_, Estimate { estimate, usual, reasons, .. }) in &estimates {
        assert_near(usual * reasons.iter().map(|reason| reason.factor).product::<f64>(), *estimate, 0.03);
    }
    estimates
}

fn factor(estimate: &Estimate, cause: Cause) -> f64 {
    estimate.reasons.iter().find(|reason| reason.cause == cause).map_or(1.0, |reason| reason.factor)
}

#[test]
fn a_new_item_starts_from_what_its_section_did_overall_and_with_each_kind_of_visitor() {
    let rates = |woman: bool| if woman { [0.03, 0.15, 0.09, 0.03] } else { [0.15, 0.03, 0.09, 0.03] };
    let mut traffic =
        run(24, 1_000, |who| person(who % 2 == 0, 20 + (who % 47) as u8), |who, id, _| rates(who % 2 == 0)[id % 4]);
    traffic.edit(Edit::ReplaceAll((100..104).map(item).collect()));
    for woman in [true, false] {
        let found: Vec<f64> = estimates(&mut traffic, person(woman, 40)).iter().map(|(_, own)| own.estimate).collect();
        let (liked, disliked) = (usize::from(woman), usize::from(!woman));
        assert!(
            found[liked] > 2.5 * found[disliked] && found[liked] > found[2] && found[2] > 1.5 * found[3],
            "{found:?}"
        );
    }
}

#[test]
fn features_that_tell_nothing_come_to_change_nothing() {
    let mut traffic =
        run(24, 1_000, |who| person(who % 2 == 0, 20 + (who % 47) as u8), |_, id, _| [0.04, 0.08, 0.12][id % 3]);
    for visitor in [person(true, 22), person(false, 60)] {
        estimates(&mut traffic, visitor).iter().for_each(|(_, own)| assert_near(factor(own, Cause::Tastes), 1.0, 0.12));
    }
}

#[test]
fn planted_effects_of_having_seen_and_read_an_item_are_recovered_and_so_is_their_absence() {
    for (seen, read) in [(0.75_f64, 0.3), (1.0, 1.0)] {
        let mut traffic = run(24, 3_000, user, |_, _, Placement { familiarity, .. }| {
            0.12 * seen.powi(familiarity.times().into()) * if familiarity.is_read() { read } else { 1.0 }
        });
        traffic.edit(Edit::ReplaceAll(vec![item(100)]));
        let ranker = traffic.ranker();
        let visits = [(); 2].map(|()| traffic.visit(&ranker, ask(1), user(5_000)).0);
        traffic.click(&Ticket::of(&visits[0]), "100");
        let (_, estimate) = estimates(&mut traffic, user(5_000)).remove(0);
        assert_near(factor(&estimate, Cause::Seen), seen * seen, 0.1);
        assert_near(factor(&estimate, Cause::Read), read, 0.25);
    }
}

#[test]
fn a_regular_with_no_features_is_shown_the_section_that_they_click() {
    let mut traffic = run(24, 400, user, |who, id, _| if id % 4 == who as usize % 4 { 0.2 } else { 0.03 });
    traffic.edit(Edit::ReplaceAll((100..104).map(item).collect()));
    let best = |who: &u64| {
        let estimates = estimates(&mut traffic, user(*who));
        estimates.iter().max_by(|a, b| a.1.estimate.total_cmp(&b.1.estimate)).unwrap().0 % 4 == *who as usize % 4
    };
    assert!((0..100).filter(best).count() > 80);
}

#[test]
fn only_a_placement_over_a_better_estimate_or_at_random_is_called_exploration() {
    for (config, explores) in [("policy = 'emp'", false), ("policy = 'ucb'", true)] {
        let mut traffic = Traffic::new(&format!("{config}\nbuckets.random.share = 0.5"), 2, 1);
        traffic.run(Span::hours(1), 10, |item, _| [0.1, 0.07][item]);
        traffic.edit(Edit::Put(vec![Item::new("2")]));
        let ranker = traffic.ranker();
        let [main, random] = [0, u64::MAX].map(|lot| {
            let visitor = Visitor { user: Some(User { key: UserKey(1), lot }), ..Visitor::default() };
            ranker.explain(&ranker.rank(&[ask(1)], visitor, traffic.now, &mut traffic.rng).unwrap().visit).remove(0)
        });
        assert_eq!((main.exploration, &*random.bucket, random.exploration), (explores, "random", true));
    }
}
