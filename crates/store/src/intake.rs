//! The queue between request handlers and the journal's writer. Nothing here waits for the disk.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use foldhash::HashSet;
use masthead_engine::join::{Checked, Ticket};
use masthead_engine::keys::PoolKey;
use masthead_engine::record::{Pool, Visit};
use masthead_engine::{Record, Time, limits};
use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Position, random};

/// Past this many bytes of visits that are not yet on disk, ranking goes on without journaling.
const MOST_VISIT_BYTES: usize = 64 << 20;
/// Past this many events that are not yet answered, more are refused.
const MOST_EVENTS: usize = 200_000;
const CROWDED: &str = "too many events are waiting for the disk";
/// How long a visit waits for others to share its sync.
const LINGER: Duration = Duration::from_millis(10);
/// The writer wakes at least this often, to retry after a failure and to let idle segments age out.
const HEARTBEAT: Duration = Duration::from_millis(500);

/// Why something could not be stored. It may be sent again.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

/// What became of an event. Both an accepted one and the original of a duplicate are on disk.
#[derive(Clone, Debug, PartialEq)]
pub enum Receipt {
    Accepted,
    Duplicate,
    Rejected(String),
}

pub(crate) struct Request {
    pub demand: Demand,
    pub reply: Reply,
}

pub(crate) type Reply = Box<dyn FnOnce(Result<Answer, Unavailable>) + Send>;

#[derive(Serialize, Deserialize)]
pub(crate) enum Demand {
    Events {
        events: Vec<(Ticket, Checked)>,
        arrived: Time,
    },
    Records(Vec<Record>),
    /// `seen` is the cluster's last change that it was checked against.
    Change {
        record: Box<Record>,
        seen: u64,
    },
}

#[derive(Default)]
pub(crate) struct Answer {
    pub receipts: Vec<Receipt>,
    /// Follows what was stored.
    pub position: Position,
    /// Another node's change came first, so this one was not stored.
    pub is_overtaken: bool,
}

impl Request {
    /// Events that are turned away widen `outage`.
    pub fn refuse(self, reason: &Unavailable, outage: &mut Option<Range<Time>>) {
        if let Demand::Events { arrived, .. } = self.demand {
            widen(outage, arrived..arrived);
        }
        (self.reply)(Err(reason.clone()));
    }
}

pub(crate) struct QueuedVisit {
    pub visit: Visit,
    pub pools: SmallVec<Arc<Pool>, 2>,
    pub bytes: usize,
}

#[derive(Default)]
pub(crate) struct Work {
    pub visits: Vec<QueuedVisit>,
    pub requests: Vec<Request>,
    /// The times of visits or events for which there was no room.
    pub overflow: Option<Range<Time>>,
    pub closing: bool,
}

#[derive(Default)]
struct Queue {
    work: Work,
    /// Includes the visits that the writer has taken and not yet stored.
    visit_bytes: usize,
    /// A waiting visit keeps its pools alive, so the first to name one is charged for it.
    counted_pools: HashSet<PoolKey>,
    events: usize,
    numbered: u64,
    dropped: u64,
    failure: Option<Unavailable>,
}

pub struct Intake {
    /// Visits that go into the journal belong to this run. Dropped ones belong to the next, of which it never hears.
    pub(crate) run: u32,
    queue: Mutex<Queue>,
    wake: Condvar,
    /// Whether the queue has a failure, which every visit asks.
    is_failing: AtomicBool,
}

impl Intake {
    pub(crate) fn new() -> Intake {
        // A count of runs would repeat after a crash that lost a whole run.
        Intake {
            run: u32::from_le_bytes(random()) & !1,
            queue: Mutex::default(),
            wake: Condvar::new(),
            is_failing: false.into(),
        }
    }

    /// Numbers a visit and queues it, or drops it if the disk is too far behind. Either way its ticket takes events.
    pub fn visit(&self, visit: Visit, pools: SmallVec<Arc<Pool>, 2>) -> Ticket {
        let mut ticket = Ticket::of(&visit);
        let mut queued = QueuedVisit { bytes: visit.size(), visit, pools };
        let mut queue = self.queue.lock();
        let new_pools = queued.pools.iter().filter(|pool| !queue.counted_pools.contains(&pool.key));
        let pool_bytes: usize = new_pools.map(|pool| pool.size()).sum();
        queued.bytes += pool_bytes;
        if queue.visit_bytes + queued.bytes > MOST_VISIT_BYTES {
            queue.dropped += 1;
            (ticket.visit.run, ticket.visit.number) = (self.run + 1, queue.dropped);
            widen(&mut queue.work.overflow, ticket.visit.time..ticket.visit.time);
            return ticket;
        }
        if pool_bytes > 0 {
            queue.counted_pools.extend(queued.pools.iter().map(|pool| pool.key));
        }
        queue.numbered += 1;
        (ticket.visit.run, ticket.visit.number) = (self.run, queue.numbered);
        queued.visit.id = ticket.visit;
        queue.visit_bytes += queued.bytes;
        queue.work.visits.push(queued);
        if queue.work.visits.len() == 1 {
            self.wake.notify_one();
        }
        ticket
    }

