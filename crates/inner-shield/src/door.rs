//! Who gets through to the program, and who to the account's own routes.

use std::{net::ToSocketAddrs, sync::Arc};

use serde_json::json;
use standby_enclave_runtime::{Error, ErrorCode, Keyless, Reply, Request, Route};
use standby_instance::{Authenticated, Failure, Hello, Lease, Occupant, Presence, Share};
use standby_proto::{
    UserName,
    api::OWN_PROTOCOL,
    instance::{Boot, Report, THREADS_PER_ROLE},
};
use standby_shield::{Limits, Program, relay, turn_away};
use tokio::{
    sync::{Notify, Semaphore, watch},
    task::spawn_blocking,
};

use crate::{rows, session, shield::Shield};

/// Answers with `{"text": …}`.
pub const CONSOLE_ROUTE: &str = "/v1/standby/console";
/// Answers with `{"max_bytes": …}`.
pub const FILES_ROUTE: &str = "/v1/standby/files";

/// One lets a client in, and one works for the session.
const OWN_THREADS: usize = 2;

/// The most that the shield has at once, with the lease's, the instance's and the one that hears an exit.
pub fn threads(program: &Program) -> usize {
    blocking_threads(program) + 3
}

fn blocking_threads(program: &Program) -> usize {
    program.roles().len() * THREADS_PER_ROLE + OWN_THREADS
}

struct Door {
    shield: &'static Shield,
    keyless: Keyless,
    lease: Arc<Lease>,
    limits: Limits,
    checks: Arc<Semaphore>,
}

pub(crate) fn run(shield: &'static Shield, boot: &str) -> ! {
    let threads = blocking_threads(&shield.program);
    standby_instance::run_in(shield.system.process, boot, threads, async |boot| {
        prepare(shield, boot).await
    })
}

async fn prepare(shield: &'static Shield, mut boot: Boot) -> Result<Arc<Door>, Failure> {
    let names = std::mem::take(&mut boot.settings.authorities);
    boot.settings.authorities = spawn_blocking(move || resolve(&names)).await??;
    // A name that the program looked up would tell the host whatever was in it.
    (shield.system.stop_resolving)();

    let (program, limits) = (&*shield.program, Limits::of(&boot.settings));
    let roles = Vec::from_iter(program.roles().iter().map(|role| role.as_str())).leak();
    let max_bytes = program.in_vault.as_ref().map(|it| it.max_data);
    let routes = vec![
        Route::get(CONSOLE_ROUTE, &roles[..1], |request| console(shield, request)),
        Route::get(FILES_ROUTE, &roles[..1], move |_| {
            Ok(Reply::json(&json!({ "max_bytes": max_bytes })))
        }),
    ];
    let keyless =
        Keyless::admit(boot, (program.app().clone(), roles), rows::TABLES, routes).await?;
    let lease = keyless.occupant().lease().ok_or("the instance was not admitted")?.clone();
    shield.account.attach(keyless.clone());
    let values = program.private_values(lease.grant().admission.secrets.clone())?;
    session::start_in_pool(shield, &values).await?;
    tokio::spawn(session::run(shield, values));
    let door =
        Arc::new(Door { shield, keyless, lease, limits, checks: Arc::new(Semaphore::new(1)) });
    tokio::spawn(door.clone().pass_on_changes());
    Ok(door)
}

fn resolve(names: &[String]) -> Result<Vec<String>, String> {
    let found = names.iter().flat_map(|name| name.to_socket_addrs()).flatten();
    let addresses = Vec::from_iter(found.map(|address| address.to_string()));
    match addresses.is_empty() {
        true => Err(format!("cannot find the authority at {}", names.join(" or "))),
        false => Ok(addresses),
    }
}

fn console(shield: &Shield, request: &mut Request) -> Result<Reply, Error> {
    let stored = request.read(|db| Ok(rows::console(db)?))?;
    let tail = if shield.is_early() { stored } else { shield.console.tail() };
    Ok(Reply::json(&json!({ "text": String::from_utf8_lossy(&tail) })))
}

