use std::collections::HashSet;

use masthead_engine::catalog::{Edit, ItemsChange};
use masthead_engine::join::{Claim, Joined, Kind};
use masthead_engine::rank::{Ask, Visitor};
use masthead_engine::{Config, Item, OpenVisit, Site, Span, limits};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::traffic::START;

const MODULES: [&str; 2] = ["plain", "waits"];
const ITEMS: [[&str; 4]; 2] = [["a", "b", "c", "unshown"], ["d", "e", "f", "a"]];

/// A visit that showed the first three items of each module.
fn visited() -> (Site, OpenVisit) {
    let config = "modules.waits.wait_for_views = true\nbuckets = { editorial.share = 1, random.share = 0 }";
    let mut site = Site::new(Config::from_toml(config).unwrap(), START, 1);
    for (module, items) in MODULES.into_iter().zip(ITEMS) {
        site.change_items(ItemsChange { module: module.into(), edit: Edit::Put(items.map(Item::new).into()) }, START);
    }
    let asks = MODULES.map(|module| Ask::new(module, 3));
    let (_, visit) = site.rank(&asks, Visitor::default(), START).unwrap();
    (site, visit)
}

fn outcome(name: &str) -> Claim<'_> {
    Claim { kind: Kind::Outcome, name: Some(name), value: Some(1.0), ..Claim::click("plain", "a") }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn events_count_once_in_any_order_and_only_for_what_was_shown(sent in prop::collection::vec((0..3, 0..2_usize, 0..4_usize), 0..30)) {
        let (mut site, mut visit) = visited();
        let (mut distinct, mut seen, mut clicked) = (HashSet::new(), HashSet::new(), [0, 0]);
        for (kind, module, item) in sent {
            let (claim, identity, shows) = match kind {
                0 => (Claim::view(MODULES[module], None), (kind, module, 0), 0..3),
                1 => (Claim::view(MODULES[module], Some(ITEMS[module][item])), (kind, module, item), item..item + 1),
                _ => (Claim::click(MODULES[module], ITEMS[module][item]), (kind, module, item), item..item + 1),
            };
            let joined = site.event(&mut visit, &claim, START);
            if identity.2 == 3 {
                prop_assert!(matches!(joined, Joined::Rejected(reason) if reason.starts_with("item: ")));
            } else if distinct.insert(identity) {
                prop_assert!(matches!(joined, Joined::New(_)));
                seen.extend(shows.filter(|_| module == 1));
                clicked[module] += u64::from(kind == 2);
            } else {
                prop_assert_eq!(joined, Joined::Duplicate);
            }
        }
        for (module, showings) in [(0, 3), (1, seen.len() as u64)] {
            let totals = site.report(MODULES[module], START).unwrap().totals;
            prop_assert_eq!((totals.visits, totals.showings), (1, showings));
            prop_assert_eq!(totals.clicks, clicked[module]);
        }
    }
}

#[test]
fn an_event_counts_up_to_the_end_of_the_window() {
    let (mut site, mut visit) = visited();
    let end = START + Span::hours(24);
    assert!(matches!(site.event(&mut visit, &Claim::click("plain", "a"), end), Joined::New(_)));
    assert!(matches!(site.event(&mut visit, &Claim::click("plain", "b"), end + Span(1)), Joined::Rejected(_)));
    assert_eq!(site.report("plain", end).unwrap().totals.clicks, 1);
}

#[test]
fn outcomes_differ_by_name_up_to_a_limit() {
    let (mut site, mut visit) = visited();
    for name in 0..limits::OUTCOMES_A_VISIT {
        assert!(matches!(site.event(&mut visit, &outcome(&name.to_string()), START), Joined::New(_)));
    }
    assert_eq!(site.event(&mut visit, &outcome("0"), START), Joined::Duplicate);
    assert!(matches!(site.event(&mut visit, &outcome("more"), START), Joined::Rejected(_)));
}
