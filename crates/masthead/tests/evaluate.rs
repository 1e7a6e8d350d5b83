//! `masthead evaluate`, run as a user would run it.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::{TempDir, tempdir};

/// In the Open Bandit Dataset's format. Item 2 is shown only at the end, and is live throughout all the same.
const OPEN_BANDIT: &str = ",timestamp,item_id,position,click,propensity_score,user_feature_0\n\
                           0,2021-03-04 00:00:01.5+00:00,0,1,1,0.5,aa\n\
                           1,2021-03-04 00:00:02.5+00:00,1,2,0,0.25,bb\n\
                           2,2021-03-04 00:00:03.5+00:00,0,1,0,0.5,aa\n\
                           3,2021-03-04 00:00:04.5+00:00,2,3,1,1.0,aa\n";

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

/// Whether it succeeded, its output and its errors.
fn masthead(folder: &Path, arguments: &str) -> (bool, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_masthead"));
    let Output { status, stdout, stderr } =
        command.current_dir(folder).args(arguments.split_whitespace()).output().unwrap();
    (status.success(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

fn json(folder: &Path, arguments: &str) -> Value {
    let (succeeded, output, errors) = masthead(folder, &format!("{arguments} --json"));
    assert!(succeeded, "{errors}");
    serde_json::from_str(&output).unwrap()
}

fn number(object: &Value, name: &str) -> f64 {
    object[name].as_f64().unwrap_or_else(|| panic!("no {name} in {object}"))
}

#[test]
fn json_has_a_result_for_each_policy_and_estimator() {
    let folder = folder_with(&[("log.csv", OPEN_BANDIT)]);
    let document = json(folder.path(), "evaluate log.csv --policy random --estimator ips --estimator snips");
    assert_eq!((number(&document, "rows"), number(&document, "clicks")), (4.0, 2.0));
    assert!(document["warnings"][0].as_str().unwrap().contains("effective rows"));
    let results = document["results"].as_array().unwrap();
    assert_eq!(results.len(), 2);
    // The weights are 2/3, 4/3, 2/3 and 1/3.
    for (result, (estimator, ctr)) in results.iter().zip([("ips", 0.25), ("snips", 1.0 / 3.0)]) {
        assert_eq!((&result["policy"], &result["estimator"]), (&"random".into(), &estimator.into()));
        for (name, expected) in [("ctr", ctr), ("effective_rows", 3.24), ("lift", ctr / 0.5 - 1.0)] {
            assert!((number(result, name) - expected).abs() < 1e-12, "{name} in {result}");
        }
        assert!(number(result, "low") < ctr && ctr < number(result, "high"));
        assert!((-1.0..number(result, "lift")).contains(&number(result, "lift_low")), "{result}");
    }
}

#[test]
fn without_flags_a_table_goes_to_output_and_warnings_to_errors() {
    let (succeeded, output, errors) = masthead(folder_with(&[("log.csv", OPEN_BANDIT)]).path(), "evaluate log.csv");
    assert!(succeeded && output.starts_with("4 rows, 2 clicks") && output.contains("lift over logged"), "{output}");
    assert_eq!(output.lines().filter(|line| line.contains("auto") || line.contains("random")).count(), 8);
    assert!(errors.lines().count() > 0 && errors.lines().all(|line| line.starts_with("warning: ")), "{errors}");
}

#[test]
fn options_reach_the_log_the_items_and_the_config() {
    let folder = folder_with(&[
        ("log.csv", "When;Story;Hit;p;module\n01/02/2026;a;1;0,5;top\n02/02/2026;b;0;0,5;top\n02/02/2026;c;1;1;side\n"),
        ("items.csv", "Story,priority\na,1\nb,2\nc,3\n"),
        ("masthead.toml", "[policies.desk]\npreset = \"ucb\"\n"),
    ]);
    let document = json(
        folder.path(),
        "evaluate log.csv --items items.csv --config masthead.toml --policy editorial --policy desk \
         --baseline random --estimator ips \
         --module top --time-format day-first --column time=when --column item=story --column click=hit \
         --column propensity=p --column id=story",
    );
    assert_eq!((&document["baseline"], number(&document, "rows")), (&"random".into(), 2.0));
    assert_eq!((number(&document["results"][0], "ctr"), number(&document["results"][0], "lift")), (0.0, -1.0));
    assert_eq!(document["results"][1]["policy"], "desk");
}

#[test]
fn a_mistake_is_named_and_prints_no_result() {
    let folder = folder_with(&[
        ("log.csv", OPEN_BANDIT),
        ("bad.csv", "time,item,click\n1,a,0\n2,a,perhaps\n"),
        ("bare.csv", "time,item,click,module\n1,a,0,top\n"),
        ("empty.csv", "time,item,click\n"),
    ]);
    for (arguments, message) in [
        ("bad.csv", "bad.csv, line 3, column click"),
        ("missing.csv", "missing.csv: No such file"),
        ("empty.csv", "the log has no rows"),
        ("bare.csv --estimator snips", "snips divides by each row's propensity"),
        ("bare.csv --module side", r#"the log has ["top"]"#),
        ("log.csv --policy best", "there is no policy `best`"),
        ("log.csv --estimator magic", "the estimators are replay, ips, snips"),
        ("log.csv --column story=item_id", "must be one of"),
        ("log.csv --features age", r#"--features names "age""#),
        ("log.csv --from yesterday", "expected a time such as"),
        ("log.csv --from 2021-03-05", "leaves no row to score: the last is at 2021-03-04T00:00:04.5Z"),
        ("log.csv --report log.csv", "its name must end in .html"),
        ("log.csv --report nowhere/page.html", "nowhere/page.html"),
        ("log.csv --segments kmeans", "--report"),
        ("log.csv --report page.html --segments best", "the models are age-gender, kmeans"),
        ("log.csv --report page.html --segments bad.csv", "this is not a segmentation"),
        ("log.csv --report page.html --topic desk", "it needs --items"),
        ("bad.csv --report page.html", "bad.csv, line 3"),
    ] {
        let (succeeded, output, errors) = masthead(folder.path(), &format!("evaluate {arguments} --json"));
        assert!(!succeeded && output.is_empty() && errors.contains(message), "{arguments}: {errors}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 4);
}

#[test]
fn estimates_from_a_simulated_sites_log_match_what_the_policies_get_there() {
    let folder = tempdir().unwrap();
    let site = "--days 1 --visits-a-day 100000 --pool 10 --click-rate 0.05";
    let truth = json(folder.path(), &format!("simulate {site} --out log.parquet"));
    let document = json(folder.path(), "evaluate log.parquet --policy random --policy editorial --estimator snips");
    for result in document["results"].as_array().unwrap() {
        let live = truth["results"].as_array().unwrap().iter().find(|live| live["policy"] == result["policy"]).unwrap();
        let (expected, width) = (number(live, "ctr"), number(result, "high") - number(result, "low"));
        assert!((number(result, "ctr") - expected).abs() < 0.75 * width && width < 0.5 * expected, "{result} {live}");
    }
    assert_eq!(document["warnings"], Value::Array(Vec::new()));
}

#[test]
fn a_time_without_an_offset_is_in_utc() {
    let folder = folder_with(&[("log.csv", OPEN_BANDIT)]);
    for (from, rows) in [("2021-03-04", 4.0), ("2021-03-04T00:00:03", 2.0), ("2021-03-04T01:00:04+01:00", 1.0)] {
        assert_eq!(number(&json(folder.path(), &format!("evaluate log.csv --from {from}")), "rows"), rows);
    }
}

#[test]
fn a_report_takes_its_segments_from_a_file_or_a_policy() {
    let folder = tempdir().unwrap();
    json(
        folder.path(),
        "simulate --days 1 --visits-a-day 8000 --policy random --out log.parquet --items-out items.csv",
    );
    json(folder.path(), "segment kmeans --users log.parquet --segments 3 --out three.model");
    for (arguments, source, segments, topic) in [
        ("--segments three.model", "three.model", 3, "category"),
        ("--policy emp-agegender --topic region", "age-gender", 7, "region"),
    ] {
        let document =
            json(folder.path(), &format!("evaluate log.parquet --items items.csv --report a.html {arguments}"));
        let breakdown = &document["breakdown"];
        assert_eq!((&breakdown["segmentation"], &breakdown["tastes"]["feature"]), (&source.into(), &topic.into()));
        assert_eq!(breakdown["segments"].as_array().unwrap().len(), segments);
        let page = fs::read_to_string(folder.path().join("a.html")).unwrap();
        assert!(page.contains(source) && page.contains("Who likes what"));
        assert!(["<script", "src=", "href=", "url("].iter().all(|outside| !page.contains(outside)));
    }
}
