//! The journal on NATS JetStream.
//!
//! A node's [`relay`] publishes what its intake has gathered to one stream. Its [`follower`] copies the whole stream into
//! the node's own folder, and a request is answered once it has come back that way. So JetStream alone decides the order,
//! and everything that reads a folder works on any node.

mod charter;
mod follower;
mod nats;
mod peers;
mod relay;
mod submission;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use masthead_engine::record::{Control, Followed};
use masthead_engine::{Config, Record, State, Time};

pub(crate) use self::charter::{MEMBERSHIP, check_alone};
use self::follower::Follower;
use self::nats::Nats;
pub use self::peers::Peers;
use self::relay::{Relay, Waiting};
pub(crate) use self::submission::Submission;
use crate::disk::Disk;
use crate::intake::Demand;
use crate::{Batch, Error, Intake, Keeper, Progress, Recovered, Secrets, Unavailable};

/// A node that is starting gives NATS this long to answer, as it may be starting too.
const PATIENCE: Duration = Duration::from_secs(15);
const PAUSE: Duration = Duration::from_millis(200);

pub struct Settings<'a> {
    /// One or more, with commas between.
    pub urls: &'a str,
    pub admin_key: &'a str,
    pub seed: Option<u64>,
}

pub struct Joined {
    pub state: State,
    pub keeper: Keeper,
    pub secrets: Secrets,
    pub member: Member,
}

/// What a [`Writer`](crate::Writer) is to a server that is alone.
pub struct Member {
    follower: Follower,
    nats: Arc<Nats>,
    peers: Arc<Peers>,
}

/// Brings the folder and the state up to the end of the stream, and records `config` if it is new. A node that is already
/// a member starts without NATS, if it must. The caller must hold the folder, and be on no async runtime's thread.
pub fn join(disk: Arc<dyn Disk>, settings: &Settings<'_>, config: Config, now: Time) -> Result<Joined, Error> {
    let nats = Arc::new(Nats::connect(settings.urls)?);
    let (cluster, secrets, Recovered { mut state, mut writer, keeper }) =
        charter::admit(disk, &nats, settings, &config)?;
    if state.journaled().followed.cluster != cluster {
        state.apply(&Record::Followed(Followed { cluster, ..Followed::default() }));
    }
    writer.resume_from(&state);
    let peers = Arc::new(Peers::new(nats.clone(), writer.intake().clone(), writer.journaled().clone()));
    let mut member = Member { follower: Follower::new(writer, nats.clone(), peers.clone()), nats, peers };
    let is_configured = |state: &State| state.config_version() > 0 && **state.given_config() == config;
    match member.catch_up(&mut state) {
        Err(error @ Error::Nats(_)) if is_configured(&state) => {
            member.intake().note_failure(Some(error.for_callers()), error)
        }
        caught_up => caught_up?,
    }
    while !is_configured(&state) {
        member.propose(Control::Configured(Arc::new(config.clone())), &mut state, now)?;
    }
    Ok(Joined { state, keeper, secrets, member })
}

impl Member {
    pub fn intake(&self) -> &Arc<Intake> {
        self.follower.writer.intake()
    }

    pub fn progress(&self) -> Progress {
        self.follower.writer.progress()
    }

    pub fn peers(&self) -> &Arc<Peers> {
        &self.peers
    }

    /// Before it is set to work, submits a change and has the state catch up. Another node's change may come instead.
    pub fn propose(&mut self, control: Control, state: &mut State, now: Time) -> Result<(), Error> {
        let (time, Followed { cluster, last_change: seen, .. }) = (now.max(state.now()), state.journaled().followed);
        let demands = vec![Demand::Change { record: Record::Control(time, control).into(), seen }];
        let submission = Submission { demands, ..Submission::new(cluster, self.intake().run, 0, time) };
        patiently(|| self.nats.publish(&submission))?;
        self.catch_up(state)
    }

    /// Works until the intake is closed. `follow` gets each batch once it is durable.
    pub fn run(self, clock: impl Fn() -> Time + Send, mut follow: impl FnMut(Batch)) -> Result<(), Unavailable> {
        let (waiting, is_done) = (Waiting::default(), AtomicBool::new(false));
        let Member { mut follower, nats, peers } = self;
        let relay =
            Relay::new(follower.writer.journaled().followed.cluster, follower.writer.intake().clone(), &nats, &waiting);
        let duty = nats.runtime().spawn(peers.clone().contend_for_duty());
        let relayed = std::thread::scope(|scope| {
            let relay = scope.spawn(|| (relay.run(clock), is_done.store(true, Relaxed)).0);
            while !is_done.load(Relaxed) && !relay.is_finished() {
                follower.work(&waiting, &mut follow);
            }
            relay.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        duty.abort();
        if let Err(error) = follower.writer.mark_place(&mut follow) {
            tracing::warn!("cannot note this node's place in the stream: {error}");
        }
        follower.writer.settle();
        relayed
    }

    fn catch_up(&mut self, state: &mut State) -> Result<(), Error> {
        let end = patiently(|| self.nats.sequences())?.1;
        let (nobody, follow) = (Waiting::default(), &mut |batch: Batch| state.apply_all(&batch.records));
        self.follower.check_not_ahead_of(end)?;
        while self.follower.writer.journaled().followed.sequence < end {
            patiently(|| self.follower.step(&nobody, follow))?;
        }
        Ok(())
    }
}

fn patiently<T>(mut attempt: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(Error::Nats(_)) if start.elapsed() < PATIENCE => std::thread::sleep(PAUSE),
            result => return result,
        }
    }
}
