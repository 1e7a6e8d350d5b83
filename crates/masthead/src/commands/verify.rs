//! `masthead verify`

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use masthead_store::disk::{Disk, Folder};
use serde_json::json;

use crate::output::{print, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    /// A server's data folder
    #[arg(long, value_name = "DIR", default_value = "masthead-data")]
    data: PathBuf,
    /// Give up what is damaged, keeping a copy, so that the rest can be used. The server must be stopped
    #[arg(long)]
    repair: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let mut found = Vec::new();
    masthead_store::verify(&Folder::visit(&arguments.data), |damage| {
        found.extend(damage);
        ControlFlow::Continue(())
    })?;
    if arguments.repair {
        let disk: Arc<dyn Disk> = Arc::new(Folder::claim(&arguments.data)?);
        found = masthead_store::repair(&disk)?;
    }

    if arguments.json {
        let damage: Vec<_> =
            found.iter().map(|damage| json!({"file": damage.path.to_string_lossy(), "bytes": damage.bytes})).collect();
        print_json(&json!({"damage": damage, "repaired": arguments.repair}))?;
    } else if found.is_empty() {
        print("No damage was found.")?;
    } else {
        found.iter().try_for_each(print)?;
        if arguments.repair {
            print(
                "The folder can be used again. Any visits, events and changes to items in those bytes are gone.\n\
                   The files as they were are kept under names that begin `damaged-`.",
            )?;
        }
    }
    if !(found.is_empty() || arguments.repair) {
        bail!("the folder is damaged; restore it from a backup, or run this again with --repair");
    }
    Ok(())
}
