//! Starting and stopping.

use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use masthead_engine::installed::Installation;
use masthead_engine::record::Control;
use masthead_engine::users::Partitions;
use masthead_engine::{Config, State};
use masthead_lab::workshop::{self, Job, Journal, Workshop};
use masthead_store::disk::{Disk, Folder};
use masthead_store::{Unavailable, cluster, random};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};

use crate::access::{Keyring, new_key};
use crate::clock::Clock;
use crate::journal::{Opened, join, open_alone};
use crate::learner::{Learner, WAITING_BATCHES};
use crate::node::Node;
use crate::threads::spawn;
use crate::tokens::Tokens;
use crate::workshop::{Desk, Modeller};
use crate::{Service, http};

const ADMIN_KEY_FILE: &str = "admin.key";
/// The pause after each file that the background check reads, which keeps it out of ranking's way.
const SCRUB_PAUSE: Duration = Duration::from_millis(500);

pub struct Options {
    pub data: PathBuf,
    pub config: Config,
    pub manual_clock: bool,
    /// Makes slates repeatable, and users' buckets too if the folder is new. Tokens stay unguessable.
    pub seed: Option<u64>,
    /// If there is none, the folder's own is used, and made at first start.
    pub admin_key: Option<String>,
    /// The addresses of NATS, for a node of a cluster.
    pub nats: Option<String>,
    /// Those that a node remembers.
    pub users: Partitions,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Store(#[from] masthead_store::Error),
    #[error("cannot load model `{0}`: {1}")]
    Model(String, workshop::Error),
    #[error("a model cannot be trained: {0}")]
    Training(workshop::Error),
    #[error("the admin key must be printable ASCII with no spaces, and not empty")]
    AdminKey,
}

/// A data folder that has been opened, with its writer and learner at work.
pub struct Server {
    service: Arc<Service>,
    writer: JoinHandle<Result<(), Unavailable>>,
    learner: JoinHandle<()>,
    /// Dropping this stops the background check.
    _scrubbing: mpsc::Sender<()>,
}

impl Server {
    /// Call it inside the runtime, and for a node of a cluster on a thread that may block.
    pub fn open(options: Options) -> Result<Server, StartError> {
        let disk: Arc<dyn Disk> = Arc::new(Folder::claim(&options.data)?);
        let admin_key = options.admin_key.map_or_else(|| stored_admin_key(&*disk), Ok)?;
        if admin_key.is_empty() || !admin_key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(StartError::AdminKey);
        }
        let clock = Clock::new(options.manual_clock);
        let Opened { mut state, keeper, secrets, mut scribe } = match &options.nats {
            None => open_alone(disk, options.seed, options.config, clock.now())?,
            Some(urls) => {
                let settings = cluster::Settings { urls, admin_key: &admin_key, seed: options.seed };
                join(disk, &settings, options.config, clock.now())?
            }
        };
        state.hold_only(options.users);
        state.advance(clock.now());
        clock.raise(state.now());
        let seed = options.seed.unwrap_or_else(|| u64::from_le_bytes(random()));
        let (tokens, keyring) = (Tokens::new(&secrets), Keyring::new(&admin_key));
        let workshop = Workshop::new(state.config(), seed).map_err(StartError::Training)?;
        let journal = Journal { folder: options.data.clone(), users: secrets.user_hasher() };
        // Another node's change may overtake a model, which is then still due.
        while let Some(installation) = next_given(seed, &state, &journal)? {
            scribe.propose(Control::Installed(Arc::new(installation)), &mut state)?;
        }
        let (prompt, prompts) = mpsc::channel();
        let desk = Desk::new(prompt, journal);
        let (intake, node) =
            (scribe.intake().clone(), scribe.peers().map(|peers| Node { peers, users: options.users }));
        let service = Arc::new(Service::new(state, (intake, node), clock, tokens, &keyring, desk, seed));
        service.give_dossiers();
        let (modeller, runtime) = (Modeller { service: service.clone(), workshop }, Handle::current());
        spawn("workshop", move || modeller.run(&prompts, &runtime));

        let (follow, batches) = mpsc::sync_channel(WAITING_BATCHES);
        let learner = Learner::new(service.clone(), keeper, scribe.progress());
        let (scrubbing, stopped) = mpsc::channel();
        let (for_writer, for_scrub) = (service.clone(), service.clone());
        spawn("scrub", move || scrub(&Folder::visit(&options.data), &for_scrub, &stopped));
        Ok(Server {
            service,
            learner: spawn("learner", move || learner.run(batches)),
            writer: spawn("writer", move || scribe.run(|| for_writer.now(), |batch| drop(follow.send(batch)))),
            _scrubbing: scrubbing,
        })
    }

    pub fn service(&self) -> &Arc<Service> {
        &self.service
    }

    /// Serves the API and any `extra` routes until `stop`. Then finishes the requests in hand, stores every visit and
    /// leaves a checkpoint. The error is for visits that the disk would not take.
    pub async fn serve(
        self,
        listener: TcpListener,
        extra: axum::Router,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Unavailable> {
        tokio::select! {
            () = http::serve(self.service.clone(), listener, extra, stop) => {}
            _ = self.service.follow_feeds() => {}
        }
        self.service.workshop.prompts.send(None).ok();
        self.service.intake.close();
        let finish = move || {
            let stored = self.writer.join().expect("a panic there aborts");
            self.learner.join().expect("a panic there aborts");
            stored
        };
        tokio::task::spawn_blocking(finish).await.expect("joining does not panic")
    }
}

/// Resolves on Ctrl-C or SIGTERM. Call it inside the runtime, before opening the server.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    // With a handler installed, a write past the file size limit fails like one to a full disk, and does not kill.
    drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// The first model that needs no traffic and is not in service.
fn next_given(seed: u64, state: &State, journal: &Journal) -> Result<Option<Installation>, StartError> {
    let jobs = Workshop::new(state.config(), seed).map_err(StartError::Training)?.given(state).into_iter();
    let run = |job: Job| {
        let name = job.name.clone();
        job.run(journal).map_err(|error| StartError::Model(name, error)).transpose()
    };
    jobs.filter_map(run).next().transpose()
}

fn stored_admin_key(disk: &dyn Disk) -> Result<String, masthead_store::Error> {
    let key = match disk.read(ADMIN_KEY_FILE) {
        Err(error) if error.is_not_found() => {
            let key = new_key();
            disk.write(ADMIN_KEY_FILE, format!("{key}\n").as_bytes()).map(|()| key)?
        }
        read => String::from_utf8_lossy(&read?).trim().to_owned(),
    };
    tracing::info!("the admin key is in {}", disk.path(ADMIN_KEY_FILE).display());
    Ok(key)
}

/// A restart reads only the journal's tail. This reads the rest once, so that damage is found before it matters.
fn scrub(disk: &dyn Disk, service: &Service, stopped: &mpsc::Receiver<()>) {
    let report = |error: masthead_store::Error| {
        tracing::error!("{error}");
        service.damage_found.get_or_init(|| ());
    };
    let checked = masthead_store::verify(disk, |found| {
        found.into_iter().for_each(|damage| report(masthead_store::Error::Damaged(damage)));
        match stopped.recv_timeout(SCRUB_PAUSE) {
            Err(mpsc::RecvTimeoutError::Timeout) => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        }
    });
    checked.unwrap_or_else(report);
}
