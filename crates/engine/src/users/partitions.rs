//! Which users a node of a cluster remembers.

use std::str::FromStr;

use crate::keys::UserKey;
use crate::record::PARTITIONS;

/// One of several equal parts of the users, spelt as in `2/3`. By default, all of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Partitions {
    /// Counted from 0.
    part: u64,
    parts: u64,
}

impl Partitions {
    pub fn of(user: UserKey) -> u64 {
        user.0 % PARTITIONS
    }

    #[inline]
    pub fn has(self, user: UserKey) -> bool {
        self.parts == 1 || self.has_partition(Partitions::of(user))
    }

    pub fn iter(self) -> impl Iterator<Item = u64> {
        (0..PARTITIONS).filter(move |&partition| self.has_partition(partition))
    }

    pub(super) fn parts(self) -> u64 {
        self.parts
    }

    pub(super) fn has_partition(self, partition: u64) -> bool {
        partition % self.parts == self.part
    }
}

impl Default for Partitions {
    fn default() -> Partitions {
        Partitions { part: 0, parts: 1 }
    }
}

impl FromStr for Partitions {
    type Err = String;
    fn from_str(text: &str) -> Result<Partitions, String> {
        match text.split_once('/').map(|(part, parts)| (part.parse::<u64>(), parts.parse())) {
            Some((Ok(part @ 1..), Ok(parts @ ..=PARTITIONS))) if part <= parts => {
                Ok(Partitions { part: part - 1, parts })
            }
            _ => Err(format!("expected one of up to {PARTITIONS} parts, such as 2/3")),
        }
    }
}
