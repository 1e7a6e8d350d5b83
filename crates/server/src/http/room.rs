//! Bounds the memory that large requests and replies hold, however many clients there are and however slow.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use masthead_store::Unavailable;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Problem;

// Bytes of large bodies. Each kind of caller has its own, so that none can take another's.
pub(super) static FOR_STRANGERS: Semaphore = Semaphore::const_new(BODY_BYTES);
pub(super) static FOR_KEYS: Semaphore = Semaphore::const_new(BODY_BYTES);
pub(super) static FOR_UPLOADS: Semaphore = Semaphore::const_new(BODY_BYTES);
const BODY_BYTES: usize = 64 << 20;

/// Turns to make a reply that may be large.
static FOR_LISTINGS: Semaphore = Semaphore::const_new(8);
const LISTINGS: [&str; 4] = ["/items", "/report", "/overview", "/v1/rules"];

static FOR_REPLIES: Semaphore = Semaphore::const_new(REPLY_BYTES);
const REPLY_BYTES: usize = 256 << 20;
/// A larger reply goes out in pieces of this size, as a connection keeps the largest buffer that it has needed.
const PIECE: usize = 64 << 10;
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) async fn take(room: &'static Semaphore, amount: usize) -> Result<SemaphorePermit<'static>, Problem> {
    let taken = tokio::time::timeout(PATIENCE, room.acquire_many(amount as u32)).await;
    taken.ok().and_then(Result::ok).ok_or_else(crowded)
}

pub(super) fn is_a_listing(path: &str) -> bool {
    LISTINGS.iter().any(|end| path.ends_with(end))
}

/// For a request that changes nothing. A large reply holds its room until the client has taken it.
pub(super) async fn answer_reading(is_a_listing: bool, reply: impl Future<Output = Response>) -> Response {
    let turn = if is_a_listing { Some(take(&FOR_LISTINGS, 1).await) } else { None };
    let reply = match turn.transpose() {
        Ok(_turn) => reply.await,
        Err(problem) => return problem.into_response(),
    };
    let Some(length) = reply.body().size_hint().exact().map(|own| own as usize).filter(|&own| own > PIECE) else {
        return reply;
    };
    let Ok(permit) = FOR_REPLIES.try_acquire_many(length.min(REPLY_BYTES) as u32) else {
        return crowded().into_response();
    };
    let (mut head, whole) = reply.into_parts();
    let whole = axum::body::to_bytes(whole, length).await.expect("a reply is in memory");
    let pieces = (0..length).step_by(PIECE).map(move |start| {
        let _held = &permit;
        Ok::<_, Infallible>(whole.slice(start..length.min(start + PIECE)))
    });
    head.headers.insert(header::CONTENT_LENGTH, length.into());
    Response::from_parts(head, Body::from_stream(stream::iter(pieces)))
}

fn crowded() -> Problem {
    Unavailable("too many large requests or replies are under way".into()).into()
}
