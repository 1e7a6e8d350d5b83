//! The front page's files, and the scoreboard that it polls.

use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use tokio::sync::watch;

use super::Scoreboard;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";
const FILES: [(&str, &str, &str); 9] = [
    ("/", "text/html; charset=utf-8", include_str!("assets/index.html")),
    ("/demo/paper.css", STYLE, include_str!("assets/paper.css")),
    ("/demo/panel.css", STYLE, include_str!("assets/panel.css")),
    ("/demo/main.js", SCRIPT, include_str!("assets/main.js")),
    ("/demo/api.js", SCRIPT, include_str!("assets/api.js")),
    ("/demo/paper.js", SCRIPT, include_str!("assets/paper.js")),
    ("/demo/panel.js", SCRIPT, include_str!("assets/panel.js")),
    ("/demo/dom.js", SCRIPT, include_str!("assets/dom.js")),
    ("/demo/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'";

pub(super) fn routes(scoreboard: watch::Receiver<Scoreboard>) -> Router {
    let latest = move || {
        let reply = ([(header::CACHE_CONTROL, "no-store")], Json(&*scoreboard.borrow())).into_response();
        std::future::ready(reply)
    };
    let router = Router::new().route("/demo/scoreboard", get(latest));
    FILES.into_iter().fold(router, |router, (path, content_type, contents)| {
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CONTENT_SECURITY_POLICY, POLICY),
        ];
        router.route(path, get(move || std::future::ready((headers, contents))))
    })
}