    /// `reply` gets a receipt for each event, once they and their visits are durable.
    pub fn events(
        &self,
        events: Vec<(Ticket, Checked)>,
        arrived: Time,
        reply: impl FnOnce(Result<Vec<Receipt>, Unavailable>) + Send + 'static,
    ) {
        let mut queue = self.queue.lock();
        if queue.events > MOST_EVENTS {
            widen(&mut queue.work.overflow, arrived..arrived);
            return reply(Err(Unavailable(CROWDED.into())));
        }
        queue.events += events.len();
        self.submit(&mut queue, Demand::Events { events, arrived }, |answer| reply(answer.map(|own| own.receipts)));
    }

    /// For records that need no join. `reply` gets a position that follows them, once they are durable.
    pub fn records(&self, records: Vec<Record>, reply: impl FnOnce(Result<Position, Unavailable>) + Send + 'static) {
        let mut queue = self.queue.lock();
        // Editors' changes come one at a time, and must get through however many events wait.
        let credits = records.iter().filter(|record| matches!(record, Record::Credit(_))).count();
        if credits > 0 && queue.events > MOST_EVENTS {
            return reply(Err(Unavailable(CROWDED.into())));
        }
        queue.events += credits;
        self.submit(&mut queue, Demand::Records(records), |answer| reply(answer.map(|own| own.position)));
    }

    /// Likewise for a change that was checked against the state as of a cluster's `seen` change. If another node has made
    /// a later one, it is not stored, and `reply` gets no position.
    pub fn change(
        &self,
        (record, seen): (Record, u64),
        reply: impl FnOnce(Result<Option<Position>, Unavailable>) + Send + 'static,
    ) {
        let position = |answer: Answer| (!answer.is_overtaken).then_some(answer.position);
        let demand = Demand::Change { record: record.into(), seen };
        self.submit(&mut self.queue.lock(), demand, move |answer| reply(answer.map(position)));
    }

    /// Has the writer store what is queued, and stop.
    pub fn close(&self) {
        self.queue.lock().work.closing = true;
        self.wake.notify_one();
    }

    /// Why the last write failed, unless one has succeeded since.
    pub fn failure(&self) -> Option<Unavailable> {
        self.queue.lock().failure.clone()
    }

    pub fn is_failing(&self) -> bool {
        self.is_failing.load(Relaxed)
    }

    /// Visits that were ranked and never journaled.
    pub fn dropped_visits(&self) -> u64 {
        self.queue.lock().dropped
    }

    /// Blocks until there is something to write, or it is time for the writer's heartbeat.
    pub(crate) fn wait(&self) {
        let urgent = |queue: &Queue| queue.work.closing || !queue.work.requests.is_empty();
        let mut queue = self.queue.lock();
        self.wake.wait_while_for(&mut queue, |queue| !urgent(queue) && queue.work.visits.is_empty(), HEARTBEAT);
        self.wake.wait_while_for(&mut queue, |queue| !urgent(queue), LINGER);
    }

    pub(crate) fn take(&self) -> Work {
        let mut queue = self.queue.lock();
        queue.events = 0;
        let next = Work {
            visits: Vec::with_capacity(queue.work.visits.len()),
            closing: queue.work.closing,
            ..Work::default()
        };
        std::mem::replace(&mut queue.work, next)
    }

    /// Makes room for as many bytes of visits as have been stored.
    pub(crate) fn release(&self, bytes: usize) {
        let mut queue = self.queue.lock();
        queue.visit_bytes -= bytes;
        if queue.counted_pools.len() > limits::MODULES {
            queue.counted_pools.clear();
        }
    }

    /// Notes how the last write went, and logs the start and the end of a failure.
    pub(crate) fn note_failure(&self, failure: Option<Unavailable>, detail: impl std::fmt::Display) {
        match (self.is_failing.swap(failure.is_some(), Relaxed), &failure) {
            (false, None) => return,
            (false, Some(_)) => {
                tracing::error!("cannot write to the journal; ranking goes on, and writes are refused: {detail}")
            }
            (true, None) => tracing::info!("the journal can be written again"),
            (true, Some(_)) => {}
        }
        self.queue.lock().failure = failure;
    }

    fn submit(
        &self,
        queue: &mut Queue,
        demand: Demand,
        reply: impl FnOnce(Result<Answer, Unavailable>) + Send + 'static,
    ) {
        if queue.work.closing {
            return reply(Err(Unavailable("the server is shutting down".into())));
        }
        queue.work.requests.push(Request { demand, reply: Box::new(reply) });
        self.wake.notify_one();
    }
}

pub(crate) fn widen(times: &mut Option<Range<Time>>, more: Range<Time>) {
    *times = Some(times.take().map_or(more.clone(), |times| times.start.min(more.start)..times.end.max(more.end)));
}
