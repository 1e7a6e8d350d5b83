//! Tells when visits have waited too long for the processor. A quick refusal lets a page fall back on its own order,
//! where a queue would only grow until every answer came too late.
//!
//! A task beats time in the same queue as the requests, so how late it is says how long they have waited.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

const BEAT: Duration = Duration::from_millis(25);
const LATE: Duration = Duration::from_millis(100);
/// One late beat may be a burst, or a stall of the machine. This many more than were on time are a queue that stands.
const STANDING: u32 = 3;
/// So many are served between beats however long they take, so that a few slow callers are never turned away.
const ALWAYS_SERVED: u32 = 32;

pub(super) struct Backlog {
    started: Instant,
    /// Milliseconds from then to the last beat.
    last_beat: AtomicU64,
    late_beats: AtomicU32,
    /// Since the last beat, while the queue stands.
    visits: AtomicU32,
}

impl Backlog {
    pub fn new(started: Instant) -> Backlog {
        Backlog { started, last_beat: 0.into(), late_beats: 0.into(), visits: 0.into() }
    }

    pub async fn keep_time(&self) -> ! {
        loop {
            tokio::time::sleep(BEAT).await;
            self.beat(Instant::now());
        }
    }

    pub fn admits(&self, now: Instant) -> bool {
        self.late_beats.load(Relaxed) < STANDING
            || self.visits.fetch_add(1, Relaxed) < ALWAYS_SERVED
            || !self.is_late(now)
    }

    fn beat(&self, now: Instant) {
        // Under overload a beat may come on time just after many were shed, so trust comes back by degrees.
        let late_beats = self.late_beats.load(Relaxed);
        let late_beats =
            if self.is_late(now) { (late_beats + 1).min(3 * STANDING) } else { late_beats.saturating_sub(1) };
        self.late_beats.store(late_beats, Relaxed);
        self.last_beat.store((now - self.started).as_millis() as u64, Relaxed);
        self.visits.store(0, Relaxed);
    }

    fn is_late(&self, now: Instant) -> bool {
        now > self.started + Duration::from_millis(self.last_beat.load(Relaxed)) + LATE
    }
}

#[test]
fn visits_are_shed_only_while_a_queue_stands() {
    let mut now = Instant::now();
    let backlog = Backlog::new(now);
    // Visits of a millisecond each queue for a beat. A shed one takes no time.
    let mut served = |queued: usize| {
        let serve = |_: &usize| backlog.admits(now).then(|| now += Duration::from_millis(1)).is_some();
        let served = (0..queued).filter(serve).count();
        backlog.beat(now);
        served
    };
    assert_eq!(
        [900, 30, 300, 300, 300, 300, 300, 30, 30, 30, 300].map(&mut served),
        [900, 30, 300, 300, 300, 101, 101, 30, 30, 30, 300]
    );
}
