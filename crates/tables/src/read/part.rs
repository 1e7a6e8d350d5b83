//! Finds a table's files, and tells their formats apart.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::arrow::{Frame, runs};
use super::blocks::{self, Block, Blocks};
use super::delimited::Dialect;
use super::foreign::{Foreign, Translation};
use super::header::Naming;
use super::json::Keys;
use super::parquet::Parquet;
use super::row::{Cell, Row, Rows};
use super::{Column, ReadOptions};
use crate::error::{Error, InFile, Result};
use crate::names::Layout;
use crate::spelling::Spelling;

/// What Hive and Spark name the folder of rows that lack a value.
const MISSING_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// One file of a table.
pub(super) struct Part {
    pub path: PathBuf,
    pub bytes: u64,
    /// The file's own column names, then those that its folders give it.
    pub header: Vec<String>,
    /// The table's column for each name in the header.
    pub columns: Vec<Option<Column>>,
    pub spelling: Spelling,
    pub skips_zeros: bool,
    folder_values: Vec<String>,
    format: Format,
}

enum Format {
    Delimited(Dialect),
    JsonLines(Keys),
    Parquet(Parquet),
    Frame(Frame),
    Foreign(Translation),
}

/// A run of rows that one thread parses.
pub(super) struct Chunk<'t> {
    part: &'t Part,
    content: Content<'t>,
    /// Its share of the file on disk.
    pub bytes: u64,
}

