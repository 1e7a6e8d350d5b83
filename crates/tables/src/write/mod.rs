//! Writes any table, a field at a time, in the format that its extension names.

mod parquet;
mod text;

use std::path::{Path, PathBuf};

use masthead_engine::Time;
use tempfile::NamedTempFile;

use self::parquet::ParquetSink;
use self::text::{Compression, Syntax, TextSink};
use crate::Pool;
use crate::error::{Error, InFile, Result};

/// A column's type, for the formats that have types.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Time,
    Integer,
    Number,
    Text,
    Set,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Field<'a> {
    Time(Time),
    Integer(i32),
    Number(f64),
    /// Goes in a [`Kind::Number`] column, and has no decimal point in text.
    Whole(i64),
    Id(&'a str),
    Category(&'a str),
    Set(&'a [&'a str]),
    /// Goes in a [`Kind::Text`] column: in Parquet a repeated string costs far less than a repeated list.
    Pool(&'a Pool),
}

enum Sink {
    Text(Box<TextSink>),
    Parquet(Box<ParquetSink>),
}

pub(crate) struct TableWriter {
    path: PathBuf,
    sink: Sink,
    /// Beside the final path, so that renaming is atomic. It is deleted when dropped.
    draft: NamedTempFile,
    column: usize,
    rows: u64,
}

impl TableWriter {
    pub(crate) fn create(path: &Path, header: &[(String, Kind)]) -> Result<TableWriter> {
        let text_format = text_format(path)?;
        let draft = draft_beside(path)?;
        let file = draft.as_file().try_clone().in_file(path)?;
        let sink = match text_format {
            Some((syntax, compression)) => {
                Sink::Text(TextSink::new(file, syntax, compression, header).in_file(path)?.into())
            }
            None => Sink::Parquet(ParquetSink::new(file, header).in_file(path)?.into()),
        };
        Ok(TableWriter { path: path.into(), sink, draft, column: 0, rows: 0 })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Fills the row's next column, whose kind the field must fit. A number that is not finite is left empty.
    pub(crate) fn put(&mut self, field: Option<Field<'_>>) {
        let field = field.filter(|field| !matches!(field, Field::Number(number) if !number.is_finite()));
        match &mut self.sink {
            Sink::Text(sink) => sink.put(self.column, field),
            Sink::Parquet(sink) => match field {
                Some(Field::Whole(whole)) => sink.put(self.column, Some(Field::Number(whole as f64))),
                _ => sink.put(self.column, field),
            },
        }
        self.column += 1;
    }

    pub(crate) fn end_row(&mut self) -> Result<()> {
        self.column = 0;
        self.rows += 1;
        match &mut self.sink {
            Sink::Text(sink) => sink.end_row().in_file(&self.path),
            Sink::Parquet(sink) => sink.end_row().in_file(&self.path),
        }
    }

    pub(crate) fn finish(self) -> Result<u64> {
        match self.sink {
            Sink::Text(sink) => sink.finish().in_file(&self.path)?,
            Sink::Parquet(sink) => sink.finish().in_file(&self.path)?,
        }
        self.draft.as_file().sync_all().in_file(&self.path)?;
        self.draft.persist(&self.path).in_file(&self.path)?;
        Ok(self.rows)
    }
}

/// `None` for Parquet.
fn text_format(path: &Path) -> Result<Option<(Syntax, Compression)>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let (name, compression) = match name.rsplit_once('.') {
        Some((name, "gz")) => (name, Compression::Gzip),
        Some((name, "zst")) => (name, Compression::Zstd),
        _ => (name.as_str(), Compression::None),
    };
    match name.rsplit_once('.').map(|(_, extension)| extension) {
        Some("csv") => Ok(Some((Syntax::Delimited(b','), compression))),
        Some("tsv") => Ok(Some((Syntax::Delimited(b'\t'), compression))),
        Some("jsonl" | "ndjson") => Ok(Some((Syntax::JsonLines, compression))),
        Some("parquet") if compression == Compression::None => Ok(None),
        _ => Err(Error::new(
            path,
            "the name must end in .parquet, or in .csv, .tsv or .jsonl with an optional .gz or .zst",
        )),
    }
}

/// A hidden file to write and then `persist` as `path`. It is deleted if dropped.
pub fn draft_beside(path: &Path) -> Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if path.is_dir() {
        return Err(Error::new(path, "this is a folder"));
    }
    if !folder.is_dir() {
        return Err(Error::new(path, format_args!("there is no folder {}", folder.display())));
    }
    // The leading dot hides the draft from anyone who reads the folder as a table.
    let create = |draft: &Path| std::fs::File::create_new(draft);
    tempfile::Builder::new().prefix(".masthead-").suffix(".partial").make_in(folder, create).in_file(path)
}
