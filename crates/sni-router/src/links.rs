//! Keeps a connection to each listed wrapper.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    io::ErrorKind,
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

use crate::{config::Listing, hub::Hub};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Even a busy machine's kernel accepts at once. This leaves time for one lost packet.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const BATCH: usize = 256;

/// Dropping the future closes every link.
pub(crate) async fn follow_list(
    hub: Arc<Hub>,
    token: Option<Secret>,
    mut list: watch::Receiver<Vec<Listing>>,
) {
    let mut tasks = JoinSet::new();
    let mut links = BTreeMap::<(SocketAddr, String), (WrapperId, AbortHandle)>::new();
    loop {
        let entry = |it: &Listing| ((it.address, it.identity.clone()), it.terminating);
        let listed: BTreeMap<_, _> = list.borrow_and_update().iter().map(entry).collect();
        for (_, (wrapper, task)) in links.extract_if(.., |key, _| !listed.contains_key(key)) {
            task.abort();
            hub.detach(wrapper);
            hub.change(|dispatcher, now| dispatcher.remove_wrapper(now, wrapper));
        }
        // All in one step, or the first to answer could be claimed from before the rest are awaited.
        hub.change(|dispatcher, now| {
            for ((address, identity), terminating) in listed {
                let (wrapper, _) = links.entry((address, identity)).or_insert_with(|| {
                    let wrapper = dispatcher.add_wrapper(now, address);
                    let link = Link { hub: hub.clone(), token: token.clone(), wrapper, address };
                    (wrapper, tasks.spawn(link.keep()))
                });
                if terminating {
                    dispatcher.wrapper_terminating(now, *wrapper);
                }
            }
        });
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
        let (mut pause, mut logged) = (FIRST_PAUSE, Vec::new());
        loop {
            let began = Instant::now();
            let Err(error) = self.follow().await;
            self.hub.detach(self.wrapper);
            self.hub.change(|dispatcher, now| dispatcher.wrapper_lost(now, self.wrapper));
            if began.elapsed() > SILENCE * 2 {
                (pause, logged) = (FIRST_PAUSE, Vec::new());
            }
            // The last two, since a dead machine is by turns silent and unreachable.
            if !logged.contains(&error.to_string()) {
                logged.truncate(1);
                logged.insert(0, error.to_string());
                tracing::warn!(address = %self.address, %error, "cannot follow a wrapper; retrying");
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn follow(&self) -> Result<Infallible, Error> {
        let stream = self.connect().await?;
        let (mut sender, mut receiver, mut event) = in_time(async {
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

    async fn connect(&self) -> std::io::Result<TcpStream> {
        let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(self.address)).await;
        stream.unwrap_or_else(|late| Err(late.into())).inspect_err(|error| {
            // A machine that refuses is up, and closes its instances' connections itself.
            if let ErrorKind::TimedOut
            | ErrorKind::HostUnreachable
            | ErrorKind::NetworkUnreachable = error.kind()
            {
                self.hub
                    .change(|dispatcher, now| dispatcher.wrapper_unreachable(now, self.wrapper));
            }
        })
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(SILENCE, work).await.unwrap_or(Err(Error::TimedOut))
}
