use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int8Array, RecordBatch, StringArray};
use masthead_tables::{Interests, ObservationReader, Purpose, ReadOptions, Result, read_users};
use parquet::arrow::ArrowWriter;

use crate::Folder;

/// Each user as `id: term=value …`, with the terms in order of name, and a `?` on those that some row gives as 0.
fn users(path: &Path) -> Result<Vec<String>> {
    let users = read_users(path, &ReadOptions::default(), Interests::First, &|_, _| {})?;
    let spelt = |&(term, value): &(u32, f32)| {
        let term = &users.features.terms[term as usize];
        let zero = if term.has_zero { "?" } else { "" };
        format!("{}{zero}={}", term.feature, term.label.clone().unwrap_or(value.to_string()))
    };
    let user = |(index, id)| {
        let mut terms: Vec<_> = users.features.row(index).iter().map(spelt).collect();
        terms.sort();
        format!("{id}: {}", terms.join(" "))
    };
    Ok(users.ids.iter().enumerate().map(user).collect())
}

#[test]
fn zeros_repeated_members_and_repeated_rows_are_left_out() {
    let table = "User ID,age,paid,app,habits\n007,34,0,FALSE,a|b|a\n007,34,0,false,b|a\n8,,1,true,b\n";
    let expected = ["007: age=34 habits=a habits=b", "8: app=true habits=b paid?=1"];
    assert_eq!(users(&Folder::new().file("users.csv", table)).unwrap(), expected);
}

#[test]
fn two_different_rows_for_a_user_are_refused_with_the_line() {
    let error = users(&Folder::new().file("users.csv", "id,age\na,1\nb,2\na,3\n")).unwrap_err().to_string();
    assert!(error.ends_with("line 4, column id: an earlier, different row has the id \"a\""), "{error}");
}

#[test]
fn wide_parquet_reads_like_the_csv() {
    let rows = || 0..5_000;
    let flag = |row: i32| (row % 7 != 0).then_some(i8::from(row % 5 == 0));
    let score = |row: i32| [Some(f64::NAN), None, Some(-1.5)][row as usize % 3];
    let columns: [(&str, ArrayRef); 4] = [
        ("id", Arc::new(StringArray::from_iter_values(rows().map(|row| row.to_string())))),
        ("flag", Arc::new(Int8Array::from_iter(rows().map(flag)))),
        ("score", Arc::new(Float64Array::from_iter(rows().map(score)))),
        ("app", Arc::new(BooleanArray::from_iter(rows().map(|row| Some(row % 4 == 0))))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    let line = |row| {
        let flag = flag(row).map_or(String::new(), |flag| flag.to_string());
        format!("{row},{flag},{},{}\n", score(row).unwrap_or(f64::NAN), row % 4 == 0)
    };
    let folder = Folder::new();
    folder.file("parquet/city=Oslo/part", writer.into_inner().unwrap());
    folder.file("csv/city=Oslo/part", format!("id,flag,score,app\n{}", rows().map(line).collect::<String>()));
    let read = users(&folder.path("parquet")).unwrap();
    assert_eq!(read[20], "20: app=true city=Oslo flag?=1 score=-1.5");
    assert_eq!(read, users(&folder.path("csv")).unwrap());
}

#[test]
fn a_log_gives_each_user_their_latest_features() {
    let log = "time,user,item,click,city\n1700000002,b,x,0,Oslo\n1700000001,b,x,1,Rome\n1700000003,b,x,0,\n\
               1700000003,,x,0,Bern\n1700000004,a,x,0,\n";
    assert_eq!(users(&Folder::new().file("log.csv", log)).unwrap(), ["a: ", "b: city=Oslo"]);
}

#[test]
fn interests_that_came_from_a_logs_own_clicks_are_left_out() {
    let log = "time,user,item,click,city,interests\n1700000002,a,x,0,Oslo,opera\n1700000001,a,x,1,Rome,\n\
               1700000001,b,x,1,,chess\n1700000002,b,x,1,,opera\n";
    assert_eq!(users(&Folder::new().file("log.csv", log)).unwrap(), ["a: city=Oslo", "b: interests=chess"]);
}

#[test]
fn a_log_serves_as_observations_and_a_rating_is_refused() {
    let read = |content: &str| -> Result<Vec<_>> {
        let (folder, mut all) = (Folder::new(), Vec::new());
        ObservationReader::open(&folder.file("table.csv", content), &ReadOptions::default(), Purpose::Clicks)?.fold(
            &|_, _| {},
            Vec::new,
            |rows, row| rows.push((row.user.map(String::from), row.response, row.weight)),
            |rows| all.extend(rows),
        )?;
        Ok(all)
    };
    let log = read("time,user_id,item,click,weight\n1,a,x,yes,2\n2,,x,0,\n").unwrap();
    assert_eq!(log, [(Some("a".into()), Some(1.0), 2.0), (None, Some(0.0), 1.0)]);
    let error = read("user,item,response\na,x,0.5\na,y,4\n").unwrap_err().to_string();
    assert!(error.contains("line 3, column response: 4 is not a response"), "{error}");
}

#[test]
fn a_stray_word_among_numbers_and_a_row_of_totals_are_refused_by_their_line() {
    let (folder, rows) = (Folder::new(), (0..30).map(|user| format!("u{user},{user}.5\n")).collect::<String>());
    let read = |last: &str| {
        let path = folder.file("users.csv", format!("id,size\n{rows}{last}\n"));
        masthead_tables::read_users(&path, &Default::default(), masthead_tables::Interests::Latest, &|_, _| {})
            .map(drop)
    };
    for (last, cause) in [("v,#DIV/0!", "line 32, column size"), ("Total,450", "line 32, column id: this looks like")] {
        assert!(read(last).unwrap_err().to_string().contains(cause));
    }
    assert!(read("v,17.4.1").is_ok());
}
