//! A frame is one write to the journal: a batch of records, compressed, behind a header that vouches for it.
//!
//! Each header says how much of the file was already synced when it was written. That is what tells a torn write,
//! which nothing later vouches for, from damage.

use std::ops::Range;

use masthead_engine::Record;

use crate::Position;

pub(super) const HEADER: usize = 20;
/// In place of the uncompressed size, marks the frame with which a repair covered some damage.
const HOLE: u32 = u32::MAX;

/// Five little-endian words: these four, and a checksum of them and of the frame's position.
struct Header {
    size: u32,
    uncompressed_size: u32,
    checksum: u32,
    synced: u32,
}

impl Header {
    fn encode(&self, position: Position) -> [u8; HEADER] {
        let words = [self.size, self.uncompressed_size, self.checksum, self.synced].map(u32::to_le_bytes);
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&position.to_le_bytes());
        hasher.update(words.as_flattened());
        let mut bytes = [0; HEADER];
        bytes[..16].copy_from_slice(words.as_flattened());
        bytes[16..].copy_from_slice(&hasher.finalize().to_le_bytes());
        bytes
    }

    fn decode(bytes: &[u8; HEADER], position: Position) -> Option<Header> {
        let word = |at: usize| u32::from_le_bytes(bytes.as_chunks().0[at]);
        let header = Header { size: word(0), uncompressed_size: word(1), checksum: word(2), synced: word(3) };
        (header.encode(position) == *bytes).then_some(header)
    }
}

/// Encodes frames, in buffers that it keeps.
#[derive(Default)]
pub(super) struct Encoder {
    plain: Vec<u8>,
    frame: Vec<u8>,
}

impl Encoder {
    pub fn frame(&mut self, records: &[Record], position: Position, synced: u64) -> &[u8] {
        self.plain.clear();
        postcard::to_extend(records, &mut self.plain).expect("records serialise");
        let room = HEADER + lz4_flex::block::get_maximum_output_size(self.plain.len());
        self.frame.resize(room.max(self.frame.len()), 0);
        let size = lz4_flex::block::compress_into(&self.plain, &mut self.frame[HEADER..])
            .expect("there is room for the worst case");
        let (header, payload) = self.frame.split_at_mut(HEADER);
        let (size, checksum) = (size as u32, crc32fast::hash(&payload[..size]));
        let uncompressed_size = self.plain.len() as u32;
        header.copy_from_slice(&Header { size, uncompressed_size, checksum, synced: synced as u32 }.encode(position));
        &self.frame[..HEADER + size as usize]
    }
}

/// An empty frame. Written after a sync, it vouches for the frame before it even if no other ever follows.
pub(super) fn seal(position: Position, synced: u64) -> [u8; HEADER] {
    Header { size: 0, uncompressed_size: 0, checksum: crc32fast::hash(&[]), synced: synced as u32 }.encode(position)
}

/// A header that makes readers step over `bytes` of a segment, and say so.
pub(super) fn hole(segment_start: Position, bytes: &Range<usize>) -> [u8; HEADER] {
    let size = (bytes.len() - HEADER) as u32;
    Header { size, uncompressed_size: HOLE, checksum: 0, synced: 0 }.encode(segment_start + bytes.start as u64)
}

pub(super) struct Payload<'a> {
    compressed: &'a [u8],
    uncompressed_size: usize,
}

impl Payload<'_> {
    pub fn records(&self) -> Option<Vec<Record>> {
        postcard::from_bytes(&lz4_flex::block::decompress(self.compressed, self.uncompressed_size).ok()?).ok()
    }
}

pub(super) enum Found<'a> {
    Records(Payload<'a>),
    Seal,
    Hole,
    Damage,
}

/// Walks the frames of a segment, giving the bytes that each covers. It ends at a torn write.
pub(super) struct Frames<'a> {
    pub bytes: &'a [u8],
    pub segment_start: Position,
    pub offset: usize,
    /// The length that is known from elsewhere to have been synced.
    pub durable: usize,
}

impl<'a> Frames<'a> {
    fn parse(&self, offset: usize) -> Option<(Header, Found<'a>)> {
        let (header, rest) = self.bytes.get(offset..)?.split_first_chunk()?;
        let header = Header::decode(header, self.segment_start + offset as u64)?;
        let compressed = rest.get(..header.size as usize)?;
        let found = match header.uncompressed_size {
            HOLE => Found::Hole,
            _ if crc32fast::hash(compressed) != header.checksum => return None,
            0 => Found::Seal,
            size => Found::Records(Payload { compressed, uncompressed_size: size as usize }),
        };
        Some((header, found))
    }

    /// Where the damage that begins at `bad` ends, or none if those bytes were never synced.
    fn end_of_damage(&self, bad: usize) -> Option<usize> {
        let mut later = (bad + HEADER..self.bytes.len()).filter_map(|offset| Some((offset, self.parse(offset)?.0)));
        let first = later.next();
        if bad < self.durable {
            return Some(first.map_or(self.durable, |(offset, _)| offset));
        }
        let (resume, header) = first?;
        std::iter::once(header)
            .chain(later.map(|(_, header)| header))
            .any(|header| header.synced as usize > bad)
            .then_some(resume)
    }
}

impl<'a> Iterator for Frames<'a> {
    type Item = (Range<usize>, Found<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let start = self.offset;
        let (end, found) = match self.parse(start) {
            Some((header, found)) => (start + HEADER + header.size as usize, found),
            None => (self.end_of_damage(start)?, Found::Damage),
        };
        self.offset = end;
        Some((start..end, found))
    }
}
