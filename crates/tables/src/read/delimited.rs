//! CSV and TSV.
//!
//! Fields are borrowed from the block, and blocks are cut between rows before they are parsed. A streaming CSV library
//! offers neither, and reading in parallel needs both.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::path::Path;

use memchr::{memchr, memchr2, memchr3, memrchr};

use super::blocks::{self, Block, Blocks, Framing};
use super::header::Naming;
use super::row::{Cell, Origin, Row, Rows};
use crate::error::{Error, Place, Result};
use crate::spelling::{Spelling, number, text, time, unanimous};

const DELIMITERS: [u8; 4] = *b",\t;|";
/// How far down a header is looked for, past titles and notes.
const HEADER_SEARCH_ROWS: usize = 50;
const COLUMN_LIMIT: usize = 16_384;
const EVIDENCE_CELLS: usize = 20_000;

pub(super) struct Dialect {
    delimiter: u8,
    framing: Framing,
    /// Up to the last column that has a name.
    width: usize,
}

impl Dialect {
    /// The header is the first row that has the most expected names, under whichever delimiter gives it them.
    pub(super) fn detect(
        path: &Path,
        head: &[u8],
        naming: &Naming,
        spelling: &mut Spelling,
    ) -> Result<(Dialect, Vec<String>)> {
        let newline = if memchr(b'\n', head).is_some() { b'\n' } else { b'\r' };
        let line_at = |offset: usize| 1 + blocks::count(newline, &head[..offset]);
        let text = head.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        if memchr(0, &head[..head.len().min(4)]).is_some() {
            return Err(blocks::not_utf8(path).at(Place::Line(1)));
        }
        let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
            let rows = Fields::new(text, delimiter).rows().take(HEADER_SEARCH_ROWS);
            rows.map(move |(names, end)| (delimiter, names, end))
        });
        let best = candidates.min_by_key(|(_, names, end)| {
            let expected = names.iter().filter(|name| naming.expects(name)).count();
            let filled = names.iter().filter(|name| !name.trim().is_empty()).count();
            (Reverse(expected), filled < 2, *end, Reverse(filled))
        });
        // The head may end within a character, but invalid bytes anywhere else are in another encoding.
        let is_cut_short = |end: usize| end == text.len() && head.len() > text.len();
        let Some((delimiter, names, end)) = best.filter(|(.., end)| !is_cut_short(*end)) else {
            return Err(match text.len() < head.len() {
                true => blocks::not_utf8(path).at(Place::Line(line_at(text.len()))),
                false => Error::new(path, "a quote in the header is never closed").at(Place::Line(1)),
            });
        };

        if names.iter().filter(|name| !name.trim().is_empty()).count() > COLUMN_LIMIT {
            return Err(Error::new(path, format_args!("the header has more than the limit of {COLUMN_LIMIT} columns")));
        }

        let sample = Fields::new(&text[end..], delimiter).rows().flat_map(|(cells, _)| cells);
        let sample: Vec<_> = sample.filter(|cell| cell.contains(['.', ',', '/', '-'])).take(EVIDENCE_CELLS).collect();
        // The last cell may be cut short.
        let sample = || sample.iter().take(sample.len().saturating_sub(usize::from(!text.ends_with(['\n', '\r']))));
        spelling.decimal = spelling.decimal.or_else(|| unanimous(sample().filter_map(|c| number::evidence(c.trim()))));
        spelling.time = spelling.time.take().or_else(|| unanimous(sample().filter_map(|c| time::evidence(c.trim()))));
        spelling.doubts_points = delimiter == b';';

        let names: Vec<String> = names.iter().map(|name| text::unmarked(name).unwrap_or(name.trim()).into()).collect();
        let width = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let framing = Framing { skipped_bytes: end as u64, first_line: line_at(end), newline };
        Ok((Dialect { delimiter, framing, width }, names))
    }

    pub(super) fn blocks<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = Result<Block>> + Send {
        Blocks::new(path, self.framing, |text| self.whole_rows(text))
    }

    /// The length of `text` up to its last line end outside quotes.
    fn whole_rows(&self, text: &[u8]) -> Option<usize> {
        let mut limit = memrchr(self.framing.newline, text)?;
        let mut quoted = Vec::new();
        let mut position = 0;
        while let Some(quote) = memchr(b'"', &text[position..]).map(|offset| position + offset) {
            let before = text[..quote].iter().rfind(|byte| **byte != b' ');
            position = quote + 1;
            if before.is_none_or(|&byte| byte == self.delimiter || byte == b'\n' || byte == b'\r') {
                position = closing_quote(text, quote).map_or(text.len(), |(closing, _)| closing + 1);
                quoted.push(quote..position);
            }
        }
        for span in quoted.iter().rev() {
            if span.contains(&limit) {
                limit = memrchr(self.framing.newline, &text[..span.start])?;
            }
        }
        Some(limit + 1)
    }

    pub(super) fn visit_rows(
        &self,
        block: &Block,
        rows: &Rows<'_>,
        visit: &mut dyn FnMut(&Row<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let text = block.text(&rows.part.path)?;
        let mut fields = Fields::new(text, self.delimiter);
        let mut cells = rows.blank.to_vec();
        while fields.position < text.len() {
            let start = fields.position;
            let refuse = |cause: &str| Error::new(&rows.part.path, cause).at(block.place(start));
            let mut overflows = false;
            let count = fields.next_row(
                #[inline(always)]
                |index, field| match rows.targets.get(index) {
                    Some(Some(column)) => cells[column.0].set(Cell::Untyped(field)),
                    Some(None) => {}
                    None => overflows |= !field.trim().is_empty(),
                },
            );
            let count = count.map_err(refuse)?;
            let is_filler = |byte: u8| byte == self.delimiter || byte == b'"' || byte.is_ascii_whitespace();
            if text[start..fields.position].bytes().all(is_filler) {
                continue;
            }
            if count < self.width || overflows {
                return Err(refuse(&format!("the header has {} fields, and this row has {count}", self.width)));
            }
            if visit(&rows.row(&cells, Origin::Text(block, start)))?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// Splits text into rows and fields. A quote is special only at the start of a field, so `5" disk` is plain text.
struct Fields<'a> {
    text: &'a str,
    delimiter: u8,
    position: usize,
}

impl<'a> Fields<'a> {
    fn new(text: &'a str, delimiter: u8) -> Self {
        Fields { text, delimiter, position: 0 }
    }

    /// Each row's fields and the offset of its end, up to the first row that is malformed.
    fn rows(mut self) -> impl Iterator<Item = (Vec<Cow<'a, str>>, usize)> {
        std::iter::from_fn(move || {
            let mut row = Vec::new();
            (self.position < self.text.len()).then(|| self.next_row(|_, field| row.push(field)))?.ok()?;
            Some((row, self.position))
        })
    }

    /// Returns the number of fields.
    fn next_row(&mut self, mut accept: impl FnMut(usize, Cow<'a, str>)) -> std::result::Result<usize, &'static str> {
        let bytes = self.text.as_bytes();
        let mut count = 0;
        loop {
            let start = self.position;
            let first = start + bytes[start..].iter().take_while(|byte| **byte == b' ').count();
            let end;
            if bytes.get(first) == Some(&b'"') {
                let field;
                (field, end) = self.quoted_field(first)?;
                accept(count, field);
            } else {
                end = self.field_end(start);
                accept(count, Cow::Borrowed(&self.text[start..end]));
            }
            count += 1;
            self.position = end + 1;
            if bytes.get(end) != Some(&self.delimiter) {
                self.position = bytes.len().min(end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 });
                return Ok(count);
            }
        }
    }

    #[inline(always)]
    fn field_end(&self, from: usize) -> usize {
        let rest = &self.text.as_bytes()[from..];
        // Most fields are so short that a call to memchr would cost more than the search.
        for (index, word) in rest.as_chunks().0.iter().take(4).enumerate() {
            let word = u64::from_le_bytes(*word);
            let found = first_match(word, self.delimiter) | first_match(word, b'\n') | first_match(word, b'\r');
            if found != 0 {
                return from + 8 * index + found.trailing_zeros() as usize / 8;
            }
        }
        from + memchr3(self.delimiter, b'\n', b'\r', rest).unwrap_or(rest.len())
    }

    fn quoted_field(&self, opening: usize) -> std::result::Result<(Cow<'a, str>, usize), &'static str> {
        const UNCLOSED: &str = "a field opens with a quote that is never closed";
        let (closing, has_escapes) = closing_quote(self.text.as_bytes(), opening).ok_or(UNCLOSED)?;
        let inside = &self.text[opening + 1..closing];
        let end = self.field_end(closing + 1);
        if self.text[closing + 1..end].bytes().all(|byte| byte == b' ') {
            Ok((if has_escapes { inside.replace("\"\"", "\"").into() } else { inside.into() }, end))
        } else if memchr2(b'\n', b'\r', inside.as_bytes()).is_none() {
            // As in `"Never," she said`, saved by a program that does not quote.
            Ok((self.text[opening..end].into(), end))
        } else {
            Err(UNCLOSED)
        }
    }
}

/// A word whose lowest set bit lies in the first of `word`'s bytes that equals `byte`, or 0 if none does.
#[inline(always)]
fn first_match(word: u64, byte: u8) -> u64 {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let differences = word ^ (ONES * u64::from(byte));
    differences.wrapping_sub(ONES) & !differences & (ONES << 7)
}

/// Where the field that opens at `opening` closes, and whether it holds doubled quotes.
fn closing_quote(text: &[u8], opening: usize) -> Option<(usize, bool)> {
    let mut position = opening + 1;
    loop {
        let quote = position + memchr(b'"', &text[position..])?;
        if text.get(quote + 1) != Some(&b'"') {
            return Some((quote, position > opening + 1));
        }
        position = quote + 2;
    }
}
