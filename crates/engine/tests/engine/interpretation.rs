//! Each interpretation against the ratio that it should reach, worked out from how the readers behave.

use masthead_engine::catalog::{Edit, ItemsChange};
use masthead_engine::interpretation::Conduct;
use masthead_engine::join::Claim;
use masthead_engine::keys::{BucketKey, ItemKey, ModuleKey, UserKey};
use masthead_engine::rank::{Ask, User, Visitor, seeded};
use masthead_engine::record::Spot;
use masthead_engine::{Config, Item, Lesson, Site, Span};
use rand::RngExt;

use crate::traffic::{START, ask, assert_near};

/// The chance that an examined item is clicked.
const APPEALS: [f64; 4] = [0.1, 0.2, 0.3, 0.4];
/// The chance that a reader who looks at the module examines its second slot.
const SECOND_SLOT: f64 = 0.5;
/// The chance that a reader who ignores the module clicks elsewhere.
const ELSEWHERE: f64 = 0.5;

fn site(parts: &str, modules: &[&str]) -> Site {
    let config = format!(
        "policy = 'mine'\nepoch = '1h'\nbuckets = {{ random.share = 1, editorial.share = 0 }}\n\
         policies.mine = {{ preset = 'emp', half_life = '100d', {parts} }}"
    );
    let mut site = Site::new(Config::from_toml(&config).unwrap(), START, 1);
    for module in modules {
        let items = (0..APPEALS.len()).map(|id| Item::new(id.to_string())).collect();
        site.change_items(ItemsChange { module: module.to_string(), edit: Edit::Put(items) }, START);
    }
    site
}

/// What the policy makes of each item after random slates of two. `looks` is each of 2,000 users' chance of looking.
fn learnt(parts: &str, looks: impl Fn(u64) -> f64) -> Vec<f64> {
    let (mut site, mut rng, mut now) = (site(parts, &["front"]), seeded(1, []), START);
    for _ in 0..200_000 {
        now = now + Span(100);
        let user = rng.random_range(0..2_000);
        let visitor = Visitor { user: Some(User { key: UserKey(user), lot: 0 }), ..Visitor::default() };
        let (ranked, mut visit) = site.rank(&[ask(2)], visitor, now).unwrap();
        let ids: Vec<_> = ranked.items.iter().map(|item| item.id.clone()).collect();
        let depth = if rng.random_bool(looks(user)) { 1 + usize::from(rng.random_bool(SECOND_SLOT)) } else { 0 };
        for id in ids[..depth].iter().filter(|id| rng.random_bool(APPEALS[id.parse::<usize>().unwrap()])) {
            site.event(&mut visit, &Claim::click("front", id), now);
        }
        if depth == 0 && rng.random_bool(ELSEWHERE) {
            site.event(&mut visit, &Claim::CLICK_OTHER, now);
        }
    }
    let is_rate = site.state(now).config().policies["mine"].learning().unwrap().interpretation.gives_click_rates();
    let items = site.report("front", now).unwrap().items;
    items.iter().map(|item| if is_rate { item.estimate } else { item.score }.unwrap()).collect()
}

#[track_caller]
fn assert_reaches(parts: &str, expected: impl Fn(f64) -> f64) {
    for (value, appeal) in learnt(parts, |_| 0.4).into_iter().zip(APPEALS) {
        assert!((value / expected(appeal) - 1.0).abs() < 0.08, "{parts}: {value} against {}", expected(appeal));
    }
}

#[test]
fn positions_that_allow_for_the_slot_reach_the_click_rate_in_the_top_one() {
    for position in ["discounted-views'", "click-weights'", "click-context'", "dropped-slots', first_dropped_slot = 2"]
    {
        assert_reaches(&format!("position = '{position}"), |appeal| 0.4 * appeal);
    }
}

