//! One row of a table, and its cells as ids, numbers, times and sets.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use masthead_engine::{Time, limits};

use super::blocks::Block;
use super::part::Part;
use super::values::Values;
use super::{Column, json};
use crate::error::{Error, Place, Result, quoted};
use crate::spelling::number::{self, Unreadable};
use crate::spelling::{Spelling, text, time};

#[derive(Clone)]
pub(crate) enum Cell<'a> {
    Empty,
    /// As it stands in a CSV file: what it means depends on what is asked of it.
    Untyped(Cow<'a, str>),
    Text(Cow<'a, str>),
    Integer(i64),
    Number(f64),
    Boolean(bool),
    Time(Time),
    JsonList(&'a str),
    ArrowList(&'a Values<'a>, Range<usize>),
    /// An error only if it is read.
    Unsupported(&'static str),
}

impl Cell<'_> {
    /// Assigns, with drop glue kept off the path of cells that own nothing, which is nearly all of them.
    #[inline(always)]
    pub(super) fn set(&mut self, cell: Self) {
        if let Cell::Untyped(Cow::Owned(text)) | Cell::Text(Cow::Owned(text)) = self {
            *text = String::new();
        }
        std::mem::forget(std::mem::replace(self, cell));
    }

    /// The text to parse as a number or a time, which is `Some(None)` for a missing value.
    #[inline]
    fn spelt(&self) -> Option<Option<&str>> {
        match self {
            Cell::Empty => Some(None),
            Cell::Untyped(cell) | Cell::Text(cell) => Some(Some(trimmed(cell)).filter(|cell| !text::is_missing(cell))),
            _ => None,
        }
    }

    fn refusal(&self, expected: &str) -> String {
        let found = match self {
            Cell::Empty => "an empty cell".into(),
            Cell::Untyped(text) | Cell::Text(text) => quoted(text),
            Cell::Integer(integer) => integer.to_string(),
            Cell::Number(number) => number.to_string(),
            Cell::Boolean(boolean) => boolean.to_string(),
            Cell::Time(time) => time.to_string(),
            Cell::JsonList(_) | Cell::ArrowList(..) => "a list".into(),
            Cell::Unsupported(what) => (*what).into(),
        };
        format!("{found} is not {expected}")
    }

    /// The cell as text, spelt into `scratch` if it is not text already.
    #[inline]
    fn text<'s>(&'s self, scratch: &'s mut String) -> std::result::Result<Option<&'s str>, String> {
        match self {
            Cell::Empty => return Ok(None),
            Cell::Text(text) => return Ok(Some(text)),
            Cell::Untyped(cell) => {
                return Ok(text::unmarked(cell).or_else(|| Some(trimmed(cell)).filter(|text| !text.is_empty())));
            }
            Cell::Integer(integer) => itoa::Buffer::new().format(*integer).clone_into(scratch),
            Cell::Number(number) => *scratch = number.to_string(),
            Cell::Boolean(boolean) => *scratch = boolean.to_string(),
            Cell::Time(time) => *scratch = time.to_string(),
            _ => return Err(self.refusal("text")),
        }
        Ok(Some(scratch))
    }
}

/// `str::trim`, made quick for the usual cell, which has nothing to trim.
#[inline]
fn trimmed(cell: &str) -> &str {
    let is_ink = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    if is_ink(cell.as_bytes().first()) && is_ink(cell.as_bytes().last()) { cell } else { cell.trim() }
}

/// What a format needs in order to make rows.
pub(super) struct Rows<'a> {
    pub part: &'a Part,
    pub names: &'a [String],
    /// For each of the file's own columns, the table's column if it is wanted.
    pub targets: &'a [Option<Column>],
    /// A row with only the values that the file's folders give it.
    pub blank: &'a [Cell<'a>],
}

impl<'a> Rows<'a> {
    pub(super) fn row(&'a self, cells: &'a [Cell<'a>], origin: Origin<'a>) -> Row<'a> {
        Row { rows: self, cells, origin, filled: None }
    }
}

