//! Bounds the memory that large requests and replies hold, however many clients there are and however slow.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{Method, Request, header};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use hyper::body::Incoming;
use masthead_store::Unavailable;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Problem, body};
use crate::metrics::Call;

/// For each lane.
const REQUEST_BYTES: usize = 64 << 20;
const REPLY_BYTES: usize = 256 << 20;
/// What a reading is taken to need while its reply is made.
const READING_BYTES: usize = 8 << 20;
/// A larger reply goes out in pieces of this size, as a connection keeps the largest buffer that it has needed.
const PIECE: usize = 64 << 10;
const PATIENCE: Duration = Duration::from_secs(30);

/// Each kind of caller has a lane, so that none can take another's room.
pub(super) struct Room {
    strangers: Arc<Semaphore>,
    traffic: Arc<Semaphore>,
    changes: Arc<Semaphore>,
    readings: Arc<Semaphore>,
    replies: Arc<Semaphore>,
}

impl Room {
    pub fn new() -> Room {
        let [strangers, traffic, changes, readings] = [(); 4].map(|()| Semaphore::new(REQUEST_BYTES).into());
        Room { strangers, traffic, changes, readings, replies: Semaphore::new(REPLY_BYTES).into() }
    }

    /// What a request must wait for before it is read. None for a small one, which is nearly every one.
    pub fn wait_for(
        &self,
        request: &Request<Incoming>,
        call: Call,
        is_stranger: bool,
    ) -> Option<impl Future<Output = Result<OwnedSemaphorePermit, Problem>> + use<>> {
        let length = request.body().size_hint().upper().map_or(usize::MAX, |length| length as usize);
        let (lane, bytes) = match call {
            Call::Other if request.method() == Method::GET && request.uri().path().starts_with("/v1/") => {
                (if is_stranger { &self.strangers } else { &self.readings }, READING_BYTES)
            }
            // One that says it is too long is refused unread.
            _ if length <= body::TINY || (body::ITEMS + 1..usize::MAX).contains(&length) => return None,
            Call::Other if request.uri().path().ends_with("/items") => (&self.changes, length.min(body::ITEMS)),
            _ => (if is_stranger { &self.strangers } else { &self.traffic }, length.min(body::SMALL)),
        };
        let permit = lane.clone().acquire_many_owned(bytes as u32);
        Some(Box::pin(async {
            tokio::time::timeout(PATIENCE, permit).await.ok().and_then(Result::ok).ok_or_else(crowded)
        }))
    }

    /// For the reply to a reading. A large one holds its room until the client has taken it.
    pub async fn send(&self, reply: Response) -> Response {
        let Some(length) = reply.body().size_hint().exact().map(|own| own as usize).filter(|&own| own > PIECE) else {
            return reply;
        };
        let Ok(permit) = self.replies.clone().try_acquire_many_owned(length.min(REPLY_BYTES) as u32) else {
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
}

fn crowded() -> Problem {
    Unavailable("too many large requests or replies are under way".into()).into()
}
