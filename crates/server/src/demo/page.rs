//! The front page's files, and the scoreboard that it polls.

use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use tokio::sync::watch;

use super::Scoreboard;
use crate::http::pages::{self, File, HTML, SCRIPT, STYLE};

const FILES: [File; 9] = [
    ("/", HTML, include_str!("assets/index.html")),
    ("/demo/paper.css", STYLE, include_str!("assets/paper.css")),
    ("/demo/panel.css", STYLE, include_str!("assets/panel.css")),
    ("/demo/main.js", SCRIPT, include_str!("assets/main.js")),
    ("/demo/api.js", SCRIPT, include_str!("assets/api.js")),
    ("/demo/paper.js", SCRIPT, include_str!("assets/paper.js")),
    ("/demo/panel.js", SCRIPT, include_str!("assets/panel.js")),
    ("/demo/dom.js", SCRIPT, include_str!("assets/dom.js")),
    ("/demo/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

pub(super) fn routes(scoreboard: watch::Receiver<Scoreboard>) -> Router {
    let latest = move || {
        let reply = ([(header::CACHE_CONTROL, "no-store")], Json(&*scoreboard.borrow())).into_response();
        std::future::ready(reply)
    };
    pages::routes(&FILES).route("/demo/scoreboard", get(latest))
}
