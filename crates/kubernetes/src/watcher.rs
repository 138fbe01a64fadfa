//! Keeps a router's list of wrappers equal to the API server's.

use std::{
    collections::BTreeMap,
    pin::pin,
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::TryStreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    runtime::watcher::{self, Event},
};
use standby_sni_router::Listing;
use tokio::{sync::watch, time::sleep};

use crate::pods::{WrapperPod, one_for_each_address};

/// A watch is made again this often, which bounds how long a dead connection goes unnoticed.
pub(crate) const WATCH_SECONDS: u32 = 30;

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_max_delay(Duration::from_secs(5))
    .with_jitter()
    .without_max_times();
/// A failure that follows the last by more than this is a new outage.
const RECOVERED: Duration = Duration::from_secs(60);

/// Never returns. Every failure leads to a new list, since some leave no version to resume from.
pub(crate) async fn keep_current(
    list: &watch::Sender<Vec<Listing>>,
    api: Api<Pod>,
    selector: &str,
    port: u16,
) {
    let config = watcher::Config::default().labels(selector).timeout(WATCH_SECONDS);
    let mut pauses = BACKOFF.build();
    loop {
        let began = Instant::now();
        if let Err(error) = follow(list, api.clone(), config.clone(), port).await {
            tracing::warn!(%error, "cannot watch the wrappers' Pods; keeping the last list");
        }
        if began.elapsed() > RECOVERED {
            pauses = BACKOFF.build();
        }
        sleep(pauses.next().unwrap_or_default()).await;
    }
}

async fn follow(
    list: &watch::Sender<Vec<Listing>>,
    api: Api<Pod>,
    config: watcher::Config,
    port: u16,
) -> watcher::Result<()> {
    let mut events = pin!(watcher::watcher(api, config));
    let mut pods = BTreeMap::new();
    while let Some(event) = events.try_next().await? {
        // Half a list would cut off the sessions of the other half.
        let is_whole = !matches!(event, Event::Init | Event::InitApply(_));
        match event {
            Event::Init => pods.clear(),
            Event::InitApply(pod) | Event::Apply(pod) => {
                pods.insert(pod.name_any(), WrapperPod::of(pod, port));
            }
            Event::Delete(pod) => _ = pods.remove(&pod.name_any()),
            Event::InitDone => {}
        }
        if is_whole {
            let wrappers = one_for_each_address(pods.values().flatten());
            publish(list, wrappers.map(|pod| pod.listing.clone()).collect());
        }
    }
    Ok(())
}

fn publish(list: &watch::Sender<Vec<Listing>>, new: Vec<Listing>) {
    if *list.borrow() != new {
        let terminating = new.iter().filter(|it| it.terminating).count();
        tracing::info!(wrappers = new.len(), terminating, "the wrappers' Pods have changed");
        list.send_replace(new);
    }
}
