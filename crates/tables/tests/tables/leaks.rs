use masthead_tables::{ImpressionReader, ReadOptions};

use crate::Folder;

/// Opens a log whose one feature is `cell(row, click)`, and returns the refusal if there is one.
fn refusal(rows: u64, clicks: impl Fn(u64) -> bool, cell: impl Fn(u64, bool) -> String) -> Option<String> {
    let body: String = (0..rows).map(|row| format!("{row},a,{},{}\n", clicks(row), cell(row, clicks(row)))).collect();
    let folder = Folder::new();
    let path = folder.file("log.csv", format!("time,item,click,suspect\n{body}"));
    let without = ReadOptions { features: Some(Vec::new()), ..ReadOptions::default() };
    assert!(ImpressionReader::open(&path, &without).is_ok());
    ImpressionReader::open(&path, &ReadOptions::default()).err().map(|error| error.to_string())
}

fn noise(row: u64) -> u64 {
    (row + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40
}

#[test]
fn a_feature_that_gives_the_click_away_is_refused_by_name() {
    let leaks: [fn(u64, bool) -> String; _] = [
        |_, click| u8::from(click).to_string(),
        |_, click| if click { "read" } else { "skipped" }.into(),
        |row, click| if click { (noise(row) % 90).to_string() } else { String::new() },
        |row, click| if click && !noise(row).is_multiple_of(4) { format!("{}.5", noise(row) % 90) } else { "0".into() },
        |row, click| format!("{}.{}", u8::from(click), noise(row)),
        |row, click| if click { String::new() } else { format!("reason{}", noise(row) % 5) },
    ];
    for (index, leak) in leaks.into_iter().enumerate() {
        for (rows, every) in [(200, 20), (30_000, 300)] {
            let error = refusal(rows, |row| row % every == 7, leak).unwrap_or_else(|| panic!("leak {index} of {rows}"));
            assert!(error.contains("column suspect: this gives the click away"), "{error}");
        }
    }
}

#[test]
fn honest_features_raise_no_alarm() {
    let honest: [fn(u64, bool) -> String; _] = [
        |row, _| row.to_string(),
        |row, _| format!("session-{}", noise(row)),
        |row, _| format!("0.{}", noise(row)),
        |_, _| "constant".into(),
        // A segment that holds every click, at a click rate far above the rest.
        |row, click| if click || noise(row).is_multiple_of(20) { "fans" } else { "others" }.into(),
    ];
    for (index, feature) in honest.into_iter().enumerate() {
        assert_eq!(refusal(20_000, |row| row % 50 == 7, feature), None, "feature {index}");
    }
    assert_eq!(refusal(5_000, |row| row < 100, honest[0]), None, "a row number in a log sorted by click");
    let day = |row: u64, click| format!("day {}", if click { row / 30 } else { row / 1_000 });
    assert_eq!(refusal(10_000, |row| row < 300, day), None, "the day in a log sorted by click and then by time");
    assert_eq!(refusal(12, |row| row % 4 == 0, |_, click| click.to_string()), None, "a coincidence in a small log");
}
