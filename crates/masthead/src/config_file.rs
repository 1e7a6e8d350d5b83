//! The `--config` option that several commands share.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use masthead_engine::Config;

#[derive(clap::Args)]
pub struct ConfigFile {
    /// A masthead.toml with policies, buckets and modules
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigFile {
    pub fn load(&self) -> Result<Config> {
        let Some(path) = &self.config else { return Ok(Config::default()) };
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let config = Config::from_toml(&text).map_err(|error| anyhow!("{}, {error}", path.display()))?;
        Ok(config.with_files_in(std::path::absolute(path)?.parent().unwrap_or(path)))
    }
}
