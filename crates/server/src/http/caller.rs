//! Who is asking.

use axum::http::{HeaderMap, header};

use super::Problem;
use super::session::signed_in;
use crate::Service;
use crate::access::{Holder, Right};

/// Who is ranking or sending events.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caller {
    Site,
    /// Has no key, and so may use public modules only.
    Public,
}

impl Caller {
    pub fn of(service: &Service, headers: &HeaderMap) -> Result<Caller, Problem> {
        if headers.contains_key(header::AUTHORIZATION) {
            return require(service, headers, Right::Serve).map(|()| Caller::Site);
        }
        match service.ranker.load().basis().config.modules.values().any(|module| module.public) {
            true => Ok(Caller::Public),
            false => Err(Problem::unauthorized(format!("{SEND_A_KEY}, or open the module to browsers in the console"))),
        }
    }

    pub fn may_use(self, service: &Service, module: &str) -> bool {
        self == Caller::Site || service.ranker.load().basis().config.modules.get(module).is_some_and(|own| own.public)
    }
}

const SEND_A_KEY: &str = "send a key, as `Authorization: Bearer KEY`";

pub(super) fn require(service: &Service, headers: &HeaderMap, right: Right) -> Result<(), Problem> {
    with_holder(service, headers, right, |_| ())
}

/// Whoever has the key, or else is signed in to the console, if they have the right.
pub(super) fn holder(service: &Service, headers: &HeaderMap, right: Right) -> Result<Holder, Problem> {
    with_holder(service, headers, right, Holder::clone)
}

fn with_holder<T>(service: &Service, headers: &HeaderMap, right: Right, read: fn(&Holder) -> T) -> Result<T, Problem> {
    let read = |holder: &Holder| check_right(holder, right).map(|()| read(holder));
    let Some(authorization) = headers.get(header::AUTHORIZATION) else {
        return read(&signed_in(service, headers).ok_or_else(|| Problem::unauthorized(SEND_A_KEY))?);
    };
    let key = (authorization.as_bytes().split_at_checked("Bearer ".len()))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "))
        .ok_or_else(|| Problem::unauthorized(SEND_A_KEY))?
        .1;
    read(service.keyring.load().find(key.trim_ascii()).ok_or_else(|| Problem::unauthorized("the key is not known"))?)
}

pub(super) fn check_right(Holder { role, .. }: &Holder, right: Right) -> Result<(), Problem> {
    if right.holders().contains(role) {
        return Ok(());
    }
    Err(Problem::forbidden(
        format!("your role is {role:?}, and this needs one of {:?}", right.holders()).to_lowercase(),
    ))
}
