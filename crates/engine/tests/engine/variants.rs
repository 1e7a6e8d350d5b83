use masthead_engine::catalog::Edit;
use masthead_engine::join::Ticket;
use masthead_engine::keys::UserKey;
use masthead_engine::rank::{User, Visitor};
use masthead_engine::variant::Variant;
use masthead_engine::{Item, Span};
use rand::RngExt;

use crate::traffic::{Traffic, ask};

fn variants(titles: [&str; 3]) -> Vec<Variant> {
    let variant = |(id, title): (usize, &str)| Variant { id: id.to_string(), title: Some(title.into()), image: None };
    titles.into_iter().enumerate().map(variant).collect()
}

/// The index of the variant that the visitor gets, which they click with its chance.
fn serve(traffic: &mut Traffic, variants: &[Variant], visitors: Vec<Visitor>, chances: [f64; 3]) -> Vec<usize> {
    let ranker = traffic.ranker();
    traffic.now = traffic.now + Span::minutes(1);
    let serve = |visitor| {
        let (visit, _) = traffic.visit(&ranker, ask(1), visitor);
        let shown = visit.slates[0].placements[0].variant;
        let index = variants.iter().position(|variant| Some(variant.key()) == shown).unwrap();
        if traffic.rng.random_bool(chances[index]) {
            traffic.click(&Ticket::of(&visit), "0");
        }
        index
    };
    visitors.into_iter().map(serve).collect()
}

#[test]
fn traffic_moves_to_the_best_variant_under_any_policy_and_a_reworded_one_starts_again() {
    for config in ["", "policy = 'editorial'"] {
        let (mut traffic, first) = (Traffic::new(config, 0, 1), variants(["a", "b", "c"]));
        traffic.edit(Edit::Put(vec![Item { variants: first.clone(), ..Item::new("0") }]));
        let minute = |_| serve(&mut traffic, &first, vec![Visitor::default(); 300], [0.03, 0.06, 0.03]);
        let shares: Vec<_> =
            (0..40).map(minute).map(|shown| shown.iter().filter(|&&index| index == 1).count()).collect();
        assert!((60..140).contains(&shares[0]) && shares[39] > 280, "{shares:?}");
        let report = traffic.report().items.remove(0);
        assert!(report.variants[1].chance_of_being_best > 0.95, "{report:?}");
        assert_eq!(report.variants.iter().map(|variant| variant.totals.clicks).sum::<u64>(), report.totals.clicks);

        traffic.edit(Edit::Put(vec![Item { variants: variants(["a", "other words", "c"]), ..Item::new("0") }]));
        let after = traffic.report().items.remove(0).variants;
        assert_eq!((after[0].totals, after[1].totals.showings), (report.variants[0].totals, 0));
    }
}

#[test]
fn a_user_keeps_their_variant_while_the_shares_stand() {
    let (mut traffic, variants) = (Traffic::new("", 0, 1), variants(["a", "b", "c"]));
    traffic.edit(Edit::Put(vec![Item { variants: variants.clone(), ..Item::new("0") }]));
    let user = |number: u64| Visitor {
        user: Some(User { key: UserKey(number % 50), lot: number % 50 }),
        ..Visitor::default()
    };
    let shown = serve(&mut traffic, &variants, (0..100).map(user).collect(), [0.0; 3]);
    assert!(shown[..50] == shown[50..] && (0..3).all(|index| shown.contains(&index)));
}
