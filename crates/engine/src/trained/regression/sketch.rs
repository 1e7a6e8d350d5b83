//! Packs a row into few bytes: two for a column whose value is 1, and four for any other.

use super::{Entry, Sketch};

pub(super) const BYTES: usize = 100;
/// Set in a column's number if a value follows. No row is so wide as to need it.
const HAS_VALUE: u16 = 1 << 15;

fn bytes_of(entry: &Entry) -> usize {
    if entry.1 == 1.0 { 2 } else { 4 }
}

/// The entries of greatest size that pack into `room`, in order of column.
pub(super) fn fitting(row: &[Entry], mut room: usize) -> Vec<Entry> {
    let mut kept: Vec<_> = row.iter().copied().filter(|entry| entry.1 != 0.0).collect();
    if kept.iter().map(bytes_of).sum::<usize>() > room {
        kept.sort_by(|one, other| other.1.abs().total_cmp(&one.1.abs()));
        kept.retain(|entry| room.checked_sub(bytes_of(entry)).map(|left| room = left).is_some());
        kept.sort_unstable_by_key(|entry| entry.0);
    }
    kept
}

/// A value keeps the upper half of its bits, rounded, which is right to 0.4%.
pub(super) fn pack(row: &[Entry], bytes: &mut Sketch) {
    for &(column, value) in row {
        let (column, upper_half) = (column as u16, ((value.to_bits() + 0x8000) >> 16) as u16);
        let words: &[u16] = if value == 1.0 { &[column] } else { &[column | HAS_VALUE, upper_half] };
        bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    }
}

pub(super) fn unpack(bytes: &[u8], width: usize) -> Option<Vec<Entry>> {
    let (words, []) = bytes.as_chunks() else { return None };
    let (mut words, mut row) = (words.iter().map(|word| u16::from_le_bytes(*word)), Vec::new());
    while let Some(word) = words.next() {
        let value = if word & HAS_VALUE == 0 { 1.0 } else { f32::from_bits(u32::from(words.next()?) << 16) };
        row.push((u32::from(word & !HAS_VALUE), value));
    }
    row.iter().all(|&(column, value)| (column as usize) < width && value.is_finite()).then_some(row)
}
