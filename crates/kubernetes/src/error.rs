//! Why a watcher or a scaler cannot start. Once started, they wait out every failure.

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(
        "cannot find a Kubernetes cluster: run in a Pod with a service account, or set KUBECONFIG ({0})"
    )]
    NoCluster(String),
    #[error("{0}")]
    Scaling(&'static str),
}
