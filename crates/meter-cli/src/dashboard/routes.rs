//! What the page may ask for. The server around these refuses other hosts and other origins.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Path, Request, State},
    http::{HeaderName, HeaderValue, Method, StatusCode, Uri, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde_json::json;
use standby_client::Secret;
use tokio::sync::{mpsc, oneshot};

use super::{
    figures::Query,
    pulse::{Feed, Problem, Pulse},
};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";
macro_rules! page {
    ($name:literal, $kind:expr) => {
        (concat!("/", $name), $kind, include_str!(concat!("../../page/", $name)))
    };
}
const FILES: [(&str, &str, &str); 18] = [
    ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    page!("icon.svg", "image/svg+xml"),
    page!("style.css", STYLE),
    page!("main.js", SCRIPT),
    page!("alarms.js", SCRIPT),
    page!("api.js", SCRIPT),
    page!("calendar.js", SCRIPT),
    page!("chart.js", SCRIPT),
    page!("controls.js", SCRIPT),
    page!("crossings.js", SCRIPT),
    page!("figures.js", SCRIPT),
    page!("page.js", SCRIPT),
    page!("shares.js", SCRIPT),
    page!("status.js", SCRIPT),
    page!("table.js", SCRIPT),
    page!("trust.js", SCRIPT),
    page!("vendor/uPlot.iife.min.js", SCRIPT),
    page!("vendor/uPlot.min.css", STYLE),
];
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub(super) struct Errand {
    pub(super) question: Question,
    pub(super) answer: oneshot::Sender<Result<Vec<u8>, Problem>>,
}

pub(super) enum Question {
    Api { method: Method, path: String, body: Vec<u8> },
    Figures(Query),
    Trust,
}

struct Shared {
    secret: Secret,
    errands: mpsc::Sender<Errand>,
    pulse: Arc<Pulse>,
}

pub(super) fn all(secret: Secret, errands: mpsc::Sender<Errand>, pulse: Arc<Pulse>) -> Router {
    let shared = Arc::new(Shared { secret, errands, pulse });
    // Not the whole API: the page can reach neither the keys nor the account, and can begin no share.
    let private = Router::new()
        .route("/v1/devices", get(forward))
        .route("/v1/metrics/series", post(forward))
        .route("/v1/alarms", get(forward).post(forward).delete(forward))
        .route("/v1/crossings", get(forward))
        .route("/v1/standby/shares", get(forward).delete(forward))
        .route("/v1/standby/sent", get(forward))
        .route("/figures", post(figures))
        .route("/trust", get(trust))
        .route("/feed/{seen}", get(follow))
        .route_layer(middleware::from_fn_with_state(shared.clone(), admit))
        .with_state(shared);
    let with_file = |routes: Router, (path, kind, text): (_, &'static str, &'static str)| {
        routes.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], text)))
    };
    FILES.into_iter().fold(private, with_file).layer(middleware::map_response(harden))
}

async fn admit(State(shared): State<Arc<Shared>>, request: Request, next: Next) -> Response {
    let shown = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer ")?.parse::<Secret>().ok());
    if shown.as_ref() != Some(&shared.secret) {
        let message = "Open the whole link that `standby dashboard` printed. It is new each time.";
        return refusal(StatusCode::UNAUTHORIZED, message);
    }
    next.run(request).await
}

async fn harden(mut response: Response) -> Response {
    let typed = |(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value));
    response.headers_mut().extend(HEADERS.map(typed));
    response
}

async fn forward(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    body: Bytes,
) -> Response {
    let path = format!("{}?{}", uri.path(), uri.query().unwrap_or_default());
    shared.ask(Question::Api { method, path, body: body.into() }).await
}

async fn trust(State(shared): State<Arc<Shared>>) -> Response {
    shared.ask(Question::Trust).await
}

async fn figures(State(shared): State<Arc<Shared>>, Json(query): Json<Query>) -> Response {
    shared.ask(Question::Figures(query)).await
}

async fn follow(State(shared): State<Arc<Shared>>, Path(seen): Path<u64>) -> Json<Feed> {
    Json(shared.pulse.after(seen).await)
}

impl Shared {
    async fn ask(&self, question: Question) -> Response {
        let (answer, answered) = oneshot::channel();
        let _ = self.errands.send(Errand { question, answer }).await;
        match answered.await {
            Ok(Ok(json)) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
            Ok(Err(problem)) => (problem.status, Json(problem)).into_response(),
            Err(_) => refusal(StatusCode::SERVICE_UNAVAILABLE, "The dashboard is stopping."),
        }
    }
}

fn refusal(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({ "message": message }))).into_response()
}
