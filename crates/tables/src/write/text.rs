//! CSV, TSV and JSON Lines output.

use std::fs::File;
use std::io::{self, Write};

use flate2::write::GzEncoder;
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use masthead_engine::Time;

use super::{Field, Kind};
use crate::spelling::text;

const FLUSH_BYTES: usize = 256 << 10;

/// Every time gets three decimals, as pandas refuses a column whose times differ in form.
const TIME_PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(3));

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    Delimited(u8),
    JsonLines,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Compression {
    None,
    Gzip,
    Zstd,
}

enum Output {
    Plain(File),
    Gzip(Box<GzEncoder<File>>),
    Zstd(zstd::Encoder<'static, File>),
}

pub(super) struct TextSink {
    output: Output,
    syntax: Syntax,
    /// What precedes each column's value: a delimiter, or a JSON key.
    leads: Vec<String>,
    pending: Vec<u8>,
    scratch: String,
    /// The rows of a visit share their time.
    last_time: Option<Time>,
    last_time_text: String,
}

impl TextSink {
    pub(super) fn new(
        file: File,
        syntax: Syntax,
        compression: Compression,
        header: &[(String, Kind)],
    ) -> io::Result<TextSink> {
        let output = match compression {
            Compression::None => Output::Plain(file),
            Compression::Gzip => Output::Gzip(GzEncoder::new(file, flate2::Compression::new(2)).into()),
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(file, 1)?;
                encoder.include_checksum(true)?;
                Output::Zstd(encoder)
            }
        };
        let leads = header.iter().enumerate().map(|(column, (name, _))| match syntax {
            Syntax::Delimited(_) if column == 0 => String::new(),
            Syntax::Delimited(delimiter) => char::from(delimiter).into(),
            Syntax::JsonLines => format!("{}{}:", if column == 0 { '{' } else { ',' }, serde_json::json!(name)),
        });
        let mut sink = TextSink {
            output,
            syntax,
            leads: leads.collect(),
            pending: Vec::new(),
            scratch: String::new(),
            last_time: None,
            last_time_text: String::new(),
        };
        if syntax != Syntax::JsonLines {
            header.iter().enumerate().for_each(|(column, (name, _))| sink.put(column, Some(Field::Id(name))));
            sink.end_row()?;
        }
        Ok(sink)
    }

    pub(super) fn put(&mut self, column: usize, field: Option<Field<'_>>) {
        self.pending.extend_from_slice(self.leads[column].as_bytes());
        match (field, self.syntax) {
            (None, Syntax::Delimited(_)) => {}
            (None, Syntax::JsonLines) => self.push("null"),
            (Some(Field::Integer(integer)), _) => self.push(itoa::Buffer::new().format(integer)),
            (Some(Field::Whole(whole)), _) => self.push(itoa::Buffer::new().format(whole)),
            (Some(Field::Number(number)), _) => self.push(zmij::Buffer::new().format_finite(number)),
            (Some(Field::Time(time)), _) => self.push_time(time),
            (Some(Field::Pool(pool)), Syntax::JsonLines) => self.push(pool.json()),
            (Some(Field::Id(text) | Field::Category(text)), Syntax::JsonLines) => self.push_json(text),
            (Some(Field::Set(members)), Syntax::JsonLines) => self.push_json(members),
            (Some(Field::Pool(pool)), Syntax::Delimited(_)) => push_cell(&mut self.pending, pool.cell()),
            (Some(Field::Id(id)), Syntax::Delimited(_)) if !text::id_needs_mark(id) => push_cell(&mut self.pending, id),
            (Some(Field::Id(id)), Syntax::Delimited(_)) => self.push_spelt(|cell| cell.extend(["'", id])),
            (Some(Field::Category(category)), Syntax::Delimited(_)) => {
                self.push_spelt(|cell| text::push_category(cell, category));
            }
            (Some(Field::Set(members)), Syntax::Delimited(_)) => self.push_spelt(|cell| {
                text::push_members(cell, members.iter().copied());
                // Without a bar, these would read back as a category and as a missing value.
                if members.len() < 2 {
                    cell.push('|');
                }
            }),
        }
    }

    pub(super) fn end_row(&mut self) -> io::Result<()> {
        self.push(if self.syntax == Syntax::JsonLines { "}\n" } else { "\n" });
        if self.pending.len() >= FLUSH_BYTES { self.flush() } else { Ok(()) }
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        match self.output {
            Output::Plain(_) => Ok(()),
            Output::Gzip(encoder) => encoder.finish().map(drop),
            Output::Zstd(encoder) => encoder.finish().map(drop),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.output {
            Output::Plain(file) => file.write_all(&self.pending)?,
            Output::Gzip(encoder) => encoder.write_all(&self.pending)?,
            Output::Zstd(encoder) => encoder.write_all(&self.pending)?,
        }
        self.pending.clear();
        Ok(())
    }

    fn push(&mut self, text: &str) {
        self.pending.extend_from_slice(text.as_bytes());
    }

    fn push_json(&mut self, value: impl serde::Serialize) {
        serde_json::to_writer(&mut self.pending, &value).expect("strings always serialise to a vector");
    }

    fn push_spelt(&mut self, spell: impl FnOnce(&mut String)) {
        self.scratch.clear();
        spell(&mut self.scratch);
        push_cell(&mut self.pending, &self.scratch);
    }

    fn push_time(&mut self, time: Time) {
        if self.last_time.replace(time) != Some(time) {
            let text = &mut self.last_time_text;
            let quote = if self.syntax == Syntax::JsonLines { "\"" } else { "" };
            text.clear();
            text.push_str(quote);
            match Timestamp::from_millisecond(time.0) {
                Ok(timestamp) => TIME_PRINTER.print_timestamp(&timestamp, &mut *text).expect("a string takes any text"),
                Err(_) => text.push_str(&time.to_string()),
            }
            text.push_str(quote);
        }
        self.pending.extend_from_slice(self.last_time_text.as_bytes());
    }
}

/// Quotes around every usual delimiter, since a spreadsheet may split on another one than ours.
fn push_cell(pending: &mut Vec<u8>, cell: &str) {
    // A fold has no early exit, so it is vectorised.
    let special = |byte: u8| (byte == b',') | (byte == b';') | (byte == b'"') | (byte < b' ');
    if cell.bytes().fold(false, |found, byte| found | special(byte)) {
        pending.push(b'"');
        pending.extend_from_slice(cell.replace('"', "\"\"").as_bytes());
        pending.push(b'"');
    } else {
        pending.extend_from_slice(cell.as_bytes());
    }
}
