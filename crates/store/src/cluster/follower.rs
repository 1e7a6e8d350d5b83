//! Copies the cluster's stream into the node's folder.

use std::sync::Arc;

use super::nats::{Nats, Subscription};
use super::relay::Waiting;
use super::{PAUSE, Peers, charter};
use crate::{Batch, Error, Writer};

pub(super) struct Follower {
    pub writer: Writer,
    nats: Arc<Nats>,
    peers: Arc<Peers>,
    /// After any error there is none, and the next starts where the folder ends.
    subscription: Option<Subscription>,
}

impl Follower {
    pub fn new(writer: Writer, nats: Arc<Nats>, peers: Arc<Peers>) -> Follower {
        Follower { writer, nats, peers, subscription: None }
    }

    /// Takes a step, and tells the relay how that went.
    pub fn work(&mut self, waiting: &Waiting, follow: &mut impl FnMut(Batch)) {
        let stepped = self.step(waiting, follow);
        if stepped.is_err() {
            std::thread::sleep(PAUSE);
        }
        waiting.note_fault(stepped.err());
    }

    /// Journals the next messages, and answers those who are waiting for them.
    pub fn step(&mut self, waiting: &Waiting, follow: &mut impl FnMut(Batch)) -> Result<(), Error> {
        // A subscription starts a task when it is dropped.
        let _runtime = self.nats.runtime().enter();
        let (followed, is_fresh) = (self.writer.journaled().followed, self.subscription.is_none());
        let mut subscription = self.subscription.take().map_or_else(|| self.subscribe(), Ok)?;
        let mut submissions = self.nats.receive(&mut subscription)?;
        submissions.retain(|(sequence, _)| *sequence > followed.sequence);
        // The stream itself may pass over a number, which only a fresh subscription can vouch for.
        let first = submissions.first().filter(|_| is_fresh).map_or(followed.sequence + 1, |(sequence, _)| *sequence);
        let in_order = submissions.iter().zip(first..).take_while(|((sequence, _), due)| sequence == due).count();
        let is_whole = in_order == submissions.len();
        submissions.truncate(in_order);

        let run = self.writer.intake().run;
        let own: Vec<_> = submissions.iter().map(|(_, each)| (each.run == run).then_some(each.number)).collect();
        let answers = self.writer.follow(submissions, follow)?;
        self.peers.journaled.send_replace(self.writer.journaled().clone());
        own.into_iter()
            .zip(answers)
            .for_each(|(number, answers)| number.map_or((), |own| waiting.answer(own, answers)));
        self.writer.save_ledger_if_due();
        self.subscription = is_whole.then_some(subscription);
        Ok(())
    }

    pub fn check_not_ahead_of(&self, last: u64) -> Result<(), Error> {
        match self.writer.journaled().followed.sequence {
            own if own > last => Err(Error::Cluster(format!(
                "NATS has lost messages: its stream ends at {last}, and this node has {own}"
            ))),
            _ => Ok(()),
        }
    }

    fn subscribe(&self) -> Result<Subscription, Error> {
        let (followed, (first, last)) = (self.writer.journaled().followed, self.nats.sequences()?);
        charter::check_still(&self.nats, followed.cluster)?;
        self.check_not_ahead_of(last)?;
        if first > followed.sequence + 1 {
            let advice = "fill an empty folder with `masthead restore` from a recent backup of a node";
            return Err(Error::Cluster(format!("the stream no longer has all that this node lacks; {advice}")));
        }
        self.nats.subscribe(followed.sequence + 1)
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let _runtime = self.nats.runtime().enter();
        self.subscription = None;
    }
}
