//! How every file of ours begins: a magic number, a format version, the contents and a checksum of all three.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Damage, Error};

pub struct Format {
    pub magic: [u8; 8],
    pub version: u32,
}

impl Format {
    /// The bytes that wrapping adds.
    pub const OVERHEAD: usize = 16;

    pub fn wrap(&self, contents: &impl Serialize) -> Vec<u8> {
        let mut bytes = [&self.magic[..], &self.version.to_le_bytes()].concat();
        postcard::to_extend(contents, &mut bytes).expect("stored types serialise");
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    pub fn unwrap<T: DeserializeOwned>(&self, bytes: &[u8], path: PathBuf) -> Result<T, Error> {
        let intact = (bytes.split_last_chunk())
            .filter(|(body, checksum)| crc32fast::hash(body) == u32::from_le_bytes(**checksum))
            .and_then(|(body, _)| body.strip_prefix(&self.magic)?.split_first_chunk())
            .map(|(version, contents)| (u32::from_le_bytes(*version), contents));
        match intact {
            Some((version, _)) if version > self.version => Err(Error::NewerFormat { path, version }),
            _ => (intact.and_then(|(_, contents)| postcard::from_bytes(contents).ok()))
                .ok_or(Error::Damaged(Damage { path, bytes: None })),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT: Format = Format { magic: *b"MASTTEST", version: 1 };

    #[test]
    fn any_changed_byte_is_damage_and_a_later_version_is_not() {
        let bytes = FORMAT.wrap(&7_u8);
        assert_eq!(FORMAT.unwrap::<u8>(&bytes, "f".into()).unwrap(), 7);
        for at in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[at] ^= 2;
            assert!(matches!(FORMAT.unwrap::<u8>(&changed, "f".into()), Err(Error::Damaged(_))));
        }
        let later = Format { version: 2, ..FORMAT }.wrap(&7_u8);
        assert!(matches!(FORMAT.unwrap::<u8>(&later, "f".into()), Err(Error::NewerFormat { version: 2, .. })));
    }
}
