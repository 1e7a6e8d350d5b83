//! The keys that programs present, and the accounts that people sign in to. Only a hash of each secret is kept.

use serde::{Deserialize, Serialize};

use crate::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// May do everything.
    Admin,
    /// Changes items, and reads them and reports.
    Editor,
    /// Ranks for any user, and sends events.
    Serving,
    /// Reads items, reports and metrics.
    Monitor,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Credential {
    pub name: String,
    pub role: Role,
    pub created: Time,
    pub secret: Secret,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Secret {
    /// A key's digest.
    Key([u8; 32]),
    /// An account's password hash, as a PHC string.
    Password(String),
}
