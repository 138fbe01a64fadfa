//! What the servers that call Kubernetes have in common.

use anyhow::Result;
use standby_kubernetes::Cluster;

#[derive(clap::Args)]
pub(crate) struct ClusterArgs {
    /// The Kubernetes namespace of the wrappers' Pods [default: this Pod's, or the kubeconfig's]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// The port at which those Pods listen for routers
    #[arg(long, value_name = "PORT", default_value_t = 9190, value_parser = clap::value_parser!(u16).range(1..))]
    wrapper_port: u16,
}

impl ClusterArgs {
    pub(crate) async fn open(self) -> Result<Cluster> {
        Ok(Cluster::infer(self.namespace, self.wrapper_port).await?)
    }
}
