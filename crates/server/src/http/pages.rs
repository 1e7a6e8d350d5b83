//! The files that ship inside the binary.

use axum::Router;
use axum::body::Bytes;
use axum::http::header;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;

pub(crate) const HTML: &str = "text/html; charset=utf-8";
pub(crate) const STYLE: &str = "text/css; charset=utf-8";
pub(crate) const SVG: &str = "image/svg+xml";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'; \
                      require-trusted-types-for 'script'";

macro_rules! console_scripts {
    ($($name:literal),* $(,)?) => {
        [$((concat!("/console/", $name, ".js"), SCRIPT, include_str!(concat!("../assets/console/", $name, ".js")))),*]
    };
}

pub(super) fn routes() -> Router {
    let scripts = console_scripts![
        "api",
        "charts",
        "dom",
        "format",
        "forms",
        "main",
        "site",
        "story",
        "steer",
        "verdict",
        "pages/access",
        "pages/health",
        "pages/home",
        "pages/models",
        "pages/readers",
        "pages/results",
        "pages/rules",
        "pages/set-up",
        "pages/settings",
        "pages/sign-in",
        "pages/stories",
        "pages/trade-off",
    ];
    let others = [
        ("/openapi.json", "application/json", include_str!("../assets/openapi.json")),
        ("/console", HTML, include_str!("../assets/console/index.html")),
        ("/console/console.css", STYLE, include_str!("../assets/console/console.css")),
        ("/console/icon.svg", SVG, include_str!("../assets/console/icon.svg")),
    ];
    let script = Bytes::from(without_comments(include_str!("../assets/masthead.js")));
    let for_any_site = [("cache-control", "public, max-age=3600"), ("access-control-allow-origin", "*")];
    let router = Router::new().route("/masthead.js", get(async move || (for_any_site, file(SCRIPT, script))));
    let router = router.route("/console/", get(async || Redirect::permanent("../console")));
    (scripts.into_iter().chain(others))
        .fold(router, |router, (path, kind, contents)| router.route(path, get(async move || file(kind, contents))))
}

/// Under a policy that lets a page load nothing from elsewhere, and write no markup from a script.
pub(crate) fn file(content_type: &'static str, contents: impl IntoResponse) -> Response {
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
    ];
    (headers, contents).into_response()
}

/// Drops indentation and whole lines of comment, which every reader would otherwise download.
fn without_comments(script: &str) -> String {
    let is_comment = |line: &str| line.starts_with("//") || line.starts_with('*') || line == "/**";
    let is_annotation = |line: &str| line.starts_with("/**") && line.ends_with("*/");
    let lines =
        script.lines().map(str::trim).filter(|line| !(line.is_empty() || is_comment(line) || is_annotation(line)));
    lines.flat_map(|line| [line, "\n"]).collect()
}
