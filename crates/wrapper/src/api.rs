//! The REST API and the metrics.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{FromRequest, Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;
use standby_admin::{metrics, problem};
use standby_routing_core::{Strategy, pool::Pool};

use crate::{blobs::Blobs, config::checked_size, epc::Epc, keeper::Keeper};

const DEFAULT_DRAIN: Duration = Duration::from_secs(30 * 60);
pub(crate) const LONGEST_DRAIN: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) name: Arc<str>,
    pub(crate) strategy: Strategy,
    pub(crate) keeper: Arc<Keeper>,
    pub(crate) blobs: Arc<Blobs>,
}

impl Api {
    pub(crate) fn routes(self) -> Router {
        let keeper = self.keeper.clone();
        Router::new()
            .route("/v1/pool", get(show).patch(resize))
            .route("/v1/pool/start", post(start))
            .route("/v1/pool/stop", post(stop))
            .route("/v1/pool/drain", post(drain))
            .route("/metrics", get(scrape))
            .with_state(self)
            .merge(standby_admin::probes(move || keeper.read(Pool::is_serving)))
    }

    fn describe(&self) -> Response {
        let (size, it) = self.keeper.read(|pool| (pool.size(), pool.capacity()));
        let state = match (it.draining, it.reserved + it.active + it.leaving) {
            (false, _) => "running",
            (true, 0) => "stopped",
            (true, _) => "draining",
        };
        let description = json!({
            "name": *self.name,
            "state": state,
            "strategy": self.strategy.to_string(),
            "standby": size.standby,
            "max": size.max,
            "spares": it.spares,
            "failure": it.failure,
            "trouble": it.trouble,
            "instances": self.keeper.instances(),
        });
        Json(description).into_response()
    }

    fn drain(&self, deadline: Duration) -> Response {
        tracing::info!(wrapper = &*self.name, ?deadline, "draining on request");
        self.keeper.change(|pool, now: Instant| pool.drain(now, now + deadline));
        (StatusCode::ACCEPTED, self.describe()).into_response()
    }
}

async fn show(State(api): State<Api>) -> Response {
    api.describe()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Resize {
    standby: Option<u32>,
    max: Option<u32>,
}

async fn resize(State(api): State<Api>, Fields(new): Fields<Resize>) -> Response {
    let resized = api.keeper.change(|pool, now| {
        let old = pool.size();
        let size = checked_size(new.standby.unwrap_or(old.standby), new.max.unwrap_or(old.max));
        size.map(|size| pool.resize(now, size))
    });
    resized.map_or_else(|error| bad_request(&error.to_string()), |()| api.describe())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Nothing {}

async fn start(State(api): State<Api>, _: Fields<Nothing>) -> Response {
    match api.keeper.resume() {
        true => api.describe(),
        false => problem(StatusCode::CONFLICT, "shutting_down", "the wrapper is about to exit"),
    }
}

async fn stop(State(api): State<Api>, _: Fields<Nothing>) -> Response {
    api.drain(Duration::ZERO)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Drain {
    deadline: Option<String>,
}

async fn drain(State(api): State<Api>, Fields(drain): Fields<Drain>) -> Response {
    match drain.deadline.as_deref().map_or(Ok(DEFAULT_DRAIN), humantime::parse_duration) {
        Ok(deadline) if deadline <= LONGEST_DRAIN => api.drain(deadline),
        _ => bad_request("deadline must be a duration such as \"90s\", of 7 days at most"),
    }
}

async fn scrape(State(api): State<Api>) -> Response {
    let mut page = metrics::Page::default();
    api.keeper.read(|pool| page.pools(&[(&api.name, &pool.capacity(), pool.figures())]));
    page.counter(
        "standby_store_failures_total",
        "Requests that the store failed, or was too slow for.",
    )
    .sample(&[("wrapper", &api.name)], api.blobs.failures() as f64);
    Epc::read(Path::new("/sys")).show(&mut page);
    metrics::response(page.into_text())
}

/// A JSON object, whatever the Content-Type. No body means no fields.
struct Fields<T>(T);

impl<T: DeserializeOwned, S: Sync + Send> FromRequest<S> for Fields<T> {
    type Rejection = Response;

    async fn from_request(request: Request, state: &S) -> Result<Self, Response> {
        let body =
            Bytes::from_request(request, state).await.map_err(IntoResponse::into_response)?;
        let text = if body.is_empty() { b"{}" } else { body.trim_ascii_start() };
        // Serde would also take an array, as the fields in order.
        if !text.starts_with(b"{") {
            return Err(bad_request("the body must be a JSON object"));
        }
        serde_json::from_slice(text).map(Self).map_err(|error| bad_request(&error.to_string()))
    }
}

fn bad_request(message: &str) -> Response {
    problem(StatusCode::BAD_REQUEST, "bad_request", message)
}
