//! Dates and times as people write them. A time without an offset is in UTC.

use std::str::FromStr;

use jiff::civil::Date;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use masthead_engine::{Span, Time};

use crate::error::quoted;

const EPOCH: Date = Date::constant(1970, 1, 1);
const DAY_MS: f64 = 86_400_000.0;
/// 1 January 1970, counted as spreadsheets count days.
const SPREADSHEET_EPOCH: f64 = 25_569.0;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// How to read times that could mean two things.
#[derive(Clone, Debug, PartialEq)]
pub enum TimeFormat {
    DayFirst,
    MonthFirst,
    Seconds,
    Milliseconds,
    /// Days since 1900, as spreadsheets keep them.
    Excel,
    /// A `strptime` pattern.
    Pattern(String),
}

impl FromStr for TimeFormat {
    type Err = String;
    fn from_str(text: &str) -> Result<TimeFormat, String> {
        match text {
            "day-first" => Ok(TimeFormat::DayFirst),
            "month-first" => Ok(TimeFormat::MonthFirst),
            "seconds" => Ok(TimeFormat::Seconds),
            "milliseconds" => Ok(TimeFormat::Milliseconds),
            "excel" => Ok(TimeFormat::Excel),
            _ if text.contains('%') => Ok(TimeFormat::Pattern(text.into())),
            _ => Err("expected day-first, month-first, seconds, milliseconds, excel or a pattern like %Y%m%d".into()),
        }
    }
}

/// The common case, kept quick: `2024-01-02`, then any clock and offset.
pub(crate) fn parse_iso(text: &str) -> Option<Time> {
    let [y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1, rest @ ..] = text.as_bytes() else { return None };
    let date = midnight(digits(&[*y0, *y1, *y2, *y3])?, digits(&[*m0, *m1])?, digits(&[*d0, *d1])?)?;
    match rest {
        [] => Some(date),
        [b'T' | b't' | b' ', clock @ ..] => Some(date + parse_clock(clock)?),
        _ => None,
    }
}

/// Any spelling but a bare number.
pub(crate) fn parse(text: &str, format: Option<&TimeFormat>) -> Result<Time, String> {
    let by_library = || text.parse().or_else(|_| jiff::fmt::rfc2822::parse(text).map(|zoned| zoned.timestamp())).ok();
    if let Some(TimeFormat::Pattern(pattern)) = format {
        return by_pattern(text, pattern)
            .or_else(|| parse_iso(text))
            .ok_or_else(|| format!("{} does not fit the time format {pattern}", quoted(text)));
    }
    let time = match (readings(text), format) {
        ([time, _], Some(TimeFormat::DayFirst)) | ([_, time], Some(TimeFormat::MonthFirst)) => time,
        ([Some(day_first), Some(month_first)], _) if day_first != month_first => {
            let fix = "say which with --time-format day-first or --time-format month-first";
            return Err(format!("{} could have the day or the month first; {fix}", quoted(text)));
        }
        ([day_first, month_first], _) => day_first.or(month_first),
    };
    time.or_else(|| by_library().map(Time::from)).ok_or_else(|| {
        format!("{} is not a time such as 2026-01-02T06:00:00Z; give its pattern with --time-format", quoted(text))
    })
}

/// Seconds, milliseconds, microseconds or nanoseconds since 1970, whichever gives a date before the year 5000.
pub(crate) fn from_number(number: f64, format: Option<&TimeFormat>) -> Result<Time, String> {
    let milliseconds = match (format, number.abs()) {
        (Some(TimeFormat::Pattern(_)), _) => return parse(&number.to_string(), format),
        (Some(TimeFormat::Excel), _) => ((number - SPREADSHEET_EPOCH) * DAY_MS).round(),
        (Some(TimeFormat::Milliseconds), _) => number,
        (Some(TimeFormat::Seconds), _) | (_, ..1e11) => (number * 1e6).round() / 1e3,
        (_, ..1e14) => number,
        (_, ..1e17) => number / 1e3,
        _ => (number / 1e3).round() / 1e3,
    };
    if milliseconds.abs() < 1e14 {
        Ok(Time(milliseconds.floor() as i64))
    } else {
        Err(format!("{number} is not a time"))
    }
}

