//! The running router and wrappers, and their one admin endpoint.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::{Json, extract::State, routing::get};
use serde::Serialize;
use standby_authority::Monitor;
use standby_sni_router::Router;
use standby_wrapper::{InstanceStatus, Wrapper};

use crate::group::Group;

#[derive(Clone)]
pub(crate) struct Parts {
    router: Router,
    wrappers: Vec<Wrapper>,
    authority: Monitor,
    /// It takes that authority's place.
    group: Option<Arc<Group>>,
    is_open: Arc<AtomicBool>,
}

#[derive(Serialize)]
struct Status {
    simulated: bool,
    #[serde(flatten)]
    pools: standby_sni_router::Status,
    instances: Vec<InstanceStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    authority: Option<serde_json::Value>,
}

impl Parts {
    pub(crate) fn new(
        router: Router,
        wrappers: Vec<Wrapper>,
        (authority, group): (Monitor, Option<Arc<Group>>),
    ) -> Self {
        Self { router, wrappers, authority, group, is_open: Arc::default() }
    }

    pub(crate) fn admin(&self) -> axum::Router {
        let status = async |State(parts): State<Self>| {
            let instances = parts.wrappers.iter().flat_map(Wrapper::instances).collect();
            let authority = parts.group.map(|group| group.status());
            Json(Status { simulated: true, pools: parts.router.status(), instances, authority })
        };
        let metrics = async |State(parts): State<Self>| {
            standby_admin::metrics::response(parts.router.metrics())
        };
        let parts = self.clone();
        axum::Router::new()
            .route("/v1/status", get(status))
            .route("/metrics", get(metrics))
            .with_state(self.clone())
            .merge(standby_admin::probes(move || {
                parts.is_open.load(Ordering::Relaxed)
                    && parts.router.is_ready()
                    && parts
                        .group
                        .as_ref()
                        .map_or_else(|| parts.authority.is_ready(), |it| it.is_ready())
            }))
    }

    /// Waits until every pool has its first instances.
    pub(crate) async fn filled(&self) {
        let filled = |wrapper: &Wrapper| {
            let mut instances = wrapper.instances().into_iter();
            wrapper.is_serving()
                && instances.all(|instance| instance.state != standby_wrapper::State::Starting)
        };
        let mut unfilled = self.wrappers.clone();
        let has_members = || self.group.as_ref().is_none_or(|it| it.is_whole());
        while !(unfilled.is_empty() && self.router.is_ready() && has_members()) {
            unfilled.retain(|wrapper| !filled(wrapper));
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Lets `/readyz` answer 200.
    pub(crate) fn open(&self) {
        self.is_open.store(true, Ordering::Relaxed);
    }

    /// Wrappers first, so that the answers to requests in progress still reach their clients.
    pub(crate) async fn stop(self) {
        self.is_open.store(false, Ordering::Relaxed);
        let stop = |wrapper: Wrapper| async move { wrapper.drain(Duration::ZERO).await };
        self.wrappers.into_iter().map(stop).collect::<tokio::task::JoinSet<_>>().join_all().await;
        self.router.drain(Duration::from_millis(100)).await;
    }
}
