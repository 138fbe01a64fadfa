//! Which Pods are wrappers that can be reached, and where.

use std::{collections::BTreeMap, net::SocketAddr};

use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::Time};
use standby_sni_router::Listing;

pub(crate) struct WrapperPod {
    pub(crate) name: String,
    pub(crate) listing: Listing,
    created: Option<Time>,
}

impl WrapperPod {
    /// Readiness is ignored: a wrapper that drains is not ready, and still has sessions.
    pub(crate) fn of(pod: Pod, port: u16) -> Option<Self> {
        let (metadata, status) = (pod.metadata, pod.status?);
        // A Pod that has ended still shows its address, which may be another's by now.
        if matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
            return None;
        }
        let listing = Listing {
            address: SocketAddr::new(status.pod_ip?.parse().ok()?, port),
            identity: metadata.uid?,
            terminating: metadata.deletion_timestamp.is_some(),
        };
        Some(Self { name: metadata.name?, listing, created: metadata.creation_timestamp })
    }
}

/// The news that an address has been given again can come before the news of its last Pod's end.
pub(crate) fn one_for_each_address<'a>(
    pods: impl IntoIterator<Item = &'a WrapperPod>,
) -> impl Iterator<Item = &'a WrapperPod> {
    let mut pods: Vec<_> = pods.into_iter().collect();
    pods.sort_by_key(|pod| (!pod.listing.terminating, &pod.created));
    let latest: BTreeMap<_, _> = pods.into_iter().map(|pod| (pod.listing.address, pod)).collect();
    latest.into_values()
}
