//! Answers that every admin endpoint gives alike.

use axum::{
    Json, Router,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::get,
};
use serde_json::json;

/// `/healthz`, which answers while the process runs, and `/readyz`, which asks `is_ready`.
pub fn probes(is_ready: impl Fn() -> bool + Clone + Send + Sync + 'static) -> Router {
    let ready = async move || match is_ready() {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
    };
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready))
}

/// An error, in the shape that all of Standby's APIs use.
pub fn problem(status: StatusCode, code: &str, message: &str) -> Response {
    (status, Json(json!({ "error": code, "message": message }))).into_response()
}
