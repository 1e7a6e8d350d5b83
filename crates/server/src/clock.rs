//! Engine time for a server. It never decreases, across restarts too.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use masthead_engine::{Span, Time};

/// Following a wrong leap forward would end every item and let retention take the journal, with no way back. So one of
/// over a day is believed only once it has stood for an hour.
const LEAP: Span = Span::days(1);
const DOUBT: Span = Span::hours(1);

#[derive(Debug)]
pub(crate) struct Clock {
    /// A manual clock moves only when raised. Until then it reads 1970.
    pub manual: bool,
    latest: AtomicI64,
}

impl Clock {
    pub fn new(manual: bool) -> Clock {
        Clock { manual, latest: AtomicI64::new(if manual { 0 } else { system_time().0 }) }
    }

    pub fn now(&self) -> Time {
        if self.manual { self.raise(Time(0)) } else { self.follow(system_time()) }
    }

    fn follow(&self, system: Time) -> Time {
        let latest = Time(self.latest.load(Relaxed));
        if system - latest > LEAP { latest } else { self.raise(system) }
    }

    /// Whether the system's clock has leapt forward, and is not believed yet.
    pub fn is_in_doubt(&self) -> bool {
        Span(-self.lead().0) > LEAP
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

/// While the system's clock is behind or in doubt, this keeps engine time moving at half speed.
pub(crate) struct Pacer {
    /// The engine's time at an instant.
    last_reading: (Time, Instant),
    doubted_for: Span,
}

impl Pacer {
    pub fn new(clock: &Clock) -> Pacer {
        Pacer { last_reading: (clock.now(), Instant::now()), doubted_for: Span(0) }
    }

    pub fn tick(&mut self, clock: &Clock) {
        let elapsed = Span(self.last_reading.1.elapsed().as_millis() as i64);
        // Any less would be lost in rounding.
        if !clock.manual && elapsed >= Span(50) {
            self.pass(elapsed, clock, system_time());
        }
    }

    fn pass(&mut self, elapsed: Span, clock: &Clock, system: Time) {
        let paced = clock.raise(self.last_reading.0 + Span(elapsed.0 / 2));
        self.doubted_for = if system - paced > LEAP { Span(self.doubted_for.0 + elapsed.0) } else { Span(0) };
        let now = if self.doubted_for >= DOUBT { clock.raise(system) } else { clock.follow(system) };
        self.last_reading = (now, Instant::now());
    }
}

pub(crate) fn system_time() -> Time {
    Time(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_slows_while_the_system_is_behind_or_has_leapt_and_follows_a_leap_that_stands() {
        let clock = Clock::new(false);
        let mut pacer = Pacer::new(&clock);
        let start = pacer.last_reading.0;
        let year = 365 * 24 * 60;
        // Minutes: that pass, that the system says have passed in all, and that the engine then says.
        for (elapsed, system, expected) in
            [(10, 10, 10), (10, -90, 15), (40, year, 35), (10, 70, 70), (40, year, 90), (20, year, year)]
        {
            let system = start + Span::minutes(system);
            clock.follow(system);
            pacer.pass(Span::minutes(elapsed), &clock, system);
            assert_eq!(clock.follow(system) - start, Span::minutes(expected));
        }
    }
}