/// Lines are counted only when a message needs one.
pub(super) enum Origin<'a> {
    Text(&'a Block, usize),
    Row(u64),
}

/// Each getter takes a column that the table may lack, and gives `None` for that as for a missing value.
pub struct Row<'a> {
    rows: &'a Rows<'a>,
    cells: &'a [Cell<'a>],
    origin: Origin<'a>,
    filled: Option<&'a [Column]>,
}

impl<'a> Row<'a> {
    pub(super) fn with_filled(self, filled: &'a [Column]) -> Row<'a> {
        Row { filled: Some(filled), ..self }
    }

    /// If the format can tell, the only columns that may have a value.
    pub(crate) fn filled(&self) -> Option<&[Column]> {
        self.filled
    }

    #[inline]
    pub(crate) fn cell(&self, column: Option<Column>) -> &Cell<'_> {
        column.map_or(&Cell::Empty, |column| &self.cells[column.0])
    }

    pub(super) fn spelling(&self) -> &Spelling {
        &self.rows.part.spelling
    }

    /// An error that names this row's file and line, and the column as the file spells it.
    #[cold]
    pub fn error(&self, column: Option<Column>, cause: impl fmt::Display) -> Error {
        let part = self.rows.part;
        let error = Error::new(&part.path, cause).at(match self.origin {
            Origin::Text(block, offset) => block.place(offset),
            Origin::Row(number) => Place::Row(number),
        });
        let Some(column) = column else { return error };
        let index = part.columns.iter().position(|own| *own == Some(column));
        error.in_column(index.map_or(&self.rows.names[column.0], |index| &part.header[index]))
    }

