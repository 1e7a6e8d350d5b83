//! What the folder's secret protects: visit tokens, visitor ids, sessions and the hashes of user ids.

use aes_siv::KeyInit;
use aes_siv::siv::Aes128Siv;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use masthead_engine::join::Ticket;
use masthead_engine::rank::User;
use masthead_store::{Secrets, UserHasher, random};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::access::Session;

/// The token of a visit that is served and not journaled.
pub(crate) const NOT_COUNTED: &str = "not-counted";
const TAG: usize = 16;
const NO_HEADERS: [&[u8]; 0] = [];

/// Each purpose has its own key, and each key's name carries the version of its format.
pub(crate) struct Tokens {
    visits: Cipher,
    visitors: Cipher,
    sessions: Cipher,
    users: UserHasher,
    lot_salt: u64,
    /// What the site signs user tokens with.
    pub signing_key: String,
}

impl Tokens {
    pub fn new(secrets: &Secrets) -> Tokens {
        let derive = |purpose| blake3::derive_key(purpose, &secrets.root);
        Tokens {
            visits: Cipher(derive("masthead visit token 1")),
            visitors: Cipher(derive("masthead visitor id 1")),
            sessions: Cipher(derive("masthead session 1")),
            users: secrets.user_hasher(),
            lot_salt: secrets.lot_salt,
            signing_key: BASE64.encode(derive("masthead user token 1")),
        }
    }

    pub fn seal(&self, ticket: &Ticket) -> String {
        self.visits.seal_value(ticket)
    }

    pub fn open(&self, token: &str) -> Option<Ticket> {
        self.visits.open_value(token)
    }

    pub fn seal_session(&self, session: &Session) -> String {
        self.sessions.seal_value(session)
    }

    pub fn open_session(&self, cookie: &str) -> Option<Session> {
        self.sessions.open_value(cookie)
    }

    pub fn new_visitor(&self) -> String {
        self.visitors.seal(random::<{ TAG + 16 }>().to_vec())
    }

    pub fn issued_visitor(&self, id: &str) -> bool {
        self.visitors.open(id).is_some()
    }

    /// The raw id goes no further than this.
    pub fn user(&self, id: &str) -> User {
        User { key: self.users.key(id), lot: xxhash_rust::xxh3::xxh3_64_with_seed(id.as_bytes(), self.lot_salt) }
    }
}

/// AES-SIV, which needs no nonce when messages never repeat, and so adds only its tag.
struct Cipher([u8; 32]);

impl Cipher {
    fn seal_value(&self, value: &impl Serialize) -> String {
        let mut bytes = Vec::with_capacity(128);
        bytes.extend([0; TAG]);
        postcard::to_extend(value, &mut bytes).expect("tickets and sessions serialise");
        self.seal(bytes)
    }

    fn open_value<T: DeserializeOwned>(&self, text: &str) -> Option<T> {
        postcard::from_bytes(&self.open(text)?).ok()
    }

    /// The first [`TAG`] bytes are room for the tag.
    fn seal(&self, mut bytes: Vec<u8>) -> String {
        let (room, message) = bytes.split_at_mut(TAG);
        let tag = Aes128Siv::new(&self.0.into()).encrypt_inout_detached(NO_HEADERS, message.into());
        room.copy_from_slice(&tag.expect("only too many headers can fail"));
        BASE64.encode(bytes)
    }

    fn open(&self, text: &str) -> Option<Vec<u8>> {
        Aes128Siv::new(&self.0.into()).decrypt(NO_HEADERS, &BASE64.decode(text).ok()?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_text_opens_only_unaltered_and_for_its_own_purpose_and_folder() {
        let [tokens, elsewhere] = [1, 2].map(|byte| Tokens::new(&Secrets { root: [byte; 32], lot_salt: 0 }));
        let visitor = tokens.new_visitor();
        assert!(tokens.issued_visitor(&visitor) && !elsewhere.issued_visitor(&visitor));
        assert!(tokens.visits.open(&visitor).is_none());
        for at in 0..visitor.len() {
            let mut altered = visitor.clone();
            altered.replace_range(at..=at, if &visitor[at..=at] == "A" { "B" } else { "A" });
            assert!(!tokens.issued_visitor(&altered) && !tokens.issued_visitor(&visitor[..at]));
        }
        assert_ne!(tokens.user("u7").key, elsewhere.user("u7").key);
    }
}
