//! Accepts connections, keeps their number within bounds, and lets them finish when the server stops.

use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use axum::extract::Request;
use axum::response::Response;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// Longer than load balancers keep an idle connection, so that it is never we who close one as they reuse it.
const IDLE: Duration = Duration::from_secs(620);
const FINISHING: Duration = Duration::from_secs(5);
const HEADER_BYTES: usize = 64 << 10;
const MOST_CONNECTIONS: u64 = 10_000;
const WAITING_CONNECTIONS: i32 = 4_096;
/// For the journal and all else that is no connection.
const SPARE_DESCRIPTORS: u64 = 128;
/// A client that takes nothing of its reply for this long is dropped.
#[cfg(target_os = "linux")]
const STALLED_MILLISECONDS: u32 = 30_000;

/// Each with when it last began a request, by the count of connections accepted.
#[derive(Default)]
struct Open {
    connections: Vec<(Arc<AtomicU64>, JoinHandle<hyper::Result<()>>)>,
    accepted: Arc<AtomicU64>,
}

impl Open {
    /// Closes those that have gone longest without a request, so that idle and slow clients cannot keep others out.
    async fn make_room(&mut self) {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let most = MOST_CONNECTIONS.min(descriptors - SPARE_DESCRIPTORS.min(descriptors / 2)) as usize;
        if self.connections.len() < most {
            return;
        }
        self.connections.retain(|(_, task)| !task.is_finished());
        self.connections.sort_by_cached_key(|(heard, _)| u64::MAX - heard.load(Relaxed));
        // Many at once, as none is accepted until these have had their turn on a runtime that may be busy.
        let closed = self.connections.split_off(self.connections.len().min(most - most.div_ceil(3)));
        closed.iter().for_each(|(_, task)| task.abort());
        for (_, task) in closed {
            task.await.ok();
        }
    }
}

pub(super) async fn accept<F: Future<Output = Result<Response, Infallible>> + Send + 'static>(
    mut listener: TcpListener,
    answer: impl Fn(IpAddr, Request<Incoming>) -> F + Clone + Send + 'static,
    stop: impl Future<Output = ()>,
) {
    let mut protocol = http1::Builder::new();
    // Replies are small, and copying one behind its headers is cheaper than a gathered write.
    protocol.timer(TokioTimer::new()).header_read_timeout(IDLE).writev(false);
    protocol.max_header_size(HEADER_BYTES).max_buf_size(HEADER_BYTES);
    let descriptors = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors }).ok();
    // A caller that finds the queue full tries again only after a second.
    rustix::net::listen(&listener, WAITING_CONNECTIONS).ok();
    #[cfg(target_os = "linux")]
    rustix::net::sockopt::set_tcp_user_timeout(&listener, STALLED_MILLISECONDS).ok();
    let (connections, mut open, mut stop) = (GracefulShutdown::new(), Open::default(), pin!(stop));
    loop {
        let (stream, peer) = tokio::select! {
            // This waits and tries again after an error, such as running out of file descriptors.
            accepted = axum::serve::Listener::accept(&mut listener) => accepted,
            () = &mut stop => break,
        };
        stream.set_nodelay(true).ok();
        open.make_room().await;
        let heard = Arc::new(AtomicU64::new(open.accepted.fetch_add(1, Relaxed)));
        let (answer, accepted, own) = (answer.clone(), open.accepted.clone(), heard.clone());
        let service = hyper::service::service_fn(move |request| {
            own.store(accepted.load(Relaxed), Relaxed);
            answer(peer.ip(), request)
        });
        let connection = protocol.serve_connection(TokioIo::new(stream), service);
        open.connections.push((heard, tokio::spawn(connections.watch(connection))));
    }
    drop(listener);
    if tokio::time::timeout(FINISHING, connections.shutdown()).await.is_err() {
        tracing::warn!("some requests had not finished after {FINISHING:?}, and were dropped");
    }
}
