//! What a router shows of itself and of the pools that it follows.

use std::{net::SocketAddr, sync::atomic::Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use standby_admin::metrics::Page;
use standby_proto::pool::Capacity;
use standby_routing_core::dispatch::Link;

use crate::{hub::Hub, rejection::Rejection};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// Connections that wait for an instance.
    pub queued: usize,
    pub wrappers: Vec<WrapperStatus>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WrapperStatus {
    pub name: String,
    pub address: SocketAddr,
    /// If not, the name is the address and the pool is all zeros.
    pub connected: bool,
    #[serde(flatten)]
    pub pool: Capacity,
}

pub(crate) fn status(hub: &Hub) -> Status {
    let describe = |(address, link): (SocketAddr, Option<&Link>)| WrapperStatus {
        name: link.map_or_else(|| address.to_string(), |link| link.name.clone()),
        address,
        connected: link.is_some(),
        pool: link.map(|link| link.capacity.clone()).unwrap_or_default(),
    };
    let mut status = hub.read(|dispatcher| Status {
        queued: dispatcher.queued(),
        wrappers: dispatcher.wrappers().map(describe).collect(),
    });
    status.wrappers.sort_by(|a, b| a.name.cmp(&b.name));
    status
}

pub(crate) fn metrics(hub: &Hub) -> String {
    // Copied out, since connections wait for the lock while it is held.
    let (queued, counts, listed, mut pools) = hub.read(|dispatcher| {
        let links = dispatcher.wrappers().filter_map(|(_, link)| link);
        let pools = links.map(|it| (it.name.clone(), it.capacity.clone(), it.figures.clone()));
        let pools: Vec<_> = pools.collect();
        (dispatcher.queued(), dispatcher.counts().clone(), dispatcher.wrappers().count(), pools)
    });
    let (mut page, tally) = (Page::default(), &hub.tally);
    page.counter("standby_connections_total", "Connections accepted.")
        .sample(&[], tally.accepted.load(Relaxed) as f64);
    page.gauge("standby_open_connections", "Connections open.")
        .sample(&[], tally.open.load(Relaxed) as f64);
    page.counter("standby_claims_total", "Instances claimed, by whether one was ready at once.")
        .sample(&[("start", "warm")], counts.warm as f64)
        .sample(&[("start", "cold")], counts.cold as f64);
    page.gauge("standby_queue_depth", "Connections that wait for an instance.")
        .sample(&[], queued as f64);
    page.histogram("standby_queue_wait_seconds", "From a hello until its user had an instance.")
        .durations(&[], &counts.waits);
    page.counter("standby_refusals_total", "Connections turned away, by reason.");
    for (rejection, label) in Rejection::ALL {
        page.sample(
            &[("reason", label)],
            tally.rejections[rejection as usize].load(Relaxed) as f64,
        );
    }
    page.counter("standby_failed_routes_total", "Routes that failed before their first byte.")
        .sample(&[], counts.failed_routes as f64);
    page.counter("standby_accept_pauses_total", "Pauses in accepting, for want of descriptors.")
        .sample(&[], tally.accept_pauses.load(Relaxed) as f64);
    page.gauge("standby_wrappers", "Listed wrappers, by whether the router can follow them.")
        .sample(&[("state", "connected")], pools.len() as f64)
        .sample(&[("state", "unreachable")], (listed - pools.len()) as f64);
    // Two series with the same labels would spoil the whole scrape.
    pools.sort_by(|a, b| a.0.cmp(&b.0));
    pools.dedup_by(|a, b| a.0 == b.0);
    page.pools(&pools.iter().map(|it| (&*it.0, &it.1, &it.2)).collect::<Vec<_>>());
    page.into_text()
}
