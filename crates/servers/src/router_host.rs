//! `standby router` when the router itself runs in an enclave, and this process only feeds it.

use std::{
    io::{self, Write},
    net::SocketAddr,
    path::Path,
    process::ChildStdin,
    time::Duration,
};

use anyhow::{Result, ensure};
use serde::Serialize;
use standby_launch::OwnEnclave;
use standby_member_client::{reserve, spawn};
use standby_router_enclave::{Boot, MAX_THREADS, NAME, Notice};
use standby_sni_router::Config;
use standby_terminal::shutdown::Shutdown;
use standby_wrapper::Launcher;
use tokio::task::{block_in_place, spawn_blocking};

use crate::{announce, member::log_level};

pub(crate) struct Ports {
    pub(crate) listen: SocketAddr,
    pub(crate) admin: SocketAddr,
}

/// `threads` is what the operator asked for, if anything.
pub(crate) async fn run(
    enclave: OwnEnclave,
    (config, threads): (Config, Option<usize>),
    Ports { listen, admin }: Ports,
    (mut shutdown, drain): (Shutdown, Duration),
) -> Result<()> {
    let _reserved = (reserve(listen)?, reserve(admin)?);
    ensure!(
        threads <= Some(MAX_THREADS),
        "a router in an enclave has {MAX_THREADS} --threads at most"
    );
    let launch = enclave.launch(NAME, "router")?;
    launch.check(!launch.wants_sgx())?;
    // It has no roots.
    let launch = launch.prepare(Path::new(""))?;
    let Config { domain, token, mut wrappers, threads, trusted_proxies, limits } = config;
    let boot = Boot {
        domain,
        listen,
        admin,
        token,
        wrappers: wrappers.borrow_and_update().clone(),
        threads: threads.min(MAX_THREADS),
        trusted_proxies: trusted_proxies.iter().map(ToString::to_string).collect(),
        limits,
        log: log_level(),
    };
    let mut command = launch.command();
    command.stderr(launch.stderr());
    let mut child = block_in_place(|| spawn(command, &launch.files_to_send(), &boot))?;
    let mut input = child.stdin.take().expect("piped");
    announce(listen, admin);
    let (mut exit, mut is_draining) = (spawn_blocking(move || child.wait()), false);
    loop {
        tokio::select! {
            exit = &mut exit => {
                let exit = exit??;
                ensure!(is_draining && exit.success(), "the router ended ({exit}): see its log");
                return Ok(());
            }
            Ok(()) = wrappers.changed() => {
                let listed = wrappers.borrow_and_update().clone();
                _ = tell(&mut input, &Notice::Wrappers(listed));
            }
            // The end of its input ends it.
            () = shutdown.requested() => if is_draining {
                drop(input);
                return Ok(exit.await?.map(drop)?);
            } else {
                tracing::info!("draining; signal again to stop now");
                is_draining = true;
                _ = tell(&mut input, &Notice::Drain(drain));
            },
        }
    }
}

fn tell(input: &mut ChildStdin, line: &impl Serialize) -> io::Result<()> {
    block_in_place(|| writeln!(input, "{}", serde_json::json!(line)))
}
