//! Who is asking.

use axum::http::{HeaderMap, header};

use super::Problem;
use crate::Service;
use crate::access::Right;

/// Who is ranking or sending events.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caller {
    Site,
    /// Has no key, and so may use public modules only.
    Public,
}

impl Caller {
    pub fn of(service: &Service, headers: &HeaderMap) -> Result<Caller, Problem> {
        if !headers.contains_key(header::AUTHORIZATION) && service.config.modules.values().any(|module| module.public) {
            return Ok(Caller::Public);
        }
        require(service, headers, Right::Serve).map(|()| Caller::Site)
    }

    pub fn may_use(self, service: &Service, module: &str) -> bool {
        self == Caller::Site || service.config.modules.get(module).is_some_and(|module| module.public)
    }
}

pub(super) fn require(service: &Service, headers: &HeaderMap, right: Right) -> Result<(), Problem> {
    holder(service, headers, right, |_| ())
}

/// Lends the name of a key that has the right.
pub(super) fn holder<T>(
    service: &Service,
    headers: &HeaderMap,
    right: Right,
    read: impl FnOnce(&str) -> T,
) -> Result<T, Problem> {
    let key = (headers.get(header::AUTHORIZATION))
        .and_then(|value| value.as_bytes().split_at_checked("Bearer ".len()))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "))
        .ok_or_else(|| Problem::unauthorized("send a key, as `Authorization: Bearer KEY`"))?
        .1;
    let keyring = service.keyring.load();
    let (role, name) = keyring.find(key.trim_ascii()).ok_or_else(|| Problem::unauthorized("the key is not known"))?;
    if right.holders().contains(role) {
        return Ok(read(name));
    }
    Err(Problem::forbidden(
        format!("the key's role is {role:?}, and this call needs one of {:?}", right.holders()).to_lowercase(),
    ))
}
