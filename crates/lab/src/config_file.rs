//! Reads a `masthead.toml`.

use std::path::{self, Path};

use masthead_engine::Config;
use masthead_engine::config::place_in_s3;

use crate::workshop::check_training;

/// The name of the policy and the model that [`with_model`] makes.
const TRIED: &str = "model";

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

/// Serves the main bucket with a file from `train`, as the policy `model`.
pub fn with_model(config: Config, model: Option<&Path>) -> Result<Config, String> {
    let Some(model) = model else { return Ok(config) };
    let file = if place_in_s3(model).is_some() { Ok(model.into()) } else { path::absolute(model) };
    let served = file.map_err(|cause| cause.to_string()).and_then(|file| config.with_trained_file(TRIED, file));
    served.map_err(|reason| format!("--model: {reason}"))
}

/// The policies that were named, and then that of the model. If there is none, nor `others`, the main bucket's is meant.
pub fn policies(named: &[String], has_model: bool, others: bool) -> Vec<String> {
    let tried = (has_model && (others || !named.is_empty())).then(|| TRIED.into());
    named.iter().cloned().chain(tried).collect()
}
