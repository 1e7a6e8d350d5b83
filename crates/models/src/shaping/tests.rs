use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

fn talks_example() -> Program {
    let cells =
        vec![Cell { rate: 0.05, value: 5.0, section: Some(0) }, Cell { rate: 0.049, value: 10.0, section: Some(1) }];
    Program { segments: vec![Segment { visits: 1.0, cells, slot_weights: vec![1.0] }], sections: 2 }
}

#[track_caller]
fn assert_supply(plan: &Plan, clicks: f64, value: f64) {
    assert!((plan.supply.clicks - clicks).abs() < 1e-12 && (plan.supply.value - value).abs() < 1e-12, "{plan:?}");
}

#[test]
fn the_talks_example_gives_the_values_worked_by_hand() {
    let program = talks_example();
    assert_supply(&program.solve(0.99, &[]).unwrap(), 0.0495, 0.37);
    assert_supply(&program.solve(0.98, &[]).unwrap(), 0.049, 0.49);
    assert_supply(&program.solve(1.0, &[]).unwrap(), 0.05, 0.25);
    assert_supply(&program.ranked_by(Prices::scalarized(240.0 / 241.0 - 1e-6)), 0.049, 0.49);
    assert_supply(&program.ranked_by(Prices::scalarized(240.0 / 241.0 + 1e-6)), 0.05, 0.25);
    assert_supply(&program.solve(0.0, &[Demand::Floor { section: 0, ratio: 0.5 }]).unwrap(), 0.0495, 0.37);
    let even = program.solve(0.0, &[Demand::Target { section: 0, share: 0.5 }]).unwrap();
    assert_supply(&even, 0.1 * 49.0 / 99.0, 0.75 * 49.0 / 99.0);
}

#[test]
fn an_infeasible_program_names_the_demand_and_how_near_it_can_come() {
    let (easy, hard) = (Demand::Floor { section: 0, ratio: 0.1 }, Demand::Target { section: 1, share: 0.9 });
    let Infeasible(missed) = talks_example().solve(0.99, &[easy, hard]).unwrap_err();
    assert!(matches!(missed[..], [(demand, reached)] if demand == hard && (reached - 49.0 / 99.0).abs() < 1e-9));
}

/// Every way to fill every segment's slots.
fn all_supplies(program: &Program) -> Vec<[f64; 3]> {
    program.segments.iter().fold(vec![[0.0; 3]], |so_far, Segment { visits, cells, slot_weights }| {
        let pairs = (0..cells.len()).flat_map(|top| (0..cells.len()).map(move |next| [top, next]));
        let own = pairs.filter(|[top, next]| top != next).map(|slate| {
            let sum = |of: &dyn Fn(&Cell) -> f64| -> f64 {
                slate
                    .iter()
                    .zip(slot_weights)
                    .map(|(&at, weight)| visits * weight * cells[at].rate * of(&cells[at]))
                    .sum()
            };
            [sum(&|_| 1.0), sum(&|cell| cell.value), sum(&|cell| f64::from(cell.section == Some(0)))]
        });
        own.flat_map(|own| so_far.iter().map(move |sum| [0, 1, 2].map(|at| sum[at] + own[at]))).collect()
    })
}

#[test]
fn the_optimum_is_that_of_trying_every_mixture_of_two_plans() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for trial in 0..60 {
        let mut segment = || {
            let cell = |at: u16| Cell { rate: rng.random(), value: rng.random_range(-1.0..9.0), section: Some(at % 2) };
            let cells = (0..3).map(cell).collect();
            Segment { visits: rng.random_range(1.0..9.0), cells, slot_weights: [1.0, 0.4][..1 + trial % 2].into() }
        };
        let program = Program { segments: vec![segment(), segment(), segment()], sections: 2 };
        let (supplies, before) = (all_supplies(&program), program.supply(&Prices::CLICKS));
        let ratio = rng.random_range(0.5..1.0);
        // With one constraint, some optimum mixes at most two plans.
        for (at, bound, plan) in [
            (0, ratio * before.clicks, program.solve(ratio, &[])),
            (2, ratio * before.sections[0], program.solve(0.0, &[Demand::Floor { section: 0, ratio }])),
        ] {
            let mixed = |above: &[f64; 3], other: &[f64; 3]| {
                let share = if other[at] >= bound { 1.0 } else { (above[at] - bound) / (above[at] - other[at]) };
                above[1] + share * (other[1] - above[1])
            };
            let feasible = supplies.iter().filter(|supply| supply[at] >= bound);
            let best =
                feasible.flat_map(|above| supplies.iter().map(|other| mixed(above, other))).fold(f64::MIN, f64::max);
            let plan = plan.unwrap();
            assert!((plan.supply.value - best).abs() < 1e-8, "{} against {best}", plan.supply.value);
            let served: f64 = plan.mixture.iter().map(|(share, prices)| share * program.supply(prices).value).sum();
            assert!((served - best).abs() < 1e-8);
        }
    }
}
