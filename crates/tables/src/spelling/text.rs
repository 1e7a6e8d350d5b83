//! Text and sets in CSV cells.
//!
//! A CSV cell has no type, so text that a spreadsheet would run as a formula, or that a reader would trim or take for
//! something else, is written behind an apostrophe: the spreadsheets' own mark for "this is text".

use std::borrow::Cow;

const MARK: char = '\'';

/// The ways in which databases, R, pandas and spreadsheets write a missing value.
pub(crate) fn is_missing(text: &str) -> bool {
    text.len() <= 4
        && matches!(
            text,
            "" | "NA" | "N/A" | "n/a" | "#N/A" | "<NA>" | "NaN" | "nan" | "NaT" | "null" | "NULL" | "None" | "\\N"
        )
}

/// `true` or `false`, however it is capitalised.
pub(crate) fn boolean(text: &str) -> Option<&'static str> {
    ["true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(text))
}

/// Whether an id needs the mark. Ids are never read as numbers, so `007` needs none.
pub(crate) fn id_needs_mark(text: &str) -> bool {
    match text.as_bytes().first() {
        None | Some(b'=' | b'+' | b'-' | b'@') => true,
        Some(b'\'') => category_needs_mark(text),
        Some(_) => is_missing(text) || text.starts_with(char::is_whitespace) || text.ends_with(char::is_whitespace),
    }
}

pub(crate) fn category_needs_mark(text: &str) -> bool {
    let text = text.trim_start_matches(MARK);
    id_needs_mark(text) || could_be_number(text) || boolean(text).is_some_and(|word| word != text)
}

/// True of every spelling of a number that the reader takes, and of little else.
fn could_be_number(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '.' | ',' | '\u{2212}'))
        && text.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || ".,'%eE+-\u{2212}".contains(c))
}

/// The text behind the mark. Any other leading apostrophe, as in `'Tis`, is part of the text.
pub(crate) fn unmarked(cell: &str) -> Option<&str> {
    cell.strip_prefix(MARK).filter(|text| category_needs_mark(text))
}

pub(crate) fn push_category(cell: &mut String, category: &str) {
    push_escaped(cell, category, category_needs_mark(category));
}

/// Appends `a|b|c`.
pub(crate) fn push_members<'m>(cell: &mut String, members: impl IntoIterator<Item = &'m str>) {
    for (index, member) in members.into_iter().enumerate() {
        if index > 0 {
            cell.push('|');
        }
        push_escaped(cell, member, id_needs_mark(member));
    }
}

/// Bars are escaped without a bar, so that any program can split a set on `|`.
fn push_escaped(cell: &mut String, text: &str, mark: bool) {
    if mark {
        cell.push(MARK);
    }
    if text.bytes().any(|byte| matches!(byte, b'|' | b'\\')) {
        cell.push_str(&text.replace("\\u00", "\\u005cu00").replace('|', "\\u007c"));
    } else {
        cell.push_str(text);
    }
}

/// The inverse of [`push_category`].
pub(crate) fn category(cell: &str) -> Cow<'_, str> {
    let text = unmarked(cell).unwrap_or_else(|| cell.trim());
    if text.contains('\\') { text.replace("\\u007c", "|").replace("\\u005c", "\\").into() } else { text.into() }
}

/// The inverse of [`push_members`].
pub(crate) fn members(cell: &str) -> impl Iterator<Item = Cow<'_, str>> {
    cell.split('|').filter(|member| !member.trim().is_empty()).map(category)
}
