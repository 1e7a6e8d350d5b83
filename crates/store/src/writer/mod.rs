//! The journal's one writer. It joins events to their visits, and commits whatever is waiting with a single sync.

mod following;

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use masthead_engine::join::{Checked, Joined, Marks, Ticket};
use masthead_engine::keys::PoolKey;
use masthead_engine::record::{Control, VisitId};
use masthead_engine::{Config, Journaled, Record, State, Time};

use crate::intake::{Answer, Demand, QueuedVisit, Request, widen};
use crate::journal::Appender;
use crate::ledger::Ledger;
use crate::{Error, Intake, Position, Receipt, Unavailable};

/// Keeps frames small, and so keeps cheap each failed attempt to write a long backlog.
pub(crate) const VISITS_A_FRAME: usize = 2_048;

/// Records that have just become durable. The state must take in every batch, in order.
#[derive(Debug)]
pub struct Batch {
    pub records: Vec<Record>,
    pub progress: Progress,
    /// A new segment has begun, which is the time for a checkpoint.
    pub new_segment: bool,
}

/// How far each file has got.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub journal: Position,
    pub ledger: Position,
}

pub struct Writer {
    intake: Arc<Intake>,
    appender: Appender,
    ledger: Ledger,
    config: Arc<Config>,
    /// As of the start of this run, unless it follows a cluster.
    journaled: Journaled,
    /// Visits that have been taken and not yet stored.
    backlog: VecDeque<QueuedVisit>,
    /// The pools that this segment has spelt out. Each segment stands alone, so that retention can remove any before it.
    announced: HashSet<PoolKey>,
    /// When events or visits were turned away. It goes into the journal as soon as anything can.
    outage: Option<Range<Time>>,
}

/// What a commit will add to the journal and the ledger, if it succeeds.
#[derive(Default)]
struct Draft {
    records: Vec<Record>,
    marks: HashMap<VisitId, Marks>,
}

impl Writer {
    pub(crate) fn new(appender: Appender, ledger: Ledger) -> Writer {
        Writer {
            intake: Arc::new(Intake::new()),
            appender,
            ledger,
            config: Arc::default(),
            journaled: Journaled::default(),
            backlog: VecDeque::new(),
            announced: HashSet::default(),
            outage: None,
        }
    }

    pub(crate) fn resume_from(&mut self, state: &State) {
        (self.config, self.journaled) = (state.config().clone(), state.journaled().clone());
        self.ledger.close_before(self.journaled.closed_before);
    }

    pub fn intake(&self) -> &Arc<Intake> {
        &self.intake
    }

    pub fn progress(&self) -> Progress {
        Progress { journal: self.appender.position(), ledger: self.ledger.saved() }
    }

    /// Journals a control record before the writer is set to work. The state must take in what it gives.
    pub fn record(&mut self, control: Control, now: Time) -> Result<Record, Error> {
        let record = Record::Control(now, control);
        self.appender.append(std::slice::from_ref(&record)).map(|()| record)
    }

    /// Likewise for many, none of which is a visit or an event. `now` is no earlier than any record so far.
    pub(crate) fn record_all(&mut self, records: &[Record], now: Time) -> Result<(), Error> {
        if self.appender.is_full(self.config.retention, now) {
            self.appender.roll(now)?;
        }
        self.appender.append(records)
    }

    /// Brings the ledger up to the journal's end, and gives that.
    pub(crate) fn settle(&mut self) -> Position {
        self.ledger.save(self.appender.position());
        self.appender.position()
    }

    /// Works until the intake is closed. `follow` gets each batch once it is durable.
    pub fn run(mut self, clock: impl Fn() -> Time, mut follow: impl FnMut(Batch)) -> Result<(), Unavailable> {
        loop {
            self.intake.wait();
            if self.step(clock(), &mut follow) {
                self.settle();
                return self.intake.failure().filter(|_| !self.backlog.is_empty()).map_or(Ok(()), Err);
            }
        }
    }

    /// Stores what is queued and answers its requests. Gives true once the intake is closed.
    pub fn step(&mut self, now: Time, follow: &mut impl FnMut(Batch)) -> bool {
        let mut work = self.intake.take();
        self.backlog.extend(work.visits);
        work.overflow.into_iter().for_each(|times| widen(&mut self.outage, times));
        if let Err(error) = self.store(&mut work.requests, now, follow) {
            let reason = error.for_callers();
            self.intake.note_failure(Some(reason.clone()), error);
            work.requests.into_iter().for_each(|request| request.refuse(&reason, &mut self.outage));
        }
        work.closing
    }

