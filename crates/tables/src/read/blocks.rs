//! Unpacks a text file and cuts it into blocks of whole rows.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use crate::error::{Error, InFile, Place, Result};

/// Small enough to be parsed from the processor's cache.
const BLOCK_BYTES: usize = 512 << 10;
const HEAD_BYTES: u64 = 256 << 10;
const ROW_LIMIT_MIB: usize = 16;

pub(super) struct Block {
    content: Vec<u8>,
    pub first_line: u64,
    newline: u8,
    pub bytes_on_disk: u64,
}

impl Block {
    pub(super) fn text(&self, file: &Path) -> Result<&str> {
        str::from_utf8(&self.content).map_err(|error| not_utf8(file).at(self.place(error.valid_up_to())))
    }

    pub(super) fn place(&self, offset: usize) -> Place {
        Place::Line(self.first_line + count(self.newline, &self.content[..offset]))
    }
}

pub(super) fn not_utf8(file: &Path) -> Error {
    Error::new(file, "the text is not UTF-8; save the file as CSV UTF-8")
}

pub(super) fn count(byte: u8, text: &[u8]) -> u64 {
    memchr::memchr_iter(byte, text).count() as u64
}

/// The start of a file's content, from which its format is told.
pub(super) fn head(path: &Path) -> Result<Vec<u8>> {
    let (mut head, mut text) = (Vec::new(), Unpacked::open(path).in_file(path)?.text);
    // A table with thousands of columns needs more than the usual bytes to show its header and a few rows.
    let enough =
        |head: &[u8]| head.len() >= ROW_LIMIT_MIB << 20 || memchr::memchr2_iter(b'\n', b'\r', head).nth(8).is_some();
    while text.by_ref().take(HEAD_BYTES).read_to_end(&mut head).in_file(path)? > 0 && !enough(&head) {}
    if head.len() >= ROW_LIMIT_MIB << 20 && memchr::memchr2(b'\n', b'\r', &head).is_none() {
        let cause = format!("the row is over the limit of {ROW_LIMIT_MIB} MiB");
        return Err(Error::new(path, cause).at(Place::Line(1)));
    }
    Ok(head)
}

/// A file's content as UTF-8.
struct Unpacked {
    text: Box<dyn Read + Send>,
    /// Shares its position with the handle being read.
    file: File,
}

impl Unpacked {
    fn open(path: &Path) -> io::Result<Unpacked> {
        let file = File::open(path)?;
        let mut packed = BufReader::with_capacity(64 << 10, file.try_clone()?);
        let bytes: Box<dyn Read + Send> = match packed.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(packed)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Box::new(zstd::Decoder::with_buffer(packed)?)
            }
            _ => Box::new(packed),
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Unpacked { text: Box::new(text), file })
    }
}

/// Where rows start in a file, and how they end.
#[derive(Clone, Copy)]
pub(super) struct Framing {
    pub skipped_bytes: u64,
    pub first_line: u64,
    pub newline: u8,
}

/// Stops after an error. `cut` gives the length of the whole rows that a text starts with.
pub(super) struct Blocks<'p, F> {
    path: &'p Path,
    framing: Framing,
    cut: F,
    unpacked: Option<Unpacked>,
    position: u64,
    partial_row: Vec<u8>,
    ended: bool,
}

impl<'p> Blocks<'p, fn(&[u8]) -> Option<usize>> {
    pub(super) fn of_lines(path: &'p Path) -> Self {
        let framing = Framing { skipped_bytes: 0, first_line: 1, newline: b'\n' };
        Blocks::new(path, framing, |text| memchr::memrchr(b'\n', text).map(|end| end + 1))
    }
}

impl<'p, F: Fn(&[u8]) -> Option<usize>> Blocks<'p, F> {
    pub(super) fn new(path: &'p Path, framing: Framing, cut: F) -> Self {
        Blocks { path, framing, cut, unpacked: None, position: 0, partial_row: Vec::new(), ended: false }
    }

    fn read(&mut self) -> io::Result<Block> {
        let unpacked = match &mut self.unpacked {
            Some(unpacked) => unpacked,
            unopened => {
                let unpacked = unopened.insert(Unpacked::open(self.path)?);
                io::copy(&mut unpacked.text.by_ref().take(self.framing.skipped_bytes), &mut io::sink())?;
                unpacked
            }
        };
        let mut content = Vec::with_capacity(self.partial_row.len() + BLOCK_BYTES);
        content.append(&mut self.partial_row);
        loop {
            self.ended = unpacked.text.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut content)? < BLOCK_BYTES;
            if let Some(end) = if self.ended { Some(content.len()) } else { (self.cut)(&content) } {
                self.partial_row.extend(content.drain(end..));
                break;
            }
            if content.len() > ROW_LIMIT_MIB << 20 {
                let cause = format!("the row is over the limit of {ROW_LIMIT_MIB} MiB; is a closing quote missing?");
                return Err(io::Error::other(cause));
            }
        }
        let Framing { first_line, newline, .. } = self.framing;
        self.framing.first_line += count(newline, &content);
        let before = std::mem::replace(&mut self.position, unpacked.file.stream_position()?);
        Ok(Block { content, first_line, newline, bytes_on_disk: self.position - before })
    }
}

impl<F: Fn(&[u8]) -> Option<usize>> Iterator for Blocks<'_, F> {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Result<Block>> {
        (!self.ended).then(|| {
            self.read().map_err(|cause| {
                self.ended = true;
                Error::new(self.path, cause).at(Place::Line(self.framing.first_line))
            })
        })
    }
}
