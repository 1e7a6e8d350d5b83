//! The kinds of this folder, and the baselines of collaborative filtering, through `train` and `predict`.

use masthead_engine::features::Value;
use masthead_engine::trained::{Evidence, Trained};
use masthead_engine::{Features, Item, Span, Time};
use masthead_models::Tally;
use masthead_tables::Observation;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::train::metrics::Metrics;
use crate::train::{Dataset, Kind, Rows, Settings, predict, train};

const REGRESSIONS: [&str; 9] =
    ["logistic", "gbdt", "reduced-rank", "no-init", "offline", "pcr", "pcr-b", "linucb", "linucb-hybrid"];
const NEIGHBOURHOODS: [&str; 7] =
    ["item-neighbours", "user-neighbours", "blend", "fill-up", "filterbot", "online-uu", "online-plsi"];
const TOPICS: [&str; 3] = ["sport", "opera", "money"];
const USERS: usize = 150;

/// User `u` and item `i` have topics `u % 3` and `i % 3`, and users like their own.
#[derive(Clone, Copy)]
struct Site {
    has_clicks: bool,
    /// Whether users have a feature that gives their topic.
    describes_users: bool,
}

fn user(user: usize) -> Features {
    [("habit", Value::Category(TOPICS[user % 3])), ("age", Value::Number((18 + user * 7 % 50) as f64))]
        .into_iter()
        .collect()
}

/// Only a word in the title gives the topic, and it is spelt in two ways.
fn items() -> Vec<Item> {
    let title = |item: usize| Some(format!("Today's {}{} news", TOPICS[item % 3], ["", "s"][item / 24]));
    (0..48).map(|item| Item { title: title(item), ..Item::new(format!("i{item}")) }).collect()
}

impl Site {
    fn rows(self, items: std::ops::Range<usize>, count: usize, seed: u64) -> Rows {
        let (mut random, mut rows) = (Xoshiro256PlusPlus::seed_from_u64(seed), Rows::default());
        for second in 0..count {
            let (number, item) = (random.random_range(0..USERS), random.random_range(items.clone()));
            let likes = f64::from(number % 3 == item % 3);
            let response = match self.has_clicks {
                true => f64::from(random.random_bool(0.03 + 0.37 * likes)),
                false => 2.0 + 2.0 * likes + random.random_range(-1.0..1.0),
            };
            let (id, item, features) = (format!("u{number}"), format!("i{item}"), user(number));
            let time = Some(Time::from_second(seed as i64 * 10_000 + second as i64));
            let user_features = self.describes_users.then_some(&features);
            rows.push(&Observation { time, user_features, ..Observation::new(Some(&id), &item, response) });
        }
        rows
    }

    fn model(self, kind: &str) -> Trained {
        let data = Dataset::new(self.rows(0..24, 8_000, 1), &items()).unwrap();
        train(&data, &Settings::new(kind.parse::<Kind>().unwrap()), &|_, _| {}).unwrap()
    }

    /// The share of what topics explain that the model does.
    fn skill(self, model: &Trained, items: std::ops::Range<usize>, learn_every: Option<Span>) -> f64 {
        let predictions = predict(model, &self.rows(items, 3_000, 2), &self::items(), learn_every).unwrap();
        let Metrics { rmse, mean_response, .. } = Metrics::of(&predictions);
        let plain: f64 =
            predictions.rows.iter().map(|row| (row.response.unwrap() - mean_response.unwrap()).powi(2)).sum();
        let gap: f64 = if self.has_clicks { 0.37 } else { 2.0 };
        (plain / 3_000.0 - rmse.unwrap().powi(2)) / (gap.powi(2) * 2.0 / 9.0)
    }
}

const CLICKS: Site = Site { has_clicks: true, describes_users: true };
const RATINGS: Site = Site { has_clicks: false, describes_users: true };

#[test]
fn every_regression_learns_tastes_and_those_with_an_offset_read_them_from_a_new_title() {
    for (site, kind) in [CLICKS, RATINGS].into_iter().flat_map(|site| REGRESSIONS.map(|kind| (site, kind))) {
        let model = site.model(kind);
        let [known, new, online] = [(0..24, None), (24..30, None), (24..30, Some(Span::minutes(1)))]
            .map(|(items, every)| site.skill(&model, items, every));
        let starts_from_nothing = ["no-init", "linucb"].contains(&kind);
        assert!(known > 0.75 && online > 0.65, "{kind}: {known} and {online}");
        assert!(if starts_from_nothing { new < 0.05 } else { new > 0.75 }, "{kind}: {new}");
        assert_eq!(online == new, kind == "offline", "{kind}");
    }
}

#[test]
fn every_neighbourhood_finds_tastes_without_features() {
    for (site, kind) in [CLICKS, RATINGS].into_iter().flat_map(|site| NEIGHBOURHOODS.map(|kind| (site, kind))) {
        let site = Site { describes_users: false, ..site };
        let model = site.model(kind);
        let skill = site.skill(&model, 0..24, None);
        assert!(skill > 0.4, "{kind}: {skill}");
        if kind.starts_with("online") {
            let skill = site.skill(&model, 24..30, Some(Span(0)));
            assert!(skill > 0.4, "{kind} on new items: {skill}");
        }
    }
}

