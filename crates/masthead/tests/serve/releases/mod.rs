//! What each release stored must open, whole, in every later one.
//!
//! Each folder of `fixtures` holds what one release wrote, and what it then said of it. They are never changed: if this
//! fails, the format that changed needs a new version and a migration. A new release adds its own with
//! `cargo test --test serve -- --ignored record`.

mod record;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use masthead_lab::train::Kind;
use serde_json::{Value, json};

use crate::process::Site;

const READINGS: [&str; 9] = [
    "modules",
    "modules/front",
    "modules/front/items",
    "modules/side/items",
    "rules",
    "keys",
    "accounts",
    "site",
    "signing-key",
];

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures")
}

fn list(folder: PathBuf) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-R").arg(from.join(".")).arg(to).status().unwrap().success());
}

/// Each as a site of its own, with what is expected of it.
fn releases() -> Vec<(Site, Value)> {
    let open = |folder: PathBuf| {
        let site = Site::alone("");
        copy(&folder, &site.path(""));
        (site, serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap())
    };
    let releases: Vec<_> = list(fixtures()).into_iter().map(open).collect();
    assert!(!releases.is_empty());
    releases
}

fn rows(site: &Site, name: &str) -> Vec<Value> {
    fs::read_to_string(site.path(name)).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// What the data folder holds. `sent` has a key, a password and a click from before it was stored.
fn read_folder(site: &Site, sent: &Value) -> Value {
    site.run("verify --data data");
    site.run("export --data data --out export.jsonl");
    let exported = rows(site, "export.jsonl");
    let server = site.serve("--clock manual");
    let readings = READINGS.map(|path| (path, server.get(&format!("/v1/{path}")).ok()));
    let reports = ["front", "side"].map(|module| server.get(&format!("/v1/modules/{module}/report")).ok());
    let console = server.with_key(None).with_header("X-Masthead-Console", "1");
    let models = server.get("/v1/models").ok();
    json!({
        "rows": exported.len(),
        "some_rows": Value::from_iter(exported.into_iter().step_by(400)),
        "readings": Value::from_iter(readings),
        "totals": reports.each_ref().map(|report| json!([report["visits"], report["showings"], report["clicks"], report["outcomes"]])),
        "models": Value::from_iter(models.as_array().unwrap().iter().map(|model| json!([model["name"], model["kind"], model["version"]]))),
        "estimates": reports.each_ref().map(|report| &report["items"]),
        "session": console.post("/v1/session", &sent["account"]).ok(),
        "click_sent_again": server.with_key(sent["key"].as_str()).post("/v1/events", json!([sent["click"]])).ok(),
        "slots_filled": crate::client::slate(&server.rank(2)).len(),
    })
}

/// What each model's file makes of a few rows.
fn read_models(site: &Site) -> Value {
    let name = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    let predictions = list(site.path("trained")).into_iter().map(|path| {
        let tables = "--observations later.csv --items items.csv --out predicted.jsonl";
        site.run(&format!("predict trained/{}.model {tables}", name(&path)));
        (
            name(&path),
            Value::from_iter(rows(site, "predicted.jsonl").into_iter().map(|mut row| row["prediction"].take())),
        )
    });
    let segments = list(site.path("segments")).into_iter().map(|path| {
        let segmentation = masthead_lab::segment::load(&path).unwrap();
        let segment = |user| segmentation.segment_of(&serde_json::from_value(record::features(user)).unwrap());
        (name(&path), json!(Vec::from_iter((0..8).map(segment))))
    });
    json!({"predictions": Value::from_iter(predictions), "segments": Value::from_iter(segments)})
}

/// A later release may say more, and may round otherwise.
#[track_caller]
fn assert_holds(found: &Value, expected: &Value, place: &str) {
    match (found, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            for (name, expected) in fields {
                assert_holds(&found[name], expected, &format!("{place}.{name}"));
            }
        }
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
                assert_holds(found, expected, &format!("{place}[{index}]"));
            }
        }
        _ => {
            let numbers = found.as_f64().zip(expected.as_f64()).filter(|_| expected.is_f64());
            let is_near = numbers.is_some_and(|(found, expected)| (found - expected).abs() <= 1e-4 * expected.abs());
            assert!(is_near || found == expected, "{place} is {found}, and was {expected}");
        }
    }
}

#[test]
fn each_releases_checkpoint_opens_with_all_that_was_learnt() {
    for (site, expected) in releases() {
        assert_holds(&read_folder(&site, &expected["sent"]), &expected["folder"], "folder");
    }
}

#[test]
fn each_releases_journal_opens_without_a_checkpoint() {
    for (site, mut expected) in releases() {
        site.files("checkpoint")
            .into_iter()
            .chain(site.files("ledger"))
            .for_each(|path| fs::remove_file(path).unwrap());
        // A later release may learn more from the same traffic.
        expected["folder"].as_object_mut().unwrap().remove("estimates").unwrap();
        assert_holds(&read_folder(&site, &expected["sent"]), &expected["folder"], "folder");
    }
}

#[test]
fn each_releases_models_score_as_they_did() {
    for (site, expected) in releases() {
        assert_holds(&read_models(&site), &expected["models"], "models");
    }
}

#[test]
fn every_kind_of_model_has_a_fixture() {
    for kind in Kind::all() {
        assert!(
            list(fixtures()).iter().any(|release| release.join(format!("trained/{kind}.model")).exists()),
            "{kind}"
        );
    }
}
