//! Engine time. The engine never reads a clock: every call is handed one of these.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use jiff::fmt::temporal::Pieces;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Milliseconds since 1970 UTC. As text, RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

/// A length of time in milliseconds. As text, `500ms`, `5m`, `24h` or `30d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span(pub i64);

impl Time {
    pub const MAX: Time = Time(i64::MAX);

    pub const fn from_second(second: i64) -> Time {
        Time(second * 1_000)
    }

    /// The whole second that holds this time.
    pub const fn second(self) -> i64 {
        self.0.div_euclid(1_000)
    }

    /// The last multiple of `span` at or before this time.
    pub const fn floor(self, span: Span) -> Time {
        Time(self.0 - self.0.rem_euclid(span.0))
    }
}

impl Span {
    pub const fn seconds(count: i64) -> Span {
        Span(count * 1_000)
    }

    pub const fn minutes(count: i64) -> Span {
        Span::seconds(count * 60)
    }

    pub const fn hours(count: i64) -> Span {
        Span::minutes(count * 60)
    }

    pub const fn days(count: i64) -> Span {
        Span::hours(count * 24)
    }

    pub fn as_seconds(self) -> f64 {
        self.0 as f64 / 1e3
    }
}

impl Add<Span> for Time {
    type Output = Time;
    fn add(self, span: Span) -> Time {
        Time(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Time {
    type Output = Time;
    fn sub(self, span: Span) -> Time {
        Time(self.0.saturating_sub(span.0))
    }
}

impl Sub for Time {
    type Output = Span;
    fn sub(self, earlier: Time) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Time {
        Time(timestamp.as_millisecond())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Timestamp::from_millisecond(self.0) {
            Ok(timestamp) => timestamp.fmt(f),
            Err(_) => write!(f, "{} ms after 1970", self.0),
        }
    }
}

impl FromStr for Time {
    type Err = String;
    fn from_str(text: &str) -> Result<Time, String> {
        // The end of the year 9999 is a usual way to say "never", and lies just past the last timestamp.
        let never =
            || Pieces::parse(text).is_ok_and(|pieces| pieces.date().year() == 9_999 && pieces.offset().is_some());
        let timestamp =
            text.parse().ok().or_else(|| never().then(|| Timestamp::from_second(Timestamp::MAX.as_second()).ok())?);
        let mistake = || format!("{text:.64} is not an RFC 3339 time with an offset, such as 2026-01-02T06:00:00Z");
        timestamp.map(Time::from).ok_or_else(mistake)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", SignedDuration::from_millis(self.0))
    }
}

impl FromStr for Span {
    type Err = String;
    fn from_str(text: &str) -> Result<Span, String> {
        text.parse::<jiff::Span>()
            .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()))
            .ok()
            .filter(|duration| !duration.is_negative())
            .map(|duration| Span(duration.as_millis() as i64))
            .ok_or_else(|| format!("{text:.64} is not a length of time, such as 500ms, 5m, 24h or 30d"))
    }
}

/// Text in JSON and TOML, and milliseconds in binary formats.
macro_rules! serde_as_text_or_milliseconds {
    ($name:ident) => {
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() { serializer.collect_str(self) } else { self.0.serialize(serializer) }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                if deserializer.is_human_readable() {
                    String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
                } else {
                    i64::deserialize(deserializer).map($name)
                }
            }
        }
    };
}

serde_as_text_or_milliseconds!(Time);
serde_as_text_or_milliseconds!(Span);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_keep_their_instant_and_need_an_offset() {
        assert_eq!("2026-01-01T01:00:00.5+01:00".parse(), Ok(Time(1_767_225_600_500)));
        assert_eq!(Time(1_767_225_600_500).to_string(), "2026-01-01T00:00:00.5Z");
        assert!("2026-01-01T00:00:00".parse::<Time>().unwrap_err().contains("offset"));
        assert!("9999-12-31T23:59:59Z".parse::<Time>().unwrap().to_string().starts_with("9999-12-30"));
    }

    #[test]
    fn spans_read_back_as_they_print() {
        for (text, span) in [("500ms", Span(500)), ("5m", Span::minutes(5)), ("30d", Span::days(30)), ("0s", Span(0))] {
            assert_eq!(text.parse(), Ok(span));
            assert_eq!(span.to_string().parse(), Ok(span));
        }
        assert!("-5m".parse::<Span>().is_err() && "5".parse::<Span>().is_err());
    }
}