    /// Answers and removes `requests` if it succeeds. They go in the last frame, so that their visits precede them.
    fn store(&mut self, requests: &mut Vec<Request>, now: Time, follow: &mut impl FnMut(Batch)) -> Result<(), Error> {
        self.roll_if_full(now, follow)?;
        while self.backlog.len() > VISITS_A_FRAME {
            follow(self.commit(Draft::default())?);
            self.intake.note_failure(None, "");
        }
        let mut draft = Draft::default();
        if let Some(outage) = &self.outage {
            draft.records.push(Record::Control(now, Control::Outage(outage.start..now.max(outage.end))));
        }
        let answers = requests.iter().map(|request| self.draft(&request.demand, &mut draft));
        let answers = answers.collect::<Result<Vec<_>, _>>()?;
        if !(draft.records.is_empty() && self.backlog.is_empty()) {
            follow(self.commit(draft)?);
            self.intake.note_failure(None, "");
            self.outage = None;
        }
        for (request, answer) in requests.drain(..).zip(answers) {
            (request.reply)(Ok(Answer { position: self.appender.position(), ..answer }));
        }
        self.save_ledger_if_due();
        Ok(())
    }

    fn roll_if_full(&mut self, now: Time, follow: &mut impl FnMut(Batch)) -> Result<(), Error> {
        if self.appender.is_full(self.config.retention, now) {
            self.appender.roll(now)?;
            self.announced.clear();
            self.ledger.close_before(now - self.config.event_window);
            self.ledger.save(self.appender.position());
            follow(Batch { records: Vec::new(), progress: self.progress(), new_segment: true });
        }
        Ok(())
    }

    pub(crate) fn save_ledger_if_due(&mut self) {
        if self.ledger.is_due() {
            self.ledger.save(self.appender.position());
        }
    }

    /// Adds what is demanded to the draft. The answer lacks its position.
    fn draft(&mut self, demand: &Demand, draft: &mut Draft) -> Result<Answer, Error> {
        let mut answer = Answer::default();
        match demand {
            Demand::Events { events, arrived } => answer.receipts = self.join(events, *arrived, draft)?,
            Demand::Records(records) => draft.records.extend_from_slice(records),
            Demand::Change { record, .. } => draft.records.push((**record).clone()),
        }
        Ok(answer)
    }

    fn join(&mut self, events: &[(Ticket, Checked)], arrived: Time, draft: &mut Draft) -> Result<Vec<Receipt>, Error> {
        self.ledger.close_before(arrived - self.config.event_window);
        let (mut receipts, mut lost) = (Vec::with_capacity(events.len()), None);
        for (ticket, checked) in events {
            // Judged here, beside the ledger, so that no event can outlive the marks that would show it a duplicate.
            if let Err(reason) = ticket.check_open(self.ledger.closed_before()) {
                receipts.push(Receipt::Rejected(reason));
                continue;
            }
            let marks = match draft.marks.entry(ticket.visit) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(self.ledger.marks(ticket.visit)?),
            };
            // Alone, its own visits are always written first. In a cluster, another node may have taken the event.
            let is_own = self.journaled.followed.cluster == 0 && ticket.visit.run == self.intake.run;
            if marks.is_empty() && !is_own && !self.journaled.holds(ticket.visit) {
                draft.records.push(Record::Visit(ticket.restore_visit()));
                self.journaled.lost_with(ticket.visit).into_iter().for_each(|times| widen(&mut lost, times));
            }
            receipts.push(match ticket.join(checked, marks, arrived) {
                Joined::New(event) => {
                    draft.records.push(Record::Event(event));
                    Receipt::Accepted
                }
                Joined::Duplicate => Receipt::Duplicate,
                Joined::Rejected(reason) => Receipt::Rejected(reason),
            });
        }
        draft.records.extend(lost.map(|times| Record::Control(arrived, Control::Outage(times))));
        Ok(receipts)
    }

    /// Writes a frame: the oldest visits of the backlog, and then `draft`. If that fails, the visits stay in the backlog.
    fn commit(&mut self, mut draft: Draft) -> Result<Batch, Error> {
        let count = self.backlog.len().min(VISITS_A_FRAME);
        let mut records = Vec::with_capacity(count + draft.records.len());
        let mut rest = Vec::with_capacity(count);
        for QueuedVisit { visit, pools, bytes } in self.backlog.drain(..count) {
            records.extend(pools.iter().filter(|pool| self.announced.insert(pool.key)).cloned().map(Record::Pool));
            records.push(Record::Visit(visit));
            rest.push((pools, bytes));
        }
        let taken = records.len();
        records.append(&mut draft.records);
        if let Err(error) = self.appender.append(&records) {
            self.announced.clear();
            records.truncate(taken);
            while let Some(record) = records.pop() {
                if let Record::Visit(visit) = record {
                    let (pools, bytes) = rest.pop().expect("each visit left its pools");
                    self.backlog.push_front(QueuedVisit { visit, pools, bytes });
                }
            }
            return Err(error);
        }
        self.intake.release(rest.iter().map(|(_, bytes)| bytes).sum());
        self.ledger.extend(draft.marks);
        Ok(Batch { records, progress: self.progress(), new_segment: false })
    }
}
