use std::io::Write;
use std::sync::Mutex;

use masthead_engine::Time;
use masthead_tables::{ImpressionReader, ReadOptions, TimeFormat};

use crate::{Folder, collect, refusal, rows};

const CLEAN: &str = "time,item,click,propensity,city\n\
                     2024-02-01T10:00:00Z,007,1,0.125,Zürich\n\
                     2024-02-13T22:30:00Z,NA,0,,\n";

#[test]
fn a_clean_log_reads_as_written() {
    let folder = Folder::new();
    let keep = |row: &masthead_tables::Impression<'_>| {
        (row.time, row.item.to_owned(), row.click, row.propensity, format!("{:?}", row.features.unwrap()))
    };
    assert_eq!(
        collect(&folder.file("log.csv", CLEAN), &ReadOptions::default(), keep).unwrap(),
        [
            (Time(1_706_781_600_000), "007".into(), true, Some(0.125), r#"{"city": Category("Zürich")}"#.into()),
            (Time(1_707_863_400_000), "NA".into(), false, None, "{}".into()),
        ]
    );
}

#[test]
fn files_as_people_save_them_read_like_the_clean_one() {
    let folder = Folder::new();
    let utf16 = format!("\u{feff}{}", CLEAN.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; _] = [
        utf16,
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.trim_end().replace(',', " , ").into(),
        CLEAN.replace('\n', ",\n,,,,,\n  \n").into(),
        format!("Clicks by time, item and city\n\nExported,today\n{CLEAN}").into(),
        "sep=;\n TIME ;Item;CLICK;Propensity;city\n01.02.2024 10:00;007;WAHR;0,125;Zürich\n13.02.2024 22:30;NA;FALSCH;#N/A;\n".into(),
        "\"\",\"click\",\"item\",\"time\",\"propensity\",\"city\"\n\"1\",yes,\"007\",2/1/2024 10:00 AM,12.5%,\"Zürich\"\n\
         \"2\",no,\"NA\",2/13/2024 10:30 PM,NA,NA\n"
            .into(),
        "timestamp,item_id,click,propensity_score,city\n1706781600,007,1.0,1.25E-1,Zürich\n1707863400000,NA,0.0,null,\n".into(),
        "{\"time\": 1706781600, \"item\": \"007\", \"click\": true, \"propensity\": 0.125, \"features\": {\"city\": \"Z\\u00fcrich\"}}\n\n\
         {\"click\": 0, \"item\": \"NA\", \"time\": \"2024-02-13 23:30:00+01:00\"}"
            .into(),
    ];
    let clean = rows(&folder.file("clean.csv", CLEAN));
    for variant in variants {
        assert_eq!(rows(&folder.file("variant", &variant)), clean, "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn a_folder_of_parts_reads_like_one_file() {
    let folder = Folder::new();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(b"propensity,click,item,time\n0.125,1,007,2024-02-01T10:00:00Z\n").unwrap();
    folder.file("log/city=Z%C3%BCrich/part-0.csv.gz", gzip.finish().unwrap());
    folder.file("log/city=__HIVE_DEFAULT_PARTITION__/part-1", r#"{"time": 1707863400, "item": "NA", "click": 0}"#);
    folder.file("log/city=Oslo/part-2.csv", "");
    folder.file("log/_SUCCESS", "done");
    folder.file("log/.part-0.crc", [0xff, 0xfe, 0]);
    assert_eq!(rows(&folder.path("log")), rows(&folder.file("clean.csv", CLEAN)));
}

#[test]
fn mistakes_name_their_file_line_and_column() {
    let header = "time,item,Click,slot,propensity,pool\n";
    for (row, message) in [
        ("0,a,maybe,1,1,a", r#"line 3, column Click: "maybe" is not 0 or 1"#),
        ("0,a,2,1,1,a", "line 3, column Click"),
        ("0,,1,1,1,a", "line 3, column item: the value is missing"),
        ("0,a,1,0,1,a", "line 3, column slot: 0 is not a slot"),
        ("0,a,1,1,0,a", "line 3, column propensity: 0 is not a propensity"),
        ("0,a,1,1,1,b|c", r#"line 3, column pool: the pool lacks the row's item "a""#),
        ("01/02/2024,a,1,1,1,a", r#"line 3, column time: "01/02/2024" could have the day or the month first"#),
        ("0,a,1", "line 3: the header has 6 fields, and this row has 3"),
        ("0,a,1,1,0,5,a", "line 3: the header has 6 fields, and this row has 7"),
        ("0,\"a,1,1,1,a\n0,a,1,1,1,a", "line 3: a field opens with a quote that is never closed"),
    ] {
        let error = refusal(format!("{header}0,a,1,1,1,a\n{row}\n"));
        assert!(error.starts_with(&format!("log.csv, {message}")), "{error}");
    }
    assert!(refusal(b"time,item,click\n0,a,1\n0,caf\xe9,1\n").starts_with("log.csv, line 3: the text is not UTF-8"));
    assert!(refusal("{\"time\":0,\"item\":1,\"click\":1}\n{\"time\":").starts_with("log.csv, line 2: each line must"));
    assert!(refusal("time,story,click\n").contains("--column item=NAME"));
    assert!(refusal("time,item,click,Click\n").contains("two columns"));
    assert!(refusal("time,item,click\n20240201,a,1\n").contains("--time-format %Y%m%d "));
    assert!(refusal("time,item,click\n45323.5,a,1\n").contains("--time-format excel"));
    assert_eq!(refusal(""), "log.csv: the file is empty");
}

#[test]
fn the_first_mistake_of_a_long_file_is_the_one_reported() {
    let good = "1706781600,\"two\nlines\",0\n".repeat(50_000);
    let error = refusal(format!("time,item,click\n{good}0,a,first\n{good}0,a,second\n{good}"));
    assert!(error.starts_with(r#"log.csv, line 100002, column click: "first""#), "{error}");
}

#[test]
fn a_compressed_file_that_was_cut_short_is_refused() {
    let log: String = (0..100_000).map(|row| format!("{row},a,0\n")).collect();
    let packed = zstd::encode_all(format!("time,item,click\n{log}").as_bytes(), 1).unwrap();
    assert!(refusal(&packed[..packed.len() - 10]).contains("incomplete"));
}

#[test]
fn options_map_columns_and_settle_dates() {
    let folder = Folder::new();
    let path = folder.file("log.csv", "When,item,Article ID,click,a,b\n01/02/2024,x,7,1,1,2\n");
    let options = ReadOptions {
        columns: vec![("time".into(), "when".into()), ("item".into(), "article_id".into())],
        features: Some(vec!["b".into()]),
        time_format: Some(TimeFormat::DayFirst),
        ..ReadOptions::default()
    };
    let read = collect(&path, &options, |row| format!("{} {} {:?}", row.time, row.item, row.features.unwrap()));
    assert_eq!(read.unwrap(), [r#"2024-02-01T00:00:00Z 7 {"b": Number(2.0)}"#]);

    let unknown = ReadOptions { features: Some(vec!["c".into()]), ..options };
    assert!(collect(&path, &unknown, |_| ()).unwrap_err().to_string().contains(r#"--features names "c""#));
}

#[test]
fn progress_rises_to_the_size_of_the_file() {
    let folder = Folder::new();
    let content = format!("time,item,click\n{}", "1706781600,a,0\n".repeat(200_000));
    let reader = ImpressionReader::open(&folder.file("log.csv", &content), &ReadOptions::default()).unwrap();
    let reports = Mutex::new(Vec::new());
    reader.fold(&|done, total| reports.lock().unwrap().push((done, total)), || (), |(), _| (), |()| ()).unwrap();
    let (reports, size) = (reports.into_inner().unwrap(), content.len() as u64);
    assert!(reports.is_sorted() && reports[0].0 < size / 2);
    assert_eq!(reports.last(), Some(&(size, size)));
}

#[test]
fn past_clicks_are_a_count_that_saturates() {
    let folder = Folder::new();
    let path = folder
        .file("log.csv", "time,item,click,Past clicks\n1706781600,a,0,\n1706781600,a,0,3.0\n1706781600,a,0,999\n");
    assert_eq!(collect(&path, &ReadOptions::default(), |row| row.past_clicks).unwrap(), [None, Some(3), Some(255)]);
    assert!(refusal("time,item,click,past_clicks\n1706781600,a,0,-1\n").contains("-1 is not a count of clicks"));
}
