//! `masthead train` and `masthead predict`, run as a user would run them.

use std::fs;
use std::process::{Command, Output};

use masthead_engine::Features;
use masthead_engine::keys::UserKey;
use masthead_engine::trained::user_key;
use masthead_lab::train::load;
use serde_json::Value;
use tempfile::{TempDir, tempdir};

const TOPICS: usize = 6;

/// Evenly spread from 0 to 99.
fn percentile(number: usize) -> usize {
    let mixed = (number as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as usize % 100
}

/// Users and items of the same number modulo `TOPICS` suit each other.
fn suits(user: usize, item: usize) -> bool {
    user % TOPICS == item % TOPICS
}

struct Site(TempDir);

impl Site {
    /// `test.csv` is of known users and items, `strangers.csv` of new users, and `fresh.csv` of new items.
    fn new() -> Site {
        let site = Site(tempdir().unwrap());
        site.write("users.csv", "id,taste", (0..240).map(|user| format!("u{user},t{}", user % TOPICS)));
        let title = |item: usize| {
            (0..5).map(|at| format!("w{}x{} ", item % TOPICS, (item / TOPICS + at) % 7)).collect::<String>()
        };
        site.write("items.csv", "id,title", (0..72).map(|item| format!("i{item},{}", title(item))));
        let table_of = |at: usize| match (at / 72, at % 72) {
            (180.., 60..) => "",
            (180.., _) => "strangers.csv",
            (_, 60..) => "fresh.csv",
            _ if percentile(at) < 70 => "train.csv",
            _ => "test.csv",
        };
        for name in ["train.csv", "test.csv", "strangers.csv", "fresh.csv"] {
            let rating = |at: usize| 1 + 3 * usize::from(suits(at / 72, at % 72)) + percentile(at + 100_000) % 2;
            let row = |at: usize| format!("{},u{},i{},{}", 1_767_225_600 + at, at / 72, at % 72, rating(at));
            site.write(name, "time,user,item,response", (0..240 * 72).filter(|at| table_of(*at) == name).map(row));
        }
        site
    }

    fn write(&self, name: &str, header: &str, rows: impl IntoIterator<Item = impl AsRef<str>>) {
        let text = rows.into_iter().fold(format!("{header}\n"), |text, row| text + row.as_ref() + "\n");
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn run(&self, arguments: &str, threads: usize) -> Result<Value, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_masthead"));
        command.current_dir(self.0.path()).env("RAYON_NUM_THREADS", threads.to_string());
        let Output { status, stdout, stderr } =
            command.args(arguments.split_whitespace()).arg("--json").output().unwrap();
        if status.success() {
            Ok(serde_json::from_slice(&stdout).unwrap())
        } else {
            Err(String::from_utf8(stderr).unwrap())
        }
    }

    fn train(&self, arguments: &str) {
        self.run(&format!("train {arguments} --observations train.csv --rank 7 --sweeps 45 --out model"), 2).unwrap();
    }

    fn predict(&self, arguments: &str) -> Value {
        self.run(&format!("predict model --out out.csv --observations {arguments}"), 2).unwrap()
    }

    /// Noise alone gives 0.5, and a constant 1.22.
    fn rmse(&self, arguments: &str) -> f64 {
        self.predict(arguments)["rmse"].as_f64().unwrap()
    }
}

#[test]
fn every_prior_but_zero_places_new_users_by_their_features() {
    let site = Site::new();
    for prior in ["zero", "linear", "lasso", "forest", "gbdt", "bart"] {
        site.train(&format!("rlfm --users users.csv --prior {prior}"));
        let [known, new] = ["test.csv", "strangers.csv"].map(|table| site.rmse(&format!("{table} --users users.csv")));
        assert!(known < 0.6 && if prior == "zero" { new > 1.1 } else { new < 0.65 }, "{prior}: {known}, {new}");
    }
}

#[test]
fn a_new_item_is_scored_from_its_words_alone() {
    let site = Site::new();
    for kind in ["flda", "lda", "rlfm", "feature-only"] {
        site.train(&format!("{kind} --users users.csv --items items.csv"));
        let (with, without) = (site.rmse("fresh.csv --users users.csv --items items.csv"), site.rmse("fresh.csv"));
        assert!(with < 0.85 && without > 1.1, "{kind}: {with}, {without}");
    }
}

#[test]
fn a_stranger_is_learnt_online_or_from_their_neighbours() {
    let site = Site::new();
    site.train("factor-only");
    assert!(site.rmse("strangers.csv") > 1.1 && site.rmse("strangers.csv --learn-every 0s") < 0.8);
    let edges = (18..240).flat_map(|user| [1, 2, 3].map(|back| format!("u{user},u{}", (user - back * TOPICS) % 180)));
    site.write("graph.csv", "user,neighbour", edges);
    site.train("factor-only --graph graph.csv");
    assert!(site.rmse("strangers.csv") < 0.75);
}

#[test]
fn a_log_teaches_slots_and_anonymous_visitors_and_one_module_teaches_another() {
    let site = Site::new();
    let row = |at: usize, module: &str, user: usize| {
        let (item, slot) = (percentile(at + 1_000_000) % 12, 1 + percentile(at + 2_000_000) % 2);
        let click = percentile(at + 3_000_000) < if suits(user, item) { 40 } else { 4 } / slot;
        let id = if at.is_multiple_of(7) { String::new() } else { format!("u{user}") };
        format!("{},{id},{module},{slot},i{item},{}", 1_767_225_600 + at, u8::from(click))
    };
    let header = "time,user,module,slot,item,click";
    let rows = (0..40_000).map(|at| if at < 30_000 { row(at, "front", at % 120) } else { row(at, "side", at % 60) });
    site.write("train.csv", header, rows);
    // These users were never seen in this module.
    site.write("test.csv", header, (40_000..60_000).map(|at| row(at, "side", 60 + at % 60)));
    site.train("rlfm");
    let metrics = site.predict("test.csv");
    let figure = |name: &str| metrics[name].as_f64().unwrap();
    assert!(
        figure("auc") > 0.72 && (figure("mean_prediction") / figure("mean_response") - 1.0).abs() < 0.15,
        "{metrics}"
    );

    let mut model = load(&site.0.path().join("model")).unwrap();
    assert!((model.slot_weight("front", 2) - 0.5).abs() < 0.08);
    let (none, key) = (Features::default(), Some(user_key("u7")));
    let known = model.user(key, &none, "front");
    assert!(known.is_learnt() && !model.user(None, &none, "front").is_learnt());
    model.rekey_users(|id| UserKey(!user_key(id).0));
    assert!(
        model.user(Some(UserKey(!user_key("u7").0)), &none, "front") == known
            && model.user(key, &none, "front") != known
    );
}

#[test]
fn a_seed_gives_one_file_on_any_number_of_threads() {
    let site = Site::new();
    for kind in ["rlfm --prior forest", "flda"] {
        let model = |seed: u64, threads| {
            let tables = "--observations train.csv --users users.csv --items items.csv";
            site.run(&format!("train {kind} {tables} --rank 3 --sweeps 9 --seed {seed} --out model"), threads).unwrap();
            site.read("model")
        };
        assert!(model(1, 1) == model(1, 3) && model(1, 1) != model(2, 1), "{kind}");
    }
}

#[test]
fn rows_come_back_in_their_order_and_need_no_response() {
    let site = Site::new();
    site.write("train.csv", "user,item,response", ["a,x,2", "b,y,4"]);
    site.run("train constant --observations train.csv --out model", 1).unwrap();
    site.write("rows.csv", "Time,User,Item,note", ["1767225609,007,\"x, y\",b|c", "1767225601,,z,"]);
    site.predict("rows.csv --learn-every 1s");
    let expected = "Time,User,Item,note,prediction\n1767225609,007,\"x, y\",b|c,3.0\n1767225601,,z,,3.0\n";
    assert_eq!(String::from_utf8(site.read("out.csv")).unwrap(), expected);
}

#[test]
fn a_mistake_names_its_cause_and_leaves_no_file() {
    let site = Site::new();
    site.write("bad.csv", "user,item,response", ["a,x,2", "b,y,lots"]);
    site.write("flat.csv", "user,item,response", ["a,x,0", "b,y,0"]);
    site.write("others.csv", "id,taste", ["nobody,t1"]);
    let files = || fs::read_dir(site.0.path()).unwrap().count();
    let before = files();
    for (arguments, cause) in [
        ("train rlfm --observations bad.csv --out new", "line 3, column response"),
        ("train rlfm --observations flat.csv --out new", "every response is 0"),
        ("train rlfm --observations train.csv --users others.csv --out new", "check that the ids agree"),
        ("train flda --observations train.csv --out new", "title and text"),
        ("train popularity --observations train.csv --prior bart --out new", "--prior is for"),
        ("train rlfm --observations train.csv --context device --out new", "--context device"),
        ("train rlfm --observations train.csv --out train.csv", "would be overwritten"),
        ("predict users.csv --observations test.csv --out new.csv", "not a trained model"),
    ] {
        let error = site.run(arguments, 1).unwrap_err();
        assert!(error.contains(cause) && files() == before, "{arguments}: {error}");
    }
}

#[test]
fn the_factors_have_the_variance_of_the_true_affinities_and_group_users_by_taste() {
    let site = Site::new();
    let train =
        |kind| site.run(&format!("train {kind} --observations train.csv --user-factors factors.csv --out model"), 2);
    assert!(train("popularity").unwrap_err().contains("--user-factors is for factor-only"));
    // One pair in six is rated 3 higher.
    let variance = train("factor-only").unwrap()["affinity_variance"].as_f64().unwrap();
    assert!((variance / (9.0 * 5.0 / 36.0) - 1.0).abs() < 0.2, "{variance}");

    let table = String::from_utf8(site.read("factors.csv")).unwrap();
    let user = |line: &str| -> (usize, Vec<f64>) {
        let cells: Vec<_> = line.split(',').collect();
        (cells[0][1..].parse().unwrap(), cells[2..].iter().map(|cell| cell.parse().unwrap()).collect())
    };
    let users: Vec<_> = table.lines().skip(1).map(user).collect();
    assert!(table.starts_with("id,bias,factor_1,") && users.len() == 180);
    let ((first, own), others) = users.split_first().unwrap();
    for (user, factors) in others {
        let likeness: f64 = own.iter().zip(factors).map(|(own, other)| own * other).sum();
        assert_eq!(likeness > 0.5 * own.iter().map(|own| own * own).sum::<f64>(), suits(*user, *first), "{user}");
    }
}
