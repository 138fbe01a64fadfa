//! Looks at the pools, and sets their Deployment's replicas.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use kube::api::{ListParams, Patch, PatchParams};
use serde_json::json;
use standby_proto::{
    Secret,
    pool::{Capacity, PoolEvent, PoolProtocol},
};
use tokio::{
    net::TcpStream,
    time::{sleep, timeout},
};

use crate::{
    Cluster, Error, Scaling,
    pods::{WrapperPod, one_for_each_address},
    scaling::{Planner, Sighting},
};

/// Of a ReplicaSet's ready Pods, those with the lowest go first.
const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
const WRAPPER_TIMEOUT: Duration = Duration::from_secs(3);
const ROUND_TIMEOUT: Duration = Duration::from_secs(60);

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// It keeps nothing that a restart needs. Run one for each Deployment.
pub struct Scaler {
    cluster: Cluster,
    deployment: String,
    token: Option<Secret>,
    interval: Duration,
    planner: Planner,
    is_working: Arc<AtomicBool>,
}

impl Scaler {
    /// `token` is the one that routers show to the wrappers.
    pub fn new(
        cluster: Cluster,
        deployment: String,
        token: Option<Secret>,
        scaling: Scaling,
    ) -> Result<Self, Error> {
        scaling.check()?;
        let (interval, planner) = (scaling.interval, Planner::new(scaling));
        Ok(Self { cluster, deployment, token, interval, planner, is_working: Arc::default() })
    }

    /// Tells whether the API server did all that the last round asked.
    pub fn health(&self) -> impl Fn() -> bool + Clone + use<> {
        let is_working = self.is_working.clone();
        move || is_working.load(Relaxed)
    }

    /// Scales until the future is dropped.
    pub async fn run(mut self) {
        loop {
            let result = timeout(ROUND_TIMEOUT, self.round()).await;
            let result = result.unwrap_or_else(|late| Err(late.into()));
            self.is_working.store(result.is_ok(), Relaxed);
            if let Err(error) = result {
                tracing::warn!(%error, "cannot scale the Deployment {}; retrying", self.deployment);
                self.planner.forget();
            }
            sleep(self.interval).await;
        }
    }

    async fn round(&mut self) -> Result<(), Failure> {
        let scale = self.cluster.deployments.get_scale(&self.deployment).await?;
        let replicas = scale.spec.and_then(|spec| spec.replicas).unwrap_or(0).try_into()?;
        let selector = scale.status.and_then(|it| it.selector).ok_or("it has no selector")?;
        let pods = self.look(&selector).await?;
        let wanted = self.planner.decide(Instant::now(), replicas, &pods);
        if wanted < replicas {
            self.price(&pods).await?;
        }
        if wanted != replicas {
            let patch = Patch::Merge(json!({ "spec": { "replicas": wanted } }));
            let deployments = &self.cluster.deployments;
            deployments.patch_scale(&self.deployment, &PatchParams::default(), &patch).await?;
            let sessions: Vec<_> = pods.iter().map(Sighting::sessions).collect();
            tracing::info!(?sessions, "scaled from {replicas} wrappers to {wanted}");
        }
        Ok(())
    }

    async fn look(&self, selector: &str) -> Result<Vec<Sighting>, Failure> {
        let pods = self.cluster.pods.list(&ListParams::default().labels(selector)).await?;
        let port = self.cluster.wrapper_port;
        let pods: Vec<_> = pods.into_iter().filter_map(|pod| WrapperPod::of(pod, port)).collect();
        Ok(join_all(one_for_each_address(&pods).map(|pod| self.sight(pod))).await)
    }

    async fn sight(&self, WrapperPod { name, listing, .. }: &WrapperPod) -> Sighting {
        let pool = timeout(WRAPPER_TIMEOUT, self.ask(listing.address)).await;
        let pool = pool.unwrap_or_else(|late| Err(late.into()));
        if let (Err(error), false) = (&pool, listing.terminating) {
            tracing::warn!(%error, "the wrapper {name} does not answer");
        }
        Sighting { name: name.clone(), terminating: listing.terminating, pool: pool.ok() }
    }

    /// Connects as a router would, and stays only for the snapshot.
    async fn ask(&self, address: SocketAddr) -> Result<Capacity, Failure> {
        let stream = TcpStream::connect(address).await?;
        let (_requests, mut events) =
            standby_channel::connect::<PoolProtocol, _>(stream, self.token.as_ref()).await?;
        match events.recv().await? {
            PoolEvent::Snapshot(snapshot) => Ok(snapshot.capacity),
            _ => Err("it sent no snapshot".into()),
        }
    }

    /// Only just before a removal, since every change to a Pod goes to all its watchers.
    async fn price(&self, pods: &[Sighting]) -> Result<(), Failure> {
        for pod in pods.iter().filter(|pod| !pod.terminating) {
            let annotations = json!({ DELETION_COST: pod.sessions().to_string() });
            let patch = Patch::Merge(json!({ "metadata": { "annotations": annotations } }));
            match self.cluster.pods.patch(&pod.name, &PatchParams::default(), &patch).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => {}
                result => _ = result?,
            }
        }
        Ok(())
    }
}
