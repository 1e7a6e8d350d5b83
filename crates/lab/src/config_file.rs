//! Reads a `masthead.toml`.

use std::path::{self, Path};

use masthead_engine::Config;

use crate::workshop::check_training;

/// Its models' files are found from its own folder.
pub fn read(path: &Path) -> Result<Config, String> {
    let unreadable = |cause| format!("cannot read {}: {cause}", path.display());
    let config = parse(&std::fs::read_to_string(path).map_err(unreadable)?)
        .map_err(|error| format!("{}, {error}", path.display()))?;
    Ok(config.with_files_in(path::absolute(path).map_err(unreadable)?.parent().unwrap_or(path)))
}

pub fn parse(text: &str) -> Result<Config, String> {
    Config::from_toml_with(text, &check_training).map_err(|error| error.to_string())
}
