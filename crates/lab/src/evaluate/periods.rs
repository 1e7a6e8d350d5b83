//! Cuts the scored rows' time into stretches of a round length.

use masthead_engine::{Span, Time};

/// In minutes. Longer periods are doublings of the last.
const LENGTHS: [i64; 10] = [1, 5, 15, 30, 60, 180, 360, 720, 1_440, 10_080];
const COUNTS: (usize, usize) = (8, 36);
/// A thin log gets fewer periods, so that each says something.
const CLICKS_A_PERIOD: usize = 50;

#[derive(Clone, Copy, Debug)]
pub struct Periods {
    start: Time,
    pub length: Span,
    pub count: usize,
}

impl Periods {
    /// From the first row's time to the last's. `clicks` are those that the estimates rest on.
    pub fn of([first, last]: [Time; 2], clicks: usize) -> Periods {
        let most = (clicks / CLICKS_A_PERIOD).clamp(COUNTS.0, COUNTS.1);
        let longer = std::iter::successors(LENGTHS.last().copied(), |minutes| Some(2 * minutes));
        let cut = |length: Span| {
            let start = first.floor(length);
            Periods { start, length, count: ((last - start).0 / length.0) as usize + 1 }
        };
        let mut cuts = LENGTHS.into_iter().chain(longer).map(Span::minutes).map(cut);
        cuts.find(|periods| periods.count <= most).expect("some length is enough")
    }

    pub fn index(&self, time: Time) -> usize {
        ((time - self.start).0 / self.length.0) as usize
    }

    pub fn start(&self, index: usize) -> Time {
        self.start + Span(index as i64 * self.length.0)
    }
}
