//! `/v1/models`

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use masthead_engine::Time;
use masthead_engine::config::Recipe;
use masthead_engine::keys::ModelKey;
use masthead_lab::workshop::Rollback;
use serde::Serialize;

use super::caller::require;
use super::extract::{Named, named};
use super::{Problem, body};
use crate::Service;
use crate::access::Right;
use crate::workshop::Attempt;

#[derive(Serialize)]
struct Status {
    name: String,
    source: &'static str,
    /// Here and in the next four, none while no version is in service.
    kind: Option<String>,
    version: Option<u32>,
    since: Option<Time>,
    trained_until: Option<Time>,
    restores: Option<u32>,
    can_roll_back_to: Option<u32>,
    last_attempt: Option<Attempt>,
}

pub(super) async fn list(State(service): State<Arc<Service>>, headers: HeaderMap) -> Result<Response, Problem> {
    require(&service, &headers, Right::Read)?;
    Ok(body::json(&statuses(&service).await))
}

pub(super) async fn rollback(
    State(service): State<Arc<Service>>,
    name: Named<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let name = in_use(&service, &headers, name)?;
    service.roll_back(name.clone()).await?;
    tracing::info!("model {name:?} was rolled back");
    Ok(status(&service, &name).await)
}

pub(super) async fn refit(
    State(service): State<Arc<Service>>,
    name: Named<String>,
    headers: HeaderMap,
) -> Result<(StatusCode, Response), Problem> {
    let name = in_use(&service, &headers, name)?;
    service.refit(ModelKey::of(&name)).await?;
    Ok((StatusCode::ACCEPTED, status(&service, &name).await))
}

/// The name of a model that the caller may change.
fn in_use(service: &Service, headers: &HeaderMap, name: Named<String>) -> Result<String, Problem> {
    require(service, headers, Right::Administer)?;
    let name = named(name)?;
    if service.config.models_in_use().all(|(own, _)| own != name) {
        return Err(Problem::not_found(format!("there is no model `{name:.64}` in use")).at("name"));
    }
    Ok(name)
}

async fn status(service: &Arc<Service>, name: &str) -> Response {
    body::json(&statuses(service).await.iter().find(|status| status.name == name))
}

async fn statuses(service: &Arc<Service>) -> Vec<Status> {
    let describe = |service: &Service, state: &masthead_engine::State| {
        let status = |(name, recipe): (&str, &Recipe)| {
            let installed = state.models().get(&ModelKey::of(name));
            Status {
                name: name.into(),
                source: match recipe {
                    Recipe::Rules(_) | Recipe::LinUcb => "config",
                    Recipe::File(_) => "file",
                    Recipe::Fitted(..) | Recipe::Trained(..) => "traffic",
                },
                kind: installed.map(|model| model.trained().map_or("segments", |model| &model.kind).into()),
                version: installed.map(|model| model.version),
                since: installed.map(|model| model.since),
                trained_until: installed.and_then(|model| model.trained()?.until),
                restores: installed.and_then(|model| model.restores),
                can_roll_back_to: Rollback::target(state, name).ok().map(|model| model.version),
                last_attempt: service.workshop.attempts.lock().get(name).cloned(),
            }
        };
        state.config().models_in_use().map(status).collect()
    };
    service.with_state(describe).await
}
