//! `masthead shape`, as a process.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

const TALKS_EXAMPLE: &str = "segment,item,visits,ctr,value,section\nall,1,100,0.05,5,News\nall,2,100,0.049,10,Money\n";

fn shape(table: &str, options: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cells.csv"), table).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_masthead"));
    let output =
        command.current_dir(&folder).args(["shape", "cells.csv"]).args(options.split_whitespace()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn the_talks_example_is_solved_however_its_table_was_saved() {
    let messy = "Cells for Monday\n\nItem;Segment;Visits;CTR;Value;Section\n1;all;100;0,05;5;news\n\n2;all;100;0,0490;10;MONEY\n";
    for (table, options) in [(TALKS_EXAMPLE, "--keep-clicks 0.99"), (messy, "--keep-clicks 0 --floor News=0.5")] {
        let result: Value = serde_json::from_str(&shape(table, &format!("{options} --json")).unwrap()).unwrap();
        let rounded = |pointer: &str| (result.pointer(pointer).unwrap().as_f64().unwrap() * 1e9).round() / 1e9;
        let figures =
            ["/clicks", "/value", "/best_clicks", "/plan/0/share", "/plan/1/share", "/sections/1/after"].map(rounded);
        assert_eq!(figures, [4.95, 37.0, 5.0, 0.5, 0.5, 2.45]);
        assert_eq!((&result["plan"][1]["segment"], &result["plan"][1]["item"]), (&json!("all"), &json!("2")));
    }
    let text = shape(TALKS_EXAMPLE, "--lambda 0.9 --curve").unwrap();
    assert!(text.contains("+96.0%") && text.contains("+48.0%"), "{text}");
}

#[test]
fn mistakes_and_programs_with_no_solution_name_their_cause() {
    for (more_rows, options, cause) in [
        ("", "--keep-clicks 0.99 --target money=0.9", "0.9 for `money` cannot be met, and the nearest is 0.495"),
        ("", "--floor sport=1", "no row has the section `sport`"),
        ("", "--keep-clicks 95", "from 0 to 1"),
        ("all,3,90,0.1,1,\n", "", "line 4, column visits: an earlier row gives the segment"),
        ("all,2,100,0.1,1,\n", "", "line 4, column item: an earlier row has this item"),
        ("all,3,100,4.9,1,\n", "", "line 4, column ctr: 4.9 is not a click rate"),
    ] {
        let error = shape(&format!("{TALKS_EXAMPLE}{more_rows}"), options).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