impl Door {
    async fn pass_on_changes(self: Arc<Self>) {
        loop {
            self.keyless.occupant().changed().notified().await;
            self.changed().notify_one();
        }
    }

    async fn let_in(&self, client: &mut Authenticated) -> Result<(), String> {
        let (Shield { board, sockets, files, .. }, peer) = (self.shield, client.peer.clone());
        let _attendance = board.attend();
        let (turn, keyless) = (self.checks.clone().acquire_owned().await, self.keyless.clone());
        let entered = spawn_blocking(move || {
            let (_turn, terms) = (turn, keyless.enter(&peer)?);
            files.set_quota(terms.quota);
            Ok::<_, Error>(())
        });
        if let Err(error) = entered.await.map_err(|error| error.to_string())? {
            // A stock client cannot be told, so the owner is.
            if matches!(
                error.api().code,
                ErrorCode::Rollback | ErrorCode::Corrupt | ErrorCode::WrongKey
            ) {
                board.fail(&format!(
                    "the vault of {} does not open: {error}",
                    client.peer.client.user
                ));
            }
            return Err(error.to_string());
        }
        board.change(|state| _ = state.user.get_or_insert(client.peer.client.user.clone()));
        board.until(|state| state.is_open || state.is_ending).await;
        let program = sockets.connect().filter(|_| !board.read(|state| state.is_ending));
        let program = program.ok_or("the program does not listen")?;
        relay(&mut client.stream, program, self.limits, board).await;
        Ok(())
    }
}

impl Occupant for Door {
    type Client = Authenticated;

    fn lease(&self) -> Option<&Arc<Lease>> {
        Some(&self.lease)
    }

    fn changed(&self) -> &Notify {
        &self.shield.board.changed
    }

    fn strangers(&self) -> Option<&Share> {
        self.keyless.occupant().strangers()
    }

    async fn answer(self: Arc<Self>, hello: Hello, user: UserName) -> Option<Authenticated> {
        let Shield { board, program, .. } = self.shield;
        if board.read(|state| state.is_ending) {
            // The hello is dropped unanswered as the instance leaves, so its router tries the next.
            std::future::pending::<()>().await;
        }
        let is_own = hello.offers(OWN_PROTOCOL);
        let protocols = if is_own { vec![OWN_PROTOCOL.into()] } else { program.alpn.clone() };
        hello.answer(&self.lease, user, Some(protocols)).await
    }

    async fn serve(self: Arc<Self>, mut client: Authenticated, wind_down: watch::Receiver<()>) {
        let (wire, tls) = client.stream.get_mut();
        if tls.alpn_protocol() == Some(OWN_PROTOCOL) {
            return self.keyless.occupant().clone().serve(client, wind_down).await;
        }
        drop(wire.settle());
        if let Err(reason) = self.let_in(&mut client).await {
            tracing::info!(user = %client.peer.client.user, "a connection is refused: {reason}");
            turn_away(client.stream).await;
        }
    }

    fn presence(&self) -> Presence {
        let Shield { board, program, .. } = self.shield;
        match (board.presence(program, self.limits), self.keyless.occupant().presence()) {
            (Presence::Session(one), Presence::Session(other)) => Presence::Session(one.min(other)),
            (Presence::Deserted, accounts) => accounts,
            (programs, _) => programs,
        }
    }

    fn reports(&self) -> Vec<Report> {
        self.shield.board.take_reports()
    }

    fn end(&self) {
        self.shield.board.end();
    }

    fn is_ending(&self) -> bool {
        self.shield.board.read(|state| state.is_ending) || self.keyless.occupant().is_ending()
    }

    fn lets_go(&self) -> bool {
        let board = &self.shield.board;
        if !board.read(|state| state.is_ending) {
            board.end();
        }
        board.read(|state| state.is_finished)
    }

    async fn finish(self: Arc<Self>, is_orphan: bool) {
        // Without its wrapper nothing can be stored, and all that was synced has been.
        self.keyless.occupant().clone().finish(is_orphan).await;
        if is_orphan {
            _ = std::fs::remove_dir_all(&self.shield.places.home);
        }
    }
}
