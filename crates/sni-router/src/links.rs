//! Keeps a connection to each listed wrapper.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use standby_channel::Error;
use standby_proto::{
    Secret,
    pool::{PoolProtocol, SILENCE},
};
use standby_routing_core::dispatch::WrapperId;
use tokio::{
    net::TcpStream,
    sync::watch,
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};

use crate::hub::Hub;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const BATCH: usize = 256;

/// Dropping the future closes every link.
pub(crate) async fn follow_list(
    hub: Arc<Hub>,
    token: Option<Secret>,
    mut list: watch::Receiver<Vec<SocketAddr>>,
) {
    let mut tasks = JoinSet::new();
    let mut links = BTreeMap::<SocketAddr, (WrapperId, AbortHandle)>::new();
    loop {
        let listed: BTreeSet<_> = list.borrow_and_update().iter().copied().collect();
        for (_, (wrapper, task)) in links.extract_if(.., |address, _| !listed.contains(address)) {
            task.abort();
            hub.detach(wrapper);
            hub.change(|dispatcher, now| dispatcher.remove_wrapper(now, wrapper));
        }
        // All in one step, or the first to answer could be claimed from before the rest are awaited.
        let added: Vec<_> = hub.change(|dispatcher, now| {
            let new = listed.into_iter().filter(|address| !links.contains_key(address));
            new.map(|address| (address, dispatcher.add_wrapper(now, address))).collect()
        });
        for (address, wrapper) in added {
            let link = Link { hub: hub.clone(), token: token.clone(), wrapper, address };
            links.insert(address, (wrapper, tasks.spawn(link.keep())));
        }
        while tasks.try_join_next().is_some() {}
        if list.changed().await.is_err() {
            return std::future::pending().await;
        }
    }
}

struct Link {
    hub: Arc<Hub>,
    token: Option<Secret>,
    wrapper: WrapperId,
    address: SocketAddr,
}

impl Link {
    async fn keep(self) {
        let (mut pause, mut logged) = (FIRST_PAUSE, String::new());
        loop {
            let began = Instant::now();
            let Err(error) = self.follow().await;
            self.hub.detach(self.wrapper);
            self.hub.change(|dispatcher, now| dispatcher.wrapper_lost(now, self.wrapper));
            if began.elapsed() > SILENCE * 2 {
                (pause, logged) = (FIRST_PAUSE, String::new());
            }
            if logged != error.to_string() {
                logged = error.to_string();
                tracing::warn!(address = %self.address, %error, "cannot follow a wrapper; retrying");
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn follow(&self) -> Result<Infallible, Error> {
        let (mut sender, mut receiver, mut event) = in_time(async {
            let stream = TcpStream::connect(self.address).await?;
            stream.set_nodelay(true)?;
            let (sender, mut receiver) =
                standby_channel::connect::<PoolProtocol, _>(stream, self.token.as_ref()).await?;
            let snapshot = receiver.recv().await?;
            Ok((sender, receiver, snapshot))
        })
        .await?;
        let mut requests = self.hub.attach(self.wrapper);
        let listen = async {
            loop {
                self.hub
                    .change(|dispatcher, now| dispatcher.wrapper_event(now, self.wrapper, event));
                event = receiver.recv().await?;
            }
        };
        let tell = async {
            let mut batch = Vec::new();
            while requests.recv_many(&mut batch, BATCH).await > 0 {
                in_time(sender.send_all(&batch)).await?;
                batch.clear();
            }
            Err(Error::TimedOut)
        };
        tokio::select! { ended = listen => ended, ended = tell => ended }
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(SILENCE, work).await.unwrap_or(Err(Error::TimedOut))
}
