//! Who may do what.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use foldhash::HashMap;
use masthead_engine::access::{AccessKey, Role};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Right {
    /// Rank for any user, and send events for any module.
    Serve,
    /// Items and rules.
    Edit,
    /// Items and reports.
    Read,
    Monitor,
    /// Keys, models and the clock.
    Administer,
}

impl Right {
    pub fn holders(self) -> &'static [Role] {
        match self {
            Right::Serve => &[Role::Admin, Role::Serving],
            Right::Edit => &[Role::Admin, Role::Editor],
            Right::Read => &[Role::Admin, Role::Editor, Role::Monitor],
            Right::Monitor => &[Role::Admin, Role::Monitor],
            Right::Administer => &[Role::Admin],
        }
    }
}

/// Keys are looked up by their digests, so the time that a lookup takes says nothing about any key.
#[derive(Debug)]
pub(crate) struct Keyring {
    admin: [u8; 32],
    /// Each with its name.
    roles: HashMap<[u8; 32], (Role, String)>,
}

impl Keyring {
    pub fn new(admin_key: &str) -> Keyring {
        Keyring { admin: digest(admin_key.as_bytes()), roles: HashMap::default() }.with(&BTreeMap::new())
    }

    /// The admin key and `keys`.
    pub fn with(&self, keys: &BTreeMap<String, AccessKey>) -> Keyring {
        let named = keys.values().map(|key| (key.digest, (key.role, key.name.clone())));
        let roles = named.chain([(self.admin, (Role::Admin, "admin".into()))]).collect();
        Keyring { admin: self.admin, roles }
    }

    /// Its role and its name.
    pub fn find(&self, key: &[u8]) -> Option<&(Role, String)> {
        self.roles.get(&digest(key))
    }
}

pub(crate) fn new_key() -> String {
    format!("mh_{}", BASE64.encode(masthead_store::random::<24>()))
}

pub(crate) fn digest(key: &[u8]) -> [u8; 32] {
    blake3::hash(key).into()
}
