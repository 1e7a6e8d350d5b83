//! `masthead backup` and `masthead restore`

use std::path::PathBuf;

use anyhow::Result;
use masthead_store::backup::{self, Copied};

use crate::output::{print, print_json};

#[derive(clap::Args)]
pub struct Backup {
    /// A server's data folder; the server may be running
    #[arg(long, value_name = "DIR", default_value = "masthead-data")]
    data: PathBuf,
    /// A folder, or s3://BUCKET/FOLDER. Only what has changed is copied
    #[arg(long, value_name = "PLACE")]
    to: PathBuf,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Restore {
    /// A place that `masthead backup` has filled
    #[arg(long, value_name = "PLACE")]
    from: PathBuf,
    /// The data folder to make
    #[arg(long, value_name = "DIR", default_value = "masthead-data")]
    data: PathBuf,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn back_up(Backup { data, to, json }: Backup) -> Result<()> {
    tell(&backup::back_up(&data, &to)?, json)
}

pub fn restore(Restore { from, data, json }: Restore) -> Result<()> {
    tell(&backup::restore(&from, &data)?, json)
}

fn tell(copied @ Copied { files, bytes }: &Copied, json: bool) -> Result<()> {
    if json { print_json(copied) } else { print(format_args!("Files copied: {files}, with {bytes} bytes")) }
}
