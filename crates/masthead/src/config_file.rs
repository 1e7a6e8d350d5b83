//! The `--config` and `--model` options that several commands share.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use masthead_engine::Config;
use masthead_lab::workshop::check_training;

/// The name of the policy and the model that `--model` makes.
const TRIED: &str = "model";

#[derive(clap::Args)]
pub struct ConfigFile {
    /// A masthead.toml with policies, buckets and modules
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A file from `masthead train`, to serve the main bucket as the policy `model`, which is otherwise like auto
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
}

impl ConfigFile {
    pub fn load(&self) -> Result<Config> {
        let config = self.config.as_deref().map_or_else(|| Ok(Config::default()), read)?;
        let Some(model) = &self.model else { return Ok(config) };
        config.with_trained_file(TRIED, path::absolute(model)?).map_err(|reason| anyhow!("--model: {reason}"))
    }

    /// The policies that were named, and then that of `--model`. If none was named, the main bucket's is meant.
    pub fn policies(&self, named: &[String]) -> Vec<String> {
        let tried = (self.model.is_some() && !named.is_empty()).then(|| TRIED.into());
        named.iter().cloned().chain(tried).collect()
    }
}

fn read(path: &Path) -> Result<Config> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let config =
        Config::from_toml_with(&text, &check_training).map_err(|error| anyhow!("{}, {error}", path.display()))?;
    Ok(config.with_files_in(path::absolute(path)?.parent().unwrap_or(path)))
}
