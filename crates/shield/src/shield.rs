//! Who gets through to the program, and for how long the instance is wanted.

use std::{sync::Arc, time::Duration};

use standby_instance::{Authenticated, Hello, Lease, Occupant, Presence};
use standby_proto::{
    UserName,
    authority::{Call, Reply},
    instance::{Report, Settings},
    storage::Contents,
};
use tokio::{
    sync::{Notify, Semaphore, watch},
    task::spawn_blocking,
    time::{sleep, timeout},
};

use crate::{
    board::Board,
    endpoint::Endpoint,
    passthrough::{self, Relaying},
    program::Program,
    relay::{Limits, relay, turn_away},
};

/// How long a connection waits for the authority's word, behind the user's other connections.
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);
/// How often an instance that has a user asks whether they have been erased.
const WATCH_EVERY: Duration = Duration::from_secs(5);

pub(crate) struct Shield {
    program: Arc<Program>,
    board: Arc<Board>,
    endpoint: Arc<Endpoint>,
    /// `None` if the program ends TLS itself.
    lease: Option<Arc<Lease>>,
    limits: Limits,
    /// One check at a time, which leaves a thread for the lease's renewal.
    checks: Arc<Semaphore>,
}

pub(crate) enum Client {
    Shielded(Box<Authenticated>),
    PassedThrough(Relaying),
}

impl Shield {
    pub(crate) fn new(
        program: Arc<Program>,
        board: Arc<Board>,
        endpoint: Arc<Endpoint>,
        lease: Option<Arc<Lease>>,
        settings: &Settings,
    ) -> Self {
        let limits = Limits::of(settings);
        Self { program, board, endpoint, lease, limits, checks: Arc::new(Semaphore::new(1)) }
    }

    /// No write passes the authority, so nothing else would tell an open connection of an erasure.
    pub(crate) async fn watch_account(self: Arc<Self>) {
        self.board.until(|state| state.version.is_some()).await;
        loop {
            sleep(WATCH_EVERY).await;
            // A head with a root was moved by a vault, and not by an erasure.
            if let Ok(Reply::Head(head)) = self.ask(Call::ReadHead).await
                && head.root().is_none()
            {
                self.board.note_version(head.version);
            }
        }
    }

    /// Returns whether the client got through.
    async fn pass_on(&self, client: &mut Authenticated) -> bool {
        let user = client.peer.client.user.clone();
        let checked = timeout(CHECK_TIMEOUT, self.check(client)).await;
        let version = match checked.unwrap_or(Err("the authority is too slow".into())) {
            Ok(version) => version,
            Err(reason) => {
                tracing::info!(%user, "a connection is refused: {reason}");
                return false;
            }
        };
        let _attendance = self.board.attend();
        self.board.change(|state| {
            state.user.get_or_insert(user);
            state.version.get_or_insert(version);
        });
        self.board.until(|state| state.is_open || state.is_ending).await;
        if self.is_ending() {
            return false;
        }
        match self.endpoint.connect().await {
            Ok(program) => {
                relay(&mut client.stream, program, self.limits, &self.board).await;
                true
            }
            Err(error) => {
                self.board.fail(&format!("the program takes no connection: {error}"));
                false
            }
        }
    }

    /// The handshake has proved the name. The authority adds expiry, revocation and erasure.
    /// Returns the version of the user's head.
    async fn check(&self, client: &Authenticated) -> Result<u64, String> {
        let role = &client.peer.client.role;
        if !self.program.roles.contains(role) {
            return Err(format!("{} has no role {role}", self.program.app));
        }
        let login = Call::Login { chain: client.peer.chain.clone() };
        let Reply::LoggedIn { head, .. } = self.ask(login).await? else {
            return Err(standby_instance::unexpected().message);
        };
        self.board.note_version(head.version);
        match head.contents {
            Contents::Erased => Err("the account is erased".into()),
            _ => Ok(head.version),
        }
    }

    async fn ask(&self, call: Call) -> Result<Reply, String> {
        let lease = self.lease.clone().ok_or("the instance was not admitted")?;
        let turn = self.checks.clone().acquire_owned().await;
        let reply = spawn_blocking(move || (lease.call(call), turn).0).await;
        reply.map_err(|error| error.to_string())?.map_err(|refusal| refusal.message)
    }
}

impl Occupant for Shield {
    type Client = Client;

    fn lease(&self) -> Option<&Arc<Lease>> {
        self.lease.as_ref()
    }

    fn changed(&self) -> &Notify {
        &self.board.changed
    }

    async fn answer(self: Arc<Self>, hello: Hello, user: UserName) -> Option<Client> {
        match &self.lease {
            Some(lease) => {
                let client = hello.answer(lease, user, Some(self.program.alpn.clone())).await?;
                Some(Client::Shielded(Box::new(client)))
            }
            None => {
                let board = self.board.clone();
                let relaying = passthrough::answer(hello, user, &self.endpoint, self.limits, board);
                relaying.await.map(Client::PassedThrough)
            }
        }
    }

    async fn serve(self: Arc<Self>, client: Client, _: watch::Receiver<()>) {
        match client {
            Client::Shielded(mut client) => {
                if !self.pass_on(&mut client).await {
                    turn_away(client.stream).await;
                }
            }
            Client::PassedThrough(relaying) => {
                let _attendance = self.board.attend();
                relaying.await;
            }
        }
    }

    fn presence(&self) -> Presence {
        self.board.presence(&self.program, self.limits)
    }

    fn reports(&self) -> Vec<Report> {
        self.board.take_reports()
    }

    fn is_untouched(&self) -> bool {
        self.board.read(|state| state.named.is_none())
    }

    fn end(&self) {
        self.board.end();
    }

    fn is_ending(&self) -> bool {
        self.board.read(|state| state.is_ending)
            || self.lease.as_ref().is_some_and(|it| it.is_lost())
    }

    fn time_to_finish(&self) -> Option<Duration> {
        Some(self.program.time_to_arrive() + self.program.time_to_leave())
    }

    async fn finish(self: Arc<Self>, _: bool) {
        self.board.change(|state| state.is_closed = true);
        let finished = self.board.until(|state| state.is_finished);
        let _ = timeout(self.time_to_finish().unwrap_or_default(), finished).await;
    }
}
