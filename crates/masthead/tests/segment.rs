//! `masthead segment`, run as a user would run it.

use std::collections::HashSet;
use std::fmt::Write;
use std::fs;
use std::process::{Command, Output};

use masthead_engine::Features;
use masthead_lab::segment::load;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

const USERS: usize = 1_500;
const TOPICS: [&str; 3] = ["sport", "opera", "money"];
const METHODS: [&str; 4] = ["kmeans", "hierarchical", "tree", "tensor --items items.csv"];

/// Evenly spread from 0 to 99, and unrelated from one `purpose` to another.
fn percentile(user: usize, purpose: usize) -> usize {
    let mixed = (user as u64 * 1_009 + purpose as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as usize % 100
}

/// User `u` likes topic `u % 3`. Their habits say so, and their age and device do not.
fn features(user: usize) -> Value {
    let topic = TOPICS[user % 3];
    let mut habits = vec![topic.to_string()];
    habits.extend((0..4).filter(|habit| percentile(user, *habit) < 80).map(|habit| format!("{topic}{habit}")));
    let device = ["phone", "desktop"][percentile(user, 5) % 2];
    json!({"id": format!("u{user}"), "habits": habits, "device": device, "age": 18 + percentile(user, 6) / 2})
}

struct Site(TempDir);

impl Site {
    fn new() -> Site {
        let site = Site(tempdir().unwrap());
        site.write("users.jsonl", &(0..USERS).map(|user| format!("{}\n", features(user))).collect::<String>());
        let items: String = (0..6).map(|item| format!("i{item},{}\n", TOPICS[item % 3])).collect();
        site.write("items.csv", &format!("id,topic\n{items}"));
        let mut clicks = String::from("user,item,response\n");
        for (user, showing) in (0..USERS).flat_map(|user| (0..24).map(move |showing| (user, showing))) {
            let click = percentile(user, 10 + showing) < if showing % 3 == user % 3 { 20 } else { 4 };
            writeln!(clicks, "u{user},i{},{}", showing % 6, u8::from(click)).unwrap();
        }
        site.write("clicks.csv", &clicks);
        site
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn run(&self, arguments: &str, threads: usize) -> Result<String, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_masthead"));
        command.current_dir(self.0.path()).env("RAYON_NUM_THREADS", threads.to_string());
        let Output { status, stdout, stderr } = command.args(arguments.split_whitespace()).output().unwrap();
        if status.success() { Ok(String::from_utf8(stdout).unwrap()) } else { Err(String::from_utf8(stderr).unwrap()) }
    }

    /// The summary, and each user's segment.
    fn fit(&self, arguments: &str) -> (Value, Vec<usize>) {
        let output = self.run(&format!("segment {arguments} --out model --assignments out.csv --json"), 2).unwrap();
        let table = String::from_utf8(self.read("out.csv")).unwrap();
        let rows = table.strip_prefix("id,segment\n").unwrap().lines();
        let segments = rows.map(|row| row.split_once(',').unwrap().1.parse().unwrap());
        (serde_json::from_str(&output).unwrap(), segments.collect())
    }
}

#[test]
fn every_method_recovers_planted_segments_and_its_model_places_visitors_alike() {
    let site = Site::new();
    for method in METHODS {
        let (summary, segments) =
            site.fit(&format!("{method} --users users.jsonl --observations clicks.csv --segments 3"));
        assert_eq!(segments[..3].iter().collect::<HashSet<_>>().len(), 3, "{method}");
        assert!((0..USERS).all(|user| segments[user] == segments[user % 3]), "{method}");

        let model = load(&site.0.path().join("model")).unwrap();
        let place = |features| model.segment_of(&serde_json::from_value::<Features>(features).unwrap());
        assert!((0..USERS).all(|user| place(features(user)) == segments[user]), "{method}");
        assert_eq!(summary["default_segment"], place(json!({"pet": "cat"})));
        assert!(model.segments().iter().all(|segment| segment.users == 500));
        let named = (0..3)
            .filter(|&user| model.segments()[segments[user]].name.starts_with(&format!("habits={}", TOPICS[user])));
        assert!(named.count() >= 2, "{:?}", model.segments());
    }
}

#[test]
fn the_model_agrees_with_the_assignments_where_segments_touch() {
    let site = Site::new();
    for method in ["kmeans", "hierarchical", "tensor --observations clicks.csv"] {
        let (_, segments) = site.fit(&format!("{method} --users users.jsonl --segments 30"));
        let model = load(&site.0.path().join("model")).unwrap();
        let place = |user| model.segment_of(&serde_json::from_value(features(user)).unwrap());
        assert_eq!((0..USERS).map(place).collect::<Vec<_>>(), segments, "{method}");
    }
}

#[test]
fn auto_finds_the_planted_number() {
    let site = Site::new();
    for method in METHODS {
        let (summary, _) = site.fit(&format!("{method} --users users.jsonl --observations clicks.csv --segments auto"));
        assert_eq!(summary["segments"].as_array().unwrap().len(), 3, "{method}: {}", summary["trials"]);
    }
}

#[test]
fn the_number_of_threads_changes_no_byte_of_the_model() {
    let site = Site::new();
    for method in METHODS {
        let command =
            format!("segment {method} --users users.jsonl --observations clicks.csv --segments 7 --out model");
        let [one, many] = [1, 5].map(|threads| (site.run(&command, threads).unwrap(), site.read("model")));
        assert!(one == many, "{method}");
    }
}

#[test]
fn wide_columns_and_sets_give_the_same_segments() {
    let site = Site::new();
    let habits = |user| (0..8).map(move |habit| (habit, percentile(user, habit) < 30));
    let (mut wide, mut sets) = (String::from("id,h0,h1,h2,h3,h4,h5,h6,h7\n"), String::from("Reader;habits\n"));
    for user in 0..300 {
        let flags: String = habits(user).map(|(_, has)| if has { ",1" } else { ",0" }).collect();
        let members: String =
            habits(user).rev().filter(|(_, has)| *has).map(|(habit, _)| format!("h{habit}|")).collect();
        writeln!(wide, "{user}{flags}").unwrap();
        writeln!(sets, "{user};{members}").unwrap();
    }
    site.write("wide.csv", &wide);
    site.write("sets.csv", &sets);
    let (of_wide, of_sets) = (
        site.fit("kmeans --users wide.csv --segments 5"),
        site.fit("kmeans --users sets.csv --segments 5 --column id=reader"),
    );
    assert_eq!((&of_wide.0["objective"], of_wide.1), (&of_sets.0["objective"], of_sets.1));
}

#[test]
fn segments_are_printed_in_the_units_of_the_table() {
    let site = Site::new();
    site.write("few.csv", "id,age,city\na,20,Oslo\nb,22,Oslo\nc,24,Oslo\nd,70,Rome\n");
    let output = site.run("segment kmeans --users few.csv --segments 2 --out model", 2).unwrap();
    for expected in ["75.0%", "city=Rome in 100% (all users: 25%)", "age averages 70.0 (all users: 34.0)"] {
        assert!(output.contains(expected), "{output}");
    }
    let (summary, _) = site.fit("kmeans --users few.csv --segments 9");
    assert_eq!(summary["warnings"], json!(["these users make only 4 of the 9 segments"]));
}

#[test]
fn selection_by_clickers_keeps_only_the_habits() {
    let arguments = "kmeans --users users.jsonl --observations clicks.csv --segments 3 --min-clicker-ratio 1.4";
    assert_eq!(Site::new().fit(arguments).0["terms"], 15);
}

#[test]
fn a_mistake_is_named_and_leaves_no_file() {
    let site = Site::new();
    site.write("strangers.csv", "user,item,response\nnobody,i1,1\n");
    site.write("bare.csv", "id\na\nb\n");
    let files = || fs::read_dir(site.0.path()).unwrap().count();
    let before = files();
    for (arguments, cause) in [
        ("tree --users users.jsonl", "needs --observations"),
        ("tree --users users.jsonl --observations strangers.csv", "no observation is of a user in users.jsonl"),
        ("tensor --users users.jsonl --observations clicks.csv --items bare.csv", "none of these items"),
        ("kmeans --users bare.csv", "no feature has a value"),
        ("kmeans --users users.jsonl --min-support 5", "a share from 0 to 1"),
        ("kmeans --users users.jsonl --column ident=id", "--column ident=id"),
        ("kmeans --users users.jsonl --assignments ./users.jsonl", "would be overwritten"),
        ("kmeans --users users.jsonl --assignments out.xlsx", "the name must end in"),
    ] {
        let error = site.run(&format!("segment {arguments} --segments 3 --out model"), 2).unwrap_err();
        assert!(error.contains(cause), "{error}");
        assert_eq!(files(), before);
    }
}

#[test]
fn a_damaged_model_is_refused() {
    let site = Site::new();
    site.fit("kmeans --users users.jsonl --segments 3");
    let (mut bytes, path) = (site.read("model"), site.0.path().join("model"));
    bytes[100] ^= 1;
    fs::write(&path, bytes).unwrap();
    assert!(load(&path).unwrap_err().to_string().contains("damaged"));
}
