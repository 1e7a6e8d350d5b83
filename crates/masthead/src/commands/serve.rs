//! `masthead serve`

use std::path::PathBuf;

use anyhow::{Context, Result};
use masthead_engine::users::Partitions;
use masthead_server::{Options, Server, stop_signal};

use crate::config_file::ConfigFile;
use crate::network;
use crate::output::print;

const ADMIN_KEY: &str = "MASTHEAD_ADMIN_KEY";

#[derive(clap::Args)]
#[command(after_help = "The admin key is taken from MASTHEAD_ADMIN_KEY, or else made at first start in DIR/admin.key.")]
pub struct Arguments {
    /// The folder for the journal and checkpoints; it is made if need be
    #[arg(long, value_name = "DIR", default_value = "masthead-data")]
    data: PathBuf,
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    #[command(flatten)]
    config: ConfigFile,
    /// With `manual`, time moves only by POST /v1/clock
    #[arg(long, value_enum, default_value = "system")]
    clock: Clock,
    /// With a manual clock and a new folder, makes the same requests get the same slates
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Be a node of the cluster on this NATS, as in nats://a:4222,nats://b:4222; every node needs the same admin key
    #[arg(long, value_name = "URL", env = "MASTHEAD_NATS", hide_env_values = true)]
    nats: Option<String>,
    /// Remember only this part of the users, as in 2/3, and ask other nodes about the rest
    #[arg(long, value_name = "K/N", requires = "nats")]
    users: Option<Partitions>,
}

#[derive(Clone, PartialEq, clap::ValueEnum)]
enum Clock {
    System,
    Manual,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let options = Options {
        data: arguments.data,
        config: arguments.config.load()?,
        manual_clock: arguments.clock == Clock::Manual,
        seed: arguments.seed,
        admin_key: std::env::var_os(ADMIN_KEY).map(|key| key.to_string_lossy().into_owned()),
        nats: arguments.nats,
        users: arguments.users.unwrap_or_default(),
    };
    network::runtime()?.block_on(async {
        let stop = stop_signal()?;
        let server = tokio::task::spawn_blocking(|| Server::open(options)).await??;
        let listener = network::listen(&arguments.listen).await?;
        let address = listener.local_addr()?;
        print(format_args!("Masthead is listening on http://{address}"))?;
        tracing::info!("the console is at http://{address}/console; sign in as admin, with the admin key");
        server.serve(listener, Default::default(), stop).await.context("the last visits were not stored")
    })
}
