//! JSON in and out.

use std::borrow::Cow;
use std::ops::Deref;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use http_body_util::BodyExt;
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::caller::Caller;
use super::{Problem, room};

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

/// A body, which holds its room for as long as it lives.
pub(super) struct Received {
    bytes: Bytes,
    _room: Option<SemaphorePermit<'static>>,
}

impl Deref for Received {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Reads a body of up to `limit` bytes, if its sender is `allowed`. Past [`TINY`], that must take a key or a session.
pub(super) async fn read<T>(body: Body, limit: usize, allowed: Result<T, Problem>) -> Result<(T, Received), Problem> {
    read_in(if limit > SMALL { &room::FOR_UPLOADS } else { &room::FOR_KEYS }, body, limit, allowed).await
}

/// For the calls that a browser may make.
pub(super) async fn read_from(caller: Result<Caller, Problem>, body: Body) -> Result<(Caller, Received), Problem> {
    let room = if matches!(caller, Ok(Caller::Public)) { &room::FOR_STRANGERS } else { &room::FOR_KEYS };
    read_in(room, body, SMALL, caller).await
}

async fn read_in<T>(
    room: &'static Semaphore,
    mut body: Body,
    limit: usize,
    allowed: Result<T, Problem>,
) -> Result<(T, Received), Problem> {
    let read = match allowed {
        Ok(allowed) => match timeout(READING, collect(room, &mut body, limit)).await {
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

async fn collect(room: &'static Semaphore, body: &mut Body, limit: usize) -> Result<Received, Problem> {
    let too_large = || {
        let limit = if limit < SMALL { format!("{} KiB", limit >> 10) } else { format!("{} MiB", limit >> 20) };
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is past the limit of {limit}"))
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let (most, mut bytes, mut taken) = (body.size_hint().upper().map_or(limit, |most| most as usize), Vec::new(), None);
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| Problem::invalid(format!("the body was cut short: {error}")))?;
        let Ok(piece) = frame.into_data() else { continue };
        match bytes.len() + piece.len() {
            length if length > limit => return Err(too_large()),
            // All that it may need, at once: bodies that each had a part could wait for each other for ever.
            length if length > TINY && taken.is_none() => taken = Some(Box::pin(room::take(room, most)).await?),
            _ => {}
        }
        if bytes.is_empty() && body.is_end_stream() {
            return Ok(Received { bytes: piece, _room: taken });
        }
        bytes.extend_from_slice(&piece);
    }
    Ok(Received { bytes: bytes.into(), _room: taken })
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