enum Content<'t> {
    Delimited(&'t Dialect, Block),
    JsonLines(&'t Keys, Block),
    RowGroup(&'t Parquet, usize, Range<usize>),
    Frame(&'t Frame, Range<usize>),
    Foreign(&'t Translation, Block),
}

/// The parts in the order of their paths. Empty files, which writers of parts leave behind, are skipped.
pub(super) fn open_all(path: &Path, kind: (&Naming, Layout), options: &ReadOptions) -> Result<Vec<Part>> {
    if let Some((_, frame)) = options.frames.iter().find(|(name, _)| name == path) {
        let header = frame.schema.fields().iter().map(|field| field.name().clone()).collect();
        return Ok(vec![Part::new(
            path.into(),
            frame.rows() as u64,
            header,
            spelling(options),
            Format::Frame(frame.clone()),
        )]);
    }
    let mut files = Vec::new();
    find_files(path, &[], &mut files)?;
    let opened = files.into_iter().map(|(file, folders)| Part::open(file, folders, kind, options));
    let parts: Vec<_> = opened.filter_map(Result::transpose).collect::<Result<_>>()?;
    if parts.is_empty() {
        return Err(Error::new(path, if path.is_dir() { "the folder holds no table" } else { "the file is empty" }));
    }
    Ok(parts)
}

fn spelling(options: &ReadOptions) -> Spelling {
    Spelling { decimal: options.decimal, doubts_points: false, time: options.time_format.clone() }
}

/// The keys and values of the `key=value` folders above a file.
type Folders = Vec<(String, String)>;

fn find_files(path: &Path, above: &[(String, String)], files: &mut Vec<(PathBuf, Folders)>) -> Result<()> {
    let kind = path.metadata().in_file(path)?.file_type();
    if kind.is_file() {
        files.push((path.into(), above.into()));
        return Ok(());
    }
    if !kind.is_dir() {
        return Err(Error::new(path, "a table is read more than once, so it must be a file or a folder, not a pipe"));
    }
    let entries = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.in_file(path)?;
    entries.sort();
    for entry in entries {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        if name == "_delta_log" {
            return Err(Error::new(path, "a Delta table keeps deleted rows among its files; save it as plain Parquet"));
        }
        if !name.starts_with(['.', '_']) {
            let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            let pair =
                name.split_once('=').filter(|_| entry.is_dir()).map(|(key, value)| (decoded(key), decoded(value)));
            find_files(&entry, &above.iter().cloned().chain(pair).collect::<Folders>(), files)?;
        }
    }
    Ok(())
}

impl Part {
    /// The format goes by content, since parts often have no extension.
    fn open(
        path: PathBuf,
        mut folders: Folders,
        (naming, layout): (&Naming, Layout),
        options: &ReadOptions,
    ) -> Result<Option<Part>> {
        let bytes = path.metadata().in_file(&path)?.len();
        let (mut spelling, head) = (spelling(options), blocks::head(&path)?);
        let (format, mut header) = match head.trim_ascii_start() {
            [] => return Ok(None),
            [b'P', b'A', b'R', b'1', ..] => Parquet::open(&path).map(|(file, names)| (Format::Parquet(file), names))?,
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                return Err(Error::new(&path, "this is a workbook or a zip archive; save the table in it as CSV"));
            }
            [b'B', b'Z', b'h', b'1'..=b'9', ..] | [0xfd, b'7', b'z', b'X', b'Z', ..] => {
                return Err(Error::new(&path, "only gzip and zstd compression can be read; unpack the file first"));
            }
            [b'[', rest @ ..] if matches!(rest.trim_ascii_start(), [b'{' | b']', ..]) => {
                return Err(Error::new(
                    &path,
                    "this is one JSON list; JSON Lines has an object on each line (jq -c '.[]')",
                ));
            }
            start if let Some(foreign) = Foreign::of(start) => {
                Translation::open(&path, foreign, layout).map(|(own, names)| (Format::Foreign(own), names))?
            }
            [b'{', ..] => Keys::find(&path).map(|(keys, names)| (Format::JsonLines(keys), names))?,
            _ => {
                let (dialect, names) = Dialect::detect(&path, &head, naming, &mut spelling)?;
                (Format::Delimited(dialect), names)
            }
        };
        folders.retain(|(key, _)| !header.contains(key));
        let (keys, folder_values): (Vec<_>, _) = folders.into_iter().unzip();
        header.extend(keys);
        Ok(Some(Part { folder_values, ..Part::new(path, bytes, header, spelling, format) }))
    }

    fn new(path: PathBuf, bytes: u64, header: Vec<String>, spelling: Spelling, format: Format) -> Part {
        Part {
            path,
            bytes,
            header,
            columns: Vec::new(),
            spelling,
            skips_zeros: false,
            folder_values: Vec::new(),
            format,
        }
    }

    /// Whether each of its columns has one type.
    pub(super) fn is_typed(&self) -> bool {
        matches!(self.format, Format::Parquet(_) | Format::Frame(_))
    }

    pub(super) fn foreign(&self) -> Option<Foreign> {
        if let Format::Foreign(translation) = &self.format { Some(translation.foreign) } else { None }
    }

    pub(super) fn stated_rows(&self) -> Option<usize> {
        match &self.format {
            Format::Parquet(file) => file.stated_rows(),
            Format::Frame(frame) => Some(frame.rows()),
            _ => None,
        }
    }

    pub(super) fn chunks(&self) -> Box<dyn Iterator<Item = Result<Chunk<'_>>> + Send + '_> {
        let chunk = move |bytes, content| Chunk { part: self, content, bytes };
        match &self.format {
            Format::Delimited(dialect) => Box::new(
                dialect
                    .blocks(&self.path)
                    .map(move |b| b.map(|b| chunk(b.bytes_on_disk, Content::Delimited(dialect, b)))),
            ),
            Format::JsonLines(keys) => Box::new(
                Blocks::of_lines(&self.path)
                    .map(move |b| b.map(|b| chunk(b.bytes_on_disk, Content::JsonLines(keys, b)))),
            ),
            Format::Foreign(own) => Box::new(
                Blocks::of_lines(&self.path).map(move |b| b.map(|b| chunk(b.bytes_on_disk, Content::Foreign(own, b)))),
            ),
            Format::Parquet(file) => Box::new(
                file.runs().map(move |(group, run, bytes)| Ok(chunk(bytes, Content::RowGroup(file, group, run)))),
            ),
            Format::Frame(frame) => {
                Box::new(runs(frame.rows()).map(move |run| Ok(chunk(run.len() as u64, Content::Frame(frame, run)))))
            }
        }
    }
}

impl Chunk<'_> {
    pub(super) fn visit_rows(
        &self,
        names: &[String],
        wanted: &[Column],
        visit: &mut dyn FnMut(&Row<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let part = self.part;
        let mut is_wanted = vec![false; names.len()];
        wanted.iter().for_each(|column| is_wanted[column.0] = true);
        let mut targets: Vec<_> = part.columns.iter().map(|column| column.filter(|c| is_wanted[c.0])).collect();
        let folder_targets = targets.split_off(targets.len() - part.folder_values.len());
        let mut blank = vec![Cell::Empty; names.len()];
        for (column, value) in folder_targets.into_iter().zip(&part.folder_values) {
            if let Some(column) = column.filter(|_| value != MISSING_PARTITION) {
                blank[column.0] = Cell::Untyped(Cow::Borrowed(value));
            }
        }
        let rows = Rows { part, names, targets: &targets, blank: &blank };
        match &self.content {
            Content::Delimited(dialect, block) => dialect.visit_rows(block, &rows, visit),
            Content::JsonLines(keys, block) => keys.visit_rows(block, &rows, visit),
            Content::RowGroup(file, group, run) => file.visit_rows((*group, run), &rows, visit),
            Content::Frame(frame, run) => frame.visit_rows(run, &rows, visit),
            Content::Foreign(translation, block) => translation.visit_rows(block, &rows, visit),
        }
    }
}
