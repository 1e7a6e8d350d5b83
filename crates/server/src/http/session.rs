//! `/v1/session`: signing in to the console.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use masthead_engine::Span;
use serde::Deserialize;

use super::caller::holder;
use super::{Problem, body};
use crate::Service;
use crate::access::{Holder, Right};
use crate::clock::system_time;
use crate::guards::Client;

const COOKIE: &str = "masthead_session";
/// The cookie counts only beside this header, which a page of another origin cannot send.
const CONSOLE: &str = "x-masthead-console";
const LIFE: Span = Span::days(14);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `name` and `password`")]
struct SignIn {
    name: String,
    password: String,
}

pub(super) fn signed_in(service: &Service, headers: &HeaderMap) -> Option<Holder> {
    headers.get(CONSOLE)?;
    let cookies = headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    let mut own = cookies.filter_map(|pair| str::from_utf8(pair).ok()?.trim().strip_prefix(COOKIE)?.strip_prefix('='));
    own.find_map(|sealed| service.keyring.load().resume(service.tokens.open_session(sealed)?, system_time()))
}

/// A `Set-Cookie` value. With no path, the browser keeps it to `/v1`, under whatever prefix a proxy has added.
pub(crate) fn cookie(service: &Service, name: &str) -> Option<String> {
    let sealed = service.tokens.seal_session(&service.keyring.load().session(name, system_time() + LIFE)?);
    Some(format!("{COOKIE}={sealed}; Max-Age={}; HttpOnly; SameSite=Strict", LIFE.0 / 1_000))
}

/// Refuses a wrong password, and a client that keeps guessing.
pub(super) async fn check_password(
    service: &Arc<Service>,
    client: Client,
    name: &str,
    password: String,
) -> Result<(), Problem> {
    // Each check takes 19 MB and a core.
    static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    if !service.guards.allow_sign_in(client) {
        return Err(Problem::new(
            StatusCode::TOO_MANY_REQUESTS,
            "there have been too many wrong passwords; wait a minute",
        ));
    }
    let (_turn, name) = (TURN.lock().await, name.to_owned());
    if !service.off_the_runtime(move |service| service.keyring.load_full().knows_password(&name, &password)).await {
        return Err(Problem::forbidden("the name or the password is wrong"));
    }
    service.guards.refund_sign_in(client);
    Ok(())
}

pub(super) async fn sign_in(
    State(service): State<Arc<Service>>,
    Extension(client): Extension<Client>,
    request: Request,
) -> Result<Response, Problem> {
    let is_secure = request.headers().get(header::ORIGIN).is_some_and(|own| own.as_bytes().starts_with(b"https:"));
    let allowed = from_the_console(request.headers());
    let ((), bytes) = body::read(request.into_body(), body::TINY, allowed).await?;
    let SignIn { name, password } = body::object(&bytes)?;
    check_password(&service, client, name.trim(), password).await?;
    let cookie = cookie(&service, name.trim()).ok_or_else(|| Problem::forbidden("the account has been removed"))?;
    Ok((StatusCode::NO_CONTENT, [(header::SET_COOKIE, cookie + if is_secure { "; Secure" } else { "" })])
        .into_response())
}

pub(super) async fn current(State(service): State<Arc<Service>>, headers: HeaderMap) -> Result<Response, Problem> {
    Ok(body::json(&holder(&service, &headers, Right::Read)?))
}

pub(super) async fn sign_out(headers: HeaderMap) -> Result<Response, Problem> {
    from_the_console(&headers)?;
    Ok((StatusCode::NO_CONTENT, [(header::SET_COOKIE, format!("{COOKIE}=; Max-Age=0"))]).into_response())
}

fn from_the_console(headers: &HeaderMap) -> Result<(), Problem> {
    let refusal =
        || Problem::unauthorized("a session needs the header `X-Masthead-Console`; a program should send a key");
    headers.get(CONSOLE).map(drop).ok_or_else(refusal)
}
