//! `/v1/keys`, `/v1/accounts` and `/v1/signing-key`. Keys and accounts share their names, by which rules' trails know them.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use masthead_engine::access::{Credential, Role, Secret};
use masthead_engine::limits;
use masthead_engine::record::Control;
use serde::Deserialize;
use serde_json::json;

use super::caller::{check_right, holder, require};
use super::extract::{Named, named};
use super::session::check_password;
use super::{Problem, body};
use crate::Service;
use crate::access::{ADMIN, Right, digest, hash_password, new_key};
use crate::guards::Client;

const SHORTEST_PASSWORD: usize = 10;

/// Which of the two a route is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Key,
    Account,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `name` and `role`")]
struct KeyRequest {
    name: String,
    role: Role,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `name`, `role` and `password`")]
struct AccountRequest {
    name: String,
    role: Role,
    password: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct AccountPatch {
    role: Option<Role>,
    password: Option<String>,
    current_password: Option<String>,
}

impl Kind {
    fn of(credential: &Credential) -> Kind {
        if matches!(credential.secret, Secret::Key(_)) { Kind::Key } else { Kind::Account }
    }

    fn find(self, service: &Service, name: &str) -> Result<Credential, Problem> {
        let found = service.state.lock().credentials().get(name).filter(|own| Kind::of(own) == self).cloned();
        let kind = if self == Kind::Key { "key" } else { "account" };
        found.ok_or_else(|| Problem::not_found(format!("there is no {kind} `{name:.64}`")).at("name"))
    }
}

pub(super) async fn list(
    State(service): State<Arc<Service>>,
    Extension(kind): Extension<Kind>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    require(&service, &headers, Right::Administer)?;
    let list = move |_: &Service, state: &masthead_engine::State| {
        let own = state.credentials().values().filter(|own| Kind::of(own) == kind);
        body::json(
            &own.map(|own| json!({"name": own.name, "role": own.role, "created": own.created})).collect::<Vec<_>>(),
        )
    };
    Ok(service.with_state(list).await)
}

/// The reply is the only place where the key itself ever appears.
pub(super) async fn create_key(
    State(service): State<Arc<Service>>,
    request: Request,
) -> Result<(StatusCode, Response), Problem> {
    let allowed = require(&service, request.headers(), Right::Administer);
    let ((), bytes) = body::read(request.into_body(), body::TINY, allowed).await?;
    let (KeyRequest { name, role }, key) = (body::object(&bytes)?, new_key());
    let reply = body::json(&json!({"name": name, "role": role, "key": key}));
    service.grant(name, role, Secret::Key(digest(key.as_bytes()))).await.map(|()| (StatusCode::CREATED, reply))
}

pub(super) async fn create_account(
    State(service): State<Arc<Service>>,
    request: Request,
) -> Result<(StatusCode, Response), Problem> {
    let allowed = require(&service, request.headers(), Right::Administer);
    let ((), bytes) = body::read(request.into_body(), body::TINY, allowed).await?;
    let AccountRequest { name, role, password } = body::object(&bytes)?;
    let (name, role) = (name.trim().to_owned(), of_a_person(role)?);
    if name == ADMIN {
        return Err(Problem::conflict("is taken by the admin key").at("name"));
    }
    let reply = body::json(&json!({"name": name, "role": role}));
    service.grant(name, role, hashed(&service, password).await?).await.map(|()| (StatusCode::CREATED, reply))
}

/// An admin may change any account. Anyone may change their own password, if they know it.
pub(super) async fn change_account(
    State(service): State<Arc<Service>>,
    Extension(client): Extension<Client>,
    name: Named<String>,
    request: Request,
) -> Result<StatusCode, Problem> {
    let allowed = holder(&service, request.headers(), Right::Read).and_then(|holder| Ok((holder, named(name)?)));
    let ((holder, name), bytes) = body::read(request.into_body(), body::TINY, allowed).await?;
    let AccountPatch { role, password, current_password } = body::object(&bytes)?;
    match current_password.filter(|_| holder.name == name && role.is_none()) {
        Some(current) => check_password(&service, client, &name, current).await?,
        None => check_right(&holder, Right::Administer)?,
    }
    let role = role.map(of_a_person).transpose()?;
    let secret = match password {
        Some(password) => Some(hashed(&service, password).await?),
        None => None,
    };
    let change = move |service: &Service, now| {
        let before = Kind::Account.find(service, &name)?;
        let (role, secret) = (role.unwrap_or(before.role), secret.unwrap_or(before.secret));
        Ok((now, Control::Granted(Credential { name, role, secret, created: before.created })))
    };
    service.change(change).await.map(|()| StatusCode::NO_CONTENT)
}

pub(super) async fn revoke(
    State(service): State<Arc<Service>>,
    Extension(kind): Extension<Kind>,
    name: Named<String>,
    headers: HeaderMap,
) -> Result<StatusCode, Problem> {
    require(&service, &headers, Right::Administer)?;
    let name = named(name)?;
    let revocation = move |service: &Service, now| Ok((now, Control::Revoked(kind.find(service, &name)?.name)));
    service.change(revocation).await.map(|()| StatusCode::NO_CONTENT)
}

pub(super) async fn signing_key(State(service): State<Arc<Service>>, headers: HeaderMap) -> Result<Response, Problem> {
    require(&service, &headers, Right::Administer)?;
    Ok(body::json(&json!({"algorithm": "HS256", "key": service.tokens.signing_key})))
}

impl Service {
    pub(crate) async fn grant(self: &Arc<Self>, name: String, role: Role, secret: Secret) -> Result<(), Problem> {
        limits::check_id(&name).map_err(|reason| Problem::invalid(reason).at("name"))?;
        self.change(move |service, now| {
            if service.state.lock().credentials().contains_key(&name) {
                return Err(Problem::conflict("is taken by another key or account").at("name"));
            }
            Ok((now, Control::Granted(Credential { name, role, created: now, secret })))
        })
        .await
    }
}

fn of_a_person(role: Role) -> Result<Role, Problem> {
    let refusal = || Problem::invalid("an account is an admin, an editor or a monitor").at("role");
    Some(role).filter(|&role| role != Role::Serving).ok_or_else(refusal)
}

async fn hashed(service: &Arc<Service>, password: String) -> Result<Secret, Problem> {
    if password.chars().count() < SHORTEST_PASSWORD {
        return Err(Problem::invalid(format!("must have at least {SHORTEST_PASSWORD} characters")).at("password"));
    }
    Ok(service.off_the_runtime(move |_| hash_password(&password)).await)
}
