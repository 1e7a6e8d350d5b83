//! The keys that callers present. Only a digest of each is kept.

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
pub struct AccessKey {
    pub name: String,
    pub role: Role,
    pub created: Time,
    pub digest: [u8; 32],
}
