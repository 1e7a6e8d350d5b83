//! Engine time for a server. It never decreases, across restarts too.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use masthead_engine::{Span, Time};

#[derive(Debug)]
pub(crate) struct Clock {
    /// A manual clock moves only when raised. Until then it reads 1970.
    pub manual: bool,
    latest: AtomicI64,
}

impl Clock {
    pub fn new(manual: bool) -> Clock {
        Clock { manual, latest: AtomicI64::new(0) }
    }

    pub fn now(&self) -> Time {
        self.raise(if self.manual { Time(0) } else { system_time() })
    }

    /// How far this is ahead of the system's clock, which it should follow unless it is manual.
    pub fn lead(&self) -> Span {
        if self.manual { Span(0) } else { self.now() - system_time() }
    }

    /// Moves on to `time` unless it is already later, and gives the result.
    pub fn raise(&self, time: Time) -> Time {
        // Most calls fall in the same millisecond as the last, and need not write to memory that every core reads.
        match self.latest.load(Relaxed) {
            latest if latest >= time.0 => Time(latest),
            _ => Time(self.latest.fetch_max(time.0, Relaxed)).max(time),
        }
    }
}

pub(crate) fn system_time() -> Time {
    Time(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64))
}
