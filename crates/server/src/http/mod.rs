//! The HTTP API. `assets/openapi.json` describes it.

mod backlog;
mod body;
mod caller;
mod connections;
mod credentials;
mod events;
mod extract;
mod item_views;
mod models;
mod modules;
mod operations;
pub(crate) mod pages;
mod problem;
mod rank;
mod room;
mod rules;
pub(crate) mod session;
mod settings;
mod teaser;
mod users;

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, options, patch, post};
use axum::{Extension, Router};
use hyper::body::Incoming;
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;
use masthead_store::Unavailable;
use tokio::net::TcpListener;

use crate::Service;
use crate::guards::Client;
use crate::metrics::Call;
use backlog::Backlog;
use credentials::Kind;
pub use problem::Problem;

struct Api {
    service: Arc<Service>,
    router: TowerToHyperService<Router>,
    backlog: Backlog,
}

pub(crate) async fn serve(service: Arc<Service>, listener: TcpListener, extra: Router, stop: impl Future<Output = ()>) {
    let router = TowerToHyperService::new(router(service.clone(), extra));
    let api = Arc::new(Api { router, service, backlog: Backlog::new(Instant::now()) });
    let timed = api.clone();
    let timekeeper = tokio::spawn(async move { timed.backlog.keep_time().await });
    connections::accept(listener, move |peer, request| answer(api.clone(), peer, request), stop).await;
    timekeeper.abort();
}

fn router(service: Arc<Service>, extra: Router) -> Router {
    let (keys, accounts) = (Extension(Kind::Key), Extension(Kind::Account));
    Router::new()
        .route("/v1/rank", options(preflight))
        .route("/v1/events", post(events::events).options(preflight))
        .route("/v1/modules", get(modules::list))
        .route("/v1/modules/{module}", get(settings::module).patch(settings::change_module))
        .route("/v1/modules/{module}/refresh", post(settings::refresh))
        .route("/v1/modules/{module}/overview", get(modules::overview))
        .route("/v1/modules/{module}/trade-offs", get(modules::trade_offs))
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
        .route("/v1/users/{*id}", delete(users::forget))
        .route("/v1/keys", get(credentials::list).post(credentials::create_key).layer(keys))
        .route("/v1/keys/{name}", delete(credentials::revoke).layer(keys))
        .route("/v1/accounts", get(credentials::list).post(credentials::create_account).layer(accounts))
        .route("/v1/accounts/{name}", patch(credentials::change_account).delete(credentials::revoke).layer(accounts))
        .route("/v1/signing-key", get(credentials::signing_key))
        .route("/v1/session", get(session::current).post(session::sign_in).delete(session::sign_out))
        .route("/v1/site", get(settings::site).patch(settings::change_site))
        .route("/v1/site/test-webhook", post(settings::test_webhook))
        .route("/v1/health", get(operations::checks))
        .route("/v1/alarms", get(operations::alarms))
        .route("/v1/clock", post(operations::set_clock))
        .route("/healthz", get(operations::health))
        .route("/readyz", get(operations::health))
        .route("/metrics", get(operations::metrics))
        .with_state(service)
        .merge(pages::routes())
        .merge(extra)
        .fallback(async || Problem::not_found("there is nothing at this path; /openapi.json lists the calls"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this path does not take this method")
        })
}

async fn answer(api: Arc<Api>, peer: IpAddr, mut request: Request<Incoming>) -> Result<Response, Infallible> {
    let started = Instant::now();
    let call = match request.uri().path() {
        "/v1/rank" => Call::Rank,
        "/v1/events" => Call::Events,
        _ => Call::Other,
    };
    let may_be_public = call != Call::Other || request.uri().path().ends_with("/related");
    let from_a_page = may_be_public && request.headers().contains_key(header::ORIGIN);
    let client = |request: &Request<Incoming>| Client::of(peer, request.headers(), &api.service.config.guards.proxies);
    let stranger = (may_be_public && !request.headers().contains_key(header::AUTHORIZATION)).then(|| client(&request));
    let is_a_visit = call == Call::Rank && request.method() == Method::POST;
    let refuse =
        |request: Request<Incoming>, problem| body::refuse(Body::new(request.into_body()), problem).into_response();
    let mut response = if stranger.is_some_and(|client| !api.service.guards.allow_request(client)) {
        refuse(request, Problem::new(StatusCode::TOO_MANY_REQUESTS, "this address has made too many requests"))
    } else if is_a_visit && !api.backlog.admits(started) {
        refuse(request, Unavailable("the server has more visits than it can rank in time".into()).into())
    } else if is_a_visit {
        rank::rank(&api.service, request.map(Body::new), stranger).await.into_response()
    } else {
        let client = client(&request);
        request.extensions_mut().insert(client);
        Box::pin(route(&api, request)).await
    };
    if from_a_page {
        // A session needs a header that no preflight allows, so a page learns no more than its author could with curl.
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    }
    api.service.metrics.answered(call, response.status().as_u16(), started.elapsed());
    Ok(response)
}

async fn route(api: &Api, request: Request<Incoming>) -> Response {
    let (is_a_reading, is_a_listing) = (request.method().is_safe(), room::is_a_listing(request.uri().path()));
    let reply = async { api.router.call(request).await.into_response() };
    let mut response = if is_a_reading { room::answer_reading(is_a_listing, reply).await } else { reply.await };
    // A cache in front cannot tell that a session's cookie is what made an answer.
    response.headers_mut().entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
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
