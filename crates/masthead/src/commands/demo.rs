//! `masthead demo`

use anyhow::Result;
use masthead_server::{Demo, stop_signal};
use tokio::signal::unix::{SignalKind, signal};

use crate::network;
use crate::output::print;

#[derive(clap::Args)]
pub struct Arguments {
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// Picks the stories and the readers
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

pub fn run(arguments: Arguments) -> Result<()> {
    network::runtime()?.block_on(async {
        // Closing the terminal is a usual way to end a demo, and must remove its folder too.
        let (stop, mut hangup) = (stop_signal()?, signal(SignalKind::hangup())?);
        let stop = async {
            tokio::select! {
                () = stop => {}
                _ = hangup.recv() => {}
            }
        };
        let listener = network::listen(&arguments.listen).await?;
        let demo = Demo::open(arguments.seed).await?;
        let address = listener.local_addr()?;
        print(format_args!(
            "Open http://{address} to see a news site with simulated readers, and its console. Ctrl-C stops it."
        ))?;
        Ok(demo.serve(listener, stop).await?)
    })
}
