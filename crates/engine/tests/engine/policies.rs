//! One suite of checks, crossed with every policy.

use std::collections::{HashMap, HashSet};

use masthead_engine::catalog::Edit;
use masthead_engine::keys::{BucketKey, ItemKey, UserKey};
use masthead_engine::policy::{Scheme, presets};
use masthead_engine::rank::{Ask, User, Visitor, seeded};
use masthead_engine::{Item, Policy, Span};
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::traffic::{START, Traffic, ask, assert_near, person};

/// Every preset, and the schemes and parts that no preset uses. Each comes with whether it learns.
fn configs() -> Vec<(String, bool)> {
    let named = presets()
        .into_iter()
        .map(|(name, policy)| (format!("policy = '{name}'"), matches!(policy, Policy::Learning(_))));
    let others = [
        "preset = 'emp', literal = true",
        "shaping.outcome = 'seconds'",
        "preset = 'gittins', discount = 0.999",
        "exploration = 'epsilon-greedy', epsilon = 0.2, learn_from = 'own'",
        "segments = 'age-gender', engagement = 'soft-history', position = 'click-context'",
        "segments = 'age-gender', engagement = 'without-click-other', position = 'click-weights'",
    ];
    let is_in_a_preset = |scheme: &Scheme| {
        let mut learning = presets().into_iter().filter_map(|(_, own)| own.learning().copied());
        learning.any(|learning| learning.exploration.scheme.name == scheme.name)
    };
    let schemes = Scheme::all().into_iter().filter(|scheme| !is_in_a_preset(scheme));
    let others = schemes.map(|scheme| format!("exploration = '{}'", scheme.name)).chain(others.map(String::from));
    let others = others.map(|parts| (format!("policy = 'mine'\npolicies.mine = {{ {parts} }}"), true));
    named.chain(others).map(|(config, learns)| (config + "\nbuckets.random.share = 0.2", learns)).collect()
}

fn warmed(config: &str, seed: u64) -> Traffic {
    let mut traffic = Traffic { slots: 3, ..Traffic::new(config, 6, seed) };
    traffic.run(Span::minutes(12), 2, |item, slot| 0.02 * (item + 1) as f64 / slot as f64);
    traffic
}

#[test]
fn equal_seeds_agree_and_others_do_not() {
    for (config, _) in configs() {
        assert!(warmed(&config, 1).journal == warmed(&config, 1).journal, "{config}");
        assert!(warmed(&config, 1).journal != warmed(&config, 2).journal, "{config}");
    }
}

#[test]
fn restoring_and_going_on_equals_never_stopping() {
    for (config, _) in configs() {
        let mut unbroken = Traffic { delay: Span::seconds(40), ..warmed(&config, 1) };
        unbroken.run(Span::minutes(70), 1, |_, _| 0.05);
        unbroken.state.advance(unbroken.now);
        let mut restored = unbroken.clone();
        restored.state = postcard::from_bytes(&postcard::to_vec(&unbroken.state).unwrap()).unwrap();
        [&mut unbroken, &mut restored].into_iter().for_each(|traffic| traffic.run(Span::minutes(10), 2, |_, _| 0.05));
        assert!(unbroken.journal == restored.journal && unbroken.report() == restored.report(), "{config}");
    }
}

