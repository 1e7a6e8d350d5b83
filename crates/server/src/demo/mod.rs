//! A sample news site on a real server, with simulated readers and a clock that runs faster than life.

mod newspaper;
mod readers;

use std::io;
use std::pin::pin;
use std::time::Duration;

use masthead_engine::access::Role;
use masthead_engine::rank::Ask;
use masthead_engine::{Config, Span};
use masthead_store::Unavailable;
use readers::Readers;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::time::{self, MissedTickBehavior};

use crate::access::{hash_password, new_key};
use crate::{Options, Problem, Server, StartError};

/// Each real tick, the site lives through a step: a long one until its morning is over and there is a lift to show, and
/// then one short enough for a person to follow a story.
const TICK: Duration = Duration::from_millis(200);
const MORNING: Span = Span::hours(6);
const MORNING_STEP: Span = Span::minutes(5);
const STEP: Span = Span::seconds(2);

const FRONT: Ask<'_> = Ask::new("front", 7);
/// Whoever opens the site is signed in to its console as this editor.
const EDITOR: &str = "guest";

/// The baselines are large so that the lift settles quickly. A real site's are too small to teach it much, so here
/// Masthead learns from its own readers alone.
const CONFIG: &str = r#"
policy = "masthead"
policies.masthead = { preset = "auto", learn_from = "own" }
buckets.editorial.share = 0.1
buckets.random.share = 0.05
modules.front.public = true
modules.read-next = { public = true, pool = "front", policy = "related" }
public = { visits_an_hour = 1000, clicks_an_item = 100 }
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
            nats: None,
            users: Default::default(),
        })?;
        let readers = Readers::start(server.service().clone(), seed).await?;
        let account = server.service().grant(EDITOR.into(), Role::Editor, hash_password(&new_key()));
        account.await.map_err(DemoError::Refused)?;
        Ok(Demo { server, readers, folder })
    }

    /// Serves the page and the API until `stop`, and then removes the folder.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<(), DemoError> {
        let Demo { server, mut readers, folder } = self;
        let (routes, mut outcome) = (newspaper::routes(server.service().clone()), Ok(()));
        let simulate = async {
            let (mut ticks, mut stop) = (time::interval(TICK), pin!(stop));
            // A busy machine slows the simulation down, and never has to catch up.
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            while outcome.is_ok() {
                tokio::select! {
                    () = &mut stop => break,
                    _ = ticks.tick() => outcome = readers.step(if readers.lived() < MORNING { MORNING_STEP } else { STEP }).await,
                }
            }
        };
        let stored = server.serve(listener, routes, simulate).await;
        drop(folder);
        outcome.and(stored.map_err(DemoError::from))
    }
}
