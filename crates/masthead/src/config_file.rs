//! The `--config` and `--model` options that several commands share.

use std::path::PathBuf;

use anyhow::{Error, Result};
use masthead_engine::Config;
use masthead_lab::config_file;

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
        let config =
            self.config.as_deref().map_or_else(|| Ok(Config::default()), config_file::read).map_err(Error::msg)?;
        config_file::with_model(config, self.model.as_deref()).map_err(Error::msg)
    }

    /// See [`config_file::policies`].
    pub fn policies(&self, named: &[String], others: bool) -> Vec<String> {
        config_file::policies(named, self.model.is_some(), others)
    }
}
