//! The `--config` and `--model` options that several commands share.

use std::path::{self, PathBuf};

use anyhow::{Error, Result, anyhow};
use masthead_engine::Config;
use masthead_lab::config_file;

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
        let config =
            self.config.as_deref().map_or_else(|| Ok(Config::default()), config_file::read).map_err(Error::msg)?;
        let Some(model) = &self.model else { return Ok(config) };
        config.with_trained_file(TRIED, path::absolute(model)?).map_err(|reason| anyhow!("--model: {reason}"))
    }

    /// The policies that were named, and then that of `--model`. If none was named, the main bucket's is meant.
    pub fn policies(&self, named: &[String]) -> Vec<String> {
        self.policies_beside(named, false)
    }

    /// Likewise, where there may be `others` that keep the main bucket's from being meant.
    pub fn policies_beside(&self, named: &[String], others: bool) -> Vec<String> {
        let tried = (self.model.is_some() && (others || !named.is_empty())).then(|| TRIED.into());
        named.iter().cloned().chain(tried).collect()
    }
}
