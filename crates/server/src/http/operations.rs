//! Health, metrics and the manual clock.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use masthead_engine::Time;
use serde::Deserialize;
use serde_json::json;

use super::caller::require;
use super::{Problem, body};
use crate::Service;
use crate::access::Right;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `time`")]
struct ClockRequest {
    time: Time,
}

/// A server listens only once it can rank, and goes on ranking whatever else fails, so to answer at all is to be well.
pub(super) async fn health(State(service): State<Arc<Service>>) -> Response {
    body::json(&json!({"status": if service.is_stale() { "stale" } else { "ok" }}))
}

pub(super) async fn alarms(State(service): State<Arc<Service>>, headers: HeaderMap) -> Result<Response, Problem> {
    require(&service, &headers, Right::Read)?;
    Ok(service.with_state(|service, state| body::json(&crate::alarms::raised(service, state))).await)
}

/// Whether each module is learning.
pub(super) async fn checks(State(service): State<Arc<Service>>, headers: HeaderMap) -> Result<Response, Problem> {
    require(&service, &headers, Right::Read)?;
    let checks = |service: &Service, state: &masthead_engine::State| json!({"alarms": crate::alarms::raised(service, state), "modules": crate::health::of_modules(service, state)});
    Ok(body::json(&service.with_state(checks).await))
}

pub(super) async fn metrics(State(service): State<Arc<Service>>, headers: HeaderMap) -> Result<Response, Problem> {
    require(&service, &headers, Right::Monitor)?;
    let text = service.with_state(|service, state| service.metrics.encode(service, state)).await;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response())
}

pub(super) async fn set_clock(State(service): State<Arc<Service>>, request: Request) -> Result<Response, Problem> {
    let allowed = require(&service, request.headers(), Right::Administer);
    let ((), bytes) = body::read(request.into_body(), body::SMALL, allowed).await?;
    let ClockRequest { time } = body::object(&bytes)?;
    service.set_clock(time).await?;
    Ok(body::json(&json!({"time": time})))
}
