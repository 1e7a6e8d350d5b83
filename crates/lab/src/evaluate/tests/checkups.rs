//! Logs with one fault each.

use super::*;

/// Visits of two slots, served at random from five items. `spoil` may change a row's user, slot, click and propensity.
fn findings(spoil: impl Fn(usize, &mut (usize, usize, bool, f64))) -> Vec<(&'static str, Severity)> {
    let (mut rng, mut log) = (seeded(1, []), String::from("time,visit,item,user,slot,click,propensity\n"));
    for visit in 0..5_000 {
        for (slot, item) in (1..).zip(rand::seq::index::sample(&mut rng, 5, 2)) {
            let mut row = (visit % 900, slot, rng.random_bool(RATES[item]), 0.2);
            spoil(visit, &mut row);
            writeln!(log, "{},v{visit},{item},u{},{},{},{}", START + visit, row.0, row.1, row.2, row.3).unwrap();
        }
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("log.csv"), log).unwrap();
    let checkup = check(&folder.path().join("log.csv"), &Settings::default(), &|_, _, _| {}).unwrap();
    checkup.findings.iter().map(|finding| (finding.kind, finding.severity)).collect()
}

#[test]
fn a_sound_log_has_no_finding() {
    assert_eq!(findings(|_, _| {}), []);
}

#[test]
fn each_fault_is_named_and_no_other() {
    use Severity::{Error, Warning};
    assert_eq!(findings(|_, row| row.2 = false), [("no_clicks", Error)]);
    assert_eq!(findings(|_, row| row.2 = true), [("only_clicks", Error)]);
    assert_eq!(findings(|visit, row| row.2 &= !(1_000..2_000).contains(&visit)), [("tracking_gap", Error)]);
    assert_eq!(findings(|visit, row| row.1 = if visit == 7 { 1 } else { row.1 }), [("repeated_rows", Error)]);
    assert_eq!(findings(|_, row| row.3 = if row.1 == 2 { 0.4 } else { 0.2 }), [("propensities", Error)]);
    assert_eq!(findings(|visit, row| row.0 *= (visit % 3).min(1)), [("busy_user", Warning)]);
    assert_eq!(findings(|visit, row| row.3 = if visit == 9 { 1e-6 } else { 0.2 }), [("heavy_weights", Warning)]);
    assert_eq!(findings(|visit, row| row.3 = if visit == 9 { 20.0 } else { 0.2 }), [("unreadable", Error)]);
}
