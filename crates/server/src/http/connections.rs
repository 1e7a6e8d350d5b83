//! Accepts connections, and lets them finish when the server stops.

use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::pin;
use std::time::Duration;

use axum::extract::Request;
use axum::response::Response;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;

/// Longer than load balancers keep an idle connection, so that it is never we who close one as they reuse it.
const IDLE: Duration = Duration::from_secs(620);
const FINISHING: Duration = Duration::from_secs(5);
const HEADER_BYTES: usize = 64 << 10;

pub(super) async fn accept<F: Future<Output = Result<Response, Infallible>> + Send + 'static>(
    mut listener: TcpListener,
    answer: impl Fn(IpAddr, Request<Incoming>) -> F + Clone + Send + 'static,
    stop: impl Future<Output = ()>,
) {
    let mut protocol = http1::Builder::new();
    // Replies are small, and copying one behind its headers is cheaper than a gathered write.
    protocol.timer(TokioTimer::new()).header_read_timeout(IDLE).max_header_size(HEADER_BYTES).writev(false);
    let (connections, mut stop) = (GracefulShutdown::new(), pin!(stop));
    loop {
        let (stream, peer) = tokio::select! {
            // This waits and tries again after an error, such as running out of file descriptors.
            accepted = axum::serve::Listener::accept(&mut listener) => accepted,
            () = &mut stop => break,
        };
        stream.set_nodelay(true).ok();
        let answer = answer.clone();
        let service = hyper::service::service_fn(move |request| answer(peer.ip(), request));
        let connection = protocol.serve_connection(TokioIo::new(stream), service);
        tokio::spawn(connections.watch(connection));
    }
    drop(listener);
    if tokio::time::timeout(FINISHING, connections.shutdown()).await.is_err() {
        tracing::warn!("some requests had not finished after {FINISHING:?}, and were dropped");
    }
}
