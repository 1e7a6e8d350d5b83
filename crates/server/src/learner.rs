//! The learner thread: follows the journal, publishes rankers, and keeps checkpoints.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use masthead_engine::rank::Basis;
use masthead_engine::record::Control;
use masthead_engine::{Record, Span, Time};
use masthead_store::{Batch, Keeper, Progress};

use crate::Service;
use crate::alarms::{self, Alarm};
use crate::clock::Pacer;
use crate::threads::{at_low_priority, spawn};

/// Batches that may wait for the learner before the writer waits too, which bounds their memory.
pub(crate) const WAITING_BATCHES: usize = 256;
/// How often it looks at the clock when no records come.
const TICK: Duration = Duration::from_millis(50);
/// How often retention is applied, and a checkpoint that failed is tried again.
const UPKEEP: Duration = Duration::from_secs(10);
/// A pass over the journal for forgotten users reads all of it, so they share one.
const ERASURE_EVERY: Span = Span::days(1);

pub(crate) struct Learner {
    service: Arc<Service>,
    keeper: Keeper,
    progress: Progress,
    /// The time of the oldest record that no snapshot has yet.
    unpublished: Option<Time>,
    checkpoint_due: bool,
    /// Its size, and when it was made.
    last_checkpoint: (u64, Time),
    alarms: Vec<Alarm>,
    last_upkeep: Instant,
    pacer: Pacer,
    /// The latest, and when it began.
    erasure: Option<(JoinHandle<()>, Time)>,
}

impl Learner {
    pub fn new(service: Arc<Service>, keeper: Keeper, progress: Progress) -> Learner {
        let pacer = Pacer::new(&service.clock);
        Learner {
            service,
            keeper,
            progress,
            unpublished: None,
            checkpoint_due: false,
            last_checkpoint: (0, Time(0)),
            alarms: Vec::new(),
            last_upkeep: Instant::now(),
            pacer,
            erasure: None,
        }
    }

    /// Works until the writer has stopped, and then leaves a checkpoint so that the next start has nothing to read.
    pub fn run(mut self, batches: Receiver<Batch>) {
        loop {
            let first = match batches.recv_timeout(TICK) {
                Err(RecvTimeoutError::Disconnected) => break,
                first => first.ok(),
            };
            // Everything that is waiting is taken in, so that a slow publication is not repeated for each batch.
            let (mut changed, mut swapped, mut keep_now) = (false, false, false);
            for batch in first.into_iter().chain(batches.try_iter().take(WAITING_BATCHES)) {
                changed |= controls(&batch).next().is_some();
                swapped |= controls(&batch)
                    .any(|control| matches!(control, Control::Installed(_) | Control::Set(_) | Control::Forgotten(_)));
                keep_now |= batch.new_segment && self.is_worth_a_checkpoint(batch.progress);
                // With a checkpoint behind it, not even a repair of the journal brings a revoked key back.
                keep_now |= controls(&batch).any(|control| matches!(control, Control::Revoked(_)));
                self.take_in(batch);
            }
            self.pacer.tick(&self.service.clock);
            self.publish(changed, swapped);
            self.checkpoint_due |= keep_now;
            if keep_now || self.last_upkeep.elapsed() >= UPKEEP {
                self.keep_up();
            }
        }
        self.checkpoint_due = self.progress.journal > self.keeper.position();
        self.keep_up();
    }

    /// A large state is saved less often, so that the work grows with the traffic and not with the users as well.
    fn is_worth_a_checkpoint(&self, progress: Progress) -> bool {
        let (bytes, time) = self.last_checkpoint;
        progress.journal.saturating_sub(self.keeper.position()) >= bytes / 4
            || self.service.now() - time >= Span::hours(1)
    }

    fn take_in(&mut self, batch: Batch) {
        let mut state = self.service.state.lock();
        state.apply_all(&batch.records);
        // This is how a manual clock moves.
        self.service.clock.raise(state.now());
        drop(state);
        self.progress = batch.progress;
        self.unpublished = self.unpublished.or_else(|| batch.records.iter().find_map(Record::time));
    }

    /// `changed` is whether there is a control record that someone is waiting to see published.
    /// A model or settings that were `swapped` in, or a user who was forgotten, need a snapshot of their own.
    fn publish(&mut self, changed: bool, swapped: bool) {
        let (service, now) = (&self.service, self.service.now());
        let mut snapshot = service.ranker.load().basis().snapshot.clone();
        let epoch_ended = snapshot.time < now.floor(service.config.epoch);
        if !(epoch_ended || changed) {
            return;
        }
        let mut state = service.state.lock();
        if epoch_ended || swapped {
            snapshot = state.publish(now);
            let raised = alarms::raised(service, &state);
            alarms::tell_changes(service, &self.alarms, &raised);
            self.alarms = raised;
        }
        if changed {
            service.keyring.store(Arc::new(service.keyring.load().with(state.credentials())));
        }
        let (basis, last_change) = (Basis::new(&state, snapshot), state.journaled().followed.last_change);
        drop(state);
        service.publish(basis);
        service.last_change.send_replace(last_change);
        service.published.send_replace(self.progress.journal);
        if epoch_ended {
            let lag = self.unpublished.take().map_or(Span(0), |oldest| service.now() - oldest);
            service.metrics.learner_lag.set(lag.as_seconds());
        }
    }

    fn keep_up(&mut self) {
        self.last_upkeep = Instant::now();
        if self.checkpoint_due {
            let checkpoint = Keeper::encode(&mut self.service.state.lock());
            match self.keeper.save(&checkpoint, self.progress.journal) {
                Ok(()) => {
                    (self.checkpoint_due, self.last_checkpoint) = (false, (checkpoint.len() as u64, self.service.now()))
                }
                Err(error) => tracing::warn!("cannot save a checkpoint; the journal still has everything: {error}"),
            }
        }
        if self.erasure.as_ref().is_some_and(|(thread, _)| !thread.is_finished()) {
            return;
        }
        if let Err(error) = self.keeper.trim(self.service.config.retention, self.progress, self.service.now()) {
            tracing::warn!("cannot apply retention: {error}");
        }
        if self.erasure.as_ref().is_none_or(|(_, began)| *began + ERASURE_EVERY <= self.service.now()) {
            self.start_erasure();
        }
    }

    fn start_erasure(&mut self) {
        let (service, tombstones) = (self.service.clone(), self.service.state.lock().tombstones().clone());
        let erasure = self.keeper.erasure(&tombstones, service.config.event_window, self.progress);
        let Some(erasure) = erasure.transpose() else { return };
        let erase = move || match at_low_priority(|| erasure?.run()) {
            Ok(before) => service.intake.records(vec![Record::Control(service.now(), Control::Erased(before))], drop),
            Err(error) => tracing::error!("cannot erase forgotten users from the journal; they stay hidden: {error}"),
        };
        self.erasure = Some((spawn("erasure", erase), self.service.now()));
    }
}

fn controls(batch: &Batch) -> impl Iterator<Item = &Control> {
    batch
        .records
        .iter()
        .filter_map(|record| if let Record::Control(_, control) = record { Some(control) } else { None })
}
