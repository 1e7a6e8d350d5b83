use masthead_engine::features::Value;
use masthead_engine::{Features, Time};
use masthead_tables::{FeatureKind, Impression, ImpressionColumns, ImpressionReader, ImpressionWriter, Pool};
use proptest::prelude::*;

use crate::{Folder, collect, rows};

const NAMES: [&str; 6] = ["log.csv", "log.tsv.gz", "log.csv.zst", "log.jsonl", "log.jsonl.gz", "log.parquet"];
const NOON: Time = Time(1_767_268_800_000);

fn all_columns(features: &[(&str, FeatureKind)]) -> ImpressionColumns {
    ImpressionColumns {
        visit: true,
        user: true,
        module: true,
        slot: true,
        propensity: true,
        propensity_given_above: true,
        propensity_across_buckets: true,
        pool: true,
        bucket: true,
        weight: true,
        click_other: true,
        past_clicks: true,
        gap: true,
        ruled: true,
        outcomes: vec!["Seconds read".into()],
        features: features.iter().map(|&(name, kind)| (name.into(), kind)).collect(),
    }
}

/// Text made of the pieces that some format or spreadsheet treats specially.
fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = [
        "a",
        "é",
        "0",
        "07",
        "1.5",
        "e3",
        "|",
        "\"",
        "'",
        ",",
        ";",
        "\t",
        "\n",
        "\r",
        " ",
        "\u{a0}",
        "=",
        "-",
        "+",
        "@",
        "NA",
        "TRUE",
        "true",
        "\\",
        "\\u007c",
        "\\u005c",
        "%",
        "{",
        "click",
        "feature_",
        "features.",
        "outcome_",
        "Position",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..4).prop_map(|pieces| pieces.concat())
}

fn awkward_id() -> impl Strategy<Value = String> {
    awkward_text().prop_filter("ids are not empty", |id| !id.is_empty())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn whatever_is_written_reads_back_the_same(
        name in prop::sample::select(NAMES.to_vec()),
        ids in prop::collection::btree_set(awkward_id(), 1..4),
        user in prop::option::of(awkward_id()),
        feature in awkward_text(),
        category in awkward_text(),
        members in prop::collection::vec(awkward_text(), 0..3),
        number in prop::num::f64::NORMAL,
        propensity in prop::option::of(1e-9..1.0),
    ) {
        let set = Value::Set(members.iter().map(String::as_str).collect());
        let features: Features =
            [(feature.as_str(), Value::Category(&category)), ("age", Value::Number(number)), ("habits", set)].into_iter().collect();
        let kinds: Vec<_> = features.iter().map(|(name, value)| (name, FeatureKind::of(&value))).collect();
        let (pool, item, none) = (Pool::new(&ids), ids.first().unwrap(), Features::default());
        let outcomes = [Some(-number)];
        let full = Impression {
            visit: Some(item),
            user: user.as_deref(),
            module: Some("front"),
            slot: 3,
            propensity,
            propensity_given_above: Some(1.0),
            propensity_across_buckets: Some(1.0 / 3.0),
            pool: Some(&pool),
            bucket: user.as_deref(),
            weight: 2.5,
            click_other: true,
            past_clicks: Some(255),
            gap: true,
 ruled: true,
            outcomes: &outcomes,
            features: Some(&features),
            ..Impression::new(Time(NOON.0 + 7), item, true)
        };
        let bare = Impression { outcomes: &[None], features: Some(&none), ..Impression::new(NOON, item, false) };

        let folder = Folder::new();
        let (path, columns) = (folder.path(name), all_columns(&kinds));
        let mut writer = ImpressionWriter::create(&path, &columns).unwrap();
        [full, bare].iter().for_each(|row| writer.write(row).unwrap());
        prop_assert_eq!(writer.finish().unwrap(), 2);

        prop_assert_eq!(rows(&path), [format!("{full:?}"), format!("{bare:?}")]);
        let reader = ImpressionReader::open(&path, &Default::default()).unwrap().with_features().unwrap();
        prop_assert_eq!(reader.columns(), columns);
    }
}

#[test]
fn rows_keep_their_order_across_many_chunks() {
    let folder = Folder::new();
    // Quotes and line ends inside cells make a wrong cut between blocks show.
    let item = |row: i64| format!("{row}\n\"{}\",\n", "x".repeat(row as usize % 50));
    for name in NAMES {
        let mut writer = ImpressionWriter::create(&folder.path(name), &ImpressionColumns::default()).unwrap();
        (0..30_000).for_each(|row| writer.write(&Impression::new(Time(NOON.0 + row), &item(row), false)).unwrap());
        writer.finish().unwrap();
        let read = collect(&folder.path(name), &Default::default(), |row| (row.time, row.item.to_owned())).unwrap();
        assert!(read.into_iter().eq((0..30_000).map(|row| (Time(NOON.0 + row), item(row)))), "{name}");
    }
}

#[test]
fn no_cell_starts_a_formula() {
    let folder = Folder::new();
    let features: Features =
        [("=name", Value::Category("@sum")), ("set", Value::Set(vec!["+a", "b"]))].into_iter().collect();
    let columns = ImpressionColumns {
        features: vec![("=name".into(), FeatureKind::Category), ("set".into(), FeatureKind::Set)],
        ..Default::default()
    };
    let mut writer = ImpressionWriter::create(&folder.path("log.csv"), &columns).unwrap();
    writer.write(&Impression { features: Some(&features), ..Impression::new(NOON, "-1+1", true) }).unwrap();
    writer.finish().unwrap();
    let text = std::fs::read_to_string(folder.path("log.csv")).unwrap();
    assert_eq!(text, "time,item,click,'=name,set\n2026-01-01T12:00:00.000Z,'-1+1,1,'@sum,'+a|b\n");
}

#[test]
fn an_unfinished_writer_leaves_the_old_file_and_nothing_else() {
    let folder = Folder::new();
    let path = folder.file("log.csv", "old");
    let mut writer = ImpressionWriter::create(&path, &ImpressionColumns::default()).unwrap();
    writer.write(&Impression::new(NOON, "a", true)).unwrap();
    drop(writer);
    assert!(ImpressionWriter::create(&folder.path("log.xlsx"), &ImpressionColumns::default()).is_err());
    assert_eq!(std::fs::read_to_string(path).unwrap(), "old");
    assert_eq!(folder.path("").read_dir().unwrap().count(), 1);
}
