//! `DELETE /v1/users/{id}`

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use masthead_engine::limits;
use masthead_engine::record::Control;

use super::Problem;
use super::caller::require;
use super::extract::{Named, named};
use crate::Service;
use crate::access::Right;

/// The answer is the same whether or not the user was known.
pub(super) async fn forget(
    State(service): State<Arc<Service>>,
    id: Named<String>,
    headers: HeaderMap,
) -> Result<StatusCode, Problem> {
    require(&service, &headers, Right::Serve)?;
    let id = named(id)?;
    limits::check_id(&id).map_err(|reason| Problem::invalid(reason).at("id"))?;
    let user = service.tokens.user(&id).key;
    service.change(move |_, now| Ok((now, Control::Forgotten(user)))).await.map(|()| StatusCode::NO_CONTENT)
}
