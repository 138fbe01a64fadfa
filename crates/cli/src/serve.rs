//! The servers, each as a command of its own.

pub(crate) mod authority;
mod cluster;
mod heap;
mod launch;
mod launcher;
mod measurement;
pub(crate) mod member;
mod own_enclave;
mod program;
mod router;
mod router_host;
mod scaler;
mod store_watch;
mod wrapper;
mod wrapper_factory;

use std::{net::SocketAddr, path::Path};

use anyhow::{Context, Result};
pub(crate) use launcher::{Kind, LaunchArgs};
pub(crate) use own_enclave::OwnEnclave;
pub(crate) use program::ProgramArgs;
use rustix::process::{Resource, getrlimit, setrlimit};
use standby_proto::Secret;
pub(crate) use wrapper_factory::{PoolArgs, WrapperFactory};

use crate::listen;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run a router, which hands each connection to its user's instance
    Router(router::Args),
    /// Run a wrapper, which keeps this machine's pool of instances
    Wrapper(Box<wrapper::Args>),
    /// Run the authority, which admits instances and keeps each user's head
    Authority(authority::Args),
    /// Run one member of an authority that is a group of enclaves, and needs no trusted machine
    Member(member::Args),
    /// On Kubernetes, add wrappers when the pools run short and remove them when demand falls
    Scaler(scaler::Args),
}

pub(crate) fn run(command: Command) -> Result<()> {
    match command {
        Command::Router(args) => on_every_core(router::run(args)),
        Command::Wrapper(args) => on_every_core(wrapper::run(*args)),
        Command::Authority(args) => on_every_core(authority::run(args)),
        Command::Member(args) => on_every_core(member::run(args)),
        Command::Scaler(args) => on_every_core(scaler::run(args)),
    }
}

/// Runs a server, with as many descriptors as the system allows.
pub(crate) fn on_every_core(server: impl Future<Output = Result<()>>) -> Result<()> {
    let mut limit = getrlimit(Resource::Nofile);
    // Some systems refuse "unlimited" here.
    limit.current = limit.current.max(Some(limit.maximum.unwrap_or(10_240)));
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
    heap::give_large_blocks_back();
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(server);
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    result
}

pub(crate) fn read_token(file: Option<&Path>) -> Result<Option<Secret>> {
    let read = |file: &Path| {
        let text = standby_pki::files::read_text(file)?;
        text.trim().parse().with_context(|| format!("{} is not a token", file.display()))
    };
    file.map(read).transpose()
}

pub(crate) fn every_core() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(256))
}

/// An admin address that is already listening, so that a port in use is found before anything starts.
pub(crate) struct AdminPort {
    listener: tokio::net::TcpListener,
    token: Option<Secret>,
    pub(crate) address: SocketAddr,
}

impl AdminPort {
    pub(crate) fn bind(address: SocketAddr, token: Option<Secret>) -> Result<Self> {
        anyhow::ensure!(
            token.is_some() || address.ip().to_canonical().is_loopback(),
            "--admin {address} is not a loopback address, so it needs --token-file"
        );
        let listener = listen::bind_async(address, "--admin")?;
        Ok(Self { address: listener.local_addr()?, listener, token })
    }

    pub(crate) fn serve(self, routes: axum::Router) -> Result<()> {
        tokio::spawn(standby_admin::serve(self.listener, self.token, routes)?);
        Ok(())
    }
}

/// One line of JSON on standard output, for whoever started a server on ports that the system chose.
fn announce(listen: SocketAddr, admin: SocketAddr) {
    crate::output::json(&serde_json::json!({ "listen": listen, "admin": admin }));
}
