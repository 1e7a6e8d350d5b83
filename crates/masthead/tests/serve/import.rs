//! `masthead import`, and the server that it warms.

use std::fs;

use crate::client::slate;
use crate::process::{Site, failure};

#[test]
fn a_server_starts_out_knowing_what_an_old_log_taught() {
    let site = Site::new("");
    let row = |row: usize| {
        let (item, turn) = (row % 5, row / 5);
        let is_clicked = turn % if item == 3 { 4 } else { 50 } == 0;
        format!("{},story-{item},{is_clicked},0.2\n", 1_700_000_000 + row)
    };
    fs::write(site.path("log.csv"), format!("time,item,click,propensity\n{}", (0..5_000).map(row).collect::<String>()))
        .unwrap();
    let imported = site.run("import log.csv --data data");
    assert_eq!(
        (&imported["rows"], &imported["clicks"], &imported["live_items"]),
        (&5_000.into(), &330.into(), &5.into())
    );
    assert!(failure(site.command("import log.csv --data data")).contains("is not empty"));

    let server = site.serve("--clock manual");
    server.post("/v1/clock", r#"{"time": "2023-11-14T23:40:00Z"}"#).ok();
    let best = (0..50).filter(|_| slate(&server.rank(1)) == ["story-3"]).count();
    assert!(best >= 45, "{best}");
}

#[test]
fn a_log_with_a_mistake_leaves_no_folder() {
    let site = Site::new("");
    fs::write(site.path("log.csv"), "time,item,click\n1700000000,a,1\n1700000001,a,maybe\n").unwrap();
    assert!(failure(site.command("import log.csv --data data")).contains("line 3, column click"));
    assert_eq!(fs::read_dir(site.path("")).unwrap().count(), 2);
}