#[test]
fn bots_and_regressions_serve_a_user_whom_neighbours_cannot() {
    for kind in ["item-neighbours", "blend", "fill-up", "filterbot"] {
        // Each user is new, and the topic is a feature of the item.
        let mut rows = Rows::default();
        for number in 0..1_200 {
            let (id, features) = (format!("u{}", number / 4), user(number / 4));
            let item = (number + number / 12) % 12;
            let (item, response) = (format!("i{item}"), if number / 4 % 3 == item % 3 { 5.0 } else { 2.0 });
            rows.push(&Observation { user_features: Some(&features), ..Observation::new(Some(&id), &item, response) });
        }
        let described = |item: usize| Item { features: user(item % 3), ..Item::new(format!("i{item}")) };
        let data = Dataset::new(rows, &(0..12).map(described).collect::<Vec<_>>()).unwrap();
        let model = train(&data, &Settings::new(kind.parse().unwrap()), &|_, _| {}).unwrap();
        let [fan, other] =
            [0, 1].map(|number| model.mean(&model.user(None, &user(number), ""), &model.item(&described(0), ""), &[]));
        assert!(if kind == "item-neighbours" { fan == other } else { fan > other + 0.2 }, "{kind}: {fan} and {other}");
    }
}

#[test]
fn the_offline_model_expects_the_clicks_that_there_were() {
    // Without titles much is left unexplained, and its variance raises the expected rate.
    let rows = CLICKS.rows(0..24, 8_000, 1);
    let model =
        train(&Dataset::new(rows.clone(), &[]).unwrap(), &Settings::new("offline".parse().unwrap()), &|_, _| {})
            .unwrap();
    let metrics = Metrics::of(&predict(&model, &rows, &[], None).unwrap());
    assert!((metrics.mean_prediction.unwrap() / metrics.mean_response.unwrap() - 1.0).abs() < 0.02, "{metrics:?}");
}

#[test]
fn threads_change_no_model() {
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    for kind in ["gbdt", "reduced-rank", "filterbot", "online-plsi"] {
        assert!(pool(1).install(|| CLICKS.model(kind)) == pool(3).install(|| CLICKS.model(kind)), "{kind}");
    }
}

#[test]
fn two_observations_are_enough_for_a_finite_prediction() {
    for (kind, high) in REGRESSIONS.into_iter().chain(NEIGHBOURHOODS).flat_map(|kind| [(kind, 1.0), (kind, 5.0)]) {
        let (mut rows, features) = (Rows::default(), user(0));
        rows.push(&Observation::new(Some("u"), "i", high));
        rows.push(&Observation { user_features: Some(&features), ..Observation::new(None, "i", 0.0) });
        let data = Dataset::new(rows.clone(), &[]).unwrap();
        let model = train(&data, &Settings::new(kind.parse().unwrap()), &|_, _| {}).unwrap();
        let predictions = predict(&model, &rows, &[], Some(Span(0))).unwrap();
        assert!(predictions.rows.iter().all(|row| (0.0..=high).contains(&row.prediction)), "{kind}: {predictions:?}");
    }
}

/// As the server does it: showings at once, and each click 20 visits later, from a sketch.
fn rates_after_late_clicks(model: &Trained, features: impl Fn(usize) -> Features, rates: [f64; 3]) -> [f64; 3] {
    let (mut item, mut pending) = (model.item(&Item::new("new"), "front"), std::collections::VecDeque::new());
    let mut owed = [0.0; 3];
    for visit in 0..45_000 {
        let mut belief = model.user(None, &features(visit), "front");
        model.learn(&mut belief, &mut item, &[], Evidence::Clicks(Tally { clicks: 0.0, exposure: 1.0 }));
        owed[visit % 3] += rates[visit % 3];
        let is_clicked = owed[visit % 3] >= 1.0;
        owed[visit % 3] -= f64::from(is_clicked);
        pending.push_back(is_clicked.then(|| model.sketch(&belief)));
        if let Some(sketch) = (pending.len() > 20).then(|| pending.pop_front().flatten()).flatten() {
            assert!(!sketch.spilled());
            let mut sketched = model.from_sketch(&sketch).unwrap();
            model.learn(&mut sketched, &mut item, &[], Evidence::Clicks(Tally { clicks: 1.0, exposure: 0.0 }));
        }
    }
    let rate = |number| model.response(model.score(&model.user(None, &features(number), "front"), &item, &[]));
    [0, 1, 2].map(|topic| (0..50).map(|number| rate(3 * number + topic)).sum::<f64>() / 50.0)
}

#[test]
fn late_clicks_from_sketches_teach_an_item_its_rates() {
    // Without titles, so that items' own slopes have all the work to do.
    let data = Dataset::new(CLICKS.rows(0..24, 8_000, 1), &[]).unwrap();
    for kind in REGRESSIONS.into_iter().filter(|kind| *kind != "offline") {
        let model = train(&data, &Settings::new(kind.parse().unwrap()), &|_, _| {}).unwrap();
        let (truth, found) = ([0.03, 0.3, 0.1], rates_after_late_clicks(&model, user, [0.03, 0.3, 0.1]));
        assert!(found.iter().zip(truth).all(|(found, truth)| (found / truth).ln().abs() < 0.2), "{kind}: {found:?}");
        assert!([&[0xff; 101][..], &[0xff; 100]].iter().all(|junk| model.from_sketch(junk).is_none()), "{kind}");
    }
}

#[test]
fn untrained_linucb_learns_tastes_and_is_not_biased_by_users_too_wide_for_a_sketch() {
    let labels: Vec<_> = (0..200).map(|label| format!("h{label}")).collect();
    for extra in [0, 200] {
        let features = |number: usize| {
            let mut features = user(number);
            features.push("others", &Value::Set(labels[..extra].iter().map(String::as_str).collect()));
            features
        };
        let found = rates_after_late_clicks(&Trained::untrained_linucb(), features, [0.01, 0.04, 0.02]);
        assert!((found.iter().sum::<f64>() / 0.07 - 1.0).abs() < 0.1, "{found:?}");
        assert!(extra > 0 || (found[0] < 0.015 && found[1] > 0.033), "{found:?}");
    }
}
