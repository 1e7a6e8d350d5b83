use masthead_engine::catalog::Edit;
use masthead_engine::features::Value;
use masthead_engine::installed::Fitted;
use masthead_engine::join::Ticket;
use masthead_engine::keys::UserKey;
use masthead_engine::rank::{User, Visitor};
use masthead_engine::segmentation::Segmentation;
use masthead_engine::{Item, Span};
use serde_json::json;

use crate::traffic::{Traffic, ask, person};

const BY_AGE_AND_GENDER: &str = "policy = 'emp-agegender'\nbuckets.random.share = 0.5";

/// Women click item 1 most and men item 2, but 0 is the best for both together.
fn tastes(item: usize, woman: bool) -> f64 {
    [0.15, if woman { 0.2 } else { 0.01 }, if woman { 0.01 } else { 0.2 }, 0.03][item]
}

fn favourite(traffic: &mut Traffic, mut visitor: Visitor) -> String {
    visitor.user = Some(User { key: UserKey(0), lot: 0 });
    let ranker = traffic.ranker();
    traffic.visit(&ranker, ask(1), visitor).1.remove(0)
}

#[test]
fn each_segment_gets_its_favourite_and_one_with_no_traffic_gets_the_wholes() {
    let mut traffic = Traffic::new(BY_AGE_AND_GENDER, 4, 1);
    traffic.run_by_gender(Span::hours(2), 10, |item, _, woman| tastes(item, woman));
    let visitors = [person(true, 30), person(false, 30), person(true, 70), Visitor::default()];
    assert_eq!(visitors.map(|visitor| favourite(&mut traffic, visitor)), ["1", "2", "0", "0"]);
}

#[test]
fn a_bucket_test_is_reported_by_segment() {
    let mut traffic = Traffic::new("report_by = ['age-gender']\nbuckets.random.share = 0.5", 4, 1);
    traffic.run_by_gender(Span::hours(1), 20, |item, _, woman| if woman { [0.3, 0.1, 0.1, 0.1][item] } else { 0.1 });
    let main = traffic.report().buckets.remove(0);
    let of = |name: &str| main.segments.iter().find(|segment| segment.name == name).unwrap();
    let [women, men] = ["female, 21 to 40", "male, 21 to 40"].map(of);
    assert_eq!(women.count.clicks + men.count.clicks, main.totals.clicks);
    assert_eq!((women.count.visits + men.count.visits, of("others").count.visits), (main.totals.visits, 0));
    let [women, men] = [women, men].map(|segment| segment.lifts.over_random.unwrap());
    assert!(women.low > 0.5 && men.low < 0.0 && 0.0 < men.high, "{women:?} {men:?}");
}

#[test]
fn a_new_segmentation_serves_at_once_from_what_it_learnt_on_the_journal() {
    let config = "policy = 'emp-kmeans'\nbuckets.random.share = 0.5";
    let mut traffic = Traffic { delay: Span::seconds(30), ..Traffic::new(config, 4, 1) };
    traffic.run_by_gender(Span::hours(2), 10, |item, _, woman| tastes(item, woman));
    assert_eq!(favourite(&mut traffic, person(true, 30)), "0");
    // The second has fewer segments than the clicks still on their way were placed in.
    for values in [&["none", "male", "female"][..], &["female"]] {
        traffic.install(
            "kmeans",
            Fitted::Segments(Segmentation::by_values("gender", values.iter().map(|&value| value.into()).collect())),
        );
        assert_eq!([true, false].map(|woman| favourite(&mut traffic, person(woman, 30))), ["1", "2"]);
        traffic.run_by_gender(Span::minutes(2), 10, |item, _, woman| tastes(item, woman));
    }
}

#[test]
fn a_users_click_gives_their_next_visit_interests_and_history_and_an_anonymous_one_gives_nothing() {
    let mut traffic = Traffic::new("", 0, 1);
    let features = [("section", Value::Category("sport")), ("words", Value::Number(300.0))].into_iter().collect();
    traffic.edit(Edit::Put(vec![Item { features, ..Item::new("0") }]));
    for (user, expected, past_clicks) in [
        (None, json!({}), None),
        (Some(User { key: UserKey(5), lot: 0 }), json!({"interests": ["section:sport"]}), Some(1)),
    ] {
        let (ranker, visitor) = (traffic.ranker(), Visitor { user, ..Visitor::default() });
        let (first, _) = traffic.visit(&ranker, ask(1), visitor.clone());
        traffic.click(&Ticket::of(&first), "0");
        let ranker = traffic.ranker();
        let (next, _) = traffic.visit(&ranker, ask(1), visitor);
        assert_eq!((json!(first.features), json!(next.features)), (json!({}), expected));
        assert_eq!(next.slates[0].past_clicks, past_clicks);
    }
}
