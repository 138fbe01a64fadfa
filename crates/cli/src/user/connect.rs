//! `standby connect`: holds a profile, for programs that know nothing of Standby.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::Result;
use serde_json::json;
use standby_bridge::{http, listener, raw};
use standby_client::Secret;
use tokio::task::JoinSet;

use self::{http::Proxy, listener::Listener};
use super::profile::ProfileArg;
use crate::shutdown::Shutdown;

/// Further ones wait to be accepted.
const MAX_CONNECTIONS: usize = 512;
/// Replacing the file after each write would add a tenth to its time.
const RECEIPT_PERIOD: Duration = Duration::from_millis(250);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An address on loopback. Port 0 is any that is free
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// Listen on a Unix socket instead, which only you can use
    #[arg(long, value_name = "PATH", conflicts_with = "listen")]
    socket: Option<PathBuf>,
    /// Pass bytes on as they are, for an unmodified program. Whoever can connect needs no token
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    profile: ProfileArg,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let client = args.profile.client()?.with_work_time(standby_sql_server::Sql::MAX_WORK_TIME);
    let client = client.with_late_receipts();
    let mut shutdown = Shutdown::listen()?;
    let listener = Listener::bind(args.listen, args.socket).await?;
    let token = Secret::random();
    // So that a wrong profile fails here, and not in the other program.
    let start = async {
        match args.raw {
            true => Ok(client.dial().await.map(|_| None)?),
            false => Proxy::start(client.clone(), token.clone()).await.map(Some),
        }
    };
    let Some(proxy) = shutdown.unless_requested(start).await.transpose()? else { return Ok(()) };
    let (listen, url) = listener.names()?;
    say!("{}", json!({ "listen": listen, "url": url, "token": *token.expose_hex() }));

    let mut connections = JoinSet::new();
    let mut savings = tokio::time::interval(RECEIPT_PERIOD);
    loop {
        tokio::select! {
            () = shutdown.requested() => break,
            _ = savings.tick() => client.save_receipt(),
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match (accepted, &proxy) {
                (Ok(stream), Some(proxy)) => _ = connections.spawn(proxy.clone().serve(stream)),
                (Ok(stream), None) => _ = connections.spawn(raw::serve(client.clone(), stream)),
                (Err(_), _) => tokio::time::sleep(ACCEPT_PAUSE).await,
            },
        }
    }
    connections.shutdown().await;
    client.save_receipt();
    if let Some(proxy) = proxy {
        proxy.log_out().await;
    }
    Ok(())
}
