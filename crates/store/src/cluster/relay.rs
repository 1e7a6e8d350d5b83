//! Publishes what a node's intake gathers, and keeps the visits until NATS has them.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use masthead_engine::Time;
use parking_lot::{Condvar, Mutex};

use super::Submission;
use super::nats::Nats;
use crate::intake::{Answer, Demand, QueuedVisit, Reply, Request, widen};
use crate::writer::VISITS_A_FRAME;
use crate::{Error, Intake, Unavailable};

const VISIT_BYTES_A_SUBMISSION: usize = 2 << 20;
/// An idle node sends an empty submission this often. One that does not come back shows that it is stale.
const HEARTBEAT: Duration = Duration::from_millis(900);
const STALE_AFTER: Duration = Duration::from_secs(3);
/// A large model takes a while to reach every node.
const GIVEN_UP_AFTER: Duration = Duration::from_secs(10);

pub(super) struct Relay<'a> {
    cluster: u64,
    intake: Arc<Intake>,
    nats: &'a Nats,
    waiting: &'a Waiting,
    backlog: VecDeque<QueuedVisit>,
    outage: Option<Range<Time>>,
    numbered: u64,
    last_sent: Option<Instant>,
}

/// The submissions that have yet to come back.
#[derive(Default)]
pub(super) struct Waiting {
    sent: Mutex<BTreeMap<u64, Sent>>,
    came_back: Condvar,
    /// That of the follower's last step.
    fault: Mutex<Option<(Unavailable, String)>>,
}

struct Sent {
    at: Instant,
    /// Each with the time at which its events arrived, if it has any.
    replies: Vec<(Reply, Option<Time>)>,
}

impl<'a> Relay<'a> {
    pub fn new(cluster: u64, intake: Arc<Intake>, nats: &'a Nats, waiting: &'a Waiting) -> Relay<'a> {
        Relay { cluster, intake, nats, waiting, backlog: VecDeque::new(), outage: None, numbered: 0, last_sent: None }
    }

    /// Works until the intake is closed. The error is for visits that NATS would not take.
    pub fn run(mut self, clock: impl Fn() -> Time) -> Result<(), Unavailable> {
        loop {
            self.intake.wait();
            let work = self.intake.take();
            self.backlog.extend(work.visits);
            work.overflow.into_iter().for_each(|times| widen(&mut self.outage, times));
            let is_idle = self.backlog.is_empty() && work.requests.is_empty();
            if !is_idle || self.last_sent.is_none_or(|sent| sent.elapsed() >= HEARTBEAT) {
                let fault =
                    self.send_all(work.requests, clock()).err().map(|error| (error.for_callers(), error.to_string()));
                let (reason, detail) = fault.or_else(|| self.staleness()).unzip();
                self.intake.note_failure(reason, detail.unwrap_or_default());
            }
            if work.closing {
                let sent = &mut self.waiting.sent.lock();
                self.waiting.came_back.wait_while_for(sent, |sent| !sent.is_empty(), STALE_AFTER);
                let reason = Unavailable("the server is shutting down".into());
                std::mem::take(&mut **sent).into_values().for_each(|own| own.refuse(&reason, &mut self.outage));
                return self.intake.failure().filter(|_| !self.backlog.is_empty()).map_or(Ok(()), Err);
            }
        }
    }

    /// The requests go last, so that their visits precede them.
    fn send_all(&mut self, mut requests: Vec<Request>, now: Time) -> Result<(), Error> {
        loop {
            let mut bytes = 0;
            let fits = |queued: &&QueuedVisit| (bytes < VISIT_BYTES_A_SUBMISSION, bytes += queued.bytes).0;
            let count = self.backlog.iter().take(VISITS_A_FRAME).take_while(fits).count();
            let is_last = count == self.backlog.len();
            let sent = match self.nats.is_connected() {
                true => self.send(count, if is_last { std::mem::take(&mut requests) } else { Vec::new() }, now),
                false => Err(Error::Nats("there is no connection".into())),
            };
            if let Err(error) = &sent {
                requests.drain(..).for_each(|request| request.refuse(&error.for_callers(), &mut self.outage));
            }
            if is_last || sent.is_err() {
                return sent;
            }
        }
    }

    /// Sends the oldest visits and the requests. If that fails, the visits stay and the requests are refused.
    fn send(&mut self, visits: usize, requests: Vec<Request>, now: Time) -> Result<(), Error> {
        self.numbered += 1;
        let (mut submission, mut pools) =
            (Submission::new(self.cluster, self.intake.run, self.numbered, now), HashSet::default());
        let mut rest = Vec::with_capacity(visits);
        for QueuedVisit { visit, pools: own, bytes } in self.backlog.drain(..visits) {
            submission.pools.extend(own.iter().filter(|pool| pools.insert(pool.key)).cloned());
            submission.visits.push(visit);
            rest.push((own, bytes));
        }
        submission.outage = self.outage.as_ref().map(|outage| outage.start..now.max(outage.end));
        let part = |Request { demand, reply }| {
            let arrived = if let Demand::Events { arrived, .. } = demand { Some(arrived) } else { None };
            (demand, (reply, arrived))
        };
        let replies;
        (submission.demands, replies) = requests.into_iter().map(part).unzip();
        self.waiting.sent.lock().insert(self.numbered, Sent { at: Instant::now(), replies });

        let published = self.nats.publish(&submission);
        let mut sent = self.waiting.sent.lock();
        match &published {
            Ok(()) => {
                (self.outage, self.last_sent) = (None, Some(Instant::now()));
                sent.entry(self.numbered).and_modify(|own| own.at = Instant::now());
                self.intake.release(rest.iter().map(|(_, bytes)| bytes).sum());
            }
            Err(error) => {
                sent.remove(&self.numbered)
                    .into_iter()
                    .for_each(|own| own.refuse(&error.for_callers(), &mut self.outage));
                for (visit, (pools, bytes)) in submission.visits.into_iter().zip(rest).rev() {
                    self.backlog.push_front(QueuedVisit { visit, pools, bytes });
                }
            }
        }
        published
    }

    /// Why the node is behind the stream, if it is. Gives up on the requests that have waited too long for it.
    fn staleness(&mut self) -> Option<(Unavailable, String)> {
        let mut sent = self.waiting.sent.lock();
        sent.first_key_value().filter(|(_, oldest)| oldest.at.elapsed() >= STALE_AFTER)?;
        let behind =
            || (Unavailable("this node is behind its cluster, and is stale".into()), "it is catching up".into());
        let fault = self.waiting.fault.lock().clone().unwrap_or_else(behind);
        while let Some(oldest) = sent.first_entry().filter(|oldest| oldest.get().at.elapsed() >= GIVEN_UP_AFTER) {
            // NATS has their events, so there was no outage.
            oldest.remove().refuse(&fault.0, &mut None);
        }
        Some(fault)
    }
}

impl Waiting {
    pub fn answer(&self, number: u64, answers: Vec<Answer>) {
        let replies = self.sent.lock().remove(&number).into_iter().flat_map(|sent| sent.replies);
        replies.zip(answers).for_each(|((reply, _), answer)| reply(Ok(answer)));
        self.came_back.notify_one();
    }

    pub fn note_fault(&self, fault: Option<Error>) {
        *self.fault.lock() = fault.map(|error| (error.for_callers(), error.to_string()));
    }
}

impl Sent {
    fn refuse(self, reason: &Unavailable, outage: &mut Option<Range<Time>>) {
        for (reply, arrived) in self.replies {
            arrived.into_iter().for_each(|time| widen(outage, time..time));
            reply(Err(reason.clone()));
        }
    }
}
