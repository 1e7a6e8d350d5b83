//! What a data folder draws once, and must keep for its tokens and user hashes to stay valid.

use masthead_engine::keys::UserKey;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::disk::Disk;
use crate::envelope::Format;

pub(crate) const NAME: &str = "secrets";
const FORMAT: Format = Format { magic: *b"MASTSCRT", version: 1 };

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Secrets {
    /// Every key for tokens and user hashes is derived from this. It never depends on a seed.
    pub root: [u8; 32],
    /// Salts the hash that gives a user their bucket.
    pub lot_salt: u64,
}

/// Turns a user's raw id into the key that stands for them in one folder's journal.
#[derive(Clone)]
pub struct UserHasher([u8; 32]);

impl UserHasher {
    pub fn key(&self, id: &str) -> UserKey {
        UserKey(u64::from_le_bytes(blake3::keyed_hash(&self.0, id.as_bytes()).as_bytes().as_chunks().0[0]))
    }
}

impl Secrets {
    /// Whether this is a server's data folder.
    pub fn are_in(disk: &dyn Disk) -> bool {
        disk.path(NAME).is_file()
    }

    pub fn user_hasher(&self) -> UserHasher {
        UserHasher(blake3::derive_key("masthead user hash 1", &self.root))
    }

    pub(crate) fn save(&self, disk: &dyn Disk) -> Result<(), Error> {
        disk.write(NAME, &FORMAT.wrap(self))
    }

    /// Reads the folder's secrets, or makes them if it is new. `seed` makes users' buckets repeatable.
    pub fn open(disk: &dyn Disk, seed: Option<u64>) -> Result<Secrets, Error> {
        let lost = |what| Error::Lost { path: disk.path(NAME), what };
        match disk.read(NAME).and_then(|bytes| FORMAT.unwrap(&bytes, disk.path(NAME))) {
            Err(error) if error.is_not_found() && crate::journal::segment_starts(disk)?.is_empty() => {
                let secrets =
                    Secrets { root: random(), lot_salt: seed.unwrap_or_else(|| u64::from_le_bytes(random())) };
                secrets.save(disk).map(|()| secrets)
            }
            Err(error) if error.is_not_found() => Err(lost("is missing, and the journal's user hashes depend on it")),
            Err(Error::Damaged(_)) => Err(lost("is damaged, and the journal's user hashes depend on it")),
            read => read,
        }
    }
}

/// Bytes that nobody can guess.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system has random numbers");
    bytes
}