#[test]
fn equal_weights_average_the_slots_and_dropped_views_keep_the_clicked_ones() {
    assert_reaches("position = 'equal'", |appeal| 0.4 * appeal * (1.0 + SECOND_SLOT) / 2.0);
    let clicked_below = |appeal: f64| 0.4 * appeal * SECOND_SLOT;
    assert_reaches("position = 'dropped-views', first_dropped_slot = 2", |appeal| {
        (0.4 * appeal + clicked_below(appeal)) / (1.0 + clicked_below(appeal))
    });
}

#[test]
fn leaving_out_visits_divides_by_the_share_that_is_left() {
    assert_reaches("engagement = 'without-click-other'", |appeal| 0.4 * appeal / (1.0 - 0.6 * ELSEWHERE));
    assert_reaches("engagement = 'clicks-only', position = 'equal'", |appeal| {
        let beside = (APPEALS.iter().sum::<f64>() - appeal) / 3.0;
        let some_click = |top: f64, second: f64| top + (1.0 - top) * SECOND_SLOT * second;
        appeal * (1.0 + SECOND_SLOT) / (some_click(appeal, beside) + some_click(beside, appeal))
    });
}

#[test]
fn a_choice_model_finds_the_items_appeals_up_to_a_factor() {
    let scores = learnt("position = 'choice'", |_| 0.4);
    scores
        .iter()
        .zip(APPEALS)
        .for_each(|(score, appeal)| assert_near(score / scores.iter().sum::<f64>(), appeal, 0.08));
}

#[test]
fn history_leaves_out_the_users_who_never_look() {
    let looks = |user| if user % 4 == 0 { 1.0 } else { 0.0 };
    // A user's visits before their first click are left out too, which is about one in 25.
    assert_near(learnt("engagement = 'history'", looks)[3], APPEALS[3] * 1.04, 0.08);
}

#[test]
fn soft_history_does_not_overrate_an_item_that_only_keen_users_were_shown() {
    let (mut site, mut rng, mut now) = (site("engagement = 'soft-history'", &["front"]), seeded(1, []), START);
    for _ in 0..60_000 {
        now = now + Span(500);
        let (past_clicks, items, chance) = if rng.random() { (5, 4, 0.4) } else { (0, 3, 0.1) };
        let (item, clicked) = (ItemKey::of(&rng.random_range(0..items).to_string()), rng.random_bool(chance));
        site.observe(&Lesson {
            time: now,
            module: ModuleKey::of("front"),
            bucket: BucketKey::of("random"),
            user: None,
            features: Default::default(),
            past_clicks: Some(past_clicks),
            conduct: Conduct::of(clicked.then_some(1), false),
            showings: [(Spot::new(1, item), clicked)][..].into(),
        });
    }
    site.report("front", now).unwrap().items.iter().for_each(|item| assert_near(item.estimate.unwrap(), 0.25, 0.05));
}

#[test]
fn a_click_in_one_module_is_a_click_elsewhere_for_the_others() {
    let (mut site, mut now) = (site("engagement = 'without-click-other'", &["front", "side"]), START);
    for number in 0..8_000 {
        now = now + Span(500);
        let asks = ["front", "side"].map(|module| Ask { module, ..ask(1) });
        let (ranked, mut visit) = site.rank(&asks, Visitor::default(), now).unwrap();
        let (module, id) = [("front", 0), ("side", 1), ("side", 1), ("neither", 0)][number % 4];
        let id = ranked.items[id].id.clone();
        site.event(&mut visit, &Claim::click(module, &id), now);
    }
    assert_near(site.report("front", now).unwrap().items[0].score.unwrap(), 0.5, 0.08);
}

#[test]
fn learning_from_click_visits_alone_is_refused_for_one_slot() {
    for parts in ["engagement = 'clicks-only'", "position = 'choice'"] {
        let refusal = site(parts, &["front"]).rank(&[ask(1)], Visitor::default(), START).unwrap_err();
        assert!(refusal.to_string().starts_with("modules[0].slots: must be at least 2: policy `mine`"), "{refusal}");
    }
}
