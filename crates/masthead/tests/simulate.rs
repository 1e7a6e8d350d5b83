//! `masthead simulate`, run as a user would run it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::tempdir;

const SMALL: &str = "--days 1 --visits-a-day 10000";

fn masthead(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_masthead"));
    command.current_dir(folder).args(arguments.split_whitespace());
    command
}

fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn results(folder: &Path, arguments: &str) -> Vec<Value> {
    let document = succeed(&mut masthead(folder, &format!("{arguments} --json")));
    serde_json::from_str::<Value>(&document).unwrap()["results"].as_array().unwrap().clone()
}

fn rows(path: &Path) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn number(row: &Value, name: &str) -> f64 {
    row[name].as_f64().unwrap()
}

#[test]
fn learning_beats_the_editors_and_the_editors_beat_chance() {
    let results = results(tempdir().unwrap().path(), "simulate --days 3");
    let policies: Vec<_> = results.iter().map(|result| &result["policy"]).collect();
    assert_eq!(policies, ["auto", "editorial", "random"]);
    assert!(number(&results[0], "over_editorial") > 0.0 && number(&results[1], "over_random") > 0.2, "{results:?}");
    for result in &results {
        let expected = number(result, "expected_clicks");
        assert!((number(result, "clicks") - expected).abs() < 4.0 * expected.sqrt(), "{result}");
        assert!((0.002..0.05).contains(&number(result, "ctr")), "{result}");
    }
}

#[test]
fn a_seed_fixes_the_results_and_the_log_whatever_the_threads() {
    let folder = tempdir().unwrap();
    let run = |seed: u64, threads: &str| {
        let mut command = masthead(folder.path(), &format!("simulate {SMALL} --seed {seed} --out log.csv"));
        let table = succeed(command.env("RAYON_NUM_THREADS", threads));
        (table, fs::read(folder.path().join("log.csv")).unwrap())
    };
    let first = run(5, "1");
    assert!(first.0.starts_with("Simulated traffic"));
    assert!(first == run(5, "4") && first.1 != run(6, "1").1);
}

#[test]
fn a_policy_does_the_same_whatever_runs_beside_it() {
    let folder = tempdir().unwrap();
    let alone = results(folder.path(), &format!("simulate {SMALL} --policy ucb"));
    let beside = results(folder.path(), &format!("simulate {SMALL} --policy emp --policy ucb --policy emp"));
    assert_eq!(alone, beside[1..]);
}

#[test]
fn the_log_is_the_first_policys_and_agrees_with_the_results_and_the_items() {
    let folder = tempdir().unwrap();
    let arguments = format!("simulate {SMALL} --modules 2 --slots 3 --out log.jsonl --items-out items.jsonl");
    let auto = &results(folder.path(), &arguments)[0];
    let (log, items) = (rows(&folder.path().join("log.jsonl")), rows(&folder.path().join("items.jsonl")));
    assert_eq!((log.len(), number(auto, "rows")), (60_000, 60_000.0));
    assert_eq!(log.iter().map(|row| number(row, "click")).sum::<f64>(), number(auto, "clicks"));

    let texts = |rows: &[Value], name: &str| -> BTreeSet<String> {
        rows.iter().filter_map(|row| Some(row[name].as_str()?.to_owned())).collect()
    };
    assert_eq!(Vec::from_iter(texts(&log, "bucket")), ["editorial", "main", "random"]);
    assert_eq!(Vec::from_iter(texts(&log, "module")), ["front", "module-2"]);
    assert!(texts(&log, "item").is_subset(&texts(&items, "id")));
    assert!(log.iter().all(|row| row["user"].is_null() == row["age"].is_null() && row["region"].is_string()));
}

#[test]
fn a_random_log_is_uniform() {
    let folder = tempdir().unwrap();
    results(folder.path(), &format!("simulate {SMALL} --policy random --pool 5 --lifetime 365d --out log.jsonl"));
    let mut counts = BTreeMap::<_, u32>::new();
    for row in rows(&folder.path().join("log.jsonl")) {
        assert_eq!((number(&row, "propensity"), number(&row, "propensity_across_buckets")), (0.2, 0.2));
        assert!((number(&row, "propensity_given_above") * (6.0 - number(&row, "slot")) - 1.0).abs() < 1e-12);
        *counts.entry((row["item"].to_string(), row["slot"].to_string())).or_default() += 1;
    }
    assert!(counts.len() == 20 && counts.values().all(|count| (1_840..2_160).contains(count)), "{counts:?}");
}

#[test]
fn evaluate_recovers_the_editors_true_click_rate_from_a_random_log() {
    let folder = tempdir().unwrap();
    // With so many users nobody tires of a story, which no estimate from another policy's log could foresee.
    let world = "--days 2 --pool 8 --users 10000000 --click-rate 0.05";
    let simulated =
        results(folder.path(), &format!("simulate {world} --policy random --out log.parquet --items-out items.csv"));
    let [random, editorial] = [0, 1].map(|at| number(&simulated[at], "expected_ctr"));
    let estimate =
        &results(folder.path(), "evaluate log.parquet --items items.csv --policy editorial --estimator snips")[0];
    let interval = number(estimate, "low")..number(estimate, "high");
    assert!(interval.contains(&editorial) && !interval.contains(&random), "{estimate} against {editorial}");
}

#[test]
fn the_configs_policy_is_the_default_and_its_other_buckets_count_against_it() {
    let folder = tempdir().unwrap();
    let lift = |random_share: f64| {
        let config = format!("policy = 'mine'\npolicies.mine.preset = 'ucb'\nbuckets.random.share = {random_share}");
        fs::write(folder.path().join("masthead.toml"), config).unwrap();
        let mine = &results(folder.path(), &format!("simulate {SMALL} --config masthead.toml"))[0];
        assert_eq!(mine["policy"], "mine");
        number(mine, "over_random")
    };
    assert!(lift(0.8) < 0.5 * lift(0.02));
}

#[test]
fn a_mistake_is_named_and_leaves_no_file() {
    let (folder, configs) = (tempdir().unwrap(), tempdir().unwrap());
    fs::write(configs.path().join("no-random.toml"), "buckets.random.share = 0").unwrap();
    fs::write(configs.path().join("full.toml"), "buckets.ucb.share = 0.98").unwrap();
    for (arguments, config, expected) in [
        ("--policy tomson", None, "--policy: there is no policy `tomson`"),
        ("--policy emp", Some("no-random.toml"), "learns from the random bucket"),
        ("", Some("full.toml"), "leave none for `auto`"),
        ("--days 0", None, "--days: must be from 1 to 3650"),
        ("--days 3000 --visits-a-day 100000000", None, "the limit is 10000000000"),
        ("--visits-a-day 0", None, "--visits-a-day: must be from 1"),
        ("--slots 101", None, "--slots: must be from 1 to 100"),
        ("--anonymous nan", None, "--anonymous: must be from 0 to 1"),
        ("--lifetime 5s", None, "--lifetime: must be from 30m"),
        ("--out log.xlsx --items-out items.csv", None, "log.xlsx"),
        ("--out log.csv --items-out missing/items.csv", None, "there is no folder missing"),
        ("--out log.csv --items-out ./log.csv", None, "is named twice"),
    ] {
        let mut command = masthead(folder.path(), &format!("simulate {arguments}"));
        if let Some(config) = config {
            command.arg("--config").arg(configs.path().join(config));
        }
        let output = command.output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && output.stdout.is_empty() && error.contains(expected), "{error}");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0, "{arguments}");
    }
}
