//! One namespace of a cluster, in which wrappers run.

use std::time::Duration;

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::{Api, Client, Config};
use standby_sni_router::Listing;
use tokio::sync::watch;

use crate::{Error, watcher};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Just longer than a watch, which is silent while no Pod changes.
const READ_TIMEOUT: Duration = Duration::from_secs(watcher::WATCH_SECONDS as u64 + 10);

pub struct Cluster {
    pub(crate) pods: Api<Pod>,
    pub(crate) deployments: Api<Deployment>,
    pub(crate) wrapper_port: u16,
}

impl Cluster {
    /// The cluster of the kubeconfig, or else the one that runs this Pod. It makes no request yet.
    pub async fn infer(namespace: Option<String>, wrapper_port: u16) -> Result<Self, Error> {
        let mut config = Config::infer().await.map_err(|it| Error::NoCluster(it.to_string()))?;
        config.default_namespace = namespace.unwrap_or(config.default_namespace);
        Self::new(config, wrapper_port)
    }

    /// The wrappers run in the default namespace of `config`.
    pub fn new(mut config: Config, wrapper_port: u16) -> Result<Self, Error> {
        (config.connect_timeout, config.read_timeout) = (Some(CONNECT_TIMEOUT), Some(READ_TIMEOUT));
        // The library's retries would hide an outage from the log for minutes.
        config.default_retry = false;
        let client = Client::try_from(config).map_err(|it| Error::NoCluster(it.to_string()))?;
        let pods = Api::default_namespaced(client.clone());
        Ok(Self { pods, deployments: Api::default_namespaced(client), wrapper_port })
    }

    /// The wrappers among the Pods that match a label selector, for as long as a receiver is kept.
    /// The list is empty until the API server first answers, and after that always one that it gave.
    pub fn watch_wrappers(&self, selector: String) -> watch::Receiver<Vec<Listing>> {
        let (list, receiver) = watch::channel(Vec::new());
        let (pods, port) = (self.pods.clone(), self.wrapper_port);
        tokio::spawn(async move {
            tokio::select! {
                () = list.closed() => {}
                () = watcher::keep_current(&list, pods, &selector, port) => {}
            }
        });
        receiver
    }
}
