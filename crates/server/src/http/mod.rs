//! The HTTP API. `assets/openapi.json` describes it.

mod body;
mod caller;
mod connections;
mod events;
mod item_views;
mod keys;
mod models;
mod modules;
mod operations;
pub(crate) mod pages;
mod problem;
mod rank;
mod rules;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, options, post};
use hyper::body::Incoming;
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

use crate::Service;
use crate::metrics::Call;
pub use problem::Problem;

struct Api {
    service: Arc<Service>,
    router: TowerToHyperService<Router>,
}

pub(crate) async fn serve(service: Arc<Service>, listener: TcpListener, extra: Router, stop: impl Future<Output = ()>) {
    let api = Arc::new(Api { router: TowerToHyperService::new(router(service.clone(), extra)), service });
    connections::accept(listener, move |request| answer(api.clone(), request), stop).await;
}

fn router(service: Arc<Service>, extra: Router) -> Router {
    Router::new()
        .route("/v1/rank", options(preflight))
        .route("/v1/events", post(events::events).options(preflight))
        .route("/v1/modules", get(modules::list))
        .route("/v1/modules/{module}/items", get(modules::items).post(modules::upload).put(modules::upload))
        .route("/v1/modules/{module}/items/{*id}", delete(modules::remove).get(item_views::view))
        .route("/v1/modules/{module}/report", get(modules::report))
        .route("/v1/modules/{module}/shaping", get(modules::shaping))
        .route("/v1/rules", get(rules::list).post(rules::add))
        .route("/v1/rules/price", post(rules::price_of_adding))
        .route("/v1/rules/{id}", get(rules::get).delete(rules::end))
        .route("/v1/rules/{id}/price", get(rules::price_of_keeping))
        .route("/v1/rules/{id}/undo", post(rules::undo))
        .route("/v1/models", get(models::list))
        .route("/v1/models/{name}/rollback", post(models::rollback))
        .route("/v1/models/{name}/refit", post(models::refit))
        .route("/v1/keys", get(keys::list).post(keys::create))
        .route("/v1/keys/{name}", delete(keys::revoke))
        .route("/v1/signing-key", get(keys::signing_key))
        .route("/v1/alarms", get(operations::alarms))
        .route("/v1/clock", post(operations::set_clock))
        .route("/healthz", get(operations::health))
        .route("/readyz", get(operations::health))
        .route("/metrics", get(operations::metrics))
        .with_state(service)
        .merge(pages::routes(&pages::FILES))
        .merge(extra)
        .fallback(async || Problem::not_found("there is nothing at this path; /openapi.json lists the calls"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this path does not take this method")
        })
}

async fn answer(api: Arc<Api>, request: Request<Incoming>) -> Result<Response, Infallible> {
    let started = Instant::now();
    let call = match request.uri().path() {
        "/v1/rank" => Call::Rank,
        "/v1/events" => Call::Events,
        _ => Call::Other,
    };
    let may_be_public = call != Call::Other || request.uri().path().ends_with("/related");
    let from_a_page = may_be_public && request.headers().contains_key(header::ORIGIN);
    let mut response = if call == Call::Rank && request.method() == Method::POST {
        rank::rank(&api.service, request.map(Body::new)).await.into_response()
    } else {
        Box::pin(api.router.call(request)).await?
    };
    if from_a_page {
        // Nothing here rides on cookies, so a page learns no more than its author could with curl.
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    }
    api.service.metrics.answered(call, response.status().as_u16(), started.elapsed());
    Ok(response)
}

/// `Authorization` is left out on purpose: a key has no place in a page.
async fn preflight() -> impl IntoResponse {
    let allowed = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, "POST"),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, "Content-Type"),
        (header::ACCESS_CONTROL_MAX_AGE, "86400"),
    ];
    (StatusCode::NO_CONTENT, allowed)
}
