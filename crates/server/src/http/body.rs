//! JSON in and out.

use std::borrow::Cow;
use std::ops::Deref;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use http_body_util::BodyExt;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::Problem;

pub(super) const TINY: usize = 16 << 10;
pub(super) const SMALL: usize = 1 << 20;
pub(super) const ITEMS: usize = 32 << 20;
const READING: Duration = Duration::from_secs(60);
const DISCARDING: Duration = Duration::from_secs(5);

/// A string that borrows from the request unless it has escapes.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

/// Reads a body of up to `limit` bytes, if its sender is `allowed`.
pub(super) async fn read<T>(mut body: Body, limit: usize, allowed: Result<T, Problem>) -> Result<(T, Bytes), Problem> {
    let read = match allowed {
        Ok(allowed) => match timeout(READING, collect(&mut body, limit)).await {
            Ok(bytes) => bytes.map(|bytes| (allowed, bytes)),
            Err(_) => return Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive")),
        },
        Err(problem) => Err(problem),
    };
    read.map_err(|problem| refuse(body, problem))
}

/// Most clients read only after sending everything. Hanging up on them would lose the refusal.
pub(super) fn refuse(mut body: Body, problem: Problem) -> Problem {
    if !body.is_end_stream() {
        tokio::spawn(timeout(DISCARDING, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
    problem
}

async fn collect(body: &mut Body, limit: usize) -> Result<Bytes, Problem> {
    let too_large = || {
        let limit = if limit < SMALL { format!("{} KiB", limit >> 10) } else { format!("{} MiB", limit >> 20) };
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is past the limit of {limit}"))
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match http_body_util::Limited::new(body, limit).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<http_body_util::LengthLimitError>() => Err(too_large()),
        Err(error) => Err(Problem::invalid(format!("the body was cut short: {error}"))),
    }
}

/// The content type is not looked at, since a browser's `sendBeacon` cannot freely set it.
pub(super) fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Problem> {
    let text = str::from_utf8(bytes).map_err(|error| Problem::invalid(format!("the body is not UTF-8: {error}")))?;
    // Tracking the path costs time, so it is done only to explain a failure.
    serde_json::from_str(text).map_err(|error| {
        let path = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text)).err();
        let problem =
            Problem::invalid(format!("{:.400}", error.to_string()).replace("a sequence", "a list, as in [{…}],"));
        match path.map(|error| error.path().to_string()).filter(|path| !matches!(&**path, "." | "?")) {
            Some(path) => problem.at(format!("{path:.200}")),
            None => problem,
        }
    })
}

/// Serde would also take a list, as the fields in their order.
pub(super) fn object<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Problem> {
    let parsed = parse(bytes)?;
    if bytes.trim_ascii_start().starts_with(b"{") {
        Ok(parsed)
    } else {
        Err(Problem::invalid("the body must be an object"))
    }
}

pub(super) fn json(value: &impl Serialize) -> Response {
    let mut bytes = Vec::with_capacity(1_024);
    serde_json::to_writer(&mut bytes, value).expect("replies serialise");
    let mut response = Response::new(Body::from(bytes));
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
