//! `masthead import`

use std::fs;
use std::path::{self, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use masthead_engine::trained::exported_key;
use masthead_lab::evaluate::{Import, Imported, Settings};
use masthead_store::disk::Folder;
use masthead_store::{Secrets, Seeding};

use super::evaluate::progress;
use crate::config_file::ConfigFile;
use crate::output::{print, print_json, warn};
use crate::table_options::TableOptions;

#[derive(clap::Args)]
pub struct Arguments {
    /// An impression table, as a file or a folder of parts
    log: PathBuf,
    /// The data folder to make, for `masthead serve`
    #[arg(long, value_name = "DIR", default_value = "masthead-data")]
    data: PathBuf,
    /// An items table, for titles, links and features, and when each item was live
    #[arg(long, value_name = "FILE")]
    items: Option<PathBuf>,
    /// The module of a log that names none [default: front]
    #[arg(long, value_name = "ID")]
    module: Option<String>,
    #[command(flatten)]
    config: ConfigFile,
    /// Makes users' buckets repeatable
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tables: TableOptions,
}

pub fn run(Arguments { log, data, items, module, config, seed, json, tables }: Arguments) -> Result<()> {
    let is_new = fs::read_dir(&data).map_or(!data.exists(), |mut entries| entries.next().is_none());
    ensure!(is_new, "{} is not empty, and the past can only be put before a new server's first visit", data.display());
    // The folder is filled under another name, so that it appears whole or not at all.
    let beside = path::absolute(&data)?.parent().map(PathBuf::from).unwrap_or_default();
    let draft = fs::create_dir_all(&beside).and_then(|()| tempfile::TempDir::with_prefix_in(".masthead-", &beside));
    let draft = draft.with_context(|| format!("cannot make a folder in {}", beside.display()))?;
    let disk = Arc::new(Folder::claim(&draft.path().join("data"))?);
    let (users, progress) = (Secrets::open(&*disk, seed)?.user_hasher(), progress());
    let settings = Settings { items, config: config.load()?, tables: tables.into(), ..Settings::default() };
    let user_key = |id: &str| exported_key(id).unwrap_or_else(|| users.key(id));
    let import = Import::read(&log, &settings, module.as_deref(), &user_key, &progress)?;
    let mut seeding = Seeding::begin(disk, settings.config.clone(), import.summary.from)?;
    import.records(&progress, |records| seeding.add(records))?;
    seeding.finish()?;
    fs::rename(draft.path().join("data"), &data).with_context(|| format!("cannot make {}", data.display()))?;

    let Imported { rows, clicks, modules, live_items, warnings, .. } = &import.summary;
    warn(warnings);
    if json {
        return print_json(&import.summary);
    }
    print(format_args!(
        "Learnt from {rows} rows with {clicks} clicks, in {}, into {}.",
        modules.join(", "),
        data.display()
    ))?;
    print(format_args!(
        "The {live_items} items that were live at the log's end still are, until they end or a PUT replaces the pool."
    ))
}
