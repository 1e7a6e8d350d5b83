//! Other systems' logs.

use masthead_tables::{ReadOptions, read_items};

use super::{Folder, collect};

/// Each row as `second slot item click propensity weight pool`.
fn brief(content: &str) -> Result<Vec<String>, String> {
    let folder = Folder::new();
    let rows = collect(&folder.file("log", content), &ReadOptions::default(), |row| {
        let (propensity, pool) = (row.propensity.or(row.propensity_given_above), row.pool.unwrap().ids().join("|"));
        format!("{} {} {} {} {propensity:?} {} {pool}", row.time.second(), row.slot, row.item, row.click, row.weight)
    });
    rows.map_err(|error| error.to_string())
}

fn features(content: &str) -> Vec<String> {
    let folder = Folder::new();
    let spelt = |row: &masthead_tables::Impression<'_>| serde_json::to_string(row.features.unwrap()).unwrap();
    collect(&folder.file("log", content), &ReadOptions::default(), spelt).unwrap()
}

const ACTIONS: &str = r#""c":{"user":{"age":31},"_multi":[{"_tag":"x"},{"_tag":"y"},{"_tag":"z"}]}"#;

#[test]
fn dsjson_with_one_slot_counts_its_actions_from_one_and_its_labels_from_zero() {
    let log = [
        r#""_label_cost":-1,"_labelIndex":2,"a":[3,1,2],"p":[0.8,0.1,0.1],"Timestamp":"1970-01-01T00:01:00.0000000Z""#,
        r#""_label_cost":0,"_label_Action":1,"a":[2,1],"p":[0.75,0.25],"pdrop":0.75"#,
        r#""_label_cost":0,"_labelIndex":0,"_label_probability":1,"_skipLearn":true"#,
    ];
    let log = log.map(|fields| format!("{{{fields},{ACTIONS}}}\n")).concat();
    assert_eq!(brief(&log).unwrap(), ["60 1 z true Some(0.8) 1 x|y|z", "2 1 x false Some(0.25) 4 x|y"]);
    assert_eq!(features(&log)[0], r#"{"user.age":31.0}"#);
    let refusal = brief(&log.replace(r#""_label_Action":1"#, r#""_label_Action":7"#)).unwrap_err();
    assert!(refusal.contains("line 2: a decision needs"), "{refusal}");
}

#[test]
fn dsjson_with_several_slots_counts_from_zero() {
    let slots = r#"[{"_label_cost":0,"_a":[1,0,2],"_p":[0.5,0.3,0.2]},{"_label_cost":-2,"_a":[0,2],"_p":[0.9,0.1]}]"#;
    let log = format!(r#"{{"_outcomes":{slots},{ACTIONS}}}"#);
    assert_eq!(brief(&log).unwrap(), ["1 1 y false Some(0.5) 1 x|y|z", "1 2 x true Some(0.9) 1 x|y|z"]);
}

#[test]
fn yahoos_logs_are_uniform_over_the_pool_on_each_line() {
    let r6a = "1241160900 11 0 |user 2:0.25 1:1.0 |11 2:0.5 1:1.0 |12 2:0.75 1:1.0\n\
               1241161200 13 1 |user 2:0.5 1:1.0 |11 2:0.5 1:1.0 |12 2:0.75 1:1.0 |13 2:0.1 1:1.0 |14 2:0.2 1:1.0\n";
    let expected = ["1241160900 1 11 false Some(0.5) 1 11|12", "1241161200 1 13 true Some(0.25) 1 11|12|13|14"];
    assert_eq!(brief(r6a).unwrap(), expected);
    assert_eq!(features(r6a)[0], r#"{"f2":0.25,"f1":1.0}"#);
    let folder = Folder::new();
    let items = read_items(&folder.file("log", r6a), &ReadOptions::default()).unwrap();
    assert_eq!(items.iter().map(|item| item.id.as_str()).collect::<Vec<_>>(), ["11", "12", "13", "14"]);

    let r6b = "1317513291 id-7 0 |user 1 9 23 |id-7 |id-8\n1317513292 id-8 1 |user 1 |id-7 |id-8\n";
    assert_eq!(brief(r6b).unwrap()[1], "1317513292 1 id-8 true Some(0.5) 1 id-7|id-8");
    assert_eq!(features(r6b), [r#"{"traits":["1","9","23"]}"#, r#"{"traits":["1"]}"#]);
    assert!(brief(&format!("{r6b}1317513293 id-8\n")).unwrap_err().contains("line 3: a line of Yahoo!'s log"));
}

#[test]
fn minds_log_has_a_row_for_each_item_shown() {
    let log = "1\tU5\t11/13/2019 8:36:57 AM\tN1 N2\tN3-1 N4-0\n2\tU6\t11/13/2019 12:00:01 AM\t\tN4-0\n";
    let expected =
        ["1573634217 1 N3 true None 1 N3|N4", "1573634217 1 N4 false None 1 N3|N4", "1573603201 1 N4 false None 1 N4"];
    assert_eq!(brief(log).unwrap(), expected);
    assert_eq!(features(log)[0], r#"{"history":["N2","N1"]}"#);

    let (folder, news) = (Folder::new(), "N3\tsports\tgolf\tA \"title\t\thttps://example.com/3\t[]\t[]\n");
    let [item] = &read_items(&folder.file("news.tsv", news), &ReadOptions::default()).unwrap()[..] else { panic!() };
    assert_eq!((item.title.as_deref(), &item.text), (Some("A \"title"), &None));
    assert_eq!(item.topics(), ["category:sports", "subcategory:golf"]);
}
