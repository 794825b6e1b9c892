//! The page's files, and the API's description. They hold no data, so they need no token.

use axum::Router;
use axum::extract::OriginalUri;
use axum::http::header;
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;

/// `cargo xtask ui` builds the first three from `ui/src`.
const FILES: [(&str, &str, &str); 4] = [
    ("/app.css", "text/css; charset=utf-8", include_str!("../ui/dist/app.css")),
    ("/app.js", "text/javascript; charset=utf-8", include_str!("../ui/dist/app.js")),
    ("/licenses.txt", "text/plain; charset=utf-8", include_str!("../ui/dist/licenses.txt")),
    ("/openapi.json", "application/json", include_str!("api/operator/openapi.json")),
];

/// Even if text were taken for markup, no script in it would run, and nothing could leave the page.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(crate) fn create_routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    // Its links are relative, so under a prefix it needs the closing slash.
    let index = async |OriginalUri(uri): OriginalUri| match uri.path().rsplit_once('/') {
        Some((_, last)) if !last.is_empty() => Redirect::temporary(&format!("./{last}/")).into_response(),
        _ => file("text/html; charset=utf-8", include_str!("../ui/index.html")).into_response(),
    };
    FILES.into_iter().fold(Router::new().route("/", get(index)), |routes, (path, kind, text)| {
        routes.route(path, get(async move || file(kind, text)))
    })
}

fn file(kind: &'static str, text: &'static str) -> impl IntoResponse {
    (
        [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-cache"),
        ],
        text,
    )
}