    /// Refuses a missing value.
    #[inline]
    pub fn required<T>(&self, column: Option<Column>, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| self.error(column, "the value is missing"))
    }

    /// Any cell but a list, as text. `NA` and its like are text here too.
    #[inline]
    pub fn text<'s>(&'s self, column: Option<Column>, scratch: &'s mut String) -> Result<Option<&'s str>> {
        self.cell(column).text(scratch).map_err(|cause| self.error(column, cause))
    }

    /// Whether the cell is empty, or is a CSV cell that spells a missing value.
    #[inline]
    pub fn is_missing(&self, column: Option<Column>) -> bool {
        match self.cell(column) {
            Cell::Empty => true,
            Cell::Untyped(cell) => text::is_missing(trimmed(cell)),
            _ => false,
        }
    }

    /// An id that every row must have, so that `NA` can only be an id.
    #[inline]
    pub fn id<'s>(&'s self, column: Option<Column>, scratch: &'s mut String) -> Result<&'s str> {
        let id = self.required(column, self.text(column, scratch)?)?;
        limits::check_id(id).map_err(|cause| self.error(column, format_args!("the id {cause}")))?;
        Ok(id)
    }

    #[inline(always)]
    pub fn optional_id<'s>(&'s self, column: Option<Column>, scratch: &'s mut String) -> Result<Option<&'s str>> {
        if self.is_missing(column) || matches!(self.cell(column), Cell::Text(text) if text.is_empty()) {
            return Ok(None);
        }
        self.id(column, scratch).map(Some)
    }

    /// Always finite.
    #[inline(always)]
    pub fn number(&self, column: Option<Column>) -> Result<Option<f64>> {
        match *self.cell(column) {
            Cell::Empty => Ok(None),
            Cell::Integer(integer) => Ok(Some(integer as f64)),
            Cell::Number(number) if number.is_finite() => Ok(Some(number)),
            _ => self.parse_number(column),
        }
    }

    fn parse_number(&self, column: Option<Column>) -> Result<Option<f64>> {
        let cell = self.cell(column);
        match (cell, cell.spelt()) {
            (_, Some(None)) => Ok(None),
            (_, Some(Some(text))) => match *text.as_bytes() {
                [digit @ b'0'..=b'9'] => Ok(Some((digit - b'0').into())),
                _ => {
                    number::parse(text, self.spelling()).map(Some).map_err(|why| self.error(column, why.explain(text)))
                }
            },
            (Cell::Boolean(boolean), _) => Ok(Some(u8::from(*boolean).into())),
            _ => Err(self.error(column, cell.refusal("a number"))),
        }
    }

    /// Whether the cell holds something other than a number. Asking is cheap, unlike an error, which counts lines.
    pub(crate) fn is_label(&self, column: Option<Column>) -> bool {
        let cell = self.cell(column);
        match cell.spelt() {
            Some(text) => text.is_some_and(|text| number::parse(text, self.spelling()).is_err()),
            None => !matches!(cell, Cell::Integer(_) | Cell::Number(_) | Cell::Boolean(_)),
        }
    }

    /// 0 or 1, or a word for yes or no.
    #[inline(always)]
    pub fn flag(&self, column: Option<Column>) -> Result<Option<bool>> {
        match self.cell(column) {
            Cell::Empty => Ok(None),
            Cell::Integer(0) => Ok(Some(false)),
            Cell::Untyped(text) if text == "0" => Ok(Some(false)),
            _ => self.parse_flag(column),
        }
    }

    fn parse_flag(&self, column: Option<Column>) -> Result<Option<bool>> {
        let cell = self.cell(column);
        let of_number = |number: f64| (number == 0.0 || number == 1.0).then_some(number == 1.0);
        let flag = match cell.spelt() {
            Some(None) => return Ok(None),
            Some(Some(text)) => {
                number::yes_or_no(text).or_else(|| of_number(number::parse(text, self.spelling()).ok()?))
            }
            None => self.number(column).ok().flatten().and_then(of_number),
        };
        flag.map(Some).ok_or_else(|| self.error(column, cell.refusal("0 or 1, true or false, or yes or no")))
    }

    #[inline]
    pub fn time(&self, column: Option<Column>) -> Result<Option<Time>> {
        let (cell, format) = (self.cell(column), self.spelling().time.as_ref());
        let has_pattern = matches!(format, Some(time::TimeFormat::Pattern(_)));
        let time = match (cell, cell.spelt()) {
            (_, Some(None)) => return Ok(None),
            (Cell::Time(time), _) => Ok(*time),
            (_, Some(Some(text))) if has_pattern => time::parse(text, format),
            (_, Some(Some(text))) => match time::parse_iso(text).ok_or_else(|| number::parse(text, self.spelling())) {
                Ok(time) => Ok(time),
                Err(Ok(number)) => time::from_number(number, format),
                Err(Err(Unreadable::NotANumber)) => time::parse(text, format),
                Err(Err(ambiguous)) => Err(ambiguous.explain(text)),
            },
            (Cell::Integer(integer), _) => time::from_number(*integer as f64, format),
            (Cell::Number(number), _) => time::from_number(*number, format),
            _ => Err(cell.refusal("a time")),
        };
        time.map(Some).map_err(|cause| self.error(column, cause))
    }

    /// The members of a list, or of text in the form `a|b|c`.
    pub fn set(&self, column: Option<Column>) -> Result<Option<Vec<Cow<'_, str>>>> {
        let members = match self.cell(column) {
            _ if self.is_missing(column) => return Ok(None),
            Cell::Untyped(cell) | Cell::Text(cell) => return Ok(Some(text::members(cell).collect())),
            Cell::JsonList(list) => json::members(list),
            Cell::ArrowList(values, range) => values.members(range),
            single => vec![single.clone()],
        };
        let labels = members.into_iter().map(|member| match member {
            Cell::Text(text) => Ok(Some(text)),
            other => Ok(other.text(&mut String::new())?.map(|text| Cow::Owned(text.into()))),
        });
        let labels: std::result::Result<_, String> = labels.filter_map(std::result::Result::transpose).collect();
        labels.map(Some).map_err(|cause| self.error(column, format_args!("within a list, {cause}")))
    }
}
