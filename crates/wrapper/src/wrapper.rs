//! Puts the parts together.

use std::{
    net::Ipv4Addr,
    sync::Arc,
    time::{Duration, Instant},
};

use standby_channel::Visitor;
use standby_proto::{UserName, blobs::BlobProtocol, random_bytes};
use standby_routing_core::pool::Pool;
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    task::JoinSet,
};

use crate::{
    api::{Api, LONGEST_DRAIN},
    blobs::Blobs,
    config::{Config, Error},
    keeper::{InstanceStatus, Keeper, Mail},
    listen::listen,
    routers,
    supervise::Supervisor,
};

/// Room for all the instances that start at once.
const BACKLOG: u32 = 1024;

/// A running wrapper. Dropping the last clone kills its instances: [`Wrapper::drain`] is gentler.
#[derive(Clone)]
pub struct Wrapper {
    api: Api,
    _tasks: Arc<JoinSet<()>>,
}

impl Wrapper {
    /// Begins to fill the pool and to serve the routers that connect to `routers`.
    pub async fn start(config: Config, routers: TcpListener) -> Result<Self, Error> {
        let size = config.check(routers.local_addr()?)?;
        let Config {
            name,
            app,
            token,
            strategy,
            launcher,
            leases,
            store,
            scratch_bytes,
            settings,
            ..
        } = config;
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let instances = socket.listen(BACKLOG)?;
        let address = instances.local_addr()?;
        let run = u64::from_le_bytes(random_bytes());
        let (keeper, launches) =
            Keeper::new(Pool::new(Instant::now(), name.clone(), run, strategy, size));
        let blobs = Arc::new(Blobs::new(store, app.clone(), leases.clone(), scratch_bytes));
        let api = Api { name: name.into(), strategy, keeper: Arc::new(keeper), blobs };

        let mut tasks = JoinSet::new();
        let (keeper, blobs) = (api.keeper.clone(), api.blobs.clone());
        tasks.spawn(
            Supervisor { keeper, launcher, leases, blobs, address, app, settings }.run(launches),
        );
        let keeper = api.keeper.clone();
        tasks.spawn(async move { keeper.keep_time().await });
        let keeper = api.keeper.clone();
        tasks.spawn(listen(routers, move |it| routers::serve(keeper.clone(), token.clone(), it)));
        let (keeper, served) = (api.keeper.clone(), api.blobs.clone());
        tasks.spawn(listen(instances, move |it| receive(keeper.clone(), served.clone(), it)));
        Ok(Self { api, _tasks: Arc::new(tasks) })
    }

    pub fn instances(&self) -> Vec<InstanceStatus> {
        self.api.keeper.instances()
    }

    /// Says whose instances the trivial strategy keeps. Give each user to one wrapper only.
    pub fn set_residents(&self, users: Vec<UserName>) {
        self.api.keeper.change(|pool, now| pool.set_residents(now, users));
    }

    /// Whether it takes new users and its instances start. Under the trivial strategy, also
    /// whether every resident's has.
    pub fn is_serving(&self) -> bool {
        self.api.keeper.read(Pool::is_serving)
    }

    /// The REST API under `/v1/pool`, `/healthz`, `/readyz` and `/metrics`.
    pub fn admin(&self) -> axum::Router {
        self.api.clone().routes()
    }

    /// Takes no more users, ever, and stops the sessions that outlast `deadline`. Returns when no
    /// instance is left. A second call can bring the deadline forward.
    pub async fn drain(&self, deadline: Duration) {
        self.api.keeper.close(Instant::now() + deadline.min(LONGEST_DRAIN));
        self.api.keeper.emptied().await;
        self.api.blobs.finish_deleting().await;
    }
}

async fn receive(keeper: Arc<Keeper>, blobs: Arc<Blobs>, visitor: Visitor<TcpStream>) {
    match visitor.token().and_then(|token| keeper.identify(token)) {
        Some(id) if visitor.speaks::<BlobProtocol>() => blobs.serve(&keeper, id, visitor).await,
        Some(id) => keeper.post(id, Mail::Connected(Box::new(visitor))),
        None => _ = visitor.refuse("the token is not that of a running instance").await,
    }
}
