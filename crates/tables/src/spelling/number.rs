//! Numbers and yes-or-no values, as spreadsheets in any country save them.

use std::str::FromStr;

use super::Spelling;
use crate::error::quoted;

/// The mark between a number's whole part and its fraction. The other one may group thousands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decimal {
    Point,
    Comma,
}

impl FromStr for Decimal {
    type Err = String;
    fn from_str(text: &str) -> Result<Decimal, String> {
        match text {
            "point" | "." => Ok(Decimal::Point),
            "comma" | "," => Ok(Decimal::Comma),
            _ => Err("expected point or comma".into()),
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Unreadable {
    NotANumber,
    Ambiguous,
}

impl Unreadable {
    pub(crate) fn explain(&self, text: &str) -> String {
        let text = quoted(text);
        match self {
            Unreadable::NotANumber => format!("{text} is not a number"),
            Unreadable::Ambiguous => {
                format!("{text} could have decimals or thousands; say which with --decimal point or --decimal comma")
            }
        }
    }
}

pub(crate) fn parse(text: &str, spelling: &Spelling) -> Result<f64, Unreadable> {
    let points_are_plain = spelling.decimal.map_or(!spelling.doubts_points, |decimal| decimal == Decimal::Point);
    if points_are_plain && let Some(number) = plain(text) {
        return Ok(number);
    }
    match (parse_as(text, Decimal::Point), parse_as(text, Decimal::Comma), spelling.decimal) {
        (Some(point), Some(comma), None) if point != comma => Err(Unreadable::Ambiguous),
        (_, Some(number), Some(Decimal::Comma)) | (Some(number), ..) | (_, Some(number), _) => Ok(number),
        (None, None, _) => Err(Unreadable::NotANumber),
    }
}

/// The decimal mark that `text` shows, if it is a number under only one of them.
pub(crate) fn evidence(text: &str) -> Option<Decimal> {
    let marks = |mark: char| text.matches(mark).count();
    match (parse_as(text, Decimal::Point), parse_as(text, Decimal::Comma)) {
        (Some(_), None) if marks('.') == 1 => Some(Decimal::Point),
        (None, Some(_)) if marks(',') == 1 => Some(Decimal::Comma),
        _ => None,
    }
}

fn plain(text: &str) -> Option<f64> {
    fast_float2::parse(text).ok().filter(|number: &f64| number.is_finite())
}

fn parse_as(text: &str, decimal: Decimal) -> Option<f64> {
    let (mark, grouper) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (text, divisor) = text.strip_suffix('%').map_or((text, 1.0), |text| (text.trim_end(), 100.0));
    let (text, sign) = text.strip_prefix(['-', '\u{2212}']).map_or((text, 1.0), |text| (text, -1.0));
    if !text.starts_with(|c: char| c.is_ascii_digit() || c == mark || c == '+') {
        return None;
    }
    let (whole, fraction) = text.split_once(mark).map_or((text, None), |(whole, fraction)| (whole, Some(fraction)));
    let mut groups = whole.split([grouper, ' ', '\u{a0}', '\u{202f}', '\'']);
    let mut digits = groups.next()?.to_owned();
    let may_be_grouped = digits.len() <= 3 && !digits.starts_with('0');
    for group in groups {
        if !may_be_grouped || group.len() != 3 || !group.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        digits.push_str(group);
    }
    digits.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    plain(&digits).map(|number| sign * number / divisor)
}

/// Words for yes and no, with those that spreadsheets in other languages save for a boolean.
pub(crate) fn yes_or_no(text: &str) -> Option<bool> {
    const YES: [&str; 9] = ["true", "yes", "t", "y", "wahr", "vrai", "verdadero", "vero", "waar"];
    const NO: [&str; 8] = ["false", "no", "f", "n", "falsch", "faux", "falso", "onwaar"];
    let among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if among(&NO) { Some(false) } else { among(&YES).then_some(true) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(decimal: Option<Decimal>) -> Spelling {
        Spelling { decimal, ..Spelling::default() }
    }

    #[test]
    fn numbers_with_one_reading_need_no_option() {
        let spellings =
            [("0,125", 0.125), ("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1\u{a0}234,5", 1234.5), ("-2,5E-1", -0.25)];
        for (text, number) in spellings.into_iter().chain([("2.5 %", 0.025), ("1e3", 1e3), ("1,234,567", 1234567.0)]) {
            assert_eq!(parse(text, &with(None)), Ok(number), "{text}");
        }
        for text in ["", "inf", "1,2,3", "12 34", "about 3", "--1", "1e999"] {
            assert_eq!(parse(text, &with(None)), Err(Unreadable::NotANumber), "{text}");
        }
    }

    #[test]
    fn numbers_with_two_readings_follow_the_decimal_mark() {
        assert_eq!(parse("1,200", &with(None)), Err(Unreadable::Ambiguous));
        assert_eq!(parse("1,200", &with(Some(Decimal::Point))), Ok(1200.0));
        assert_eq!(parse("1,200", &with(Some(Decimal::Comma))), Ok(1.2));
        assert_eq!(parse("1.200", &with(Some(Decimal::Comma))), Ok(1200.0));
        assert_eq!(parse("1.200", &with(None)), Ok(1.2));
        assert_eq!(parse("1.200", &Spelling { doubts_points: true, ..with(None) }), Err(Unreadable::Ambiguous));
    }
}
