//! Who may do what.

use std::collections::BTreeMap;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use foldhash::HashMap;
use masthead_engine::Time;
use masthead_engine::access::{Credential, Role, Secret};
use serde::{Deserialize, Serialize};

/// Who holds the admin key. It signs in to the console with that as its password.
pub(crate) const ADMIN: &str = "admin";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Right {
    /// Rank for any user, and send events for any module.
    Serve,
    /// Items and rules.
    Edit,
    /// Items and reports.
    Read,
    Monitor,
    /// Keys, accounts, models, the site's settings and the clock.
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

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Holder {
    pub name: String,
    pub role: Role,
}

/// Sealed, it is the console's cookie. It ends when its account is removed or its password changes.
#[derive(Serialize, Deserialize)]
pub(crate) struct Session {
    name: String,
    secret: [u8; 32],
    /// By the system's clock.
    ends: Time,
}

/// Keys are looked up by their digests, so the time that a lookup takes says nothing about any key.
#[derive(Debug)]
pub(crate) struct Keyring {
    admin: [u8; 32],
    keys: HashMap<[u8; 32], Holder>,
    /// By name.
    accounts: HashMap<String, (Role, Secret)>,
}

impl Keyring {
    pub fn new(admin_key: &str) -> Keyring {
        Keyring { admin: digest(admin_key.as_bytes()), keys: HashMap::default(), accounts: HashMap::default() }
    }

    /// The admin key and `credentials`.
    pub fn with(&self, credentials: &BTreeMap<String, Credential>) -> Keyring {
        let mut keys = HashMap::from_iter([(self.admin, Holder { name: ADMIN.into(), role: Role::Admin })]);
        let mut accounts = HashMap::from_iter([(ADMIN.into(), (Role::Admin, Secret::Key(self.admin)))]);
        for Credential { name, role, secret, .. } in credentials.values().cloned() {
            match secret {
                Secret::Key(digest) => drop(keys.insert(digest, Holder { name, role })),
                Secret::Password(_) => drop(accounts.insert(name, (role, secret))),
            }
        }
        Keyring { admin: self.admin, keys, accounts }
    }

    pub fn find(&self, key: &[u8]) -> Option<&Holder> {
        self.keys.get(&digest(key))
    }

    /// It takes tens of milliseconds, whether or not there is such an account.
    pub fn knows_password(&self, name: &str, password: &str) -> bool {
        match self.accounts.get(name) {
            Some((_, Secret::Password(hash))) => PasswordHash::new(hash)
                .is_ok_and(|hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok()),
            Some((_, Secret::Key(key))) => *key == digest(password.trim().as_bytes()),
            None => {
                std::hint::black_box(hash_password(password));
                false
            }
        }
    }

    pub fn session(&self, name: &str, ends: Time) -> Option<Session> {
        let secret = match &self.accounts.get(name)?.1 {
            Secret::Key(key) => *key,
            Secret::Password(hash) => digest(hash.as_bytes()),
        };
        Some(Session { name: name.into(), secret, ends })
    }

    pub fn resume(&self, session: Session, now: Time) -> Option<Holder> {
        let is_current = now < session.ends && self.session(&session.name, now)?.secret == session.secret;
        is_current.then(|| Holder { role: self.accounts[&session.name].0, name: session.name })
    }
}

pub(crate) fn hash_password(password: &str) -> Secret {
    let hash = Argon2::default().hash_password(password.as_bytes()).expect("a password of any usual length hashes");
    Secret::Password(hash.to_string())
}

pub(crate) fn new_key() -> String {
    format!("mh_{}", BASE64.encode(masthead_store::random::<24>()))
}

pub(crate) fn digest(key: &[u8]) -> [u8; 32] {
    blake3::hash(key).into()
}
