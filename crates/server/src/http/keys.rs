//! `/v1/keys` and `/v1/signing-key`

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use masthead_engine::access::{AccessKey, Role};
use masthead_engine::limits;
use masthead_engine::record::Control;
use serde::Deserialize;
use serde_json::json;

use super::caller::require;
use super::modules::{Named, named};
use super::{Problem, body};
use crate::Service;
use crate::access::{Right, digest, new_key};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `name` and `role`")]
struct KeyRequest {
    name: String,
    role: Role,
}

pub(super) async fn list(State(service): State<Arc<Service>>, headers: HeaderMap) -> Result<Response, Problem> {
    require(&service, &headers, Right::Administer)?;
    let describe = |key: &AccessKey| json!({"name": key.name, "role": key.role, "created": key.created});
    Ok(service
        .with_state(move |_, state| body::json(&state.access_keys().values().map(describe).collect::<Vec<_>>()))
        .await)
}

/// The reply is the only place where the key itself ever appears.
pub(super) async fn create(
    State(service): State<Arc<Service>>,
    request: Request,
) -> Result<(StatusCode, Response), Problem> {
    let allowed = require(&service, request.headers(), Right::Administer);
    let ((), bytes) = body::read(request.into_body(), body::SMALL, allowed).await?;
    let KeyRequest { name, role } = body::parse(&bytes)?;
    limits::check_id(&name).map_err(|reason| Problem::invalid(reason).at("name"))?;
    let key = new_key();
    let reply = body::json(&json!({"name": name, "role": role, "key": key}));
    let addition = move |service: &Service, now| {
        if service.state.lock().access_keys().contains_key(&name) {
            return Err(Problem::conflict("is taken by another key").at("name"));
        }
        Ok((now, Control::KeyAdded(AccessKey { name, role, created: now, digest: digest(key.as_bytes()) })))
    };
    service.change(addition).await.map(|()| (StatusCode::CREATED, reply))
}

pub(super) async fn revoke(
    State(service): State<Arc<Service>>,
    name: Named<String>,
    headers: HeaderMap,
) -> Result<StatusCode, Problem> {
    require(&service, &headers, Right::Administer)?;
    let name = named(name)?;
    let revocation = move |service: &Service, now| {
        if !service.state.lock().access_keys().contains_key(&name) {
            return Err(Problem::not_found(format!("there is no key `{name:.64}`")).at("name"));
        }
        Ok((now, Control::KeyRevoked(name)))
    };
    service.change(revocation).await.map(|()| StatusCode::NO_CONTENT)
}

pub(super) async fn signing_key(State(service): State<Arc<Service>>, headers: HeaderMap) -> Result<Response, Problem> {
    require(&service, &headers, Right::Administer)?;
    Ok(body::json(&json!({"algorithm": "HS256", "key": service.tokens.signing_key})))
}