/// A column of numbers all in one of these ranges is hardly a count of seconds since 1970. Returns the likely format.
pub(crate) fn suspect_format(least: f64, greatest: f64) -> Option<&'static str> {
    let all_within = |low: f64, high: f64| low <= least && greatest < high;
    let compact = [(1e4, "%Y%m%d"), (1e8, "%Y%m%d%H%M"), (1e10, "%Y%m%d%H%M%S")];
    let compact = compact.into_iter().find(|(year, _)| all_within(1990.0 * year, 2100.0 * year));
    compact.map(|(_, pattern)| pattern).or(all_within(36_526.0, 54_789.0).then_some("excel"))
}

/// The order of day and month that `text` shows, if it is a date in only one of them.
pub(crate) fn evidence(text: &str) -> Option<TimeFormat> {
    match readings(text) {
        [Some(_), None] => Some(TimeFormat::DayFirst),
        [None, Some(_)] => Some(TimeFormat::MonthFirst),
        _ => None,
    }
}

fn by_pattern(text: &str, pattern: &str) -> Option<Time> {
    let parts = strtime::parse(pattern, text).ok()?;
    let in_utc = |_| TimeZone::UTC.to_timestamp(parts.to_datetime()?);
    parts.to_timestamp().or_else(in_utc).ok().map(Time::from)
}

