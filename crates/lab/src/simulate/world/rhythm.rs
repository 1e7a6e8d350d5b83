//! The day's rhythm in traffic and in readiness to click. Hours are UTC.

use std::f64::consts::TAU;

use masthead_engine::{Span, Time};

/// Relative traffic in each hour: a quiet night, and peaks at breakfast, lunch and in the evening.
const TRAFFIC: [u32; 24] = [5, 3, 2, 2, 2, 4, 8, 13, 15, 14, 13, 14, 16, 15, 13, 12, 13, 14, 14, 15, 16, 15, 12, 8];
const HOUR: f64 = Span::hours(1).0 as f64;
const KEENEST_HOUR: f64 = 20.0;
const KEENNESS_SWING: f64 = 0.2;

/// The time of day by which `share` of the day's visits have come.
pub fn time_of_day(share: f64) -> Span {
    let mut left = share * f64::from(TRAFFIC.iter().sum::<u32>());
    for (hour, traffic) in TRAFFIC.into_iter().map(f64::from).enumerate() {
        if left < traffic {
            return Span(((hour as f64 + left / traffic) * HOUR) as i64);
        }
        left -= traffic;
    }
    Span::days(1)
}

/// What the hour multiplies every click rate by.
pub fn keenness(time: Time) -> f64 {
    let hour = (time - time.floor(Span::days(1))).0 as f64 / HOUR;
    1.0 + KEENNESS_SWING * libm::cos(TAU * (hour - KEENEST_HOUR) / 24.0)
}