#[test]
fn the_order_of_features_is_irrelevant() {
    for (config, _) in configs() {
        let slates = |features: &str| {
            let mut traffic = warmed(&config, 1);
            let (ranker, visitor) =
                (traffic.ranker(), Visitor { user: None, features: serde_json::from_str(features).unwrap() });
            (0..50).map(|_| traffic.visit(&ranker, ask(3), visitor.clone()).1).collect::<Vec<_>>()
        };
        assert_eq!(
            slates(r#"{"age": 30, "gender": "male", "likes": ["a", "b"]}"#),
            slates(r#"{"likes": ["b", "a"], "gender": "male", "age": 30}"#)
        );
    }
}

#[test]
fn a_slate_is_as_long_as_can_be_and_holds_only_live_candidates_once_each_as_items_come_and_go() {
    for (config, _) in configs() {
        let (mut traffic, mut rng) = (Traffic::new(&config, 0, 1), seeded(1, []));
        let mut items = HashMap::<String, Item>::new();
        for _ in 0..400 {
            let id = rng.random_range(0..12).to_string();
            if rng.random_bool(0.3) {
                items.remove(&id);
                traffic.edit(Edit::Remove(id));
            } else {
                let starts = traffic.now + Span::seconds(5 * rng.random_range(-2..3));
                let item = Item {
                    starts: Some(starts),
                    ends: Some(starts + Span::seconds(5 * rng.random_range(0..20))),
                    ..Item::new(&id)
                };
                items.insert(id, item.clone());
                traffic.edit(Edit::Put(vec![item]));
            }
            traffic.run(Span::seconds(5), 2, |_, _| 0.2);

            let named: Option<Vec<String>> =
                rng.random_bool(0.5).then(|| (0..8).map(|_| rng.random_range(0..14).to_string()).collect());
            let keys: Option<Vec<_>> = named.as_ref().map(|ids| ids.iter().map(|id| ItemKey::of(id)).collect());
            let (ranker, slots) = (traffic.ranker(), rng.random_range(1..6));
            let (_, slate) =
                traffic.visit(&ranker, Ask { candidates: keys.as_deref(), ..ask(slots) }, Visitor::default());
            let eligible: HashSet<_> = (items.values())
                .filter(|item| (item.starts.unwrap()..item.ends.unwrap()).contains(&traffic.now))
                .filter(|item| named.as_ref().is_none_or(|ids| ids.contains(&item.id)))
                .map(|item| &item.id)
                .collect();
            assert_eq!(slate.len(), slots.min(eligible.len()), "{config}");
            assert_eq!(
                slate.iter().filter(|id| eligible.contains(id)).collect::<HashSet<_>>().len(),
                slate.len(),
                "{config}"
            );
        }
    }
}

#[test]
fn logged_propensities_match_observed_frequencies() {
    let candidates = ["4", "1", "5", "0"].map(ItemKey::of);
    for ((config, _), candidates) in
        configs().into_iter().flat_map(|config| [(config.clone(), None), (config, Some(&candidates[..]))])
    {
        let mut traffic = warmed(&config, 1);
        let ranker = traffic.ranker();
        let visits: Vec<_> =
            (0..20_000).map(|_| traffic.visit(&ranker, Ask { candidates, ..ask(3) }, person(true, 30)).0).collect();
        let item = |visit: usize, slot: usize| visits[visit].slates[0].placements[slot].item;
        for (sample, slot) in (0..20).flat_map(|sample| (0..3).map(move |slot| (sample, slot))) {
            let check = |logged: f64, among: &dyn Fn(usize) -> bool| {
                let among: Vec<_> = (0..visits.len()).filter(|&visit| among(visit)).collect();
                let count = among.iter().filter(|&&visit| item(visit, slot) == item(sample, slot)).count() as f64;
                let expected = logged * among.len() as f64;
                assert!((count - expected).abs() <= 5.0 * (expected * (1.0 - logged)).sqrt() + 1e-6, "{config}");
            };
            let logged = visits[sample].slates[0].placements[slot].propensity.unwrap();
            let same_bucket = |visit: usize| visits[visit].bucket == visits[sample].bucket;
            check(logged.across_buckets, &|_| true);
            check(logged.in_slot, &same_bucket);
            check(logged.given_above, &|visit| {
                same_bucket(visit) && (0..slot).all(|above| item(visit, above) == item(sample, above))
            });
        }
    }
}

#[test]
fn a_learner_finds_the_best_item_and_follows_when_that_changes() {
    for (config, _) in configs().into_iter().filter(|(_, learns)| *learns) {
        let mut traffic = Traffic::new(&config, 6, 1);
        for best in [4, 2] {
            traffic.run(Span::hours(3), 6, |item, _| if item == best { 0.15 } else { 0.03 });
            let ranker = traffic.ranker();
            let top =
                (0..500).filter(|_| traffic.visit(&ranker, ask(1), Visitor::default()).1 == [best.to_string()]).count();
            assert!(top > 300, "{config}: {top}");
        }
    }
}

#[test]
fn editors_follow_the_requests_candidates() {
    let mut traffic = Traffic::new("buckets = { editorial.share = 1, random.share = 0 }", 9, 1);
    let mut ids: Vec<_> = (0..9).map(|id| id.to_string()).collect();
    ids.shuffle(&mut seeded(1, []));
    let (ranker, keys): (_, Vec<_>) = (traffic.ranker(), ids.iter().map(|id| ItemKey::of(id)).collect());
    assert_eq!(traffic.visit(&ranker, Ask { candidates: Some(&keys), ..ask(5) }, Visitor::default()).1, ids[..5]);
}

#[test]
fn a_user_keeps_their_bucket_and_the_buckets_get_their_shares() {
    let (mut traffic, mut rng) = (Traffic::new("", 3, 1), seeded(2, []));
    let ranker = traffic.ranker();
    let mut counts = HashMap::<BucketKey, f64>::new();
    for _ in 0..100_000 {
        let visitor = Visitor { user: Some(User { key: UserKey(1), lot: rng.random() }), ..Visitor::default() };
        let [first, second] =
            [(); 2].map(|()| ranker.rank(&[ask(1)], visitor.clone(), START, &mut rng).unwrap().visit.bucket);
        assert_eq!(first, second);
        *counts.entry(first).or_default() += 1.0 / 100_000.0;
    }
    for (name, share) in [("main", 0.98), ("random", 0.01), ("editorial", 0.01)] {
        assert_near(counts[&BucketKey::of(name)], share, 0.1);
    }
}
