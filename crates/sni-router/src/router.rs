//! Puts the parts together.

use std::{
    net::TcpListener,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{Json, extract::State, routing::get};
use standby_routing_core::dispatch::Dispatcher;
use tokio::{sync::watch, task::JoinSet, time::timeout};

use crate::{
    config::{Config, Error},
    hub::{Hub, Mail},
    links, relay,
    status::{self, Status},
};

/// A running router. Dropping the last clone cuts its connections: [`Router::drain`] is gentler.
#[derive(Clone)]
pub struct Router(Arc<Parts>);

struct Parts {
    hub: Arc<Hub>,
    /// Each relay thread holds a receiver for as long as it runs.
    threads: watch::Sender<()>,
    tasks: Mutex<JoinSet<()>>,
    draining: AtomicBool,
}

impl Router {
    /// Begins to follow the wrappers and to accept clients on `listener`.
    pub async fn start(config: Config, listener: TcpListener) -> Result<Self, Error> {
        config.check()?;
        let threads = watch::Sender::new(());
        let (hub, workers) = relay::prepare(&config, listener)?;
        let mut tasks = JoinSet::new();
        tasks.spawn(links::follow_list(hub.clone(), config.token, config.wrappers));
        let clock = hub.clone();
        tasks.spawn(async move { clock.keep_time().await });
        let parts = Parts { hub, threads, tasks: Mutex::new(tasks), draining: false.into() };
        for worker in workers {
            let running = parts.threads.subscribe();
            std::thread::Builder::new().name("standby-relay".into()).spawn(move || {
                worker.run();
                drop(running);
            })?;
        }
        Ok(Self(Arc::new(parts)))
    }

    /// Whether it accepts connections, follows a wrapper and knows of the running sessions.
    pub fn is_ready(&self) -> bool {
        let Parts { hub, threads, draining, .. } = &*self.0;
        !draining.load(Relaxed)
            && threads.receiver_count() == hub.threads().len()
            && hub.read(Dispatcher::is_ready)
    }

    pub fn status(&self) -> Status {
        status::status(&self.0.hub)
    }

    /// The router's figures and those of the pools that it follows, in Prometheus's text format.
    pub fn metrics(&self) -> String {
        status::metrics(&self.0.hub)
    }

    /// `/v1/status`, `/healthz`, `/readyz` and `/metrics`.
    pub fn admin(&self) -> axum::Router {
        let status = async |State(router): State<Self>| Json(router.status());
        let metrics =
            async |State(router): State<Self>| standby_admin::metrics::response(router.metrics());
        let router = self.clone();
        axum::Router::new()
            .route("/v1/status", get(status))
            .route("/metrics", get(metrics))
            .with_state(self.clone())
            .merge(standby_admin::probes(move || router.is_ready()))
    }

    /// Closes the listener, and returns when the last connection has ended or, at `deadline`, been
    /// cut. Sessions go on through other routers.
    pub async fn drain(&self, deadline: Duration) {
        let parts = &*self.0;
        parts.draining.store(true, Relaxed);
        parts.hub.post(relay::ACCEPTING_THREAD, Mail::Drain);
        if timeout(deadline, parts.threads.closed()).await.is_err() {
            parts.stop_threads();
            parts.threads.closed().await;
        }
        parts.tasks.lock().expect("nothing panics under this lock").abort_all();
    }
}

impl Parts {
    fn stop_threads(&self) {
        self.hub.threads().for_each(|thread| self.hub.post(thread, Mail::Stop));
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        self.stop_threads();
    }
}
