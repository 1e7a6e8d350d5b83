//! A sample front page on a real server, with simulated readers and a clock that runs faster than life.

mod page;
mod readers;
mod scoreboard;

use std::io;
use std::pin::pin;
use std::time::Duration;

use masthead_engine::rank::Ask;
use masthead_engine::{Config, Span};
use masthead_store::Unavailable;
use readers::Readers;
use scoreboard::Scoreboard;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::{self, MissedTickBehavior};

use crate::{Options, Problem, Server, StartError};

/// Each real `TICK`, the site lives through a `STEP`.
const TICK: Duration = Duration::from_millis(200);
const STEP: Span = Span::minutes(2);

/// The page in `assets` has a place for each of these slots.
const FRONT: Ask<'_> = Ask::new("front", 7);

/// The baselines are large so that the chart settles quickly. A real site's are too small to teach it much, so here
/// Masthead learns from its own third alone.
const CONFIG: &str = r#"
policy = "masthead"
policies.masthead = { preset = "auto", learn_from = "own" }
buckets.editorial.share = 0.333
buckets.random.share = 0.333
modules.front.public = true
journal.max_megabytes = 32
"#;

#[derive(Debug, thiserror::Error)]
pub enum DemoError {
    #[error("cannot make a temporary folder: {0}")]
    Folder(io::Error),
    #[error(transparent)]
    Start(#[from] StartError),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    #[error("the server refused the simulated site: {0}")]
    Refused(Problem),
}

/// A server on a temporary folder, with its first stories live.
pub struct Demo {
    server: Server,
    readers: Readers,
    scoreboard: watch::Sender<Scoreboard>,
    folder: TempDir,
}

impl Demo {
    pub async fn open(seed: u64) -> Result<Demo, DemoError> {
        let folder = TempDir::with_prefix("masthead-demo-").map_err(DemoError::Folder)?;
        let config = Config::from_toml(CONFIG).expect("the demo's config is valid");
        let server = Server::open(Options {
            data: folder.path().into(),
            config,
            manual_clock: true,
            seed: Some(seed),
            admin_key: None,
        })?;
        let readers = Readers::start(server.service().clone(), seed).await?;
        let scoreboard = watch::Sender::new(Scoreboard::new(server.service()).await);
        Ok(Demo { server, readers, scoreboard, folder })
    }

    /// Serves the page and the API until `stop`, and then removes the folder.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<(), DemoError> {
        let Demo { server, mut readers, scoreboard, folder } = self;
        let (service, routes) = (server.service().clone(), page::routes(scoreboard.subscribe()));
        let mut outcome = Ok(());
        let simulate = async {
            let (mut ticks, mut stop) = (time::interval(TICK), pin!(stop));
            // A busy machine slows the simulation down, and never has to catch up.
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            while outcome.is_ok() {
                tokio::select! {
                    () = &mut stop => break,
                    _ = ticks.tick() => outcome = readers.step().await,
                }
                let report = scoreboard::report(&service).await;
                scoreboard.send_modify(|scoreboard| scoreboard.update(&report, &service));
            }
        };
        let stored = server.serve(listener, routes, simulate).await;
        drop(folder);
        outcome.and(stored.map_err(DemoError::from))
    }
}
