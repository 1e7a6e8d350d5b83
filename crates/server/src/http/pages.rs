//! The files that ship inside the binary.

use axum::Router;
use axum::http::header;
use axum::routing::get;

const JAVASCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 5] = [
    ("/openapi.json", "application/json", include_str!("../assets/openapi.json")),
    ("/masthead.js", JAVASCRIPT, include_str!("../assets/masthead.js")),
    ("/console", "text/html; charset=utf-8", include_str!("../assets/console.html")),
    ("/console.js", JAVASCRIPT, include_str!("../assets/console.js")),
    ("/console.css", "text/css; charset=utf-8", include_str!("../assets/console.css")),
];

pub(super) fn routes() -> Router {
    FILES.into_iter().fold(Router::new(), |router, (path, content_type, contents)| {
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CONTENT_SECURITY_POLICY, "default-src 'self'; form-action 'none'; frame-ancestors 'none'"),
        ];
        router.route(path, get(move || std::future::ready((headers, contents))))
    })
}
