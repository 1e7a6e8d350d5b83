//! Where a server's journal is: in its folder alone, or in a cluster's stream.

use std::sync::Arc;

use masthead_engine::record::Control;
use masthead_engine::{Config, State, Time};
use masthead_store::cluster::{self, Joined, Member, Peers};
use masthead_store::disk::Disk;
use masthead_store::{Batch, Error, Intake, Keeper, Progress, Recovered, Secrets, Unavailable, Writer};

pub(crate) enum Scribe {
    Alone(Box<Writer>),
    Node(Box<Member>),
}

pub(crate) struct Opened {
    pub state: State,
    pub keeper: Keeper,
    pub secrets: Secrets,
    pub scribe: Scribe,
}

pub(crate) fn open_alone(disk: Arc<dyn Disk>, seed: Option<u64>, config: Config, now: Time) -> Result<Opened, Error> {
    let secrets = Secrets::open(&*disk, seed)?;
    let Recovered { state, writer, keeper } = masthead_store::recover(disk, config, now)?;
    Ok(Opened { state, keeper, secrets, scribe: Scribe::Alone(writer.into()) })
}

pub(crate) fn join(
    disk: Arc<dyn Disk>,
    settings: &cluster::Settings<'_>,
    config: Config,
    now: Time,
) -> Result<Opened, Error> {
    let Joined { state, keeper, secrets, member } = cluster::join(disk, settings, config, now)?;
    Ok(Opened { state, keeper, secrets, scribe: Scribe::Node(member.into()) })
}

impl Scribe {
    pub fn intake(&self) -> &Arc<Intake> {
        match self {
            Scribe::Alone(writer) => writer.intake(),
            Scribe::Node(member) => member.intake(),
        }
    }

    pub fn progress(&self) -> Progress {
        match self {
            Scribe::Alone(writer) => writer.progress(),
            Scribe::Node(member) => member.progress(),
        }
    }

    pub fn peers(&self) -> Option<Arc<Peers>> {
        if let Scribe::Node(member) = self { Some(member.peers().clone()) } else { None }
    }

    /// Journals a change before the server starts, and has the state take it in. Another node's may come instead.
    pub fn propose(&mut self, control: Control, state: &mut State) -> Result<(), Error> {
        match self {
            Scribe::Alone(writer) => writer.record(control, state.now()).map(|record| state.apply_all(&[record])),
            Scribe::Node(member) => member.propose(control, state, state.now()),
        }
    }

    /// Works until the intake is closed. `follow` gets each batch once it is durable.
    pub fn run(self, clock: impl Fn() -> Time + Send, follow: impl FnMut(Batch)) -> Result<(), Unavailable> {
        match self {
            Scribe::Alone(writer) => writer.run(clock, follow),
            Scribe::Node(member) => member.run(clock, follow),
        }
    }
}