/// What `text` means with the day first and with the month first. Both are the same where it leaves no doubt.
fn readings(text: &str) -> [Option<Time>; 2] {
    let clock_start = text.find(':').map(|colon| text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let (date, clock) = text.split_at(clock_start.unwrap_or(text.len()));
    let clock = if clock.is_empty() { Some(Span(0)) } else { parse_clock(clock.as_bytes()) };
    let date = date.strip_suffix('T').unwrap_or(date);
    let mut words = date.split([' ', '/', '-', '.', ',']).filter(|word| !word.is_empty());
    let (Some(clock), Some(first), Some(second), Some(third), None) =
        (clock, words.next(), words.next(), words.next(), words.next())
    else {
        return [None; 2];
    };
    let time = |year: &str, month: &str, day: &str| {
        let year = match (year.len(), digits(year.as_bytes())?) {
            (2, year @ ..70) => 2000 + year,
            (2, year) => 1900 + year,
            (4, year) => year,
            _ => return None,
        };
        let month = digits(month.as_bytes()).or_else(|| month_named(month))?;
        Some(midnight(year, month, digits(day.as_bytes())?)? + clock)
    };
    if month_named(first).is_some() {
        [time(third, first, second); 2]
    } else if first.len() == 4 {
        [time(first, second, third); 2]
    } else if month_named(second).is_some() || date.contains('.') {
        [time(third, second, first); 2]
    } else {
        [time(third, second, first), time(third, first, second)]
    }
}

fn month_named(word: &str) -> Option<i64> {
    let begins = |month: &str| month.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    MONTHS.into_iter().zip(1..).find(|(month, _)| word.len() >= 3 && begins(month)).map(|(_, number)| number)
}

fn midnight(year: i64, month: i64, day: i64) -> Option<Time> {
    let date = Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some(Time::from_second(date.duration_since(EPOCH).as_secs()))
}

/// `6:05`, `06:05:04.321`, then optionally `PM`, then optionally `Z`, `UTC` or an offset: the time since midnight UTC.
fn parse_clock(text: &[u8]) -> Option<Span> {
    let (hour, rest) = leading_digits(text);
    let mut hour = digits(hour).filter(|hour| *hour < 24)?;
    let (minute, mut rest) = sixtieths(rest.strip_prefix(b":")?)?;
    let mut milliseconds = 0;
    if let [b':', after @ ..] = rest {
        let second;
        (second, rest) = sixtieths(after)?;
        milliseconds = second * 1_000;
        if let [b'.' | b',', after @ ..] = rest {
            let fraction;
            (fraction, rest) = leading_digits(after);
            milliseconds += fraction.iter().zip([100, 10, 1]).map(|(d, unit)| i64::from(d - b'0') * unit).sum::<i64>();
        }
    }
    let rest = rest.strip_prefix("\u{202f}".as_bytes()).unwrap_or(rest);
    let mut rest = rest.trim_ascii_start();
    if let ([half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm', after @ ..], 1..=12) = (rest, hour) {
        hour = hour % 12 + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 };
        rest = after.trim_ascii_start();
    }
    Some(Span((hour * 60 + minute - offset_minutes(rest)?) * 60_000 + milliseconds))
}

fn offset_minutes(text: &[u8]) -> Option<i64> {
    let (sign, hours, minutes) = match *text {
        [] | [b'Z' | b'z'] | [b'U', b'T', b'C'] | [b'G', b'M', b'T'] => return Some(0),
        [sign, h0, h1] => (sign, [h0, h1], *b"00"),
        [sign, h0, h1, m0, m1] | [sign, h0, h1, b':', m0, m1] => (sign, [h0, h1], [m0, m1]),
        _ => return None,
    };
    let minutes = digits(&hours).filter(|hours| *hours < 24)? * 60 + sixtieths(&minutes)?.0;
    match sign {
        b'+' => Some(minutes),
        b'-' => Some(-minutes),
        _ => None,
    }
}

fn sixtieths(text: &[u8]) -> Option<(i64, &[u8])> {
    let (pair, rest) = text.split_first_chunk::<2>()?;
    Some((digits(pair).filter(|count| *count <= 60)?, rest))
}

fn leading_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn digits(text: &[u8]) -> Option<i64> {
    let all_digits = matches!(text.len(), 1..=4) && text.iter().all(u8::is_ascii_digit);
    all_digits.then(|| text.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0')))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn at(text: &str) -> Time {
        text.parse().unwrap()
    }

    #[test]
    fn every_spelling_of_an_instant_gives_that_instant() {
        for text in [
            "2024-03-15 14:05:00",
            "2024-03-15T19:35+0530",
            "2024-03-15 14:05:00.000 UTC",
            "2024/3/15 14:05",
            "3/15/2024 2:05:00 PM",
            "15/03/24 14:05",
            "15.03.2024, 15:05 +01",
            "15-Mar-2024 14:05",
            "March 15, 2024 2:05 pm",
            "Fri, 15 Mar 2024 14:05:00 GMT",
            "20240315T140500Z",
        ] {
            assert_eq!(parse(text, None), Ok(at("2024-03-15T14:05:00Z")), "{text}");
        }
        for unit in [1.0, 1e3, 1e6, 1e9] {
            assert_eq!(from_number(1_710_511_500.123 * unit, None), Ok(at("2024-03-15T14:05:00.123Z")));
        }
        assert_eq!(parse("1/1/2024 12:30 AM", None), Ok(at("2024-01-01T00:30:00Z")));
        assert_eq!(from_number(45_366.5, Some(&TimeFormat::Excel)), Ok(at("2024-03-15T12:00:00Z")));
        assert_eq!(from_number(20_240_315.0, Some(&"%Y%m%d".parse().unwrap())), Ok(at("2024-03-15T00:00:00Z")));
    }

    #[test]
    fn an_unclear_or_impossible_date_is_never_guessed() {
        assert!(parse("01/02/2024", None).unwrap_err().contains("--time-format day-first"));
        assert_eq!(parse("01/02/2024", Some(&TimeFormat::DayFirst)), Ok(at("2024-02-01T00:00:00Z")));
        assert_eq!(parse("01/02/2024", Some(&TimeFormat::MonthFirst)), Ok(at("2024-01-02T00:00:00Z")));
        assert!(parse("01/13/2024", Some(&TimeFormat::DayFirst)).is_err());
        for text in ["2023-02-29", "2024-01-02 25:00", "2024-01-02 10:00 EST", "14:05", "Total"] {
            assert!(parse_iso(text).is_none() && parse(text, None).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn the_quick_path_agrees_with_jiff(micros in 0..4_000_000_000_000_000_i64, quarters in -48..56) {
            let timestamp = jiff::Timestamp::from_microsecond(micros).unwrap();
            let text = timestamp.display_with_offset(jiff::tz::Offset::from_seconds(quarters * 900).unwrap()).to_string();
            prop_assert_eq!(parse_iso(&text), Some(Time::from(timestamp)));
        }
    }
}
