use masthead_engine::features::Value;
use masthead_engine::{Item, Time};
use masthead_tables::{ImpressionReader, ReadOptions, read_items};

use crate::Folder;

#[test]
fn items_get_their_fields_and_a_kind_for_each_feature() {
    let folder = Folder::new();
    let csv = "ID,Title,priority,ends,postcode,tags,words\n\
               007,'Tis a 5\" disk,2,2026-01-01T00:00:00Z,10115,sport,300\n\
               b,\"Never,\" she said,,,01067,art | film,NA\n";
    let items = read_items(&folder.file("items.csv", csv), &ReadOptions::default()).unwrap();
    let first =
        [("postcode", Value::Category("10115")), ("tags", Value::Set(vec!["sport"])), ("words", Value::Number(300.0))];
    let second = [("postcode", Value::Category("01067")), ("tags", Value::Set(vec!["art", "film"]))];
    let expected = [
        Item {
            title: Some("'Tis a 5\" disk".into()),
            priority: 2.0,
            ends: Some(Time::from_second(1_767_225_600)),
            features: first.into_iter().collect(),
            ..Item::new("007")
        },
        Item { title: Some("\"Never,\" she said".into()), features: second.into_iter().collect(), ..Item::new("b") },
    ];
    assert_eq!(items, expected);
}

#[test]
fn contradictory_items_are_refused() {
    let folder = Folder::new();
    let read =
        |csv: &str| read_items(&folder.file("items.csv", csv), &ReadOptions::default()).map_err(|e| e.to_string());
    assert_eq!(read("id,title\na,One\na,One\n").unwrap().len(), 1);
    assert!(read("id,title\na,One\na,Two\n").unwrap_err().contains("line 3, column id"));
    assert!(read("id,starts,ends\na,2026-01-02,2026-01-01\n").unwrap_err().contains("ends before it starts"));
}

#[test]
fn open_bandit_files_are_read_as_they_are() {
    let folder = Folder::new();
    let items = read_items(&folder.file("items.csv", ",item_id,item_feature_0\n0,4,-0.5\n"), &ReadOptions::default());
    let features = [("item_feature_0", Value::Number(-0.5))].into_iter().collect();
    assert_eq!(items.unwrap(), [Item { features, ..Item::new("4") }]);

    let header = ",timestamp,item_id,position,click,propensity_score,user_feature_0";
    let log = folder.file("log.csv", format!("{header}\n0,2020-05-06 07:08:09.123456+00:00,4,2,1,0.05,ab12\n"));
    assert!(ImpressionReader::open(&log, &ReadOptions::default()).unwrap().is_open_bandit());
    let row = |row: &masthead_tables::Impression<'_>| {
        format!("{} {} {} {:?} {:?}", row.time, row.item, row.slot, row.propensity, row.features.unwrap())
    };
    assert_eq!(
        crate::collect(&log, &ReadOptions::default(), row).unwrap(),
        [r#"2020-05-06T07:08:09.123Z 4 2 Some(0.05) {"user_feature_0": Category("ab12")}"#]
    );
}
