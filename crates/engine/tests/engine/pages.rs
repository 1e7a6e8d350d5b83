//! Several modules on a page, and modules of related items.

use masthead_engine::catalog::{Edit, ItemsChange};
use masthead_engine::join::{Claim, Ticket};
use masthead_engine::keys::{ItemKey, ModuleKey, UserKey};
use masthead_engine::rank::{Ask, User, Visitor};
use masthead_engine::record::Control;
use masthead_engine::{Item, Span};
use rand::RngExt;

use crate::traffic::{Traffic, ask};

const PAGE: [Ask<'_>; 2] = [Ask::new("front", 1), Ask::new("side", 1)];

/// `chance` is of a click in a module, given the items of both.
fn run(traffic: &mut Traffic, minutes: usize, visits: usize, chance: impl Fn(usize, [usize; 2]) -> f64) {
    for _ in 0..minutes {
        let ranker = traffic.ranker();
        for _ in 0..visits {
            let (visit, ids) = traffic.page(&ranker, &PAGE, Visitor::default());
            for (module, id) in ids.iter().enumerate() {
                if traffic.rng.random_bool(chance(module, [0, 1].map(|at| ids[at].parse().unwrap()))) {
                    traffic.event(&Ticket::of(&visit), &Claim::click(PAGE[module].module, id));
                }
            }
        }
        traffic.now = traffic.now + Span::minutes(1);
    }
}

#[test]
fn an_item_that_is_best_in_both_modules_goes_where_it_earns_most() {
    let mut traffic = Traffic::new("modules.side.pool = 'front'\nbuckets.random.share = 0.2", 4, 1);
    run(&mut traffic, 60, 200, |module, items| {
        [[0.1, 0.07, 0.02, 0.02], [0.25, 0.03, 0.03, 0.03]][module][items[module]]
    });
    let ranker = traffic.ranker();
    let best = (0..200).filter(|_| traffic.page(&ranker, &PAGE, Visitor::default()).1 == ["1", "0"]).count();
    assert!(best > 140, "{best}");
}

#[test]
fn a_random_page_is_about_uniform_in_a_small_pool_beside_a_large_one() {
    let mut traffic = Traffic::new("buckets = { random.share = 1, editorial.share = 0 }", 4, 1);
    let items = (0..100).map(|id| Item::new(id.to_string())).collect();
    traffic.control(Control::Items(ItemsChange { module: "side".into(), edit: Edit::Put(items) }));
    let ranker = traffic.ranker();
    for _ in 0..50 {
        let chance = traffic.page(&ranker, &PAGE, Visitor::default()).0.slates[0].placements[0].propensity.unwrap();
        assert!((chance.in_slot - 0.25).abs() < 0.02, "{chance:?}");
    }
}

#[test]
fn a_module_with_no_item_to_spare_keeps_it_and_leaves_the_other_random() {
    for (config, spare) in [
        ("", 0),
        ("buckets = { random.share = 1, editorial.share = 0 }", 0),
        ("buckets = { random.share = 1, editorial.share = 0 }", 1),
    ] {
        let mut traffic = Traffic::new(config, 9, 1);
        let items = (0..=spare).map(|id| Item::new(id.to_string())).collect();
        traffic.control(Control::Items(ItemsChange { module: "side".into(), edit: Edit::Put(items) }));
        for _ in 0..40 {
            traffic.now = traffic.now + Span::seconds(1);
            let ranker = traffic.ranker();
            let (visit, ids) = traffic.page(&ranker, &PAGE, Visitor::default());
            assert_eq!(ids.len(), 2);
            assert!(config.is_empty() || visit.slates[0].placements[0].propensity.unwrap().in_slot < 0.25);
        }
    }
}

#[test]
fn two_modules_that_owe_the_same_item_take_turns() {
    let mut traffic =
        Traffic::new("modules.side.pool = 'front'\nbuckets = { editorial.share = 1, random.share = 0 }", 9, 1);
    traffic.rule(serde_json::json!({"type": "minimum", "item": "8", "share": 0.3}));
    let ranker = traffic.ranker();
    let pages: Vec<_> = (0..2_000).map(|_| traffic.page(&ranker, &PAGE, Visitor::default()).1).collect();
    assert!([0, 1].iter().all(|&module| (530..670).contains(&pages.iter().filter(|ids| ids[module] == "8").count())));
}

#[test]
fn clicks_that_one_module_draws_from_another_are_found_and_so_is_their_absence() {
    for drawn in [0.3, 0.0] {
        let mut traffic = Traffic::new("modules.side.pool = 'front'\nbuckets.random.share = 0.9", 8, 1);
        let appeal = |item: usize| 0.05 + 0.04 * item as f64;
        run(&mut traffic, 100, 600, |module, items| match module {
            0 => appeal(items[0]) * (1.0 - drawn * (appeal(items[1]) - 0.19) / 0.19),
            _ => appeal(items[1]),
        });
        let found = traffic.report().drawn_by_other_modules.unwrap();
        assert!(found.low < drawn && drawn < found.high && found.high - found.low < 0.1, "{found:?}");
    }
}

#[test]
fn related_items_are_those_that_the_same_users_click_and_then_those_with_like_words() {
    let mut traffic = Traffic::new("policy = 'related'\nbuckets = { random.share = 0.9, editorial.share = 0 }", 8, 1);
    let ranker = traffic.ranker();
    // Some users like 0 and 1, and some like 2 and 3. Everyone likes 4, and keen users click more of everything.
    for number in 0..6_000_u64 {
        let user = Visitor { user: Some(User { key: UserKey(number), lot: u64::MAX }), ..Visitor::default() };
        let (visit, ids) = traffic.visit(&ranker, ask(6), user);
        for id in ids {
            let item: u64 = id.parse().unwrap();
            let liking = if item < 4 && item / 2 == number % 5 || item == 4 { 0.5 } else { 0.04 };
            if traffic.rng.random_bool(liking * [0.7, 1.3][number as usize % 2]) {
                traffic.click(&Ticket::of(&visit), &id);
            }
        }
    }
    let titled = |id: &str, title: &str| Item { title: Some(title.into()), ..Item::new(id) };
    let titles =
        [("0", "Harbour bridge closes"), ("6", "Cup final tonight"), ("new", "Bridges to close in the harbour")];
    traffic.edit(Edit::Put(titles.map(|(id, title)| titled(id, title)).into()));
    traffic.now = traffic.now + Span::minutes(5);
    let ranker = traffic.ranker();
    for (to, expected) in [("0", &["1", "new"][..]), ("3", &["2"]), ("new", &["0"])] {
        let related = ranker.related(ModuleKey::of("front"), ItemKey::of(to), traffic.now).unwrap();
        assert_eq!(
            related.iter().map(|(item, _)| &item.id).take(expected.len()).collect::<Vec<_>>(),
            expected,
            "{related:?}"
        );
        let (main, related_to) = (Some(User { key: UserKey(9_999), lot: 0 }), Some(ItemKey::of(to)));
        let slate =
            traffic.visit(&ranker, Ask { related_to, ..ask(9) }, Visitor { user: main, ..Visitor::default() }).1;
        assert!(slate.len() == 8 && slate[..expected.len()] == *expected, "{slate:?}");
    }
}
