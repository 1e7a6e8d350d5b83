//! The config, and the JSON of items, rules and features. What is accepted goes on to serve some visits.

use std::collections::BTreeSet;
use std::fmt::Debug;

use masthead_engine::item::ItemPatch;
use masthead_engine::join::Claim;
use masthead_engine::keys::UserKey;
use masthead_engine::rank::{Ask, User, Visitor};
use masthead_engine::rules::{Amendment, Rule};
use masthead_engine::{Config, Features, Site, Span, Time};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const START: Time = Time(1_800_000_000_000);

#[derive(Deserialize)]
struct Requests {
    items: Vec<ItemPatch>,
    rules: Vec<Rule>,
    features: Features,
}

pub fn config(bytes: &[u8]) -> bool {
    let Some(config) = str::from_utf8(bytes).ok().and_then(|text| Config::from_toml(text).ok()) else { return false };
    check_storable(&config);
    serve(config, include_bytes!("../seeds/requests/all.json")).is_some()
}

pub fn requests(bytes: &[u8]) -> bool {
    serve(Config::default(), bytes).is_some()
}

fn serve(config: Config, requests: &[u8]) -> Option<()> {
    let Requests { items, rules, features } = serde_json::from_slice(requests).ok()?;
    let mut site = Site::new(config, START, 1);
    let change = site.state(START).catalog().prepare("front", items, false, START).ok()?;
    check_storable(&(change.clone(), features.clone()));
    site.change_items(change, START);
    for rule in rules {
        let amendment = Amendment::Add(rule.checked(START).ok()?.into());
        site.state(START).catalog().rules().check(&amendment, START).ok()?;
        check_storable(&amendment);
        site.amend_rules(amendment, START);
    }
    for turn in 0..6 {
        let (now, lot) = (START + Span::minutes(turn * turn * 4), turn as u64 % 3);
        let visitor = Visitor { user: Some(User { key: UserKey(lot), lot: lot << 62 }), features: features.clone() };
        let (ranked, mut visit) = site.rank(&[Ask::new("front", 3)], visitor, now).ok()?;
        let chances = ranked.visit.slates[0].placements.iter().filter_map(|placement| placement.propensity);
        chances.for_each(|chance| assert!(chance.in_slot > 0.0 && chance.in_slot < 1.0 + 1e-9, "{chance:?}"));
        let shown = BTreeSet::from_iter(ranked.items.iter().map(|item| item.id.clone()));
        assert_eq!(shown.len(), ranked.items.len());
        if let Some(item) = shown.first() {
            site.event(&mut visit, &Claim::click("front", item), now);
        }
        let items = site.report("front", now).unwrap().items;
        assert!(items.iter().filter_map(|item| item.estimate).all(f64::is_finite), "{items:?}");
    }
    Some(())
}

/// A record that the journal could write and not read would stop the next start.
fn check_storable<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) {
    assert_eq!(&postcard::from_bytes::<T>(&postcard::to_vec(value).unwrap()).unwrap(), value);
}
