//! The files that ship inside the binary.

use axum::Router;
use axum::http::header;
use axum::routing::get;

pub(crate) const HTML: &str = "text/html; charset=utf-8";
pub(crate) const SCRIPT: &str = "text/javascript; charset=utf-8";
pub(crate) const STYLE: &str = "text/css; charset=utf-8";
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'";

/// A path, its content type and its contents.
pub(crate) type File = (&'static str, &'static str, &'static str);

pub(super) const FILES: [File; 5] = [
    ("/openapi.json", "application/json", include_str!("../assets/openapi.json")),
    ("/masthead.js", SCRIPT, include_str!("../assets/masthead.js")),
    ("/console", HTML, include_str!("../assets/console.html")),
    ("/console.js", SCRIPT, include_str!("../assets/console.js")),
    ("/console.css", STYLE, include_str!("../assets/console.css")),
];

pub(crate) fn routes(files: &[File]) -> Router {
    files.iter().fold(Router::new(), |router, &(path, content_type, contents)| {
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CONTENT_SECURITY_POLICY, POLICY),
        ];
        router.route(path, get(move || std::future::ready((headers, contents))))
    })
}
