//! An item's showings and clicks over its life.

use masthead_models::Tally;
use masthead_models::Z_95;
use masthead_models::popularity::INTERVAL;
use serde::{Deserialize, Serialize};

use crate::report::Showings;
use crate::{Span, Time};

/// Past this many, periods are joined in pairs.
const MOST_PERIODS: usize = 48;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Course {
    pub totals: Showings,
    /// The second at which the first period starts.
    start: i64,
    /// A period is an interval, doubled this many times.
    doublings: u32,
    periods: Vec<Tally>,
}

/// The click rate that the visits of a period showed, as if in slot 1, with a 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CoursePoint {
    pub from: Time,
    pub to: Time,
    pub clicks: f64,
    pub exposure: f64,
    pub rate: f64,
    pub low: f64,
    pub high: f64,
}

impl Course {
    /// `visited` is in seconds, so a late click joins its own showing.
    pub fn add(&mut self, added: Showings, slot_weight: f64, visited: i64) {
        self.totals += added;
        if self.periods.is_empty() {
            self.start = visited - visited.rem_euclid(INTERVAL);
        }
        let interval = ((visited - self.start).max(0) / INTERVAL) as usize;
        while interval >> self.doublings >= MOST_PERIODS {
            let join = |pair: &[Tally]| pair.iter().fold(Tally::default(), |sum, own| sum + *own);
            (self.periods, self.doublings) = (self.periods.chunks(2).map(join).collect(), self.doublings + 1);
        }
        let at = interval >> self.doublings;
        if at >= self.periods.len() {
            self.periods.resize(at + 1, Tally::default());
        }
        self.periods[at] += Tally { clicks: added.clicks as f64, exposure: added.showings as f64 * slot_weight };
    }

    /// Oldest first. Neighbours are joined until they have `least_exposure`, as a rate from less would be mostly noise.
    pub fn points(&self, least_exposure: f64, now: Time) -> Vec<CoursePoint> {
        let time = |period: usize| Time::from_second(self.start + (period as i64 * INTERVAL) * (1 << self.doublings));
        let mut joined: Vec<(usize, usize, Tally)> = Vec::new();
        for (at, &period) in self.periods.iter().enumerate().filter(|(_, period)| period.exposure > 0.0) {
            match joined.last_mut().filter(|(.., seen)| seen.exposure < least_exposure) {
                Some((_, end, seen)) => (*end, *seen) = (at + 1, *seen + period),
                None => joined.push((at, at + 1, period)),
            }
        }
        // A period that has just begun also lacks the clicks that are on their way.
        if let [.., before, (first, _, rest)] = &mut joined[..]
            && (rest.exposure < least_exposure || now < time(*first) + Span::seconds(INTERVAL))
        {
            *before = (before.0, self.periods.len(), before.2 + *rest);
            joined.pop();
        }
        let point = |(first, end, Tally { clicks, exposure })| {
            // The score interval for a Poisson count.
            let (centre, reach) = (clicks + Z_95 * Z_95 / 2.0, Z_95 * (clicks + Z_95 * Z_95 / 4.0).sqrt());
            let [rate, low, high] =
                [clicks, centre - reach, centre + reach].map(|count| (count / exposure).clamp(0.0, 1.0));
            CoursePoint { from: time(first), to: time(end).min(now), clicks, exposure, rate, low, high }
        };
        joined.into_iter().map(point).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_life_keeps_every_click_in_few_periods_and_the_interval_is_the_published_one() {
        let mut course = Course::default();
        (0..10_000)
            .for_each(|at| course.add(Showings { showings: 10, clicks: (at % 1_000 == 0).into() }, 0.5, at * 60));
        let points = course.points(0.0, Time::MAX);
        assert!((MOST_PERIODS / 2..=MOST_PERIODS).contains(&points.len()));
        assert!(points.windows(2).all(|pair| pair[0].to == pair[1].from));
        let [whole] = course.points(40_000.0, Time::MAX)[..] else { panic!("the rest is too little for a point") };
        assert_eq!((whole.clicks, whole.exposure, whole.to), (10.0, 50_000.0, points.last().unwrap().to));
        // The roots of (10 - mean)² = 1.96² × mean.
        assert!((whole.low * 50_000.0 - 5.432).abs() < 1e-3 && (whole.high * 50_000.0 - 18.410).abs() < 1e-3);
    }
}
