//! `masthead items`

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use masthead_server::http_settings;
use masthead_tables::read_items;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::output::{print, print_json};
use crate::table_options::TableOptions;

#[derive(clap::Args)]
#[command(
    after_help = "The table is all that its source lists: an item that it no longer has ends, and what an editor has \
    changed stays. The key is taken from MASTHEAD_KEY or MASTHEAD_ADMIN_KEY, or else from DIR/admin.key."
)]
pub struct Arguments {
    /// A table with id, and optionally title, text, url, image, language, priority, starts, ends and features
    table: PathBuf,
    /// The module to send them to; it is made if need be
    #[arg(long, value_name = "ID")]
    module: String,
    /// The server's address
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:8080")]
    server: String,
    /// Tells this table's items from those of the module's other tables
    #[arg(long, value_name = "NAME", default_value = "table")]
    source: String,
    /// The server's data folder, if its admin key is to be used
    #[arg(long, value_name = "DIR", default_value = "masthead-data")]
    data: PathBuf,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: TableOptions,
}

pub fn run(Arguments { table, module, server, source, data, json, options }: Arguments) -> Result<()> {
    let items = read_items(&table, &options.into())?;
    ensure!(!items.is_empty(), "{} has no rows, and sending it would end all its items", table.display());
    for item in &items {
        item.check().map_err(|refusal| anyhow!("{}, item `{:.64}`, {refusal}", table.display(), item.id))?;
    }
    let key = env::var("MASTHEAD_KEY").or_else(|_| env::var("MASTHEAD_ADMIN_KEY"));
    let key = key.or_else(|_| fs::read_to_string(data.join("admin.key")));
    let key =
        key.with_context(|| format!("set MASTHEAD_KEY to an editor's key; there is none in {}", data.display()))?;
    let [in_path, in_query] = [&module, &source].map(|name| utf8_percent_encode(name, NON_ALPHANUMERIC));
    let url = format!("{}/v1/modules/{in_path}/items?source={in_query}", server.trim_end_matches('/'));
    let request =
        http_settings().build().new_agent().put(url).header("Authorization", format!("Bearer {}", key.trim()));
    let sent = request.content_type("application/json").send(serde_json::to_vec(&items)?);
    let mut response =
        sent.with_context(|| format!("cannot reach {server}; give the server's address with --server"))?;
    let reply: Value = response.body_mut().read_json().unwrap_or_default();
    if reply["accepted"] != items.len() {
        bail!("{server} answered {}: {}", response.status(), reply["detail"].as_str().unwrap_or("it is not Masthead"));
    }
    match json {
        true => print_json(&json!({"module": module, "items": items.len()})),
        false => print(format_args!("Sent {} items to module {module}", items.len())),
    }
}
